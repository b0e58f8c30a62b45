"""Files that the vendor's build would write into a project. Ours go into the cache, named by their contents."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

from ascemu import files
from ascemu.cpp.build import build_folder


def folder_for(contents: object) -> Path:
    return build_folder() / f"project-{hashlib.sha256(ascii(contents).encode()).hexdigest()[:32]}"


def folder_with(texts: Mapping[str, str]) -> Path:
    folder = folder_for(texts)
    for name, text in texts.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != text.encode():
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_text(path, text)
    return folder
