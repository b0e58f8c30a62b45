"""Reading msprof's CSV files, also after a spreadsheet has saved them again."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from ascemu import files
from ascemu.files import FilePath, InputError
from ascemu.report.msprof.columns import BASIC, COLUMNS, DURATION

_SUMMARY = "op_summary"  # whole-model profiling: one row for each launch
_FILE_NAME = re.compile(rf"({'|'.join((*COLUMNS, _SUMMARY))})([_ ].*)?\.csv", re.IGNORECASE)
_MOST_FOLDERS = 100_000
_NOT_NUMBERS = ("Op Name", "Op Type", "sub_block_id", "block_id", "Device Id", "Pid")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "inf", "-inf", "-", "none", "null")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?", re.ASCII)
_LONGEST_NUMBER = 60


def _key(column: str) -> str:
    return re.sub(r"[\s_'\ufeff]", "", column.lower()).replace("µ", "u").replace("μ", "u")


_KNOWN = {_key(column): column for columns in COLUMNS.values() for column in columns} | {
    _key("aicore_time(us)"): "aic_time(us)",
    _key("aic_mac_time(us)"): "aic_cube_time(us)",
    _key("aic_mac_ratio"): "aic_cube_ratio",
}


@dataclass(frozen=True)
class Measured:
    """Each figure is a mean over cores and, where the operator was launched several times, a median over launches."""

    operator: str
    launches: int
    figures: dict[str, float]


def core_means(rows: Iterable[Mapping[str, str | float | None]]) -> dict[str, float]:
    columns: dict[str, list[float]] = {}
    for row in rows:
        for column, value in row.items():
            if isinstance(value, int | float) and column not in _NOT_NUMBERS:
                columns.setdefault(column, []).append(value)
    return {column: fmean(values) for column, values in columns.items()}


def read_msprof(path: FilePath, operator: str | None = None, *, hint: str = "") -> Measured:
    """From a folder or one file. Among several operators, `operator` names one; failing that, `hint` may."""
    launches: dict[str, list[dict[str, float]]] = {}
    for name, figures in _launches(Path(path)):
        launches.setdefault(name, []).append(figures)
    if not launches:
        raise InputError(f"{path} holds no launch: no rows in {BASIC}.csv, PipeUtilization.csv or {_SUMMARY}*.csv")
    wanted = _key(hint if operator is None else operator)
    exact = [name for name in launches if _key(name) == wanted]
    chosen = exact or [name for name in launches if wanted in _key(name)]
    if operator is not None and not chosen:
        raise InputError(f"{path}: {files.unknown('operator', operator, launches)}")
    if len(chosen := chosen or list(launches)) > 1:
        raise InputError(f"{path} holds several operators ({', '.join(chosen[:10])}); choose one with --op")
    runs = launches[chosen[0]]
    columns = dict.fromkeys(column for run in runs for column in run)
    return Measured(chosen[0], len(runs), {c: median(run[c] for run in runs if c in run) for c in columns})


def _launches(path: Path) -> Iterator[tuple[str, dict[str, float]]]:
    for folder, names in _folders(path):
        rows = []
        for name in names:
            if name.lower().startswith(_SUMMARY):
                yield from ((str(row.get("Op Name", "")), core_means([row])) for row in _rows(folder / name))
            else:
                rows += _rows(folder / name)
        if rows:
            yield next((str(row["Op Name"]) for row in rows if "Op Name" in row), folder.name), core_means(rows)


def _folders(path: Path) -> Iterator[tuple[Path, list[str]]]:
    if not os.path.isdir(path):
        yield path.parent, [path.name]
        return
    for folder, inner, names in itertools.islice(os.walk(path), _MOST_FOLDERS):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        yield Path(folder), sorted(name for name in names if _FILE_NAME.fullmatch(name))


def _rows(path: Path) -> list[dict[str, str | float | None]]:
    text = files.read_text(path).lstrip()
    first, _, rest = text.partition("\n")
    if declared := re.fullmatch(r'"?sep=([,;\t|])"?[,; ]*', first, re.IGNORECASE):
        delimiter, text = declared[1], rest
    else:
        delimiter = max(",;\t", key=first.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, cells) for cells in reader if any(cell.strip() for cell in cells)]
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None
    header = _without_empty_end(lines[0][1]) if lines else []
    # Releases of msprof add and reorder columns, so those that are not known are passed over.
    columns = [_KNOWN.get(_key(cell)) for cell in header]
    basic = path.name.lower().startswith((BASIC.lower(), _SUMMARY))
    if not (DURATION in columns if basic else set(columns) - {None, *_NOT_NUMBERS}):
        wanted = f"the column {DURATION!r}" if basic else "the columns of msprof"
        raise InputError(f"{path} lacks {wanted}; its first row is {delimiter.join(header)[:200]!r}")
    rows = []
    for number, cells in lines[1:]:
        if not len(_without_empty_end(cells)) <= len(header) <= len(cells):
            raise InputError(f"{path}, line {number}: {len(cells)} fields, but the header has {len(header)}")
        row: dict[str, str | float | None] = {}
        for column, cell in zip(columns, cells, strict=False):
            if column in _NOT_NUMBERS:
                row[column] = cell.strip().removeprefix("'")
            elif column:
                row[column] = _number(cell, delimiter, f"{path}, line {number}, {column}")
        rows.append(row)
    return rows


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


def _number(cell: str, delimiter: str, where: str) -> float | None:
    text = re.sub(r"[\s']", "", cell.lower())
    if text in _MISSING:
        return None
    # A comma groups thousands before a point, or where it is the delimiter too. Otherwise it is the decimal mark.
    grouped = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text)
    if grouped and (delimiter == "," or "." in text or text.count(",") > 1):
        text = text.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})", text):
        text = text.replace(".", "")
    text = text.replace(",", ".")
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        raise InputError(f"{where}: {cell[:_LONGEST_NUMBER]!r} is neither a number from 0 nor NA")
    return float(text)
