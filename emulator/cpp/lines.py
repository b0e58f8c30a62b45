"""Lines of C++ source: their text, and which one an address in the program belongs to."""

from __future__ import annotations

import bisect
import functools
import linecache
import os
from pathlib import Path

Line = tuple[str, int]


def read_lines(file: str) -> list[str]:
    """A compiler takes comments in any encoding, so bytes that are not UTF-8 are no error here."""
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as source:
            return source.readlines()
    except OSError:
        return []


def remember_lines(file: str, lines: list[str]) -> None:
    """Make diagnostics and reports quote the text that was built, whatever becomes of the file."""
    linecache.cache[file] = (sum(map(len, lines)), None, lines, file)


class LineTable:
    """A program's debug information, for raw accesses and crashes. Calls carry their own lines."""

    def __init__(self, executable: Path) -> None:
        from elftools.elf.elffile import ELFFile

        rows: list[tuple[int, bool, Line]] = []
        with executable.open("rb") as file:
            dwarf = ELFFile(file).get_dwarf_info()
            for unit in dwarf.iter_CUs():
                program = dwarf.line_program_for_CU(unit)
                if program is None or unit["version"] > 4:  # a library's: the user's code has version 4
                    continue
                home = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
                folders = [home.value if home else b"", *program["include_directory"]]
                paths = (os.path.join(folders[0], folders[each.dir_index], each.name) for each in program["file_entry"])
                files = ["", *(os.path.normpath(os.fsdecode(path)) for path in paths)]
                for entry in program.get_entries():
                    if (state := entry.state) and (state.line or state.end_sequence):
                        line = ("", 0) if state.end_sequence else (files[state.file], state.line)
                        rows.append((state.address, not state.end_sequence, line))
        rows.sort(key=lambda row: row[:2])
        self._addresses, self._lines = [row[0] for row in rows], [row[2] for row in rows]

    def at(self, address: int) -> Line:
        index = bisect.bisect_right(self._addresses, address)
        return self._lines[index - 1] if index else ("", 0)


line_table = functools.lru_cache(maxsize=8)(LineTable)
