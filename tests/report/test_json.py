import contextlib
import copy
import json
import random

import numpy as np
import pytest

from ascemu import InputError, Report
from ascemu.report.diff import diff
from ascemu.report.html.launch import launch_page
from tests.report.samples import STORED, mixed_report, run_stream


def stored():
    return json.loads(STORED.read_text())


@pytest.mark.parametrize("make", [run_stream, mixed_report, lambda: run_stream(timing=False)])
def test_round_trip(make, tmp_path):
    report = make()
    report.save_json(tmp_path / "r.json")
    loaded = Report.load(tmp_path / "r.json")
    assert loaded.profile == report.shareable().profile
    assert str(loaded) == str(report.shareable())
    for column in ("label", "event", "start", "end", "critical", "cause") if report.timeline else ():
        assert np.array_equal(getattr(loaded.timeline, column), getattr(report.timeline, column))


def with_keys_of(old, new):
    """`new` without the keys that were added since `old`."""
    if isinstance(old, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old}
    return [with_keys_of(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_a_version_1_report_opens_whole():
    """Never make this file again: it stands for the reports that users have kept."""
    report, written = Report.load(STORED), stored()
    again = report.to_dict()
    assert again.pop("timeline")["cores"] == written.pop("timeline")["cores"]
    assert with_keys_of(written, again) == written
    assert (report.kernel, report.blocks, report.diagnostics[0].code) == ("scale", 2, "truncated-copy")
    assert report.timeline.end.max() == pytest.approx(report.cycles, abs=1)
    assert "truncated-copy" in str(report)


def test_as_people_save_it(tmp_path):
    text = STORED.read_text().replace('"kernel":', '"Kernel":').replace("\n}", ",\n}").replace("\n", "\r\n")
    (tmp_path / "r.json").write_bytes(text.encode("utf-8-sig"))
    assert Report.load(tmp_path / "r.json").to_json() == Report.load(STORED).to_json()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "novelty": 1}, "version 2, which is newer"),
        ({"version": "1"}, "must be a whole number"),
        ({"format": "other"}, "not an ascemu report"),
        ({"format": "ascemu-run", "reports": [{}, {}]}, "2 launches"),
        ({"cycels": 5}, "did you mean 'cycles'"),
        ({"cycles": -1}, "cycles: expected `int` >= 0"),
        ({"cycles": None}, "given together"),
        ({"clock_mhz": 0}, "clock_mhz: expected `float` >= 0.001"),
        ({"duration_us": float("nan")}, "duration_us: expected `float`"),
        ({"cores": [{}]}, r"cores\[0\]: object missing required field `name`"),
        ({"timeline": {"cores": {"AIV0": 5}, "labels": [], "slices": "AAAA"}}, "timeline is damaged"),
        ({"timeline": {"cores": {"AIV0": 1 << 40}, "labels": [], "slices": ""}}, "more than the limit"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(InputError, match=message):
        Report.from_dict(stored() | change)


def places(value, path=()):
    yield path
    members = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    for key, member in members:
        yield from places(member, (*path, key))


def test_a_damaged_report_is_refused_or_fully_usable(tmp_path, monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)
    chance, clean = random.Random(0), stored()
    paths, opened = list(places(clean))[1:], 0
    for _ in range(400):
        holder = data = copy.deepcopy(clean)
        *way, last = chance.choice(paths)
        for key in way:
            holder = holder[key]
        odd = [None, 0, 0, 1e-29, 2**62, 1e300, "", "x", [], {}, True]
        holder.pop(last) if chance.random() < 0.15 else holder.__setitem__(last, chance.choice(odd))
        (tmp_path / "r.json").write_text(json.dumps(data))
        with contextlib.suppress(InputError):
            report = Report.load(tmp_path / "r.json")
            opened += 1
            assert report.chip in str(report) and "</html>" in launch_page(report)
            assert diff(str(tmp_path / "r.json"), str(STORED)).blocks()
            report.save_trace(tmp_path / "t.json")
            report.save_msprof(tmp_path / "msprof")
    assert 50 < opened < 350


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("old")
    monkeypatch.setattr("os.replace", full_disk)
    with pytest.raises(InputError, match="No space"):
        Report.load(STORED).save_json(tmp_path / "r.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
