"""The second phase of a call: an executor runs on a stream, and synchronising yields the reports."""

from __future__ import annotations

import collections
import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.engine.memory import DIRTY
from ascemu.errors import Diagnostic, KernelError, Location
from ascemu.ops.binding import Call, one_for_each_output
from ascemu.ops.checking import NO_PLACES, Comparison, Tolerance, compare, usual_tolerance
from ascemu.ops.spec import OperatorSpec, call_by_name
from ascemu.ops.status import Status, refusing_as, require
from ascemu.ops.tensors import TensorSpec, as_tensor, each, hand_back, members, spec_of
from ascemu.ops.tiling import Tiling
from ascemu.ops.writers import poison, unwritten_elements, with_writers
from ascemu.report.context import OperatorCall, Verdict, fields_as_text
from ascemu.runtime import skipped
from ascemu.runtime.device import Device, announce, collect_reports
from ascemu.runtime.host_tensors import is_foreign, note_write, read_only, view_of
from ascemu.runtime.l2 import keep_l2
from ascemu.runtime.outputs import watch_outputs
from ascemu.runtime.placeholder import Placeholder, placeholder
from ascemu.runtime.traces import keep_traces

if TYPE_CHECKING:
    from ascemu.report import Report


@dataclass(frozen=True)
class Result:
    """What a run gave: a report for each launch, and after `verify` a comparison for each output."""

    outputs: tuple[Any, ...]
    reports: tuple[Report, ...]
    tiling: Tiling
    comparisons: tuple[Comparison, ...] | None = None

    @property
    def output(self) -> Any:
        """The output, or the tuple of them if there are several."""
        return self.outputs[0] if len(self.outputs) == 1 else self.outputs

    @property
    def passed(self) -> bool | None:
        """Whether the outputs match the reference. None if they were not compared."""
        return None if self.comparisons is None else all(comparison.passed for comparison in self.comparisons)

    @property
    def cycles(self) -> int | None:
        """Summed over the launches. None with timing off."""
        return _total([report.cycles for report in self.reports])

    @property
    def duration_us(self) -> float | None:
        return _total([report.duration_us for report in self.reports])

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [diagnostic for report in self.reports for diagnostic in report.diagnostics]


def _total(figures: list[Any]) -> Any:
    return None if None in figures else sum(figures)


class ComputedShapes(dict[str, tuple[int, ...]]):
    """A launch returns this if outputs' shapes depend on the data. Their inferred shapes were then upper bounds."""


class Stream:
    """A queue of work. As on a device, inputs are read and outputs written only by the time it is synchronised."""

    def __init__(self) -> None:
        self._pending: collections.deque[Callable[[], Result]] = collections.deque()

    def synchronize(self) -> list[Report]:
        """Run what is queued, in order, and return the reports. An error drops the work that was queued after it."""
        pending, self._pending = self._pending, collections.deque()
        return [report for work in pending for report in work().reports]


