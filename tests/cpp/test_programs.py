import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ascemu
from ascemu import cpp
from ascemu.cli import main
from tests.cpp.support import EXAMPLE, KERNELS, marked, places

SOURCES = [KERNELS / "program.cpp", KERNELS / "scale.cpp"]
COMMAND = ["run", *map(str, SOURCES), "-DFIRST=1.0f", "-I", str(KERNELS / "include")]


@pytest.fixture
def run(cxx):
    return lambda *arguments: cpp.run(SOURCES, arguments, {"FIRST": "1.0f"}, [KERNELS / "include"])


def test_a_program_launches_kernels_in_both_ways_and_prints_in_order(run, capsys):
    with ascemu.collect_reports() as reports:
        assert run() == 0
    assert capsys.readouterr().out == "before\nfilled\n3 6 9 12\n"
    assert [report.kernel for report in reports] == ["fill", "scale"]


def test_host_code_asks_the_platform_and_the_tiler(run, capsys):
    with ascemu.Device("910B4"):
        run("tiling")
    assert capsys.readouterr().out == f"40 cores, {192 * 1024 - 256} bytes; 0: M 64, baseM 16\n"


@pytest.mark.parametrize(
    ("mode", "mark", "code", "words"),
    [
        ("small", "the store", "out-of-bounds", "of values"),
        ("touch", "host access", "crash", "copy it with aclrtMemcpy"),
        ("assert", "host assertion", "crash", "assertion failed"),
        ("freed", "the copy back", "out-of-bounds", "has been freed"),
    ],
)
def test_a_programs_fault_is_named_at_its_line(run, mode, mark, code, words):
    with pytest.raises(ascemu.KernelError, match=words) as caught:
        run(mode)
    assert caught.value.diagnostics[0].code == code
    assert marked("program.cpp", mark) in places(caught.value.diagnostics[0])


def test_the_command_passes_arguments_and_fails_with_the_program(cxx, capsys):
    assert main([*COMMAND, "--json", "-", "--", "fail"]) == 1
    printed = capsys.readouterr()
    document = json.loads(printed.out)
    assert [report["kernel"] for report in document["reports"]] == ["fill", "scale"]
    assert document["run"]["error"]["message"] == "the program ended with status 3"
    assert "3 6 9 12" in printed.err


def test_the_example_checks_its_own_sums(cxx, capsys):
    assert main(["run", str(EXAMPLE)]) == 0
    assert "\n0 of 1048576 sums are wrong\n" in capsys.readouterr().out


def test_the_command_runs_one_kernel_on_files(cxx, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = np.arange(8192, dtype=np.float32)
    np.save("x.npy", x)
    (3 * x).tofile("golden.bin")
    command = ["run", str(EXAMPLE), "--entry", "add", "--blocks", "2", "--set", "length=8192", "--input", "x=x.npy"]
    command += ["--input", "y=golden.bin:float32", "--zeros", "z=fp32:8192", "--output", "z=z.npy"]
    assert main(command) == 0
    np.testing.assert_array_equal(np.load("z.npy"), 4 * x)
    assert main([*command, "--golden", "z=golden.bin"]) == 1
    assert "FAILED against golden.bin" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--blocks", "2"], "has a main; name it with --entry"),
        (["--entry", "ad"], "did you mean 'add'"),
        (["--entry", "add", "--shape", "64"], "needs length; add --set length=VALUE"),
        (["--entry", "add", "--set", "length=many"], "must be a number"),
        (["--entry", "add", "--input", "w=w.npy"], "unknown parameter 'w'"),
        (["--tile", "4"], "arguments go after --"),
    ],
)
def test_the_command_refuses_what_it_cannot_use(cxx, options, words, capsys):
    assert main(["run", str(EXAMPLE), *options]) == 2
    assert words in " ".join(capsys.readouterr().err.split())


def test_an_interrupt_leaves_no_child(cxx):
    command = [sys.executable, "-m", "ascemu", *COMMAND, "--", "spin"]
    # A shell starts a background job with SIGINT ignored, and its children would inherit that.
    heed_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, preexec_fn=heed_interrupts, **pipes) as parent:
        try:
            assert parent.stdout.readline() == "spinning\n"
            (child,) = [each for each in Path("/proc").glob("[0-9]*") if is_program_of(each, parent.pid)]
        finally:
            parent.send_signal(signal.SIGINT)
        assert parent.wait(60) == 130
    assert not os.path.exists(child)


def is_program_of(process, parent):
    try:
        status, command = (process / "status").read_text(), (process / "cmdline").read_text()
    except OSError:
        return False
    return f"PPid:\t{parent}\n" in status and command.startswith("program")
