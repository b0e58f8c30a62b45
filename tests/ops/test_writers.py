import linecache
import re
from pathlib import Path

import numpy as np
import pytest

from ascemu import asc, kernels, ops
from ascemu.kernels.common import copy_exact, copy_rows, global_tensor, scratch
from ascemu.ops.writers import poison, unwritten_elements
from ascemu.runtime.traces import keep_traces
from tests.cli.commands import command  # noqa: F401
from tests.support import drain, gm, ub


@asc.jit
def stripes(y, workspace, tiling):
    """Each core has four rows of 16. It writes ones to the left halves of three, then to one element again."""
    ones, start = scratch(asc.TPipe(), asc.float32, 24), asc.get_block_idx() * 64
    asc.duplicate(ones, 1.0, 24)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    copy_rows(global_tensor(y, start), ones, 3, 8, 16)  # halves
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    copy_exact(global_tensor(y, start + 17), ones, 1)  # again


def origins(places):
    expected = np.ones((8, 16))
    expected[:, 8:] = expected[[3, 7]] = np.nan
    expected[tuple(zip(*places, strict=True))] = 7
    operator = ops.Operator(
        ops.Prototype("stripes", [], [ops.Tensor("y", "float32", shape=(8, 16), partial=True)]),
        tiling=lambda: ops.Tiling(blocks=2),
        kernel=stripes,
        reference=lambda: expected,
    )
    (comparison,) = operator.verify().comparisons
    return [each.origin for each in comparison.first]


def line_of(comment):
    lines = Path(__file__).read_text().splitlines()
    return next(f"test_writers.py:{number}" for number, text in enumerate(lines, 1) if text.endswith(f"# {comment}"))


def test_a_wrong_element_names_the_core_and_the_line_that_called_the_helper():
    assert origins([(0, 7), (0, 8), (3, 0), (5, 0), (5, 1), (5, 2)]) == [
        f"last written by AIV0 at {line_of('halves')}",
        "never written",
        "never written",
        f"last written by AIV1 at {line_of('halves')}",
        f"last written by AIV1 at {line_of('again')}",
        f"last written by AIV1 at {line_of('halves')}",
    ]


def test_a_golden_mismatch_names_the_last_launch(command):  # noqa: F811
    golden = np.full((4, 3), 0.25, np.float32)
    np.save("x.npy", golden)
    golden[2, 1] = 0
    np.save("golden.npy", golden)
    ending = command("run softmax --axis 0 --input x.npy --golden golden.npy")
    found = re.search(r"\[2, 1\]: expected 0.0, got 0.25; last written by AIV0 at (\S+):(\d+) in launch 3", ending.out)
    assert ending.status == 1
    assert "copy_rows(global_tensor(y" in linecache.getline(
        str(Path(kernels.__file__).with_name(found[1])), int(found[2])
    )


@pytest.mark.parametrize("skipped", [None, 0, 40, 79])
def test_a_large_output_is_judged_by_its_stores(skipped):
    tile, output = 32768, np.empty(80 * 32768, np.float32)

    @asc.jit
    def fill(y):
        asc.duplicate(ub(0, tile), 1.0, tile)
        for number in range(80):
            drain()
            asc.data_copy(gm(y)[(number if number != skipped else 1) * tile], ub(0, tile), tile)

    poison(output)
    with keep_traces() as traces:
        fill[1](output)
    expected = [] if skipped is None else range(skipped * tile, (skipped + 1) * tile)
    assert np.array_equal(unwritten_elements(output, traces, host_may_write=False), expected)
