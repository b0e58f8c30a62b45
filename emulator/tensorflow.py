"""`wrap(operator)` gives an operator as a function of TensorFlow's tensors."""

from ascemu.ops.tensorflow import wrap

__all__ = ["wrap"]
