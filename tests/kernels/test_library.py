import importlib
import re
from pathlib import Path

import pytest

import ascemu
from ascemu import kernels, ops

VECTOR_OPERATORS = [
    "add",
    "add_dynamic",
    "axpy",
    "chunk_cat",
    "complex_mul",
    "gelu",
    "layer_norm",
    "pulse_conv",
    "reduce_sum",
    "rms_norm",
    "softmax",
    "transpose",
]


@pytest.mark.parametrize("name", VECTOR_OPERATORS)
def test_importing_its_module_does_not_hide_an_operator(name):
    importlib.import_module(f"ascemu.kernels.{name}")
    operator = getattr(kernels, name)
    assert isinstance(operator, ops.Operator)
    assert ops.find(name) is operator
    assert operator.name == name


@pytest.mark.parametrize("name", VECTOR_OPERATORS)
def test_runs_without_values_for_tuning(name):
    operator = ops.find(name)
    shape, attributes = [min(size, 50) for size in operator.example.shape], operator.example.attributes
    with_values = operator.run(*operator.make_inputs(shape), **attributes)
    with ascemu.Device(values=False):
        without = operator.run(*operator.input_specs(shape), **attributes)
    assert without.cycles == pytest.approx(with_values.cycles, rel=0.01)


@pytest.mark.parametrize("name", [*VECTOR_OPERATORS, "common", "elementwise", "norms", "rows", "strips", "transposing"])
def test_uses_only_the_public_interface(name):
    place = Path(__file__).parents[2] / "kernels" / name
    sources = list(place.glob("*.py")) or [place.with_suffix(".py")]
    imported = {name for path in sources for name in re.findall(r"(?:from|import) ascemu\.(\w+)", path.read_text())}
    assert imported <= {"asc", "kernels", "ops"}
