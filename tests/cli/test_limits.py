import json

import pytest

from ascemu import InputError, files


@pytest.mark.parametrize("call", ["add --shape 4000000000 --tile 8", "matmul --shape 60000,60000,60000"])
def test_a_hopeless_tiling_is_refused_before_it_runs(command, call):
    ending = command(f"run {call} --no-values")
    assert ending.status == 2
    assert "the limit is 50,000,000" in ending.err


@pytest.mark.parametrize("call", ["gelu --shape 4096 --tile 64", "add --shape 999 --tile 8", "matmul --tile-k 32"])
def test_a_limit_that_suffices_is_never_refused_in_advance(command, call):
    issued = json.loads(command(f"run {call} --no-values --json -").out)["instructions"]
    assert command(f"run {call} --no-values --limit instructions={issued}").status == 0


def test_limits_are_adjustable(command):
    assert "must be 1..2" in command("run add --shape 4096 --cores 4 --limit blocks=2").err
    assert "the limit is 99" in command("compare add --grid tile=64 --limit instructions=99 -j 1 --store saved").out
    assert "did you mean 'blocks'" in command("run add --limit block=2").err


@pytest.mark.parametrize("part", ["a", '"a b"', " 'a' "])
def test_a_key_of_many_parts_never_reaches_the_parser(part, tmp_path, monkeypatch):
    monkeypatch.delattr(files.tomllib, "loads")
    (tmp_path / "deep.toml").write_text(".".join([part] * 100_000) + " = 1")
    with pytest.raises(InputError, match="nests deeper"):
        files.read_toml(tmp_path / "deep.toml")
