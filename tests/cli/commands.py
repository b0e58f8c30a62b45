"""Fixtures for running the command in this process, in an empty folder."""

from typing import NamedTuple

import pytest

from ascemu.cli import main


class Ending(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return lambda line: Ending(main(line.split()), *capfd.readouterr())
