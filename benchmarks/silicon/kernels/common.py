"""What the kernels have in common."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import ascemu
from ascemu import asc
from ascemu.report import Report

MOST_INSTRUCTIONS = 20_000_000  # a longer kernel is scaled from a shorter run
MOST_SCALAR_ELEMENTS = 40_000  # likewise, of elements that pass through the scalar unit
DTYPES = {"fp16": asc.float16, "bf16": asc.bfloat16, "fp32": asc.float32, "int8": asc.int8, "int32": asc.int32}


class Launched(NamedTuple):
    report: Report
    scale: float = 1  # how many times this run's work the measured kernel does


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return ceil_div(count, size) * size


def pieces(start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and length of each piece of a range, the last one shorter."""
    return ((first, min(size, end - first)) for first in range(start, end, size))


def share(count: int, parts: int, index: int) -> range:
    """One of `parts` contiguous shares, the first ones longer by one."""
    each, extra = divmod(count, parts)
    return range(index * each + min(index, extra), (index + 1) * each + min(index + 1, extra))


def array(elements: int, dtype: Any = asc.float16) -> Any:
    return ascemu.placeholder((elements,), dtype)


def gm(address: asc.GlobalAddress, skip_l2: bool = False) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    if skip_l2:
        tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    return tensor


def ub(address: int, dtype: Any = asc.float16) -> asc.LocalTensor:
    return asc.LocalTensor(dtype, asc.TPosition.VECCALC, address)


def handshake(event: asc.HardEvent, event_id: int = 0) -> None:
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


def queue(pipe: asc.TPipe, position: asc.TPosition, buffers: int, size: int, depth: int = 1) -> asc.TQue:
    made = asc.TQue(position, depth)
    pipe.init_buffer(made, buffers, size)
    return made


def scratch(pipe: asc.TPipe, elements: int, dtype: Any) -> asc.LocalTensor:
    buffer = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(buffer, len=elements * dtype.sizeof())
    return buffer.get(dtype)


def load_rows(dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int, row_bytes: int, gap: int = 0) -> None:
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, row_bytes, gap, 0), asc.DataCopyPadExtParams())


def load_through(inputs: asc.TQue, source: asc.GlobalTensor, count: int) -> None:
    local = inputs.alloc_tensor(source.dtype)
    load_rows(local, source, 1, count * source.dtype.sizeof())
    inputs.enque(local)


def store_from(results: asc.TQue, target: asc.GlobalTensor, count: int) -> None:
    local = results.deque(target.dtype)
    asc.data_copy_pad(target, local, asc.DataCopyExtParams(1, count * target.dtype.sizeof()))
    results.free_tensor(local)


def read_tiling(address: asc.GlobalAddress, lines: int = 1) -> None:
    """The scalar unit reads an int32 structure that fills this many lines of its cache."""
    for field in range(0, 16 * lines, 16):
        gm(address).get_value(field)


def load_as_nz(dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int, columns: int, pitch: int) -> None:
    asc.data_copy(dst, src, asc.Nd2NzParams(1, rows, columns, 0, pitch, round_up(rows, 16), 1, 0))


class PingPong:
    """The four flags that order the load, the compute and the store of alternating sets of UB buffers."""

    def __init__(self, sets: int, tiles: int) -> None:
        self._sets, self._tiles = sets, tiles

    def before_load(self, tile: int) -> None:
        if tile >= self._sets:
            asc.wait_flag(asc.HardEvent.V_MTE2, tile % self._sets)

    def before_compute(self, tile: int) -> None:
        handshake(asc.HardEvent.MTE2_V, tile % self._sets)
        if tile >= self._sets:
            asc.wait_flag(asc.HardEvent.MTE3_V, tile % self._sets)

    def before_store(self, tile: int) -> None:
        if tile + self._sets < self._tiles:
            asc.set_flag(asc.HardEvent.V_MTE2, tile % self._sets)
        handshake(asc.HardEvent.V_MTE3, tile % self._sets)

    def after_store(self, tile: int) -> None:
        if tile + self._sets < self._tiles:
            asc.set_flag(asc.HardEvent.MTE3_V, tile % self._sets)
