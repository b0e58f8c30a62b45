"""`ascemu tune`: the search for the best tiling."""

from __future__ import annotations

import argparse

from ascemu.cli.sweep import add_sweep_options, run_sweep
from ascemu.tuning.search import LARGEST_EXHAUSTIVE, SEARCHES, USUAL_TRIALS

_EXAMPLES = """\
With no --grid and no --strategy, the operator's own space is searched; `ascemu list NAME` shows it.

examples:
  ascemu tune add --shape 16777216
  ascemu tune add --shape 4096 --shape 1048576 --grid tile=256:8192:256 --grid cores=8:48:8
  ascemu tune gelu --chip 910B1 --chip 910B4 --vary hbm.gb_per_s=707,1414
  ascemu tune rms_norm --shape 1:2048:x2,4096 --dtype fp16 --rule rms_norm_rule.h
  ascemu tune sweep.toml --scheduler tcp://127.0.0.1:8786
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_sweep_options(parser)
    group = parser.add_argument_group("search")
    group.add_argument("--search", choices=SEARCHES, help=f"auto samples above {LARGEST_EXHAUSTIVE} candidates")
    group.add_argument("--trials", type=int, metavar="N", help=f"samples for each shape (default: {USUAL_TRIALS})")
    group.add_argument("--seed", type=int, help="of the sampler (default: 0)")


def execute(args: argparse.Namespace) -> int:
    return run_sweep(args, ("search", "trials", "seed"))
