"""y = 2x, with a `flaw` for each way in which a candidate can fail."""

import os
import signal
import time
from pathlib import Path

import double_steps
import numpy as np

from ascemu import asc


@asc.jit
def double(x, y, size, tile, reads, races):
    x_gm, y_gm, steps = asc.GlobalTensor(), asc.GlobalTensor(), double_steps.Steps(tile)
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    for offset in range(0, size, tile):
        asc.data_copy(steps.local, x_gm[offset:], tile)
        if not races:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        steps.scale(double_steps.FACTOR * (steps.local.get_value(0) if reads else 1))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(y_gm[offset:], steps.local, tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(tile=1024, flaw="", shape=(4096,), log=""):
    """With a `log` folder each call leaves a line there, and waits for as long as a file there names its tile."""
    if log:
        with open(Path(log, "calls"), "a") as calls:
            print(tile, os.getpid(), file=calls)
        while Path(log, f"hold-{tile}").exists():
            time.sleep(0.02)
    if flaw == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if flaw == "raises":
        raise KeyError("no such tiling")
    x, y = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    print("launching")
    if flaw != "idles":
        double[1](x, y, x.size - tile * (flaw in ("short", "asserts")), tile, flaw == "reads", flaw == "races")
    if flaw == "asserts":
        np.testing.assert_array_equal(y, 2 * x)
    return np.array_equal(y, 2 * x)
