"""Instructions whose every result lane depends on the same lane of their sources."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, float16, float32, int32, uint32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector import fields, overlap
from ascemu.isa.instructions.vector.fields import MASK_SETUPS, Masking, Support, ub_dtypes, unsigned
from ascemu.isa.instructions.vector.geometry import (
    REPEAT_BITS,
    Layout,
    Walk,
    lanes_in,
    repeats_in,
    require_distinct_blocks,
    sweeps_of,
)
from ascemu.isa.instructions.vector.numerics import Formula, Lane, RoundMode, flushing, from_double, narrowing, rounding
from ascemu.isa.instructions.vector.stages import SLOTS, compiled_pass, driven
from ascemu.isa.machine import BLOCK_BYTES, Pipe
from ascemu.isa.native import Entry
from ascemu.isa.plan import Field, Form, Immediate, Instruction, Plan, VectorWork
from ascemu.isa.record import READ, WRITE


@dataclass(frozen=True)
class Operation:
    """What an instruction computes.

    `formula` takes those that it has of: the first source's lane, the scalar, the second source's lane and dst's lane.
    A fourth parameter gets a function that rounds an intermediate result as the chip does. The formula's own result
    is rounded for it.
    """

    cost_class: str
    formula: Formula
    for_integers: Formula | None = None  # where `formula` suits only floats
    fused: Formula | None = None  # for chips that round once; its fourth parameter makes a lane of a float64
    flushes: bool = False  # on chips that take subnormals as 0
    scalar: bool = False
    scalar_dtype: DType | None = None  # if not the source's
    reads_dst: bool = False
    bitwise: bool = False  # works on raw bits, each of which depends only on the same bit of the sources
    accumulates: bool = False  # src1 may be the previous repeat's dst
    operations: int = 1  # arithmetic operations in a lane
    passes: int = 1  # instructions that the vendor's header runs in its place
    round_mode: RoundMode = RoundMode.CAST_RINT
    uses_mask: bool = True
    wraps: bool = False  # whatever the saturation flags say
    scales: bool = False  # makes a float of an integer source, and saturates an integer result


def saturates(form: Form, source: DType, target: DType) -> bool:
    """Whether the saturation flags make this result saturate."""
    if target.kind == "f":
        return target.bits == 16 and bool(form["saturation"] & fields.SATURATE_FLOAT)
    if source is not target:
        return bool(form["saturation"] & fields.SATURATE_CAST)
    if form["saturation"] & fields.SATURATE_INT and (target.bits == 64 or target is uint32):
        raise Fault("not-modelled", f"{form.instruction.name}: saturating {target.name} arithmetic is not modelled")
    return bool(form["saturation"] & fields.SATURATE_INT)


def _any_garbage(a: Lane, b: Lane, c: Lane) -> Lane:
    return -1 if (a != 0) | (b != 0) | (c != 0) else 0


def _either_bit(a: Lane, b: Lane) -> Lane:
    return a | b


def raw_pass(formula: Formula, walks: Sequence[Walk | None], takes_scalar: bool = False) -> Entry:
    """A pass over the bits of a result and three inputs."""
    target, *inputs = (unsigned(walk.layout.bits) if walk else None for walk in walks)
    assert target is not None
    if takes_scalar:
        inputs[1] = target
    narrow = narrowing(False, target, RoundMode.CAST_RINT, False)
    return compiled_pass(formula, tuple(inputs), takes_scalar, target, narrow)


def _value_pass(form: Form, operation: Operation, dtypes: Sequence[DType]) -> Entry:
    target, source = dtypes[:2]
    others = list(dtypes[2:])
    if operation.scalar:
        others.insert(0, operation.scalar_dtype or source)
    if operation.reads_dst:
        others.append(target)
    formula = operation.formula if source.kind == "f" else operation.for_integers or operation.formula
    saturate = not operation.wraps and ((operation.scales and target.kind != "f") or saturates(form, source, target))
    gives_float = operation.scales or (source.kind == "f" and target.bits > 1)
    narrow = narrowing(gives_float, target, operation.round_mode, saturate)
    wider = target if target.bits > source.bits else source
    rounded = rounding(wider, saturate and wider is not float32) if formula.__code__.co_argcount == 4 else None
    if source.kind == "f" and operation.fused and form.spec.has(Feature.FUSED_MULTIPLY_ADD):
        formula, rounded = operation.fused, from_double(target)
    if source.kind == "f" and operation.flushes and form.spec.has(Feature.FLUSHED_SUBNORMALS):
        formula = flushing(formula, target)
    inputs = (source, *others, None, None)[:3]
    return compiled_pass(formula, inputs, operation.scalar, target, narrow, rounded)


def walks_of(form: Form, dtypes: Sequence[DType]) -> list[Walk]:
    """The walks of a form's first operands. The widest of them sets the lanes in a repeat."""
    widths = {dtype.bits for dtype in dtypes}
    if form["masking"] != Masking.COUNT_FORM and widths in ({8}, {64}):
        raise Fault("dtype", f"{form.instruction.name}: {dtypes[0].name} has only the count form")
    lanes = REPEAT_BITS // max(widths)
    sweeps = sweeps_of(form, lanes)
    names = form.instruction.operands
    return [Walk(index, Layout.of(form, names[index], dtype.bits, lanes), sweeps) for index, dtype in enumerate(dtypes)]


