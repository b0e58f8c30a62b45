"""TBuf: on-chip memory that a TPipe gives out with no flags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

from ascemu.isa.dtypes import DType, as_dtype
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.plan import TYPES_IN
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core
from ascemu.lang.enums import HardEvent, TPosition, space_of
from ascemu.lang.events import EventIds
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.shapes import ShapeInfo
from ascemu.lang.tensor import LocalTensor, local_view

__all__ = ["TBuf"]

Extent = tuple[int, int]  # a buffer's reference and its size in bytes
EventPools = Callable[[HardEvent], EventIds]


@api(cpp="TBuf", task=Task.QUEUES, template=("pos",))
class TBuf:
    """A scratch buffer. It has no flags, so only the kernel or auto-sync orders its accesses."""

    def __init__(self, pos: TPosition = TPosition.VECCALC) -> None:
        self._types = TYPES_IN[space_of(pos)]
        self._position = pos if type(pos) is TPosition else TPosition(pos)
        self._ref = self._size = -1

    @property
    def _name(self) -> str:
        return f"TBuf {self._position._name_}"

    def _attach(self, core: Core, events: EventPools, extents: Sequence[Extent]) -> None:
        self._ref, self._size = extents[0]

    def _detach(self) -> None:
        """Its tensors stay usable, as on the chip."""

    def snapshot(self) -> tuple[Any, ...]:
        """All that its calls read."""
        return self._position, self._ref, self._size

    def _view(self, dtype: DType, offset: int, size: int | None) -> LocalTensor:
        if self._size < 0:
            raise Fault("queue", f"this {self._name} has no memory; call init_buffer first")
        size = self._size if size is None else size
        if offset < 0 or size < 0 or offset + size > self._size:
            raise Fault(
                "out-of-bounds",
                f"bytes {offset}..{offset + size} were asked of a {self._name} of {self._size} bytes; ask for fewer "
                "elements, or give init_buffer more bytes",
            )
        return local_view(self._types[dtype], self._ref + offset, size, self._position)

    @api(cpp="Get", template=("dtype",))
    def get(self, dtype: DType, len: int | None = None, shape: Sequence[int] | None = None) -> LocalTensor:
        """The buffer as a tensor of `len` elements, which must fit, or all of it."""
        view = self._view(dtype, 0, None if len is None else whole_number(len, "len") * as_dtype(dtype).bits // 8)
        if shape is not None:
            view.set_shape_info(ShapeInfo(shape))
        return view

    @overload
    def get_with_offset(self, size: int, buf_offset: int, dtype: DType) -> LocalTensor: ...
    @overload
    def get_with_offset(self, dtype: DType, size: int, buf_offset: int) -> LocalTensor: ...
    @api(cpp="GetWithOffset", template=("dtype",))
    def get_with_offset(self, *args: Any, **named: Any) -> LocalTensor:
        """`size` elements, which must fit, starting `buf_offset` bytes in, which must be a multiple of 32."""
        given = bind(TBuf.get_with_offset, args, named, skip=1)
        offset, dtype = whole_number(given["buf_offset"], "buf_offset"), as_dtype(given["dtype"])
        if offset % BLOCK_BYTES:
            raise Fault("misaligned", f"buf_offset is {offset}, but must be a multiple of {BLOCK_BYTES} bytes")
        return self._view(dtype, offset, whole_number(given["size"], "size") * dtype.bits // 8)

    @api(cpp="GetBufferByByte", template=("dtype",))
    def get_buffer_by_byte(self, offset: int, dtype: DType) -> LocalTensor:
        """The rest of the buffer from `offset` bytes in."""
        offset = whole_number(offset, "offset")
        return self._view(dtype, offset, self._size - offset)

    @api(cpp="AllocTensor", template=("dtype",))
    def alloc_tensor(self, dtype: DType) -> LocalTensor:
        """The whole buffer. As in C++, a TBuf has a queue's calls, but they order nothing."""
        return self.get(dtype)

    @api(cpp="DeQue", template=("dtype",))
    def deque(self, dtype: DType) -> LocalTensor:
        """The whole buffer."""
        return self.get(dtype)

    @api(cpp="EnQue", template=("T",), no_ops=("tensor",))
    def enque(self, tensor: LocalTensor) -> bool:
        """A no-op, as on the chip."""
        return True

    @api(cpp="FreeTensor", template=("T",), no_ops=("tensor",))
    def free_tensor(self, tensor: LocalTensor) -> None:
        """A no-op, as on the chip."""

    if TYPE_CHECKING:  # at run time `@api` adds these
        Get = get
        GetWithOffset = get_with_offset
        GetBufferByByte = get_buffer_by_byte
        AllocTensor = alloc_tensor
        DeQue = deque
        EnQue = enque
        FreeTensor = free_tensor
