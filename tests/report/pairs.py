"""Slow kernels that each have one cause, and their mended twins. A comment marks the line of each cause."""

import numpy as np

import ascemu
from ascemu import asc
from tests.support import Event, Position, gm, sync, ub

CORES = 48
F32 = asc.float32


def launch(kernel, elements, *arguments, blocks=CORES, **device):
    arrays = [ascemu.placeholder(elements, np.float32) for _ in range(2)]
    with ascemu.Device(**{"l2": "warm", "values": False, "assume_value": 1} | device):
        return kernel[blocks](*arrays, *arguments)


def queues(buffers, tile):
    pipe, loads, stores = asc.TPipe(), asc.TQue(Position.VECIN, 1), asc.TQue(Position.VECOUT, 1)
    pipe.init_buffer(loads, buffers, 4 * tile)  # one buffer
    pipe.init_buffer(stores, buffers, 4 * tile)
    return pipe, loads, stores


@asc.jit
def stream(x, y, share, tile, buffers, work, barrier, offset, extra):
    _, loads, stores = queues(buffers, tile)
    block = asc.get_block_idx()
    start = block * share + (extra if block else 0)
    for at in range(start, start + share + (0 if block else extra), tile):
        source = loads.alloc_tensor(F32)
        asc.data_copy(source, gm(x)[at + offset :], tile)  # load
        loads.enque(source)
        source, result = loads.deque(F32), stores.alloc_tensor(F32)
        for _ in range(work):
            asc.exp(result, source, tile)  # compute
        loads.free_tensor(source)
        stores.enque(result)
        if barrier == 2:
            asc.sync_all()  # meeting
        elif barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # needless barrier
        result = stores.deque(F32)
        asc.data_copy(gm(y)[at + offset :], result, tile)  # store
        stores.free_tensor(result)


def run_stream(total=CORES << 17, blocks=CORES, tile=8192, buffers=2, work=4, barrier=0, offset=0, extra=0, **device):
    share = (total - extra) // blocks
    return launch(stream, total + 512, share, tile, buffers, work, barrier, offset, extra, blocks=blocks, **device)


@asc.jit
def by_hand(x, y, tiles, tile, style):
    """Style 0 has barriers, 1 waits for each store at once, 2 has one buffer, and 3 is as it should be."""
    for event_id in range(2):
        asc.set_flag(Event.MTE3_MTE2, event_id)
    for index in range(tiles):
        side, at = 0 if style == 2 else index % 2, (asc.get_block_idx() * tiles + index) * tile
        buffer = asc.LocalTensor(F32, Position.VECCALC, side * 4 * tile, tile)  # static buffer
        asc.wait_flag(Event.MTE3_MTE2, side)
        asc.data_copy(buffer, gm(x)[at:], tile)
        if style == 0:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # wide barrier
        else:
            sync(Event.MTE2_V, side)
        for _ in range(8):
            asc.exp(buffer, buffer, tile)
        sync(Event.V_MTE3, side)
        asc.data_copy(gm(y)[at:], buffer, tile)
        asc.set_flag(Event.MTE3_MTE2, side)
        if style == 1:
            asc.set_flag(Event.MTE3_MTE2, 2)
            asc.wait_flag(Event.MTE3_MTE2, 2)  # needless wait
    for event_id in range(2):
        asc.wait_flag(Event.MTE3_MTE2, event_id)


def run_by_hand(style, **device):
    return launch(by_hand, CORES * 16 * 8192, 16, 8192, style, **device)


@asc.jit
def normalise(x, y, rows, width, buffers, ahead):
    pipe, loads, stores = queues(buffers, width)
    spare = asc.TBuf(Position.VECCALC)
    pipe.init_buffer(spare, 4 * width)
    first, work = asc.get_block_idx() * rows, spare.get(F32)

    def load(row):
        tile = loads.alloc_tensor(F32)
        asc.data_copy(tile, gm(x)[(first + row) * width :], width)
        loads.enque(tile)

    for row in range(ahead):
        load(row)
    for row in range(rows):
        if not ahead:
            load(row)
        tile = loads.deque(F32)
        if ahead and row + 1 < rows:
            load(row + 1)
        asc.reduce_sum(work, tile, work, width)
        total = work.get_value(0)  # get_value
        result = stores.alloc_tensor(F32)
        asc.muls(result, tile, total, width)
        loads.free_tensor(tile)
        stores.enque(result)
        result = stores.deque(F32)
        asc.data_copy(gm(y)[(first + row) * width :], result, width)
        stores.free_tensor(result)


