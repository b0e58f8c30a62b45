"""Traces built by hand, and a chip with round numbers to time them on."""

import numpy as np

from ascemu.chips import Figure, load_chip
from ascemu.isa import dtypes
from ascemu.isa.instructions.scalar import SPIN
from ascemu.isa.machine import Arch, CoreKind, Pipe, Space
from ascemu.isa.plan import (
    Access,
    CubeWork,
    Form,
    MoveWork,
    Plan,
    ScalarWork,
    Stream,
    SyncKind,
    SyncWork,
    VectorWork,
    operand,
)
from ascemu.isa.record import READ, WRITE
from ascemu.isa.trace import STEP, CoreId, Program, Trace
from ascemu.timing import simulate

ROUND = {
    "cores.clock_mhz": 1000,
    **dict.fromkeys(["launch.fixed_ns", "launch.block_ns", "launch.code_ns", "launch.cold_code_ns"], 0),
    **dict.fromkeys([f"scalar.{name}" for name in ("vector", "move", "cube", "flag", "queue", "register")], 0),
    **dict.fromkeys(["sync.flag", "sync.barrier", "sync.to_scalar", "sync.cross_core", "cube.interval"], 0),
    **dict.fromkeys(["dma.instruction_interval", "dma.local_interval", "l2.loaded_latency", "l2.shared_line"], 0),
    **dict.fromkeys(["hbm.spread_ns", "hbm.loaded_latency_ns", "hbm.request_bytes", "hbm.shared_line_bytes"], 0),
    "hbm.turnaround": 0,
    **dict.fromkeys(["rate.gm_to_ub", "rate.ub_to_gm", "rate.l0c_to_gm"], 128),
    "l2.read_latency": 200,
    "l2.write_latency": 200,
    **dict.fromkeys(["l2.shared_write", "l2.partial_write", "l2.write_backlog_share"], 0),
    "dma.flag_overlap": 0,
    "scalar.gm_load": 4,
    "scalar.cache_miss": 150,
    "l2.bytes_per_cycle": 1e9,  # so fast that it takes no ticks
    "hbm.gb_per_s": 1e9,
    "hbm.latency_ns": 300,
}


def round_chip(**changes):
    """`changes` are keys of a chip file, with `__` for the dot."""
    values = ROUND | {key.replace("__", "."): value for key, value in changes.items()}
    chip = load_chip("910B1")
    assert set(values) <= set(chip.figures)
    return chip.with_figures({key: Figure(value, "assumed", "a test") for key, value in values.items()})


def _step(pipe, work, spaces=(), accesses=(), value=0, at=(), after=(), unit_flag=0, skips_l2=False, miss=0):
    operands = tuple(operand(space, dtypes.float16, skips_l2, skips_l2) for space in spaces)
    plan = Plan(Form(SPIN, operands, {"cached": 1}, Arch.V2201), pipe, work, accesses, unit_flag=unit_flag)
    blocks = [address // 32 for address in at] + [0] * (5 - len(at))
    return plan, value, blocks, sum(1 << each for each in set(after)), miss


def vector(repeats, at=(0x20000, 0, 0x10100), kind="add", bits=32, masks=0, dst_stride=1, after=()):
    """By default the operands do not conflict."""
    streams = (Stream(0, True, dst_stride), *(Stream(index, False) for index in range(1, len(at))))
    return _step(Pipe.V, VectorWork(kind, bits, repeats, streams, masks), at=at, after=after)


def load(size, address=0, bursts=1, pitch=0, style="plain", **options):
    access = Access(1, READ, 0, size, ((bursts, pitch),))
    work = MoveWork(Space.GM, Space.UB, bursts, size, style)
    return _step(Pipe.MTE2, work, (Space.UB, Space.GM), (access,), address, **options)


def store(size, address=0, mode=WRITE, **options):
    work = MoveWork(Space.UB, Space.GM, 1, size)
    return _step(Pipe.MTE3, work, (Space.GM, Space.UB), (Access(0, mode, 0, size),), address, **options)


def to_l0(target, fractals):
    return _step(Pipe.MTE1, MoveWork(Space.L1, target, fractals, 512, "load2d"))


def mmad(m, n, k, dtype=dtypes.float16, unit_flag=0, l0c=0):
    result = (Access(0, WRITE, 0, 4 * m * n),)
    return _step(Pipe.M, CubeWork(m, n, k, dtype), (Space.L0C,), result, at=(l0c,), unit_flag=unit_flag)


def fixpipe(size, address=0, unit_flag=0):
    accesses = (Access(0, WRITE, 0, size), Access(1, READ, 0, size))
    work = MoveWork(Space.L0C, Space.GM, 1, size, "fixpipe")
    return _step(Pipe.FIX, work, (Space.GM, Space.L0C), accesses, address, unit_flag=unit_flag)


def spin(cycles, after=()):
    return _step(Pipe.S, ScalarWork("cycles"), value=cycles, after=after)


def read_ub(address):
    return _step(Pipe.S, ScalarWork("ub_load"), (Space.UB,), (Access(0, READ, 0, 4),), at=(address,))


def read_gm(address, miss, after=()):
    return _step(Pipe.S, ScalarWork("gm_load"), (Space.GM,), (Access(0, READ, 0, 4),), address, after=after, miss=miss)


def set_flag(source, target, event=0, from_queue=False):
    return _step(source, SyncWork(SyncKind.SET, source, target, from_queue), value=event)


def wait_flag(source, target, event=0):
    return _step(target, SyncWork(SyncKind.WAIT, source, target), value=event)


def flag(source, target):
    return [set_flag(source, target), wait_flag(source, target)]


def barrier(pipe=None):
    if pipe is None:
        return _step(Pipe.S, SyncWork(SyncKind.BARRIER_ALL))
    return _step(pipe, SyncWork(SyncKind.BARRIER, pipe, pipe))


def signal(pipe, number):
    return _step(pipe, SyncWork(SyncKind.SIGNAL, pipe), value=number)


def meet(number):
    return _step(Pipe.S, SyncWork(SyncKind.AWAIT), value=number)


def trace_of(*programs, wave=48, rendezvous=(), gm_bytes=1 << 24, per_group=1):
    """A step's site is its position in its program."""
    numbers = {}
    built = []
    for index, program in enumerate(programs):
        rows = [
            (value, numbers.setdefault(plan, len(numbers)), site, blocks, after, miss, 0)
            for site, (plan, value, blocks, after, miss) in enumerate(program)
        ]
        built.append(Program(CoreId(CoreKind.AIV, *divmod(index, per_group), index), np.array(rows, STEP)))
    return Trace(list(numbers), built, wave, rendezvous, max(map(len, programs), default=0), [(0, gm_bytes)])


def time(*programs, l2="warm", wave=48, rendezvous=(), gm_bytes=1 << 24, **changes):
    trace = trace_of(*programs, wave=wave, rendezvous=rendezvous, gm_bytes=gm_bytes)
    return simulate(trace, round_chip(**changes), l2=l2, timeline=True)
