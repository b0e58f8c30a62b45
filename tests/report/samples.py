"""Small kernels to make reports of."""

import inspect
from pathlib import Path

import numpy as np

import ascemu
from ascemu import asc

STORED = Path(__file__).parent / "data" / "report-version-1.json"


def line_of(marker):
    """The line of this file that ends in the comment `marker`."""
    lines = inspect.getsourcelines(inspect.getmodule(line_of))[0]
    (number,) = (number for number, text in enumerate(lines, 1) if text.rstrip().endswith(f"# {marker}"))
    return number


def in_gm(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def queue(pipe, position, buffers, size):
    made = asc.TQue(position, 1)
    pipe.init_buffer(made, buffers, size)  # buffer
    return made


def scratch(count):
    buffer = asc.TBuf(asc.TPosition.VECCALC)
    asc.TPipe().init_buffer(buffer, 4 * count)
    return buffer.get(asc.float32)


@asc.jit
def stream(x, y, tiles, tile, buffers, work, extra):
    pipe, x_gm, y_gm = asc.TPipe(), in_gm(x), in_gm(y)
    inward = queue(pipe, asc.TPosition.VECIN, buffers, 4 * tile)
    outward = queue(pipe, asc.TPosition.VECOUT, buffers, 4 * tile)
    for index in range(tiles + (extra if asc.get_block_idx() == 0 else 0)):
        offset = (asc.get_block_idx() * tiles + index % tiles) * tile
        source = inward.alloc_tensor(asc.float32)  # alloc
        asc.data_copy(source, x_gm[offset:], tile)  # load
        inward.enque(source)
        source, result = inward.deque(asc.float32), outward.alloc_tensor(asc.float32)  # deque
        for _ in range(work):
            asc.muls(result, source, 2.0, tile)  # compute
        inward.free_tensor(source)
        outward.enque(result)
        result = outward.deque(asc.float32)
        asc.data_copy(y_gm[offset:], result, tile)  # store
        outward.free_tensor(result)


def run_stream(blocks=2, tiles=4, tile=1024, buffers=2, work=1, extra=0, **device):
    x = np.ones(blocks * tiles * tile, np.float32)
    with ascemu.Device(**{"l2": "warm"} | device):
        return stream[blocks](x, np.empty_like(x), tiles, tile, buffers, work, extra)


@asc.jit
def add_in_place(gap):
    local = scratch(40_000)
    for _ in range(200):
        asc.add(local[32768:], local, local[8192 + gap :], 8192 - 2048)  # add


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def cube_then_vector():
    if asc.ascend_is_aic():
        a, b = (asc.LocalTensor(asc.half, position, 0, 4096) for position in (asc.TPosition.A2, asc.TPosition.B2))
        asc.mmad(asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0, 4096), a, b, asc.MmadParams(64, 32, 16))
        asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_M)
    else:
        local = scratch(4096)
        asc.cross_core_wait_flag(0)
        asc.duplicate(local, 1.0, 4096)
        asc.set_flag(asc.HardEvent.V_S, 0)
        asc.wait_flag(asc.HardEvent.V_S, 0)


def mixed_report():
    with ascemu.Device(values=False, checks=False, l2="warm"):
        return cube_then_vector[2]()


@asc.jit
def fetch(tile, source, count):
    asc.data_copy(tile, source, count)  # fetch


@asc.jit
def with_helpers(x, barrier):
    large = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 8192)
    small = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 32768, 2048)
    for _ in range(3):
        fetch(large, in_gm(x), 8192)  # large
        fetch(small, in_gm(x)[8192:], 2048)  # small
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # drain
        else:
            asc.set_flag(asc.HardEvent.MTE2_V, 0)
            asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        for _ in range(40):
            asc.muls(large, large, 1.0, 8192)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run_helpers(barrier=False, **device):
    with ascemu.Device(**device):
        return with_helpers[1](np.ones(10240, np.float32), barrier)
