"""`wrap(operator)` gives an operator as a function of MindSpore's tensors."""

from ascemu.ops.mindspore import wrap

__all__ = ["wrap"]
