"""Programs whose results are worked out by hand."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.support import gm, sync, ub

COUNTING = np.arange(1, 513, dtype=np.float16)


def ran(machine, text):
    machine.load(text)
    return machine.run()


def failure(machine, text):
    with pytest.raises(ascemu.KernelError) as caught:
        ran(machine, text)
    first = caught.value.diagnostics[0]
    return first.code, first.locations[0].line


def test_a_mask_and_a_repeat_stride_of_zero(machine):
    machine.write("gm", 0, COUNTING)
    machine.write("ub", 0x400, np.full(256, -1, np.float16))
    ran(
        machine,
        """
        mov.f16   ub[0], gm[0] count=512
        set_flag  MTE2_V 0
        wait_flag MTE2_V 0
        vadd.f16  ub[0x400], ub[0], ub[0] mask=3 repeat=2 src1_rep_stride=0
        """,
    )
    expected = np.full(256, -1)
    expected[:3], expected[128:131] = [2, 4, 6], [129 + 1, 130 + 2, 131 + 3]
    assert machine.read("ub", 0x400, "float16", 256).tolist() == expected.tolist()


def test_a_bit_mask_and_block_strides(machine):
    machine.write("ub", 0, np.arange(256, dtype=np.float32))
    machine.write("ub", 0x1000, np.zeros(256, np.float32))
    # Lanes 1 and 9 are the second of blocks 0 and 1. src0 skips a block, and src1 stays on its first.
    fields = "mask=[0x202,0] repeat=2 src0_blk_stride=2 src1_blk_stride=0 dst_rep_stride=2 src0_rep_stride=16"
    ran(machine, f"vmul.f32 ub[0x1000], ub[0], ub[0] {fields}")
    result = machine.read("ub", 0x1000, "float32", 256)
    assert {index: result[index] for index in np.flatnonzero(result)} == {1: 1, 9: 17, 17: 129 * 65, 25: 145 * 65}


def test_an_accumulation_in_place(machine):
    machine.write("ub", 0, np.zeros(64, np.float32))
    machine.write("ub", 0x100, np.repeat(np.float32([1, 2, 3, 4]), 64))
    ran(machine, "vadd.f32 ub[0], ub[0x100], ub[0] repeat=4 dst_rep_stride=0 src1_rep_stride=0")
    assert machine.read("ub", 0, "float32", 64).tolist() == [10] * 64


def test_a_forbidden_overlap(machine):
    machine.write("ub", 0, COUNTING)
    assert failure(machine, "\n\nvadd.f16 ub[32], ub[0], ub[0] count=128") == ("overlap", 3)


def test_padded_bursts(machine):
    machine.write("gm", 0, COUNTING)
    fields = "block_count=2 block_len=6 src_stride=4 is_pad=true left_padding=1 right_padding=12 padding_value=-1"
    ran(machine, f"mov_pad_in.f16 ub[0], gm[2] {fields}")
    assert machine.read("ub", 0, "float16", (2, 16)).tolist() == [[-1, 2, 3, 4] + [-1] * 12, [-1, 7, 8, 9] + [-1] * 12]


def test_loads_mmad_and_fixpipe(cube_machine):
    a = np.zeros((16, 16), np.float16)
    a[0, 1], a[2, 0], a[2, 3] = 2, 1, -1
    b = np.arange(256, dtype=np.float16).reshape(16, 16)
    cube_machine.write("l1", 0, a)
    cube_machine.write("l1", 512, b)
    ran(
        cube_machine,
        """
        load2d.f16 l0a[0], l1[0] repeat=1
        load2d.f16 l0b[0], l1[512] repeat=1 if_transpose=true
        set_flag MTE1_M 0
        wait_flag MTE1_M 0
        mmad.f16 l0c[0], l0a[0], l0b[0] m=16 n=16 k=16
        set_flag M_FIX 0
        wait_flag M_FIX 0
        fixpipe.f32 gm[0], l0c[0] n_size=16 m_size=16 src_stride=16 dst_stride=16
        """,
    )
    expected = np.zeros((16, 16))
    expected[0], expected[2] = range(32, 64, 2), -48
    assert cube_machine.read("gm", 0, "float32", (16, 16)).tolist() == expected.tolist()


def test_a_step_runs_one_line(machine):
    machine.load("# fill, then double\nvector_dup.i32 ub[0] scalar=3 count=8\n\nvadd.i32 ub[0], ub[0], ub[0] count=8")
    seen = []
    while machine.line is not None:
        line = machine.line
        machine.step()
        seen.append((line, machine.read("ub", 0, "int32", 1).item(), machine.cycle))
    assert [each[:2] for each in seen] == [(2, 3), (4, 6)]
    assert 0 < seen[0][2] < seen[1][2] == machine.run().cycles


def test_masks_and_modes_are_registers(machine):
    machine.write("ub", 0, np.zeros(128, np.float16))
    machine.registers.mask_low, machine.registers.mask_high = 0b110, 0
    ran(machine, "vadds.f16 ub[0], ub[0] scalar=1 is_set_mask=false")
    assert machine.read("ub", 0, "float16", 4).tolist() == [0, 1, 1, 0]
    machine.load("set_mask_count\nvadds.f16 ub[0], ub[0] scalar=1 mask=1\nset_mask_norm")
    machine.step()
    assert machine.registers.counter_mode
    machine.run()
    assert machine.read("ub", 0, "float16", 4).tolist() == [1, 1, 1, 0]


def test_the_cycles_are_those_of_the_same_kernel(machine):
    @asc.jit
    def kernel(x):
        asc.data_copy(ub(0, 512, asc.half), gm(x), 512)
        sync(asc.HardEvent.MTE2_V)
        asc.exp(ub(1024, 512, asc.half), ub(0, 512, asc.half), 512)

    text = "mov.f16 ub[0], gm[0] count=512\nset_flag MTE2_V 0\nwait_flag MTE2_V 0\nvexp.f16 ub[1024], ub[0] count=512"
    assert ran(machine, text).cycles == kernel[1](np.zeros(512, np.float16)).cycles


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("vector_dup.f16 ub[0x30000] scalar=1 count=16", ("out-of-bounds", 1)),
        ("mov.f16 ub[0], gm[0x10000000] count=16", ("out-of-bounds", 1)),
        ("vector_dup.f16 ub[2] scalar=1 count=16", ("misaligned", 1)),
        ("vector_dup.f16 ub[0] scalar=1 repeat=256", ("field-range", 1)),
        ("set_flag MTE2_V 0\nwait_flag MTE2_V 0\nwait_flag MTE2_V 1", ("deadlock", 3)),
    ],
)
def test_a_kernels_diagnostic_names_the_line(machine, text, found):
    assert failure(machine, text) == found


def test_a_missing_flag_is_a_race_between_two_lines(machine):
    with pytest.raises(ascemu.KernelError) as caught:
        ran(machine, "mov.f16 ub[0], gm[0] count=16\nvabs.f16 ub[32], ub[0] count=16")
    race = caught.value.diagnostics[0]
    assert (race.code, sorted(each.line for each in race.locations)) == ("race", [1, 2])


def test_a_machine_goes_on_after_a_failure(machine):
    failure(machine, "vector_dup.i16 ub[0] scalar=7 count=16\nvector_dup.i16 ub[2] scalar=1 count=16")
    ran(machine, "vadds.i16 ub[0], ub[0] scalar=1 count=16")
    assert machine.read("ub", 0, "int16", 2).tolist() == [8, 8]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("vaddd.f16 ub[0], ub[0], ub[0]", "did you mean 'vadd'"),
        ("vadd.f61 ub[0], ub[0], ub[0]", "unknown type 'f61'"),
        ("vadd.f16 ubb[0], ub[0], ub[0]", "did you mean 'ub'"),
        ("vadd.f16 ub[0], ub[0], ub[0] repaet=2", "did you mean 'repeat'"),
        ("vadd.f16 ub[0], ub[0]", "needs the operand src1"),
        ("vadd ub[0], ub[0], ub[0]", "needs its operands' type"),
        ("vadds.f16 ub[0], ub[0] count=8", "needs scalar"),
        ("vadd.f16 ub[0], ub[0], ub[0] mask=1 mask=2", "given twice"),
        ("vadd.f16 ub[0, ub[0], ub[0]", "cannot read"),
        ("set_flag MTE2_VV 0", "did you mean 'MTE2_V'"),
    ],
)
def test_text_that_does_not_parse_names_its_line(machine, line, words):
    with pytest.raises(ascemu.InputError, match=f"line 2: .*{words}"):
        machine.load(f"pipe_barrier V\n{line}")


def test_memory_outside_the_core_is_refused(machine):
    with pytest.raises(ascemu.InputError, match='core="AIC"'):
        machine.write("l1", 0, COUNTING)
    with pytest.raises(ascemu.InputError, match="do not lie in UB"):
        machine.read("ub", 192 * 1024 - 2, "float32", 1)
