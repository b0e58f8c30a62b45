"""Shared by the tests of the vector operators."""

import numpy as np
import pytest

import ascemu
from ascemu import ops

on_both_chips = pytest.mark.parametrize("chip", ["910B1", "910B4"])


def random(shape, dtype, seed=0, scale=1.0):
    values = np.random.default_rng(seed).standard_normal(shape) * scale
    return np.asarray(values).astype(ops.TensorSpec((), dtype).dtype)


def checked(operator, *arguments, chip="910B1", timing=False, **keywords):
    """Run an operator, which must match its reference and draw no diagnostic."""
    with ascemu.Device(chip, timing=timing):
        result = operator.verify(*arguments, **keywords)
    assert result.passed, "\n".join(map(str, result.comparisons))
    assert not result.diagnostics, "\n".join(map(str, result.diagnostics))
    return result


def refused(operator, *arguments, match, status="ACLNN_ERR_PARAM_INVALID", **keywords):
    with pytest.raises(ops.OperatorError, match=match) as refusal:
        operator(*arguments, **keywords)
    assert refusal.value.status.name == status
    assert status in str(refusal.value)


def error_codes(operator, *arguments, **keywords):
    with pytest.raises(ascemu.KernelError) as failure:
        operator(*arguments, **keywords)
    return {diagnostic.code for diagnostic in failure.value.diagnostics}
