import pytest

import ascemu
from ascemu import asc
from ascemu.isa.plan import SyncWork
from ascemu.lang.core import current
from tests.support import Event, Position, codes, line_of, only

F32 = asc.float32


def flags_of(kernel_type, make_queue):
    """The sets and waits of two rounds through a one-buffer queue."""
    seen = []

    @asc.jit(kernel_type=kernel_type)
    def rounds():
        queue = make_queue()
        asc.TPipe().init_buffer(queue, 1, 512)
        for _ in range(2):
            queue.enque(queue.alloc_tensor(F32))
            queue.free_tensor(queue.deque(F32))
        core = current()
        core.flush()
        steps = core.sink.engine.steps
        seen.extend(core.launch.plans[number].work for number in steps.array["plan"][: steps.count])

    assert codes(rounds) == []
    return [f"{w.kind.name} {w.source.name}_{w.target.name}" for w in seen if isinstance(w, SyncWork)]


@pytest.mark.parametrize(
    ("positions", "forward", "backward"),
    [
        ("VECIN", "MTE2_V", "V_MTE2"),
        ("VECOUT", "V_MTE3", "MTE3_V"),
        ("VECIN VECOUT", "MTE2_MTE3", "MTE3_MTE2"),
        *[(name, "MTE2_MTE1", "MTE1_MTE2") for name in ("A1", "B1", "C1")],
        *[(name, "MTE1_M", "M_MTE1") for name in ("A2", "B2", "C2")],
        ("CO1", "M_FIX", "FIX_M"),
    ],
)
def test_a_queue_emits_the_flags_of_its_position(positions, forward, backward):
    ends = [Position[name] for name in positions.split()]
    kernel_type = asc.KernelType.AIV_ONLY if "VEC" in positions else asc.KernelType.AIC_ONLY
    one_round = [f"SET {forward}", f"WAIT {forward}", f"SET {backward}"]
    found = flags_of(kernel_type, lambda: asc.TQue(*ends) if len(ends) == 1 else asc.TQueBind(*ends, 1))
    presets = [] if "VEC" in positions else ["SET M_MTE1"] * 3
    assert found == [*presets, *one_round, f"WAIT {backward}", *one_round]


def queue_of(buffers=2, depth=1, pipe=None):
    queue = asc.TQue(Position.VECIN, depth)
    (pipe or asc.TPipe()).init_buffer(queue, buffers, 100)
    return queue


def test_buffers_are_rounded_up_placed_in_order_and_taken_in_turn():
    addresses = []

    @asc.jit
    def allocate():
        pipe, scratch = asc.TPipe(), asc.TBuf(Position.VECCALC)
        pipe.init_buffer(scratch, 33)
        queue = queue_of(pipe=pipe)
        assert (scratch.get(F32).get_size(), scratch.get_with_offset(2, 32, F32).get_phy_addr()) == (16, 32)
        for _ in range(3):
            tile = queue.alloc_tensor(F32)
            addresses.append(tile.get_phy_addr())
            queue.free_tensor(tile)

    assert codes(allocate) == []
    assert addresses == [64, 192, 64]


def test_a_queue_is_first_in_first_out_and_carries_tags():
    @asc.jit
    def tagged():
        queue = queue_of(depth=2)
        for tag in (5, 6):
            assert queue.vacant_in_que() and queue.has_idle_buffer()
            tile = queue.alloc_tensor(F32)
            tile.set_user_tag(tag)
            queue.enque(tile)
        assert not queue.vacant_in_que() and not queue.has_idle_buffer() and queue.get_tensor_count_in_que() == 2
        assert [queue.deque(F32).get_user_tag() for _ in range(2)] == [5, 6]

    assert codes(tagged) == []


def test_the_in_place_form():
    @asc.jit
    def in_place():
        queue, tile = queue_of(depth=0), asc.LocalTensor(asc.half)
        queue.alloc_tensor(tile)
        assert (tile.dtype, tile.get_size()) == (asc.half, 64)
        queue.enque(tile)
        queue.deque(tile)
        queue.free_tensor(tile)

    assert codes(in_place) == []


def no_free_buffer():
    queue = queue_of(1)
    queue.alloc_tensor(F32)
    queue.alloc_tensor(F32)  # here