class Executor:
    """A checked and tiled call, tied to the device that was current when it was made. It may run many times."""

    def __init__(self, operator: OperatorSpec, call: Call, tiling: Tiling, device: Device) -> None:
        self.operator = operator
        self.tiling = tiling
        self._call = call
        self._device = device
        self._outputs = {
            tensor.name: call.out[tensor.name] if tensor.name in call.out else self._allocate(call.specs[tensor.name])
            for tensor in operator.prototype.outputs
        }
        self.outputs = tuple(self._outputs.values())

    def run(self, workspace: Any, stream: Stream) -> None:
        """Queue the call. `workspace` is a contiguous array of at least the size asked for, or None if that is 0."""
        with refusing_as(self.operator.name, self.operator.statuses):
            require(isinstance(stream, Stream), f"stream must be an ascemu.ops.Stream, not {type(stream).__name__}")
            stream._pending.append(functools.partial(self._complete, self._checked_workspace(workspace)))

    def poison_outputs(self) -> None:
        """Those of its own, which would otherwise show old memory to a caller who forgets to synchronise."""
        for name, output in self._outputs.items():
            if self._device.values and name not in self._call.out:
                poison(output)

    def run_now(self) -> Result:
        """Run at once, with a workspace of its own."""
        return self._complete(self._own_workspace())

    def verify(self) -> Result:
        """Run at once, and compare each output with the reference."""
        # These come first, because the kernel may update an input in place.
        expected = dict(zip(self._outputs, self._reference(), strict=True))
        tolerances = {name: self.tolerance(output.dtype, expected[name]) for name, output in self._outputs.items()}
        result, unwritten = self._launch(self._own_workspace())
        comparisons = []
        for name, output in zip(self._outputs, result.outputs, strict=True):
            comparison = compare(output, expected[name], tolerances[name], name, unwritten[name])
            comparisons.append(with_writers(comparison, output, result.reports))
        wrong = "".join(f", {str(each).splitlines()[0]}" for each in comparisons if not each.passed)
        for report in result.reports:
            report.verdict = Verdict(not wrong, f"against the reference{wrong}")
        return replace(result, comparisons=tuple(comparisons))

    def _reference(self) -> list[np.ndarray]:
        with refusing_as(self.operator.name, self.operator.statuses):
            require(self._device.values, "a device with values=False computes nothing to check")
            require(self.operator.reference, "it has no reference to check against")
        assert self.operator.reference is not None
        copies = {name: each(np.array, value) for name, value in self._call.inputs.items()}
        with np.errstate(all="ignore"):
            expected = call_by_name(self.operator.reference, copies | self._call.attributes)
        results = one_for_each_output(self.operator, "reference", [expected] if len(self.outputs) == 1 else expected)
        return [view_of(values) if is_foreign(values) else np.asarray(values) for values in results]

    def tolerance(self, dtype: np.dtype[Any], expected: Any) -> Tolerance:
        """The operator's tolerance in this call, for an output of this type that should hold `expected`."""
        stated = self.operator.tolerance
        if callable(stated):
            inputs = {name: each(read_only, value) for name, value in self._call.inputs.items()}
            return call_by_name(stated, self._call.specs | inputs | self._call.attributes)
        return stated or usual_tolerance(dtype, expected)

    def _allocate(self, spec: TensorSpec) -> Any:
        if not self._device.values:
            return placeholder(spec.shape, spec.dtype)
        return np.empty(spec.shape, spec.dtype)

    def _own_workspace(self) -> Any:
        workspace = self._allocate(TensorSpec((self.tiling.workspace,), np.uint8))
        if self._device.values:
            workspace.fill(DIRTY)
        return workspace

    def _checked_workspace(self, workspace: Any) -> Any:
        needed = self.tiling.workspace
        if workspace is None:
            require(not needed, f"workspace is missing, but {needed} bytes are needed", Status.ACLNN_ERR_PARAM_NULLPTR)
            return np.empty(0, np.uint8)
        array = as_tensor(workspace, "workspace")
        size = spec_of(array).nbytes
        require(size >= needed, f"workspace has {size} bytes, but {needed} are needed")
        if not self._device.values:
            return TensorSpec((needed,), np.uint8)
        usable = isinstance(array, np.ndarray) and array.flags.c_contiguous and array.flags.writeable
        require(usable, "workspace must be a contiguous, writable array")
        shared = any(_may_overlap(array, tensor) for tensor in [*self._input_tensors(), *self.outputs])
        require(not (needed and shared), "workspace overlaps an input or an output; give it memory of its own")
        return array.reshape(-1).view(np.uint8)[:needed]

    def _input_tensors(self) -> list[Any]:
        return [tensor for value in self._call.inputs.values() for tensor in members(value)]

    def _complete(self, workspace: Any) -> Result:
        """Run, and fail if a part of an output would hold whatever the chip's memory held before."""
        result, unwritten = self._launch(workspace)
        errors = [self._never_written(name, places) for name, places in unwritten.items() if places.size]
        if errors:
            announce(error := KernelError([*errors, *result.diagnostics]))
            raise error
        return result

    def _never_written(self, name: str, places: np.ndarray) -> Diagnostic:
        output = self._outputs[name]
        first = [int(index) for index in np.unravel_index(places[0], output.shape)]
        message = (
            f"{self.operator.name} never writes {places.size:,} of the {output.size:,} elements of its output {name}, "
            f"the first at {first}; check the last tile and the last core's share, and zero what atomics add to"
        )
        code = getattr(inspect.unwrap(self.operator.kernel), "__code__", None)
        locations = (Location.read(code.co_filename, code.co_firstlineno, "the kernel"),) if code else ()
        return Diagnostic("uninitialized", "error", message, locations=locations)

    def _launch(self, workspace: Any) -> tuple[Result, dict[str, np.ndarray]]:
        """Also returns the flat indices of each output's elements that were never written."""
        prototype, kernel = self.operator.prototype, self.operator.kernel
        is_host_code = not hasattr(kernel, "__getitem__")
        if not self.tiling.blocks and prototype.inputs and not self._input_tensors():
            self.poison_outputs()  # as in aclnn, an empty list of inputs is a call that does nothing
            return Result(self.outputs, (), self.tiling), dict.fromkeys(self._outputs, NO_PLACES)
        targets = {name: self._target(name) for name in self._outputs}
        on_device = {name: each(_read_only_on_device, value) for name, value in self._call.inputs.items()}
        on_device |= {name: _on_device(target) for name, target in targets.items()}
        arguments = [*(on_device[tensor.name] for tensor in prototype.tensors), _on_device(workspace), self.tiling]
        for owner in self._call.owners.values() if self._device.values else ():
            note_write(owner)  # now, since a launch that fails has written too
        collecting = collect_reports(self._add_tiling)
        with watch_outputs(targets), self._device, keep_l2(), collecting as reports, keep_traces() as traces:
            launch = kernel if is_host_code or not self.tiling.blocks else kernel[self.tiling.blocks]
            returned = launch(*arguments) if self.tiling.blocks else None
        self._describe(reports)
        self._deliver(targets)
        unwritten = dict.fromkeys(targets, NO_PLACES)
        for tensor in prototype.outputs:
            if self._device.values and not tensor.partial and tensor.name not in prototype.in_place:
                unwritten[tensor.name] = unwritten_elements(targets[tensor.name], traces, is_host_code)
        shapes = returned if isinstance(returned, ComputedShapes) else {}
        outputs = (_start_of(each, shapes[name]) if name in shapes else each for name, each in self._outputs.items())
        return Result(tuple(outputs), tuple(reports), self.tiling), unwritten

    def _add_tiling(self, report: Report) -> None:
        report.tiling = self.tiling.shown() or report.tiling

    def _describe(self, reports: list[Report]) -> None:
        """Tell the reports which call made them."""
        shown = self.tiling.shown() or self.tiling
        tensors, attributes, tiling = map(fields_as_text, (self._call.specs, self._call.attributes, shown))
        for number, report in enumerate(reports):
            report.call = OperatorCall(self.operator.name, tensors, attributes, tiling, number)

    def _target(self, name: str) -> Any:
        """Where the kernel writes: the output itself, or a stand-in if it is strided or shares memory with an input.

        It starts as poison, in place as the input, or if it is partial as the caller's array.
        """
        target = output = self._outputs[name]
        if not isinstance(output, np.ndarray):
            return output
        is_partial = any(tensor.name == name and tensor.partial for tensor in self.operator.prototype.outputs)
        source = self._call.inputs.get(name, self._call.out.get(name) if is_partial else None)
        others = [tensor for key, value in self._call.inputs.items() if key != name for tensor in members(value)]
        if not _is_plain(output) or any(_may_overlap(output, tensor) for tensor in others):
            target = self._allocate(spec_of(output))
        if self._device.values and source is None:
            poison(target)
        elif self._device.values:
            target[...] = source
        return target

    def _deliver(self, targets: dict[str, Any]) -> None:
        """Copy each stand-in to the caller's array."""
        for name, output in self._call.out.items():
            if not isinstance(output, np.ndarray):
                continue
            if targets[name] is not output:
                skipped.note_write(name, output, not self._device.values)
            if self._device.values:
                if targets[name] is not output:
                    output[...] = targets[name]
                hand_back(output, self._call.owners[name])


