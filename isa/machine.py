"""Names for the parts of an AI Core."""

from enum import IntEnum


class Arch(IntEnum):
    """An instruction set, numbered as the vendor's `__NPU_ARCH__`."""

    V2002 = 2002
    V2201 = 2201
    V3510 = 3510

    @property
    def chips(self) -> str:
        """The products that have this instruction set, for messages."""
        return {2002: "310P", 2201: "910B (A2) and A3", 3510: "950"}[self.value]


class CoreKind(IntEnum):
    """A cube core or a vector core."""

    AIC = 0
    AIV = 1


class Pipe(IntEnum):
    """An in-order instruction pipe."""

    S = 0
    V = 1
    M = 2
    MTE1 = 3
    MTE2 = 4
    MTE3 = 5
    FIX = 6


class Space(IntEnum):
    """A byte-addressed memory. BT is the bias table and FB the Fixpipe buffer."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BT = 6
    FB = 7


PIPES = len(Pipe)
BLOCK_BYTES = 32
REPEAT_BYTES = 256

PIPES_OF = {
    CoreKind.AIC: (Pipe.S, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX),
    CoreKind.AIV: (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3),
}
SPACES_OF = {
    CoreKind.AIC: (Space.L1, Space.L0A, Space.L0B, Space.L0C, Space.BT, Space.FB),
    CoreKind.AIV: (Space.UB,),
}
