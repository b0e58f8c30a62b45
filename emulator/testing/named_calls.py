"""What a name means to `run_instruction`, and what a caller may leave out: the count, or the mask and the repeats."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ascemu.assembly import encoding
from ascemu.errors import InputError
from ascemu.isa.dtypes import uint8
from ascemu.isa.plan import Instruction
from ascemu.isa.table import instructions
from ascemu.lang.overloads import forms
from ascemu.lang.tensor import Tensor
from ascemu.testing.bench import Action, Buffer, Temporary
from ascemu.testing.reference import plain, rows_named
from ascemu.workbench import calls, issuing

_USUAL_ROW = {"datacopy": "mov", "datacopypad": "mov_pad_in", "compare": "vcmpv"}
_LANES = {"vbrcb": 8, "vgatherb": 8, "vbitsort": 32}  # elements of the last source in a repeat, where not 256 bytes
_SCRATCH = re.compile("tmp|temp|^work")
_SCRATCH_BYTES = 32 << 10


@dataclass(frozen=True)
class Named:
    """A mnemonic has no `functions`, and means exactly its instruction.

    An API's name means whichever form its arguments fit. Its `instruction` is the usual one, or None for a routine.
    """

    name: str
    instruction: Instruction | None
    functions: Sequence[calls.Function] = ()

    @property
    def mnemonic(self) -> str:
        return self.instruction.mnemonic if self.instruction else ""

    @property
    def operands(self) -> Sequence[str]:
        if self.instruction is not None:
            return self.instruction.operands
        parameters = [name for name, each in forms(self.functions[0])[0].parameters.items() if calls.takes_tensor(each)]
        return ["dst", *(name for name in parameters[1:] if not _SCRATCH.search(name))] if parameters else []

    @property
    def writes_dst(self) -> bool:
        return "dst" in self.operands

    def source_name(self, index: int) -> str:
        """Arrays are passed in the API's order, which has Select's bit mask first."""
        sources = sorted((name for name in self.operands if name != "dst"), key=lambda name: name != "sel_mask")
        return sources[index] if index < len(sources) else f"source{index}"

    def action(self, buffers: Mapping[str, Buffer], words: Sequence[Any], keywords: Mapping[str, Any]) -> Action:
        """The call over the whole of its sources, as far as the arguments leave that open."""
        if self.functions or self.instruction is None:
            return self._call(buffers, words, keywords)
        row = self.instruction
        names = [name for name in row.operands if name in buffers] + [key for key in buffers if key not in row.operands]
        keywords, whole = calls.respelled(self.name, keywords), self._whole_source(buffers)
        own = encoding.own_keywords(row)
        values = [word for word in words if not isinstance(word, calls.OperandAt)]
        by_repeats = any(key in ("mask", "repeat") or "stride" in key or "params" in key for key in keywords)
        has_count = "count" in own and any("count" in calls.keywords_of(each) for each in issuing.calls_of(row))
        if "count" not in keywords and len(values) <= (row.immediate is not None):
            wanted = ["count"] if has_count and not by_repeats and row.mnemonic != "vcmp" else ["mask", "repeat"]
            keywords = {key: whole[key] for key in wanted if key in own and key in whole} | keywords
        work = issuing.prepare(row, names, [buffers[name].dtype for name in names], values, keywords)
        return lambda tensors, _: {"return": work([tensors[name] for name in names])}

    def _whole_source(self, buffers: Mapping[str, Buffer]) -> dict[str, int]:
        if not buffers:
            return {}
        last = buffers["src0"] if "src0" in buffers and self.mnemonic not in _LANES else list(buffers.values())[-1]
        lanes = _LANES.get(self.mnemonic) or encoding.lanes_in_repeat([last.dtype, buffers.get("dst", last).dtype])
        return {"count": last.size, "mask": min(lanes, last.size), "repeat": max(1, last.size // lanes)}

    def _call(self, buffers: Mapping[str, Buffer], words: Sequence[Any], keywords: Mapping[str, Any]) -> Action:
        types, whole = [each.dtype for each in buffers.values()], self._whole_source(buffers)
        usual = issuing.usual_arguments(self.instruction, types)
        by_position = {word.index for word in words if isinstance(word, calls.OperandAt)}
        names = ["" if index in by_position else name for index, name in enumerate(buffers)]
        fields = [each.name for each in self.instruction.fields] if self.instruction else []
        given = calls.Given(names, words, keywords, lambda key: whole.get(key, usual(key)), fields)
        call = calls.prepared(self.name, self.functions, given)
        if missing := [name for name in call.lacking if not _SCRATCH.search(name)]:
            raise InputError(f"{self.name}: it needs the operand {missing[0]}")

        def act(tensors: dict[str, Any], temporary: Temporary) -> dict[str, Any]:
            kind = uint8 if self.functions[0] in calls.functions(True).get(self.functions[0].__name__, ()) else types[0]
            scratch = {name: temporary(kind, _SCRATCH_BYTES // kind.sizeof()) for name in call.lacking}
            result = call([tensors[name] for name in buffers], **scratch)
            return {} if isinstance(result, Tensor) else {"return": result}

        return act if buffers else lambda tensors, _: {"return": call(())}


def look_up(name: Any) -> Named:
    """A mnemonic, or else a call's name in either spelling: the basic call's, or failing that the high-level one's."""
    if not isinstance(name, str):
        raise InputError(f'run_instruction starts with a name such as "vadd", not {type(name).__name__}')
    key = plain(name)
    if name in instructions():
        return Named(name, instructions()[name])
    for high_level in (False, True):
        functions = next((found for each, found in calls.functions(high_level).items() if plain(each) == key), None)
        if functions:
            rows = [row for _, row in sorted(instructions().items()) if set(issuing.calls_of(row)) & set(functions)]
            usual = [row for row in rows if row.mnemonic == _USUAL_ROW.get(key)]
            return Named(name, next(iter(usual + sorted(rows, key=lambda row: not row.operands)), None), functions)
    return Named(name, rows_named(name)[0])


def setup_action(name: str, keywords: Mapping[str, Any]) -> Action:
    action = look_up(name).action({}, (), keywords)

    def act(tensors: dict[str, Any], temporary: Temporary) -> dict[str, Any]:
        action(tensors, temporary)
        return {}

    return act
