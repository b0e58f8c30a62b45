"""Tensors: typed views of an allocation. They hold an address, never data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ascemu.isa import record
from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.isa.plan import TYPES_IN, OperandType, operand
from ascemu.isa.scalars import Overflowed, Unsigned32
from ascemu.lang import inspection
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import CacheMode, CacheRwMode, TPosition, space_of
from ascemu.lang.integers import Int32, UInt32, UInt64, whole_number
from ascemu.lang.shapes import ShapeInfo

__all__ = ["GlobalAddress", "GlobalTensor", "LocalTensor"]

_INT32_LIMIT = 1 << 31
_SMALL_OFFSETS = (1 << 30) - 1  # Python compares integers of one digit quickest
_ADDRESS_LIMIT = 1 << 43
_IN_GM, _GM_POSITION = TYPES_IN[Space.GM], TPosition.GM
_new = object.__new__


def _byte_offset(elements: Any, kind: OperandType) -> int:
    """The general case of turning an element offset into bytes."""
    if type(elements) is np.int64 and kind.itemsize and 0 <= (size := int(elements) * kind.itemsize) < _ADDRESS_LIMIT:
        return size
    if isinstance(elements, Overflowed):
        mend = "compute it in 64 bits from the start, as in asc.int64(row) * stride"
        raise Fault("int-overflow", f"this offset is {elements} on the chip, because {elements.cause}; {mend}")
    count = whole_number(elements, "a tensor's offset")
    bits = count * kind.dtype.bits
    if abs(bits) >> 3 >= _ADDRESS_LIMIT:
        raise Fault("out-of-bounds", f"an offset of {count} elements is beyond any memory")
    if bits & 7:
        raise Fault("misaligned", f"an offset of {count} {kind.dtype.name} elements is not a whole number of bytes")
    if not -_INT32_LIMIT <= count < _INT32_LIMIT and not isinstance(elements, np.int64 | np.uint64 | Unsigned32):
        wrapped = (count + _INT32_LIMIT) % (2 * _INT32_LIMIT) - _INT32_LIMIT
        current().warn(
            "int-overflow",
            f"the offset {count} does not fit the 32 bits of a kernel's int, where it would wrap to {wrapped}; "
            "compute it in 64 bits, as in asc.int64(row) * stride",
        )
    return bits >> 3


@api(task=Task.TENSORS)
class GlobalAddress:
    """A pointer into GM: what a kernel receives for an array. `address + n` is n elements further on."""

    __slots__ = ("_pointee", "_ref", "_shape")

    def __init__(self, dtype: DType, ref: int, shape: tuple[int, ...] | None = None) -> None:
        self._shape = shape  # the array's, for tensor lists, whose descriptors carry it
        self._pointee = _IN_GM[dtype]
        self._ref = ref

    @property
    def dtype(self) -> DType:
        return self._pointee.dtype

    def __add__(self, offset: int) -> GlobalAddress:
        return GlobalAddress(self._pointee.dtype, self._ref + _byte_offset(offset, self._pointee))

    __radd__ = __add__

    def __sub__(self, offset: int) -> GlobalAddress:
        return GlobalAddress(self.dtype, self._ref - _byte_offset(offset, self._pointee))

    @api()
    def reinterpret_cast(self, dtype: DType) -> GlobalAddress:
        """The same address as a pointer to another type."""
        return GlobalAddress(as_dtype(dtype), self._ref)

    def __repr__(self) -> str:
        return f"GlobalAddress({self.dtype.name}, {record.address_of(self._ref):#x})"


class Tensor:
    """What LocalTensor and GlobalTensor share.

    `_type` is its memory and element type, or None until it has memory. `_ref` is a reference to its first byte: an
    address, with the allocation that bounds it (see `isa.record`). `_end` is the reference one past its last byte.
    `_notes` holds what few tensors have: a shape, a user tag.
    """

    __slots__ = ("_end", "_notes", "_position", "_ref", "_type")
    _type: OperandType
    _ref: int
    _end: int
    _position: TPosition
    _notes: dict[str, Any] | None

    def __getitem__(self, index: int | slice) -> Self:
        """`t[n:]` and `t[n]` are both the view that starts n elements in."""
        start: Any = index.start if type(index) is slice and index.stop is index.step is None else index
        view = _new(type(self))
        kind = view._type = self._type
        if type(start) is int and start >= 0 and start < _SMALL_OFFSETS and kind is not None and kind.itemsize > 0:
            view._ref = self._ref + start * kind.itemsize
        elif type(start) is slice:
            raise Fault("dtype", "a tensor slice takes a start only, as in t[n:]; give the length to the operation")
        else:
            start = 0 if start is None and index is not None else start
            view._ref = self._ref + _byte_offset(start, operand_type(self, "the tensor"))
        view._end = self._end
        view._position = self._position
        view._notes = None
        return view

    def __setitem__(self, index: Any, value: Any) -> None:
        raise Fault("dtype", "t[n] is a view, not an element; write one with t.set_value(n, value)")

    def __iter__(self) -> NoReturn:
        raise Fault("dtype", "a tensor cannot be iterated; read its elements with get_value")

    def __call__(self, index: int) -> Any:
        return load_element(self, index, cached=True)

    @property
    def dtype(self) -> DType:
        return (self._type or operand_type(self, "the tensor")).dtype

    @api(cpp="ReinterpretCast", template=("dtype",))
    def reinterpret_cast(self, dtype: DType) -> Self:
        """The same bytes as another type."""
        view = self[0]
        kind = self._type
        view._type = operand(kind.space, as_dtype(dtype), kind.read_skips_l2, kind.write_skips_l2)
        return view

    @api(cpp="GetSize")
    def get_size(self) -> int:
        """Its length in elements."""
        return max(0, self._end - self._ref) * 8 // self.dtype.bits

    @api(cpp="GetShapeInfo")
    def get_shape_info(self) -> ShapeInfo:
        """The shape that was set, or else its length as one axis."""
        return self._note("shape") or ShapeInfo((self.get_size(),))

    @api(cpp="SetShapeInfo")
    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        """Attach a shape. It travels through a queue, but not to a view."""
        self._notes = {**(self._notes or {}), "shape": shape_info}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.get_shape_info()._shape

    def numpy(self, shape: int | tuple[int, ...] | None = None, layout: str = "ND") -> NDArray[Any]:
        """A copy of its values at this point of the program, for debugging. It costs no cycles.

        A `layout` of "NZ", "ZZ", "ZN" or "NN" decodes the cube's fractals into a matrix of `shape`.
        """
        return inspection.values(self, shape, layout)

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

    def __str__(self) -> str:
        return inspection.described(self) if self._type is not None and isinstance(current(), Core) else repr(self)

    if TYPE_CHECKING:  # at run time `@api` adds these
        ReinterpretCast = reinterpret_cast
        GetSize = get_size
        GetShapeInfo = get_shape_info
        SetShapeInfo = set_shape_info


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
        return element.dtype.scalar(0)  # a cube core running vector-side code
    core.flush()
    return element._type.dtype.scalar(core.sink.load(element._type, element._ref, cached, core.site()) >> shift)


def store_element(tensor: Tensor, index: int, value: Any, cached: bool) -> None:
    core = current()
    element, shift = _element(tensor, index)
    kind = element._type
    bits = kind.dtype.encode(value)
    if kind.dtype.bits < 8 and (kind.space is Space.GM or core.launch.vectors):
        core.flush()
        others = core.sink.peek(kind.space, element._ref, 1)[0] & ~((1 << kind.dtype.bits) - 1 << shift)
        bits = others | bits << shift
    core.issue(scalar.STORE, (cached,), element, immediate=bits)
    if kind.space is Space.GM:
        core.flush()
        core.sink.store(kind, element._ref, bits, cached)


@api(cpp="GlobalTensor", task=Task.TENSORS, template=("dtype",))
class GlobalTensor(Tensor):
    """A view of GM. `GlobalTensor()` takes its type from the buffer; `GlobalTensor(dtype)` reinterprets the buffer."""

    __slots__ = ("_declared",)

    def __init__(self, dtype: DType | None = None) -> None:
        self._declared = None if dtype is None else as_dtype(dtype)
        self._type = None  # type: ignore[assignment]
        self._ref = self._end = 0
        self._position = _GM_POSITION
        self._notes = None

    @api(cpp="SetGlobalBuffer")
    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: int | None = None) -> None:
        """Point at `buffer`. As on the chip, `buffer_size` only answers `get_size`: the array's end is the bound."""
        if not isinstance(buffer, GlobalAddress):
            raise Fault(
                "dtype",
                f"set_global_buffer needs a GlobalAddress, not {type(buffer).__name__}; pass the array to the launch",
            )
        dtype = getattr(self, "_declared", None) or buffer._pointee.dtype
        size = 0 if buffer_size is None else whole_number(buffer_size, "buffer_size")
        self._type = _IN_GM[dtype]
        self._ref = buffer._ref
        self._end = buffer._ref + (size * dtype.bits + 7) // 8

    @api(cpp="GetValue")
    def get_value(self, offset: int) -> Any:
        """Read one element with the scalar unit, through the core's data cache."""
        return load_element(self, offset, cached=True)

    @api(cpp="SetValue")
    def set_value(self, offset: int, value: float) -> None:
        """Write one element with the scalar unit. It reaches GM when its 64-byte line of the data cache does."""
        store_element(self, offset, value, cached=True)

    @api(cpp="GetPhyAddr")
    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        """A pointer to one of its elements."""
        return GlobalAddress(self.dtype, self._ref) + offset

    @api(cpp="SetL2CacheHint", template=("rw_mode",))
    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """With CACHE_MODE_DISABLE, this tensor and the views taken after bypass L2."""
        kind = operand_type(self, "the tensor")
        skips = mode == CacheMode.CACHE_MODE_DISABLE
        self._type = operand(
            Space.GM,
            kind.dtype,
            skips if rw_mode & CacheRwMode.READ else kind.read_skips_l2,
            skips if rw_mode & CacheRwMode.WRITE else kind.write_skips_l2,
        )

    if TYPE_CHECKING:  # at run time `@api` adds these
        SetGlobalBuffer = set_global_buffer
        GetValue = get_value
        SetValue = set_value
        GetPhyAddr = get_phy_addr
        SetL2CacheHint = set_l2_cache_hint


