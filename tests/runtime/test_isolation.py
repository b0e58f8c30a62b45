"""What one core, launch or `except` does cannot hide from the others, and ascemu's bugs are not the kernel's."""

import collections
import contextlib
import dataclasses
import gc
import itertools

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.engine.core import CoreEngine
from ascemu.engine.memory import LocalMemory
from ascemu.lang import tensor
from ascemu.runtime.execution import Execution
from tests.jit.rewrite.kernels import either_way, load
from tests.support import codes, floats, gm, line_of, only, ub


@dataclasses.dataclass
class Tiling:
    offsets: list[int]


def test_each_core_has_its_own_copy_of_an_object():
    @asc.jit
    def mark(y, tiling):
        tiling.offsets[0] += 16 * asc.get_block_idx()
        gm(y).set_value(tiling.offsets[0], 1)

    y, tiling = np.zeros(128, np.float32), Tiling([0])
    mark[4](y, tiling)
    assert np.flatnonzero(y).tolist() == [0, 16, 32, 48]
    assert tiling == Tiling([0])


def test_a_named_tuple_of_arrays_keeps_its_fields():
    pair = collections.namedtuple("Pair", "x y")(floats(), floats())
    asc.jit(lambda pair: gm(pair.y).set_value(0, gm(pair.x).get_value(5)))[1](pair)
    assert pair.y[0] == 5


def read_past_the_end(x):
    gm(x).get_value(1_000_000)


def place_off_a_block(x):
    ub(4)


@pytest.mark.parametrize(("slip", "code"), [(read_past_the_end, "out-of-bounds"), (place_off_a_block, "misaligned")])
def test_no_except_swallows_a_fault(slip, code):
    def careless(x):
        with contextlib.suppress(BaseException):
            slip(x)

    assert only(asc.jit(lambda x: careless(x)), floats()).code == code


def test_a_kernel_may_catch_its_own_errors_and_look_for_names():
    @asc.jit
    def careful():
        with contextlib.suppress(KeyError):
            {}.pop(1)
        with contextlib.suppress(AttributeError):
            asc.no_such_call()

    assert codes(careful) == []


@pytest.mark.parametrize("make", [gm, lambda x: ub()])
def test_a_tensor_of_an_earlier_launch_is_refused(make):
    kept, unrelated = [], np.zeros(64, np.float32)
    asc.jit(lambda x: kept.append(make(x)))[1](floats())
    refusal = only(asc.jit(lambda x: (make(x), kept[0].set_value(0, 5))), unrelated)
    assert "another core or launch" in refusal.message
    assert not unrelated.any()


@pytest.mark.parametrize("edit", ["x + 999", "x - 1"])
def test_a_factory_makes_the_kernel_that_was_loaded(tmp_path, edit):
    text = "from ascemu import asc\ndef make():\n    @asc.jit\n    def f(x):\n        return x + 1\n    return f\n"
    module = load(tmp_path / "factory.py", text)
    (tmp_path / "factory.py").write_text(text.replace("x + 1", edit))
    assert module.make()(1) == 2


@either_way
@pytest.mark.parametrize("numbers", [itertools.count, lambda: range(10**15)])
def test_an_endless_for_meets_the_budget(route, numbers):
    @asc.jit
    def search(wanted):
        for index in numbers():
            if 2 * index == wanted:
                break

    limits = ascemu.Limits(loop_iterations=100)
    assert codes(route(search), 198, limits=limits) == []
    deadlock = only(route(search), 7, limits=limits)
    assert deadlock.code == "deadlock"
    assert deadlock.locations[0].line == line_of(search, "for index")


@pytest.mark.parametrize(
    ("owner", "name"), [(LocalMemory, "_append"), (CoreEngine, "_run"), (tensor, "space_of"), (tensor, "BLOCK_BYTES")]
)
def test_a_bug_in_ascemu_is_an_internal_error(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, None)
    with pytest.raises(ascemu.InternalError, match="a bug in ascemu"):
        asc.jit(lambda: asc.duplicate(ub(), 1.0, 64))[1]()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: asc.duplicate("no", 1.0, 64), "LocalTensor"),
        (lambda: asc.TPipe().init_buffer(None, 1, 32), "init_buffer"),
        (lambda: asc.set_flag(asc.HardEvent.V_S, evnt_id=0), "did you mean 'event_id'"),
        (lambda: asc.set_flag(), "missing"),
    ],
)
def test_a_wrong_argument_is_the_kernels_fault(call, words):
    diagnostic = only(asc.jit(lambda: call()))
    assert diagnostic.code == "dtype"
    assert words in diagnostic.message


def test_the_kernels_own_error_is_left_as_it_is():
    with pytest.raises(TypeError, match="unsupported operand"):
        asc.jit(lambda n: n + "1")[1](1)


def test_a_launch_lets_its_memory_go_without_the_garbage_collector():
    kernel, x = asc.jit(lambda x: gm(x).set_value(0, 1)), floats()

    def alive():
        return sum(type(each) in (CoreEngine, Execution) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = alive()
        kernel[1](x)
        assert alive() == before
    finally:
        gc.enable()
