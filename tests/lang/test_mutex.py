"""The 950's mutexes."""

import contextlib

import numpy as np
import pytest

import ascemu
from ascemu import AscendC, asc
from tests.support import Pipe, Position, codes, floats, gm, line_of, only, ub


@contextlib.contextmanager
def holding(pipe, number, really=True):
    if really:
        asc.Mutex.lock(number, pipe)
    yield
    if really:
        asc.Mutex.unlock(pipe, number)


def doubling(buffers=2, guard_add=True):
    @asc.jit
    def kernel(x, y):
        for turn in range(8):
            slot = turn % buffers
            tile = ub(slot * 16384, 4096)
            with holding(Pipe.PIPE_MTE2, 26 + slot):
                asc.data_copy(tile, gm(x)[turn * 4096], 4096)
            with holding(Pipe.PIPE_V, 26 + slot, guard_add):
                asc.add(tile, tile, tile, 4096)
            with holding(Pipe.PIPE_MTE3, 26 + slot):
                asc.data_copy(gm(y)[turn * 4096], tile, 4096)

    return kernel


def cycles_of(kernel, **settings):
    x, y = floats(8 * 4096), np.zeros(8 * 4096, np.float32)
    with ascemu.Device("950", **settings):
        report = kernel[1](x, y)
    assert not report.diagnostics
    assert (y == 2 * x).all()
    return report.cycles


def test_mutexes_order_three_pipes_and_two_of_them_overlap_the_tiles():
    assert cycles_of(doubling(2)) < 0.8 * cycles_of(doubling(1))


def test_both_schedulers_time_them_alike():
    assert cycles_of(doubling()) == cycles_of(doubling(), scheduler="reference")


def test_a_pipe_that_does_not_lock_races():
    assert "race" in codes(doubling(guard_add=False), floats(8 * 4096), floats(8 * 4096), chip="950")


def test_a_mutex_does_not_order_a_pipe_against_itself():
    @asc.jit
    def kernel(x):
        for _ in range(2):
            with holding(Pipe.PIPE_MTE2, 0):
                asc.data_copy(ub(), gm(x), 64)

    diagnostic = only(kernel, floats(), chip="950")
    assert diagnostic.code == "race"
    assert diagnostic.locations[0].line == line_of(kernel, "data_copy")


def beside_a_queue(number):
    asc.TPipe().init_buffer(asc.TQue(Position.VECIN, 1), 2, 32)
    with holding(Pipe.PIPE_V, number()):
        pass


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda: asc.Mutex.unlock(0, Pipe.PIPE_V), ["flag-leak"]),
        (lambda: asc.Mutex.lock(0, Pipe.PIPE_V), ["flag-leak"]),
        (lambda: [asc.Mutex.lock(0, Pipe.PIPE_V), asc.Mutex.lock(0, Pipe.PIPE_V)], ["deadlock"]),
        (lambda: [asc.Mutex.lock(0, Pipe.PIPE_V), asc.Mutex.unlock(0, Pipe.PIPE_MTE2)], ["flag-leak"]),
        (lambda: asc.Mutex.lock(28, Pipe.PIPE_V), ["field-range"]),
        (lambda: beside_a_queue(lambda: 1), ["flag-leak"]),
        (lambda: beside_a_queue(asc.alloc_mutex_id), []),
        (lambda: [asc.alloc_mutex_id() for _ in range(29)], ["capacity"]),
        (lambda: [asc.release_mutex_id(asc.alloc_mutex_id()) for _ in range(29)], []),
        (lambda: asc.release_mutex_id(3), ["field-range"]),
    ],
)
def test_the_rules_of_pairs_and_ids(body, expected):
    assert codes(asc.jit(body), chip="950", timing=False) == expected


def test_the_cpp_spelling():
    def kernel():
        AscendC.Mutex.Lock(Pipe.PIPE_V, AscendC.AllocMutexID())

    assert "still locked by V" in only(asc.jit(kernel), chip="950").message


def test_other_chips_have_none():
    assert "950 has it" in only(asc.jit(lambda: asc.Mutex.lock(0, Pipe.PIPE_V))).message


def test_assembly_has_the_same_rules():
    machine = ascemu.Machine("950")
    machine.write("gm", 0, floats())
    machine.load("""
        mutex_lock pipe=MTE2 id=3
        mov.f32 ub[0], gm[0] count=64
        mutex_unlock pipe=MTE2 id=3
        mutex_lock pipe=MTE3 id=3
        mov.f32 gm[256], ub[0] count=64
        mutex_unlock pipe=MTE3 id=3
    """)
    assert not machine.run().diagnostics
    assert (machine.read("gm", 256, "float32", 64) == floats()).all()
