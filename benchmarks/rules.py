"""What a tiling rule loses on shapes that it has not seen: `python -m benchmarks.rules [OPERATOR ...]`.

Each rule is learned on 15 or 16 shapes and judged on 12 others, drawn at random within their range. Every candidate
runs on those, so a loss is against the true best. The header is compiled, and must agree with the Python rule.
"""

from __future__ import annotations

import argparse
import math
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ascemu
from ascemu.tuning import Rule

MAX_LOSS = 0.03
TARGET_MEAN, TARGET_WORST = 0.05, 0.20
UNSEEN = 12

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Study:
    """The sizes of unseen shapes are multiples of `units`."""

    grid: dict[str, list[int]]
    shapes: list[Shape]
    units: Shape


STUDIES = {
    "add": Study(
        {"tile": [512, 2048, 8192], "cores": [1, 4, 8, 16, 24, 48]},
        [(round(2 ** (10 + step * 6 / 7)),) for step in range(15)],
        (1,),
    ),
    "rms_norm": Study(
        {"tile": [2048, 4096, 8192], "cores": [1, 4, 8, 16, 24, 48]},
        [(rows, columns) for rows in (1, 4, 16, 64, 256) for columns in (1024, 2048, 4096)],
        (1, 128),
    ),
    "matmul": Study(
        {"tile_m": [32, 64, 128], "tile_n": [64, 128, 256]},
        [(m, n, 512) for m in (16, 64, 256, 1024) for n in (256, 512, 1024, 2048)],
        (16, 128, 512),
    ),
}


def unseen_shapes(study: Study, seed: int) -> list[Shape]:
    """Log-uniform on each axis."""
    chance, found = random.Random(seed), set[Shape]()
    spans = [(math.log(min(sizes)), math.log(max(sizes))) for sizes in zip(*study.shapes, strict=True)]
    while len(found) < UNSEEN:
        sizes = (math.exp(chance.uniform(*span)) for span in spans)
        found.add(tuple(unit * round(size / unit) for size, unit in zip(sizes, study.units, strict=True)))
        found.difference_update(study.shapes)
    return sorted(found)


def header_agrees(rule: Rule, shapes: list[Shape]) -> bool:
    checks = [
        f"Choose({', '.join(map(str, shape))}).{name} == {value}"
        for shape in shapes
        for name, value in rule(shape).items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "check.cpp"), Path(folder, "check")
        source.write_text(f"{rule.to_cpp()}int main() {{ return {' && '.join(checks)} ? 0 : 1; }}\n")
        subprocess.run(["c++", "-std=c++11", source, "-o", program], check=True)
        return subprocess.run([program], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(STUDIES), help=f"of {', '.join(STUDIES)}")
    parser.add_argument("--seed", type=int, default=0, help="of the unseen shapes")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    if strange := [name for name in args.operators if name not in STUDIES]:
        parser.error(f"there is no study of {strange[0]}")
    print("| Operator | Shapes | Choices | Rule's loss | Best single setting's loss | Header agrees |")
    print("|---|---|---|---|---|---|")
    met = True
    for name in args.operators:
        study = STUDIES[name]
        unseen = unseen_shapes(study, args.seed)
        options: dict[str, Any] = {"shapes": study.shapes, "dtype": "float16", "workers": args.workers}
        rule = ascemu.tune(name, study.grid, **options, progress=False).rule(MAX_LOSS, held_out=unseen)
        agrees = header_agrees(rule, [*study.shapes, *unseen])
        cells = [name, len(study.shapes), rule.branches + 1, rule.loss, rule.single_loss, "yes" if agrees else "NO"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        within = (rule.mean_loss or 0) <= TARGET_MEAN and (rule.worst_loss or 0) <= TARGET_WORST
        met = met and within and agrees and not rule.loss.failed
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
