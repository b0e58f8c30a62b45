"""The structures that the engine's compiled loop reads, and that it shows to an observer."""

from ascemu.isa import native

# An allocation. `host` added to one of its addresses gives the host's address of that byte.
REGION = native.words("space", "start", "end", "host", "read_only", "written", "freed")
region_at = native.struct(REGION)

PLAN = native.words(
    "pipe",
    "sync",  # a SyncKind, or 0
    "source",
    "target",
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
    "plans",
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
    "observer",  # an entry called as observer(observer_state, core) after each instruction, or 0
    "observer_state",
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

RUNNING, BAD_REFERENCE, OUT_OF_BOUNDS, MISALIGNED, READ_ONLY, FLAG_CLEAR = range(6)  # the record has not run
FLAG_SET_TWICE, OBSERVED = 6, 7  # the record has run
