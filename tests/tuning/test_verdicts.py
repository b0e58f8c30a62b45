import numpy as np
import pytest

import ascemu
from ascemu import kernels, ops
from ascemu.tuning.results import WrongResult
from ascemu.tuning.trial import verdict

HERE = {"workers": 1, "store": False}
X = np.ones(4096, np.float32)


@pytest.mark.parametrize(
    "wrap", [bool, np.bool_, lambda last: np.array([True, last]), lambda last: (True, last), lambda last: {"y": [last]}]
)
def test_ordinary_verdicts(wrap):
    assert verdict(wrap(True)) is True
    with pytest.raises(WrongResult):
        verdict(wrap(False))


def test_torch_verdicts():
    torch = pytest.importorskip("torch")
    assert verdict(torch.ones(3) == 1) is True
    for wrong in (torch.arange(3) == 1, (torch.arange(3) == 1).all()):
        with pytest.raises(WrongResult):
            verdict(wrong)


@pytest.mark.parametrize("returned", [None, X, [], np.array([], bool), "done"])
def test_what_says_nothing_is_unchecked(returned):
    assert verdict(returned) is None


def test_time_ranks_and_not_cycles(tmp_path):
    (tmp_path / "slow.toml").write_text('extends = "910B1"\n[cores]\nclock_mhz = 500\n')

    def run(chip):
        with ascemu.Device(chip):
            kernels.add(X, X)

    fast, slow = ascemu.compare(run, {"chip": [str(tmp_path / "slow.toml"), "910B1"]}, **HERE).candidates
    assert fast.params == {"chip": "910B1"}
    assert fast.cycles > slow.cycles
    assert fast.speedup == slow.duration_us / fast.duration_us


def test_a_setting_wins_over_a_strategy():
    settings = {"buffers": 1, "tile": 256, "cores": 1}
    ranking = ascemu.compare("add", strategies=["double_buffer"], attributes=settings, inputs=[X, X], **HERE)
    assert ranking.best.cycles == kernels.add.run(X, X, **settings).cycles


def test_small_parameters_stay_exact_in_the_csv(tmp_path):
    ranking = ascemu.compare(lambda epsilon: kernels.add(X, X), {"epsilon": [1e-7, 1e-9]}, **HERE)
    ranking.save_csv(tmp_path / "r.csv")
    assert [float(line.split(",")[2]) for line in (tmp_path / "r.csv").read_text().splitlines()[1:]] == [1e-7, 1e-9]


def test_an_operator_in_place_leaves_the_sweeps_inputs_alone():
    x_spec, y_spec = ops.Tensor("x", "float32"), ops.Tensor("y", "float32")
    accumulate = ops.Operator(
        ops.Prototype("accumulate", [x_spec, y_spec], [x_spec]),
        infer=lambda x: x,
        tiling=kernels.add.tiling,
        kernel=kernels.add.kernel,
        reference=lambda x, y: x + y,
        options=[ops.Option("tile")],
    )
    x = X.copy()
    ranking = ascemu.compare(accumulate, {"tile": [512, 1024]}, inputs=[x, X], **HERE)
    assert [each.correct for each in ranking.candidates] == [True, True]
    assert (x == 1).all()
