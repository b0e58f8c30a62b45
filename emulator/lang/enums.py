"""The enumerations of positions, pipes, events and caches, numbered as in Ascend C."""

from enum import IntEnum

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Pipe, Space
from ascemu.lang.core import Core, current

__all__ = [
    "CacheLine",
    "CacheMode",
    "CacheRwMode",
    "DataFormat",
    "DcciDst",
    "HardEvent",
    "Hardware",
    "MemDsbT",
    "PipeID",
    "QuePosition",
    "TPosition",
]


class TPosition(IntEnum):
    GM = 0
    A1 = 1
    A2 = 2
    B1 = 3
    B2 = 4
    C1 = 5
    C2 = 6
    CO1 = 7
    CO2 = 8
    VECIN = 9
    VECOUT = 10
    VECCALC = 11
    MAX = 12
    TSCM = 13
    C2PIPE2GM = 14
    LCM = VECCALC
    SHM = A1


QuePosition = TPosition


class Hardware(IntEnum):
    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7
    MAX = 8


class PipeID(IntEnum):
    PIPE_S = 0
    PIPE_V = 1
    PIPE_M = 2
    PIPE_MTE1 = 3
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6
    PIPE_MTE4 = 7
    PIPE_MTE5 = 8
    PIPE_V2 = 9
    PIPE_FIX = 10


class HardEvent(IntEnum):
    """A flag named SOURCE_TARGET: the source pipe sets it and the target pipe waits for it."""

    MTE2_MTE1 = 0
    MTE1_MTE2 = 1
    MTE1_M = 2
    M_MTE1 = 3
    MTE2_V = 4
    V_MTE2 = 5
    MTE3_V = 6
    V_MTE3 = 7
    M_V = 8
    V_M = 9
    V_V = 10
    MTE3_MTE1 = 11
    MTE1_MTE3 = 12
    MTE1_V = 13
    MTE2_M = 14
    M_MTE2 = 15
    V_MTE1 = 16
    M_FIX = 17
    FIX_M = 18
    MTE3_MTE2 = 19
    MTE2_MTE3 = 20
    S_V = 21
    V_S = 22
    S_MTE2 = 23
    MTE2_S = 24
    S_MTE3 = 25
    MTE3_S = 26
    MTE2_FIX = 27
    FIX_MTE2 = 28
    FIX_S = 29
    M_S = 30
    FIX_MTE3 = 31
    MTE1_FIX = 32
    FIX_MTE1 = 33
    FIX_FIX = 34


class CacheLine(IntEnum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class CacheMode(IntEnum):
    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1
    CACHE_MODE_LAST = 2
    CACHE_MODE_PERSISTENT = 4


class CacheRwMode(IntEnum):
    READ = 1
    WRITE = 2
    RW = 3


class DcciDst(IntEnum):
    CACHELINE_ALL = 0
    CACHELINE_UB = 1
    CACHELINE_OUT = 2
    CACHELINE_ATOMIC = 3


class MemDsbT(IntEnum):
    ALL = 0
    DDR = 1
    UB = 2
    SEQ = 3


class DataFormat(IntEnum):
    ND = 0
    NZ = 1
    NCHW = 2
    NC1HWC0 = 3
    NHWC = 4
    NCDHW = 5
    NDC1HWC0 = 6
    FRACTAL_Z_3D = 7


_SPACES = {
    TPosition.GM: Space.GM,
    TPosition.CO2: Space.GM,
    TPosition.A1: Space.L1,
    TPosition.B1: Space.L1,
    TPosition.C1: Space.L1,
    TPosition.TSCM: Space.L1,
    TPosition.A2: Space.L0A,
    TPosition.B2: Space.L0B,
    TPosition.C2: Space.BT,
    TPosition.CO1: Space.L0C,
    TPosition.C2PIPE2GM: Space.FB,
    TPosition.VECIN: Space.UB,
    TPosition.VECOUT: Space.UB,
    TPosition.VECCALC: Space.UB,
}
_FIXED_SPACES = {position: space for position, space in _SPACES.items() if position is not TPosition.CO2}
_PIPES = {PipeID[f"PIPE_{pipe.name}"]: pipe for pipe in Pipe}
EVENT_PIPES = {event: (Pipe[event.name.split("_")[0]], Pipe[event.name.split("_")[1]]) for event in HardEvent}


def space_of(position: TPosition) -> Space:
    if type(position) is TPosition and position in _FIXED_SPACES:
        return _FIXED_SPACES[position]
    if not isinstance(position, int) or position not in _SPACES:
        raise Fault("dtype", f"{position!r} is not a position in memory; use a TPosition such as TPosition.VECIN")
    if position == TPosition.CO2 and isinstance(core := current(), Core) and core.launch.spec.has(Feature.ONE_CORE):
        return Space.UB
    return _SPACES[position]


def pipe_of(pipe: PipeID) -> Pipe:
    if type(pipe) is not PipeID or pipe not in _PIPES:
        raise Fault("dtype", f"{pipe!r} is not one of the pipes {', '.join(f'PipeID.PIPE_{p.name}' for p in Pipe)}")
    return _PIPES[pipe]