def plan_lanes(
    form: Form,
    operation: Operation,
    walks: Sequence[Walk] | None = None,
    dtypes: Sequence[DType] | None = None,
    constant: int = 0,
) -> Plan:
    """`walks` and `dtypes` replace those of the operands. A `constant` stands in for the scalar."""
    dtypes = dtypes or ub_dtypes(form)
    dst, *sources = walks or walks_of(form, dtypes)
    require_distinct_blocks(form, dst)
    reads = [*sources, dst] if operation.reads_dst else sources
    work = VectorWork(
        operation.cost_class,
        max(dtype.bits for dtype in dtypes[:2]),
        repeats_in(dst.sweeps) * operation.passes,
        (dst.stream(writes=True), *(walk.stream() for walk in reads)),
        MASK_SETUPS[form["masking"]] if operation.uses_mask else 0,
        operation.operations * lanes_in(dst.sweeps),
    )
    alignment = (BLOCK_BYTES,) * len(form.operands)
    if not dst.sweeps:
        return Plan(form, Pipe.V, work, (), alignment)
    accesses = (*(access for walk in reads for access in walk.accesses(READ)), *dst.accesses(WRITE))
    slots: list[Walk | None] = [dst, *reads]
    if operation.scalar:
        slots.insert(2, None)  # the scalar is a formula's second input
    slots += [None] * (SLOTS - len(slots))
    run = (
        raw_pass(operation.formula, slots, operation.scalar)
        if operation.bitwise
        else _value_pass(form, operation, dtypes)
    )
    shadow = driven(raw_pass(_either_bit if operation.bitwise else _any_garbage, slots), slots) if reads else None
    if operation.reads_dst and dtypes[0].bits > dtypes[1].bits:
        rule = overlap.disjoint(form, accesses)
    else:
        rule = overlap.in_order(
            form, dst, sources, feedback=2 if _feeds_back(operation, dtypes[0], dst, sources) else -1
        )
    return Plan(form, Pipe.V, work, accesses, alignment, driven(run, slots, constant), shadow, rule)


def _feeds_back(operation: Operation, dtype: DType, dst: Walk, sources: Sequence[Walk]) -> bool:
    if not operation.accumulates or dtype not in (float16, float32, int32):
        return False
    return dst.layout.repeat_step == 0 or sources[1].layout.repeat_step == 0


def planner(operation: Operation) -> Callable[[Form], Plan]:
    return lambda form: plan_lanes(form, operation)


def lanewise(
    mnemonic: str,
    apis: str,
    summary: str,
    support: Support,
    operation: Operation | Callable[[Form], Plan],
    *,
    sources: int = 1,
    extra: tuple[Field, ...] = (),
    accuracy: str = "exact",
    immediate: Immediate | None = None,
) -> Instruction:
    """An instruction with one or two source tensors. One that needs more than an Operation passes a plan function."""
    if immediate is None and isinstance(operation, Operation) and operation.scalar:
        immediate = Immediate("scalar", 1)
    return Instruction(
        mnemonic,
        tuple(apis.split()),
        summary,
        Pipe.V,
        ("dst", "src") if sources == 1 else ("dst", "src0", "src1"),
        (*fields.MASKED, *(fields.UNARY_STRIDES if sources == 1 else fields.BINARY_STRIDES), *extra),
        planner(operation) if isinstance(operation, Operation) else operation,
        fields.signatures(support, 1 + sources),
        accuracy=accuracy,
        immediate=immediate,
    )
