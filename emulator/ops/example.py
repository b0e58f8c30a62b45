"""Seeded inputs for an operator, from one shape and one dtype."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.ops.tensors import TensorSpec


@dataclass(frozen=True)
class Example:
    """How `--shape` and `--dtype` become inputs.

    `shape` is the default, and `axes` names its sizes, as in "M,N,K", if their number is fixed. `inputs` takes `shape`,
    `dtype` and any attributes by name and returns each input's shape or TensorSpec (a list of them for a dynamic input,
    None for an absent one); without it every input has `shape`. `attributes` supplies those that have no default.
    Floats are uniform in [-span, span).
    """

    shape: Sequence[int] = (16384,)
    axes: str = ""
    inputs: Callable[..., Sequence[Any]] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    span: float = 2.0


def require_host_memory(nbytes: int) -> None:
    """Refuse what this machine cannot hold: the system would sooner kill the process than fail an allocation."""
    if hasattr(os, "sysconf") and nbytes > (present := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
        raise InputError(
            f"the tensors take {nbytes:,} bytes, but this machine has {present:,}; "
            "run without values (--no-values, or Device(values=False)), which needs no memory for them"
        )


def random_array(spec: TensorSpec, generator: np.random.Generator, span: float) -> np.ndarray:
    kind = spec.dtype.kind
    if kind in "iub":
        low, high = {"i": (-100, 100), "u": (0, 200), "b": (0, 2)}[kind]
        return generator.integers(low, high, spec.shape, dtype=spec.dtype)
    values = generator.random(spec.size * (2 if kind == "c" else 1), dtype=np.float32)
    values -= 0.5
    values *= 2 * span
    return (values.view(np.complex64) if kind == "c" else values).astype(spec.dtype, copy=False).reshape(spec.shape)
