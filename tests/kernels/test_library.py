import importlib
import re
from pathlib import Path

import pytest

import ascemu
from ascemu import kernels, ops

VECTOR_OPERATORS = (
    "add add_dynamic axpy chunk_cat complex_mul gelu layer_norm pulse_conv reduce_sum rms_norm softmax transpose"
)


@pytest.mark.parametrize("name", kernels.__all__)
def test_importing_its_module_does_not_hide_an_operator(name):
    importlib.import_module(f"ascemu.kernels.{name}")
    operator = getattr(kernels, name)
    assert isinstance(operator, ops.Operator)
    assert ops.find(name) is operator
    assert operator.name == name


@pytest.mark.parametrize("name", VECTOR_OPERATORS.split())
def test_values_do_not_change_the_cycles(name):
    operator = ops.find(name)
    shape, attributes = [min(size, 50) for size in operator.example.shape], operator.example.attributes
    with_values = operator.run(*operator.make_inputs(shape), **attributes)
    with ascemu.Device(values=False):
        without = operator.run(*operator.input_specs(shape), **attributes)
    assert with_values.cycles == without.cycles > 0


def test_the_library_uses_only_the_public_interface():
    sources = list((Path(__file__).parents[2] / "kernels").rglob("*.py"))
    imported = {name for path in sources for name in re.findall(r"(?:from|import) ascemu\.(\w+)", path.read_text())}
    assert "kernels" in imported
    assert imported <= {"asc", "kernels", "ops"}
