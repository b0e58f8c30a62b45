"""`import ascemu.torch` makes every operator, also those registered later, a `torch.ops.ascemu.NAME`."""

from ascemu.ops import register_torch

__all__: list[str] = []

register_torch()
