"""Every number that a chip file holds: its key, its meaning and the range in which the model stays sound."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec

from ascemu.errors import InputError, unknown

FORMAT = 1


@dataclass(frozen=True)
class Parameter:
    meaning: str
    low: float
    high: float
    multiple: int = 0  # if not 0, the value is a whole multiple of this
    power_of_two: bool = False
    optional: bool = False  # newer than the format, so a file may lack it; it is then the 910B1's

    @property
    def wanted(self) -> str:
        whole = "a whole number" if self.multiple == 1 else f"a multiple of {self.multiple}"
        kind = "a power of two" if self.power_of_two else whole if self.multiple else "a number"
        return f"{kind} from {self.low:.12g} to {self.high:.12g}"


def _bytes(meaning: str, low: int, high: int) -> Parameter:
    return Parameter(meaning, low, high, 32)


def _time(meaning: str, optional: bool = False) -> Parameter:
    return Parameter(meaning, 0, 100_000, optional=optional)


def _rate(path: str, optional: bool = False) -> Parameter:
    return Parameter(f"bytes a cycle through one core's port, {path}", 1, 65536, optional=optional)


VECTOR_CLASSES = (
    *("simple", "add", "mul", "minmax", "logic", "shift", "div", "exp", "ln", "sqrt", "rec", "fma", "cast", "compare"),
    *("select", "duplicate", "copy", "brcb", "gather", "gatherb", "gather_mask", "scatter", "transpose", "sort"),
    *("merge", "reduce_repeat", "reduce_block", "reduce_pair"),
)
_OPTIONAL_CLASSES = ("load_mask",)
_CLASS_FIGURES = {
    "vector_16bit": Parameter("cycles a repeat, up to 16 bits", 1, 1000),
    "vector_32bit": Parameter("cycles a repeat, 32 bits and over", 1, 1000),
    "vector_latency": _time("fixed cycles when nothing overlaps it"),
}
_SCALAR_WORK = {
    "vector": "issuing a vector instruction",
    "move": "issuing a copy",
    "cube": "issuing an Mmad",
    "flag": "issuing a flag or barrier",
    "queue": "a TQue call",
    "register": "setting a special register, such as the mask",
    "ub_load": "reading an element of UB",
    "ub_store": "writing an element of UB",
    "gm_load": "reading an element of GM that is in the data cache",
    "gm_store": "writing an element of GM that is in the data cache",
    "cache_flush": "flushing the data cache",
}
_OPTIONAL_SCALAR_WORK = {
    "deep_queue": "a call of a TQue whose depth is above 1",
    "ub_load_next": "reading an element of UB straight after another",
    "ub_load_same_block": "the same, if another call has just read the same 32 bytes",
    "cache_miss": "fetching a line of the data cache from L2",
    "matmul_start": "setting up a Matmul object",
    "matmul_start_constant": "the same with a tiling that is known at compile time",
    "matmul_step": "the Matmul library's work for each Mmad",
    "matmul_step_constant": "the same with a tiling that is known at compile time",
    "matmul_load": "the Matmul library's work for each load into L1",
    "matmul_message": "writing a Matmul message to the cube core, and again for reading it",
}

PARAMETERS: dict[str, Parameter] = {
    "cores.cube": Parameter("cube cores", 1, 256, 1),
    "cores.vector": Parameter("vector cores", 1, 512, 1),
    "cores.clock_mhz": Parameter("core clock", 100, 10_000),
    # The trace holds on-chip addresses as 16-bit block numbers, so 2 MiB is the most that a core's memory can be.
    "memory.ub_bytes": _bytes("unified buffer of a vector core", 1024, 2 << 20),
    "memory.l1_bytes": _bytes("L1 of a cube core", 1024, 2 << 20),
    "memory.l0a_bytes": _bytes("L0A of a cube core", 1024, 2 << 20),
    "memory.l0b_bytes": _bytes("L0B of a cube core", 1024, 2 << 20),
    "memory.l0c_bytes": _bytes("L0C of a cube core", 1024, 2 << 20),
    "memory.bt_bytes": _bytes("bias table of a cube core", 0, 2 << 20),
    "memory.fb_bytes": _bytes("Fixpipe buffer of a cube core", 0, 2 << 20),
    "memory.l2_bytes": _bytes("L2, shared by all cores", 0, 1 << 32),
    "memory.hbm_bytes": _bytes("global memory", 1 << 20, 1 << 42),
    "model.resolution": Parameter("relative difference below which two runs count as a tie", 0, 1),
    "model.median_error": Parameter("median relative error on kernels left out of the fit", 0, 100, optional=True),
    "model.error_90": Parameter("relative error within which nine in ten of those lie", 0, 100, optional=True),
    "launch.fixed_ns": _time("from the start of the task until its first block runs, and after its last"),
    "launch.block_ns": _time("between the starts of two blocks"),
    "launch.mixed_ns": _time("added to a launch when blocks have both cube and vector cores"),
    "launch.code_ns": _time("to fetch the code for each pipe that a core uses, and for queues"),
    "launch.cold_code_ns": _time("the same in a cold launch"),
    "launch.stream_gap_ns": _time("between two launches on a stream; only for comparing with times that include it"),
    "launch.first_ns": _time("added to a process's first launch; only for comparing with such times", optional=True),
    "scalar.queue_depth": Parameter("operations that a pipe's queue holds", 1, 1024, 1),
    **{f"scalar.{name}": _time(f"scalar cycles for {what}") for name, what in _SCALAR_WORK.items()},
    **{
        f"scalar.{name}": _time(f"scalar cycles for {what}", optional=True)
        for name, what in _OPTIONAL_SCALAR_WORK.items()
    },
    "sync.flag": _time("cycles from the end of a pipe's work until another pipe sees its flag"),
    "sync.barrier": _time("cycles from the end of a pipe's work until its barrier opens"),
    "sync.to_scalar": _time("cycles added when it is the scalar unit that waits for the flag", optional=True),
    "sync.cross_core": _time("cycles from the end of a pipe's work until other cores see its flag"),
    "vector.width_bytes": Parameter("bytes a cycle through the vector unit and UB", 32, 4096, 32, optional=True),
    "vector.interval": _time("least cycles between two vector instructions"),
    "vector.mask_setup": _time("vector cycles for a mask instruction"),
    "vector.bank_groups": Parameter("UB bank groups", 1, 256, 1),
    "vector.group_banks": Parameter("banks in each group", 1, 7, 1, optional=True),
    "vector.group_reads": Parameter("reads that a group serves in a cycle without a write", 1, 2, 1, optional=True),
    "vector.bank_span_bytes": Parameter("UB bytes that lie in the same bank of each group", 32, 2 << 20, 1, True),
    "vector.write_lag": Parameter("repeats by which a repeat's write trails its reads", 0, 255, 1),
    **{
        f"{section}.{name}": replace(rule, optional=name in _OPTIONAL_CLASSES)
        for section, rule in _CLASS_FIGURES.items()
        for name in (*VECTOR_CLASSES, *_OPTIONAL_CLASSES)
    },
    **{
        f"cube.blocks_{kind}": Parameter(f"16×16×16 blocks a cycle, {kind} inputs", 1 / 64, 64)
        for kind in ("4bit", "8bit", "16bit", "32bit", "hf32")
    },
    "cube.interval": _time("cycles between two Mmads"),
    "cube.latency": _time("further cycles until an Mmad's result is in L0C"),
    **{
        f"rate.{path}": _rate(path.upper().replace("_TO_", " to "))
        for path in (
            *("gm_to_ub", "gm_to_l1", "nd_to_nz", "ub_to_gm", "l0c_to_gm"),
            *("l1_to_l0a", "l1_to_l0b", "l1_to_bt", "l1_to_fb", "ub_to_ub"),
        )
    },
    **{
        f"rate.{path}": _rate(path.upper().replace("_TO_", " to "), optional=True)
        for path in ("l0c_to_l1", "l0c_to_ub", "ub_to_l0c", "ub_to_l1", "l1_to_ub")
    },
    "rate.fill": _rate("filling with a constant"),
    "rate.other": _rate("GM to L0A or L0B, and L1 to GM"),
    "dma.read_requests": Parameter("read requests that a pipe can have in flight", 1, 256, 1),
    "dma.write_requests": Parameter("write requests that a pipe can have in flight", 1, 256, 1),
    "dma.nd_to_nz_bytes": Parameter("bytes that an ND-to-NZ copy can have in flight", 512, 1 << 20, optional=True),
    "dma.request_interval": Parameter("least cycles between two requests of a pipe", 0.01, 1000),
    "dma.instruction_interval": _time("least cycles between two copies to or from GM"),
    "dma.flag_overlap": _time("cycles by which a copy may overlap a flagged copy before it", optional=True),
    "dma.local_interval": _time("cycles between two copies inside the core"),
    "dma.local_latency": _time("further cycles until a copy inside the core has ended"),
    "l2.bytes_per_cycle": Parameter("L2 bandwidth of the whole chip", 1, 100_000),
    "l2.read_latency": Parameter("cycles for a read that hits, on an idle chip", 1, 100_000),
    "l2.write_latency": Parameter("cycles for a write, on an idle chip", 1, 100_000),
    "l2.loaded_latency": _time("cycles added to each request when L2 is fully loaded"),
    "l2.shared_line": _time("cycles of L2's time added when another core has just used the line"),
    "l2.shared_line_window": _time("cycles for which a line counts as just used"),
    "l2.shared_write": _time("least cycles between two writes to one line"),
    "l2.partial_write": _time("cycles added to an atomic write, or to one of part of a 32-byte block", optional=True),
    "l2.write_backlog_share": Parameter("share of HBM's backlog for which a write waits", 0, 1, optional=True),
    "l2.ways": Parameter("lines in each set of L2", 1, 64, 1, optional=True),
    "l2.write_back_bytes": Parameter("HBM backlog at which a write that evicts a dirty line has to wait", 0, 1 << 28),
    "hbm.gb_per_s": Parameter("sustained HBM bandwidth", 1, 100_000),
    "hbm.turnaround": Parameter("share by which a write-back among reads takes longer", 0, 10, optional=True),
    "hbm.latency_ns": _time("added to a request that misses L2, on an idle chip"),
    "hbm.spread_ns": _time("by which a copy's slowest request to HBM exceeds that"),
    "hbm.loaded_latency_ns": _time("added to each request when HBM is fully loaded"),
    "hbm.request_bytes": Parameter("bytes' worth of HBM time that the smallest uncached request takes", 0, 4096),
    "hbm.shared_line_bytes": Parameter("the same, added when another core has just used the line", 0, 4096),
}


def figure_key(text: str) -> str:
    """The key of a figure, such as "hbm.gb_per_s", given in any letter case."""
    key = str(text).strip().lower()
    if key not in PARAMETERS:
        raise InputError(unknown("figure", text, PARAMETERS))
    return key


def checked(key: str, value: Any) -> float:
    """`value`, if the figure may have it. Counts and sizes come back as integers."""
    rule = PARAMETERS[key]
    problem = InputError(f"{key} ({rule.meaning}) is {value!r}, but must be {rule.wanted}")
    limits = msgspec.Meta(ge=rule.low, le=rule.high, multiple_of=rule.multiple or None)
    try:
        number: float = msgspec.convert(value, Annotated[float, limits])
    except msgspec.ValidationError:
        raise problem from None
    if rule.power_of_two and int(number).bit_count() != 1:
        raise problem
    return int(number) if rule.multiple else value