@api(cpp="LocalTensor", task=Task.TENSORS, template=("dtype",))
class LocalTensor(Tensor):
    """A view of on-chip memory. `addr` is in bytes, a multiple of 32, and `tile_size` is in elements.

    A size of 0 reaches to the memory's end.
    """

    __slots__ = ()

    def __init__(
        self, dtype: DType | None = None, pos: TPosition | None = TPosition.VECIN, addr: int = 0, tile_size: int = 0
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
        if start % BLOCK_BYTES:
            raise Fault("misaligned", f"LocalTensor: addr is {start}, but must be a multiple of {BLOCK_BYTES} bytes")
        self._ref = core.sink.reserve(space, start, blocks or None, label, core.site())
        if blocks and start + blocks > core.static_tops.get(space, 0):
            core.static_tops[space] = start + blocks
        self._end = self._ref + size

    @api(cpp="GetValue")
    def get_value(self, index: int) -> Any:
        """Read one element with the scalar unit."""
        return load_element(self, index, cached=True)

    @api(cpp="SetValue")
    def set_value(self, index: int, value: float) -> None:
        """Write one element with the scalar unit."""
        store_element(self, index, value, cached=True)

    @api(cpp="GetLength")
    def get_length(self) -> UInt32:
        """Its length in bytes."""
        return max(0, self._end - self._ref)

    @api(cpp="SetSize")
    def set_size(self, size: int) -> None:
        """Set what `get_size` answers. The buffer's end is still the bound."""
        self.set_buffer_len(whole_number(size, "size") * self.dtype.bits // 8)

    @api(cpp="SetBufferLen")
    def set_buffer_len(self, data_len: int) -> None:
        """`set_size` in bytes."""
        self._end = self._ref + whole_number(data_len, "data_len")

    @api(cpp="GetPosition")
    def get_position(self) -> TPosition:
        """The position that it was allocated at."""
        return self._position

    @api(cpp="GetPhyAddr")
    def get_phy_addr(self, offset: int = 0) -> UInt64:
        """The address of one of its elements, in bytes from the start of its memory."""
        return record.address_of(self[offset]._ref)

    @api(cpp="GetUserTag")
    def get_user_tag(self) -> Int32:
        """What `set_user_tag` gave it, or 0."""
        return self._note("tag") or 0

    @api(cpp="SetUserTag")
    def set_user_tag(self, tag: int = 0) -> None:
        """Attach a number, which travels through a queue."""
        self._notes = {**(self._notes or {}), "tag": tag}

    @api(cpp="SetAddr")
    def set_addr(self, address: LocalTensor) -> None:
        """Point at another tensor's bytes, keeping this tensor's type."""
        self.set_addr_with_offset(address, 0)

    @api(cpp="Print")
    def print(self, data_len: int | None = None) -> None:
        """Print the core, the line and the first `data_len` elements. It costs no cycles."""
        length = inspection.length_of(self)
        count = length if data_len is None else min(length, max(0, whole_number(data_len, "data_len")))
        print(inspection.described(self, count))

    @api(cpp="ToFile")
    def to_file(self, file_name: str) -> None:
        """Save its bytes as a raw file, at no cost in cycles. Later cores save `t.bin` as `t.AIV1.bin` and so on."""
        inspection.save(self, file_name)

    @api(cpp="SetAddrWithOffset", template=("T",))
    def set_addr_with_offset(self, src: LocalTensor, offset: int) -> None:
        """Point at `offset` of `src`'s elements into `src`, keeping this tensor's type."""
        view = src[offset]
        self._become(view if self._type is None else view.reinterpret_cast(self.dtype))

    if TYPE_CHECKING:  # at run time `@api` adds these
        GetValue = get_value
        SetValue = set_value
        GetLength = get_length
        SetSize = set_size
        SetBufferLen = set_buffer_len
        GetPosition = get_position
        GetPhyAddr = get_phy_addr
        GetUserTag = get_user_tag
        SetUserTag = set_user_tag
        SetAddr = set_addr
        Print = print
        ToFile = to_file
        SetAddrWithOffset = set_addr_with_offset


def local_view(kind: OperandType, ref: int, size: int, position: TPosition) -> LocalTensor:
    """A tensor over `size` bytes that are already reserved."""
    view = _new(LocalTensor)
    view._type = kind
    view._ref = ref
    view._end = ref + size
    view._position = position
    view._notes = None
    return view
