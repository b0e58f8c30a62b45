"""The chips: what each machine has and what its work costs, read from validated TOML files."""

from ascemu.chips.chip import Chip, Figure
from ascemu.chips.loading import chip_names, load_chip

__all__ = ["Chip", "Figure", "chip_names", "load_chip"]
