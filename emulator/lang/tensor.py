"""Tensors: typed views of an allocation. They hold an address, never data."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ascemu.files import replacing
from ascemu.isa import record
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import OperandType, operand
from ascemu.lang.core import current, operand_type
from ascemu.lang.enums import CacheMode, CacheRwMode, DataFormat, TPosition, space_of

__all__ = ["GlobalAddress", "GlobalTensor", "LocalTensor", "ShapeInfo", "get_shape_size"]

_INT32_LIMIT = 1 << 31
_ADDRESS_LIMIT = 1 << 43
_new = object.__new__


def whole_number(value: Any, what: str) -> int:
    """`value` as an int, or a fault that names `what` it was for."""
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, float | np.floating) and float(value).is_integer():
            return int(value)
        raise Fault("dtype", f"{what} must be an integer, not {value!r}") from None


def _byte_offset(elements: Any, place: OperandType) -> int:
    """The general case of turning an element offset into bytes."""
    count = whole_number(elements, "a tensor's offset")
    bits = count * place.dtype.bits
    if abs(bits) >> 3 >= _ADDRESS_LIMIT:
        raise Fault("out-of-bounds", f"an offset of {count} elements is beyond any memory")
    if bits & 7:
        raise Fault("misaligned", f"an offset of {count} {place.dtype.name} elements is not a whole number of bytes")
    if not -_INT32_LIMIT <= count < _INT32_LIMIT and not isinstance(elements, np.int64 | np.uint64):
        wrapped = (count + _INT32_LIMIT) % (2 * _INT32_LIMIT) - _INT32_LIMIT
        current().warn(
            "int-overflow",
            f"the offset {count} does not fit the 32 bits of a kernel's int, where it would wrap to {wrapped}; "
            "compute it in 64 bits, as in asc.int64(row) * stride",
        )
    return bits >> 3


class ShapeInfo:
    """A shape that travels with a tensor, for the high-level APIs that ask for one."""

    def __init__(
        self,
        *given: Any,
        shape: Sequence[int] = (),
        original_shape: Sequence[int] | None = None,
        data_format: DataFormat | None = None,
    ) -> None:
        """`(shape[, original_shape][, data_format])`. As in C++, each shape may follow its number of dimensions."""
        shapes: list[tuple[int, ...]] = []
        rank = None
        for each in given:
            if isinstance(each, DataFormat):
                data_format = each
            elif isinstance(each, int):
                rank = each
            elif each is not None:
                shapes.append(tuple(each)[:rank])
        self._shape = shapes[0] if shapes else tuple(shape)
        self._original_shape = shapes[1] if len(shapes) > 1 else tuple(original_shape or self._shape)
        self.data_format = DataFormat.ND if data_format is None else data_format

    def shape(self, dim: int) -> int:
        return self._shape[dim]

    def original_shape(self, dim: int) -> int:
        return self._original_shape[dim]


def get_shape_size(shape_info: ShapeInfo) -> int:
    return math.prod(shape_info._shape)


class GlobalAddress:
    """A pointer into GM: what a kernel receives for an array. `address + n` is n elements further on."""

    __slots__ = ("_place", "_ref", "_shape")

    def __init__(self, dtype: DType, ref: int, shape: tuple[int, ...] | None = None) -> None:
        self._shape = shape  # the array's, for tensor lists, whose descriptors carry it
        self._place = operand(Space.GM, dtype)
        self._ref = ref

    @property
    def dtype(self) -> DType:
        return self._place.dtype

    def __add__(self, offset: int) -> GlobalAddress:
        return GlobalAddress(self.dtype, self._ref + _byte_offset(offset, self._place))

    __radd__ = __add__

    def __sub__(self, offset: int) -> GlobalAddress:
        return self + -offset

    def reinterpret_cast(self, dtype: Any) -> GlobalAddress:
        """The same address as a pointer to another type."""
        return GlobalAddress(as_dtype(dtype), self._ref)

    def __repr__(self) -> str:
        return f"GlobalAddress({self.dtype.name}, {record.address_of(self._ref):#x})"


class Tensor:
    """What LocalTensor and GlobalTensor share.

    `_end` is the reference one past its last byte. `_notes` holds what few tensors have: a shape, a user tag.
    """

    __slots__ = ("_end", "_notes", "_position", "_ref", "_type")
    _type: OperandType
    _ref: int
    _end: int
    _position: TPosition
    _notes: dict[str, Any] | None

    def __getitem__(self, index: int | slice) -> Self:
        """`t[n:]` and `t[n]` are both the view that starts n elements in."""
        start: Any = index
        if type(index) is slice:
            if index.stop is not None or index.step is not None:
                raise Fault("dtype", "a tensor slice takes a start only, as in t[n:]; give the length to the operation")
            start = index.start
            if start is None:
                start = 0
        view = _new(type(self))
        place = view._type = self._type
        if type(start) is int and 0 <= start < _INT32_LIMIT and place is not None and place.dtype.bits >= 8:
            view._ref = self._ref + (start * place.dtype.bits >> 3)
        else:
            view._ref = self._ref + _byte_offset(start, operand_type(self, "the tensor"))
        view._end = self._end
        view._position = self._position
        view._notes = None
        return view

    def __setitem__(self, index: Any, value: Any) -> None:
        raise Fault("dtype", "t[n] is a view, not an element; write one with t.set_value(n, value)")

    def __iter__(self) -> Any:
        raise Fault("dtype", "a tensor cannot be iterated; read its elements with get_value")

    def __call__(self, index: int) -> Any:
        return self.get_value(index)

    @property
    def dtype(self) -> DType:
        return operand_type(self, "the tensor").dtype

    def get_value(self, index: int | None = None, *, offset: int | None = None) -> Any:
        """Read one element with the scalar unit. GM is read through the core's data cache."""
        return load_element(self, _either(index, offset), cached=True)

    def set_value(self, index: int | None = None, value: Any = None, *, offset: int | None = None) -> None:
        """Write one element with the scalar unit. GM is written through the core's data cache."""
        store_element(self, _either(index, offset), value, cached=True)

    def reinterpret_cast(self, dtype: Any) -> Self:
        """The same bytes as another type."""
        view = self[0]
        place = self._type
        view._type = operand(place.space, as_dtype(dtype), place.read_skips_l2, place.write_skips_l2)
        return view

    def get_size(self) -> int:
        """Its length in elements."""
        return max(0, self._end - self._ref) * 8 // self.dtype.bits

    def get_shape_info(self) -> ShapeInfo:
        return self._note("shape") or ShapeInfo((self.get_size(),))

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        self._notes = {**(self._notes or {}), "shape": shape_info}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.get_shape_info()._shape

    def _note(self, name: str) -> Any:
        return (self._notes or {}).get(name)

    def _become(self, other: Tensor) -> None:
        for slot in Tensor.__slots__:
            setattr(self, slot, getattr(other, slot))

    def __repr__(self) -> str:
        if self._type is None:
            return f"{type(self).__name__}(unset)"
        address = record.address_of(self._ref)
        return f"{type(self).__name__}({self.dtype.name}, {self._position.name}, {address:#x}, {self.get_size()})"


