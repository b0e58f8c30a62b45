"""The chips: what each machine has and what its work costs, read from validated TOML files."""

from ascemu.chips.chip import Chip, Figure
from ascemu.chips.loading import chip_names, load_chip
from ascemu.chips.schema import figure_key

__all__ = ["Chip", "Figure", "chip_names", "figure_key", "load_chip"]
