"""What the calls that work element by element have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ascemu.isa.dtypes import DType, float32
from ascemu.lang.api import Api, Task
from ascemu.lang.highlevel import temp_sizes
from ascemu.lang.highlevel.calls import FLOATS, Call, declare
from ascemu.lang.highlevel.expression import Value
from ascemu.lang.highlevel.program import Layout, matrix, run
from ascemu.lang.highlevel.temp_sizes import TempSize

SOURCES = {"srcTensor0": "src0", "srcTensor1": "src1"}


def unary(cpp: str, task: Task = Task.MATHS, reuses_source: bool = False) -> Api:
    """Declare a call with the forms of `tanh`."""
    hints = ("is_basic_block", "high_precision", "high_performance")
    return declare(cpp, task, "T", "is_reuse_source", no_ops=hints if reuses_source else ("is_reuse_source", *hints))


def binary(cpp: str, task: Task = Task.MATHS) -> Api:
    """Declare a call with two sources."""
    return declare(cpp, task, "T", "is_reuse_source", no_ops=("is_reuse_source",), keywords=SOURCES)


def apply(
    call: Call,
    formula: Callable[..., Value],
    sources: Sequence[str] = ("src",),
    dtypes: Sequence[DType] = FLOATS,
    widen: bool = True,
    in_place: bool = False,
    temp_size: TempSize | None = None,
) -> None:
    """dst = formula(*sources), computed in float if `widen`. With `in_place`, dst may be a source."""
    dtype, count = call.dtype_of(dtypes, "dst", *sources), call.count_or(sources[0])
    may_share = [("dst", name) for name in sources if in_place]
    call.keep_apart({"dst": count}, dict.fromkeys(sources, count), may_share)
    reuses_source = call.api in temp_sizes.REUSE_SOURCE and dtype is float32 and call.is_reuse_source
    workspace = call.workspace(temp_size or temp_sizes.elementwise(call.api, count, dtype.sizeof(), reuses_source))
    inputs = [matrix(getattr(call, name)) for name in sources]
    run(formula, [matrix(call.dst)], inputs, Layout(1, count), workspace, float32 if widen else dtype)
    if reuses_source:
        call.spoil("src", count)
