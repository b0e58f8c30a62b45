"""A chip, as the rest of the emulator sees it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ascemu.chips.schema import checked, figure_key
from ascemu.errors import InputError, unknown
from ascemu.isa.arch import SPECS, ArchSpec, Feature
from ascemu.isa.dtypes import DType
from ascemu.isa.machine import Arch, Space

ORIGINS = ("documented", "measured", "derived", "fitted", "assumed")
_MACS_PER_BLOCK = 16 * 16 * 16
_FEATURES = {feature.name.lower(): feature for feature in Feature}


@dataclass(frozen=True)
class Figure:
    """One number of a chip file. `origin` is one of ORIGINS, and `source` says where it comes from."""

    value: float
    origin: str
    source: str


@dataclass(frozen=True, eq=False)
class Chip:
    """`figures` holds every number by its dotted key, such as "memory.ub_bytes"; `chip[key]` is its value."""

    name: str
    arch: Arch
    calibrated: bool  # whether its timing has been checked against measurements of its family
    description: str
    figures: Mapping[str, Figure]

    def __getitem__(self, key: str) -> float:
        return self.figures[key].value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chip) and (self.name, self.fingerprint) == (other.name, other.fingerprint)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Chip({self.name!r})"

    def with_figures(self, figures: Mapping[str, Figure]) -> Chip:
        return replace(self, figures={**self.figures, **figures})

    def varied(self, values: Mapping[str, float]) -> Chip:
        """This chip with some figures changed, as a file that extends it would give: checked, and uncalibrated."""
        changed = {}
        for text, given in values.items():
            key = figure_key(text)
            value = checked(key, given.item() if isinstance(given, np.generic) else given)
            if value != self[key]:
                changed[key] = Figure(value, "assumed", f"varied from {self[key]:.12g}")
        return replace(self.with_figures(changed), calibrated=False) if changed else self

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever anything that could change a result does."""
        values = sorted((key, float(figure.value)) for key, figure in self.figures.items())
        return hashlib.sha256(repr((int(self.arch), self.calibrated, values)).encode()).hexdigest()[:16]

    @property
    def spec(self) -> ArchSpec:
        return SPECS[self.arch]

    def has(self, feature: str) -> bool:
        """Whether its architecture has a feature, such as "bfloat16", "padded_copy" or "fixpipe"."""
        if feature.lower() not in _FEATURES:
            raise InputError(unknown("feature", feature, list(_FEATURES)))
        return self.spec.has(_FEATURES[feature.lower()])

    @property
    def clock_mhz(self) -> float:
        return self["cores.clock_mhz"]

    @property
    def cube_cores(self) -> int:
        return int(self["cores.cube"])

    @property
    def vector_cores(self) -> int:
        return int(self["cores.vector"])

    @cached_property
    def capacity(self) -> Mapping[Space, int]:
        """Bytes in each on-chip memory of one core."""
        return {space: int(self[f"memory.{space.name.lower()}_bytes"]) for space in Space if space is not Space.GM}

    @property
    def l2_bytes(self) -> int:
        return int(self["memory.l2_bytes"])

    @property
    def hbm_bytes(self) -> int:
        return int(self["memory.hbm_bytes"])

    @property
    def resolution(self) -> float:
        """The relative difference below which the model cannot tell two runs apart."""
        return self["model.resolution"]

    @property
    def expected_error(self) -> tuple[float, float] | None:
        """The relative errors within which half, and nine in ten, of measured kernels lie. None if uncalibrated."""
        return (self["model.median_error"], self["model.error_90"]) if self.calibrated else None

    def cube_blocks_per_cycle(self, bits: int, hf32: bool = False) -> float:
        """16×16×16 blocks that one cube core multiplies in a cycle, for inputs of this width."""
        return self["cube.blocks_hf32" if hf32 and bits == 32 else f"cube.blocks_{bits}bit"]

    def peak_cube_operations(self, dtype: DType, hf32: bool = False) -> float:
        """Operations a cycle on one cube core, counting a multiply-add as two."""
        return 2 * _MACS_PER_BLOCK * self.cube_blocks_per_cycle(dtype.bits, hf32)

    def peak_vector_operations(self, bits: int) -> float:
        """Operations a cycle on one vector core, for elements of this width."""
        return 8 * self["vector.width_bytes"] / bits
