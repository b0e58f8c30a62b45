"""The forms in which a port from C++ may write a call."""

import numpy as np
import pytest

from ascemu import AscendC, asc
from tests.support import codes, drain, floats, gm, line_of, only, ub


def result_of(compute):
    @asc.jit
    def kernel(x, y):
        src, dst = ub(0, 128), ub(512, 8)
        asc.data_copy(src, gm(x), 128)
        drain()
        compute(dst, src, gm(x))
        drain()
        gm(y).set_value(0, dst.get_value(0))

    y = np.zeros(1, np.float32)
    assert codes(kernel, floats(128), y) == []
    return y[0]


@pytest.mark.parametrize("name", ["softmax", "soft_max", "broad_cast", "swi_glu", "cum_sum", "top_k", "layer_norm"])
def test_a_high_level_call_is_found_in_asc_too(name):
    assert getattr(asc, name) is getattr(asc.adv, name)
    assert getattr(asc, name).__name__.replace("_", "") == name.replace("_", "")


def test_a_basic_call_keeps_its_name():
    assert asc.exp is not asc.adv.exp
    assert not hasattr(asc, "soft_maximum")


@pytest.mark.parametrize(
    "call",
    [
        lambda dst, src, _: AscendC.ReduceRepeat(asc.ReduceType.SUM, dst, src, 64, 1, 1, 1, 8),
        lambda dst, src, _: asc.reduce_repeat(dst, src, 64, 1, 1, 1, 8, asc.ReduceType.SUM),
        lambda dst, src, _: AscendC.ReduceRepeat(dst, src, 64, 1, 1, 1, 8, reduceType=asc.ReduceType.SUM),
    ],
)
def test_the_kind_of_a_reduction_may_stand_anywhere(call):
    assert result_of(call) == sum(range(64))


def test_braces_give_a_copy_its_parameters():
    assert result_of(lambda dst, _, x: asc.data_copy(dst, x[5], (1, 1, 0, 0))) == 5
    assert result_of(lambda dst, _, x: asc.data_copy_pad(dst, x, (1, 8, 0, 0, 0), (True, 1, 0, 7))) == 7


def test_a_sum_in_counter_mode_reads_its_mask_as_a_count_and_ends_the_mode():
    def total(dst, src, _):
        asc.set_mask_count()
        asc.reduce_sum(dst, src, ub(1024), 100, 2, 8)

    assert result_of(total) == sum(range(100))


def test_the_vendors_size_constants():
    sizes = (AscendC.ONE_BLK_FLOAT_NUM, AscendC.B16_DATA_NUM_PER_REPEAT, AscendC.B32_DATA_NUM_PER_BLOCK)
    assert (*sizes, AscendC.Std.min(3, 2)) == (8, 128, 8, 2)


def test_taking_turns_drains_the_pipes_of_the_first_and_last_block_too():
    @asc.jit
    def kernel(x, y, flags):
        tile, spare = ub(), ub(512, 64, asc.int32)
        asc.init_determine_compute_workspace(gm(flags), spare)
        asc.data_copy(tile, gm(x), 64)
        asc.wait_pre_block(gm(flags), spare)
        asc.data_copy(gm(y), tile, 64)
        asc.notify_next_block(gm(flags), spare)
        asc.duplicate(tile, 0, 64)

    assert codes(kernel, floats(), floats(), np.zeros(64, np.int32), blocks=3) == []


@pytest.mark.parametrize("given", [None, 3])
def test_what_is_no_array_is_named_where_it_is_used_as_one(given):
    @asc.jit
    def kernel(x: asc.GlobalAddress):
        ub(dtype=x.dtype)

    diagnostic = only(kernel, given)
    assert (diagnostic.code, diagnostic.locations[0].line) == ("dtype", line_of(kernel, "x.dtype"))
    assert f"x was given {given}" in diagnostic.message


def test_the_host_tiler_has_its_cpp_names():
    platform = AscendC.PlatformAscendCManager.GetInstance()
    tiler, tiling = AscendC.MultiCoreMatmulTiling(platform), AscendC.TCubeTiling()
    for set_type in (tiler.SetAType, tiler.SetBType):
        set_type(AscendC.TPosition.GM, AscendC.CubeFormat.ND, AscendC.half, isTrans=False)
    tiler.SetCType(AscendC.TPosition.GM, AscendC.CubeFormat.ND, AscendC.float)
    tiler.SetDim(platform.GetCoreNumAic())
    tiler.SetOrgShape(64, 48, 32)
    assert (tiler.GetTiling(tiling), tiling.M, tiling.N, tiling.Ka) == (0, 64, 48, 32)


def test_a_missing_host_function_says_what_to_pass_instead():
    with pytest.raises(AttributeError, match="None as the tiling"):
        AscendC.GetHypotMaxMinTmpSize()


def test_a_template_type_may_be_stated_but_must_be_the_tensors():
    assert result_of(lambda dst, src, _: AscendC.Adds(AscendC.float, dst, src, 2, calCount=8)) == 2
    diagnostic = only(asc.jit(lambda: AscendC.Exp(AscendC.half, ub(), ub(), 8)))
    assert diagnostic.code == "dtype"
    assert "called for float16" in diagnostic.message


def test_the_saturation_flag_reads_back():
    def flag(dst, _, __):
        asc.set_saturation_flag(asc.SaturationMode.FLOAT, True)
        dst.set_value(0, asc.get_saturation_flag(asc.SaturationMode.FLOAT))

    assert result_of(flag) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: AscendC.Add(ub(), ub(), ub(), cuont=8), "did you mean 'count'"),
        (lambda: AscendC.Brcb(ub(), ub(512), repeatTim=1), "did you mean 'repeat_times'"),
        (lambda: AscendC.DataCopyParams(blockLength=1), "did you mean 'block_len'"),
        (lambda: AscendC.GlobalTensor().SetGlobalBuffer(), "missing 1 required positional argument"),
        (lambda: AscendC.Cast(ub(), ub(), 64), "cast: it is missing count"),
        (lambda: asc.data_copy(ub(), ub(512), banana=64), "unknown keyword 'banana'"),
    ],
)
def test_a_wrong_call_is_the_kernels_fault(call, words):
    diagnostic = only(asc.jit(call))
    assert diagnostic.code == "dtype"
    assert words in diagnostic.message


def test_the_vendors_names_for_keywords_old_and_new():
    assert result_of(lambda dst, src, _: AscendC.Adds(dstLocal=dst, srcLocal=src, scalarValue=2, calCount=8)) == 2
    assert result_of(lambda dst, src, _: AscendC.Adds(dst=dst, src0=src, src1=3, count=8)) == 3
