import copy
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ascemu.cli import main
from ascemu.testing import check_vectors

OWN = Path(__file__).with_name("vectors.jsonl")
CASES = {case["id"]: case for case in map(json.loads, OWN.read_text().splitlines())}


def written(folder, *cases):
    path = folder / "vectors.jsonl"
    path.write_text("".join((case if isinstance(case, str) else json.dumps(case)) + "\n" for case in cases))
    return path


def changed(name, path, value):
    case = holder = copy.deepcopy(CASES[name])
    *parents, last = path
    for key in parents:
        holder = holder[key]
    holder[last] = value
    return case


def test_the_projects_own_vectors_pass(capsys):
    assert main(["isa", "check", str(OWN)]) == 0
    assert capsys.readouterr().out == f"{len(CASES)} passed, 0 failed\n"


@pytest.mark.skipif(not os.environ.get("ASCEMU_VECTORS"), reason="ASCEMU_VECTORS names no file of vectors")
def test_the_vectors_that_the_environment_names_pass():
    assert [str(each) for each in check_vectors(os.environ["ASCEMU_VECTORS"]) if not each.passed] == []


def test_one_wrong_value_fails_any_case(tmp_path):
    wrong = [
        changed(name, ("expected", tensor, "values", 0), spec["values"][0] + 1)
        for name, case in CASES.items()
        for tensor, spec in case["expected"].items()
    ]
    problems = [each.problem for each in check_vectors(written(tmp_path, *wrong))]
    assert len(problems) == len(wrong)
    assert all("(1 of " in problem for problem in problems)


@pytest.mark.parametrize(
    ("name", "path", "value", "words"),
    [
        ("add.special", ("expected", "dst", "values", 2), 0.0, "dst[2] is -0.0, not 0.0"),
        ("add.special", ("expected", "dst", "values", 1), 1, "dst[1] is nan, not 1.0"),
        ("sqrt.tolerance", ("expected", "dst", "compare", "rtol"), 1e-7, "dst[0] is 1.41421"),
        ("add.special", ("api",), "Addd", "cannot be run: unknown API 'Addd'"),
        ("add.special", ("args", "count"), 4096, "out-of-bounds"),
        ("add.special", ("args", "bogus"), 1, "bogus"),
        ("adds.bitmask", ("args", "repeatParams", "stride"), 1, "unknown argument 'stride'"),
        ("cast.int4", ("args", "roundMode"), "CAST_UP", "unknown constant 'CAST_UP'"),
    ],
)
def test_a_failure_says_why(tmp_path, capsys, name, path, value, words):
    assert main(["isa", "check", str(written(tmp_path, CASES["cast.scalar"], changed(name, path, value)))]) == 1
    failure, summary = capsys.readouterr().out.splitlines()
    assert failure.startswith(f"FAILED line 2: {name}: ")
    assert words in failure
    assert summary == "1 passed, 1 failed"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"api": "Add"', "not valid JSON"),
        ("[1]", "must be a table"),
        (changed("add.special", ("api",), None), "api is missing"),
        (changed("add.special", ("form",), "cuont"), "did you mean 'count'"),
        (changed("add.special", ("expected",), {}), "would check nothing"),
        (changed("add.special", ("expected", "dst", "values"), []), "would check nothing"),
        (changed("add.special", ("expected", "dst", "indices"), [0]), "1 indices for 4 values"),
        (changed("add.special", ("expected", "dst", "size"), 2), "its size is 2"),
        (changed("add.special", ("inputs", "src0", "dtype"), "quarter"), "not an element type"),
        (changed("add.special", ("inputs", "src0", "values", 0), "one"), "no number"),
        (changed("adds.bitmask", ("inputs", "src", "values", 0), 1.5), "no int32"),
        (changed("add.special", ("version",), 2), "format version 2"),
        (changed("sort.sequence", ("args", "steps", 0, "operands", "dst"), ["wrok", 0]), "did you mean 'work'"),
    ],
)
def test_a_malformed_line_is_named_and_the_rest_still_run(tmp_path, capsys, line, words):
    assert main(["isa", "check", str(written(tmp_path, "# a comment", line, CASES["cast.scalar"]))]) == 2
    failure, summary = capsys.readouterr().out.splitlines()
    assert failure.startswith("FAILED line 2: malformed: ")
    assert words in failure
    assert summary == "1 passed, 1 failed"


def test_a_file_with_no_vectors_is_bad_input(tmp_path, capsys):
    assert main(["isa", "check", str(written(tmp_path, " "))]) == 2
    assert main(["isa", "check", str(tmp_path / "absent.jsonl")]) == 2
    assert main(["isa", "check", str(written(tmp_path, json.dumps(CASES["add.special"], indent=1)))]) == 2
    empty, absent, spread = capsys.readouterr().err.splitlines()
    assert "holds no vectors" in empty
    assert "cannot read" in absent
    assert "spread over lines" in spread


def test_json_goes_to_standard_output_alone_and_the_chip_is_chosen(tmp_path, capsys):
    path = written(tmp_path, CASES["add.special"], CASES["datacopypad.value"])
    assert main(["isa", "check", str(path), "--chip", "310P", "--json", "-"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert (document["passed"], document["failed"]) == (1, 1)
    assert "does not exist on 310P" in document["cases"][1]["problem"]


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    return [each for key, child in children for each in [(*path, key), *paths(child, (*path, key))]]


PLACES = [(name, path) for name, case in CASES.items() for path in paths(case)]
ODD = [
    None,
    True,
    -1,
    0,
    3,
    2**64,
    10**400,
    1e308,
    0.5,
    "",
    "nan",
    "GM",
    "A2",
    "Trap",
    [],
    [[]],
    [1, "x"],
    {},
    {"a": 1},
]


@settings(max_examples=400)
@given(st.sampled_from(PLACES), st.sampled_from(ODD))
def test_any_value_anywhere_gives_a_verdict(tmp_path, place, value):
    (verdict,) = check_vectors(written(tmp_path, changed(*place, value)))
    assert verdict.line == 1
