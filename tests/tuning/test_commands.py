import json
import random

import pytest

from ascemu import InputError
from ascemu.cli import main
from ascemu.tuning.sweep_file import read_sweep

TOML = """version = 1
target = "add"
shapes = [2048, "2,512"]
chip = "910B4"
[grid]
tile = [64, 512]
[strategies]
one = { buffers = 1 }
"""


@pytest.fixture
def command(tmp_path, capfd):
    def run(*arguments):
        status = main([*map(str, arguments), "--store", str(tmp_path / "store"), "--json", "-"])
        document = json.loads(capfd.readouterr().out)
        return status, document["error"]["message"] if "error" in document else document

    return run


def test_the_json_lists_candidates_best_first(command):
    status, found = command(
        *["compare", "add", "--shape", "1048576", "--grid", "tile=256,4096,65536", "--grid", "buffers=1,2"]
    )
    candidates = found["candidates"]
    assert status == 0
    assert [(each["params"]["tile"], each["status"]) for each in candidates] == [
        *[(4096, "ok")] * 2,
        *[(256, "ok")] * 2,
        *[(65536, "capacity")] * 2,
    ]
    cycles = [each["cycles"] for each in candidates]
    assert cycles == [*sorted(cycles[:4]), None, None]
    assert found["best"] == candidates[:1]


def test_it_fails_unless_every_shape_has_a_winner(command):
    status, found = command("compare", "add", "--grid", "tile=65536")
    assert (status, found["best"]) == (1, [])
    status, found = command("compare", "add", "--shape", 64, "--shape", 65536, "--derive", "tile=shape[0]", "-j", 1)
    assert (status, [each["shape"] for each in found["best"]]) == (1, [[64]])


def test_what_a_kernel_prints_stays_out_of_the_json(command, kernel_file):
    status, found = command("tune", f"{kernel_file}:run", "--grid", "tile=512;2048;", "--workers", 2)
    assert (status, found["best"][0]["params"], found["target"]) == (0, {"tile": 2048}, "double.py:run")


def test_strategies_chips_and_types_from_the_command_and_from_a_file(command, kernel_file):
    kernel_file.with_name("sweep.toml").write_text(
        """shapes = ["1024:2048:x2"]
        chips = ["910B1", "910B4"]
        where = "tile <= shape[0]"
        vary.hbm.gb_per_s = [707]
        strategies.mine = { target = "double.py", grid = { tile = [512, 2048] } }
        strategies.library = { target = "add", grid = { cores = [1] }, derive = { tile = "shape[0] // cores" } }"""
    )
    flags = [f"mine={kernel_file}", "library=add", "--shape", "1024:2048:x2", "--chip", "910B1", "--chip", "910B4"]
    flags += ["--where", "tile <= shape[0]", "--vary", "hbm.gb_per_s=707", "--grid", "mine.tile=512,2048"]
    flags += ["--grid", "library.cores=1", "--derive", "library.tile=shape[0] // cores"]
    status, found = command("compare", *flags, "-j", 1)
    assert (status, found) == command("compare", kernel_file.with_name("sweep.toml"), "-j", 1)
    assert (status, len(found["best"]), len(found["candidates"])) == (0, 4, 10)


def test_a_rule_is_saved(command, tmp_path):
    sweep = ["tune", "add", "--shape", "256:1024:x2", "--grid", "cores=1,8", "-j", 1]
    status, found = command(*sweep, "--rule", tmp_path / "rule.h", "--rule-name", "AddRule", "--max-loss", "5%")
    assert (status, found["rule"]["max_loss"], found["rule"]["ranges"]) == (0, 0.05, [[256, 1024]])
    assert "AddRule(std::int64_t d0)" in (tmp_path / "rule.h").read_text()
    assert "no C++ identifier" in command(*sweep, "--rule", tmp_path / "bad.h", "--rule-name", "int")[1]
    assert "one chip" in command(*sweep, "--rule", tmp_path / "bad.h", "--chip", "910B1,910B4")[1]
    assert not (tmp_path / "bad.h").exists()


def test_a_file_that_a_trial_reads_is_not_overwritten(command, kernel_file):
    (table := kernel_file.with_name("table.csv")).write_text("1")
    kernel_file.write_text(kernel_file.read_text().replace('print("launching")', f"Path({str(table)!r}).read_text()"))
    for workers in (1, 2, 2):
        status, error = command("compare", kernel_file, "--grid", "tile=512", "-j", workers, "--csv", table)
        assert status == 2 and "overwrite" in error
        assert table.read_text() == "1"


