import contextlib
import importlib
import sys
import types

import pytest

import ascemu
from ascemu import asc, compat
from ascemu.isa.fault import Fault
from tests.scripts.programs import MATMUL, SCALE


def run(tmp_path, text, *argv):
    script = tmp_path / "program.py"
    script.write_text(text)
    return compat.run_script(script, argv)


@pytest.mark.parametrize(
    ("settings", "chip"), [(None, "910B3"), ({"l2": "warm"}, "910B3"), ({"chip": "910B4"}, "910B4")]
)
def test_a_pyasc_program_runs_on_its_platform_unless_a_chip_was_named(tmp_path, settings, chip):
    device = contextlib.nullcontext() if settings is None else ascemu.Device(**settings)
    with device, ascemu.collect_reports() as reports:
        run(tmp_path, SCALE, "Ascend910B3")
    assert [(each.chip, each.kernel_type, each.diagnostics) for each in reports] == [(chip, "AIV_ONLY", [])]
    assert ascemu.current_device().chip.name == "910B1"


def test_every_platform_is_a_chip():
    config, runtime = asc.runtime.config, asc.lib.runtime
    with compat.pyasc():
        for platform in config.Platform:
            config.set_platform("Model", platform)
            assert runtime.get_soc_version() is platform
        config.set_platform(config.Backend.NPU, config.Platform.Ascend910B3)
        cores = runtime.DeviceModuleType.RT_MODULE_TYPE_AICORE, runtime.DeviceInfoType.INFO_TYPE_CORE_NUM
        assert runtime.device_info(*cores) == 20
        with pytest.raises(ascemu.InputError, match="backend"):
            config.set_platform("GPU")
    with pytest.raises(Fault, match="not-modelled"):
        runtime.malloc(64)


def test_the_mapping_hides_a_real_pyasc_and_puts_it_back(monkeypatch):
    real = types.ModuleType("asc")
    monkeypatch.setitem(sys.modules, "asc", real)
    with compat.pyasc():
        assert importlib.import_module("asc").add is asc.add
        assert importlib.import_module("asc.runtime.config").KernelType is asc.KernelType
        assert importlib.import_module("asc.language.fwk.tpipe").TQue is asc.language.core.TQue is asc.TQue
    assert [sys.modules[name] for name in sys.modules if name.partition(".")[0] == "asc"] == [real]


def test_a_script_is_main_with_its_arguments_and_its_neighbours(tmp_path):
    (tmp_path / "neighbour_of_program.py").write_text("VALUE = 5")
    before = sys.argv[:], sys.path[:], sys.modules["__main__"]
    text = "import sys, neighbour_of_program as n\nseen = __name__, sys.argv[1:], n.VALUE\nsys.exit(0)"
    assert run(tmp_path, text, "-r", "Model")["seen"] == ("__main__", ["-r", "Model"], 5)
    with pytest.raises(SystemExit, match="3"):
        run(tmp_path, "raise SystemExit(3)")
    assert (sys.argv, sys.path, sys.modules["__main__"]) == before


def test_a_missing_script_is_named(tmp_path):
    with pytest.raises(ascemu.InputError, match=r"absent\.py"):
        compat.run_script(tmp_path / "absent.py")


REPEATED = """
import numpy as np
{header}

@asc.jit(kernel_type=asc.KernelType.{kernel_type})
def kernel(out):
    z = asc.GlobalTensor()
    z.set_global_buffer(out)
    for step in range(2):
        local = asc.LocalTensorAuto(out.dtype, 8)
        asc.duplicate(local, {value}, 8)
        asc.data_copy(z[step * 8 :], local, 8)

out = np.zeros(16, np.int32)
report = kernel[2](out)
"""


def test_surplus_cores_that_repeat_a_write_get_a_warning(tmp_path):
    names = run(tmp_path, REPEATED.format(header="import asc", kernel_type="MIX_AIC_1_2", value="step + 1"))
    assert [(each.code, each.severity) for each in names["report"].diagnostics] == [("race", "warning")]
    assert names["out"].tolist() == [1] * 8 + [2] * 8


@pytest.mark.parametrize(
    ("header", "kernel_type", "value"),
    [
        ("import asc", "MIX_AIC_1_2", "step * (asc.get_block_idx() / 3)"),  # only the last core's last write differs
        ("import asc", "AIV_ONLY", "1"),
        ("from ascemu import asc", "MIX_AIC_1_2", "1"),
    ],
)
def test_any_other_write_after_write_is_an_error(tmp_path, header, kernel_type, value):
    with pytest.raises(ascemu.KernelError, match=r"error\[race\]"):
        run(tmp_path, REPEATED.format(header=header, kernel_type=kernel_type, value=value))


def test_matmul_tiles_are_a_loop_in_a_pyasc_program(tmp_path):
    assert run(tmp_path, MATMUL)["report"].diagnostics == []


OVERRUN = """
import asc

@asc.jit
def kernel(guarded: asc.ConstExpr[bool]):
    allocator = asc.LocalMemAllocator()
    values = allocator.alloc(asc.TPosition.VECCALC, asc.half, 384)
    offsets = allocator.alloc(asc.TPosition.VECCALC, asc.uint32, 8)
    scratch = allocator.alloc(asc.TPosition.VECCALC, asc.uint8, 288)
    if guarded:
        allocator.alloc(asc.TPosition.VECCALC, asc.uint8, 32)
    asc.duplicate(values, 1, 384)
    asc.duplicate(offsets, 0, 8)
    asc.bilinear_interpolation(values[256:], values, offsets, values[128:], 128, 1, False, 1, 128, 1, scratch)
"""


def test_overrunning_a_scratch_buffer_is_a_warning_only_where_nothing_follows_it(tmp_path):
    kernel = run(tmp_path, OVERRUN)["kernel"]
    (warning,) = kernel[1](False).diagnostics
    assert (warning.code, warning.severity) == ("out-of-bounds", "warning")
    assert "needs 512 bytes of its temporary buffer, which has 288" in warning.message
    with pytest.raises(ascemu.KernelError, match=r"error\[out-of-bounds\]"):
        kernel[1](True)
