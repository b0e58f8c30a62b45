"""An operator: a prototype, shape inference, host tiling, a kernel and a reference."""

from __future__ import annotations

import contextvars
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ascemu.chips import Chip
from ascemu.errors import InputError
from ascemu.ops.binding import Call, bind, named_arguments, options_of
from ascemu.ops.example import random_array, require_host_memory
from ascemu.ops.execution import Executor, Result
from ascemu.ops.spec import OperatorSpec, call_by_name
from ascemu.ops.status import refusing_as, require
from ascemu.ops.tensors import TensorSpec, each, members
from ascemu.ops.tiling import Tiling
from ascemu.runtime.device import Device, current_device

_MAX_ELEMENTS = 1 << 58  # NumPy refuses more even for an empty array


class Operator(OperatorSpec):
    """Call it with its inputs, then its attributes, to get its output. Keywords also take tiling options, a named
    `strategy`, and `out`.

    Its functions take what they need by name: any input, output or attribute, and for `tiling` the options and `chip`.

    - `infer` sees TensorSpecs, refuses with `require`, and returns the output's shape or TensorSpec (a list for
      several). Without it, the prototype's shape symbols give the shapes.
    - `tiling` sees TensorSpecs and returns a Tiling. An option that the caller leaves out takes its default there.
    - `kernel` is launched on `tiling.blocks` blocks with the inputs, outputs, workspace and tiling, in that order.
      It may write only the outputs, and must write all of each. An output with an input's name is that input, in place.
      An operator of several launches gives a plain function, which gets the same arguments and launches its own.
    - `reference` sees copies of the inputs and returns the expected output. `tolerance` may be a function of them too.
    - `aliases` maps other keywords, such as PyTorch's, to inputs and attributes.
    - `statuses` is "aclnn" or, as in SiP, "acl": the family of status names that refusals carry.
    """

    def __repr__(self) -> str:
        return f"<operator {self.name}({', '.join(self.prototype.parameters)})>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.run(*arguments, **keywords).output

    def run(self, /, *arguments: Any, **keywords: Any) -> Result:
        """As a call, but returns the reports and the tiling along with the outputs."""
        return self._executor(arguments, keywords).run_now()

    def verify(self, /, *arguments: Any, **keywords: Any) -> Result:
        """As `run`, and compares the outputs with the reference: see `passed` and `comparisons`."""
        return self._executor(arguments, keywords).verify()

    def held_to_default_tiling(self) -> Operator:
        """With its own outputs under the default tiling as its reference, since no option may change them."""

        def reference(**arguments: Any) -> Any:
            device = current_device().replace(timing=False, checks=False, l2="cold")
            return contextvars.Context().run(run_on, device, arguments)  # so that nobody collects its reports

        def run_on(device: Device, arguments: dict[str, Any]) -> Any:
            with device:
                return self(**arguments)

        return replace(self, reference=reference)

    def get_workspace_size(self, /, *arguments: Any, **keywords: Any) -> tuple[int, Executor]:
        """The first phase of a call: check it and tile it. Returns the workspace's size in bytes and an executor."""
        executor = self._executor(arguments, keywords)
        executor.poison_outputs()
        return executor.tiling.workspace, executor

    def infer_outputs(self, /, *arguments: Any, **keywords: Any) -> list[TensorSpec]:
        """Shape inference alone. Inputs may be TensorSpecs."""
        with refusing_as(self.name, self.statuses):
            call = bind(self, arguments, keywords)
        return [call.specs[tensor.name] for tensor in self.prototype.outputs]

    def search_space(self, chip: Chip | None = None) -> dict[str, list[Any]]:
        """The values that a search tries for each tiling option."""
        space = {option.name: option.values_on(chip or current_device().chip) for option in self.options}
        return {name: values for name, values in space.items() if values}

    def combinations_on(self, chip: Chip) -> list[int]:
        """The numbers of the type combinations for which its host code accepts the example on a chip."""
        accepted = []
        for combination in range(self.prototype.combinations):
            with suppress(InputError):
                call = bind(self, self.input_specs(None, combination), self.example.attributes)
                self._tile(call, {}, chip)
                accepted.append(combination)
        return accepted

    def input_specs(self, shape: Sequence[int] | None = None, dtype: Any = None, /, **attributes: Any) -> list[Any]:
        """The inputs for a shape and a dtype, without data. A device with values=False runs on these as they are.

        `dtype` is the first input's, or the number of one of the prototype's combinations.
        """
        example, prototype = self.example, self.prototype
        shape, dtype = self._take(attributes, "shape", shape), self._take(attributes, "dtype", dtype)
        shape = tuple(example.shape if shape is None else shape)
        with refusing_as(self.name, self.statuses):
            given = {**example.attributes, **named_arguments(self, (), attributes)}
            combination = prototype.combination_named(dtype)
            possible = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < _MAX_ELEMENTS
            require(possible, f"no tensor can have the shape {list(shape)}")
            fits = not example.axes or len(shape) == len(example.axes.split(","))
            require(fits, f"the shape must be {example.axes}, not {','.join(map(str, shape))}")
            if example.inputs is None:
                shapes: Sequence[Any] = [[shape] * 2 if one.kind == "dynamic" else shape for one in prototype.inputs]
            else:
                values = {one.name: one.accept(given.get(one.name, one.default)) for one in prototype.attributes}
                shapes = call_by_name(
                    example.inputs, values | {"shape": shape, "dtype": prototype.tensors[0].dtype_at(combination)}
                )
        return [
            _as_specs(value, tensor.dtype_at(combination), tensor.kind == "dynamic")
            for tensor, value in zip(prototype.inputs, shapes, strict=True)
        ]

    def make_inputs(
        self, shape: Sequence[int] | None = None, dtype: Any = None, seed: int = 0, /, **attributes: Any
    ) -> list[Any]:
        """Seeded random inputs for a shape and a dtype. A call that would be refused is, before any data is made."""
        shape, dtype = self._take(attributes, "shape", shape), self._take(attributes, "dtype", dtype)
        seed = self._take(attributes, "seed", seed)
        specs = self.input_specs(shape, dtype, **attributes)
        with refusing_as(self.name, self.statuses):
            call = bind(self, specs, {**self.example.attributes, **named_arguments(self, (), attributes)})
            _require_fit(call, current_device().chip)
        require_host_memory(call.nbytes)
        generator = np.random.default_rng(seed)
        return [each(lambda spec: random_array(spec, generator, self.example.span), value) for value in specs]

    def _take(self, keywords: dict[str, Any], name: str, default: Any) -> Any:
        """`shape=`, `dtype=` or `seed=`, unless the operator has an attribute or an option of that name."""
        return default if name in self.keywords else keywords.pop(name, default)

    def _executor(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Executor:
        device = current_device()
        with refusing_as(self.name, self.statuses):
            call = bind(self, arguments, keywords)
            for name, value in (call.inputs | call.out).items() if device.values else ():
                has_data = all(isinstance(tensor, np.ndarray) for tensor in members(value))
                require(has_data, f"{name} has no data; pass a NumPy array, or use a Device with values=False")
            tiling = self._tile(call, keywords, device.chip)
        if not isinstance(tiling, Tiling):
            raise InputError(f"{self.name}: its tiling function must return an ops.Tiling, not {type(tiling).__name__}")
        return Executor(self, call, tiling, device)

    def _tile(self, call: Call, keywords: Mapping[str, Any], chip: Chip) -> Any:
        _require_fit(call, chip)
        options = options_of(self, keywords, chip)
        return call_by_name(self.tiling, call.specs | call.on_host | call.attributes | options | {"chip": chip})


def _as_specs(value: Any, dtype: str, dynamic: bool) -> Any:
    if dynamic:
        return [_as_specs(member, dtype, False) for member in value]
    return value if value is None or isinstance(value, TensorSpec) else TensorSpec(value, dtype)


def _require_fit(call: Call, chip: Chip) -> None:
    reason = f"its tensors take {call.nbytes:,} bytes, but {chip.name} has {chip.hbm_bytes:,} bytes of GM"
    require(call.nbytes <= chip.hbm_bytes, reason)
