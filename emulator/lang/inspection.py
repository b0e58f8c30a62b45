"""Looking at a tensor's values from inside a kernel. None of it issues an instruction, so it costs no cycles."""

from __future__ import annotations

import math
import os
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ascemu.errors import unknown
from ascemu.files import replacing
from ascemu.isa import record
from ascemu.isa.dtypes import DType, unpacked
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import OperandType
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import whole_number

_FRACTAL_ROWS = 16
# A matrix is cut into fractals. These are the axes of its memory, outermost first: R and C count fractals down and
# across, and r and c count elements within one. The last axis spans 32 bytes, or 16 elements in L0C.
_LAYOUTS = {"NZ": "CRrc", "ZZ": "RCrc", "ZN": "RCcr", "NN": "CRcr"}


class Viewed(Protocol):
    """What is read here of a tensor."""

    _type: OperandType
    _ref: int

    @property
    def dtype(self) -> DType: ...

    def get_size(self) -> int: ...


def here() -> str:
    """The running core and its line, as in `AIV0 at add.py:12`."""
    core = current()
    file, line = core.launch.sites.resolve(core.site())
    return f"{core.core_id} at {os.path.basename(file)}:{line}"


def is_reachable(tensor: Viewed) -> bool:
    """False in a mixed kernel, for a memory of the block's other kind of core."""
    core = current()
    return operand_type(tensor, "the tensor").space in (Space.GM, *core.launch.spec.spaces_of(core.core_id.kind))


def length_of(tensor: Viewed) -> int:
    """A tensor that was given no size reaches to the end of its array or memory."""
    if tensor.get_size():
        return tensor.get_size()
    end = current().sink.bounds(tensor._type.space, tensor._ref)[1]
    return max(0, end - record.address_of(tensor._ref)) * 8 // tensor.dtype.bits


def contents(tensor: Viewed, count: int) -> bytes:
    """The bytes of the first `count` elements, after all that the core has issued."""
    core = current()
    core.flush()
    return core.sink.peek(tensor._type.space, tensor._ref, -(-count * tensor.dtype.bits // 8))


def values(tensor: Viewed, shape: Any, layout: str) -> NDArray[Any]:
    core, layout = current(), str(getattr(layout, "name", layout)).upper()
    if layout != "ND" and layout not in _LAYOUTS:
        raise Fault("dtype", f"numpy: {unknown('layout', layout, ['ND', *_LAYOUTS])}")
    if not is_reachable(tensor):
        space, kind = tensor._type.space.name, core.core_id.kind.name
        raise Fault("not-modelled", f"numpy: an {kind} has no {space}; look under `if not ascend_is_{kind.lower()}()`")
    if not core.launch.values:
        raise Fault("not-modelled", "numpy: this launch computes no values; run it with values on")
    sizes = [length_of(tensor)] if shape is None else [whole_number(each, "shape") for each in np.ravel(shape)]
    if min(sizes, default=0) < 0:
        raise Fault("field-range", f"numpy: the shape {tuple(sizes)} has a negative size")
    if layout == "ND":
        return _flat(tensor, math.prod(sizes)).reshape(sizes)
    if len(sizes) != 2:
        raise Fault("dtype", f"numpy: the layout {layout} needs the matrix's shape, as in shape=(rows, columns)")
    return _decoded(tensor, sizes[0], sizes[1], _LAYOUTS[layout])


def _flat(tensor: Viewed, count: int) -> NDArray[Any]:
    return unpacked(contents(tensor, count), tensor.dtype, count)


def _decoded(tensor: Viewed, rows: int, columns: int, axes: str) -> NDArray[Any]:
    innermost = _FRACTAL_ROWS if tensor._type.space is Space.L0C else BLOCK_BYTES * 8 // tensor.dtype.bits
    sizes = {axes[-1]: innermost, axes[-2]: _FRACTAL_ROWS}
    sizes |= {"R": -(-rows // sizes["r"]), "C": -(-columns // sizes["c"])}
    fractals = _flat(tensor, math.prod(sizes.values())).reshape([sizes[axis] for axis in axes])
    padded = fractals.transpose([axes.index(axis) for axis in "RrCc"])
    return padded.reshape(sizes["R"] * sizes["r"], sizes["C"] * sizes["c"])[:rows, :columns].copy()


def described(tensor: Viewed, count: int | None = None) -> str:
    """The core, the line and the values, with `--` for an element that was never written."""
    core, heading = current(), f"{tensor!r} on {here()}"
    if not is_reachable(tensor):
        return f"{heading}: this core has no {tensor._type.space.name}"
    if not core.launch.values:
        return f"{heading}: values are off"
    elements = _flat(tensor, length_of(tensor) if count is None else count)
    shadow = core.sink.unwritten(tensor._type.space, tensor._ref, -(-elements.size * tensor.dtype.bits // 8))
    bits = np.unpackbits(np.frombuffer(shadow, np.uint8), count=elements.size * tensor.dtype.bits, bitorder="little")
    is_unwritten = bits.reshape(elements.size, tensor.dtype.bits).max(axis=1)

    def shown(index: Any) -> str:
        return "--" if is_unwritten[index] else str(elements[index])

    threshold = None if count is None else count
    return f"{heading}:\n{np.array2string(np.arange(elements.size), formatter={'int': shown}, threshold=threshold)}"


def save(tensor: Viewed, file_name: str) -> None:
    """The first core to save under a name has it. Each other core puts its own before the suffix."""
    core, path = current(), Path(file_name)
    if not is_reachable(tensor):
        return
    if not core.launch.values:
        print(f"ascemu: values are off, so {file_name} is not written", file=sys.stderr)
        return
    if core.launch.shared.setdefault((save, path.resolve()), core.core_id) != core.core_id:
        path = path.with_suffix(f".{core.core_id}{path.suffix}")
    data = contents(tensor, length_of(tensor))
    with replacing(path) as file:
        file.write(data)