def run_normalise(ahead, **device):
    return launch(normalise, CORES * 32 * 4096, 32, 4096, 2, ahead, **device)


@asc.jit
def add_in_ub(x, y, gap, block_stride):
    first, second, result = ub(0, 8192), ub(32768 + gap, 8192), ub(131072, 8192)
    for _ in range(200):
        if block_stride:
            asc.muls(result, first, 2.0, 64, 48, asc.UnaryRepeatParams(1, block_stride, 8, 1))  # strided
        else:
            asc.add(result, first, second, 4096)  # add


@asc.jit
def read_rows(x, y, copies, rows, columns, pitch, span):
    shape = asc.DataCopyExtParams(rows, 4 * columns, 4 * (pitch - columns), 0)
    for index in range(copies):
        at = asc.get_block_idx() * span + index * rows * pitch % span
        asc.data_copy_pad(ub(index % 2 << 16, 16384), gm(x)[at:], shape, asc.DataCopyPadExtParams())  # rows


def run_rows(rows, columns, pitch, copies=32, span=None, **device):
    span = span or copies * rows * pitch
    return launch(read_rows, CORES * span, copies, rows, columns, pitch, span, checks=False, **device)


@asc.jit
def row_by_row(x, y, rows, how):
    tile = ub(0, rows * 64)
    for _ in range(8):
        if how == "whole":
            asc.adds(tile, tile, 1.0, rows * 64)
        for row in range(rows * (how == "rows")):
            asc.adds(tile[row * 64 :], tile[row * 64 :], 1.0, 64)  # row
        for index in range(rows * 4 * (how == "elements")):
            tile.set_value(index, tile.get_value(index) + 1)  # element


@asc.jit
def each_row(x, y, rows, how: asc.ConstExpr):
    row_by_row(x, y, rows, how)


@asc.jit
def write_results(x, y, pitch):
    result = ub(0, 8)
    for _ in range(64):
        asc.data_copy(gm(y)[asc.get_block_idx() * pitch :], result, 8)  # shared line


@asc.jit
def reread(x, y, passes, tiles, tile, blocked):
    for turn in range(passes * tiles):
        index = turn // passes if blocked else turn % tiles
        asc.data_copy(ub(turn % 2 << 16, tile), gm(x)[(asc.get_block_idx() * tiles + index) * tile :], tile)  # reread


def run_reread(blocked, **device):
    return launch(reread, CORES << 21, 2, 128, 16384, blocked, checks=False, **device | {"l2": "cold"})


@asc.jit
def multiply(x, y, turns, buffers):
    pipe = asc.TPipe()
    a1, a2, b1, b2 = (asc.TQue(position, 1) for position in (Position.A1, Position.A2, Position.B1, Position.B2))
    for queue in (a1, b1):
        pipe.init_buffer(queue, buffers, 4 * 128 * 64)  # one L1 buffer
    for queue in (a2, b2):
        pipe.init_buffer(queue, 2, 4 * 128 * 64)
    sums = asc.LocalTensor(F32, Position.CO1, 0, 128 * 128)
    for turn in range(turns):
        for source, in_l1, in_l0 in ((x, a1, a2), (y, b1, b2)):
            staged = in_l1.alloc_tensor(F32)
            asc.data_copy(staged, gm(source)[(asc.get_block_idx() * turns + turn) * 8192 :], 8192)
            in_l1.enque(staged)
            staged, ready = in_l1.deque(F32), in_l0.alloc_tensor(F32)
            asc.load_data(ready, staged, asc.LoadData2DParams(0, 64, 1))
            in_l1.free_tensor(staged)
            in_l0.enque(ready)
        left, right = a2.deque(F32), b2.deque(F32)
        asc.mmad(sums, left, right, asc.MmadParams(128, 128, 16, cmatrix_init_val=turn == 0))
        a2.free_tensor(left)
        b2.free_tensor(right)


