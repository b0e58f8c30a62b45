import os
import subprocess
import sys

import pytest

PROGRAM = """
from ascemu.isa import native
import helper

native.Entry.on_compile = lambda: print("compiling")

@native.entry
def scaled(value):
    return helper.scale(value)

print(scaled(7))
"""
HELPER = """
from ascemu.isa import native

FACTOR = {}

@native.function
def scale(value):
    return sum_of_steps(value) * FACTOR

@native.function
def sum_of_steps(value):
    total = 0
    for each in range(0, 3 * value, value):
        total += each
    return total
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def start(factor=2, cache=tmp_path / "cache"):
        if factor:
            (tmp_path / "helper.py").write_text(HELPER.format(factor))
        environment = os.environ | {"ASCEMU_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen(
            [sys.executable, tmp_path / "program.py"], env=environment, stdout=subprocess.PIPE, text=True
        )

    return start


def output(process):
    return process.communicate()[0].split()


def test_two_processes_fill_the_cache_and_a_third_only_loads(start):
    assert [output(each)[-1] for each in (start(), start(None))] == ["42", "42"]
    assert output(start()) == ["42"]
    assert output(start(3)) == ["compiling", "63"]  # an edit to a constant in another file is noticed


def test_a_corrupt_file_is_rebuilt(start, tmp_path):
    output(start())
    (stored,) = (tmp_path / "cache" / "compiled").iterdir()
    stored.write_bytes(stored.read_bytes()[:-40] + bytes(40 * [0xCC]))
    assert output(start()) == ["compiling", "42"]
    assert output(start()) == ["42"]


def test_a_cache_that_cannot_be_written_is_skipped(start, tmp_path):
    assert output(start(cache=tmp_path / "program.py" / "cache")) == ["compiling", "42"]
