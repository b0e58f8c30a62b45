"""`load_operator`: a project as an `ops.Operator`."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ascemu import ops
from ascemu.cpp.module import Paths
from ascemu.cpp.operators.launching import Launcher
from ascemu.cpp.operators.outputs import Outputs
from ascemu.cpp.operators.project import Project
from ascemu.cpp.operators.signature import Signature
from ascemu.cpp.operators.tiler import Tiler
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath, known_keys
from ascemu.ops.prototype import RESERVED_NAMES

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
    end as far as torch_npu pads it. Other keywords are the parts of an `ops.Operator` that a project lacks, or that
    are to replace its own: `reference`, `tolerance`, `example`, `infer` and so on.
    """
    parts = known_keys(parts, _PARTS, "load_operator")
    project = Project.of(folder, defines, include_dirs)
    zeroed = [zeroed] if isinstance(zeroed, str) else zeroed
    signature = Signature(project, project.choose(name), partial=zeroed)
    outputs = [each.name for each in signature.definition.outputs]
    for output in set(zeroed) - set(outputs):
        raise InputError(f"zeroed: {unknown('output', output, outputs)}")
    return replace(as_operator(signature, padded, zeroed), **parts)


def as_operator(signature: Signature, padded: bool, zeroed: Collection[str] = (), infers: bool = True) -> ops.Operator:
    prototype = signature.prototype
    taken = {*prototype.names, *RESERVED_NAMES}
    outputs, tiler = Outputs(signature, taken), Tiler(signature, zeroed, taken)
    kernel = Launcher(signature.project, signature.definition, [each.name for each in prototype.outputs])
    return ops.Operator(
        replace(prototype, attributes=[*prototype.attributes, *outputs.attributes]),
        infer=outputs.infer if infers else outputs.as_given,
        tiling=tiler.tile,
        # As a plain function, since the launch writes to copies. A partial has no line to blame for what is unwritten.
        kernel=functools.partial(kernel.launch_padded) if padded else kernel,
        options=tiler.overrides.options,
        example=ops.Example(inputs=signature.example_inputs),
    )
