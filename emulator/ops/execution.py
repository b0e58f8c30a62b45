"""The second phase of a call: an executor runs on a stream, and synchronising yields the reports."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import ascemu
from ascemu.ops.binding import Call, call_by_name
from ascemu.ops.checking import Comparison, Tolerance, compare, usual_tolerance
from ascemu.ops.status import Status, refusing_as, require
from ascemu.ops.tensors import TensorSpec, as_tensor, each, members, spec_of
from ascemu.ops.tiling import Tiling
from ascemu.ops.writers import with_writers
from ascemu.runtime.device import collect_reports

if TYPE_CHECKING:
    from ascemu.errors import Diagnostic
    from ascemu.ops.operator import Operator
    from ascemu.report import Report

_DIRTY = 0xFF  # NaN in every float type, so that an element which a kernel fails to write cannot pass by luck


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

    def __init__(self, operator: Operator, call: Call, tiling: Tiling, device: ascemu.Device, dirty: bool) -> None:
        self.operator = operator
        self.tiling = tiling
        self._call = call
        self._device = device
        self.outputs = tuple(
            call.out[tensor.name] if tensor.name in call.out else self._allocate(call.specs[tensor.name], dirty)
            for tensor in operator.prototype.outputs
        )

    def run(self, workspace: Any, stream: Stream) -> None:
        """Queue the call. `workspace` is a contiguous array of at least the size asked for, or None if that is 0."""
        with refusing_as(self.operator.name, self.operator.statuses):
            require(isinstance(stream, Stream), f"stream must be an ascemu.ops.Stream, not {type(stream).__name__}")
            stream._pending.append(functools.partial(self._launch, self._checked_workspace(workspace)))

    def run_now(self) -> Result:
        """Run at once, with a workspace of its own."""
        return self._launch(self._allocate(TensorSpec((self.tiling.workspace,), np.uint8), dirty=True))

    def verify(self) -> Result:
        """Run at once, and compare each output with the reference."""
        expected = self._reference()  # first, because an output may be one of the inputs
        result = self.run_now()
        names = [tensor.name for tensor in self.operator.prototype.outputs]
        comparisons = tuple(
            with_writers(compare(actual, values, self.tolerance(actual.dtype), name), actual, result.reports)
            for name, actual, values in zip(names, self.outputs, expected, strict=True)
        )
        return replace(result, comparisons=comparisons)

    def _reference(self) -> list[np.ndarray]:
        with refusing_as(self.operator.name, self.operator.statuses):
            require(self._device.values, "a device with values=False computes nothing to check")
            require(self.operator.reference, "it has no reference to check against")
        assert self.operator.reference is not None
        with np.errstate(all="ignore"):
            expected = call_by_name(self.operator.reference, self._call.inputs | self._call.attributes)
        keep = np.array if self._call.out else np.asarray  # a view of an input would change under an in-place call
        return [keep(values) for values in ([expected] if len(self.outputs) == 1 else expected)]

    def tolerance(self, dtype: np.dtype[Any]) -> Tolerance:
        """The operator's tolerance in this call, for an output of this type."""
        stated = self.operator.tolerance
        if callable(stated):
            return call_by_name(stated, self._call.specs | self._call.inputs | self._call.attributes)
        return stated or usual_tolerance(dtype)

    def _allocate(self, spec: TensorSpec, dirty: bool) -> Any:
        if not self._device.values:
            return ascemu.placeholder(spec.shape, spec.dtype)
        if dirty:
            return np.full(spec.nbytes, _DIRTY, np.uint8).view(spec.dtype).reshape(spec.shape)
        return np.empty(spec.shape, spec.dtype)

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

    def _launch(self, workspace: Any) -> Result:
        if not self.tiling.blocks:
            return Result(self.outputs, (), self.tiling)
        targets = [self._target(output) for output in self.outputs]
        arguments = [each(_on_device, value) for value in (*self._call.inputs.values(), *targets, workspace)]
        kernel = self.operator.kernel
        with self._device, collect_reports() as reports:
            (kernel[self.tiling.blocks] if hasattr(kernel, "__getitem__") else kernel)(*arguments, self.tiling)
        for output, target in zip(self.outputs, targets, strict=True):
            if target is not output and self._device.values:
                output[...] = target
        return Result(self.outputs, tuple(reports), self.tiling)

    def _target(self, output: Any) -> Any:
        """Where the kernel writes: the output itself, or a stand-in if it is strided or shares memory with an input."""
        if not (self._call.out and isinstance(output, np.ndarray)):
            return output
        shared = any(_may_overlap(output, tensor) for tensor in self._input_tensors())
        return output if _is_plain(output) and not shared else self._allocate(spec_of(output), dirty=True)


def _may_overlap(array: np.ndarray, other: Any) -> bool:
    return isinstance(other, np.ndarray) and np.may_share_memory(array, other)


def _is_plain(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative


def _on_device(tensor: Any) -> Any:
    """A tensor as GM holds it: contiguous, little-endian, and a complex number as its two parts."""
    if isinstance(tensor, np.ndarray) and not _is_plain(tensor):
        tensor = np.array(tensor, tensor.dtype.newbyteorder("="), order="C")
    shape, dtype = tensor.shape, np.dtype(tensor.dtype)
    if dtype.kind == "c":
        shape, dtype = (*shape, 2), np.finfo(dtype).dtype
    if isinstance(tensor, np.ndarray):
        return tensor.reshape(-1).view(dtype).reshape(shape)
    return ascemu.placeholder(shape, dtype)
