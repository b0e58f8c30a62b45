"""The records in which the model keeps its state, laid out so that Python and compiled code read the same bytes.

Times are integer ticks. A field named `..._by` says whose work made a time what it is: it numbers a node of the graph
in which `critical` finds the critical path.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from ascemu.isa import native
from ascemu.isa.machine import PIPES
from ascemu.isa.native import Row
from ascemu.isa.trace import STEP
from ascemu.timing.result import SITE_TIMING

TICKS = 4096  # in a cycle
FOREVER = 1 << 62
NOBODY = -1
RATE_SHIFT = 10  # a rate is ticks for 1024 bytes

LINE_SHIFT = 9
LINE_BYTES = 1 << LINE_SHIFT  # an L2 line, and the largest request
SECTOR_BYTES = 128  # the smallest request

# What a pipe is asked to do. TRAIL is the unit flag's set: its waiter may start before the earlier work has ended.
WORK, TRANSFER, SET, WAIT, BARRIER, TRAIL, SIGNAL, AWAIT = range(8)

# Each ordered pair of pipes has the kernel's event ids, one for auto-sync and one for the unit flag.
AUTO_EVENT, UNIT_EVENT, EVENTS = 8, 9, 10
FLAGS = PIPES * PIPES * EVENTS


def _words(names: str) -> np.dtype[Any]:
    return native.words(*names.split())


def _rows(dtype: np.dtype[Any]) -> Callable[[int, int], Row]:
    """`native.struct` for both worlds: in Python a row is a ctypes structure over the same bytes."""
    compiled, structure = native.struct(dtype), np.ctypeslib.as_ctypes_type(dtype)

    def row_at(address: int, index: int) -> Row:
        return structure.from_address(address + index * dtype.itemsize)  # naming it keys the compile cache by it

    overload(row_at, jit_options={"_nrt": False, "no_cfunc_wrapper": True})(
        lambda address, index: lambda address, index: compiled(address, index)
    )
    return row_at


# One for each simulation: the addresses of all tables, the chip's constants, and the state that cores share.
WORLD = _words(
    "prices cores pipes sites site_mask nodes credits lines line_mask line_bits epochs banks bank_memo "
    # Constants, in ticks where they are times.
    "flag_issue flag_latency barrier_latency cross_core_latency queue_depth "
    "bank_groups bank_shift bank_access write_lag "
    "request_interval instruction_interval read_window write_window read_latency write_latency "
    "l2_sector l2_loaded l2_shared_line write_serial shared_line_time "
    "hbm_latency hbm_spread hbm_sector hbm_request hbm_loaded hbm_shared_line write_back_slack "
    "l2_lines epoch_lines preloaded "
    # L2's contents.
    "epoch oldest_epoch fresh_epoch spare freed freed_dirty owed_dirty "
    # When L2 and HBM will have served what they have been asked, and how busy they have lately been.
    "l2_free hbm_free l2_load hbm_load load_time hbm_read_bytes hbm_write_bytes "
    # The compiled scheduler's own.
    "queues queue_bits flags tokens free_token new_token heap heap_size notices notice_count budget steps_done"
)
CORE = _words(
    "index program steps count cursor first_step open "
    "owed half active drain_low drain_high "  # the scalar unit's progress in a step, and what it has seen
    "bank_conflict l2_read_hit l2_read_miss l2_write_hit l2_write_miss "
    "state"  # the compiled scheduler's
)
PIPE = _words(
    "index number "
    "free free_by "  # when it takes its next operation
    "unit_free drained drained_by "  # when its unit can start new work, and when all its work has ended
    "busy waiting stalled "
    "start end run n0 n1 n2 offset requests misses turn "  # the transfer under way
    "head tail posted"  # the compiled scheduler's
)
OPERATION = _words("kind pipe flag step own issued issued_by stamp stamp_by")
# What a plan costs. `details` is the address of its STREAM or RUN rows.
PRICE = _words(
    "kind pipe flag issue drains occupancy latency counted miss "
    "details detail_count repeats rate floor setup "
    "bytes byte_ticks writes atomic skips_l2 aligned_requests unit_flag l0c l0c_blocks"
)
STREAM = _words("operand writes block_stride repeat_stride blocks")
RUN = _words("offset length n0 stride0 n1 stride1 n2 stride2")
SITE = _words(" ".join(SITE_TIMING.names or ()))
NODE = _words("issue_start issue_end start end issue_by work_by")  # a step is two nodes: its issue, then its work
LINE = np.dtype([("ready", np.int64), ("epoch", np.int32), ("owner", np.int16), ("tag", np.int8), ("dirty", np.int8)])
EPOCH = _words("lines dirty")
BANK_GROUP = _words("reads writes banks_read")
BANK_MEMO = _words("plan blocks ticks")

# The trace's STEP, with signed fields and four of its on-chip addresses in one word.
_STEP_FIELDS = {"value": "i8", "plan": "i4", "site": "i4", "blocks": "i8", "last_block": "u2", "after": "u1"}
_STEP = np.dtype([*_STEP_FIELDS.items(), ("cache_miss", "u1"), ("padding", "i4")])
assert (_STEP.itemsize, _STEP.fields["after"][1]) == (STEP.itemsize, STEP.fields["after"][1])  # type: ignore[index]

world_at, core_at, pipe_at, operation_at = _rows(WORLD), _rows(CORE), _rows(PIPE), _rows(OPERATION)
price_at, stream_at, run_at, step_at = _rows(PRICE), _rows(STREAM), _rows(RUN), _rows(_STEP)
site_at, node_at, line_at, epoch_at = _rows(SITE), _rows(NODE), _rows(LINE), _rows(EPOCH)
bank_group_at, bank_memo_at, word_at = _rows(BANK_GROUP), _rows(BANK_MEMO), _rows(_words("value"))

Operation: type[ctypes.Structure] = np.ctypeslib.as_ctypes_type(OPERATION)


@native.shared
def flag_number(source: int, target: int, event: int) -> int:
    return (source * PIPES + target) * EVENTS + event


@native.shared
def block_of(step: Row, operand: int) -> int:
    """An on-chip operand's address, in 32-byte blocks."""
    return (step.blocks >> 16 * operand) & 0xFFFF if operand < 4 else step.last_block + 0


@native.shared
def price_of(world: Row, step: Row) -> Row:
    return price_at(word_at(world.prices, step.plan).value, 0)


@native.shared
def site_of(world: Row, step: Row, pipe: int) -> Row:
    return site_at(world.sites, (step.site & world.site_mask) * PIPES + pipe)
