"""Kernels of the vector core."""

from collections.abc import Sequence

from ascemu import asc
from benchmarks.silicon.kernels.common import (
    DTYPES,
    MOST_INSTRUCTIONS,
    Launched,
    PingPong,
    array,
    ceil_div,
    gm,
    load_through,
    pieces,
    queue,
    read_tiling,
    round_up,
    scratch,
    share,
    store_from,
    ub,
)

__all__ = [
    "add_loop",
    "empty",
    "expand_rows",
    "flagged_add",
    "greater",
    "instruction_loop",
    "queued_elementwise",
    "row_softmax",
    "row_sum",
]

Address = asc.GlobalAddress
VECIN, VECOUT = asc.TPosition.VECIN, asc.TPosition.VECOUT
vector_kernel = asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
_SHORT_RUN_TILES = 8


def empty(cores: int) -> Launched:
    @vector_kernel
    def kernel() -> None:
        pass

    return Launched(kernel[cores]())


def flagged_add(
    rows: int, columns: int, cores: int, tile: int, buffers: Sequence[Sequence[int]], bypass: bool, scalar: bool
) -> Launched:
    """z = x + y with flags by hand. `buffers` holds the UB addresses of each set's x, y and z."""
    scale = 1.0
    if scalar and 4 * rows * columns > MOST_INSTRUCTIONS:
        fewer = min(rows, cores * ceil_div(_SHORT_RUN_TILES * tile, columns))
        scale, rows = rows / fewer, fewer

    @vector_kernel
    def kernel(x_address: Address, y_address: Address, z_address: Address) -> None:
        x, y, z = gm(x_address, bypass), gm(y_address, bypass), gm(z_address)
        sets = [[ub(address) for address in each] for each in buffers]
        mine = share(rows, cores, asc.get_block_idx())
        tiles = list(pieces(mine.start * columns, mine.stop * columns, tile))
        flags = PingPong(len(sets), len(tiles))
        for index, (first, count) in enumerate(tiles):
            x_local, y_local, z_local = sets[index % len(sets)]
            flags.before_load(index)
            asc.data_copy(x_local, x[first], count)
            asc.data_copy(y_local, y[first], count)
            flags.before_compute(index)
            if scalar:
                for element in range(count):
                    left = x_local.get_value(element).cast(asc.float32)
                    right = y_local.get_value(element).cast(asc.float32)
                    z_local.set_value(element, (left + right).cast(asc.float16))
            else:
                asc.add(z_local, x_local, y_local, count)
            flags.before_store(index)
            asc.data_copy(z[first], z_local, count)
            flags.after_store(index)

    return Launched(kernel[cores](*(array(rows * columns) for _ in "xyz")), scale)


def add_loop(calls: int, repeats: int, addresses: Sequence[int], src0_strides: Sequence[int]) -> Launched:
    """One fp32 Add again and again. `addresses` are those of dst, src0 and src1."""

    @vector_kernel
    def kernel() -> None:
        dst, src0, src1 = (ub(address, asc.float32) for address in addresses)
        strides = asc.BinaryRepeatParams(src0_blk_stride=src0_strides[0], src0_rep_stride=src0_strides[1])
        for _ in range(calls):
            asc.add(dst, src0, src1, 64, repeats, strides)

    return Launched(kernel[1]())


def instruction_loop(operations: Sequence[str], sources: int, calls: int, elements: int) -> Launched:
    """Count-form calls in a tight loop: the first reads the inputs, and the others work in place on its result."""

    @vector_kernel
    def kernel(inputs: Address, output: Address) -> None:
        pipe = asc.TPipe()
        queues = [queue(pipe, VECIN, 1, 2 * elements) for _ in range(sources)]
        results = queue(pipe, VECOUT, 1, 2 * elements)
        for index, each in enumerate(queues):
            local = each.alloc_tensor(asc.float16)
            asc.data_copy(local, gm(inputs)[index * elements], elements)
            each.enque(local)
        operands, z = [each.deque(asc.float16) for each in queues], results.alloc_tensor(asc.float16)
        first, *others = (getattr(asc, name) for name in operations)
        for _ in range(calls):
            first(z, *operands, elements)
            for operation in others:
                operation(z, z, elements)
        results.enque(z)
        asc.data_copy(gm(output), results.deque(asc.float16), elements)
        for each, local in zip([*queues, results], [*operands, z], strict=True):
            each.free_tensor(local)

    return Launched(kernel[1](array(sources * elements), array(elements)))


