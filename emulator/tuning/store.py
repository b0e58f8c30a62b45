"""Saved results: a folder for each kernel, chip and setting, and in it a file for each finished trial.

A file appears whole or not at all, so a kill at any moment spoils nothing, and sweeps can share a store.
"""

from __future__ import annotations

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import platformdirs

from ascemu import files, schema
from ascemu.errors import InputError
from ascemu.files import FilePath
from ascemu.report import Report
from ascemu.tuning.trial import CRASHED, ERROR, OK, Measurement

FORMAT, VERSION = "ascemu-trial", 1


class Store:
    """`place` is a folder, True for one in the user's cache, or False to save nothing."""

    def __init__(self, place: FilePath | bool, digest: str) -> None:
        self._chosen = not isinstance(place, bool)
        cache = Path(os.environ.get("ASCEMU_CACHE_DIR") or platformdirs.user_cache_dir("ascemu")) / "sweeps"
        self._folder = None if place is False else (cache if place is True else Path(place)) / digest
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
        """None if it is absent or damaged: the trial then runs again."""
        if self._folder is None or not (path := self._folder / f"{key}.json").is_file():
            return None
        try:
            body = schema.unwrap(files.read_json(path), FORMAT, VERSION, str(path))
            saved = body.pop("reports", None)
            found = schema.decode(Measurement, body, str(path))
            if not isinstance(saved, list) or (found.status == OK) != bool(found.cycles and found.duration_us):
                return None
            return replace(found, reports=[Report.from_dict(each, str(path)) for each in saved])
        except schema.NewerFormatError:
            raise
        except InputError:
            return None

    def save(self, key: str, measurement: Measurement) -> None:
        """A failure that may lie with the machine, and not with the candidate, is not kept."""
        if self._folder is None or measurement.status in (ERROR, CRASHED):
            return
        body = schema.plain(replace(measurement, reports=[])) | {"reports": [r.to_dict() for r in measurement.reports]}
        try:
            files.write_text(self._folder / f"{key}.json", json.dumps({"format": FORMAT, "version": VERSION, **body}))
        except InputError as error:
            self._give_up(error)
