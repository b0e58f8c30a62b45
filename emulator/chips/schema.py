"""Every number that a chip file holds: its key, its meaning and the range in which the model stays sound."""

from dataclasses import dataclass

FORMAT = 1


@dataclass(frozen=True)
class Parameter:
    meaning: str
    low: float
    high: float
    multiple: int = 0  # if not 0, the value is a whole multiple of this


def _bytes(meaning: str, low: int, high: int) -> Parameter:
    return Parameter(meaning, low, high, 32)


PARAMETERS: dict[str, Parameter] = {
    "cores.cube": Parameter("cube cores", 1, 256, 1),
    "cores.vector": Parameter("vector cores", 1, 512, 1),
    "cores.clock_mhz": Parameter("core clock", 100, 10_000),
    # The trace holds on-chip addresses as 16-bit block numbers, so 2 MiB is the most that a core's memory can be.
    "memory.ub_bytes": _bytes("unified buffer of a vector core", 1024, 2 << 20),
    "memory.l1_bytes": _bytes("L1 of a cube core", 1024, 2 << 20),
    "memory.l0a_bytes": _bytes("L0A of a cube core", 1024, 2 << 20),
    "memory.l0b_bytes": _bytes("L0B of a cube core", 1024, 2 << 20),
    "memory.l0c_bytes": _bytes("L0C of a cube core", 1024, 2 << 20),
    "memory.bt_bytes": _bytes("bias table of a cube core", 0, 2 << 20),
    "memory.fb_bytes": _bytes("Fixpipe buffer of a cube core", 0, 2 << 20),
    "memory.l2_bytes": _bytes("L2, shared by all cores", 0, 1 << 32),
    "memory.hbm_bytes": _bytes("global memory", 1 << 20, 1 << 42),
    "model.resolution": Parameter("relative difference below which two runs count as a tie", 0, 1),
    **{
        f"cube.blocks_{kind}": Parameter(f"16×16×16 blocks a cycle, {kind} inputs", 1 / 64, 64)
        for kind in ("4bit", "8bit", "16bit", "32bit", "hf32")
    },
}
