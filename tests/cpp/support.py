"""Where the C++ files are, and their marked lines."""

from pathlib import Path

KERNELS = Path(__file__).parent / "kernels"
EXAMPLE = Path(__file__).parents[2] / "examples" / "add.cpp"
SCALE_SHIFT = EXAMPLE.parent / "ScaleShift"
PROJECTS = Path(__file__).parent / "projects"
PAIR, WEIGHTED_SUM = PROJECTS / "Pair", PROJECTS / "repository/math/weighted_sum"


def marked(name, mark):
    """The file and the line that end with the comment `mark`."""
    lines = (KERNELS / name).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return str(KERNELS / name), number


def places(diagnostic):
    return [(each.file, each.line) for each in diagnostic.locations]