def queued_elementwise(
    elements: int, cores: int, tile: int, tiles_a_core: int, operation: str, inputs: int
) -> Launched:
    """The standard copy-in, compute, copy-out loop. More than two inputs are folded through a temporary."""

    @vector_kernel
    def kernel(tiling: Address, output: Address, packed: Address) -> None:
        read_tiling(tiling)
        pipe, apply = asc.TPipe(), getattr(asc, operation)
        queues = [queue(pipe, VECIN, 2, 2 * tile) for _ in range(inputs)]
        partial = scratch(pipe, tile, asc.float16) if inputs > 2 else ub(0)
        results = queue(pipe, VECOUT, 2, 2 * tile)
        start = asc.get_block_idx() * tiles_a_core * tile
        for first, count in pieces(start, min(elements, start + tiles_a_core * tile), tile):
            for index, each in enumerate(queues):
                load_through(each, gm(packed)[index * elements + first], count)

            operands, z = [each.deque(asc.float16) for each in queues], results.alloc_tensor(asc.float16)
            so_far = operands[0]
            for local in operands[1:-1]:
                apply(partial, so_far, local, count)
                so_far = partial
            apply(z, so_far, *operands[1:][-1:], count)
            results.enque(z)
            for each, local in zip(queues, operands, strict=True):
                each.free_tensor(local)

            store_from(results, gm(output)[first], count)

    return Launched(kernel[cores](array(8, asc.int32), array(elements), array(inputs * elements)))


