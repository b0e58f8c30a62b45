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
from ascemu.timing.result import TICKS as TICKS

FOREVER = 1 << 62
NOBODY = -1
RATE_SHIFT = 10  # a rate is ticks for 1024 bytes

LINE_SHIFT = 9
LINE_BYTES = 1 << LINE_SHIFT  # an L2 line, and the largest request
SECTOR_BYTES = 128  # the smallest request

# What a pipe is asked to do. UNIT_SET is the unit flag's set: its waiter may start before the work has ended.
WORK, TRANSFER, SET, WAIT, BARRIER, UNIT_SET, SIGNAL, AWAIT = range(8)

# Each ordered pair of pipes has the kernel's event ids, one for auto-sync and one for the unit flag.
AUTO_EVENT, UNIT_EVENT, EVENTS = 8, 9, 10
FLAGS = (PIPES + 1) * PIPES * EVENTS  # the last row is for mutexes


def _rows(dtype: np.dtype[Any]) -> Callable[[int, int], Row]:
    """`native.struct` for Python and compiled code alike: in Python a row is a ctypes structure over the same bytes."""
    compiled, structure = native.struct(dtype), np.ctypeslib.as_ctypes_type(dtype)

    def row_at(address: int, index: int) -> Row:
        return structure.from_address(address + index * dtype.itemsize)  # naming it keys the compile cache by it

    overload(row_at, jit_options={"_nrt": False, "no_cfunc_wrapper": True})(
        lambda address, index: lambda address, index: compiled(address, index)
    )
    return row_at


# One for each simulation. Times are ticks.
MODEL = native.words(
    # The addresses of the tables.
    "costs",  # two addresses of COST rows for each plan: its own, and the one for a miss in the data cache
    "cores",
    "pipes",
    "sites",
    "site_mask",  # 0 puts all work down to one site
    "nodes",  # 0 without a timeline
    "credits",  # for each pipe, a ring of the times at which its last requests returned
    "l2_tags",
    "recent_lines",
    "recent_mask",
    "banks",
    "bank_memo",
    "memo_mask",
    # The chip's figures, which `costs.constants` converts.
    "flag_issue",
    "flag_latency",
    "barrier_latency",
    "cross_core_latency",
    "scalar_wake",
    "queue_depth",
    "next_load",
    "same_block_load",
    "bank_groups",
    "group_banks",
    "group_reads",
    "bank_shift",  # from a block's number to its bank's
    "bank_access",
    "write_lag",  # repeats
    "request_interval",
    "instruction_interval",
    "flag_overlap",
    "l2_sets",
    "l2_ways",
    "l2_sector",  # L2's time for 128 bytes
    "l2_loaded",
    "l2_shared_line",
    "shared_line_time",
    "write_interval",
    "partial_write",
    "write_backlog_share",  # in 1024ths
    "write_back_slack",
    "hbm_latency",
    "hbm_spread",
    "hbm_sector",  # HBM's time for 128 bytes
    "hbm_request",
    "hbm_turnaround",
    "hbm_loaded",
    "hbm_shared_line",
    # The state that all cores share.
    "l2_origin",  # the line that maps to the first set
    "preloaded",  # 1 if L2 holds every array
    "l2_free",  # when L2 will have served what it has been asked
    "hbm_free",
    "hbm_reading",  # when it will have served the reads among that
    "l2_load",  # how busy it has lately been
    "hbm_load",
    "load_time",  # when the two loads were last brought up to date
    "hbm_read_bytes",
    "hbm_write_bytes",
    "hbm_turnarounds",  # how many write-backs came among reads
    # The compiled scheduler's own.
    "queues",
    "queue_bits",  # log2 of the rows in a pipe's ring
    "flags",
    "tokens",
    "free_token",
    "new_token",
    "heap",
    "heap_size",
    "notices",
    "notice_count",
    "budget",  # operations left before it returns to Python
    "steps_done",
)
CORE = native.words(
    "index",
    "program",
    "steps",  # the address of the program's steps
    "count",
    "cursor",  # the step that the scalar unit is issuing
    "first_step",  # of this program, counted over the whole launch
    "open",  # 1 while more steps may be added
    "implied",  # a bit for each pipe that the step at the cursor has yet to wait for
    "set_issued",  # 1 between the set and the wait of an implied flag
    "pipes_used",  # a bit for each pipe that has had work
    "drain_low",  # the blocks of L0C that unit-flag Fixpipes have read since the last Mmad
    "drain_high",
    "bank_conflict",
    "l2_read_hit",  # bytes
    "l2_read_miss",
    "l2_write_hit",
    "l2_write_miss",
    # The compiled scheduler's.
    "state",
    "queued",  # a bit for each pipe that has operations in its ring
)
PIPE = native.words(
    "index",  # over all cores
    "number",  # in its core
    "free",  # when it takes its next operation
    "free_by",
    "unit_free",  # when its unit can start new work
    "drained",  # when all its work has ended
    "drained_by",
    "busy",
    "waiting",
    "stalled",
    # The work under way.
    "start",
    "end",
    "run",  # a transfer's position: its RUN row, the burst along each of three dimensions, and the byte in the burst
    "n0",
    "n1",
    "n2",
    "offset",
    "requests",
    "misses",
    "own_waits",  # summed over its requests: the time that they waited for this core's earlier requests to their line
    "other_waits",  # and for anything that cores share
    "turn",  # the next place in its ring of credits
    # The compiled scheduler's: the ends of its ring, and whether it waits in the heap.
    "head",
    "tail",
    "posted",
)
OPERATION = native.words(
    "kind",
    "pipe",
    "flag",
    "step",
    "own",  # 1 for the step itself, and 0 for a flag or barrier that it implies
    "issued",
    "issued_by",
    "stamp",  # when a set or signal takes effect
    "stamp_by",
)
# What a plan costs, whatever its addresses and the other work.
COST = native.words(
    "kind",
    "pipe",
    "flag",
    "issue",  # the scalar unit's time
    "drains",  # 1 if it waits for every pipe
    "occupancy",  # how long it holds its unit
    "latency",  # how much later its result appears; for a transfer, the round trip of a request that hits L2
    "counted",  # 1 if the step's value says how many times the work is done
    "reads_ub",  # 1 for a scalar load from UB
    "details",  # the address of a vector instruction's STREAM rows, or of a transfer's RUN rows
    "detail_count",
    # Vector instructions.
    "repeats",
    "rate",  # ticks a repeat
    "floor",  # the least occupancy
    "setup",  # of its mask
    # Transfers.
    "bytes",
    "byte_ticks",  # for 1024 bytes through the port
    "window",  # requests in flight
    "unaligned_window",  # the same in a burst that does not start on 128 bytes, whose requests are small
    "writes",
    "atomic",
    "skips_l2",
    "aligned_requests",  # how many it would need if every burst started on a line
    # Mmad and Fixpipe.
    "unit_flag",
    "l0c",  # which operand is in L0C
    "l0c_blocks",
)
STREAM = native.words("operand", "writes", "block_stride", "repeat_stride", "blocks")
RUN = native.words("offset", "length", "n0", "stride0", "n1", "stride1", "n2", "stride2")  # bursts in GM, in bytes
SITE = native.words(*SITE_TIMING.names or ())
# A step is two nodes of the critical path's graph: its issue, and then its work.
NODE = native.words("issue_start", "issue_end", "start", "end", "issue_by", "work_by")
# The last use of an L2 line: when the line is ready for the next, and which core it was.
RECENT_LINE = np.dtype([("ready", np.int64), ("number", np.int32), ("owner", np.int32)])
L2_TAG = np.dtype([("value", np.int32)])
BANK_GROUP = native.words("reads", "writes", "bank_reads")  # the last has a byte for each bank
BANK_MEMO = native.words("plan", "blocks", "ticks")

