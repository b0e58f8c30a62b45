"""The mask register, and the ways to spell a call."""

import runpy

import numpy as np
import pytest

from ascemu import asc, compat
from tests.isa.vector.harness import ALL, launch, refusal, run, zeros

UNARY = asc.UnaryRepeatParams()


def lanes_written(body):
    return np.flatnonzero(run(body, zeros("f2", 1024), zeros("f2", 1024))[0]).tolist()


def by_register(dst, src, repeats=1):
    asc.adds(dst, src, 1, asc.MASK_PLACEHOLDER, repeats, UNARY, is_set_mask=False)


def test_set_vector_mask_takes_the_high_word_first():
    def body(dst, src):
        asc.set_vector_mask(2, 8, dtype=asc.half, mode=asc.MaskMode.NORMAL)
        by_register(dst, src)

    assert lanes_written(body) == [3, 65]


def test_a_mask_form_leaves_its_mask_behind():
    def body(dst, src):
        asc.abs(src, src, [5, 0], 1, UNARY)
        by_register(dst, src, 2)

    assert lanes_written(body) == [0, 2, 128, 130]


@pytest.mark.parametrize(
    "wipe", [lambda x: asc.abs(x, x, 1), lambda x: asc.reset_mask(), lambda x: asc.brcb(x, x[256], 1, (1, 8))]
)
def test_what_sets_every_bit_of_the_mask(wipe):
    def body(dst, src):
        asc.set_vector_mask(3, dtype=asc.half)
        wipe(src)
        by_register(dst, src)

    assert lanes_written(body) == list(range(128))


def test_counter_mode_ignores_the_repeats_until_a_count_form_ends_it():
    def body(dst, src):
        asc.set_mask_count()
        asc.set_vector_mask(130, dtype=asc.half, mode=asc.MaskMode.COUNTER)
        by_register(dst, src, 0)
        asc.abs(src, src, 1)
        asc.adds(dst[256], src, 1, 2, 2, UNARY)

    assert lanes_written(body) == [*range(130), 256, 257, 384, 385]


def test_comparing_into_memory_leaves_the_mask_alone():
    def body(dst, src):
        asc.set_vector_mask(2, dtype=asc.half)
        asc.compare_scalar(src.reinterpret_cast(asc.uint8)[512], src, 0, asc.CMPMODE.NE, 128)
        by_register(dst, src)

    assert lanes_written(body) == [0, 1]


def test_a_bit_mask_in_counter_mode_is_explained():
    def body(x):
        asc.set_mask_count()
        asc.abs(x, x, [ALL, ALL], 1, UNARY)

    assert "set_mask_norm" in refusal(body, zeros("f2")).message


def test_the_control_register_shows_the_saturation_flag():
    def body(_):
        seen = [asc.get_ctrl_spr(48, 48), asc.get_saturation_flag(asc.SaturationMode.FLOAT)]
        asc.set_ctrl_spr(48, 48, 0)
        return [*seen, asc.get_ctrl_spr(48, 48), asc.get_saturation_flag(asc.SaturationMode.FLOAT)]

    assert launch(body, [zeros("f2", 32)])[1] == [1, False, 0, True]


@pytest.mark.parametrize(
    "body",
    [
        lambda d, s: asc.adds(d, s, 1, count=3),
        lambda d, s: asc.adds(d, s, 1, 3, True),
        lambda d, s: asc.adds(d, s, scalar=1, count=np.int32(3)),
        lambda d, s: asc.adds(dst=d, src=s, scalar=1, mask=3, repeat_times=1, repeat_params=UNARY),
        lambda d, s: asc.adds(d, s, 1, 3, repeat_times=1, repeat_params=UNARY),
        lambda d, s: asc.adds(d, s, 1, mask=[7], repeat_times=1, repeat_params=(1, 1, 8, 8)),
        lambda d, s: asc.adds(d, s, 1, np.uint64([7, 0]), 1, UNARY, True),
        lambda d, s: asc.duplicate(d, 1, mask=3, repeat_times=1, dst_block_stride=1, dst_repeat_stride=8),
        lambda d, s: asc.create_vec_index(d, first_value=1, count=3),
    ],
)
def test_spellings(body):
    assert lanes_written(body) == [0, 1, 2]


def test_a_scalar_is_rounded_to_the_tensors_type_first():
    (got,) = run(lambda x: asc.adds(x, x, 2049, 1), np.float16([1]))
    assert got[0] == 2048  # 2049 becomes 2048, and so does 2048 + 1


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: asc.add(x, x, x), "count"),
        (lambda x: asc.add(x, x, 2.0, 8), "src1"),
        (lambda x: asc.add(x, x, x, 8.5), "count"),
        (lambda x: asc.add(x, x, x, 8, 1, UNARY), "BinaryRepeatParams"),
        (lambda x: asc.add(x, x, x, cuont=8), "did you mean 'count'"),
        (lambda x: asc.add(x, x, x.reinterpret_cast(asc.int32), 8), "int32"),
        (lambda x: asc.adds(x, x, "1", 8), "scalar"),
        (lambda x: asc.adds(x, x, x, 8), "get_value"),
        (lambda x: asc.abs(x, x, [1, 2, 3], 1, UNARY), "[low, high]"),
        (lambda x: asc.abs(x, asc.LocalTensor(), 8), "src"),
        (lambda x: asc.brcb(x, x), "repeat_times"),
        (
            lambda x: asc.select(x, x.reinterpret_cast(asc.uint8), x, 1.0, asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 8),
            "tensor",
        ),
        (lambda x: asc.reduce_repeat(x, x, 8, 1, 1, 1, 8), "reduce_type"),
    ],
)
def test_a_wrong_argument_is_named(body, words):
    error = refusal(body, zeros("f4"))
    assert error.code == "dtype"
    assert words in error.message
    assert error.locations[0].file == __file__


@pytest.mark.parametrize(("header", "expected"), [("import asc", [3, 0]), ("from ascemu import asc", [3, 3])])
def test_the_flag_after_a_shifts_strides_is_pyascs_own_in_its_programs(header, expected, tmp_path):
    script = tmp_path / "shift.py"
    script.write_text(f"""{header}
@asc.jit
def shift(y):
    out, x = (asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, 32 * n, 8) for n in range(2))
    asc.duplicate(out, 0, 8)
    asc.duplicate(x, 7, 8)
    asc.set_vector_mask(0, 1)
    asc.shift_right(out, x, 1, 2, 1, asc.UnaryRepeatParams(), False)
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, out, 8)
""")
    y = np.zeros(8, np.int32)
    with compat.pyasc():
        runpy.run_path(str(script))["shift"][1](y)
    assert y[:2].tolist() == expected
