import contextlib
import io
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ascemu
from ascemu import InputError, asc, kernels
from ascemu.tuning.fingerprint import Fingerprint
from ascemu.tuning.results import Measurement
from ascemu.tuning.store import Store

TILES = [64, 128, 256, 512, 1024, 2048]


def calls(folder):
    """The (tile, process) of each call since the last look."""
    log = folder / "calls"
    found = [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    return found


def sweep(kernel_file, folder, tiles=(1024,), **more):
    sys.modules.pop("double_steps", None)  # as in a new process
    fixed = {"attributes": {"log": str(folder)}, "store": folder / "store", "workers": 1}
    return ascemu.compare(kernel_file, {"tile": tiles}, **fixed | more)


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="looks for the workers in /proc")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_sweep_resumes_to_the_same_table(how, kernel_file, tmp_path):
    whole = sweep(kernel_file, tmp_path, TILES, store=False)
    calls(tmp_path)
    for tile in (1024, 2048):
        (tmp_path / f"hold-{tile}").touch()
    program = (
        "import signal, sys, ascemu.cli; signal.signal(2, signal.default_int_handler); sys.exit(ascemu.cli.main())"
    )
    arguments = ["compare", kernel_file, "--grid", "tile=64:2048:x2", "--set", f"log={tmp_path}", "--workers", "2"]
    command = [sys.executable, "-c", program, *arguments, "--store", tmp_path / "store"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or len(list(tmp_path.glob("store/*/*.json"))) == 4)
            wait_until(lambda: process.poll() is not None or (tmp_path / "calls").read_text().count("\n") == 6)
            process.send_signal(getattr(signal, how))
            message = process.communicate(timeout=240)[1]
            workers = {worker for _, worker in calls(tmp_path)}
            wait_until(lambda: not any(map(is_running, workers)))
        finally:
            process.kill()
            for hold in tmp_path.glob("hold-*"):
                hold.unlink()
    assert len(whole.candidates) == 6 and whole.best.correct
    assert len(workers) == 2 and "Traceback" not in message
    assert how == "SIGKILL" or (process.returncode == 130 and "resume" in message)

    resumed = sweep(kernel_file, tmp_path, TILES)
    assert [tile for tile, _ in calls(tmp_path)] == [1024, 2048]
    assert (resumed.to_json(), str(resumed)) == (whole.to_json(), str(whole))


def test_what_invalidates_a_saved_result(kernel_file, tmp_path):
    def runs(**more):
        sweep(kernel_file, tmp_path, **more)
        return len(calls(tmp_path))

    def edit(path, old, new):
        path.write_text(path.read_text().replace(old, new))

    chip = tmp_path / "chip.toml"
    chip.write_text('extends = "910B1"\n[cores]\nclock_mhz = 1000\n')
    assert [runs(), runs(), runs(tiles=(1024, 64)), runs(fresh=True), runs(shape=2048)] == [1, 0, 1, 1, 1]
    assert [runs(chip=chip), runs(chip=chip)] == [1, 0]
    edit(chip, "1000", "1001")
    assert runs(chip=chip) == 1
    with ascemu.Device(l2="warm"):
        assert runs() == 1
    edit(kernel_file, "range(0, ", "range(0+0,")
    assert [runs(), runs()] == [1, 0]
    edit(kernel_file.with_name("double_steps.py"), "2.0", "3.0")
    assert sweep(kernel_file, tmp_path).candidates[0].status == "wrong"


def test_a_files_random_arrays_do_not_invalidate_but_its_modules_tables_do(kernel_file, tmp_path):
    table = kernel_file.with_name("double_table.py")
    text = kernel_file.read_text().replace('print("launching")', "print(NOISE, CHANCE, TABLE)")
    made = "from double_table import TABLE\nCHANCE = np.random.default_rng()\nNOISE = CHANCE.random(4)\n"
    kernel_file.write_text(text + made)
    runs = []
    for first in (1, 1, 2):
        table.write_text(f"import numpy\nTABLE = numpy.array([{first}])\n")
        sweep(kernel_file, tmp_path)
        del sys.modules["double_table"]
        runs.append(len(calls(tmp_path)))
    assert runs == [1, 0, 1]


