"""A tile that is issued from the records of an equal one must not be told from one that runs."""

import itertools

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.errors import InternalError
from ascemu.lang import recording
from ascemu.lang.matmul import pipeline, replay
from tests.lang.matmul.kernels import NZ, by_hand, kind, launch, shared_out
from tests.lang.matmul.test_products import DTYPES, check, in_whole_bytes, random_types

TYPES = kind(asc.float16), kind(asc.float16), kind(asc.float32)


def random_product(seed, dtype):
    """One of many tiles, which `check` holds against NumPy."""
    rng = np.random.default_rng(seed)
    types, unit = random_types(rng, dtype, (asc.CubeFormat.ND, NZ)), max(256 // dtype.bits, 16)
    fields = {name: int(rng.integers(3)) for name in ("db_l0a", "db_l0b", "db_l0c", "step_m", "step_n")}
    fields |= {name: int(rng.integers(9)) for name in ("step_k_a", "step_k_b", "depth_a1", "depth_b1")}
    shape = in_whole_bytes(rng.integers([3 * unit, 3 * unit, 1], 6 * unit).tolist(), types)
    tiling = by_hand(shape, (unit,) * 3, iterate_order=int(rng.integers(2)), is_bias=1, **fields)
    config = asc.adv.MatmulConfig(en_unit_flag=bool(rng.integers(2)), do_norm=bool(rng.integers(2)))
    with ascemu.collect_reports() as reports:
        check(rng, types, tiling, bool(rng.integers(2)), config=config)
    return reports[0].cycles, reports[0].disassemble()


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_the_instructions_are_those_of_a_launch_without_replay(dtype, monkeypatch):
    for seed in range(6):
        runs = []
        for most, checking in (1 << 17, False), (1 << 17, True), (-1, False):
            monkeypatch.setattr(replay, "_MOST_RECORDS", most)
            monkeypatch.setattr(recording, "CHECKING", checking)
            runs.append(random_product(seed, dtype))
        assert runs[0] == runs[1] == runs[2], seed


def square(side=128):
    """x @ x, so that both operands lie in one array."""
    x, c = np.random.default_rng(0).integers(-4, 5, (side, side)).astype(np.float16), np.zeros((side, side), np.float32)
    tiling = by_hand((side,) * 3, (16, 16, 32))
    launch(shared_out(TYPES, tiling), TYPES, tiling, x, x, c)
    np.testing.assert_array_equal(c, x.astype(np.float32) @ x.astype(np.float32))


def test_few_of_equal_tiles_run(monkeypatch):
    runs, steps = [], pipeline.Pipeline._steps
    monkeypatch.setattr(recording, "CHECKING", False)
    monkeypatch.setattr(pipeline.Pipeline, "_steps", lambda *arguments: runs.append(steps(*arguments)))
    square()
    assert 0 < len(runs) < 64 // 4


def test_the_check_finds_a_tile_that_reads_what_its_key_lacks(monkeypatch):
    cycles, steps = itertools.count(), pipeline.Pipeline._steps
    monkeypatch.setattr(recording, "CHECKING", True)
    monkeypatch.setattr(pipeline.Pipeline, "_steps", lambda *given: (asc.scalar_work(next(cycles)), steps(*given)))
    with pytest.raises(InternalError, match="other instructions"):
        square()