@asc.jit
def gather_rows(x, y, tiles, rows, each_row):
    _, loads, stores = queues(2, rows * 128)
    for index in range(asc.get_block_idx() * tiles, (asc.get_block_idx() + 1) * tiles):
        source = loads.alloc_tensor(F32)
        for row in range(rows * each_row):
            asc.data_copy(source[row * 128 :], gm(x)[(index * rows + row) * 256 :], 128)  # one row
        if not each_row:
            asc.data_copy(source, gm(x)[index * rows * 256 :], asc.DataCopyParams(rows, 16, 16, 0))
        loads.enque(source)
        source, result = loads.deque(F32), stores.alloc_tensor(F32)
        asc.abs(result, source, rows * 128)
        loads.free_tensor(source)
        stores.enque(result)
        result = stores.deque(F32)
        asc.data_copy(gm(y)[index * rows * 128 :], result, rows * 128)
        stores.free_tensor(result)


def unchecked(kernel, *arguments, **device):
    return launch(kernel, 1 << 14, *arguments, checks=False, **device)


# By cause: the advice's code, the comments that may mark its line, and a launch of the slow kernel or of its twin.
PAIRS = {
    "one buffer": ("no-overlap", ["one buffer"], lambda slow, **d: run_stream(buffers=1 if slow else 2, work=8, **d)),
    "one static buffer": ("no-overlap", ["static buffer"], lambda slow, **d: run_by_hand(2 if slow else 3, **d)),
    "needless barrier": ("needless-sync", ["needless barrier"], lambda slow, **d: run_stream(barrier=slow, **d)),
    "needless meeting": ("needless-sync", ["meeting"], lambda slow, **d: run_stream(barrier=2 * slow, **d)),
    "needless wait": ("needless-sync", ["needless wait"], lambda slow, **d: run_by_hand(1 if slow else 3, **d)),
    "wide barrier": ("no-overlap", ["wide barrier"], lambda slow, **d: run_by_hand(0 if slow else 3, **d)),
    "late load": ("no-overlap", ["get_value"], lambda slow, **d: run_normalise(int(not slow), **d)),
    "sources in one bank": (
        "bank-conflict",
        ["add"],
        lambda slow, **d: unchecked(add_in_ub, 0 if slow else 256, 0, **d),
    ),
    "even stride": ("bank-conflict", ["strided"], lambda slow, **d: unchecked(add_in_ub, 0, 16 if slow else 17, **d)),
    "short bursts": (
        "short-bursts",
        ["rows"],
        lambda slow, **d: run_rows(*(512, 8, 128) if slow else (1, 4096, 4096), **d),
    ),
    "misaligned rows": ("misaligned-bursts", ["rows"], lambda slow, **d: run_rows(32, 256, 263 if slow else 384, **d)),
    "misaligned start": (
        "misaligned-bursts",
        ["load", "store"],
        lambda slow, **d: run_stream(offset=8 * slow, work=1, **d),
    ),
    "small tiles": (
        "short-bursts",
        ["load", "store"],
        lambda slow, **d: run_stream(CORES << 15, tile=512 if slow else 8192, work=1, **d),
    ),
    "small instructions": (
        "scalar-bound",
        ["row"],
        lambda slow, **d: unchecked(each_row, 128, "rows" if slow else "whole", **d),
    ),
    "single elements": (
        "scalar-bound",
        ["element"],
        lambda slow, **d: unchecked(each_row, 32, "elements" if slow else "whole", **d),
    ),
    "one L1 buffer": (
        "no-overlap",
        ["one L1 buffer"],
        lambda slow, **d: launch(multiply, 24 << 18, 32, 2 - slow, blocks=24, **d),
    ),
    "a copy for each row": (
        "short-bursts",
        ["one row"],
        lambda slow, **d: launch(gather_rows, CORES << 17, 8, 64, slow, **d),
    ),
    "a second wave": ("unbalanced-cores", ["compute"], lambda slow, **d: run_stream(48 * 49 << 13, 48 + slow, **d)),
    "shared lines": (
        "contention",
        ["shared line"],
        lambda slow, **d: unchecked(write_results, 8 if slow else 128, **d),
    ),
    "idle cores": ("idle-cores", ["compute"], lambda slow, **d: run_stream(blocks=4 if slow else CORES, work=8, **d)),
    "uneven shares": (
        "unbalanced-cores",
        ["compute"],
        lambda slow, **d: run_stream(extra=slow * CORES * 8192, total=CORES << 16, work=8, **d),
    ),
    "many blocks": (
        "many-blocks",
        ["load", "store", "compute"],
        lambda slow, **d: run_stream(CORES << 14, *(CORES * 64, 256) if slow else (CORES, 8192), **d),
    ),
    "rereading": ("l2-misses", ["reread"], lambda slow, **d: run_reread(not slow, **d)),
}