def test_a_fingerprint_follows_closures_globals_and_arrays():
    def digest(source="return SIZE + table[0]", size=1, first=0.0, kernel_type=None):
        namespace = {"__name__": "notebook", "SIZE": size, "UNUSED": random.random()}
        exec(f"def make(table):\n    def inner():\n        {source}\n    return inner", namespace)
        kernel = asc.jit(namespace["make"](np.array([first])), kernel_type=kernel_type)
        return Fingerprint(lambda: kernel).digest

    changed = [digest(source="return SIZE - table[0]"), digest(size=2), digest(first=1), digest(kernel_type="AIC_ONLY")]
    assert len({digest(), digest(), *changed}) == 5


def test_a_damaged_result_runs_again_and_a_newer_one_is_refused(kernel_file, tmp_path):
    expected = sweep(kernel_file, tmp_path).to_json()
    (saved,) = tmp_path.glob("store/*/*.json")
    text, chance = saved.read_text(), random.Random(0)
    data = json.loads(text)
    odd = [json.dumps(data | {key: value}) for key, value in (("cycles", None), ("reports", 1), ("reports", [{}]))]
    for damaged in ("", "[]", *odd, *(text[: chance.randrange(len(text))] for _ in range(5))):
        saved.write_text(damaged)
        assert sweep(kernel_file, tmp_path).to_json() == expected
    saved.write_text(json.dumps(data | {"version": 2}))
    with pytest.raises(InputError, match="version 2, which is newer"):
        sweep(kernel_file, tmp_path)


def test_files_and_folders_that_a_trial_read_count(tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "a.txt").write_text("1")

    def run(tile):
        x = np.ones(64, np.float32)
        limit = sum(float(path.read_text()) for path in data.glob("*.txt"))
        return kernels.add(x, x, tile=tile) > limit

    def outcome():
        with contextlib.redirect_stderr(io.StringIO()) as progress:
            (only,) = ascemu.compare(run, {"tile": [64]}, store=tmp_path / "store", workers=2).candidates
        return only.status, "1 reused" in progress.getvalue()

    assert [outcome(), outcome()] == [("ok", False), ("ok", True)]
    (data / "b.txt").write_text("5")
    assert [outcome(), outcome()] == [("wrong", False), ("wrong", True)]
    (data / "b.txt").write_text("0")
    assert outcome() == ("ok", False)


def test_an_edit_behind_an_import_inside_the_function_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "late_outer.py").write_text("from late_inner import SUM\n")
    (tmp_path / "late.py").write_text(
        "import numpy as np\nfrom ascemu import kernels\n"
        "def run(tile):\n"
        "    import late_outer\n"
        "    x = np.ones(64, np.float32)\n"
        "    return kernels.add(x, x, tile=tile) == late_outer.SUM\n"
    )
    statuses = []
    for total in (2, 3):
        (tmp_path / "late_inner.py").write_text(f"SUM = {total}\n")
        ranking = ascemu.compare(tmp_path / "late.py", {"tile": [64]}, store=tmp_path / "store", workers=1)
        statuses.append(ranking.candidates[0].status)
        del sys.modules["late_outer"], sys.modules["late_inner"]
    assert statuses == ["ok", "wrong"]


def test_new_inputs_are_new_trials(tmp_path, capsys):
    for value, reused in ((1, 0), (1, 1), (2, 0)):
        x = np.full(64, value, np.float32)
        ascemu.compare("add", {"tile": [64]}, inputs=[x, x], store=tmp_path, workers=1)
        assert f"{reused} reused" in capsys.readouterr().err


def test_a_global_generator_can_be_fingerprinted():
    def digest(seed):
        namespace = {"__name__": "notebook", "rng": np.random.default_rng(seed)}
        return Fingerprint(eval("lambda: rng.random()", namespace)).digest

    assert digest(0) == digest(0) != digest(1)


def test_where_results_go(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ASCEMU_CACHE_DIR", os.fspath(tmp_path))
    for status in ("race", "error", "crashed"):
        Store(True, "job").save(status, Measurement(status=status))
    assert list(tmp_path.rglob("*.json")) == [tmp_path / "sweeps" / "job" / "race.json"]

    blocked = tmp_path / "sweeps" / "job" / "race.json"
    with pytest.raises(InputError, match="cannot save results"):
        Store(blocked, "job")
    monkeypatch.setenv("ASCEMU_CACHE_DIR", os.fspath(blocked))
    assert Store(True, "job").load("race") is None
    assert "cannot be resumed" in capsys.readouterr().err
