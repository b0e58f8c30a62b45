"""The builds of a project's kernel: one for each combination of types and each tiling key, as the vendor's has."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ascemu.cpp.build import Request
from ascemu.cpp.operators.definition import Combination, Definition
from ascemu.cpp.operators.element_types import BY_NUMBER
from ascemu.cpp.operators.generated import folder_with
from ascemu.cpp.operators.layout import KernelEntry, code_of, snake_case
from ascemu.cpp.operators.structures import Structure
from ascemu.cpp.operators.template_keys import Instance

_HEADER = "tiling_data.h"
_STRUCTURE_BY_KEY = re.compile(r"\b(REGISTER_TILING_FOR_TILINGKEY|ASCENDC_TPL_TILING_STRUCT_SEL)\b")


def entry_names(definition: Definition) -> tuple[str, str]:
    """The name of an operator's entry, and of its file."""
    usual = snake_case(definition.name)
    return definition.extras.get("opInterface.value", usual), definition.extras.get("opFile.value", usual)


def type_macros(definition: Definition, combination: Combination) -> Iterator[tuple[str, str]]:
    tensors = (*definition.inputs, *definition.outputs)
    for tensor, number, format_number in zip(tensors, combination.types, combination.formats, strict=True):
        name = re.sub(r"\W", "_", tensor.name.upper(), flags=re.ASCII)
        yield f"DTYPE_{name}", BY_NUMBER[number].in_kernels
        yield f"ORIG_DTYPE_{name}", str(number)
        yield f"FORMAT_{name}", str(format_number)


def tiling_header(structures: Iterable[Structure], chosen: Structure | None, entry: KernelEntry, code: str) -> str:
    """Defines the structures that the kernel lacks, and makes `chosen` the one that GET_TILING_DATA reads.

    `code` is all of op_kernel.
    """
    inner = {each.name: each for structure in structures for each in structure.with_inner() if each.from_macros}
    lacking = [each for name, each in inner.items() if not re.search(rf"\b(struct|class)\s+{name}\s*[{{:]", code)]
    lines = ['#include "ascemu/operator/kernel.h"']
    lines += (f"#define {each.enumerator} {number}" for number, each in BY_NUMBER.items())
    lines += (each.definition() for each in lacking)
    if chosen and (_STRUCTURE_BY_KEY.search(code) or "REGISTER_TILING_DEFAULT" not in code_of(entry.file)):
        lines += ["#undef REGISTER_TILING_DEFAULT", "#define REGISTER_TILING_DEFAULT(type)"]
        lines.append(f"#define AscemuTilingData {chosen.name}")
    return "\n".join((*lines, ""))


def kernel_request(
    base: Request, entry: KernelEntry, macros: Iterable[tuple[str, str]], header: str, instance: Instance | None
) -> tuple[Request, str]:
    """What to build, and the name of the entry in it. `base` has the user's macros and the folders to search."""
    name, defines = entry.name, dict(macros)
    if instance:
        name += f"<{', '.join(instance.arguments.values())}>"
    if instance and instance.qualifier:
        defines["__global__"] = f"__global__ {instance.qualifier}"
    request = replace(
        base,
        sources=(str(entry.file),),
        defines=tuple((defines | dict(base.defines)).items()),
        instances=(name,) if instance else (),
        forced_includes=(str(folder_with({_HEADER: header}) / _HEADER),),
    )
    return request, name
