"""Assembly text: printing and parsing, listings of kernels, and every instruction's example."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from ascemu.assembly.syntax import SUFFIXES, Address, Statement, parse
from ascemu.isa.machine import Space
from ascemu.isa.table import instructions
from ascemu.workbench import examples
from tests.support import gm, line_of, sync, ub

NUMBERS = st.integers(-(2**64), 2**64)
VALUES = st.one_of(
    NUMBERS,
    st.floats(allow_nan=False),
    st.booleans(),
    st.sampled_from(["MTE2_V", "CAST_RINT"]),
    st.lists(NUMBERS, max_size=4).map(tuple),
)
STATEMENTS = st.builds(
    Statement,
    st.sampled_from(sorted(instructions())),
    st.lists(st.sampled_from(list(SUFFIXES)), max_size=3).map(tuple),
    st.lists(st.builds(Address, st.sampled_from(Space), st.integers(0, 2**40)), max_size=5).map(tuple),
    st.lists(VALUES, max_size=2).map(tuple),
    st.dictionaries(st.sampled_from(["mask", "repeat", "scalar", "src0_rep_stride"]), VALUES),
)


def instructions_in(listing):
    return [each for each in map(parse, listing.splitlines()) if each]


@given(STATEMENTS)
def test_parsing_undoes_printing(statement):
    assert repr(parse(str(statement))) == repr(statement)


@given(
    st.integers(1, 2**64 - 1),
    st.integers(1, 5),
    st.integers(0, 3),
    st.integers(0, 9),
    st.floats(width=32, allow_nan=False),
)
def test_a_listing_says_what_the_program_said(mask, repeat, block_stride, repeat_stride, scalar):
    machine = ascemu.Machine(checks=False, timing=False, gm_bytes=32)
    fields = f"mask=[{mask},0] repeat={repeat} src_blk_stride={block_stride} src_rep_stride={repeat_stride}"
    machine.load(f"vmuls.f32 ub[0x4000], ub[0x20] scalar={scalar} {fields}")
    (listed,) = instructions_in(machine.run().disassemble())
    said = {"src_blk_stride": 1, "src_rep_stride": 8} | dict(listed.keywords)
    lanes = said.pop("mask")
    assert (lanes[0] if isinstance(lanes, tuple) else (1 << lanes) - 1) == mask
    assert said == {"repeat": repeat, "src_blk_stride": block_stride, "src_rep_stride": repeat_stride, "scalar": scalar}
    assert listed.operands == (Address(Space.UB, 0x4000), Address(Space.UB, 0x20))


@pytest.mark.parametrize("mnemonic", sorted(set(instructions()) - set(examples.NEED_TWO_CORES)))
def test_every_instruction_runs_from_text_and_from_its_listing(mnemonic):
    row = instructions()[mnemonic]
    chip, program = examples.chip_for(row), examples.program_of(row)
    listings = []
    for _ in range(2):
        machine = examples.machine_for(program, chip)
        examples.fill_operands(machine, row, examples.program_of(row))
        listings.append(instructions_in(machine.run().disassemble()))
        if "cross_core" in mnemonic:  # a listing names the rendezvous, which only the call can make again
            break
        program = listings[-1]
    assert listings[0] == listings[-1]
    listed_as = "set_spr" if row.operands == ("type",) else mnemonic  # the copies that follow say the atomic mode
    assert listed_as in [each.mnemonic for each in listings[0]]


@asc.jit
def scale(x, y):
    tile = ub(64, 128)
    asc.data_copy(tile, gm(x)[128 * asc.get_block_idx() :], 128)
    sync(asc.HardEvent.MTE2_V)
    asc.muls(tile, tile, 0.5, 3, 2, asc.UnaryRepeatParams())
    sync(asc.HardEvent.V_MTE3)
    asc.data_copy(gm(y)[128 * asc.get_block_idx() :], tile, 128)


def test_a_listing_has_addresses_cycles_and_source_lines():
    x = np.arange(256, dtype=np.float32)
    report = scale[2](x, x.copy())
    listing = report.disassemble(core=1)
    assert listing == report.disassemble("aiv1")
    assert "mov.f32 ub[0x40], gm[0x200] count=128" in listing
    comment = rf"# test_text.py:{line_of(scale, 'asc.muls')}: asc.muls\(tile.*\n"
    found = re.search(
        comment + r" +vmuls.f32 ub\[0x40\], ub\[0x40\] mask=3 repeat=2 scalar=0.5 +# V (\d+)\.\.(\d+)", listing
    )
    assert 0 < int(found[1]) < int(found[2]) < report.cycles
    with pytest.raises(ascemu.InputError, match="cores 0 to 1"):
        report.disassemble(2)


def test_a_kernels_listing_runs_again_to_the_same_result(machine):
    x = np.arange(128, dtype=np.float32)
    listing = scale[1](x, x.copy()).disassemble()
    output = int(re.search(r"gm\[(\w+)] is array 1", listing)[1], 0)
    machine.write("gm", 0, x)
    machine.load(listing)
    machine.run()
    assert machine.read("gm", output, "float32", 128).tolist() == np.where(x % 64 < 3, x / 2, x).tolist()
