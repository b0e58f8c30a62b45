import pytest

from ascemu import InputError, kernels, ops

TWO_OPERATORS = """
from dataclasses import replace
from ascemu import kernels, ops

for name in ("first", "add"):
    ops.register(replace(kernels.add, prototype=replace(kernels.add.prototype, name=name), summary="mine"))
"""


def test_operators_in_a_users_file(tmp_path):
    (path := tmp_path / "json.py").write_text(TWO_OPERATORS)
    assert ops.find(f"{path}:first") is ops.find("first")
    assert ops.names()[-1] == "first"
    assert ops.find("add").summary == "mine" != kernels.add.summary
    with pytest.raises(InputError, match="registers first, add; choose one"):
        ops.find(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x = 1", "registers no operator"), ("\n1 / 0", "line 2: ZeroDivisionError"), ("def (", "SyntaxError")],
)
def test_a_file_that_gives_no_operator(text, message, tmp_path):
    (path := tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        ops.find(path)


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'softmax'"):
        ops.find("Softmx")
