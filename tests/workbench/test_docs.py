"""The examples of the pages on testing the ISA and on debugging."""

import re
from pathlib import Path

import pytest

from ascemu.cli import main

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["isa-testing.md", "debugging.md"])
def test_the_python_examples_pass_their_own_assertions(page, tmp_path):
    source = "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL))
    assert "assert " in source
    script = tmp_path / "example.py"
    script.write_text(source)
    exec(compile(source, str(script), "exec"), {"__name__": "example"})


def test_the_drawing_is_what_the_command_prints(capsys):
    line, printed = re.search(
        r"\$ ascemu (isa show .*?)\n(.*?)```", (DOCS / "isa-testing.md").read_text("utf-8"), re.DOTALL
    ).groups()
    assert main(line.split()) == 0
    assert capsys.readouterr().out == printed
