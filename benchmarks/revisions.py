"""Runs another commit's ascemu beside this one, with the same interpreter and libraries."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@contextlib.contextmanager
def environment_of(commit: str | None) -> Iterator[dict[str, str]]:
    """Environment variables under which `import ascemu` gives that commit's. None gives the installed one."""
    if commit is None:
        yield dict(os.environ)
        return
    archive = subprocess.run(
        ["git", "archive", "--end-of-options", commit, "emulator", "isa", "kernels"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        raise SystemExit(f"cannot read the commit {commit}: {archive.stderr.decode().strip()}")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        package = Path(folder, "emulator").rename(Path(folder, "ascemu"))
        for name in ("isa", "kernels"):
            Path(folder, name).rename(package / name)
        yield dict(os.environ, PYTHONPATH=folder)