def empty():
    queue_of().deque(F32)  # here


def full():
    queue = queue_of()
    queue.enque(queue.alloc_tensor(F32))
    queue.enque(queue.alloc_tensor(F32))  # here


def ids_run_out():
    queue = queue_of(9)
    for _ in range(9):
        queue.free_tensor(queue.alloc_tensor(F32))  # here


def double_free():
    queue = queue_of()
    tile = queue.alloc_tensor(F32)
    queue.free_tensor(tile)
    queue.free_tensor(tile)  # here


def another_queues_tensor():
    pipe = asc.TPipe()
    queue_of(pipe=pipe).enque(queue_of(pipe=pipe).alloc_tensor(F32))  # here


def no_buffers():
    asc.TQue().alloc_tensor(F32)  # here


def after_reset():
    pipe = asc.TPipe()
    queue = queue_of(pipe=pipe)
    pipe.reset()
    queue.alloc_tensor(F32)  # here


def sixty_five_buffers():
    queue_of(65, pipe=asc.TPipe())  # here


def past_its_own_buffer():
    asc.duplicate(queue_of().alloc_tensor(F32), 0, 33)  # here


def pool_overflows():
    pool = asc.TBufPool(Position.VECCALC)
    asc.TPipe().init_buf_pool(pool, 64)
    pool.init_buffer(asc.TBuf(), 96)  # here


def never_dequeued():
    queue = queue_of()
    queue.enque(queue.alloc_tensor(F32))  # here


@pytest.mark.parametrize(
    ("body", "code"),
    [
        *[(body, "deadlock") for body in (no_free_buffer, empty, full, ids_run_out)],
        *[(body, "queue") for body in (double_free, another_queues_tensor, no_buffers, after_reset)],
        (past_its_own_buffer, "out-of-bounds"),
        (pool_overflows, "capacity"),
        (never_dequeued, "flag-leak"),
    ],
)
def test_misuse_is_named_at_its_line(body, code):
    diagnostic = only(asc.jit(body))
    assert (diagnostic.code, diagnostic.locations[0].line) == (code, line_of(body, "# here"))


def test_a_kernel_has_at_most_64_buffers():
    assert codes(asc.jit(lambda count: queue_of(count) and None), 64) == []
    with pytest.raises(ascemu.KernelError, match="65 buffers"):
        asc.jit(sixty_five_buffers)[1]()


def test_event_ids():
    @asc.jit
    def ids():
        pipe = asc.TPipe()
        assert asc.get_tpipe_ptr() is pipe
        assert [pipe.fetch_event_id(Event.V_S), pipe.fetch_event_id(Event.V_S)] == [0, 0]
        assert [pipe.alloc_event_id(Event.V_S) for _ in range(3)] == [0, 1, 2]
        pipe.release_event_id(1, Event.V_S)
        assert pipe.fetch_event_id(Event.V_S) == 1
        queue = queue_of(pipe=pipe)
        queue.free_tensor(queue.alloc_tensor(F32))
        assert pipe.fetch_event_id(Event.V_MTE2) == 1
        queue.free_all_event()
        assert pipe.fetch_event_id(Event.V_MTE2) == 0

    assert codes(ids) == []


def test_pools_share_memory_and_start_again():
    @asc.jit
    def pools():
        pipe, first, second = asc.TPipe(), asc.TBufPool(), asc.TBufPool()
        pipe.init_buffer(asc.TBuf(), 64)
        pipe.init_buf_pool(first, 256)
        pipe.init_buf_pool(second, 128, first)
        for pool in (first, second, first):
            buffer = asc.TBuf()
            pool.init_buffer(buffer, 128)
            assert buffer.get(F32).get_phy_addr() == 64
            pool.reset()
        assert asc.pop_stack_buffer(F32).get_phy_addr() == 320

    assert codes(pools) == []


def test_the_static_allocator_counts_upward_in_blocks():
    @asc.jit
    def allocate():
        allocator = asc.LocalMemAllocator()
        tensors = [allocator.alloc(Position.VECIN, asc.half, 17), allocator.alloc(F32, 8)]
        assert [each.get_phy_addr() for each in tensors] + [allocator.get_cur_addr()] == [0, 64, 96]

    assert codes(allocate) == []
