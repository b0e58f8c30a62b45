"""The rows of the table. Values, checks, timing and source lines are all on unless a row says otherwise."""

import importlib.util
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import ascemu
from ascemu.report.report import outcome_of
from ascemu.timing import simulate
from benchmarks.speed import cpp, workloads
from benchmarks.speed.measure import Unavailable, against_process, best_of, peak_mebibytes, python, seconds
from benchmarks.speed.workloads import MILLION, WORKLOADS, Work

LARGE = 16 * MILLION
_ONE_BUFFER = partial(workloads.add, LARGE, 8192, buffers=1)
Pair = tuple[float, float]


@dataclass(frozen=True)
class Row:
    name: str
    baseline: str
    target: float
    measure: Callable[[], Pair]
    at_least: bool = False  # the target is a speed-up
    unit: str = "s"


def _add(dtype: Any, tile: int, rounds: int) -> Pair:
    return best_of(rounds, workloads.add(LARGE, tile, dtype), workloads.numpy_add(LARGE, dtype))


def _cpp_add(length: int, tile: int, baseline: Callable[[], Work], rounds: int) -> Pair:
    """Wall time, since the kernel's C++ runs in a process that outlives the measurement."""
    return best_of(rounds, cpp.add(length, tile), baseline(), time.perf_counter)


def _matmul(make: Callable[[int], Work]) -> Pair:
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    baseline = partial(python, "-m", "benchmarks.speed.apart", "numpy_matmul", **one_thread)
    return against_process(make(2048), baseline)


def _against_triton(name: str, ours: Work, *sizes: int) -> Pair:
    if not all(importlib.util.find_spec(package) for package in ("triton", "torch")):
        raise Unavailable("pip install triton torch")
    theirs = partial(python, "-m", "benchmarks.speed.triton_peer", name, *map(str, sizes), TRITON_INTERPRET="1")
    return against_process(ours, theirs)


def _triton_add(tile: int) -> Pair:
    return _against_triton("add", workloads.add(MILLION, tile), MILLION, tile)


def _triton_matmul() -> Pair:
    tiles = {"tile_m": 128, "tile_n": 128, "tile_k": 64}
    return _against_triton("matmul", workloads.matmul(512, **tiles), 512, *tiles.values())


def _tuning() -> Pair:
    one_add, _ = best_of(5, workloads.numpy_add(LARGE), lambda: None)
    return seconds(workloads.tuning(), time.perf_counter), 1000 * one_add


def _checks(name: str, rounds: int) -> Pair:
    work = WORKLOADS[name]()
    return best_of(rounds, work, workloads.on_device(work, checks=False))


def _schedulers() -> Pair:
    with ascemu.collect_reports() as reports:
        workloads.add(4 * MILLION, 1024)()
    outcome = outcome_of(reports[0])
    assert outcome is not None
    run = partial(simulate, outcome.trace, outcome.chip, l2="cold", timeline=False)
    return best_of(2, partial(run, scheduler="compiled"), partial(run, scheduler="reference"))


def _advice(make: Callable[[], Work]) -> Pair:
    """The first reading of a report's advice, against the launch."""
    work, times = make(), []
    for _ in range(4):
        with ascemu.collect_reports() as reports:
            launch = seconds(work)
        _ = reports[0].profile
        times.append((seconds(partial(getattr, reports[0], "advice")), launch))
    return min(first for first, _ in times), min(second for _, second in times)


def _run_add(**environment: str) -> str:
    return python("-m", "ascemu", "run", "add", **environment).stderr


def _import_numba() -> None:
    python("-c", "import numba")


def _cold_start() -> Pair:
    with tempfile.TemporaryDirectory() as empty:
        notices: list[str] = []
        ours = seconds(lambda: notices.append(_run_add(ASCEMU_CACHE_DIR=empty)), time.perf_counter)
    if "compiling" not in notices[0]:
        raise RuntimeError("a cold start gave no notice that it was compiling")
    return ours, best_of(5, _import_numba, lambda: None)[0]


