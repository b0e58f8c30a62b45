"""Shared by the tests of the cube operators."""

import numpy as np

import ascemu

AWKWARD = (1, 2, 7, 15, 16, 17, 31, 33, 48, 97, 127, 130, 257)


def awkward_shapes(seed, count, rank, sizes=AWKWARD):
    return np.random.default_rng(seed).choice(sizes, (count, rank)).tolist()


def whole_numbers(shape, dtype, seed=0):
    """Small enough that every type holds them, and their sums of products, exactly."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def timed(operator, shape, dtype, chip="910B1", checks=True, **keywords):
    """A run on placeholders."""
    with ascemu.Device(chip, values=False, checks=checks, timeline=False):
        result = operator.run(*operator.input_specs(shape, dtype), **keywords)
    assert not result.diagnostics
    return result


def cube_work(result):
    (report,) = result.reports
    return report.profile.arithmetic["cube"]
