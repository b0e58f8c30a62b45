import json

import pytest

from ascemu import Report, Reports
from ascemu.cli import main
from tests.report.samples import STORED, run_stream


def timed(path, factor):
    data = json.loads(STORED.read_text())
    path.write_text(json.dumps(data | {"cycles": 1000, "duration_us": 10 * factor, "resolution": 0.03}))
    return str(path)


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "B is 2.00× as fast"), (1.25, "A is 1.25×"), (1.02, "A tie")])
def test_two_reports(factor, verdict, tmp_path, capsys):
    assert main(["diff", timed(tmp_path / "a.json", 1), timed(tmp_path / "b.json", factor)]) == 0
    assert verdict in capsys.readouterr().out


def test_the_line_that_changed_most_comes_first(tmp_path, capsys):
    for name, work in (("a", 16), ("b", 64)):
        run_stream(work=work).save_json(tmp_path / name)
    assert main(["diff", str(tmp_path / "a"), str(tmp_path / "b")]) == 0
    assert "asc.muls(" in capsys.readouterr().out.partition("critical path\n")[2].splitlines()[1]


def test_a_report_against_a_board(tmp_path, capsys):
    (tmp_path / "OpBasicInfo.csv").write_text("Op Name,Task Duration(us),\nscale_0,8.000000,\n")
    assert main(["diff", timed(tmp_path / "a.json", 1), str(tmp_path), "--json", "-"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert "by +25.0%" in found["verdict"]
    assert found["figures"]["Task Duration(us)"] == {"a": 10, "b": 8, "change": -0.2}
    assert found["figures"]["aiv_time(us)"]["b"] is None


def test_a_report_agrees_with_its_own_csv_files(tmp_path, capsys):
    files = [str(tmp_path / "r.json"), str(tmp_path / "msprof")]
    assert main(["run", "add", "--shape", "20000", "--json", files[0], "--msprof", files[1]]) == 0
    capsys.readouterr()
    assert main(["diff", *files, "--json", "-"]) == 0
    both = [each for each in json.loads(capsys.readouterr().out)["figures"].values() if each["b"] is not None]
    assert len(both) > 30
    assert all(each["a"] == pytest.approx(each["b"], abs=1e-6) for each in both)


def test_bad_input(tmp_path, capsys):
    run_stream(timing=False).save_json(tmp_path / "untimed.json")
    (tmp_path / "empty").mkdir()
    for name, message in (("absent.json", "cannot read"), ("empty", "holds no launch"), ("untimed.json", "timing off")):
        assert main(["diff", str(STORED), str(tmp_path / name)]) == 2
        assert message in capsys.readouterr().err
    saved = timed(tmp_path / "a.json", 1)
    assert main(["diff", saved, saved, "--json", saved]) == 2


def test_a_run_of_several_launches(tmp_path, capsys):
    path = str(tmp_path / "run.json")
    assert main(["run", "softmax", "--shape", "4,4", "--axis", "0", "--json", path]) == 0
    cycles = [each["cycles"] for each in json.loads((tmp_path / "run.json").read_text())["reports"]]
    for flags, expected in (([], sum(cycles)), (["--op", "softmax_kernel"], cycles[1])):
        capsys.readouterr()
        assert main(["diff", path, path, "--json", "-", *flags]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["figures"]["cycles"]["a"] == expected
        assert found["verdict"].startswith("A tie")
    assert main(["run", "add", "--tile", "65536", "--json", path]) == 1
    assert main(["diff", path, path]) == 2
    assert "a run that failed" in capsys.readouterr().err


def test_a_failed_check_has_no_time_to_compare(tmp_path, capsys):
    (tmp_path / "b.json").write_text(json.dumps(json.loads(STORED.read_text()) | {"run": {"passed": False}}))
    assert main(["diff", str(STORED), str(tmp_path / "b.json")]) == 2
    assert "a run that failed" in capsys.readouterr().err


def test_estimates_and_differing_settings_are_named(tmp_path, capsys):
    data = json.loads(STORED.read_text())
    changed = {"calibrated": False, "settings": data["settings"] | {"l2": "other"}}
    (tmp_path / "b.json").write_text(json.dumps(data | changed))
    assert main(["diff", str(STORED), str(tmp_path / "b.json")]) == 0
    text = capsys.readouterr().out
    assert f"l2 is {data['settings']['l2']} in A and other in B" in text
    assert "uncalibrated" in text

    Report.load(STORED).save_msprof(tmp_path / "ours")
    assert main(["diff", str(STORED), str(tmp_path / "ours")]) == 0
    text = capsys.readouterr().out
    assert "as ascemu estimated it" in text
    assert "msprof's time" not in text


@pytest.mark.parametrize(
    ("factor", "limit", "status"),
    [(1.1, "10", 0), (1.101, "10%", 1), (0.5, "0", 0), (1, "0", 0), (1.001, "0", 1), (1.33, "2.5", 1)],
)
def test_the_gate(factor, limit, status, tmp_path, capsys):
    line = ["diff", timed(tmp_path / "a.json", 1), timed(tmp_path / "b.json", factor), "--fail-above", limit]
    assert main([*line, "--json", str(tmp_path / "d.json")]) == status
    assert capsys.readouterr().out.splitlines()[-1].startswith("FAILED" if status else "PASSED")
    assert json.loads((tmp_path / "d.json").read_text())["passed"] is (status == 0)


@pytest.mark.parametrize("limit", ["nan", "inf", "-1", "five", ""])
def test_a_limit_that_could_never_fail_or_pass_is_refused(limit, capsys):
    assert main(["diff", str(STORED), str(STORED), f"--fail-above={limit}"]) == 2
    assert "must be a percentage" in capsys.readouterr().err


def test_the_gate_cannot_pass_for_want_of_a_time(tmp_path):
    assert main(["diff", timed(tmp_path / "a.json", 0), str(STORED), "--fail-above", "5"]) == 2


def test_shapes_and_any_launchs_settings_are_named(tmp_path, capsys):
    files = [str(tmp_path / "a.json"), str(tmp_path / "b.json")]
    Reports([run_stream(), run_stream()]).save_json(files[0])
    Reports([run_stream(tiles=2), run_stream(tiles=2, l2="cold")]).save_json(files[1])
    assert main(["diff", *files, "--json", "-"]) == 0
    (caveat,) = json.loads(capsys.readouterr().out)["caveats"]
    assert "l2 is warm in A and cold and warm in B" in caveat
    assert "stream's x is float32[8192] in A and float32[4096] in B" in caveat
    assert main(["diff", *files, "--op", "streem"]) == 2
    assert "did you mean 'stream'" in capsys.readouterr().err
