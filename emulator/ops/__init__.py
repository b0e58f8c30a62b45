"""The host side of an operator: its prototype, shape inference, tiling, two-phase calls and checks."""

from ascemu.chips import Chip
from ascemu.ops.checking import EXACT, Comparison, Tolerance, compare
from ascemu.ops.example import Example
from ascemu.ops.execution import Executor, Result, Stream
from ascemu.ops.operator import Operator
from ascemu.ops.prototype import Attribute, Prototype, Tensor
from ascemu.ops.prototype_json import read_prototypes
from ascemu.ops.pytorch import register_torch
from ascemu.ops.registry import find, load, names, register
from ascemu.ops.status import OperatorError, Status, require
from ascemu.ops.tensors import TensorSpec
from ascemu.ops.tiling import Option, Tiling

__all__ = [
    "EXACT",
    "Attribute",
    "Chip",
    "Comparison",
    "Example",
    "Executor",
    "Operator",
    "OperatorError",
    "Option",
    "Prototype",
    "Result",
    "Status",
    "Stream",
    "Tensor",
    "TensorSpec",
    "Tiling",
    "Tolerance",
    "compare",
    "find",
    "load",
    "names",
    "read_prototypes",
    "register",
    "register_torch",
    "require",
]