def _either(index: Any, offset: Any) -> Any:
    """pyasc spells the keyword `index` on a LocalTensor and `offset` on a GlobalTensor."""
    return offset if index is None else index


def _element(tensor: Tensor, index: int) -> tuple[Tensor, int]:
    """The view of an element's byte, and the element's first bit within it."""
    bits = tensor.dtype.bits
    if bits >= 8:
        return tensor[index], 0
    index = whole_number(index, "an index")
    return tensor[index - index % (8 // bits)], index * bits % 8


def load_element(tensor: Tensor, index: int, cached: bool) -> Any:
    core = current()
    element, shift = _element(tensor, index)
    if not core.issue(scalar.LOAD, (cached,), element):
        return element.dtype.decode(0)  # a cube core running vector-side code
    core.flush()
    dtype = element._type.dtype
    value = dtype.decode(core.sink.load(element._type, element._ref, cached, core.site()) >> shift)
    return dtype.numpy.type(value) if dtype.bits == 64 and dtype.kind != "f" else value


def store_element(tensor: Tensor, index: int, value: Any, cached: bool) -> None:
    core = current()
    element, shift = _element(tensor, index)
    place = element._type
    bits = place.dtype.encode(value)
    if place.dtype.bits < 8 and (place.space is Space.GM or core.launch.vectors):
        core.flush()
        others = core.sink.peek(place.space, element._ref, 1)[0] & ~((1 << place.dtype.bits) - 1 << shift)
        bits = others | bits << shift
    core.issue(scalar.STORE, (cached,), element, immediate=bits)
    if place.space is Space.GM:
        core.flush()
        core.sink.store(place, element._ref, bits, cached)


class GlobalTensor(Tensor):
    """A view of GM. `GlobalTensor()` takes its type from the buffer; `GlobalTensor(dtype)` reinterprets the buffer."""

    __slots__ = ("_declared",)

    def __init__(self, dtype: Any = None) -> None:
        self._declared = None if dtype is None else as_dtype(dtype)
        self._type = None  # type: ignore[assignment]
        self._ref = self._end = 0
        self._position = TPosition.GM
        self._notes = None

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point at `buffer`. As on the chip, `buffer_size` only answers `get_size`: the array's end is the bound."""
        if not isinstance(buffer, GlobalAddress):
            raise Fault(
                "dtype",
                f"set_global_buffer needs a GlobalAddress, not {type(buffer).__name__}; pass the array to the launch",
            )
        dtype = getattr(self, "_declared", None) or buffer.dtype
        size = 0 if buffer_size is None else whole_number(buffer_size, "buffer_size")
        self._type = operand(Space.GM, dtype)
        self._ref = buffer._ref
        self._end = buffer._ref + (size * dtype.bits + 7) // 8

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        return GlobalAddress(self.dtype, self._ref) + offset

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """With CACHE_MODE_DISABLE, this tensor and the views taken after bypass L2."""
        place = operand_type(self, "the tensor")
        skips = mode == CacheMode.CACHE_MODE_DISABLE
        self._type = operand(
            Space.GM,
            place.dtype,
            skips if rw_mode & CacheRwMode.READ else place.read_skips_l2,
            skips if rw_mode & CacheRwMode.WRITE else place.write_skips_l2,
        )


class LocalTensor(Tensor):
    """A view of on-chip memory. `addr` is in bytes and `tile_size` in elements; size 0 reaches to the memory's end."""

    __slots__ = ()

    def __init__(
        self, dtype: Any = None, pos: TPosition | None = TPosition.VECIN, addr: int = 0, tile_size: int = 0
    ) -> None:
        self._position = TPosition.VECIN if pos is None else pos
        self._notes = None
        if dtype is None:
            self._type = None  # type: ignore[assignment]
            self._ref = self._end = 0
            return
        dtype = as_dtype(dtype)
        space = space_of(self._position)
        if space is Space.GM:
            raise Fault("dtype", "a LocalTensor cannot be in GM; use a GlobalTensor")
        size = (whole_number(tile_size, "tile_size") * dtype.bits + 7) // 8
        core = current()
        self._position = TPosition(self._position)
        self._type = operand(space, dtype)
        blocks = -(-size // BLOCK_BYTES) * BLOCK_BYTES
        label = f"LocalTensor {self._position.name}"
        start = whole_number(addr, "addr")
        self._ref = core.sink.reserve(space, start, blocks or None, label, core.site())
        if blocks and start + blocks > core.static_tops.get(space, 0):
            core.static_tops[space] = start + blocks
        self._end = self._ref + size

    def get_length(self) -> int:
        """Its length in bytes."""
        return max(0, self._end - self._ref)

    def set_size(self, size: int) -> None:
        self.set_buffer_len(whole_number(size, "size") * self.dtype.bits // 8)

    def set_buffer_len(self, data_len: int) -> None:
        self._end = self._ref + whole_number(data_len, "data_len")

    def get_position(self) -> TPosition:
        return self._position

    def get_phy_addr(self, offset: int = 0) -> int:
        return record.address_of(self[offset]._ref)

    def get_user_tag(self) -> int:
        return self._note("tag") or 0

    def set_user_tag(self, tag: int = 0) -> None:
        self._notes = {**(self._notes or {}), "tag": tag}

    def set_addr(self, address: LocalTensor) -> None:
        """Point at another tensor's bytes, keeping this tensor's type."""
        self.set_addr_with_offset(address, 0)

    def print(self, data_len: int | None = None) -> None:
        """Print the first `data_len` elements. It costs no time."""
        values = np.frombuffer(self._contents(), self.dtype.numpy)[:data_len]
        print(" ".join(map(str, values)))

    def to_file(self, file_name: str) -> None:
        with replacing(file_name) as file:
            file.write(self._contents())

    def _contents(self) -> bytes:
        core = current()
        core.flush()
        return core.sink.peek(operand_type(self, "the tensor").space, self._ref, self.get_length())

    def set_addr_with_offset(self, src: LocalTensor, offset: int) -> None:
        """Point at `offset` of `src`'s elements into `src`, keeping this tensor's type."""
        view = src[offset]
        self._become(view if self._type is None else view.reinterpret_cast(self.dtype))


def local_view(place: OperandType, ref: int, size: int, position: TPosition) -> LocalTensor:
    """A tensor over `size` bytes that are already reserved."""
    view = _new(LocalTensor)
    view._type = place
    view._ref = ref
    view._end = ref + size
    view._position = position
    view._notes = None
    return view
