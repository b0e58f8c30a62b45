"""The structures that the checker's compiled code keeps."""

import numpy as np

from ascemu.isa import native, record
from ascemu.isa.machine import PIPES, Pipe
from ascemu.isa.native import i64

# One for each running core.
STATE = native.words(
    "shared",
    "number",  # of the core in the launch
    "epochs",  # each pipe's clock of the other cores, as `CoreOrder` numbers it
    "has_waited_alone",  # whether a wait for other cores has held one pipe
    "unknown_waits",  # like the clocks: the time of the first such wait that is not yet in the pipe's epoch
    "stand_ins",  # a bit for each pipe whose column of the clocks holds the times of another core
    "clocks",
    "flag_clocks",
    "offsets",  # of each memory within the core's bytes
    "pages",
    "last_cell",  # a copy of the cell just judged, as it was before
    "nodes",
    "node_count",
    "node_capacity",
    "free_node",
    "stream_node",  # how far the core has come in the tree of `streams`, or OFF_THE_TREE
    "entered_node",  # and how far its history has
    "shadow",  # 0 when values are off
    "shadow_distance",  # from a byte to its shadow
    "tainted_pages",
    "register_shadow",
    "garbage_low",  # the first run of garbage that the instruction reads
    "garbage_high",
    "garbage_operand",  # or NO_GARBAGE, or IN_A_REGISTER
)
state_at = native.struct(STATE)
NO_GARBAGE, IN_A_REGISTER = -1, -2
NEVER = 1 << 62
OFF_THE_TREE = -1

# One for the launch.
SHARED = native.words(
    *("seen", "notes", "note_count", "log", "log_count", "log_capacity", "need", "digests"),
    *("streams", "stream_count", "stream_capacity", "stream_limit", "touched", "touched_count"),
    "late_clock",  # a row of the clocks that is past everything
)
shared_at = native.struct(SHARED)
# What Python must supply before the instruction is retried.
NOTHING, MORE_NODES, MORE_LOG, SHADOW_LOOP, GLOBAL_SHADOW, EPOCHS, MORE_STREAMS = range(7)

# An instruction in the tree of `streams`. Its key is each on-chip operand's address, and then its pipe's clock.
# What its loop touched is `runs` rows of the launch's `touched`, from `run` on.
STREAM_NODE = np.dtype(
    [
        ("stamp", np.int64),
        *[(name, np.int32) for name in ("plan", "parent", "child", "sibling", "onward", "run", "runs")],
        ("key", np.int32, (record.OPERANDS + PIPES,)),
        ("clock_after", np.int32, (PIPES,)),  # a unit flag moves the clock on, in a way that only the history knows
    ],
    align=True,
)
MOST_TOUCHED = 1 << 14
stream_node_at = native.struct(STREAM_NODE)

# Something about the current instruction for Python to look at.
NOTE = native.words("key", "kind", "operand", "mode", "low", "high", "stamp", "stamp_writes")
note_at = native.struct(NOTE)
RACE, USE_AFTER_FREE, OVERLAP, GARBAGE = range(4)
MAX_NOTES = 64
SEEN_SLOTS = 4093

# The pipes that reach GM, in the order of a log row's clocks.
GLOBAL_PIPES = (Pipe.S, Pipe.MTE2, Pipe.MTE3, Pipe.FIX)

# One access to GM. Times are step numbers on its own core, from 1.
LOG = np.dtype(
    [("address", np.int64), ("digest", np.int64)]  # of what a write stored, if the launch keeps digests, else 0
    + [(name, np.int32) for name in ("clock0", "clock1", "clock2", "clock3", "epoch", "core", "time", "site", "plan")]
    + [
        ("fetch", np.int32),  # through the scalar cache: the row that fetched its line, else -1
        ("flushed", np.int32),  # on such a fetching row: when the line was written back, else 0
        ("pipe", np.int8),
        ("operand", np.int8),
        ("excused", np.int8),  # left out of the race check, as a poll is
    ],
    align=True,
)
log_at = native.struct(LOG)
LOG_CLOCKS_OFFSET = 16


@native.function
def note(shared_address: int, key: int, kind: int, operand: int, mode: int, low: int, high: int) -> int:
    """Leave a note unless its key was noted lately, and return its index or -1. Python removes any repeats."""
    shared = shared_at(shared_address, 0)
    key = (key * 4 + kind) | 1 << 62
    if shared.note_count:
        last = note_at(shared.notes, shared.note_count - 1)
        if last.key == key and last.high == low:
            last.high = high
    slot = (key & ((1 << 62) - 1)) % SEEN_SLOTS
    if i64(shared.seen)[slot] == key or shared.note_count == MAX_NOTES:
        return -1
    i64(shared.seen)[slot] = key
    row = note_at(shared.notes, shared.note_count)
    row.key, row.kind, row.operand, row.mode, row.low, row.high = key, kind, operand, mode, low, high
    shared.note_count += 1
    return shared.note_count - 1