def growth(what: str, make: Callable[[int], Work], size: int, target: float) -> list[Row]:
    """The time and the memory of ten times `size`."""

    def memory() -> Pair:
        make(size)()
        return peak_mebibytes(make(10 * size)), peak_mebibytes(make(size))

    return [
        Row(f"ten times the {what}", "a tenth", target, lambda: best_of(3, make(10 * size), make(size))),
        Row(f"ten times the {what}, memory", "a tenth", target, memory, unit="MiB"),
    ]


def _memory() -> Pair:
    return float(python("-m", "benchmarks.speed.apart", "peak_memory").stdout), 1.0


ROWS = [
    Row("16M fp32 add, tile 8192", "NumPy x + y", 6, partial(_add, np.float32, 8192, 9)),
    Row("16M fp16 add, tile 8192", "NumPy x + y", 0.6, partial(_add, np.float16, 8192, 9)),
    Row("16M fp32 add, tile 128", "NumPy x + y", 250, partial(_add, np.float32, 128, 2)),
    Row(
        "C++ 16M fp32 add, tile 8192",
        "NumPy x + y",
        4,
        partial(_cpp_add, LARGE, 8192, partial(workloads.numpy_add, LARGE), 9),
    ),
    Row(
        "C++ 4M add, tile 128, speed-up",
        "its Python twin",
        3,
        partial(_cpp_add, 4 * MILLION, 128, WORKLOADS["4M add, tile 128"], 3),
        at_least=True,
    ),
    Row("C++ build of a small kernel", "three standard headers", 2, partial(cpp.building, cached=False)),
    Row("C++ cached build", "three standard headers", 0.05, partial(cpp.building, cached=True)),
    Row("2048³ fp16 matmul", "one-thread fp32 np.matmul", 2, partial(_matmul, workloads.matmul)),
    Row("2048³ fp16 adv.Matmul", "one-thread fp32 np.matmul", 2, partial(_matmul, workloads.library_matmul)),
    Row("1M add, tile 1024, speed-up", "Triton interpreter", 10, partial(_triton_add, 1024), at_least=True),
    Row("1M add, tile 8192, speed-up", "Triton interpreter", 10, partial(_triton_add, 8192), at_least=True),
    Row("512³ matmul, speed-up", "Triton interpreter", 10, _triton_matmul, at_least=True),
    Row("tuning the 16M add, 200 tilings", "1,000 NumPy adds", 1, _tuning),
    Row("checks on: 16M add, tile 8192", "checks off", 1.25, partial(_checks, "16M fp32 add, tile 8192", 9)),
    Row("checks on: 2048³ matmul", "checks off", 1.25, partial(_checks, "2048³ fp16 matmul", 5)),
    Row("advice: 16M add, one buffer", "the launch", 1, partial(_advice, _ONE_BUFFER)),
    Row("advice: 4M add, tile 128", "the launch", 1, partial(_advice, WORKLOADS["4M add, tile 128"])),
    Row("advice: attention", "the launch", 1, partial(_advice, WORKLOADS["attention, 6 × 2048 × 128"])),
    Row("compiled scheduler, speed-up", "reference scheduler", 15, _schedulers, at_least=True),
    Row("warm start of ascemu run add", "import numba", 3, partial(best_of, 7, _run_add, _import_numba)),
    Row("cold start of ascemu run add", "import numba", 40, _cold_start),
    *growth("instructions", lambda tiles: workloads.add(128 * tiles, 128), 6000, 11),
    *growth("C++ instructions", lambda tiles: cpp.add(128 * tiles, 128), 6000, 11),
    *growth("chained blocks", workloads.chained_blocks, 100, 12),
    *growth("polled handshakes", workloads.handshakes, 300, 12),
    *growth("column strips", workloads.column_strips, 4096, 12),
    Row("memory of 10 million instructions", "the limit", 1, _memory, unit="GiB"),
]