def test_ranges(command):
    _, found = command("compare", "add", "--shape", 64, "--grid", "Tile=8:40:16,64:300:x2,8", "--workers", 1)
    assert sorted(each["params"]["tile"] for each in found["candidates"]) == [8, 24, 40, 64, 128, 256]


def test_sweep_files_as_people_save_them(command, tmp_path):
    as_json = """{"Target": "add", "SHAPES": [2048, [2, 512],], "chip": "ascend910b4",
        "grid": {"TILE": [64, 512,],}, "strategies": {"one": {"Buffers": 1}},}"""
    texts = {"a.toml": TOML, "b.TOML": "\ufeff" + TOML.replace("\n", "\r\n").replace("grid", "Grid"), "c.json": as_json}
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
    flags = command("compare", "add", "--shape", 2048, "--chip", "910B4", "--grid", "tile=64,512", "--set", "buffers=1")
    first, *others = (command("compare", tmp_path / name, "--workers", 1) for name in texts)
    assert others == [first, first]
    assert [each["cycles"] for each in first[1]["candidates"][:2]] == [
        each["cycles"] for each in flags[1]["candidates"]
    ]

    _, changed = command("compare", tmp_path / "a.toml", "--grid", "TILE=128", "--shape", 256, "--chip", "910B1")
    assert (changed["chip"], [each["name"] for each in changed["candidates"]]) == ("910B1", ["one tile=128"])


def test_a_sweep_file_finds_its_kernel_beside_it(command, kernel_file):
    kernel_file.with_name("sweep.toml").write_text('target = "double.py"\ngrid.tile = 512\n')
    assert command("tune", kernel_file.with_name("sweep.toml"))[1]["best"][0]["correct"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TOML.replace("[grid]", "[gird]"), "did you mean 'grid'"),
        (TOML.replace("tile", "tlie"), "did you mean 'tile'"),
        (TOML.replace("version = 1", "version = 2\nnovelty = 1"), "version 2, which is newer"),
        (TOML.replace('target = "add"', ""), "lacks its target"),
        (TOML.replace('"910B4"', "4"), "chip: expected"),
        (TOML.replace("{ buffers = 1 }", "1"), "strategies"),
        (TOML.replace("]\n", "\n", 1), "not valid TOML"),
    ],
)
def test_bad_sweep_files(text, message, command, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    status, error = command("tune", tmp_path / "s.toml")
    assert status == 2 and message in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--grid tile", "as in --grid tile=4096"),
        ("--grid tile=", "from 1 to"),
        ("--grid tile=4k", "whole number"),
        ("--grid tile=8 --grid tile=16", "twice"),
        ("--grid tile=64:8", "must rise"),
        ("--grid tile=1:99999999999", "from 1 to 100,000"),
        ("--grid l2_hint=bypas", "did you mean 'bypass'"),
        ("--top 0", "at least 1"),
        ("--workers 2 --scheduler x", "only one of"),
        ("--html /no/such/folder/r.html", "no folder"),
    ],
)
def test_bad_options(arguments, message, command):
    status, error = command("compare", "add", *arguments.split())
    assert status == 2 and message in error


def test_a_file_without_a_target_in_it(command, kernel_file):
    assert "did you mean 'run'" in command("compare", f"{kernel_file}:runn")[1]
    assert "no function `run`" in command("compare", kernel_file.with_name("double_steps.py"))[1]


def test_odd_sweep_files_run_or_are_refused(command, tmp_path):
    chance, statuses = random.Random(0), []
    odd = [
        None,
        0,
        -1,
        1.5,
        True,
        "",
        "x",
        [],
        [[]],
        [None],
        ["x"],
        [{}],
        {},
        {"tile": None},
        {"tile": {}},
        {"": [[1]]},
    ]
    keys = ["version", "target", "shape", "shapes", "dtype", "attributes", "grid", "strategies", "chip", "l2", "trials"]
    for _ in range(200):
        sweep = {"target": "add", "shape": 64, "grid": {"tile": [64]}, chance.choice(keys): chance.choice(odd)}
        (tmp_path / "s.json").write_text(
            json.dumps(sweep | ({} if sweep["grid"] else {"strategies": ["single_buffer"]}))
        )
        statuses.append(command("tune", tmp_path / "s.json", "--workers", 1)[0])
    assert {0, 2} <= set(statuses) <= {0, 1, 2}


def test_a_sweep_file_is_a_table(tmp_path):
    (tmp_path / "s.json").write_text("[1]")
    with pytest.raises(InputError, match="must be a table"):
        read_sweep(str(tmp_path / "s.json"))
