"""A report as msprof's CSV files. As in msprof, KB is 2¹⁰ bytes and GB/s is 2³⁰ bytes a second."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from ascemu import files
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report.data import ReportData
from ascemu.report.model import Core, ratio
from ascemu.report.msprof.columns import BASIC, COLUMNS, DURATION, MARKER, PEAKS

Row = dict[str, str | float | None]

_MARKER_TEXT = "ascemu estimated these figures; they were not measured on a chip. NA marks what it does not model.\n"
_L2_COUNTER_BYTES = 128
_PIPE_NAMES = {"S": "scalar", "V": "vec", "M": "cube", "MTE1": "mte1", "MTE2": "mte2", "MTE3": "mte3", "FIX": "fixpipe"}
_PATHS_OF = {"AIC": ("GM->L1", "L1->GM", "L0C->L1", "L0C->GM"), "AIV": ("GM->UB", "UB->GM")}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def csv_text(rows: Iterable[Sequence[str | float | None]], float_format: str = "") -> str:
    """Floats are exact by default, and None is NA. A spreadsheet will not take any text for a formula."""

    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
        return "NA" if value is None else format(value, float_format) if isinstance(value, float) else str(value)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def save_msprof(report: ReportData, folder: FilePath) -> None:
    tables, target = msprof_tables(report), Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot make the folder {folder}: {getattr(error, 'strerror', None) or error}") from None
    if not (target / MARKER).exists() and any((target / f"{name}.csv").exists() for name in tables):
        raise InputError(f"{folder} holds msprof files that ascemu did not write; choose another folder")
    files.write_text(target / MARKER, _MARKER_TEXT)
    for name, rows in tables.items():
        body = ([row[column] for column in COLUMNS[name]] for row in rows)
        files.write_text(target / f"{name}.csv", csv_text([COLUMNS[name], *body], ".6f"))


def msprof_tables(report: ReportData) -> dict[str, list[Row]]:
    if report.cycles is None:
        raise InputError(f"the report of {report.kernel} has no times; launch on a Device with timing=True")
    cores = sorted(report.profile.cores, key=lambda core: (core.block, core.kind, core.sub_block))
    rows = [_core_row(report, core) for core in cores]
    return {
        name: [{column: row.get(column) for column in columns} for row in ([_basic(report)] if name == BASIC else rows)]
        for name, columns in COLUMNS.items()
    }


def _basic(report: ReportData) -> Row:
    mixed = report.kernel_type.startswith("MIX")
    vector_blocks = sum(core.blocks for core in report.profile.cores if core.kind == "AIV")
    return {
        "Op Name": report.kernel,
        "Op Type": "mix" if mixed else "vector" if vector_blocks else "cube",
        DURATION: float(report.duration_us or 0),
        "Block Dim": report.blocks,
        "Mix Block Dim": vector_blocks if mixed else None,
        "Current Freq": round(report.clock_mhz),
        "Rated Freq": round(report.clock_mhz),
    }


def _percentage(part: float | None, whole: float | None) -> float | None:
    return None if part is None else ratio(100 * part, whole)


def _moved(core: Core, source: str = "", target: str = "") -> int:
    return sum(size for path, size in core.bytes.items() if path.startswith(source) and path.endswith(target))


def _core_row(report: ReportData, core: Core) -> Row:
    own = _times(core, report.clock_mhz) | _rates(core, report.clock_mhz) | _counters(core)
    row: Row = {f"{core.kind.lower()}_{name}": value for name, value in own.items()}
    row["block_id"], row["sub_block_id"] = core.block, f"{'cube' if core.kind == 'AIC' else 'vector'}{core.sub_block}"
    row["read_main_memory_datas(KB)"] = _moved(core, source="GM") / 1024
    row["write_main_memory_datas(KB)"] = _moved(core, target="GM") / 1024
    for path in _PATHS_OF.get(core.kind, ()):
        moved, peak = core.bytes.get(path, 0), PEAKS.get(report.chip, {}).get(path)
        gib_per_s = ratio(moved * report.clock_mhz * 1e6 / 2**30, core.cycles)
        name, suffix = path.replace("->", "_to_"), "(estimate)" if path == "L1->GM" else ""
        row[f"{name}_datas(KB){suffix}"] = moved / 1024
        row[f"{name}_bw_usage_rate(%){suffix}"] = _percentage(gib_per_s, peak) if moved else 0.0
    return row


def _times(core: Core, mhz: float) -> Row:
    row: Row = {"time(us)": core.cycles / mhz, "total_cycles": core.cycles}
    for pipe, name in _PIPE_NAMES.items():
        busy = core.busy.get(pipe, 0)
        row[f"{name}_time(us)"], row[f"{name}_ratio"] = busy / mhz, ratio(busy, core.cycles)
        row[f"{name}_wait_ratio"] = ratio(core.waiting.get(pipe, 0), core.cycles)
        row[f"scalar_{'vector' if pipe == 'V' else name}_stall_time(us)"] = core.stalled.get(pipe, 0) / mhz
        row[f"{name}_instructions"] = core.work.get(f"{pipe}_transfers", 0)
    row["scalar_wait_time(us)"] = core.waiting.get("S", 0) / mhz
    row["vec_total_cflt_ratio"] = ratio(core.bank_conflict, core.cycles)
    return row


def _rates(core: Core, mhz: float) -> Row:
    def rate(moved: int, cycles: int | None) -> float | None:
        return ratio(moved * mhz * 1e6 / 2**30, cycles)

    def touched(unit: str, space: str, way: str) -> int:
        return core.work.get(f"{unit}_{space}_{way}_bytes", 0)

    moved = {
        "main_mem_read_bw": _moved(core, source="GM"),
        "main_mem_write_bw": _moved(core, target="GM"),
        "gm_to_ub_bw": _moved(core, "GM", "UB"),
        "ub_to_gm_bw": _moved(core, "UB", "GM"),
        "l1_read_bw": _moved(core, source="L1"),
        "l1_write_bw": _moved(core, target="L1"),
    }
    for space in ("L0A", "L0B"):
        moved[f"{space.lower()}_read_bw"] = touched("cube", space, "read")
        moved[f"{space.lower()}_write_bw"] = _moved(core, target=space)
    for unit, space in (("vector", "UB"), ("scalar", "UB"), ("cube", "L0C")):
        moved |= {f"{space.lower()}_{way}_bw_{unit}": touched(unit, space, way) for way in ("read", "write")}
    by_pipe = {
        "MTE2": moved["main_mem_read_bw"],
        "MTE3": _moved(core, "UB", "GM") + _moved(core, "UB", "L1") + _moved(core, "L1", "GM"),
        "FIX": _moved(core, source="L0C"),
    }
    row: Row = {f"{name}(GB/s)": rate(size, core.cycles) for name, size in moved.items()}
    return row | {f"{_PIPE_NAMES[p]}_active_bw(GB/s)": rate(size, core.busy.get(p)) for p, size in by_pipe.items()}


def _counters(core: Core) -> Row:
    floats, integers = (core.work.get(f"cube_{kind}_instructions", 0) for kind in ("fp", "int"))
    l2 = core.l2
    reads, writes = l2.read_hit_bytes + l2.read_miss_bytes, l2.write_hit_bytes + l2.write_miss_bytes
    return {
        "cube_fops": core.work.get("cube_operations", 0),
        "vec_fops": core.work.get("vector_operations", 0),
        "cube_total_instr_number": floats + integers,
        "cube_fp_instr_number": floats,
        "cube_int_instr_number": integers,
        "write_cache_hit": -(-l2.write_hit_bytes // _L2_COUNTER_BYTES),
        "write_cache_miss_allocate": -(-l2.write_miss_bytes // _L2_COUNTER_BYTES),
        "read_hit_rate(%)": _percentage(l2.read_hit_bytes, reads),
        "write_hit_rate(%)": _percentage(l2.write_hit_bytes, writes),
        "total_hit_rate(%)": _percentage(l2.read_hit_bytes + l2.write_hit_bytes, reads + writes),
    }
