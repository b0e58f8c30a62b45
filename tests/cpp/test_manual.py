"""Runs the code of the page on C++, and the README's sweep of a C++ program."""

from pathlib import Path

import pytest

from tests.cli.commands import command  # noqa: F401
from tests.ops.test_docs import blocks


@pytest.fixture(autouse=True)
def checkout(command):  # noqa: F811
    Path("examples").symlink_to(Path(__file__).parents[2] / "examples")


def test_the_python_examples():
    names = {"__name__": "example"}
    exec("\n".join(blocks("cpp.md", "python")), names)
    assert [each.status for each in names["ranking"].candidates] == ["ok"] * 4


def test_only_the_winners_run_with_values_prints(command):  # noqa: F811
    status, out, err = command("tune examples/add.cpp --grid TILE=512,2048 --workers 1")
    assert status == 0
    assert [line for line in (out + err).splitlines() if "sums" in line] == ["0 of 1048576 sums are wrong"]
