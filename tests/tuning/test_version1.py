"""The files in version1/ were written by release 0.1.0."""

import json
import shutil
from pathlib import Path

from ascemu.cli import main
from ascemu.tuning import Ranking
from ascemu.tuning.store import Store

FOLDER = Path(__file__).parent / "version1"
RANKING = json.loads((FOLDER / "ranking.json").read_text("utf-8"))


def test_a_ranking_opens_whole(tmp_path):
    ranking = Ranking.load(FOLDER / "ranking.json")
    again = ranking.to_dict()
    for old, new in zip(RANKING["candidates"], again["candidates"], strict=True):
        kept = old.keys() - {"diagnostics"}  # whose paths are no longer absolute
        assert {key: new[key] for key in kept} == {key: old[key] for key in kept}
        assert [each["message"] for each in new["diagnostics"]] == [each["message"] for each in old["diagnostics"]]
    assert [each.chip for each in ranking.winners] == ["910B4", "910B4"]
    assert "cached tile=128" in str(ranking)
    ranking.save_html(tmp_path / "r.html")
    assert "cached tile=128" in (tmp_path / "r.html").read_text("utf-8")


def test_stored_trials_open_whole(tmp_path):
    saved = list(shutil.copytree(FOLDER / "store", tmp_path / "store").glob("*/*.json"))
    assert len(saved) == 4
    for path in saved:
        old, new = json.loads(path.read_text("utf-8")), Store(tmp_path / "store", path.parent.name).load(path.stem)
        assert (new.status, new.cycles, len(new.diagnostics)) == (old["status"], old["cycles"], len(old["diagnostics"]))
        assert [report.cycles for report in new.reports] == [report["cycles"] for report in old["reports"]]


def test_a_sweep_file_gives_the_same_candidates(tmp_path, capsys):
    assert main(["compare", str(FOLDER / "sweep.toml"), "--store", str(tmp_path), "-j", "1", "--json", "-"]) == 0
    found = json.loads(capsys.readouterr().out)
    for key in ("name", "params", "shape", "status"):
        assert [each[key] for each in found["candidates"]] == [each[key] for each in RANKING["candidates"]]
