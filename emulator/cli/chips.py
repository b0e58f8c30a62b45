"""`ascemu chips`: the built-in chips, or every figure of one with where it comes from."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import Any

from ascemu.chips import Chip, chip_names, load_chip
from ascemu.cli.destinations import Destination
from ascemu.cli.output import print_columns, write_json
from ascemu.isa.machine import Space


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chip", nargs="?", metavar="NAME | FILE.toml", help="the chip to show")
    parser.add_argument("--json", type=Destination, metavar="FILE", help="write JSON instead; - for standard output")


def execute(args: argparse.Namespace) -> int:
    chips = [load_chip(name) for name in ([args.chip] if args.chip else chip_names())]
    if args.json:
        write_json(args.json, {"format": "ascemu-chips", "version": 1, "chips": [*map(_to_dict, chips)]})
        return 0
    heading = ("chip", "cube", "vector", "MHz", "UB KiB", "L2 MiB", "timing", "")
    print_columns([heading, *map(_summary, chips)])
    if args.chip:
        print()
        figures = chips[0].figures.items()
        rows = [(key, f"{figure.value:,.12g}", figure.origin, figure.source) for key, figure in figures]
        print_columns([("figure", "value", "origin", "source"), *rows])
    return 0


def _summary(chip: Chip) -> tuple[object, ...]:
    sizes = (f"{size:g}" for size in (chip.clock_mhz, chip.capacity[Space.UB] / 2**10, chip.l2_bytes / 2**20))
    timing = "calibrated" if chip.calibrated else "uncalibrated"
    return chip.name, chip.cube_cores, chip.vector_cores, *sizes, timing, chip.description


def _to_dict(chip: Chip) -> dict[str, Any]:
    figures = {key: asdict(figure) for key, figure in chip.figures.items()}
    facts = {"arch": int(chip.arch), "calibrated": chip.calibrated, "description": chip.description}
    return {"name": chip.name, **facts, "figures": figures}
