"""The pages that describe the code, held to it."""

import re
from pathlib import Path

import pytest

from ascemu.cli import main
from ascemu.isa.table import instructions
from ascemu.testing.reference import page

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def test_the_instruction_reference_is_current():
    assert (DOCS / "isa.md").read_text("utf-8") == page(), "run: ascemu isa page docs/isa.md"


def test_the_manuals_conformance_vectors_pass(tmp_path, capsys, monkeypatch):
    text = (DOCS / "isa-testing.md").read_text("utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL))
    (tmp_path / "case.jsonl").write_text(blocks["json"])
    assert main(["isa", "check", str(tmp_path / "case.jsonl")]) == 0
    command, output = blocks["console"].splitlines()
    monkeypatch.chdir(ROOT)
    main(command.split()[2:])
    assert capsys.readouterr().out.splitlines()[-1] == output


@pytest.mark.parametrize("name", ["vadd", "Add", "add", "VADD"])
def test_show_takes_any_spelling(name, capsys):
    assert main(["isa", "show", name]) == 0
    output = capsys.readouterr().out
    assert output.startswith("vadd: src0 + src1\n")
    for fact in ("repeat=0..255", "int16, float16, int32, float32", "exact"):
        assert fact in output


def test_show_gives_every_row_of_an_api_and_suggests_a_name(capsys):
    assert main(["isa", "show", "DataCopyPad"]) == 0
    shown = re.findall(r"^(\w+):", capsys.readouterr().out, re.MULTILINE)
    assert shown == ["mov_pad_in", "mov_pad_in_v2", "mov_pad_out", "mov_pad_out_v2"]
    assert main(["isa", "show", "vsqr"]) == 2
    assert "did you mean 'vsqrt'" in capsys.readouterr().err


def test_list_has_every_row(capsys):
    assert main(["isa", "list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == sorted(instructions())
