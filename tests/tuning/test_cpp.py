"""C++ kernels and programs as targets."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import ascemu
from ascemu import InputError, cpp, kernels
from ascemu.tuning import workers

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="no C++ compiler")
EXAMPLE = Path(__file__).parents[2] / "examples/add.cpp"


def test_a_program_a_kernel_and_an_operator_meet_in_one_sweep(monkeypatch):
    module = cpp.load(EXAMPLE, {"TILE": 4096})

    def launch(blocks, shape):
        x, z = np.arange(*shape, dtype=np.float32), np.zeros(shape, np.float32)
        module.add[blocks](x, x, z, x.size)
        return z == 2 * x

    with ascemu.collect_reports() as direct:
        launch(4, (16384,))
    strategies = {
        "kernel": (launch, {"blocks": [1, 4]}),
        "program": (EXAMPLE, {"tile": [4096]}),
        "library": ("add", {"cores": [4]}),
    }
    forked = ascemu.tune(strategies, shape=16384, workers=2, store=False)
    found = {each.name: each for each in forked.candidates}
    assert (found["kernel blocks=4"].cycles, found["kernel blocks=4"].correct) == (direct[0].cycles, True)
    assert (found["program TILE=4096"].status, found["program TILE=4096"].correct) == ("ok", None)
    monkeypatch.setattr(workers, "FORKS", False)
    sent = ascemu.compare(launch, {"blocks": [4]}, shape=16384, workers=2, store=False)
    assert sent.best.cycles == direct[0].cycles


def test_a_program_that_fails_is_wrong(monkeypatch, tmp_path):
    def fails(path, arguments, defines):
        kernels.add(*kernels.add.make_inputs([int(*arguments)]), tile=defines["TILE"])
        return 3

    monkeypatch.setattr(cpp, "run", fails)
    (only,) = ascemu.tune(EXAMPLE, {"TILE": [64]}, shape=64, workers=1, store=tmp_path).candidates
    assert (only.status, only.reason) == ("wrong", "the program ended with status 3")
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main() { return TILES; }", "did you mean 'TILES'"),
        ("#define TILE 8\nint main() { return TILE + OTHER; }", "leaves open"),
        ("__global__ void kernel() { TILE; }", "has no main"),
    ],
)
def test_refusals(text, message, tmp_path):
    (tmp_path / "a.cpp").write_text(text)
    with pytest.raises(InputError, match=message):
        ascemu.compare(tmp_path / "a.cpp", {"TILE": [64]}, store=False)
