import os
import subprocess

import numpy as np
import pytest

import ascemu
from ascemu import cpp
from tests.support import diagnose

STORE = '#include "value.h"\n__global__ __aicore__ void store(__gm__ int* out) { *out = VALUE; }\n'


def stored(path, **options):
    out = np.zeros(1, np.int32)
    cpp.load(path, **options).store[1](out)
    return out[0]


def test_a_build_is_cached_until_anything_that_it_read_changes(cxx, tmp_path, monkeypatch):
    source, include = tmp_path / "kernel.cpp", tmp_path / "include"
    include.mkdir()
    source.write_text(STORE)
    (include / "value.h").write_text("#define VALUE (BASE + 1)\n")
    options = {"defines": {"BASE": 10}, "include_dirs": [include]}
    assert stored(source, **options) == 11
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", lambda *args, **named: pytest.fail("the compiler ran"))
        assert stored(source, **options) == 11
    before = os.stat(include / "value.h")
    (include / "value.h").write_text("#define VALUE (BASE + 2)\n")
    os.utime(include / "value.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert stored(source, **options) == 12
    assert stored(source, **options | {"defines": {"BASE": 20}}) == 22
    (tmp_path / "value.h").write_text("#define VALUE 7\n")  # it is found before the other
    assert stored(source, **options) == 7


def test_paths_and_defines_reach_the_compiler_as_they_are(cxx, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "算子 $(touch made) 'a' \"b\""
    folder.mkdir()
    (folder / "value.h").write_text("#define VALUE sizeof(TEXT)\n")
    (folder / "-k;.cc").write_text(STORE)
    assert stored(folder / "-k;.cc", defines={"TEXT": '"`touch made`; $HOME"'}) == 20
    assert not (tmp_path / "made").exists()
    (overrun,) = diagnose(cpp.load(folder / "-k;.cc", {"TEXT": '"`touch made`; $HOME"'}).store, np.zeros(0, np.int32))
    assert (overrun.locations[0].file, overrun.locations[0].line) == (str(folder / "-k;.cc"), 2)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig"])
def test_a_file_saved_on_windows_runs_and_is_quoted(cxx, tmp_path, encoding):
    comment, head = "// 加法 <<<1>>> __global__", "__global__ [aicore] void store(__gm__ int* out)"
    text = "\r\n".join((comment, head, "{", "  out[1] = 5;  // 越界", "}"))
    (tmp_path / "kernel.asc").write_bytes(text.encode(encoding))
    (overrun,) = diagnose(cpp.load(tmp_path / "kernel.asc").store, np.zeros(1, np.int32))
    assert overrun.locations[0].line == 4
    assert overrun.locations[0].text.startswith("out[1] = 5;")


def test_compile_errors_show_the_users_lines_and_none_of_ours(cxx, tmp_path):
    lines = [
        '#include "kernel_operator.h"',
        "struct Mine {};",
        "__global__ __aicore__ void wrong(AscendC::LocalTensor<float> tile) {",
        "    AscendC::Abs(tile, tile, Mine{});",
        "    AscendC::Ad(tile, tile, tile, 8);",
        "}",
    ]
    (tmp_path / "wrong.cpp").write_text("\n".join(lines))
    with pytest.raises(ascemu.InputError) as caught:
        cpp.load(tmp_path / "wrong.cpp")
    message = str(caught.value)
    for line in (4, 5):
        assert f"wrong.cpp:{line}: error:" in message
        assert lines[line - 1] in message
    assert len(message.splitlines()) == 5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'\n#include "absent.h"\n', r"kernel.cpp:2: error: .*absent.h"),
        (b"void helper();\n__global__ void run() { helper(); }\n", r"helper\(\) is used, but no file"),
        ("int x;".encode("utf-16"), "save it as UTF-8"),
        (b"__global__ void run() { KERNEL_TASK_TYPE_DEFAULT(FAST); }", "FAST is not a kernel type"),
    ],
)
def test_a_failed_build_names_the_cause(cxx, tmp_path, text, words):
    (tmp_path / "kernel.cpp").write_bytes(text)
    with pytest.raises(ascemu.InputError, match=words):
        cpp.load(tmp_path / "kernel.cpp")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sources": "absent.cpp"}, "absent.cpp: no such file"),
        ({"defines": {"-o x": 1}}, "not the name of a macro"),
        ({"defines": {"A": "1\n#include <x>"}}, "must be one line"),
        ({"include_dirs": ["absent"]}, "absent does not exist"),
    ],
)
def test_bad_arguments_are_refused_before_any_build(options, words):
    with pytest.raises(ascemu.InputError, match=words):
        cpp.load(**{"sources": __file__} | options)


@pytest.mark.parametrize("chosen", ["", "no-such-compiler"])
def test_a_missing_compiler_says_how_to_get_one(chosen, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", chosen)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ascemu.InputError, match=r"pip install 'ascemu\[cpp\]'"):
        cpp.load(__file__)
