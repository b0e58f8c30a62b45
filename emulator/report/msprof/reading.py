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
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath
from ascemu.report.msprof.columns import COLUMNS, DURATION, MARKER

# A file is known by its columns. One with a name of msprof's is also never passed over as something else.
_MSPROF_NAME = re.compile(rf"({'|'.join(COLUMNS)}|op_summary|kernel_details)([_ ].*)?\.csv", re.IGNORECASE)
_MOST_FOLDERS = 100_000
_NOT_NUMBERS = ("Op Name", "Op Type", "sub_block_id", "block_id", "Device Id", "Pid")
_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "inf", "-inf", "-", "none", "null")
_NUMBER = re.compile(r"\+?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d\d?)?", re.ASCII)
_OTHER_MARKS = str.maketrans(".,", ",.")
_UNITS = ("", "-", "us", "%", "kb", "gb/s", "mhz", "cycles", "unit", "units")  # of a row below the header
_MOST_TITLE_ROWS = 20
_LONGEST_HEADER = 1 << 16
_LONGEST_NUMBER = 60


def _bare(cell: str) -> str:
    return re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", cell).lower())


def _key(column: str) -> str:
    return re.sub(r"[_\ufeff]", "", _bare(column)).replace("\u03bc", "u")


_KNOWN = {_key(column): column for columns in COLUMNS.values() for column in columns} | {
    _key("aicore_time(us)"): "aic_time(us)",
    _key("aic_mac_time(us)"): "aic_cube_time(us)",
    _key("aic_mac_ratio"): "aic_cube_ratio",
    _key("Block Num"): "Block Dim",
}
_PYTORCH = {_key("Name"): "Op Name", _key("Duration(us)"): DURATION}  # as kernel_details.csv spells them

Row = dict[str, str | float | None]


class _OtherFileError(InputError):
    """A file that is not a profiler's table."""


@dataclass(frozen=True)
class Measured:
    """Each figure is a mean over cores and, where the operator was launched several times, a median over launches."""

    operator: str
    launches: int
    figures: dict[str, float]
    estimated: bool = False  # ascemu wrote the files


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
    estimated: set[str] = set()
    passed_over: list[InputError] = []
    for folder, tables in _tables(Path(path), passed_over):
        for name, figures in _launches(folder, tables):
            launches.setdefault(name, []).append(figures)
            if (folder / MARKER).exists():
                estimated.add(name)
    if not launches:
        raise InputError(f"{path} holds no launch: {next(iter(passed_over), 'it has no rows of a profiler')}")
    wanted = _key(hint if operator is None else operator)
    exact = [name for name in launches if _key(name) == wanted]
    chosen = exact or [name for name in launches if wanted in _key(name)]
    if operator is not None and not chosen:
        raise InputError(f"{path}: {unknown('operator', operator, launches)}")
    if len(chosen := chosen or list(launches)) > 1:
        raise InputError(f"{path} holds several operators ({', '.join(chosen[:10])}); choose one with --op")
    runs = launches[chosen[0]]
    columns = dict.fromkeys(column for run in runs for column in run)
    medians = {column: median(run[column] for run in runs if column in run) for column in columns}
    return Measured(chosen[0], len(runs), medians, chosen[0] in estimated)


def _launches(folder: Path, tables: dict[str, list[Row]]) -> Iterator[tuple[str, dict[str, float]]]:
    """A table with a duration has a row for each launch. The others have one for each core of the folder's launch."""
    launches = [row for rows in tables.values() for row in rows if DURATION in row]
    of_cores = {name: rows for name, rows in tables.items() if rows and DURATION not in rows[0]}
    if of_cores and (len(launches) > 1 or len({frozenset(rows[0]) for rows in of_cores.values()}) < len(of_cores)):
        raise InputError(f"{folder} mixes the files of several launches ({', '.join(tables)}); name one of them")
    cores = [row for rows in of_cores.values() for row in rows]
    if cores and not launches:
        yield folder.name, core_means(cores)
    for launch in launches:
        yield str(launch.get("Op Name", folder.name)), core_means([launch, *cores])


def _tables(path: Path, passed_over: list[InputError]) -> Iterator[tuple[Path, dict[str, list[Row]]]]:
    """The rows of each profiler's file by its name, folder by folder."""
    if not os.path.isdir(path):
        yield path.parent, {path.name: _rows(path)}
        return
    for folder, inner, names in itertools.islice(os.walk(path), _MOST_FOLDERS):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        tables = {}
        for name in sorted(name for name in names if name.lower().endswith(".csv") and not name.startswith(".")):
            try:
                tables[name] = _rows(Path(folder, name))
            except _OtherFileError as error:
                if _MSPROF_NAME.fullmatch(name):
                    raise
                passed_over.append(error)
        yield Path(folder), tables


def _columns(header: list[str]) -> list[str | None]:
    """Releases of msprof add and reorder columns, so those that are not known are passed over."""
    keys = [_key(cell) for cell in header]
    is_pytorch = set(_PYTORCH) <= set(keys) and _key(DURATION) not in keys
    return list(map((_KNOWN | _PYTORCH if is_pytorch else _KNOWN).get, keys))


def _is_header(cells: list[str]) -> bool:
    columns = set(_columns(cells))
    return DURATION in columns or ("block_id" in columns and bool(columns - {None, *_NOT_NUMBERS}))


def _rows(path: Path) -> list[Row]:
    header, lines = _table(path)
    columns = _columns(header)
    if lines and all(_key(cell).strip("()[]") in _UNITS for cell in lines[0][1]):
        del lines[0]
    cells = [
        (number, column, cell)
        for number, line in lines
        for column, cell in zip(columns, line, strict=False)
        if column is not None
    ]
    mark = _decimal_mark([cell for _, column, cell in cells if column not in _NOT_NUMBERS])
    rows: dict[int, Row] = {}
    for number, column, cell in cells:
        row, where = rows.setdefault(number, {}), f"{path}, line {number}, {column}"
        if column in row:
            raise InputError(f"{where}: the column is given twice")
        row[column] = cell.strip().removeprefix("'") if column in _NOT_NUMBERS else _number(cell, mark, where)
    # A row of totals or means that someone has added is no core's.
    return [row for row in rows.values() if re.fullmatch(r"\d+([.,]0*)?", _bare(str(row.get("block_id", 0))))]


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row to name a figure, and the numbered rows below it."""
    try:
        lines = files.read_text(path).split("\n")
    except InputError as error:
        raise _OtherFileError(*error.args) from None
    try:
        for (first, line), delimiter in itertools.product(enumerate(lines[:_MOST_TITLE_ROWS]), ",;\t|"):
            header = _without_empty_end(
                next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            )
            if len(header) > 1 and _is_header(header):
                reader = csv.reader(
                    io.StringIO("\n".join(lines[first + 1 :])), delimiter=delimiter, skipinitialspace=True
                )
                rows = [(first + 1 + reader.line_num, cells) for cells in reader if _without_empty_end(cells)]
                break
        else:
            raise _OtherFileError(
                f"{path} lacks the column {DURATION!r}, or 'block_id' and a core's figures, as in msprof's op_summary "
                f"and PipeUtilization or PyTorch's kernel_details; it begins {lines[0][:200]!r}"
            )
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
