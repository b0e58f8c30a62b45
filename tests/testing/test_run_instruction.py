import numpy as np
import pytest

import ascemu
from ascemu import asc

X = np.arange(256, dtype=np.float16)
Y = np.full(256, 3, np.float16)
PAIRS = X.astype(np.float32).reshape(16, 16)
BITS = np.full(32, 0b1111, np.uint8)
BACKWARDS = np.arange(256, dtype=np.uint32)[::-1]

CASES = {
    "mnemonic": (("vadd", X, Y), {}, X + Y),
    "API name": (("Mul", X, Y), {}, X * Y),
    "snake_case": (("bitwise_and", X.view(np.uint16), Y.view(np.uint16)), {}, X.view(np.uint16) & Y.view(np.uint16)),
    "shape": (("vadds", X.reshape(2, 128), 2), {}, X.reshape(2, 128) + 2),
    "count": (("vmuls", X), {"scalar": 2, "count": 5, "dst": Y}, np.where(X < 5, X * 2, Y)),
    "mask": (("vadd", X, Y), {"mask": 3}, np.where(X % 128 < 3, X + Y, 0)),
    "bit mask": (("vadd", X, Y), {"mask": [0b101, 0], "repeat": 1}, np.where((X == 0) | (X == 2), X + Y, 0)),
    "stride": (("vadd", Y, X), {"src1_rep_stride": 0}, np.tile(X[:128], 2) + Y),
    "C++ keywords": (
        ("Abs", X),
        {"repeatTime": 2, "srcBlkStride": 0},
        np.repeat(X.reshape(2, 128)[:, :16], 8, 0).ravel(),
    ),
    "cast": (("vconv", X / 2), {"dtype": "int32", "round_mode": "CAST_CEIL"}, np.ceil(X / 2)),
    "no source": (("vector_dup", 7), {"dtype": asc.int16, "count": 3}, [7, 7, 7]),
    "reduction": (("vcgadd", X[:128]), {"dst": np.zeros(8, np.float16)}, X[:128].reshape(8, 16).sum(axis=1)),
    "routine": (("CreateVecIndex", 5), {"dtype": "int32", "count": 9}, np.arange(5, 14)),
    "compare": (("Compare", X, Y), {"cmp_mode": asc.CMPMODE.GT}, np.packbits(X > Y, bitorder="little")),
    "gather": (("vgather", X, BACKWARDS * 2), {}, X[::-1]),
    "brcb": (("vbrcb", X[:8]), {}, np.repeat(X[:8], 16)),
    "padded copy": (("mov_pad_in", X[1:17]), {"block_len": 4, "is_pad": True, "right_padding": 1}, [1, 2] + [0] * 14),
    "setup": (("mov_pad_out", X), {"block_len": 512, "dst": Y, "setup": {"SetAtomicAdd": {"dtype": "half"}}}, X + Y),
    "cube": (("mmad", X, Y), {"m": 16, "n": 16, "k": 16}, (PAIRS @ np.full((16, 16), 3)).ravel()),
    "scalar": (("clz", 5), {}, 61),
    "high level": (("Floor", X / 4), {}, np.floor(X / 4)),
    "scalar first": (("vrsubs", X, 8), {"chip": "950"}, 8 - X),
    "scalar first, by the API's name": (("Subs", 8, X), {"chip": "950"}, 8 - X),
    "scalar over": (("vrdivs", Y, 6), {"chip": "950"}, np.full(256, 2)),
    "select": (("Select", BITS, X, Y), {"sel_mode": "VSEL_TENSOR_TENSOR_MODE"}, np.where(X % 8 < 4, X, Y)),
    "select, by mnemonic": (("vsel", BITS, X, Y), {"sel_mode": "VSEL_TENSOR_TENSOR_MODE"}, np.where(X % 8 < 4, X, Y)),
    "select or a scalar": (("Select", BITS, X, 9), {"sel_mode": "VSEL_TENSOR_SCALAR_MODE"}, np.where(X % 8 < 4, X, 9)),
    "compare register": (("vcmp", X[:128], Y[:128]), {"cmp_mode": "LT"}, [7] + [0] * 15),
    "another chip": (("vsubs", X, 1), {"chip": "950"}, X - 1),
}


@pytest.mark.parametrize(("args", "keywords", "expected"), CASES.values(), ids=CASES)
def test_one_call_gives_the_result_and_its_cycles(args, keywords, expected):
    result = ascemu.run_instruction(*args, **keywords)
    assert np.array_equal(result.value, expected)
    assert result.cycles > 0
    assert (Y == 3).all()


def test_a_mnemonic_never_runs_its_sibling():
    with pytest.raises(ascemu.KernelError, match=r"mov_pad_out|DataCopyPad"):
        ascemu.run_instruction("mov_pad_out", X, block_len=6, positions={"src": "GM", "dst": "UB"})


def test_cycles_grow_with_the_repeats_and_leave_out_the_launch():
    x = np.ones(128 * 200, np.float16)
    few, many = (ascemu.run_instruction("vadd", x, x, repeat=repeats) for repeats in (100, 200))
    assert 100 <= many.cycles - few.cycles <= 300
    assert many.cycles < many.report.cycles - 1000


def test_it_is_one_launch_on_the_current_device():
    with ascemu.collect_reports() as reports, ascemu.Device("910B3"):
        ascemu.run_instruction("vabs", X)
        with ascemu.Device(timing=False):
            assert ascemu.run_instruction("vabs", X).cycles is None
    assert [report.chip for report in reports] == ["910B3", "910B1"]


def test_warnings_and_errors_are_a_kernels():
    assert [each.code for each in ascemu.run_instruction("DataCopy", X, count=20).diagnostics] == ["truncated-copy"]
    with pytest.raises(ascemu.KernelError, match="field-range"):
        ascemu.run_instruction("vadd", X, Y, repeat=256)
    with pytest.raises(ascemu.KernelError, match="out-of-bounds"):
        ascemu.run_instruction("vadd", X, Y, repeat=3)


@pytest.mark.parametrize(
    ("args", "keywords", "words"),
    [
        (("vaddd", X, Y), {}, "did you mean 'vadd'"),
        ((X, Y), {}, "starts with a name"),
        (("vadd", X), {}, "src1"),
        (("vadd", [1, 2], [3, 4]), {}, "must be a NumPy array"),
        (("vadd", X, Y), {"src0": X}, "given twice"),
        (("vabs", X.astype(np.complex64)), {}, "not an element type"),
        (("vector_dup", 7), {}, "pass dst="),
        (("mov", X), {"positions": {"src": "L9"}}, "unknown position"),
        (("mov", X), {"positions": {"source": "GM"}}, "unknown operand"),
        (("vconv", X), {"round_mode": "CAST_RINTT"}, "did you mean 'CAST_RINT'"),
    ],
)
def test_bad_input_is_named(args, keywords, words):
    with pytest.raises(ascemu.InputError, match=words):
        ascemu.run_instruction(*args, **keywords)
