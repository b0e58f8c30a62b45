"""Small programs written twice over: as lines of a kernel, and as the oracle's operations."""

import linecache
from dataclasses import dataclass

import numpy as np

from ascemu import asc
from tests.support import diagnose, gm, ub

UB_BYTES, GM_BYTES = 4096, 4096
_START = ("def kernel(x):", f"    g, u = gm(x), ub(0, {UB_BYTES // 4})")


@dataclass(frozen=True)
class Line:
    text: str
    operation: tuple


def _bursts(start, count, length, step):
    return {start + burst * step + byte for burst in range(count) for byte in range(length)}


def load(ub_at, gm_at, count=1, blocks=1, ub_gap=0, gm_gap=0):
    """Addresses are in bytes, lengths and gaps in blocks."""
    text = (
        f"asc.data_copy(u[{ub_at // 4}:], g[{gm_at // 4}:], asc.DataCopyParams({count}, {blocks}, {gm_gap}, {ub_gap}))"
    )
    read = ("GM", _bursts(gm_at, count, 32 * blocks, 32 * (blocks + gm_gap)), "read")
    written = ("UB", _bursts(ub_at, count, 32 * blocks, 32 * (blocks + ub_gap)), "write")
    return Line(text, ("access", "MTE2", [read, written]))


def store(gm_at, ub_at, count=1, length=32, gm_gap=0, atomic=False):
    """The length and the gap are in bytes."""
    params = f"asc.DataCopyExtParams({count}, {length}, 0, {gm_gap}, 0)"
    text = f"asc.data_copy_pad(g[{gm_at // 4}:], u[{ub_at // 4}:], {params})"
    if atomic:
        text = f"asc.set_atomic_add(asc.float32); {text}; asc.set_atomic_none()"
    read = ("UB", _bursts(ub_at, count, length, -(-length // 32) * 32), "read")
    written = ("GM", _bursts(gm_at, count, length, length + gm_gap), "atomic" if atomic else "write")
    return Line(text, ("access", "MTE3", [read, written]))


def vector(dst, src, mask=2**64 - 1, repeats=1, block_stride=1):
    strides = f"asc.UnaryRepeatParams({block_stride}, {block_stride}, {8 * block_stride}, {8 * block_stride})"
    text = f"asc.adds(u[{dst // 4}:], u[{src // 4}:], 1.0, [{mask}, 0], {repeats}, {strides})"
    lanes = [
        32 * block_stride * (8 * repeat + lane // 8) + 4 * (lane % 8) + byte
        for repeat in range(repeats)
        for lane in range(64)
        for byte in range(4)
        if mask >> lane & 1
    ]
    return Line(
        text, ("access", "V", [("UB", {src + n for n in lanes}, "read"), ("UB", {dst + n for n in lanes}, "write")])
    )


def scalar(at, writes):
    text = f"u.set_value({at // 4}, 1.0)" if writes else f"u.get_value({at // 4})"
    return Line(text, ("access", "S", [("UB", set(range(at, at + 4)), "write" if writes else "read")]))


def flag(kind, source, target, event_id=0):
    return Line(f"asc.{kind}_flag(asc.HardEvent.{source}_{target}, {event_id})", (kind, source, target, event_id))


def barrier(pipe):
    return Line(f"asc.pipe_barrier(asc.PipeID.PIPE_{pipe})", ("drain",) if pipe == "ALL" else ("barrier", pipe))


def signal(pipe, number):
    return Line(f"asc.cross_core_set_flag({number % 8}, 0, asc.PipeID.PIPE_{pipe})", ("signal", pipe, number))


def wait_for_cores(number):
    return Line(f"asc.cross_core_wait_flag({number % 8})", ("await", number))


def operations(programs):
    return [[line.operation for line in program] for program in programs]


def reported(programs, **settings):
    """The code and the (core, index) of the lines of each diagnostic."""
    source, where = list(_START), {}
    for core, program in enumerate(programs):
        source += [f"    if asc.get_block_idx() == {core}:", "        pass"]
        for index, line in enumerate(program):
            source.append(f"        {line.text}")
            where[len(source)] = core, index
    return _run(source, where, len(programs), settings)


def reported_in_shared_lines(lines, skipped):
    """Likewise by index alone, where each core runs the same lines but for those that it has in `skipped`."""
    source, where = list(_START), {}
    for index, line in enumerate(lines):
        cores = [core for core, own in enumerate(skipped) if index not in own]
        source.append(f"    if asc.get_block_idx() in {cores}: {line.text}")
        where[len(source)] = index
    return _run(source, where, len(skipped), {})


def _run(source, where, blocks, settings):
    names = {"asc": asc, "gm": gm, "ub": ub}
    text = "\n".join(source) + "\n"
    name = f"<program {hash(text)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), names)
    settings = {"auto_sync": False, "timing": False, "silence": ["uninitialized", "overlap"]} | settings
    found = diagnose(asc.jit(names["kernel"]), np.zeros(GM_BYTES // 4, np.float32), blocks=blocks, **settings)
    return [(each.code, frozenset(where[location.line] for location in each.locations)) for each in found]
