"""What the reference forbids is an error at the call, and what CANN leaves behind is left behind."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.asc.lib import host
from ascemu.isa.machine import Space
from ascemu.lang.core import current
from tests.lang.highlevel.every_call import uses
from tests.lang.highlevel.harness import Temp, call, junk, normal

adv, F, H = asc.adv, np.float32, np.float16
USES = {f"{name}, {dtype.__name__}": use for dtype in (F, H) for name, use in uses(dtype).items()}


def refusal(function, *arguments, **keywords):
    with pytest.raises(ascemu.KernelError) as caught:
        call(function, *arguments, **keywords)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize("name", USES)
def test_the_least_space_that_cann_asks_for_passes_and_less_does_not(name):
    function, arguments, keywords, least = USES[name]
    call(function, *arguments, **keywords, temp_buffer=Temp(least) if least else None, fill_ub=True)
    if least > 32:
        error = refusal(function, *arguments, **keywords, temp_buffer=Temp(least - 32))
        assert error.code == "capacity"
        assert f"at least {least} bytes" in error.message


def test_with_no_buffer_the_unallocated_ub_must_do():
    error = refusal(adv.sin, junk(8, F), junk(8, F), fill_ub=True)
    assert error.code == "capacity"
    assert "UB has only 0 unallocated" in error.message


def test_the_950_needs_no_more_than_its_own_library_does():
    call(adv.tanh, y := junk(8, H), np.zeros(8, H), Temp(32), chip="950")
    assert (y == 0).all()


def test_a_tiling_made_for_more_space_than_there_is_is_refused():
    x, tiling = normal((8, 64), F), adv.SoftmaxTiling()
    host.softmax_tiling_func(x.shape, 4, 8192, tiling)
    call(adv.softmax, x, x, Temp(8192), tiling)
    assert "has a tiling that needs 4352 bytes" in refusal(adv.softmax, x, x, Temp(1024), tiling).message


@pytest.mark.parametrize("name", ["silu", "sigmoid", "tanh", "erf", "sin", "floor", "log"])
def test_dst_must_not_be_src(name):
    x = np.ones(64, F)
    error = refusal(getattr(adv, name), x, x)
    assert error.code == "overlap"
    assert "dst and src must not overlap" in error.message


@pytest.mark.parametrize("name", ["gelu", "trunc", "round"])
def test_where_dst_may_be_src_it_must_not_overlap_in_part(name):
    function, x = getattr(adv, name), np.full(128, 9, F)
    call(function, x, x)
    assert (x == 9).all()
    assert refusal(lambda tensor: function(tensor[8:], tensor, 64), x).code == "overlap"


def test_the_temporary_buffer_must_not_overlap_an_operand():
    def body(y, x):
        adv.tanh(y, x, 64, y.reinterpret_cast(asc.uint8))

    assert "the temporary buffer and dst must not overlap" in refusal(body, junk(64, F), junk(64, F)).message


def _topk(info, **keywords):
    return adv.topk, (junk(64, F), junk(64, np.int32), junk(64, F), None, junk(32, np.int8), 8, None, info), keywords


def _faults():
    x, y, bytes_ = junk(64, F), junk(64, F), junk(64, np.uint8)
    statistics = junk(8, F), junk(8, F)
    yield "dtype", adv.reduce_sum, (junk(16, H), junk(16, H), (1, 16)), {}
    yield "dtype", adv.softmax, (y, junk(16, H), junk(16, H), x), {}
    yield "dtype", adv.ascend_dequant, (junk(64, H), junk(64, np.int32), x), {}
    yield "dtype", adv.mean, (y, x, (1, 8, 8)), {"acc_type": asc.float16}
    yield "field-range", adv.xor, (junk(32, np.int16), junk(32, np.int16), junk(16, np.int16)), {}
    yield "field-range", adv.arange, (y, 0, -1, 8), {}
    yield "field-range", adv.sum, (y, x, (1, 8, 8)), {"reduce_dim": 0}
    yield "field-range", adv.dropout, (y, x, bytes_, 1.0, (1, 64, 64)), {}
    yield "field-range", adv.broadcast, (y, x, (8, 8), (8, 1), 2, 0), {}
    yield "field-range", adv.rms_norm, (y, x, junk(64, F), 0.1), {"basic_block": True}
    yield "field-range", adv.softmax, (y, *statistics, x), {"config": (True, 0, 0, 1)}
    yield "field-range", adv.ascend_quant, (junk(64, np.int8), x, y, 0.0, 16, 64), {}
    yield "field-range", adv.unpad, (y, x, (0, 8)), {}
    yield "field-range", adv.welford_update, (*statistics, x, y, junk(8, F), (2, 8, 8, 1)), {}
    yield "field-range", *_topk((1, 64, 64), topk_mode=adv.TopKMode.TOPK_NSMALL)
    yield "field-range", *_topk((1, 32, 32), topk_mode=adv.TopKMode.TOPK_NSMALL, is_hasfinish=True)
    yield "misaligned", adv.broadcast, (y, x, (3, 5), (1, 5)), {}
    yield "misaligned", adv.cumsum, (y, None, x, (2, 12)), {}
    yield "misaligned", adv.reduce_max, (y, x, (2, 12), False), {}
    yield "misaligned", adv.ascend_quant, (junk(64, np.int8), x, 1.0, 0.0, 30), {}
    yield "not-modelled", adv.reduce_max, (y, x, (2, 8)), {"chip": "310P"}
    yield "not-modelled", adv.softmax, (y, *statistics, x), {"data_format_nz": True}
    yield "overlap", adv.log_softmax, (x, *statistics, x), {}
    yield "overlap", adv.rms_norm, (y, x, y, 0.1), {}
    yield "overlap", adv.welford_update, (*statistics, *statistics, x, (1, 8, 8, 1)), {}


@pytest.mark.parametrize(("code", "function", "arguments", "keywords"), list(_faults()))
def test_a_documented_constraint_is_enforced(code, function, arguments, keywords):
    assert refusal(function, *arguments, **keywords).code == code


def test_a_fault_is_named_at_the_line_of_the_call():
    @asc.jit
    def kernel():
        x = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 64)
        adv.silu(x, x)

    with pytest.raises(ascemu.KernelError) as caught:
        kernel[1]()
    assert caught.value.diagnostics[0].locations[0].text.strip() == "adv.silu(x, x)"


def _garbage_after(body, *arrays):
    """Whether the last element of the last array is garbage once `body` has run."""

    def read_it(*tensors):
        body(*tensors)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        current().flush()
        last = tensors[-1][arrays[-1].size - 1 :]
        return any(current().sink.unwritten(Space.UB, last._ref, 1))

    return call(read_it, *arrays, spoiled=arrays)


@pytest.mark.parametrize(("size", "is_garbage"), [(768, True), (1024, False)])
def test_the_temporary_buffer_holds_garbage_as_far_as_cann_may_use_it(size, is_garbage):
    assert _garbage_after(adv.faster_gelu, junk(64, F), junk(64, F), junk(size, np.uint8)) == is_garbage


@pytest.mark.parametrize("reuses", [True, False])
def test_a_source_that_may_be_reused_holds_garbage(reuses):
    assert _garbage_after(lambda y, x: adv.sin(y, x, is_reuse_source=reuses), junk(64, F), junk(64, F)) == reuses
    reduce = lambda y, x: adv.reduce_sum(y, x, (2, 32), is_reuse_source=reuses)  # noqa: E731
    assert _garbage_after(reduce, junk(8, F), junk(64, F)) == reuses


@pytest.mark.parametrize(
    ("function", "lanes"),
    [(lambda y, x: adv.tanh(y, x, 8), 64), (lambda y, x: adv.sum(y, x, (1, 192, 192)), 2)],  # three terms: 0b11
)
def test_the_mask_that_a_call_leaves(function, lanes):
    def body(y, x, marks):
        asc.set_vector_mask(1, asc.float32, asc.MaskMode.NORMAL)
        function(y, x)
        asc.duplicate(marks, 1, 0, 1, 1, 8, is_set_mask=False)

    call(body, junk(8, F), junk(192, F), marks := np.zeros(64, F))
    assert marks.sum() == lanes


def test_halves_are_added_in_half():
    x, total = np.repeat(H([600, -600]), 512), junk(1, H)
    call(adv.sum, total, x, (1, 1024, 1024))
    assert np.isnan(total[0])
    call(adv.mean, total, x, (1, 1024, 1024), acc_type=asc.float32)
    assert total[0] == 0
