"""`ascemu compare`: tilings side by side."""

from __future__ import annotations

import argparse

from ascemu.cli.sweep import add_sweep_options, run_sweep

_EXAMPLES = """\
With no --grid and no --strategy, an operator's named strategies are compared; `ascemu list NAME` shows them.

examples:
  ascemu compare add --shape 1048576 --grid tile=256,4096,65536 --grid buffers=1,2
  ascemu compare add_dynamic --shape 1,3,32,32 --shape 8,3,512,512 --html tiles.html
  ascemu compare my_kernel.py:run --grid tile=1024:8192:x2
  ascemu compare row=sums.py:by_rows column=sums.py:by_columns --grid row.tile=512,4096 --grid column.cores=8,48
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add_sweep_options(parser)


def execute(args: argparse.Namespace) -> int:
    return run_sweep(args)
