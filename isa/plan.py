"""Instructions and their plans. A plan is everything about an instruction that does not depend on its addresses.

A kernel issues millions of instructions but few distinct forms. Each form is decoded once, in Python, to a plan
that the engine, the checker and the timing model all read.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ascemu.isa.arch import SPECS, ArchSpec, who_has
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Arch, CoreKind, Pipe, Space
from ascemu.isa.native import Entry
from ascemu.isa.record import READ


@dataclass(frozen=True, eq=False)
class OperandType:
    """Where an operand lives and what it holds. Made by `operand`, so equal ones are one object."""

    space: Space
    dtype: DType
    read_skips_l2: bool
    write_skips_l2: bool
    itemsize: int  # in bytes, for quick slicing; 0 where elements share a byte
    space_number: int  # `space` as a plain int, which Python adds and compares quicker


@cache
def _interned_operand(space: Space, dtype: DType, read_skips_l2: bool, write_skips_l2: bool) -> OperandType:
    return OperandType(space, dtype, read_skips_l2, write_skips_l2, dtype.bits // 8, int(space))


def operand(space: Space, dtype: DType, read_skips_l2: bool = False, write_skips_l2: bool = False) -> OperandType:
    return _interned_operand(space, dtype, read_skips_l2, write_skips_l2)


class _OperandTypes(dict[Any, OperandType]):
    def __init__(self, space: Space) -> None:
        self.space = space

    def __missing__(self, dtype: Any) -> OperandType:
        self[dtype] = operand(self.space, as_dtype(dtype))
        return self[dtype]


# `TYPES_IN[space][dtype]` is `operand(space, dtype)` for any spelling of the type, and is quicker.
TYPES_IN = {space: _OperandTypes(space) for space in Space}


@dataclass(frozen=True)
class Form:
    """An instruction with its operand types and its range-checked fields, which read as `form["repeats"]`."""

    instruction: Instruction
    operands: tuple[OperandType, ...]
    fields: Mapping[str, Any]
    arch: Arch

    @property
    def spec(self) -> ArchSpec:
        return SPECS[self.arch]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


@dataclass(frozen=True)
class Access:
    """Exactly the bytes touched: `length` of them at `offset` from an operand, repeated along `dims`.

    `dims` holds up to three (count, stride in bytes) pairs, innermost first. `mode` is one of `record`'s. A loop may
    touch nothing else, because these are what the engine holds against the operand's allocation.
    """

    operand: int
    mode: int
    offset: int
    length: int
    dims: tuple[tuple[int, int], ...] = ()

    @property
    def size(self) -> int:
        """Bytes moved, counting a byte again each time it is touched."""
        size = self.length
        for count, _ in self.dims:
            size *= count
        return size

    @property
    def extent(self) -> tuple[int, int]:
        """The first byte touched and one past the last."""
        reach = [(count - 1) * stride for count, stride in self.dims]
        return self.offset + sum(min(0, r) for r in reach), self.offset + self.length + sum(max(0, r) for r in reach)

    def offsets(self, size: int) -> NDArray[np.int64]:
        """Where each element of `size` bytes starts."""
        offsets = np.arange(self.offset, self.offset + self.length - size + 1, size)
        for count, stride in self.dims:
            offsets = (np.arange(count)[:, None] * stride + offsets).ravel()
        return offsets

    def merged(self) -> Access:
        """The same set of bytes in as few and as long runs as its strides allow."""
        offset, length = self.extent[0], self.length
        dims: list[tuple[int, int]] = []
        for stride, count in sorted((abs(stride), count) for count, stride in self.dims if count > 1 and stride):
            if not dims and stride <= length:
                length += (count - 1) * stride
            elif dims and stride == dims[-1][0] * dims[-1][1]:
                dims[-1] = (dims[-1][0] * count, dims[-1][1])
            else:
                dims.append((count, stride))
        return Access(self.operand, self.mode, offset, length, tuple(dims))


class RegisterUse(NamedTuple):
    mode: int
    offset: int
    size: int


@dataclass(frozen=True)
class Call:
    """A compiled loop and the int64 words that its `params` argument points to. An entry stands for its address."""

    loop: Entry
    params: tuple[int | Entry, ...] = ()


@dataclass(frozen=True)
class Stream:
    """How a vector instruction walks one UB operand: `blocks` 32-byte blocks a repeat. Strides are in blocks."""

    operand: int
    writes: bool
    block_stride: int = 1
    repeat_stride: int = 8
    blocks: int = 8


@dataclass(frozen=True)
class VectorWork:
    """`bits` is the width of the widest operand. `mask_setups` counts the mask instructions issued with it."""

    cost_class: str
    bits: int
    repeats: int
    streams: tuple[Stream, ...]
    mask_setups: int = 0
    operations: int = 0  # arithmetic operations, for the roofline


@dataclass(frozen=True)
class MoveWork:
    """A transfer of `bursts` pieces of `burst_bytes`. Its GM side is the plan's GM accesses, one burst a run.

    `style` is "plain", "pad", "nd2nz", "nz2nd", "fill", "load2d", "transpose", "load3d" or "fixpipe".
    """

    source: Space | None
    target: Space
    bursts: int
    burst_bytes: int
    style: str = "plain"


@dataclass(frozen=True)
class CubeWork:
    m: int
    n: int
    k: int
    dtype: DType
    hf32: bool = False


@dataclass(frozen=True)
class ScalarWork:
    """`cost_class` names a figure in the chip file's [scalar] section, such as "ub_load", or is "cycles".

    "cycles" keeps the scalar unit busy for as many cycles as the record's immediate says.
    """

    cost_class: str
    counted: bool = False  # the record's immediate says how many times the work is done


EVENT_IDS = 8


class SyncKind(IntEnum):
    SET = 1  # on `source`; the immediate is the event id
    WAIT = 2  # on `target`; the immediate is the event id
    BARRIER = 3  # on `source`
    BARRIER_ALL = 4
    SIGNAL = 5  # once `source` has drained, arrive at the rendezvous that the immediate numbers
    AWAIT = 6  # hold `target` until all have arrived at the rendezvous that the immediate numbers


@dataclass(frozen=True)
class SyncWork:
    kind: SyncKind
    source: Pipe = Pipe.S
    target: Pipe = Pipe.S
    from_queue: int = 0  # 1 in a call of a TQue, and 2 if its depth is above 1; each costs the scalar unit more
    mutex: int | None = None  # a mutex is a flag that any pipe can set, by unlocking it, and any can wait for

    @property
    def flag(self) -> tuple[int, int, int]:
        """The flag's place in a table by source, target and id. The record's immediate adds to the id.

        Mutexes have a further row of sources.
        """
        return (self.source, self.target, 0) if self.mutex is None else (len(Pipe), *divmod(self.mutex, EVENT_IDS))


Work = VectorWork | MoveWork | CubeWork | ScalarWork | SyncWork


@dataclass(frozen=True, eq=False)
class Plan:
    form: Form
    pipe: Pipe
    work: Work
    accesses: tuple[Access, ...] = ()
    # Bytes to which each operand's address must be aligned.
    alignment: tuple[int, ...] = ()
    # Computes the values. Accesses that depend on data are not in `accesses`: the loop declares them by `touch`.
    call: Call | None = None
    # Carries "never written" bits from sources to destinations. It runs, on shadow bytes in which a set bit marks
    # garbage, only when a source holds garbage, and must write the shadow of every byte that `call` writes. A pure
    # move passes `call` itself. None taints all that is written.
    shadow: Call | None = None
    # Given the operands' addresses, the rule that their overlap breaks, or None. It is asked only when a written
    # operand's extent meets another operand's. Left None, any overlap is allowed.
    overlap: Callable[[Sequence[int]], str | None] | None = None
    # (code, message) of a warning that every use of this form earns.
    warning: tuple[str, str] | None = None
    # The rules that the operands' contents must keep, which the loop checks. `{offset}` is the byte that breaks one.
    preconditions: tuple[str, ...] = ()
    # The hardware orders this after earlier work of its own pipe on the same bytes (a large Mmad).
    chained: bool = False
    # Mmad's and Fixpipe's unit flag, 0, 2 or 3: L0C's full/empty bits then order the two.
    unit_flag: int = 0
    # +1 hands the queue buffer in operand 0 to the kernel, -1 takes it back.
    lease: int = 0
    # The data registers that the loop reads or writes, so that garbage can be followed through them.
    register: RegisterUse | None = None
    # Operand 0 lies in a memory of the block's other kind of core: that of the core with this sub-block index.
    remote: int | None = None

    @property
    def reads_gm(self) -> bool:
        return any(each.mode == READ and self.form.operands[each.operand].space is Space.GM for each in self.accesses)

    @property
    def busy_pipe(self) -> Pipe:
        """Where its time is spent. `pipe`, which orders its accesses, differs only for a marker that does no work."""
        return Pipe.S if isinstance(self.work, ScalarWork) else self.pipe

    def runs_on(self, kind: CoreKind) -> bool:
        """False where the vendor's headers compile it to nothing: vector work on a cube core, and the reverse."""
        return kind in self._kinds

    @cached_property
    def _kinds(self) -> list[CoreKind]:
        return list(filter(self._fits, CoreKind))

    def _fits(self, kind: CoreKind) -> bool:
        spec, own = self.form.spec, self.form.operands if self.remote is None else self.form.operands[1:]
        pipes = (self.work.source, self.work.target) if isinstance(self.work, SyncWork) else (self.pipe,)
        return all(pipe in spec.pipes_of(kind) for pipe in pipes) and all(
            each.space is Space.GM or each.space in spec.spaces_of(kind) for each in own
        )


