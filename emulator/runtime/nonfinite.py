"""`Device(trap_nonfinite=True)`: stop at the instruction that first makes a NaN or an infinity from finite inputs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ascemu.engine.core import CoreEngine, Engine
from ascemu.engine.finding import Finding, Halt
from ascemu.isa import record
from ascemu.isa.instructions.vector.geometry import REPEAT_BITS, Layout, sweeps_of
from ascemu.isa.machine import Space
from ascemu.isa.plan import CubeWork, MoveWork, Plan, VectorWork
from ascemu.isa.trace import CoreId

Offsets = NDArray[np.int64]


@dataclass(frozen=True)
class _Lanes:
    """The byte offsets of the elements that an instruction reads and writes, by operand.

    `inputs` have a row for each group of lanes whose results depend on nothing else, and `outputs` the same rows.
    """

    inputs: dict[int, Offsets]
    outputs: dict[int, Offsets]
    numbers: list[tuple[int, int]] | None = None  # each row's repeat and lane, if a row is one lane


def _computes(plan: Plan) -> bool:
    """Whether it can make a value that it was not given. Copies, fills and selections cannot."""
    work, types = plan.work, [each.dtype for each in plan.form.operands]
    if not plan.accesses or not types[0].is_float():
        return False
    converts = len(types) > 1 and types[0] is not types[1]
    if isinstance(work, VectorWork):
        return "sel_mask" not in plan.form.instruction.operands and (work.operations > 0 or converts)
    is_atomic = bool(plan.form.fields.get("atomic"))
    return isinstance(work, CubeWork) or (isinstance(work, MoveWork) and (converts or is_atomic))


def _lanes_of(plan: Plan) -> _Lanes:
    form = plan.form
    read: dict[int, list[Offsets]] = {}
    written: dict[int, list[Offsets]] = {}
    for access in plan.accesses:
        offsets = access.offsets(form.operands[access.operand].dtype.sizeof())
        if access.mode in (record.READ, record.ATOMIC):
            read.setdefault(access.operand, []).append(offsets)
        if access.mode in (record.WRITE, record.ATOMIC):
            written.setdefault(access.operand, []).append(offsets)
    inputs, outputs = ({index: np.concatenate(parts) for index, parts in side.items()} for side in (read, written))
    names = form.instruction.operands
    if "masking" in form.fields and all(f"{names[index]}_blk_stride" in form.fields for index in {*inputs, *outputs}):
        return _lane_by_lane(plan, list(inputs), list(outputs))
    sizes = {offsets.size for offsets in (*inputs.values(), *outputs.values())}
    # A copy that keeps the layout is a row for each element too. Anything else is judged as a whole.
    by_element = isinstance(plan.work, MoveWork) and plan.work.style in ("plain", "pad") and len(sizes) == 1
    shape = (-1, 1) if by_element else (1, -1)
    inputs, outputs = ({index: each.reshape(shape) for index, each in side.items()} for side in (inputs, outputs))
    return _Lanes(inputs, outputs)


def _lane_by_lane(plan: Plan, inputs: list[int], outputs: list[int]) -> _Lanes:
    form = plan.form
    lanes = REPEAT_BITS // max(form.operands[index].dtype.bits for index in (*inputs, *outputs))
    numbers = [
        (repeat, lane)
        for first, repeats, mask in sweeps_of(form, lanes)
        for repeat in range(first, first + repeats)
        for lane in range(lanes)
        if mask >> lane & 1
    ]

    def offsets(index: int) -> Offsets:
        layout = Layout.of(form, form.instruction.operands[index], form.operands[index].dtype.bits, lanes)
        return np.array([[repeat * layout.repeat_step + layout.offset_of(lane)] for repeat, lane in numbers], np.int64)

    return _Lanes({index: offsets(index) for index in inputs}, {index: offsets(index) for index in outputs}, numbers)


class TrappingEngine(CoreEngine):
    """Runs one record at a time, and looks at the operands of those that compute floats.

    `unwritten(space, ref, size)` gives a byte that is not zero for each on-chip byte that was never written.
    """

    def __init__(self, engine: Engine, core_id: CoreId, unwritten: Callable[[Space, int, int], bytes]) -> None:
        super().__init__(engine, core_id)
        self._unwritten = unwritten
        self._lanes: dict[int, _Lanes | None] = {}

    def _run(self, records: bytes, count: int) -> int:
        for index in range(count):
            packed = records[index * record.LAYOUT.size : (index + 1) * record.LAYOUT.size]
            words = record.LAYOUT.unpack(packed)
            number, refs = words[record.PLAN], words[record.OPERAND : record.IMMEDIATE]
            plan = self.engine.table.plans[number]
            if number not in self._lanes:
                self._lanes[number] = _lanes_of(plan) if _computes(plan) else None
            lanes = self._lanes[number]
            # They are read first, because the result may replace them.
            inputs = self._read_all(plan, refs, lanes.inputs) if lanes else None
            if super()._run(packed, 1) == 0:
                return index
            if lanes and inputs is not None:
                self._judge(plan, lanes, inputs, self._read_all(plan, refs, lanes.outputs) or {}, words)
        return count

    def _read_all(
        self, plan: Plan, refs: tuple[int, ...], wanted: dict[int, Offsets]
    ) -> dict[int, np.ma.MaskedArray] | None:
        """The elements of some operands, with those never written masked. None if any lies outside its memory."""
        found = {}
        for index, offsets in wanted.items():
            kind = plan.form.operands[index]
            memory = self.engine.memory if kind.space is Space.GM else self.memory
            if not offsets.size or not memory.holds(refs[index]):
                return None
            space, start, end, host, *_ = memory.region(refs[index]).item()
            first, size = int(offsets.min()), kind.dtype.sizeof()
            low, length = record.address_of(refs[index]) + first, int(offsets.max()) - first + size
            if space != kind.space or low < start or low + length > end:
                return None
            positions = (offsets - first)[..., None] + np.arange(size)
            data = np.frombuffer(ctypes.string_at(host + low, length), np.uint8)[positions]
            unwritten = np.frombuffer(self._unwritten(kind.space, refs[index] + first, length), np.uint8)[positions]
            values = data.view(kind.dtype.numpy)[..., 0].astype(np.float64)
            found[index] = np.ma.masked_array(values, unwritten.any(axis=-1))
        return found

    def _judge(
        self,
        plan: Plan,
        lanes: _Lanes,
        inputs: dict[int, np.ma.MaskedArray],
        outputs: dict[int, np.ma.MaskedArray],
        words: tuple[int, ...],
    ) -> None:
        form, immediate = plan.form, plan.form.instruction.immediate
        scalars = {}
        if immediate is not None and immediate.operand is not None:
            scalars[immediate.name] = form.operands[immediate.operand].dtype.decode(words[record.IMMEDIATE])
        if 0 not in outputs or not np.isfinite(list(scalars.values())).all():
            return
        made = (~np.isfinite(outputs[0].data)) & ~outputs[0].mask
        for values in inputs.values():
            made &= (np.isfinite(values.data) | values.mask).all(axis=1, keepdims=True)
        if not made.any():
            return
        row, column = np.argwhere(made)[0].tolist()
        element = int(lanes.outputs[0][row, column]) // form.operands[0].dtype.sizeof()
        where = f"element {element} of {form.instruction.operands[0]}"
        if lanes.numbers:
            where += " (repeat {}, lane {})".format(*lanes.numbers[row])
        given = [f"{form.instruction.operands[index]} {_describe(values[row])}" for index, values in inputs.items()]
        given += [f"{name} = {value:g}" for name, value in scalars.items()]
        message = (
            f"{form.instruction.name} ({form.instruction.mnemonic}) makes {outputs[0].data[row, column]} in "
            f"{form.operands[0].dtype.name} from finite inputs, at {where}, where {' and '.join(given)}; "
            f"{int(made.sum())} of its {made.size} results are so"
        )
        raise Halt(Finding("non-finite", message, self.core_id, plan.pipe, ((words[record.SITE], ""),)))


def _describe(values: np.ma.MaskedArray) -> str:
    if not values.count():
        return "was never written"
    return f"= {values[0]:g}" if values.size == 1 else f"is from {values.min():g} to {values.max():g}"
