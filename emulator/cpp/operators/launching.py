"""A project's kernel as that of an `ops.Operator`: what the framework does around its launch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascemu.cpp.arguments import Padded
from ascemu.cpp.operators.definition import Definition
from ascemu.cpp.operators.project import Project
from ascemu.engine.memory import DIRTY
from ascemu.errors import InputError
from ascemu.ops.execution import ComputedShapes
from ascemu.ops.tensors import each, members, spec_of
from ascemu.runtime.device import current_device
from ascemu.runtime.outputs import watch_outputs
from ascemu.runtime.placeholder import placeholder

_SHAPE_WORDS = 9  # a kernel that computes an output's shape writes its rank and up to eight sizes
_SLACK, _GRAIN = 32, 512  # torch_npu's allocator adds the first to a size, and rounds up to the second
_RANK_BITS = 0x7FFFFFFF  # the bit above them says how wide the sizes are


@dataclass(frozen=True)
class Launcher:
    project: Project
    definition: Definition
    output_names: Sequence[str]

    def __getitem__(self, blocks: int) -> Callable[..., ComputedShapes]:
        """The tiling has the blocks too."""
        return self._launch

    def launch_padded(self, *arguments: Any) -> ComputedShapes:
        """On copies of the tensors in allocations as large as PyTorch makes them on the chip."""
        *tensors, workspace, tiling = arguments
        copies = {id(one): _padded(one) for value in tensors for one in members(value)}
        padded = [each(lambda one: copies[id(one)], value) for value in tensors]
        count = len(self.definition.inputs)
        with watch_outputs({name: one.view for name, one in zip(self.output_names, padded[count:], strict=True)}):
            shapes = self._launch(*padded, workspace, tiling)
        for output in tensors[count:] if current_device().values else ():
            output[...] = copies[id(output)].view
        return shapes

    def _launch(self, *arguments: Any) -> ComputedShapes:
        *tensors, workspace, tiling = arguments
        launch, device = tiling.launch, current_device()
        views = (one.view if isinstance(one, Padded) else one for one in tensors[len(self.definition.inputs) :])
        outputs = dict(zip(self.output_names, views, strict=True))
        for output, value in zip(outputs.values(), launch.initial, strict=True):
            if value is not None and device.values:
                output.fill(value)
        computed = [name for name, own in zip(outputs, self.definition.outputs, strict=True) if own.shape_is_computed]
        shapes = np.zeros((len(computed), _SHAPE_WORDS), np.uint64)
        pointers = [value if members(value) else None for value in tensors]
        pointers += [shapes] if computed else []
        entry = self.project.entry(launch.request, launch.entry)
        if len(entry.parameters) != len(pointers) + 2:
            raise InputError(
                f"the kernel {entry.name}({', '.join(entry.parameters)}) does not fit the definition of "
                f"{self.definition.name}, which needs {len(pointers)} tensors, the workspace and the tiling"
            )
        user_part = _user_workspace(workspace, device.chip.spec.system_workspace_bytes)
        entry[tiling.blocks](*pointers, user_part, launch.data, tiling_key=tiling.key)
        written = zip(computed, shapes.tolist(), strict=True) if device.values else ()
        return ComputedShapes({name: self._shape(name, words, outputs[name].size) for name, words in written})

    def _shape(self, name: str, words: list[int], room: int) -> tuple[int, ...]:
        shape = tuple(words[1 : 1 + (words[0] & _RANK_BITS)])
        if math.prod(shape) > room:
            raise InputError(f"{self.definition.name} gives {name} the shape {list(shape)}, but it has room for {room}")
        return shape


def _padded(tensor: Any) -> Padded:
    spec = spec_of(tensor)
    size = -(-(spec.nbytes + _SLACK) // _GRAIN) * _GRAIN
    if not current_device().values:
        return Padded(tensor, placeholder((size,), np.uint8))
    allocation = np.full(size, DIRTY, np.uint8)
    view = allocation[: spec.nbytes].view(spec.dtype).reshape(spec.shape)
    view[...] = tensor
    allocation.flags.writeable = tensor.flags.writeable
    return Padded(view, allocation)


def _user_workspace(workspace: Any, system_bytes: int) -> Any:
    """What follows the system's part. A tiling that asks for less than that part is taken to have left it out."""
    size = workspace.shape[0]
    start = system_bytes if size >= system_bytes else 0
    return workspace[start:] if isinstance(workspace, np.ndarray) else placeholder((size - start,), np.uint8)
