"""An operator: a prototype, shape inference, host tiling, a kernel and a reference."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu.errors import InputError, unknown
from ascemu.ops.binding import Call, bind, call_by_name, options_of, parameters_of
from ascemu.ops.checking import Tolerance
from ascemu.ops.example import Example, random_array, require_host_memory
from ascemu.ops.execution import Executor, Result
from ascemu.ops.prototype import RESERVED_NAMES, Prototype
from ascemu.ops.status import FAMILIES, refusing_as, require
from ascemu.ops.tensors import TensorSpec, each, members
from ascemu.ops.tiling import Option, Tiling
from ascemu.runtime.device import current_device

if TYPE_CHECKING:
    from ascemu.chips import Chip


_MAX_ELEMENTS = 1 << 58  # NumPy refuses more even for an empty array


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    """Call it with its inputs, then its attributes, to get its output. Keywords also take tiling options, a named
    `strategy`, and `out`.

    Its functions take what they need by name: any input, output or attribute, and for `tiling` the options and `chip`.

    - `infer` sees TensorSpecs, refuses with `require`, and returns the output's shape or TensorSpec (a list for
      several). Without it, the prototype's shape symbols give the shapes.
    - `tiling` sees TensorSpecs and returns a Tiling. An option that the caller leaves out takes its default there.
    - `kernel` is launched on `tiling.blocks` blocks with the inputs, outputs, workspace and tiling, in that order.
      An operator of several launches gives a plain function, which gets the same arguments and launches its own.
    - `reference` sees the input arrays and returns the expected output. `tolerance` may be a function of them too.
    - `aliases` maps other keywords, such as PyTorch's, to inputs and attributes.
    - `statuses` is "aclnn" or, as in SiP, "acl": the family of status names that refusals carry.
    """

    prototype: Prototype
    _: KW_ONLY
    tiling: Callable[..., Tiling]
    kernel: Any
    infer: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    tolerance: Tolerance | Callable[..., Tolerance] | None = None
    options: Sequence[Option] = ()
    strategies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    example: Example = field(default_factory=Example)
    aliases: Mapping[str, str] = field(default_factory=dict)
    summary: str = ""
    statuses: str = "aclnn"

    def __post_init__(self) -> None:
        names, options = self.prototype.names, [option.name for option in self.options]
        given = self.prototype.parameters
        for name in options:
            if [*names, *options, *RESERVED_NAMES].count(name) > 1:
                raise InputError(f"{self.name}: the option name {name!r} is already in use; choose another")
        for strategy, values in self.strategies.items():
            for name in values.keys() - set(options):
                raise InputError(f"{self.name}, strategy {strategy}: {unknown('option', name, options)}")
        for alias, name in self.aliases.items():
            if alias in (*names, *options, *RESERVED_NAMES) or name not in given:
                raise InputError(f"{self.name}: the alias {alias!r} must be a new name for one of {', '.join(given)}")
        if self.statuses not in FAMILIES:
            raise InputError(f"{self.name}: {unknown('family of statuses', self.statuses, FAMILIES)}")
        self._check_parameters("infer", self.infer, names)
        self._check_parameters("tiling", self.tiling, [*names, *options, "chip"])
        self._check_parameters("reference", self.reference, given)
        self._check_parameters("tolerance", self.tolerance, names)
        self._check_parameters("example", self.example.inputs, [*given, "shape", "dtype"])
        for output in self.prototype.outputs if self.infer is None else ():
            if not self.prototype.has_known_shape(output):
                raise InputError(f"{self.name}: the inputs' shape symbols do not give {output.name}'s; pass `infer`")

    def _check_parameters(self, role: str, function: Any, known: list[str]) -> None:
        for name, parameter in parameters_of(function).items() if callable(function) else ():
            needed = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
            if needed and name not in known:
                raise InputError(f"{self.name}: its {role} function asks for an {unknown('name', name, known)}")

    @property
    def name(self) -> str:
        return self.prototype.name

    def __repr__(self) -> str:
        return f"<operator {self.name}({', '.join(self.prototype.parameters)})>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.run(*arguments, **keywords).output

    def run(self, /, *arguments: Any, **keywords: Any) -> Result:
        """As a call, but returns the reports and the tiling along with the outputs."""
        return self._executor(arguments, keywords).run_now()

    def verify(self, /, *arguments: Any, **keywords: Any) -> Result:
        """As `run`, and compares the outputs with the reference: see `passed` and `comparisons`."""
        return self._executor(arguments, keywords, dirty=True).verify()

    def get_workspace_size(self, /, *arguments: Any, **keywords: Any) -> tuple[int, Executor]:
        """The first phase of a call: check it and tile it. Returns the workspace's size in bytes and an executor."""
        executor = self._executor(arguments, keywords, dirty=True)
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

    def input_specs(self, shape: Sequence[int] | None = None, dtype: Any = None, /, **attributes: Any) -> list[Any]:
        """The inputs for a shape and a dtype, without data. A device with values=False runs on these as they are.

        `dtype` is the first input's, or the number of one of the prototype's combinations.
        """
        example, prototype = self.example, self.prototype
        shape = tuple(example.shape if shape is None else shape)
        with refusing_as(self.name, self.statuses):
            combination = prototype.combination_named(dtype)
            possible = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) < _MAX_ELEMENTS
            require(possible, f"no tensor can have the shape {list(shape)}")
            fits = not example.axes or len(shape) == len(example.axes.split(","))
            require(fits, f"the shape must be {example.axes}, not {','.join(map(str, shape))}")
            if example.inputs is None:
                shapes: Sequence[Any] = [[shape] * 2 if one.kind == "dynamic" else shape for one in prototype.inputs]
            else:
                given = {**example.attributes, **attributes}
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
        specs = self.input_specs(shape, dtype, **attributes)
        with refusing_as(self.name, self.statuses):
            call = bind(self, specs, {**self.example.attributes, **attributes})
            _require_fit(call, current_device().chip)
        require_host_memory(call.nbytes)
        generator = np.random.default_rng(seed)
        return [each(lambda spec: random_array(spec, generator, self.example.span), value) for value in specs]

    def _executor(self, arguments: Sequence[Any], keywords: Mapping[str, Any], dirty: bool = False) -> Executor:
        device = current_device()
        with refusing_as(self.name, self.statuses):
            call = bind(self, arguments, keywords)
            for name, value in (call.inputs | call.out).items() if device.values else ():
                has_data = all(isinstance(tensor, np.ndarray) for tensor in members(value))
                require(has_data, f"{name} has no data; pass a NumPy array, or use a Device with values=False")
            _require_fit(call, device.chip)
            options = options_of(self, keywords, device.chip)
            tiling = call_by_name(self.tiling, call.specs | call.attributes | options | {"chip": device.chip})
        if not isinstance(tiling, Tiling):
            raise InputError(f"{self.name}: its tiling function must return an ops.Tiling, not {type(tiling).__name__}")
        return Executor(self, call, tiling, device, dirty)


def _as_specs(value: Any, dtype: str, dynamic: bool) -> Any:
    if dynamic:
        return [_as_specs(member, dtype, False) for member in value]
    return value if value is None or isinstance(value, TensorSpec) else TensorSpec(value, dtype)


def _require_fit(call: Call, chip: Chip) -> None:
    reason = f"its tensors take {call.nbytes:,} bytes, but {chip.name} has {chip.hbm_bytes:,} bytes of GM"
    require(call.nbytes <= chip.hbm_bytes, reason)
