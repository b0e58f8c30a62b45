"""Reading msprof's CSV files, also after a spreadsheet has saved them again."""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from ascemu import files
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report.msprof.columns import BASIC, COLUMNS, DURATION

_SUMMARY = "op_summary"  # whole-model profiling: one row for each launch
_FILE_NAME = re.compile(rf"({'|'.join((*COLUMNS, _SUMMARY))})([_ ].*)?\.csv", re.IGNORECASE)
_MOST_FOLDERS = 100_000
_NOT_NUMBERS = ("Op Name", "Op Type", "sub_block_id", "block_id", "Device Id", "Pid")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "inf", "-inf", "-", "none", "null")
_NUMBER = re.compile(r"\+?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d\d?)?", re.ASCII)
_OTHER_MARKS = str.maketrans(".,", ",.")
_MOST_TITLE_ROWS = 20
_LONGEST_NUMBER = 60


def _bare(cell: str) -> str:
    return re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", cell).lower())


def _key(column: str) -> str:
    return re.sub(r"[_\ufeff]", "", _bare(column)).replace("\u03bc", "u")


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
    header, lines = _table(path)
    # Releases of msprof add and reorder columns, so those that are not known are passed over.
    columns = [_KNOWN.get(_key(cell)) for cell in header]
    cells = [
        (number, column, cell)
        for number, line in lines
        for column, cell in zip(columns, line, strict=False)
        if column is not None
    ]
    mark = _decimal_mark([cell for _, column, cell in cells if column not in _NOT_NUMBERS])
    rows: dict[int, dict[str, str | float | None]] = {}
    for number, column, cell in cells:
        row, where = rows.setdefault(number, {}), f"{path}, line {number}, {column}"
        if column in row:
            raise InputError(f"{where}: the column is given twice")
        row[column] = cell.strip().removeprefix("'") if column in _NOT_NUMBERS else _number(cell, mark, where)
    # A row of totals or means that someone has added is no core's.
    return [row for row in rows.values() if re.fullmatch(r"\d+([.,]0*)?", _bare(str(row.get("block_id", 0))))]


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row to name a figure, and the numbered rows below it."""
    lines = files.read_text(path).split("\n")
    basic = path.name.lower().startswith((BASIC.lower(), _SUMMARY))
    figures = {DURATION} if basic else set(_KNOWN.values()) - set(_NOT_NUMBERS)
    try:
        for (first, line), delimiter in itertools.product(enumerate(lines[:_MOST_TITLE_ROWS]), ",;\t|"):
            header = _without_empty_end(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if len(header) > 1 and any(_KNOWN.get(_key(cell)) in figures for cell in header):
                reader = csv.reader(
                    io.StringIO("\n".join(lines[first + 1 :])), delimiter=delimiter, skipinitialspace=True
                )
                rows = [(first + 1 + reader.line_num, cells) for cells in reader if _without_empty_end(cells)]
                break
        else:
            wanted = f"the column {DURATION!r}" if basic else "the columns of msprof"
            raise InputError(f"{path} lacks {wanted}; it begins {lines[0][:200]!r}")
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None
    for number, cells in rows:
        if not len(_without_empty_end(cells)) <= len(header) <= len(cells):
            raise InputError(f"{path}, line {number}: {len(cells)} fields, but the header has {len(header)}")
    return header, rows


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)]


def _reading(text: str, mark: str) -> float | None:
    """The number that `text` is, given its decimal mark; None if it then is none."""
    english = text if mark == "." else text.translate(_OTHER_MARKS)
    return float(english.replace(",", "")) if len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(english) else None


def _decimal_mark(cells: list[str]) -> str | None:
    """That of the first number which can be read only one way. A point, as msprof writes, unless there are commas."""
    for text in map(_bare, cells):
        marks = [mark for mark in ".," if _reading(text, mark) is not None]
        if len(marks) == 1:
            return marks[0]
    return None if any("," in cell for cell in cells) else "."


def _number(cell: str, mark: str | None, where: str) -> float | None:
    if (text := _bare(cell)) in _MISSING:
        return None
    readings = {_reading(text, each) for each in mark or ".,"}
    if len(readings) > 1:
        raise InputError(f"{where}: {cell!r} may have a decimal mark or group thousands; write it as in 1234.5")
    if (value := readings.pop()) is None:
        raise InputError(f"{where}: {cell[:_LONGEST_NUMBER]!r} is neither NA nor a number written like the others")
    return value
