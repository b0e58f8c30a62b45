"""The running core as the kernel language sees it: the place where calls become records."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, TypeVar, cast

from ascemu.isa import record
from ascemu.isa.arch import SPECS, ArchSpec
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import sync
from ascemu.isa.machine import Arch, CoreKind, Pipe, Space
from ascemu.isa.plan import Instruction, OperandType, Plan
from ascemu.isa.trace import CoreId
from ascemu.lang.dialect import ASCEMU, Dialect
from ascemu.lang.registers import Registers
from ascemu.lang.sink import Sink
from ascemu.lang.sites import Sites

T = TypeVar("T")

SKIPPED = -1  # the plan number of a form that this kind of core compiles to nothing

_pack_one, _pack_two, _pack_three, _pack_five = (record.layout_for(operands).pack for operands in (1, 2, 3, 5))
_NO_OPERANDS = [(None,) * missing for missing in (2, 1, 0, 0, 1, 0)]  # by those given; they fill a key as `issue` does
_getframe = sys._getframe


class KernelExit(BaseException):
    """Ends the running core as a return from the kernel would."""


class _Absent:
    __slots__ = ("_ref", "_type")  # as a tensor's are, since Python reads those quickest

    def __init__(self) -> None:
        self._ref, self._type = 0, None


_ABSENT: Any = _Absent()


@dataclass(eq=False)
class LaunchConfig:
    """What all cores of a launch share."""

    chip_name: str
    arch: Arch
    capacity: Mapping[Space, int]  # bytes in each on-chip memory of one core
    clock_mhz: float
    blocks: int
    cubes: int  # cube cores in each block: 0 or 1
    vectors: int  # vector cores in each block: 0, 1 or 2
    wave: int  # blocks that the chip runs at once
    cross_core: bool  # whether the kernel type has the hardware's cross-core flags
    auto_sync: bool
    insert_sync: bool  # pyasc's mode in which the compiler orders every dependency within a core
    values: bool
    batch: int  # records between flushes
    max_loop_iterations: int
    sites: Sites
    plans: list[Plan] = field(default_factory=list)
    dialect: Dialect = ASCEMU
    matmul_cube_only: bool = False
    shared: dict[Hashable, Any] = field(default_factory=dict)  # for composite APIs whose cores talk to each other
    _numbers: dict[CoreKind, dict[Any, int]] = field(default_factory=lambda: {kind: {} for kind in CoreKind})
    _decoded: dict[Any, int] = field(default_factory=dict)
    _blocks: dict[int, list[CoreId]] = field(default_factory=dict)

    @cached_property
    def spec(self) -> ArchSpec:
        return SPECS[self.arch]

    def core_ids(self, group: int) -> list[CoreId]:
        """The cores of one block, the cube core first."""
        if group not in self._blocks:
            cubes = [CoreId(CoreKind.AIC, group, 0, group)] * self.cubes
            vectors = [CoreId(CoreKind.AIV, group, sub, group * self.vectors + sub) for sub in range(self.vectors)]
            self._blocks[group] = cubes + vectors
        return self._blocks[group]


class Core:
    """One core's front end: it packs records, and runs them in batches."""

    __slots__ = (
        "_batch",
        "_numbers",
        "_records",
        "_sites",
        "_states",
        "at_exit",
        "core_id",
        "launch",
        "loop_iterations",
        "pinned_site",
        "registers",
        "sink",
        "states_asked",
        "static_tops",
    )

    def __init__(self, launch: LaunchConfig, core_id: CoreId, sink: Sink) -> None:
        self.launch = launch
        self.core_id = core_id
        self.sink = sink
        self.registers = Registers()
        self.loop_iterations = 0
        self.static_tops: dict[Space, int] = {}  # how far tensors placed by address reach in each memory
        self.pinned_site: int | None = None  # while set, the site of all that is issued
        self.at_exit: list[Callable[[], object]] = []  # run, last first, when the kernel returns
        self._numbers = launch._numbers[core_id.kind]
        self._sites = launch.sites
        self._batch = launch.batch
        self._records: list[bytes] = []
        self._states: dict[type, Any] = {}
        self.states_asked = 0  # by which a memo can tell that a call depends on more than it knows

    def issue(
        self,
        instruction: Instruction,
        fields: tuple[Any, ...] = (),
        a: Any = _ABSENT,
        b: Any = _ABSENT,
        c: Any = _ABSENT,
        d: Any = _ABSENT,
        e: Any = _ABSENT,
        immediate: int = 0,
    ) -> bool:
        """Emit one instruction on up to five tensors. False means that this kind of core skips it.

        It is quickest when the API function that the kernel called calls it directly.
        """
        try:
            if c is _ABSENT:
                number = self._numbers[instruction, fields, a._type, b._type]
            elif d is _ABSENT:
                number = self._numbers[instruction, fields, a._type, b._type, c._type]
            else:
                number = self._numbers[instruction, fields, a._type, b._type, c._type, d._type, e._type]
        except (KeyError, AttributeError, TypeError):
            number = None
        if number is None:
            number = self.plan(instruction, fields, *_operand_types(instruction, (a, b, c, d, e)))
        if number < 0:
            return False
        site = self.pinned_site
        if site is None:
            frame, sites = _getframe(2), self._sites
            site = (frame is sites.frame and sites.table[frame.f_lasti]) or sites.above(frame)
        records = self._records
        if c is _ABSENT:
            records.append(_pack_two(number, site, a._ref, b._ref, immediate))
        elif d is _ABSENT:
            records.append(_pack_three(number, site, a._ref, b._ref, c._ref, immediate))
        else:
            records.append(_pack_five(number, site, a._ref, b._ref, c._ref, d._ref, e._ref, immediate))
        if len(records) >= self._batch:
            self.flush()
        return True

    def emit(self, number: int, ref: int, immediate: int) -> None:
        """`issue` for a plan number that the caller has kept, with at most one operand."""
        if number >= 0:
            site = self.pinned_site
            if site is None:
                frame, sites = _getframe(2), self._sites
                site = (frame is sites.frame and sites.table[frame.f_lasti]) or sites.above(frame)
            records = self._records
            records.append(_pack_one(number, site, ref, immediate))
            if len(records) >= self._batch:
                self.flush()

    def extend(self, records: Iterable[bytes]) -> None:
        """Emit records that were packed before, one in each item."""
        self._records += records
        if len(self._records) >= self._batch:
            self.flush()

    def plan(self, instruction: Instruction, fields: tuple[Any, ...], *operands: OperandType) -> int:
        """The number of a form's plan, or SKIPPED."""
        launch = self.launch
        key = (instruction, fields, *operands, *_NO_OPERANDS[len(operands)])
        try:
            if key in self._numbers:
                return self._numbers[key]
            number = launch._decoded.get(key)
        except TypeError:
            number = None  # a field that is no integer, which decoding names
        if number is None:
            launch.plans.append(instruction.decode(operands, fields, launch.arch))
            number = launch._decoded[key] = len(launch.plans) - 1
        plan = launch.plans[number]
        if not plan.runs_on(self.core_id.kind):
            self._require_core_for(plan)
            number = SKIPPED
        elif plan.remote is not None and (not launch.cubes or plan.remote >= launch.vectors):
            raise Fault(
                "not-modelled",
                f"{instruction.name} writes the {plan.form.operands[0].space.name} of a core that this block lacks; "
                "set kernel_type to MIX_AIC_1_2",
            )
        elif plan.warning is not None:
            self.warn(*plan.warning)
            return number  # not remembered, so that each line that uses it is warned
        self._numbers[key] = number
        return number

    def _require_core_for(self, plan: Plan) -> None:
        """Skipping is right where the block's other core does the work. With no such core it would be lost."""
        if not plan.accesses or (self.launch.cubes and self.launch.vectors and any(map(plan.runs_on, CoreKind))):
            return
        name = plan.form.instruction.name
        if not any(map(plan.runs_on, CoreKind)):
            spaces = " and ".join(dict.fromkeys(each.space.name for each in plan.form.operands))
            raise Fault("not-modelled", f"{name}: no one core reaches {spaces}; pass the data through GM")
        needed, kernel_type = ("cube", "AIC_ONLY") if self.core_id.kind is CoreKind.AIV else ("vector", "AIV_ONLY")
        raise Fault(
            "not-modelled",
            f"{name} needs a {needed} core, and this launch has none, so the chip would skip it; "
            f"set kernel_type to {kernel_type} or MIX_AIC_1_2",
        )

    def flush(self) -> None:
        """Run the records emitted so far."""
        records = self._records
        if records:
            batch = b"".join(records)
            records.clear()
            self.sink.run(batch)

    def close(self) -> None:
        """From now on each record goes straight to the sink, which refuses it."""
        self._batch = 1
        self._sites.release_frames()
        self._states.clear()
        self.at_exit.clear()

    def site(self) -> int:
        """The kernel's line that is running now."""
        return self._sites.above(_getframe(1)) if self.pinned_site is None else self.pinned_site

    def warn(self, code: str, message: str) -> None:
        """The result is the chip's, but is probably not what was meant."""
        self.sink.warn(code, message, self.site())

    def error(self, code: str, message: str) -> None:
        """The launch will fail, but the kernel can run on and show more. To end it at once, raise `Fault`."""
        self.sink.error(code, message, self.site())

    def state(self, kind: type[T]) -> T:
        """This core's one instance of `kind`, for an API that keeps state between calls."""
        self.states_asked += 1
        found = self._states.get(kind)
        if found is None:
            found = self._states[kind] = kind()
        return found

    def signal(
        self, key: tuple[Hashable, ...], pipe: Pipe, signallers: Sequence[CoreId], waiters: Sequence[CoreId]
    ) -> None:
        """Once `pipe` has drained on all `signallers`, let each of `waiters` pass one `wait(key[0])`."""
        self.flush()
        self.issue(sync.SIGNAL, (pipe,), immediate=self.sink.signal(key, pipe, signallers, waiters, self.site()))
        self.flush()

    def wait(self, flag: Hashable, what: str, pipe: Pipe = Pipe.S) -> None:
        """Stop all issue, or one pipe, until `flag` is signalled. `what` finishes "waits for ..." in a message."""
        self.flush()
        if pipe is Pipe.S:
            self.issue(sync.AWAIT, immediate=self.sink.wait(flag, what, self.site()))
        else:
            self.sink.wait_on_pipe(flag, what, self.site(), pipe, self.plan(sync.AWAIT_ON_PIPE, (pipe,)))


def _operand_types(instruction: Instruction, tensors: tuple[Any, ...]) -> list[OperandType]:
    types = []
    for name, tensor in zip(instruction.operands, tensors, strict=False):
        if tensor is _ABSENT:
            break
        types.append(operand_type(tensor, f"{instruction.name}: {name}"))
    return types


def operand_type(tensor: Any, what: str) -> OperandType:
    """The type of a tensor, or a fault that names `what` was passed in its place."""
    if not hasattr(tensor, "_type"):
        raise Fault("dtype", f"{what} must be a LocalTensor or GlobalTensor, not {type(tensor).__name__}")
    if tensor._type is None:
        raise Fault("dtype", f"{what} has no memory yet; call set_global_buffer or allocate it first")
    return tensor._type


class _NoCore:
    def __getattr__(self, name: str) -> NoReturn:
        raise RuntimeError("this call works only inside a running kernel; launch one as kernel[blocks](...)")


# Each greenlet and each thread has its own value.
RUNNING: ContextVar[Core] = ContextVar("ascemu core", default=cast(Core, _NoCore()))  # noqa: B039
current = RUNNING.get