Signature = tuple[DType, ...]
ANY_DTYPE: tuple[Signature, ...] = ()


@dataclass(frozen=True)
class Field:
    """An integer field and its limits. Its value may also be a tuple of integers, each within them.

    `names` are what assembly text calls its values.
    """

    name: str
    high: int
    low: int = 0
    mend: str = ""
    names: Mapping[str, int] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, name: str, kind: type[IntEnum]) -> Field:
        """A field that holds a member of an enumeration."""
        return cls(name, max(kind), names={member.name: int(member) for member in kind})

    def checked(self, value: Any, api: str) -> Any:
        if type(value) is int and self.low <= value <= self.high:
            return value
        if type(value) is tuple:
            return tuple(self.checked(each, api) for each in value)
        if not isinstance(value, numbers.Integral) and not (isinstance(value, float) and value.is_integer()):
            raise Fault("dtype", f"{api}: {self.name} must be an integer, not {value!r}")
        if not self.low <= int(value) <= self.high:
            mend = f"; {self.mend}" if self.mend else ""
            raise Fault(
                "field-range", f"{api}: {self.name} is {int(value)}, but the field holds {self.low}..{self.high}{mend}"
            )
        return int(value)


@dataclass(frozen=True)
class Immediate:
    """What a record's immediate holds: a number of the type of `operand`, or with none, an integer up to `high`."""

    name: str
    operand: int | None = None
    high: int = (1 << 64) - 1


