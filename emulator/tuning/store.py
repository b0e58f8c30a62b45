"""Saved results: a folder for each target and device, and in it a file for each finished trial.

A file appears whole or not at all, so a kill at any moment spoils nothing, and sweeps can share a store.
"""

from __future__ import annotations

import functools
import json
import sys
from dataclasses import replace
from pathlib import Path

from ascemu import files, schema
from ascemu.errors import InputError, OverwriteError
from ascemu.files import FilePath
from ascemu.report import Report
from ascemu.tuning.reads import Reads, file_digest
from ascemu.tuning.results import CRASHED, ERROR, OK, TIMEOUT, Measurement

FORMAT, VERSION = "ascemu-trial", 1


class Store:
    """`place` is a folder, True for one in the user's cache, or False to save nothing."""

    def __init__(self, place: FilePath | bool, digest: str) -> None:
        self._chosen = not isinstance(place, bool)
        self._digest_of = functools.cache(file_digest)
        root = files.cache_folder() / "sweeps" if isinstance(place, bool) else Path(place)
        self._folder = None if place is False else root / digest
        try:
            if self._folder:
                self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            self._give_up(InputError(f"cannot save results in {self._folder}: {error.strerror}"))

    def _give_up(self, error: InputError) -> None:
        if self._chosen:
            raise error from None
        print(f"ascemu: {error}; this sweep cannot be resumed", file=sys.stderr)
        self._folder = None

    def load(self, key: str) -> Measurement | None:
        """None if it is absent or damaged, or if a file that the trial read has changed: the trial then runs again."""
        if self._folder is None or not (path := self._folder / f"{key}.json").is_file():
            return None
        source = str(path)
        try:
            body = schema.unwrap(files.read_json(path), FORMAT, VERSION, source)
            reads = schema.decode(Reads, body.pop("reads", {}), source)
            found = schema.decode(Measurement, body, source)
            if (found.status == OK) != bool(found.cycles and found.duration_us):
                return None
            if any(self._digest_of(file) != digest for file, digest in reads.items()):
                return None
            return replace(found, reports=[Report.from_dict(report, source) for report in found.reports])
        except (schema.NewerFormatError, OverwriteError):
            raise
        except InputError:
            return None

    def save(self, key: str, measurement: Measurement, reads: Reads | None = None) -> None:
        """A failure that may lie with the machine, and not with the candidate, is not kept."""
        if self._folder is None:
            return
        path = self._folder / f"{key}.json"
        if measurement.status in (ERROR, CRASHED, TIMEOUT):
            path.unlink(missing_ok=True)  # after --fresh, an earlier result must not come back
            return
        body = schema.plain(replace(measurement, reports=[]))
        body |= {"reports": [report.to_dict() for report in measurement.reports], "reads": reads or {}}
        try:
            files.write_text(path, json.dumps({"format": FORMAT, "version": VERSION, **body}))
        except InputError as error:
            self._give_up(error)
