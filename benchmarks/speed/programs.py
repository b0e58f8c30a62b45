"""Kernels that the library has no operator for."""

from collections.abc import Callable

from ascemu import asc

ROWS, COLUMNS = 8, 256
TILE = ROWS * COLUMNS
STRIP_ROWS = 2048
_TEMPORARY_BYTES = 64 << 10


def in_gm(address: asc.GlobalAddress) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def gelu(y: asc.LocalTensor, x: asc.LocalTensor, temporary: asc.LocalTensor) -> None:
    asc.adv.gelu(y, x, temporary, TILE)


def softmax(y: asc.LocalTensor, x: asc.LocalTensor, temporary: asc.LocalTensor) -> None:
    shape = asc.adv.SoftMaxShapeInfo(ROWS, COLUMNS, ROWS, COLUMNS)
    asc.adv.softmax(y, x, temporary, asc.adv.SoftMaxTiling(), shape)


@asc.jit
def by_rows(x: asc.GlobalAddress, y: asc.GlobalAddress, tiles: int, compute: Callable[..., None]) -> None:
    """Copy each tile in, call `compute` on it, and copy the result out."""
    x_gm, y_gm, pipe = in_gm(x), in_gm(y), asc.TPipe()
    x_queue, y_queue, spare = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1), asc.TBuf()
    pipe.init_buffer(x_queue, 2, 4 * TILE)
    pipe.init_buffer(y_queue, 2, 4 * TILE)
    pipe.init_buffer(spare, _TEMPORARY_BYTES)
    temporary = spare.get(asc.uint8)
    for tile in range(asc.get_block_idx(), tiles, asc.get_block_num()):
        source = x_queue.alloc_tensor(asc.float32)
        asc.data_copy(source, x_gm[tile * TILE], TILE)
        x_queue.enque(source)
        source, result = x_queue.deque(asc.float32), y_queue.alloc_tensor(asc.float32)
        compute(result, source, temporary)
        y_queue.enque(result)
        x_queue.free_tensor(source)
        result = y_queue.deque(asc.float32)
        asc.data_copy(y_gm[tile * TILE], result, TILE)
        y_queue.free_tensor(result)


def _wait_for(flag: asc.GlobalTensor, value: int) -> None:
    while flag.get_value(0) < value:
        asc.data_cache_clean_and_invalid(flag)


def _publish(flag: asc.GlobalTensor, value: int) -> None:
    flag.set_value(0, value)
    asc.data_cache_clean_and_invalid(flag)


@asc.jit(matmul_cube_only=True)
def product(a: asc.GlobalAddress, b: asc.GlobalAddress, c: asc.GlobalAddress, tiling: asc.adv.TCubeTiling) -> None:
    """c = a @ b by the Matmul library, a rectangle on each core."""
    down, across = divmod(asc.get_block_idx(), asc.ceildiv(tiling.n, tiling.single_core_n))
    row, column = down * tiling.single_core_m, across * tiling.single_core_n
    left, right, result = (asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, each.dtype) for each in (a, b, c))
    matmul = asc.adv.Matmul(left, right, result)
    asc.adv.register_matmul(asc.TPipe(), None, matmul, tiling)
    matmul.set_tensor_a(in_gm(a + row * tiling.k_a))
    matmul.set_tensor_b(in_gm(b + column))
    matmul.set_tail(min(tiling.single_core_m, tiling.m - row), min(tiling.single_core_n, tiling.n - column))
    matmul.iterate_all(in_gm(c + row * tiling.n + column))
    matmul.end()


@asc.jit
def chain(flags: asc.GlobalAddress, total: asc.GlobalAddress) -> None:
    """Each block waits for the one before, and then rewrites the same bytes."""
    block, local = asc.get_block_idx(), asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, 0, 8)
    if block:
        _wait_for(in_gm(flags)[16 * (block - 1)], 1)
    asc.data_copy(local, in_gm(total), 8)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(in_gm(total), local, 8)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    _publish(in_gm(flags)[16 * block], 1)


@asc.jit
def handshakes(flags: asc.GlobalAddress, turns: int) -> None:
    """Two cores take turns to raise a counter, and poll the other's."""
    block = asc.get_block_idx()
    mine, theirs = in_gm(flags)[16 * block], in_gm(flags)[16 * (1 - block)]
    for turn in range(1, turns + 1):
        _wait_for(theirs, turn - 1 + block)
        _publish(mine, turn)


@asc.jit
def column_strips(x: asc.GlobalAddress, y: asc.GlobalAddress, rows: int, columns: int) -> None:
    """Copy a float32 matrix in strips one block wide."""
    local, gap = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8 * STRIP_ROWS), columns // 8 - 1
    for column in range(8 * asc.get_block_idx(), columns, 8 * asc.get_block_num()):
        for row in range(0, rows, STRIP_ROWS):
            asc.data_copy(local, in_gm(x)[row * columns + column], asc.DataCopyParams(STRIP_ROWS, 1, gap, 0))
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(in_gm(y)[row * columns + column], local, asc.DataCopyParams(STRIP_ROWS, 1, 0, gap))
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
