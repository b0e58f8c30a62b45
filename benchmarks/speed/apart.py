"""Measurements that need a process of their own. Each prints one number."""

import resource
import sys

import numpy as np

from benchmarks.speed.measure import best_of

INSTRUCTIONS = 10_000_000
_INSTRUCTIONS_A_TILE = 16


def numpy_matmul() -> float:
    a = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    b = a.T.copy()
    return best_of(5, lambda: a @ b, lambda: None)[0]


def peak_memory() -> float:
    """GiB of peak resident memory, the interpreter's included, less the three arrays."""
    import ascemu

    x, y = (np.ones(INSTRUCTIONS // _INSTRUCTIONS_A_TILE * 8, np.float32) for _ in range(2))
    with ascemu.Device(timeline=False), ascemu.collect_reports() as reports:
        ascemu.kernels.add(x, y, tile=8)
    if reports[0].profile.instructions < INSTRUCTIONS:
        raise RuntimeError(f"the kernel ran only {reports[0].profile.instructions} instructions")
    unit = 1 if sys.platform == "darwin" else 1024
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - 3 * x.nbytes) / 2**30


if __name__ == "__main__":
    print({"numpy_matmul": numpy_matmul, "peak_memory": peak_memory}[sys.argv[1]]())