def _start_of(output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return output.reshape(-1)[: math.prod(shape)].reshape(shape)


def _may_overlap(array: np.ndarray, other: Any) -> bool:
    return isinstance(other, np.ndarray) and np.may_share_memory(array, other)


def _is_plain(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _read_only_on_device(tensor: Any) -> Any:
    tensor = _on_device(tensor)
    return read_only(tensor) if isinstance(tensor, np.ndarray) else tensor


def _on_device(tensor: Any) -> Any:
    """A tensor as GM holds it: contiguous, little-endian, and a complex number as its two parts."""
    if isinstance(tensor, np.ndarray) and not _is_plain(tensor):
        original, tensor = tensor, np.array(tensor, tensor.dtype.newbyteorder("="), order="C")
        if skipped.is_stale(original):
            skipped.note_write("a packed copy", tensor, skipped=True)
    shape, dtype = tensor.shape, np.dtype(tensor.dtype)
    if dtype.kind == "c":
        shape, dtype = (*shape, 2), np.finfo(dtype).dtype
    if isinstance(tensor, np.ndarray):
        return tensor.reshape(-1).view(dtype).reshape(shape)
    if isinstance(tensor, Placeholder) and dtype == tensor.dtype:
        return tensor  # a shared L2 knows it by its identity
    return placeholder(shape, dtype)
