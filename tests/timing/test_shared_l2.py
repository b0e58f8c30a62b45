"""Which launches find in L2 what earlier ones left there."""

import pickle

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.runtime.l2 import keep_l2

COUNT = 4096


@asc.jit
def copy(source, target):
    x, y = asc.GlobalTensor(), asc.GlobalTensor()
    x.set_global_buffer(source)
    y.set_global_buffer(target)
    local = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, COUNT)
    asc.data_copy(local, x, COUNT)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y, local, COUNT)


def fresh(count=COUNT):
    return np.zeros(count, np.float32)


def hit_rate(source):
    return copy[1](source, fresh()).profile.l2_hit_rate


def chain():
    """The hit rate of a launch that reads what the one before wrote."""
    middle = fresh()
    copy[1](fresh(), middle)
    return hit_rate(middle)


def test_launches_share_l2_only_when_asked():
    assert chain() == 0
    with keep_l2():
        assert chain() == 1
    with ascemu.Device(l2="carry"):
        assert chain() == 1


def test_a_new_array_is_never_taken_for_a_freed_one_at_the_same_host_address():
    with ascemu.Device(l2="carry"):
        assert [hit_rate(fresh()) for _ in range(10)] == [0] * 10


def test_a_view_hits_where_it_overlaps_what_was_written():
    whole = fresh(2 * COUNT)
    with ascemu.Device(l2="carry"):
        copy[1](fresh(), whole[:COUNT])
        assert hit_rate(whole[COUNT // 4 :]) == 0.75


def test_placeholders_are_told_apart_by_identity():
    x, y, z = (ascemu.placeholder(COUNT, np.float32) for _ in range(3))
    with ascemu.Device(l2="carry", values=False):
        assert [copy[1](*pair).profile.l2_hit_rate for pair in ((x, y), (z, x), (y, z))] == [0, 0, 1]


def test_torch_tensors_are_recognised_by_their_storage():
    torch = pytest.importorskip("torch")
    middle = torch.zeros(COUNT)
    with ascemu.Device(l2="carry"):
        copy[1](fresh(), middle)
        assert hit_rate(middle.view(2, -1)) == 1


def test_a_scope_joins_the_carried_l2_unless_it_starts_afresh():
    x, device = fresh(), ascemu.Device(l2="carry")
    with device:
        assert hit_rate(x) == 0
        with keep_l2():
            assert hit_rate(x) == 1
        with keep_l2(afresh=True), keep_l2():
            assert [hit_rate(x), hit_rate(x)] == [0, 1]
    with device.replace(checks=False):
        assert hit_rate(x) == 1
    with pickle.loads(pickle.dumps(device)):
        assert hit_rate(x) == 0


def test_the_first_launch_of_a_series_takes_as_long_as_a_lone_one():
    with ascemu.Device(l2="carry"):
        first = copy[1](fresh(), fresh()).cycles
    assert first == copy[1](fresh(), fresh()).cycles
