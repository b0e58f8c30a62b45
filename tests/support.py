"""Shorthand for small kernels."""

import inspect

import numpy as np

import ascemu
from ascemu import asc

Event, Pipe, Position = asc.HardEvent, asc.PipeID, asc.TPosition


def gm(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def ub(address=0, size=64, dtype=asc.float32):
    return asc.LocalTensor(dtype, Position.VECCALC, address, size)


def sync(event, event_id=0):
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


def drain():
    asc.pipe_barrier(Pipe.PIPE_ALL)


def flush(tensor):
    asc.data_cache_clean_and_invalid(dst=tensor)


def floats(size=64):
    return np.arange(size, dtype=np.float32)


def diagnose(kernel, *args, blocks=1, **settings):
    """Every diagnostic of a launch, whether it fails or not."""
    with ascemu.Device(**settings):
        try:
            return kernel[blocks](*args).diagnostics
        except ascemu.KernelError as error:
            assert error.diagnostics[0].severity == "error"
            return error.diagnostics


def codes(kernel, *args, **settings):
    return [each.code for each in diagnose(kernel, *args, **settings)]


def only(kernel, *args, **settings):
    (diagnostic,) = diagnose(kernel, *args, **settings)
    return diagnostic


def line_of(function, text):
    """The number of the one line of a function that holds `text`."""
    lines, first = inspect.getsourcelines(inspect.unwrap(function))
    (number,) = [first + index for index, line in enumerate(lines) if text in line]
    return number
