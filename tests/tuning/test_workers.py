import io
import json
import multiprocessing
import pickle
import shutil
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import ascemu
from ascemu import InputError, kernels
from ascemu.cli import main
from ascemu.tuning import payload, runner, workers
from ascemu.tuning.fingerprint import Fingerprint
from ascemu.tuning.loading import find
from ascemu.tuning.targets import FunctionTarget
from ascemu.tuning.trial import Job

GRID = {"tile": [256, 2048, 65536], "flaw": ["", "races"]}


def table(target, grid=GRID, **how):
    ranking = ascemu.compare(target, grid, shape=4096, store=False, **how)
    return ranking.to_dict(), ranking.best.report.to_dict()


def test_pools_and_threads_give_the_same_table(kernel_file):
    with ThreadPoolExecutor(3) as threads:
        assert table(kernel_file, workers=1) == table(kernel_file, workers=2) == table(kernel_file, executor=threads)


@pytest.mark.skipif(not workers.FORKS, reason="the stand-in for a terminal reaches only forks")
def test_workers_leave_the_terminal_to_the_sweep(monkeypatch):
    def run(tile):
        ascemu.kernels.add(*ascemu.kernels.add.make_inputs([64]), tile=tile)
        return not sys.stderr.isatty()

    monkeypatch.setattr(sys, "stderr", type("Terminal", (io.StringIO,), {"isatty": lambda self: True})())
    for count, status in ((1, "wrong"), (2, "ok")):
        ranking = ascemu.compare(run, {"tile": [8, 16]}, workers=count, store=False)
        assert {each.status for each in ranking.candidates} == {status}


def test_processes_that_are_no_forks(kernel_file, monkeypatch):
    monkeypatch.setattr(workers, "FORKS", False)
    assert table(kernel_file, {"tile": [256]}, workers=2) == table(kernel_file, {"tile": [256]}, workers=1)


def test_a_function_that_calls_the_library_can_be_sent():
    job = Job([FunctionTarget(lambda: ascemu.kernels.add.name), FunctionTarget(lambda: kernels.add.name)], [], [])
    with payload.sharing(job, []) as shared:
        sent = payload.packed(shared, [Fingerprint(job)])
    assert [target.function() for target in pickle.loads(pickle.loads(sent.content)[2]).targets] == ["add", "add"]


def test_a_dask_cluster_gives_the_same_table_without_the_users_files(kernel_file, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "scheduler_port": 0}
    with distributed.LocalCluster(**settings, dashboard_address=None, local_directory=tmp_path) as cluster:
        address = cluster.scheduler_address
        arguments = ["tune", "add", "--shape", "9000", "--grid", "tile=64,512", "--store", str(tmp_path), "--json", "-"]
        tables = []
        for where in (["--workers", "1"], ["--scheduler", address]):
            assert main([*arguments, "--fresh", *where]) == 0
            tables.append(json.loads(capsys.readouterr().out))
        assert tables[0] == tables[1]

        flaws = {"flaw": ["", "dies", "short"], "tile": [256, 512]}
        with distributed.Client(address, set_as_default=False) as client:
            assert table(kernel_file, flaws, executor=client) == table(kernel_file, flaws, workers=2)

        function = find(kernel_file).value
        expected = table(function, workers=1)
        with pytest.MonkeyPatch.context() as patch:  # the files go once the sweep has read them
            sending = runner.packed
            patch.setattr(runner, "packed", lambda *job: (sending(*job), shutil.rmtree(kernel_file.parent))[0])
            assert table(function, scheduler=address) == expected


@pytest.mark.parametrize("count", [1, 2])
def test_a_candidate_that_hangs_is_stopped_alone(count):
    def run(hangs):
        while hangs:
            time.sleep(0.01)
        ascemu.kernels.add(*ascemu.kernels.add.make_inputs([64]))

    run(hangs=False)  # so that the limit is not spent on compiling
    fine, hung = ascemu.compare(run, {"hangs": [True, False]}, timeout=1.5, workers=count, store=False).candidates
    assert (fine.status, hung.status) == ("ok", "timeout")
    assert "1.5 s" in hung.reason and "--timeout" in hung.reason


def test_what_cannot_be_sent_is_named():
    lock = threading.Lock()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool, pytest.raises(InputError, match="lock"):
        ascemu.compare(lambda tile: lock, {"tile": [1]}, executor=pool, store=False)


def test_a_worker_with_another_version_is_refused():
    with pytest.raises(InputError, match="another version"):
        payload.opened(payload.Payload("token", "other"))


def test_a_broken_executor_stops_the_sweep():
    with ThreadPoolExecutor(1, initializer=sys.exit) as broken, pytest.raises(InputError, match="resume"):
        ascemu.compare("add", shape=64, executor=broken, store=False)


def test_a_scheduler_needs_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"ascemu\[dask\]"):
        ascemu.compare("add", shape=64, scheduler="inproc://none", store=False)
