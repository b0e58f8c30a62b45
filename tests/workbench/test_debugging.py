import io
import pdb
import re
import subprocess
import sys
import traceback

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.lang.core import current
from tests.support import floats, gm, line_of, sync, ub


def test_numpy_gives_the_values_at_that_point_and_costs_nothing():
    seen = []

    @asc.jit
    def kernel(x, look):
        tile = ub()
        asc.data_copy(tile, gm(x), 64)
        sync(asc.HardEvent.MTE2_V)
        for _ in range(2):
            asc.adds(tile, tile, 1, 64)
            if look:
                seen.append(tile[8:].numpy((2, 2)).tolist())
                print(tile)

    assert kernel[1](floats(), True).cycles == kernel[1](floats(), False).cycles
    assert seen == [[[9, 10], [11, 12]], [[10, 11], [12, 13]]]


@pytest.mark.parametrize(
    ("layout", "position", "dtype", "offset_of"),
    [
        ("NZ", "A1", asc.half, lambda r, c: c // 16 * 32 * 16 + r * 16 + c % 16),
        ("NZ", "A1", asc.float32, lambda r, c: c // 8 * 32 * 8 + r * 8 + c % 8),
        ("NZ", "CO1", asc.float32, lambda r, c: c // 16 * 32 * 16 + r * 16 + c % 16),
        ("ZZ", "A2", asc.half, lambda r, c: (r // 16 * 3 + c // 16) * 256 + r % 16 * 16 + c % 16),
        ("ZN", "B2", asc.half, lambda r, c: (r // 16 * 3 + c // 16) * 256 + c % 16 * 16 + r % 16),
        ("ZN", "B2", asc.float32, lambda r, c: (r // 8 * 3 + c // 16) * 128 + c % 16 * 8 + r % 8),
    ],
)
def test_numpy_decodes_fractals(layout, position, dtype, offset_of):
    seen = []

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel():
        tensor = asc.LocalTensor(dtype, asc.TPosition[position], 0, 2048)
        current().sink.poke(tensor._type.space, tensor._ref, np.arange(2048, dtype=dtype.numpy).tobytes())
        seen.append(tensor.numpy((20, 40), layout))

    kernel[1]()
    assert seen[0].tolist() == offset_of(*np.indices((20, 40))).tolist()


@asc.jit
def mark(folder: asc.ConstExpr):
    tile = ub(32, 8, asc.int32)
    asc.duplicate(tile, 100 + asc.get_block_idx(), 3)
    print(tile)
    tile.to_file(f"{folder}/tile.bin")


def test_each_core_prints_and_saves_its_own_values(tmp_path, capsys):
    mark[2](str(tmp_path))
    where = f"at test_debugging.py:{line_of(mark, 'print')}:"
    assert capsys.readouterr().out.splitlines() == [
        f"LocalTensor(int32, VECCALC, 0x20, 8) on AIV0 {where}",
        "[100 100 100 -- -- -- -- --]",
        f"LocalTensor(int32, VECCALC, 0x20, 8) on AIV1 {where}",
        "[101 101 101 -- -- -- -- --]",
    ]
    saved = {each.name: np.fromfile(each, np.int32)[0] for each in tmp_path.iterdir()}
    assert saved == {"tile.bin": 100, "tile.AIV1.bin": 101}


def test_nothing_is_shown_or_saved_without_values(tmp_path, capsys):
    with ascemu.Device(values=False):
        mark[1](str(tmp_path))
    assert "values are off" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


@asc.jit
def overrun():
    tile = ub()
    asc.duplicate(tile, 41, 64)
    asc.adds(tile, tile, 1, 65)
    asc.duplicate(tile, 0, 64)


def test_eager_mode_ends_the_traceback_on_the_faulting_line():
    with ascemu.Device(eager=True), pytest.raises(ascemu.KernelError) as caught:
        overrun[1]()
    assert traceback.extract_tb(caught.value.__traceback__)[-1].lineno == line_of(overrun, "adds")


def test_pdb_opens_on_the_faulting_line_while_the_values_are_there(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("p int(tile.numpy()[0]) * 1000\ncontinue\n"))
    monkeypatch.setattr(pdb.Pdb, "use_rawinput", False)
    with ascemu.Device(pdb=True), pytest.raises(ascemu.KernelError, match="out-of-bounds"):
        overrun[1]()
    out = capsys.readouterr().out
    assert "-> asc.adds(tile, tile, 1, 65)" in out and "41000" in out


def trapped(text, core="AIV", **arrays):
    machine = ascemu.Machine(core=core, trap_nonfinite=True)
    for place, values in arrays.items():
        machine.write(place.split("_")[0], int(place.split("_")[1]), values)
    machine.load(text)
    try:
        machine.run()
    except ascemu.KernelError as error:
        first = error.diagnostics[0]
        assert first.code == "non-finite"
        return first.locations[0].line, first.message
    return None


def test_the_trap_names_the_instruction_its_lane_and_its_operands():
    x = np.ones(256, np.float16)
    x[130] = 6
    line, message = trapped("vadds.f16 ub[0], ub[0] 6 count=256\nvexp.f16 ub[0], ub[0] count=256", ub_0=x)
    assert line == 2
    assert re.search(r"vexp.* inf .*element 130 .*repeat 1, lane 2.*src = 12;", message)


@pytest.mark.parametrize(
    ("text", "is_trapped"),
    [
        ("vdiv.f32 ub[512], ub[0], ub[0] count=8", True),
        ("vdiv.f32 ub[512], ub[0], ub[0] mask=[6,0]", False),
        ("vadd.f32 ub[512], ub[32], ub[0] count=8", False),
        ("vln.f32 ub[512], ub[1024] count=64", False),
        ("vcadd.f32 ub[512], ub[64] mask=8", True),
        ("vector_dup.f32 ub[512] scalar=inf count=8", False),
        ("vadds.f32 ub[512], ub[0] scalar=-inf count=8", False),
    ],
    ids=["0/0", "masked off", "already infinite", "never written", "a sum", "a fill", "an infinite scalar"],
)
def test_the_trap_takes_only_what_is_made_from_finite_inputs(text, is_trapped):
    values = np.float32([*range(8), *[np.inf] * 8, *[3e38] * 8])
    assert (trapped(text, ub_0=values) is not None) == is_trapped


def test_the_trap_covers_the_cube():
    large = np.full(256, 1e30, np.float32)
    line, message = trapped("mmad.f32 l0c[0], l0a[0], l0b[0] m=16 n=16 k=8", core="AIC", l0a_0=large, l0b_0=large)
    assert line == 1 and "mmad" in message


def test_a_notebooks_cell_is_named_as_jupyter_names_it():
    pytest.importorskip("IPython")
    cells = [
        "from ascemu import asc",
        "@asc.jit\ndef fill():\n    asc.duplicate(asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 16), 1, 16)",
        "print(fill[1]().disassemble())",
    ]
    script = f"""
import IPython, traitlets.config
shell = IPython.InteractiveShell.instance(config=traitlets.config.Config(HistoryManager={{"enabled": False}}))
for cell in {cells!r}:
    shell.run_cell(cell, store_history=True).raise_error()
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "# Cell In[2]:3: asc.duplicate(" in out