@dataclass(frozen=True, eq=False)
class Instruction:
    """One instruction's declaration. Making it enters it in `DECLARED`."""

    mnemonic: str
    apis: tuple[str, ...]  # the C++ names that issue it, the current one first
    summary: str  # what it computes, in a line
    pipe: Pipe | None  # None when the operands or fields decide
    operands: tuple[str, ...]  # their names, destination first; optional ones last
    fields: tuple[Field, ...]
    plan: Callable[[Form], Plan]
    # The architectures that have it, each with the dtypes allowed for the operands in `typed` (default: all).
    dtypes: Mapping[Arch, tuple[Signature, ...]] = field(default_factory=lambda: dict.fromkeys(Arch, ANY_DTYPE))
    typed: tuple[int, ...] | None = None
    accuracy: str = "exact"  # or the tolerance against the chip, in words
    immediate: Immediate | None = None

    def __post_init__(self) -> None:
        if DECLARED.setdefault(self.mnemonic, self) is not self:
            raise ValueError(f"two instructions are named {self.mnemonic}")

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.apis[0] if self.apis else self.mnemonic

    def decode(self, operands: tuple[OperandType, ...], fields: tuple[Any, ...], arch: Arch) -> Plan:
        """Check a form against this declaration and plan it. Recent plans are shared among launches."""
        try:
            hash(fields)
        except TypeError:
            return self._decode(operands, fields, arch)  # which names the field that is no integer
        return _remembered(self, operands, fields, arch)

    def _decode(self, operands: tuple[OperandType, ...], fields: tuple[Any, ...], arch: Arch) -> Plan:
        self._check_dtypes(operands, arch)
        values = {each.name: each.checked(value, self.name) for each, value in zip(self.fields, fields, strict=True)}
        return self.plan(Form(self, operands, values, arch))

    def _check_dtypes(self, operands: tuple[OperandType, ...], arch: Arch) -> None:
        if arch not in self.dtypes:
            raise Fault("not-modelled", f"{self.name} does not exist on {arch.chips}; {who_has(self.dtypes)} it")
        typed = range(len(operands)) if self.typed is None else self.typed
        signature = tuple(operands[index].dtype for index in typed)
        if not self.dtypes[arch] or signature in self.dtypes[arch]:
            return
        others = [other for other, allowed in self.dtypes.items() if signature in allowed]
        elsewhere = f" ({who_has(others)} it)" if others else ""
        allowed = ", ".join(map(describe, self.dtypes[arch]))
        raise Fault(
            "dtype", f"{self.name} has no {describe(signature)} form on {arch.chips}{elsewhere}; it takes {allowed}"
        )


_remembered = lru_cache(maxsize=4096)(Instruction._decode)


def describe(signature: Signature) -> str:
    """`float16`, or `float16→float32` where the destination differs from the sources."""
    if len(set(signature)) == 1:
        return signature[0].name
    sources = signature[1:2] if len(set(signature[1:])) == 1 else signature[1:]
    return "+".join(dtype.name for dtype in sources) + "→" + signature[0].name


DECLARED: dict[str, Instruction] = {}
