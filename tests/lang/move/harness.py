"""Runs one copy between any two of GM, UB and L1, and checks which diagnostic it earns."""

import contextlib

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.isa.dtypes import as_dtype
from ascemu.isa.machine import Arch, Space
from ascemu.isa.plan import operand
from ascemu.testing.bench import Buffer, position_named, run_steps
from ascemu.testing.calls import Step

UNTIMED = ascemu.Device(timing=False)


def copied(api, path, dst, src, device=UNTIMED, setup=(), **args):
    """dst after the call, and the launch's report. `path` is like "GM>UB"."""
    buffers = {
        name: Buffer(as_dtype(array.dtype), array.size, position_named(place, name), array)
        for name, array, place in zip(("src", "dst"), (src, dst), path.replace("L1", "A1").split(">"), strict=True)
    }
    with device:
        run = run_steps(buffers, [*setup, Step(api, {"dst": ("dst", 0), "src": ("src", 0)}, args)])
    return run.contents["dst"], run.report


def numbered(size, dtype):
    """Values that differ from their neighbours and from `blank`'s, in any type."""
    return (np.arange(size) % 113 + 1).astype(dtype)


def blank(size, dtype):
    return np.full(size, 120).astype(dtype)


def decode(row, path, fields, dtype=asc.half, arch=Arch.V2201):
    source, target = (Space[name] for name in path.split(">"))
    values = tuple(fields.get(field.name, field.low if field.low > 0 else 0) for field in row.fields)
    return row.decode((operand(target, dtype), operand(source, dtype)), values, arch)


@contextlib.contextmanager
def refused(code, match=""):
    with pytest.raises(ascemu.KernelError, match=match or None) as caught:
        yield
    assert caught.value.diagnostics[0].code == code