# The trace's STEP, with signed fields and four of its on-chip addresses in one word.
_STEP_FIELDS = {"value": "i8", "plan": "i4", "site": "i4", "blocks": "i8", "last_block": "u2", "after": "u1"}
_STEP = np.dtype([*_STEP_FIELDS.items(), ("cache_miss", "u1"), ("rest", "i4")])
assert (_STEP.itemsize, _STEP.fields["after"][1]) == (STEP.itemsize, STEP.fields["after"][1])  # type: ignore[index]

model_at, core_at, pipe_at, operation_at = _rows(MODEL), _rows(CORE), _rows(PIPE), _rows(OPERATION)
cost_at, stream_at, run_at, step_at = _rows(COST), _rows(STREAM), _rows(RUN), _rows(_STEP)
site_at, node_at, recent_line_at, tag_at = _rows(SITE), _rows(NODE), _rows(RECENT_LINE), _rows(L2_TAG)
bank_group_at, bank_memo_at, word_at = _rows(BANK_GROUP), _rows(BANK_MEMO), _rows(native.words("value"))

Operation: type[ctypes.Structure] = np.ctypeslib.as_ctypes_type(OPERATION)  # type: ignore[assignment, arg-type]


@native.shared
def flag_number(source: int, target: int, event: int) -> int:
    return (source * PIPES + target) * EVENTS + event


@native.shared
def block_of(step: Row, operand: int) -> int:
    """An on-chip operand's address, in 32-byte blocks."""
    if operand < 4:
        return (step.blocks >> (16 * operand)) & 0xFFFF
    return step.last_block & 0xFFFF


@native.shared
def cost_of(model: Row, step: Row) -> Row:
    return cost_at(word_at(model.costs, 2 * step.plan + step.cache_miss).value, 0)


@native.shared
def site_of(model: Row, step: Row, pipe: int) -> Row:
    return site_at(model.sites, (step.site & model.site_mask) * PIPES + pipe)
