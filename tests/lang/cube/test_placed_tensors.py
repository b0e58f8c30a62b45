"""Slips with tensors placed by address that cannot change the chip's result, and so only warn."""

import pytest

from ascemu import asc
from tests.support import Position, only


def loading(fractals, room, times=1):
    @asc.jit
    def kernel():
        source, target = asc.LocalTensor(asc.half, Position.A1), asc.LocalTensor(asc.half, Position.A2, 0, room * 256)
        for _ in range(times):
            asc.load_data(target, source, asc.LoadData2DParams(0, fractals, 1))

    return kernel


@pytest.mark.parametrize(("fractals", "severity"), [(2, "warning"), (128, "warning"), (129, "error")])
def test_a_load_may_pass_the_stated_size_but_not_the_memory(fractals, severity):
    diagnostic = only(loading(fractals, 1))
    assert (diagnostic.code, diagnostic.severity) == ("out-of-bounds", severity)
    assert "is bytes 0..512" in diagnostic.message


def test_a_queues_buffer_is_still_a_bound():
    @asc.jit
    def kernel():
        queue = asc.TQue(Position.A2, 1)
        asc.TPipe().init_buffer(queue, 1, 512)
        asc.load_data(
            queue.alloc_tensor(asc.half), asc.LocalTensor(asc.half, Position.A1), asc.LoadData2DParams(0, 2, 1)
        )

    diagnostic = only(kernel)
    assert (diagnostic.code, diagnostic.severity) == ("out-of-bounds", "error")


def test_loading_the_same_place_twice_warns():
    diagnostic = only(loading(1, 1, times=2))
    assert (diagnostic.code, diagnostic.severity) == ("race", "warning")
