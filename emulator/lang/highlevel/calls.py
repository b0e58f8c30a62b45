"""The way into every high-level call: its arguments are bound and checked, and its line is looked up once."""

from __future__ import annotations

import functools
import inspect
import itertools
import types
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from ascemu.isa import record
from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, float16, float32, uint8
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.lang.api import Api, Task, Unit, api, declaration
from ascemu.lang.core import current, operand_type
from ascemu.lang.highlevel import replay, sweeps
from ascemu.lang.highlevel.temp_sizes import TempSize
from ascemu.lang.highlevel.workspace import Workspace
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind, parameter_names
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.tensor import LocalTensor
from ascemu.lang.vector.routines import room

F = TypeVar("F", bound=Callable[..., Any])
R = TypeVar("R")

FLOATS = (float16, float32)

_CHECKED = "Checked: types, alignment, bounds, overlap and the size of the temporary space."


def declare(cpp: str, task: Task, *template: str, **more: Any) -> Api:
    """Declare a high-level call, with its C++ template parameters."""
    return api(cpp, task, Unit.VECTOR, template, **more)


class _Span(NamedTuple):
    name: str
    start: int  # addresses in UB
    end: int

    def meets(self, other: _Span) -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


class Call:
    """One call's arguments, as attributes named after its parameters. Those that only other forms have are None."""

    def __init__(self, name: str, arguments: Mapping[str, Any]) -> None:
        vars(self).update(arguments)
        self.api = name
        self.mask_after = ALL_LANES, ALL_LANES  # the low and high words that the call leaves in the mask register
        self._operands: list[_Span] = []
        self._spoiled: list[tuple[LocalTensor, int]] = []

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def require(self, condition: object, message: str, code: str = "field-range") -> None:
        if not condition:
            raise Fault(code, f"{self.api}: {message}")

    def require_chip(self) -> None:
        """For the calls that the reference does not offer on every chip."""
        current().launch.spec.require(Feature.WHOLE_LIBRARY, f"the high-level {self.api}")

    @property
    def in_registers(self) -> bool:
        """Whether the chip's library is the one written for vector registers, which has fewer constraints."""
        return current().launch.spec.has(Feature.LIBRARY_IN_REGISTERS)

    def require_nd(self, is_nz: bool) -> None:
        self.require(not is_nz, "NZ data is not modelled; convert the tensor to ND", "not-modelled")

    def require_blocks(self, what: str, count: int, dtype: DType) -> None:
        size = count * dtype.bits // 8
        message = f"{what} must be a multiple of {BLOCK_BYTES} bytes, but {count} {dtype.name} are {size}; pad it"
        self.require(size % BLOCK_BYTES == 0, message, "misaligned")

    def dtype_of(self, allowed: Sequence[DType], *names: str) -> DType:
        """The one type that the named tensors share."""
        found = {name: operand_type(getattr(self, name), f"{self.api}: {name}") for name in names}
        for name, kind in found.items():
            message = f"{name} must be in UB, not in {kind.space.name}; copy it there first"
            self.require(kind.space is Space.UB, message, "dtype")
        dtypes = {kind.dtype for kind in found.values()}
        if len(dtypes) != 1 or not dtypes <= set(allowed):
            given = ", ".join(f"{name} is {kind.dtype.name}" for name, kind in found.items())
            what = "must share one type of" if len(names) > 1 else "must be one of"
            raise Fault("dtype", f"{self.api}: {', '.join(names)} {what} {', '.join(map(str, allowed))}, but {given}")
        return dtypes.pop()

    def size(self, what: str, value: Any, least: int = 0) -> int:
        size = whole_number(value, f"{self.api}: {what}")
        self.require(size >= least, f"{what} is {size}, but must be at least {least}")
        return size

    def count_or(self, name: str) -> int:
        """The call's count. With none, it covers the whole of the named tensor."""
        return getattr(self, name).get_size() if self.count is None else self.size("count", self.count)

    def keep_apart(
        self, writes: Mapping[str, int], reads: Mapping[str, int], may_share: Collection[tuple[str, str]] = ()
    ) -> None:
        """Refuse an output that overlaps another operand. Each is given by name, with its number of elements.

        An output and an input in `may_share` may start at the same address, but not overlap otherwise.
        """
        outputs, inputs = (list(itertools.starmap(self._span, side.items())) for side in (writes, reads))
        self._operands += outputs + inputs
        for output, other in (*itertools.combinations(outputs, 2), *itertools.product(outputs, inputs)):
            shares = (output.name, other.name) in may_share
            if output.meets(other) and not (shares and output.start == other.start):
                self._refuse(output, other, "be the same tensor, or not overlap at all" if shares else "not overlap")

    def _span(self, name: str, count: int) -> _Span:
        tensor = getattr(self, name)
        start = record.address_of(tensor._ref)
        # What runs past its buffer is out of bounds, which the instruction will say, and no overlap with the next one.
        return _Span(name, start, start + min(-(-count * tensor.dtype.bits // 8), room(current(), tensor)))

    def _refuse(self, one: _Span, other: _Span, rule: str) -> None:
        places = " and ".join(f"{each.start:#x}..{each.end:#x}" for each in (one, other))
        raise Fault("overlap", f"{self.api}: {one.name} and {other.name} must {rule}, but are at {places} in UB")

    def workspace(self, size: TempSize, planned: int = 0) -> Workspace:
        """The temporary space, which must hold `size.least` bytes, clear of what `keep_apart` was given.

        `planned` is how many rows at a time the call's tiling says to take, if it says.
        """
        given = getattr(self, "temp_buffer", None)
        workspace = Workspace.of(self.api, given, size, planned)
        if workspace.memory is not None:
            start, used = record.address_of(workspace.memory._ref), min(workspace.room, size.most)
            span = _Span("the unallocated UB" if given is None else "the temporary buffer", start, start + used)
            for operand in filter(span.meets, self._operands):
                self._refuse(span, operand, "not overlap")
            self._spoiled.append((workspace.memory, used))
        return workspace

    def spoil(self, name: str, count: int) -> None:
        """CANN may use this input as scratch, so it holds garbage after the call, unless an output took its place."""
        span = self._span(name, count)
        if not any(each.name != name and each.meets(span) for each in self._operands):
            self._spoiled.append((getattr(self, name), span.end - span.start))

    def leave(self) -> None:
        sweeps.spoil(self._spoiled)
        registers = current().registers
        registers.counter_mode = False
        registers.mask_low, registers.mask_high = self.mask_after


def perform(
    function: Callable[..., Any], body: Callable[[Call], R], args: tuple[Any, ...], named: Mapping[str, Any]
) -> R:
    """Run `body` on the arguments of a call to `function`, or issue again what an equal call issued."""
    core = current()
    if core.core_id.kind is CoreKind.AIC and core.launch.vectors:
        return cast(R, None)

    def work() -> R:
        declared = declaration(function)
        assert declared is not None and declared.cpp is not None
        call = Call(declared.cpp, dict.fromkeys(parameter_names(function)) | bind(function, args, named))
        core.registers.counter_mode = False
        result = body(call)
        call.leave()
        return result

    outer_site = core.pinned_site
    core.pinned_site = core.site()
    try:
        return replay.issue(core, function, args, named, work)
    finally:
        core.pinned_site = outer_site


def _standing_for(body: Callable[[Call], R], function: Callable[..., R]) -> Callable[..., R]:
    functools.update_wrapper(function, body, assigned=("__module__", "__name__", "__qualname__"))
    vars(function)["__wrapped__"] = typing.get_overloads(function)[0]  # whose signature `help` then shows
    function.__doc__ = f"{inspect.getdoc(body)}\n\n{_CHECKED}"
    return function


def library(body: Callable[[Call], R]) -> Callable[..., R]:
    """Make `body` the implementation of the overloads above it."""

    def function(*args: Any, **named: Any) -> R:
        return perform(function, body, args, named)

    return _standing_for(body, function)


def library_by_types(body: Callable[[Call], R]) -> Callable[..., R]:
    """`library`, where two forms differ only in that one has a uint8 tensor, the temporary buffer, in some place.

    The forms that have it there must come after the others, which then win whenever no such tensor is given.
    """

    def function(*args: Any, **named: Any) -> R:
        for index, each in enumerate(args[2:], 2):
            if isinstance(each, LocalTensor) and each._type is not None and each.dtype is uint8:
                return perform(function, body, args[:index] + args[index + 1 :], {"temp_buffer": each, **named})
        return perform(function, body, args, named)

    return _standing_for(body, function)


def like(model: F, declared: Api) -> Callable[[Callable[[Call], None]], F]:
    """Make a body the implementation of a call that has the same overloads as `model`."""

    def decorate(body: Callable[[Call], None]) -> F:
        for form in typing.get_overloads(model):
            assert isinstance(form, types.FunctionType)
            copy = types.FunctionType(form.__code__, form.__globals__, body.__name__, form.__defaults__)
            copy.__module__, copy.__qualname__ = body.__module__, body.__qualname__
            copy.__annotations__, copy.__kwdefaults__ = form.__annotations__, form.__kwdefaults__
            typing.overload(copy)
        return cast(F, declared(library(body)))

    return decorate
