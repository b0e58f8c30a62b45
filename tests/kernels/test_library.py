import importlib
import re
from pathlib import Path

import pytest

import ascemu
from ascemu import kernels, ops

SHARED = ["common", "cube", "elementwise", "norms", "ragged", "rows", "strips", "transposing"]


@pytest.mark.parametrize("name", kernels.__all__)
def test_importing_its_module_does_not_hide_an_operator(name):
    importlib.import_module(f"ascemu.kernels.{name}")
    operator = getattr(kernels, name)
    assert isinstance(operator, ops.Operator)
    assert ops.find(name) is operator
    assert operator.name == name


@pytest.mark.parametrize("name", kernels.__all__)
def test_runs_without_values_for_tuning(name):
    operator = ops.find(name)
    shape, attributes = [min(size, 50) for size in operator.example.shape], operator.example.attributes
    with_values = operator.run(*operator.make_inputs(shape), **attributes)
    with ascemu.Device(values=False):
        without = operator.run(*operator.input_specs(shape), **attributes)
    assert without.cycles == pytest.approx(with_values.cycles, rel=0.01)


@pytest.mark.parametrize("name", [*kernels.__all__, *SHARED])
def test_uses_only_the_public_interface(name):
    place = Path(__file__).parents[2] / "kernels" / name
    sources = list(place.glob("*.py")) or [place.with_suffix(".py")]
    imported = {name for path in sources for name in re.findall(r"(?:from|import) ascemu\.(\w+)", path.read_text())}
    assert imported <= {"asc", "kernels", "ops"}
