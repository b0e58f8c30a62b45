"""Runs one cube instruction on NumPy memory, and lays matrices out as fractals."""

import numpy as np

from ascemu.isa import dtypes, record
from ascemu.isa.machine import Arch
from ascemu.isa.plan import operand

_SCRATCH = np.empty(record.SCRATCH_BYTES, np.uint8)


def plan_of(row, operands, arch=Arch.V2201, **fields):
    """`operands` are (space, dtype) pairs. Fields that are left out are 0."""
    assert set(fields) <= {field.name for field in row.fields}
    values = tuple(fields.get(field.name, 0) for field in row.fields)
    return row.decode(tuple(operand(*pair) for pair in operands), values, arch)


def touched(plan, index, size, modes):
    """Which of an operand's bytes the plan declares. An access outside `size` fails."""
    marks = np.zeros(size, bool)
    for access in plan.accesses:
        if access.operand == index and access.mode in modes:
            offsets = access.offset + np.arange(access.length)
            for count, stride in access.dims:
                offsets = (offsets + stride * np.arange(count)[:, None]).ravel()
            assert offsets.min() >= 0
            marks[offsets] = True
    return marks


def _call(call, memories, data, immediate):
    frame = np.zeros(record.FRAME_WORDS, np.int64)
    frame[record.SCALAR], frame[record.SCRATCH] = immediate, _SCRATCH.ctypes.data
    for index, (memory, real) in enumerate(zip(memories, data, strict=True)):
        frame[record.POINTER + index], frame[record.DATA + index] = memory.ctypes.data, real.ctypes.data
    params = np.array(call.params, np.int64)
    assert call.loop(params.ctypes.data, frame.ctypes.data) == record.DONE


def _bytes(array):
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).copy()


def run(plan, *arrays, immediate=0):
    """The destination afterwards, flat. It also holds the loop to the accesses that the plan declares."""
    memories = [_bytes(array) for array in arrays]
    scrambled = [
        np.where(touched(plan, index, memory.size, (record.READ, record.ATOMIC)), memory, ~memory)
        for index, memory in enumerate(memories)
    ]
    _call(plan.call, memories, memories, immediate)
    _call(plan.call, scrambled, scrambled, immediate)
    written = touched(plan, 0, memories[0].size, (record.WRITE, record.ATOMIC))
    assert (memories[0] == _bytes(arrays[0]))[~written].all(), "wrote undeclared bytes"
    assert (memories[0] == scrambled[0])[written].all(), "read undeclared bytes, or skipped declared ones"
    return memories[0].view(arrays[0].dtype)


def garbage_after(plan, arrays, garbage):
    """Which elements of the destination hold garbage, given a boolean array like each operand."""
    shadows = [
        np.repeat(np.where(np.ravel(marks), 0xFF, 0).astype(np.uint8), array.itemsize)
        for array, marks in zip(arrays, garbage, strict=True)
    ]
    _call(plan.shadow, shadows, [_bytes(array) for array in arrays], 0)
    return shadows[0].reshape(-1, arrays[0].itemsize).any(axis=1)


def padded(matrix, rows, columns, fill=0):
    """Padded to multiples of `rows` and `columns`."""
    return np.pad(matrix, ((0, -len(matrix) % rows), (0, -matrix.shape[1] % columns)), constant_values=fill)


def zz(matrix, width, fill=0):
    whole = padded(matrix, 16, width, fill)
    return whole.reshape(len(whole) // 16, 16, -1, width).transpose(0, 2, 1, 3).ravel()


def nz(matrix, width, fill=0):
    whole = padded(matrix, 16, width, fill)
    return whole.reshape(len(whole), -1, width).transpose(1, 0, 2).ravel()


def zn(matrix, width, fill=0):
    return nz(matrix.T, width, fill)


def from_nz(flat, rows):
    return flat.reshape(-1, -(-rows // 16) * 16, 16).transpose(1, 0, 2).reshape(-(-rows // 16) * 16, -1)


def stored(values, dtype):
    """As the chip stores them: int4 is two to a byte, the first in the low bits."""
    if dtype is dtypes.int4:
        nibbles = np.asarray(values).astype(np.uint8) & 15
        return nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return np.asarray(values).astype(dtype.numpy)


def random_values(rng, shape, dtype):
    """float64 or int64 values that `dtype` holds exactly."""
    if dtype.is_float():
        return rng.standard_normal(shape).astype(dtype.numpy).astype(np.float64)
    return rng.integers(-(1 << dtype.bits - 1), 1 << dtype.bits - 1, shape)
