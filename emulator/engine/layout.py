"""The structures that the engine's compiled loop reads, and that it shows to an observer."""

from ascemu.isa import native, record
from ascemu.isa.machine import PIPES
from ascemu.isa.plan import EVENT_IDS

FLAGS_SHAPE = (PIPES + 1, PIPES, EVENT_IDS)  # see `SyncWork.flag`

# An allocation.
REGION = native.words(
    "space",
    "start",
    "end",
    "host",  # added to one of its addresses, gives the host's address of that byte
    "read_only",
    "written",
    "freed",  # a queue's buffer that has been given back
    "flags_low",  # in GM: the addresses that the journal's writes span
    "flags_high",
    "flags_writer",  # the number of the core that made them, or -1 for several
    "shadow",  # in GM: as `host`, for the checker's shadow bytes; 0 until garbage is stored there
)
REGION_NUMBERS = 1 << (63 - record.REGION_SHIFT)
region_at = native.struct(REGION)

PLAN = native.words(
    "pipe",
    "sync",  # a SyncKind, or 0
    "source",
    "target",
    "flag",  # the index of the flag with id 0
    "is_mutex",
    "is_remote",  # it writes another core's memory
    "lease",
    "chained",
    "unit_flag",
    "has_overlap_rule",
    "operands",  # address of OPERAND rows
    "operand_count",
    "accesses",  # address of ACCESS rows
    "access_count",
    "loop",
    "params",
    "shadow_loop",  # UNRESOLVED until garbage first reaches the plan, so that clean kernels never compile one
    "shadow_params",
    "register_mode",  # how it uses `register_bytes` of the data registers from `register_offset`
    "register_offset",
    "register_bytes",
    "flag_operand",  # the GM operand of a copy that is small enough to set or poll a flag, or -1
    "journalled_bytes",
)
plan_at = native.struct(PLAN)
UNRESOLVED = -1

# What a plan does to one operand: the extent of its accesses, and a bit for each access mode.
OPERAND = native.words("space", "alignment", "low", "high", "modes")
operand_at = native.struct(OPERAND)

# An operand of the instruction being run. `low` and `high` are addresses, and include what its loop touched.
BOUND = native.words("space", "address", "low", "high", "modes", "region")
bound_at = native.struct(BOUND)

CORE = native.words(
    # Set by Python.
    "number",  # of the core in the launch
    "plans",
    "first_region",  # the number that a reference gives the first allocation; it differs from launch to launch
    "global_regions",
    "global_count",
    "local_regions",
    "local_count",
    "steps",
    "flags",  # for each (source, target, id): 0 if clear, else the setter's site + 1
    "pending",  # auto-sync's lists
    "watchers",  # for each pipe, the bits of the pipes that the compiler orders after it
    "frame",
    "registers",
    "memory",  # all of the core's on-chip bytes
    "ub_bytes",
    "observer",  # an entry called as observer(observer_state, core) after each instruction, or 0
    "observer_state",
    "journal",
    "shown",  # Python has set GM up for the read that is to run
    "recent_reads",  # the addresses of the last small copies from GM
    "rereads",  # how many of those repeated one
    # The instruction being run.
    "plan",
    "plan_number",
    "site",
    "immediate",
    "after",
    "bound",  # address of BOUND rows
    "step_count",
    # Why the loop stopped, and at which operand.
    "status",
    "culprit",
)
core_at = native.struct(CORE)

RECENT_READS = 64

RUNNING = 0
# The record has not run.
BAD_REFERENCE, OUT_OF_BOUNDS, MISALIGNED, READ_ONLY, FLAG_CLEAR, SHARED_READ, JOURNAL_FULL = range(1, 8)
# The record has run.
FLAG_SET_TWICE, OBSERVED = 8, 9
# Plus the number of the precondition at which the record's loop stopped.
BROKEN = 16
