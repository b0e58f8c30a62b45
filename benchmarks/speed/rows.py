"""The rows of the table. Values, checks, timing and source lines are all on unless a row says otherwise."""

import importlib.util
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import ascemu
from ascemu import kernels
from ascemu.report.report import outcome_of
from ascemu.timing import simulate
from benchmarks.speed.measure import Unavailable, against_process, best_of, python, seconds

LARGE = 1 << 24
Pair = tuple[float, float]


@dataclass(frozen=True)
class Row:
    name: str
    baseline: str
    target: float
    measure: Callable[[], Pair]
    at_least: bool = False  # the target is a speed-up
    unit: str = "s"


def _inputs(shape: Any, dtype: Any) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32).astype(dtype) for _ in range(2)]


def _add(dtype: Any, tile: int, rounds: int) -> Pair:
    x, y = _inputs(LARGE, dtype)
    return best_of(rounds, lambda: kernels.add(x, y, tile=tile), lambda: x + y)


def _matmul() -> Pair:
    a, b = _inputs((2048, 2048), np.float16)
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    baseline = partial(python, "-m", "benchmarks.speed.apart", "numpy_matmul", **one_thread)
    return against_process(lambda: kernels.matmul(a, b), baseline)


def _against_triton(name: str, ours: Callable[[], object], *sizes: int) -> Pair:
    if not all(importlib.util.find_spec(package) for package in ("triton", "torch")):
        raise Unavailable("pip install triton torch")
    theirs = partial(python, "-m", "benchmarks.speed.triton_peer", name, *map(str, sizes), TRITON_INTERPRET="1")
    return against_process(ours, theirs)


def _triton_add(tile: int) -> Pair:
    x, y = _inputs(1 << 20, np.float32)
    return _against_triton("add", lambda: kernels.add(x, y, tile=tile), 1 << 20, tile)


def _triton_matmul() -> Pair:
    a, b = _inputs((512, 512), np.float16)
    tiles = {"tile_m": 128, "tile_n": 128, "tile_k": 64}
    return _against_triton("matmul", lambda: kernels.matmul(a, b, **tiles), 512, *tiles.values())


def _tuning() -> Pair:
    x, y = _inputs(LARGE, np.float32)
    tiles = [1024, 1536, 2048, 3072, 4096, 5120, 6144, 7168, 7680, 8192]
    grid = {"tile": tiles, "buffers": [1, 2], "cores": [8, 16, 20, 24, 28, 32, 36, 40, 44, 48]}
    with tempfile.TemporaryDirectory() as empty:
        running: dict[str, Any] = {"search": "exhaustive", "workers": 2, "store": f"{empty}/sweep", "progress": False}
        ours = seconds(lambda: ascemu.tune("add", grid, shape=LARGE, **running))
    return ours, 1000 * best_of(5, lambda: x + y, lambda: None)[0]


def _settings(work: Callable[[], object], rounds: int, **other: Any) -> Pair:
    """The default device against one with other settings."""

    def otherwise() -> None:
        with ascemu.Device(**other):
            work()

    return best_of(rounds, work, otherwise)


def _add_checks(tile: int) -> Pair:
    x, y = _inputs(LARGE, np.float32)
    return _settings(lambda: kernels.add(x, y, tile=tile), 9, checks=False)


def _matmul_checks() -> Pair:
    a, b = _inputs((2048, 2048), np.float16)
    return _settings(lambda: kernels.matmul(a, b), 5, checks=False)


def _schedulers() -> Pair:
    with ascemu.collect_reports() as reports:
        kernels.add(*_inputs(LARGE // 4, np.float32), tile=1024)
    outcome = outcome_of(reports[0])
    assert outcome is not None
    run = partial(simulate, outcome.trace, outcome.chip, l2="cold", timeline=False)
    return best_of(2, partial(run, scheduler="compiled"), partial(run, scheduler="reference"))


def _run_add(**environment: str) -> str:
    return python("-m", "ascemu", "run", "add", **environment).stderr


def _import_numba() -> None:
    python("-c", "import numba")


def _cold_start() -> Pair:
    with tempfile.TemporaryDirectory() as empty:
        notices: list[str] = []
        ours = seconds(lambda: notices.append(_run_add(ASCEMU_CACHE_DIR=empty)))
    if "compiling" not in notices[0]:
        raise RuntimeError("a cold start gave no notice that it was compiling")
    return ours, best_of(5, _import_numba, lambda: None)[0]


def _scaling() -> Pair:
    many, few = (_inputs(tiles * 128, np.float32) for tiles in (60_000, 6_000))
    return best_of(3, lambda: kernels.add(*many, tile=128), lambda: kernels.add(*few, tile=128))


def _memory() -> Pair:
    return float(python("-m", "benchmarks.speed.apart", "peak_memory").stdout), 1.0


ROWS = [
    Row("16M fp32 add, tile 8192", "NumPy x + y", 6, partial(_add, np.float32, 8192, 9)),
    Row("16M fp16 add, tile 8192", "NumPy x + y", 0.6, partial(_add, np.float16, 8192, 9)),
    Row("16M fp32 add, tile 128", "NumPy x + y", 250, partial(_add, np.float32, 128, 2)),
    Row("2048³ fp16 matmul", "one-thread fp32 np.matmul", 2.5, _matmul),
    Row("1M add, tile 1024, speed-up", "Triton interpreter", 10, partial(_triton_add, 1024), at_least=True),
    Row("1M add, tile 8192, speed-up", "Triton interpreter", 10, partial(_triton_add, 8192), at_least=True),
    Row("512³ matmul, speed-up", "Triton interpreter", 10, _triton_matmul, at_least=True),
    Row("tuning the 16M add, 200 tilings", "1,000 NumPy adds", 1, _tuning),
    Row("checks on: 16M add, tile 8192", "checks off", 1.25, partial(_add_checks, 8192)),
    Row("checks on: 2048³ matmul", "checks off", 1.25, _matmul_checks),
    Row("compiled scheduler, speed-up", "reference scheduler", 15, _schedulers, at_least=True),
    Row("warm start of ascemu run add", "import numba", 3, partial(best_of, 7, _run_add, _import_numba)),
    Row("cold start of ascemu run add", "import numba", 40, _cold_start),
    Row("ten times the instructions", "a tenth of them", 11, _scaling),
    Row("memory of 10 million instructions", "the limit", 1, _memory, unit="GiB"),
]
