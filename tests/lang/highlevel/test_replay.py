"""A call that is issued from the records of an equal one must not be told from one that runs."""

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.errors import InternalError
from ascemu.lang import recording
from ascemu.lang.highlevel import functions, replay
from tests.lang.highlevel.every_call import uses
from tests.lang.highlevel.harness import call, junk, normal

adv, F = asc.adv, np.float32
USES = uses(np.float16)


def twice(function):
    def body(*arguments, **keywords):
        for _ in range(2):
            function(*arguments, **keywords)

    return body


@pytest.mark.parametrize("name", USES)
def test_running_a_call_again_issues_the_same_records(name, monkeypatch):
    monkeypatch.setattr(recording, "CHECKING", True)
    function, arguments, keywords, _ = USES[name]
    call(twice(function), *arguments, **keywords)


def test_the_check_finds_a_call_that_reads_what_its_key_lacks(monkeypatch):
    factors = iter((1, 2))
    monkeypatch.setattr(recording, "CHECKING", True)
    monkeypatch.setattr(functions, "tanh", lambda x: x * next(factors))
    with pytest.raises(InternalError, match="other instructions"):
        call(twice(adv.tanh), junk(8, F), junk(8, F))


def test_only_the_first_of_equal_calls_runs(monkeypatch):
    monkeypatch.setattr(recording, "CHECKING", False)
    runs = []
    monkeypatch.setattr(functions, "tanh", lambda x: runs.append(x) or -x)
    call(twice(adv.tanh), junk(8, F), junk(8, F))
    assert len(runs) == 1


def test_calls_on_one_line_follow_their_arguments():
    def body(y, x):
        for index, bound in enumerate((1.0, 1.0, -0.0, 0.0, 2)):
            adv.clamp_max(y, x, bound, 8)
            asc.adds(y[8 + 8 * index :], y, -0.0, 8)
            asc.pipe_barrier(asc.PipeID.PIPE_V)

    call(body, y := junk(48, F), np.full(8, 5, F))
    assert y[8::8].tobytes() == F([1, 1, -0.0, 0, 2]).tobytes()


def test_a_structure_that_changes_between_calls_is_read_again():
    def body(totals, x):
        params = adv.SumParams(1, 8, 8)
        for params.n in (8, 3):
            adv.sum(totals, x, params)

    call(body, totals := junk(1, F), np.ones(8, F))
    assert totals[0] == 3


def test_a_call_that_reads_values_always_runs():
    def body(y, x):
        for value in 1, 2:
            asc.duplicate(x, value, 8)
            adv.broadcast(y, x, (8,), (1,))

    call(body, y := junk(8, F), junk(8, F))
    assert (y == 2).all()


def test_a_call_with_flags_keeps_clear_of_an_event_id_that_was_taken_since():
    @asc.jit
    def kernel():
        pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(buffer, 256)
        for step in range(2):
            adv.arange(buffer.get(asc.float32), 0, 1, 64)
            if step == 0:
                taken = pipe.alloc_event_id(asc.HardEvent.V_S)
                asc.set_flag(asc.HardEvent.V_S, taken)
        asc.wait_flag(asc.HardEvent.V_S, taken)

    assert kernel[1]().diagnostics == []


@asc.jit
def _rows(x, y, function: asc.ConstExpr):
    pipe, source, target = asc.TPipe(), asc.GlobalTensor(), asc.GlobalTensor()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECOUT, 2)
    source.set_global_buffer(x + asc.get_block_idx() * 1280)
    target.set_global_buffer(y + asc.get_block_idx() * 1280)
    pipe.init_buffer(inputs, 2, 1024)
    pipe.init_buffer(outputs, 2, 1024)
    for step in range(5):
        tile = inputs.alloc_tensor(asc.float32)
        asc.data_copy(tile, source[step * 256], 256)
        inputs.enque(tile)
        tile, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        function(result, tile)
        inputs.free_tensor(tile)
        outputs.enque(result)
        result = outputs.deque(asc.float32)
        asc.data_copy(target[step * 256], result, 256)
        outputs.free_tensor(result)


@pytest.mark.parametrize("function", [adv.gelu, lambda y, x: adv.softmax(y, x, None, (2, 128, 2, 128))])
def test_cycles_and_bytes_are_those_of_a_launch_without_replay(function, monkeypatch):
    x, results = normal(3 * 1280, F), []
    for kept in replay._MOST_KEPT, 0:
        monkeypatch.setattr(replay, "_MOST_KEPT", kept)
        with ascemu.Device():
            report = _rows[3](x, y := junk(x.size, F), function)
        results.append((report.cycles, y.tobytes(), report.diagnostics))
    assert results[0] == results[1]
