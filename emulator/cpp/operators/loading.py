"""`load_operator`: a project as an `ops.Operator`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ascemu import ops
from ascemu.cpp.module import Paths
from ascemu.cpp.operators.functions import Functions
from ascemu.cpp.operators.project import Project
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath, known_keys

_PARTS = ("reference", "tolerance", "example", "infer", "strategies", "aliases", "summary")


def load_operator(
    folder: FilePath,
    defines: Mapping[str, object] | None = None,
    include_dirs: Paths = (),
    *,
    name: str | None = None,
    zeroed: Collection[str] = (),
    padded: bool = False,
    **parts: Any,
) -> ops.Operator:
    """The operator of a folder with op_host/ and op_kernel/. `name` chooses one if it defines several.

    `zeroed` names outputs that the caller is meant to clear first. With `padded`, the kernel may run past a tensor's
    end as far as aclrtMalloc pads it. Other keywords are the parts of an `ops.Operator` that a project lacks, or that
    are to replace its own: `reference`, `tolerance`, `example`, `infer` and so on.
    """
    project = Project.of(folder, defines, include_dirs)
    zeroed = [zeroed] if isinstance(zeroed, str) else zeroed
    functions = Functions(project, project.choose(name), zeroed)
    outputs = [each.name for each in functions.definition.outputs]
    for output in set(zeroed) - set(outputs):
        raise InputError(f"zeroed: {unknown('output', output, outputs)}")
    return as_operator(functions, padded, **known_keys(parts, _PARTS, "load_operator"))


def as_operator(functions: Functions, padded: bool, **parts: Any) -> ops.Operator:
    own = {"infer": functions.infer, "example": ops.Example(inputs=functions.example_inputs)}
    kernel = functions.kernel.launch_padded if padded else functions.kernel
    options = functions.overrides.options
    return ops.Operator(functions.prototype, tiling=functions.tile, kernel=kernel, options=options, **own | parts)