def greater(elements: int, dtype: str, cores: int, tile: int) -> Launched:
    """x > y as bytes: Compare, then Select between ones and zeros, then Cast. Other types are widened first."""
    kind = DTYPES[dtype]
    wide = {"bf16": asc.float32, "int8": asc.float16}.get(dtype, kind)

    @vector_kernel
    def kernel(x: Address, y: Address, z: Address, tiling: Address) -> None:
        read_tiling(tiling, lines=2)
        pipe = asc.TPipe()
        inputs = [queue(pipe, VECIN, 2, tile * kind.sizeof(), depth=2) for _ in "xy"]
        results, bits = queue(pipe, VECOUT, 2, tile, depth=2), scratch(pipe, tile // 8, asc.uint8)
        chosen, zeros, ones = (scratch(pipe, tile, asc.float16) for _ in range(3))
        widened = [scratch(pipe, tile, wide) for _ in "xy"]
        asc.duplicate(zeros, 0, tile)
        asc.duplicate(ones, 1, tile)
        mine = share(ceil_div(elements, 256), cores, asc.get_block_idx())
        for first, count in pieces(256 * mine.start, min(elements, 256 * mine.stop), tile):
            for through, source in zip(inputs, (x, y), strict=True):
                load_through(through, gm(source)[first], count)
            operands = loaded = [through.deque(kind) for through in inputs]
            lanes, result = round_up(count, 256), results.alloc_tensor(asc.uint8)
            if wide is not kind:
                operands = widened
                for target, narrow in zip(widened, loaded, strict=True):
                    asc.cast(target, narrow, asc.RoundMode.CAST_NONE, lanes)
            left, right = operands
            asc.compare(bits, left, right, asc.CMPMODE.EQ if kind is asc.int32 else asc.CMPMODE.GT, lanes)
            asc.select(chosen, bits, ones, zeros, asc.SelMode.VSEL_TENSOR_TENSOR_MODE, lanes)
            asc.cast(result, chosen, asc.RoundMode.CAST_NONE, lanes)
            results.enque(result)
            for through, local in zip(inputs, loaded, strict=True):
                through.free_tensor(local)
            store_from(results, gm(z)[first], count)

    arrays = array(elements, kind), array(elements, kind), array(elements, asc.uint8), array(32, asc.int32)
    return Launched(kernel[cores](*arrays))


def expand_rows(rows: int, columns: int, cores: int) -> Launched:
    """Each value is loaded on its own, read by the scalar unit, and spread over a row."""

    @vector_kernel
    def kernel(x: Address, y: Address, tiling: Address) -> None:
        read_tiling(tiling)
        pipe = asc.TPipe()
        inputs, results = queue(pipe, VECIN, 2, 32), queue(pipe, VECOUT, 2, 2 * columns)
        for row in share(rows, cores, asc.get_block_idx()):
            local, spread = _load_row(inputs, gm(x)[row], 1), results.alloc_tensor(asc.float16)
            asc.duplicate(spread, local.get_value(0), columns)
            results.enque(spread)
            inputs.free_tensor(local)
            store_from(results, gm(y)[row * columns], columns)

    return Launched(kernel[cores](array(rows), array(rows * columns), array(8, asc.int32)))


def _my_rows(rows: int, blocks: int) -> range:
    each = ceil_div(rows, blocks)
    return range(asc.get_block_idx() * each, min(rows, (asc.get_block_idx() + 1) * each))


def _load_row(rows: asc.TQue, x: asc.GlobalTensor, columns: int) -> asc.LocalTensor:
    load_through(rows, x, columns)
    return rows.deque(asc.float16)


def row_sum(rows: int, columns: int, blocks: int) -> Launched:
    """One row at a time, with one two-byte store for each."""

    @vector_kernel
    def kernel(x: Address, y: Address, tiling: Address) -> None:
        read_tiling(tiling)
        pipe = asc.TPipe()
        inputs, results = queue(pipe, VECIN, 2, 2 * columns), queue(pipe, VECOUT, 2, 32)
        work = scratch(pipe, columns, asc.float16)
        for row in _my_rows(rows, blocks):
            local, total = _load_row(inputs, gm(x)[row * columns], columns), results.alloc_tensor(asc.float16)
            asc.reduce_sum(total, local, work, columns)
            results.enque(total)
            inputs.free_tensor(local)
            store_from(results, gm(y)[row], 1)

    return Launched(kernel[blocks](array(rows * columns), array(rows), array(8, asc.int32)))


def row_softmax(rows: int, columns: int, blocks: int) -> Launched:
    """One row at a time in fp32, with the maximum and the sum passing through the scalar unit."""

    @vector_kernel
    def kernel(x: Address, y: Address, tiling: Address) -> None:
        read_tiling(tiling)
        pipe = asc.TPipe()
        inputs, results = queue(pipe, VECIN, 2, 2 * columns), queue(pipe, VECOUT, 2, 2 * columns)
        wide, work, reduced = (scratch(pipe, max(columns, 64), asc.float32) for _ in range(3))
        for row in _my_rows(rows, blocks):
            local = _load_row(inputs, gm(x)[row * columns], columns)
            asc.cast(wide, local, asc.RoundMode.CAST_NONE, columns)
            inputs.free_tensor(local)
            asc.reduce_max(reduced, wide, work, columns)
            asc.adds(wide, wide, -reduced.get_value(0), columns)
            asc.exp(wide, wide, columns)
            asc.reduce_sum(reduced, wide, work, columns)
            asc.muls(wide, wide, 1 / reduced.get_value(0), columns)
            result = results.alloc_tensor(asc.float16)
            asc.cast(result, wide, asc.RoundMode.CAST_RINT, columns)
            asc.data_copy_pad(gm(y)[row * columns], result, asc.DataCopyExtParams(1, 2 * columns))
            results.free_tensor(result)

    return Launched(kernel[blocks](array(rows * columns), array(rows * columns), array(8, asc.int32)))
