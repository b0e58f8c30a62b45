import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture
def kernel_file(tmp_path, monkeypatch):
    """A user's kernel and the module beside it that it imports, where no other process would look for them."""
    folder = shutil.copytree(Path(__file__).parent / "project", tmp_path / "project")
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield folder / "double.py"
    sys.modules.pop("double_steps", None)
