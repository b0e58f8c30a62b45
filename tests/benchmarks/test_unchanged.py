import ascemu
from benchmarks.unchanged import differences, observe


def test_two_runs_of_an_operator_do_not_differ():
    first = observe(["add"])
    assert first["add (default)"]["cycles"][0] > 0
    assert list(differences(first, observe(["add"]))) == []


def test_a_change_of_cycles_is_named_and_the_bytes_stay():
    before = observe(["add"])
    with ascemu.Device("910B4"):
        changes = list(differences(before, observe(["add"])))
    assert changes[0].startswith("add (default): cycles [")
    assert not any(": bytes" in line for line in changes)


def test_a_run_that_now_fails_differs_in_every_figure():
    before = {"add": {"cycles": [10], "bytes": ["ab"], "diagnostics": []}}
    assert list(differences(before, {"add": {"diagnostics": ["race"]}})) == [
        "add: cycles [10] -> None",
        "add: bytes ['ab'] -> None",
        "add: diagnostics [] -> ['race']",
    ]
