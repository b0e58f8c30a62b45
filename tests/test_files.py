import codecs
import os
import random

import pytest

from ascemu import InputError, files


@pytest.mark.parametrize(
    "saved",
    [
        '{"µs": [1,\n 2]}'.encode(),
        codecs.BOM_UTF8 + '{"µs": [1,\r\n 2]}'.encode(),
        '{"µs": [1,\r 2,],}'.encode(),
    ],
)
def test_json_as_people_save_it(tmp_path, saved):
    (tmp_path / "a.json").write_bytes(saved)
    assert files.read_json(tmp_path / "a.json") == {"µs": [1, 2]}


def test_a_script_is_decoded_as_python_decodes_it(tmp_path):
    (tmp_path / "a.py").write_bytes("# coding: gbk\r\n数据 = 1".encode("gbk"))
    assert files.read_source(tmp_path / "a.py") == "# coding: gbk\n数据 = 1"
    (tmp_path / "a.py").write_bytes("\n\n数据 = 1".encode("gbk"))
    with pytest.raises(InputError, match="give it a coding line"):
        files.read_source(tmp_path / "a.py")


def test_a_comma_inside_a_string_is_kept():
    assert files.parse_json('["a,]", "\\",}",]', "text") == ["a,]", '",}']


@pytest.mark.parametrize(
    ("name", "saved", "words"),
    [
        ("a.json", b"[" * 100_000, "ASCEMU_MAX_NESTING"),
        ("a.json", b'{"a": 1, "a": 2}', "'a' is given twice"),
        ("a.json", b'{\n"a": }', "line 2"),
        ("a.json", b"\x93NUMPY\0\0", "not UTF-8"),
        ("a.json", "[1]".encode("utf-16-le"), "not UTF-8"),
        ("a.toml", 'a = 1\nname = "数据"'.encode("gbk"), r"not UTF-8 text \(line 2\)"),
        ("a.json", b"[1, // one\n 2]", "JSON has no comments"),
        ("a.toml", b"a = " + b"[" * 5000 + b"]" * 5000, "ASCEMU_MAX_NESTING"),
        ("a.toml", b"a = " + b"[" * 70 + b"]" * 70, "ASCEMU_MAX_NESTING"),
        ("a.toml", b"a == 1", "not valid TOML"),
    ],
    ids=range(10),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, name, saved, words):
    (tmp_path / name).write_bytes(saved)
    with pytest.raises(InputError, match=words):
        (files.read_json if name.endswith("json") else files.read_toml)(tmp_path / name)


def test_the_size_limit_is_adjustable(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("12345")
    monkeypatch.setenv("ASCEMU_MAX_FILE_BYTES", "5")
    assert files.read_text(tmp_path / "a") == "12345"
    monkeypatch.setenv("ASCEMU_MAX_FILE_BYTES", "4")
    with pytest.raises(InputError, match="limit of 4 bytes"):
        files.read_text(tmp_path / "a")


def test_any_text_parses_or_is_refused():
    rng, parsed = random.Random(0), 0
    for _ in range(3000):
        try:
            files.parse_json("".join(rng.choices('[]{},:"\\1 \n', k=rng.randrange(6))), "text")
            parsed += 1
        except InputError:
            pass
    assert 0 < parsed < 3000


def test_keys_match_in_any_case_and_an_unknown_one_gets_the_nearest():
    assert files.known_keys({"TILE ": 1}, ["tile", "cores"], "a.toml") == {"tile": 1}
    with pytest.raises(InputError, match="unknown key 'core'; did you mean 'cores'"):
        files.known_keys({"core": 1}, ["tile", "cores"], "a.toml")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write_text(tmp_path / "a", "old")
    with pytest.raises(KeyError), files.replacing(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyError
    assert os.listdir(tmp_path) == ["a"]
    assert (tmp_path / "a").read_text() == "old"
    with pytest.raises(InputError, match="cannot write"):
        files.write_text(tmp_path / "missing" / "a", "new")
