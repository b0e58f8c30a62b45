"""Making one call on tensors in UB. The compiler adds no synchronisation, and any diagnostic fails the test."""

import itertools

import numpy as np

import ascemu
from ascemu import asc

LAST_BLOCK = 196_448  # of the stack, in the UB of an A2


class Temp:
    def __init__(self, size):
        self.size = size


def _copy(dst, src, size):
    if size % 32 == 0:  # which the 310P can copy too
        asc.data_copy(dst.reinterpret_cast(asc.uint8), src.reinterpret_cast(asc.uint8), size)
        return
    params = asc.DataCopyExtParams(1, size, 0, 0, 0)
    pad = [asc.DataCopyPadExtParams(asc.uint8, False, 0, 0, 0)] * isinstance(dst, asc.LocalTensor)
    asc.data_copy_pad(dst.reinterpret_cast(asc.uint8), src.reinterpret_cast(asc.uint8), params, *pad)


@asc.jit(kernel_type=asc.KernelType.AIV_ONLY, auto_sync=False)
def _kernel(addresses, arrays: asc.ConstExpr, kept: asc.ConstExpr, body: asc.ConstExpr, results: asc.ConstExpr):
    allocator, pairs = asc.LocalMemAllocator(), []
    for address, array in zip(addresses, arrays, strict=True):
        far, near = asc.GlobalTensor(), allocator.alloc(asc.TPosition.VECCALC, address.dtype, array.size)
        far.set_global_buffer(address)
        near.set_shape_info(asc.ShapeInfo(array.shape))
        _copy(near, far, array.nbytes)
        pairs.append((far, near, array.nbytes))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    results.append(body([near for _, near, _ in pairs], allocator))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    for far, near, size in itertools.compress(pairs, kept):
        _copy(far, near, size)


def call(function, *arguments, chip=None, spoiled=(), fill_ub=False, **keywords):
    """Arrays become tensors with their shapes, and are updated in place. A `Temp` becomes a buffer of bytes.

    Arrays in `spoiled` are not copied back. With `fill_ub`, no UB is left unallocated.
    """
    arrays = list(
        {id(each): each for each in (*arguments, *keywords.values()) if isinstance(each, np.ndarray)}.values()
    )

    def body(tensors, allocator):
        def placed(each):
            if isinstance(each, Temp):
                return allocator.alloc(asc.TPosition.VECCALC, asc.uint8, each.size)
            return next((tensor for array, tensor in zip(arrays, tensors, strict=True) if array is each), each)

        given, named = list(map(placed, arguments)), {name: placed(each) for name, each in keywords.items()}
        if fill_ub:
            asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, LAST_BLOCK, 32)
        return function(*given, **named)

    results, kept = [], [all(array is not each for each in spoiled) for array in arrays]
    with ascemu.Device(chip, timing=False):
        assert _kernel[1](arrays, arrays, kept, body, results).diagnostics == []
    return results[0]


def normal(shape, dtype, seed=0, scale=1.0):
    return (np.random.default_rng(seed).standard_normal(shape) * scale).astype(dtype)


def junk(shape, dtype):
    """What an output holds beforehand."""
    return np.full(shape, 77, dtype)


def assert_close(actual, expected, slack=1.0):
    """To a few roundings of the result's type."""
    tolerance = slack * {4: 2e-6, 2: 1e-3 if actual.dtype == np.float16 else 8e-3}[actual.dtype.itemsize]
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=tolerance, atol=tolerance / 4)
