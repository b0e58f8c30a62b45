"""Kernels of the vector core."""

from collections.abc import Sequence

from ascemu import asc
from benchmarks.silicon.kernels.common import (
    MOST_INSTRUCTIONS,
    SCALAR_OPERATION,
    Launched,
    PingPong,
    array,
    ceil_div,
    gm,
    handshake,
    load_rows,
    pieces,
    queue,
    scratch,
    share,
    ub,
)

__all__ = [
    "add_loop",
    "empty",
    "flagged_add",
    "instruction_loop",
    "queued_elementwise",
    "row_softmax",
    "row_sum",
    "scalar_chain",
]

Address = asc.GlobalAddress
VECIN, VECOUT = asc.TPosition.VECIN, asc.TPosition.VECOUT
vector_kernel = asc.jit(kernel_type=asc.KernelType.AIV_ONLY)
_SHORT_RUN_TILES = 32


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
                    total = x_local.get_value(element) + y_local.get_value(element)
                    asc.scalar_work(3 * SCALAR_OPERATION)  # widen, add, narrow
                    z_local.set_value(element, total)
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
        operands = [ub(address, asc.float32) for address in addresses]
        strides = asc.BinaryRepeatParams(src0_blk_stride=src0_strides[0], src0_rep_stride=src0_strides[1])
        for _ in range(calls):
            asc.add(*operands, 64, repeats, strides)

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


def scalar_chain(steps: int) -> Launched:
    """Dependent multiply-adds on the scalar unit."""

    @vector_kernel
    def kernel(output: Address) -> None:
        asc.scalar_work(steps * 2 * SCALAR_OPERATION)
        result = ub(0, asc.float32)
        result.set_value(0, 1.0)
        handshake(asc.HardEvent.S_MTE3)
        asc.data_copy(gm(output), result, 8)

    return Launched(kernel[1](array(8, asc.float32)))


def queued_elementwise(
    elements: int, cores: int, tile: int, tiles_a_core: int, operation: str, inputs: int
) -> Launched:
    """The standard copy-in, compute, copy-out loop. More than two inputs are folded through a temporary."""

    @vector_kernel
    def kernel(tiling: Address, output: Address, packed: Address) -> None:
        for field in range(4):
            gm(tiling).get_value(field)
        pipe, apply = asc.TPipe(), getattr(asc, operation)
        queues = [queue(pipe, VECIN, 2, 2 * tile) for _ in range(inputs)]
        partial = scratch(pipe, tile, asc.float16) if inputs > 2 else ub(0)
        results = queue(pipe, VECOUT, 2, 2 * tile)
        start = asc.get_block_idx() * tiles_a_core * tile
        for first, count in pieces(start, min(elements, start + tiles_a_core * tile), tile):
            operands = [each.alloc_tensor(asc.float16) for each in queues]
            for index, local in enumerate(operands):
                load_rows(local, gm(packed)[index * elements + first], 1, 2 * count)
            for each, local in zip(queues, operands, strict=True):
                each.enque(local)

            operands, z = [each.deque(asc.float16) for each in queues], results.alloc_tensor(asc.float16)
            so_far = operands[0]
            for local in operands[1:-1]:
                apply(partial, so_far, local, count)
                so_far = partial
            apply(z, so_far, *operands[1:][-1:], count)
            results.enque(z)
            for each, local in zip(queues, operands, strict=True):
                each.free_tensor(local)

            asc.data_copy_pad(gm(output)[first], results.deque(asc.float16), asc.DataCopyExtParams(1, 2 * count))
            results.free_tensor(z)

    return Launched(kernel[cores](array(8, asc.int32), array(elements), array(inputs * elements)))


def _my_rows(rows: int, blocks: int) -> range:
    each = ceil_div(rows, blocks)
    return range(asc.get_block_idx() * each, min(rows, (asc.get_block_idx() + 1) * each))


def _load_row(rows: asc.TQue, x: asc.GlobalTensor, columns: int) -> asc.LocalTensor:
    local = rows.alloc_tensor(asc.float16)
    load_rows(local, x, 1, 2 * columns)
    rows.enque(local)
    return rows.deque(asc.float16)


def row_sum(rows: int, columns: int, blocks: int) -> Launched:
    """One row at a time, with one two-byte store for each."""

    @vector_kernel
    def kernel(x: Address, y: Address) -> None:
        pipe = asc.TPipe()
        inputs, results = queue(pipe, VECIN, 2, 2 * columns), queue(pipe, VECOUT, 2, 32)
        work = scratch(pipe, columns, asc.float16)
        for row in _my_rows(rows, blocks):
            local, total = _load_row(inputs, gm(x)[row * columns], columns), results.alloc_tensor(asc.float16)
            asc.reduce_sum(total, local, work, columns)
            results.enque(total)
            inputs.free_tensor(local)
            asc.data_copy_pad(gm(y)[row], results.deque(asc.float16), asc.DataCopyExtParams(1, 2))
            results.free_tensor(total)

    return Launched(kernel[blocks](array(rows * columns), array(rows)))


def row_softmax(rows: int, columns: int, blocks: int) -> Launched:
    """One row at a time in fp32, with the maximum and the sum passing through the scalar unit."""

    @vector_kernel
    def kernel(x: Address, y: Address) -> None:
        pipe = asc.TPipe()
        inputs, results = queue(pipe, VECIN, 2, 2 * columns), queue(pipe, VECOUT, 2, 2 * columns)
        wide, work, reduced = (scratch(pipe, max(columns, 64), asc.float32) for _ in range(3))
        for row in _my_rows(rows, blocks):
            local, result = _load_row(inputs, gm(x)[row * columns], columns), results.alloc_tensor(asc.float16)
            asc.cast(wide, local, asc.RoundMode.CAST_NONE, columns)
            asc.reduce_max(reduced, wide, work, columns)
            asc.adds(wide, wide, -reduced.get_value(0), columns)
            asc.exp(wide, wide, columns)
            asc.reduce_sum(reduced, wide, work, columns)
            factor = 1 / reduced.get_value(0)
            asc.scalar_work(4 * SCALAR_OPERATION)  # a guess at the division
            asc.muls(wide, wide, factor, columns)
            asc.cast(result, wide, asc.RoundMode.CAST_RINT, columns)
            asc.data_copy_pad(gm(y)[row * columns], result, asc.DataCopyExtParams(1, 2 * columns))
            inputs.free_tensor(local)
            results.free_tensor(result)

    return Launched(kernel[blocks](array(rows * columns), array(rows * columns)))
