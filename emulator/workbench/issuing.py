"""From an instruction's name and keywords to the work that issues it on a core.

Keywords that say all of the instruction's record become that record. Any others go to the language's call for the
instruction, which supplies what the core's modes and its own defaults imply. Either way the plan holds the rules.
"""

from __future__ import annotations

import functools
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ascemu.assembly import encoding
from ascemu.errors import InputError
from ascemu.isa.dtypes import DType
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import scalar, sync
from ascemu.isa.instructions.vector.fields import U64, Masking
from ascemu.isa.instructions.vector.registers import COMPARE_MASK, COMPARE_MASK_BYTES
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import Field, Instruction
from ascemu.isa.record import LAYOUT, PLAN
from ascemu.lang.atomics import atomic_mode
from ascemu.lang.core import Core, current
from ascemu.lang.enums import EVENT_PIPES, HardEvent
from ascemu.lang.flags import checked_event_id
from ascemu.lang.recording import record
from ascemu.lang.tensor import Tensor, load_element, store_element
from ascemu.lang.vector import UnaryRepeatParams, forms
from ascemu.workbench import calls

Work = Callable[[Sequence[Tensor]], Any]

_FLAGS = (sync.SET_FLAG, sync.WAIT_FLAG)
_BETWEEN_CORES = (sync.SIGNAL, sync.AWAIT, sync.AWAIT_ON_PIPE)  # only the call can make their rendezvous
_REQUIRED_OPERAND = re.compile(r"(dst|src)[01]?|fm|filter|sel_mask|\w*offset")
_ONE_OF = ("repeat", "block_count", "nd_num", "cached")  # what is 1 when left out, where other fields are 0
_USUAL_IN_CALLS = {"repeat": 1, "src_base": 0, "dst_base": 0, "reduce_mode": False}


def compare_mask(core: Core) -> NDArray[np.uint8]:
    """A copy of the compare register, after all that the core has issued."""
    core.flush()
    return np.frombuffer(core.sink.data_registers(), np.uint8, COMPARE_MASK_BYTES, COMPARE_MASK).copy()


def calls_of(instruction: Instruction) -> list[calls.Function]:
    return list(dict.fromkeys(function for name in instruction.apis for function in calls.functions().get(name, ())))


def keywords_of(instruction: Instruction) -> list[str]:
    """The instruction's own keywords, and then the further ones of the call that issues it."""
    own = ["event"] * (instruction in _FLAGS) + list(encoding.own_keywords(instruction))
    further = (calls.keywords_beside(function, own) for function in calls_of(instruction))
    return list(dict.fromkeys(own + max(further, key=lambda keywords: len(set(keywords) & set(own)), default=[])))


def usual_arguments(instruction: Instruction | None, types: Sequence[DType]) -> Callable[[str], Any]:
    """What a call is given for a required keyword that was left out: every lane of one repeat, in adjacent blocks."""

    def usual(keyword: str) -> Any:
        if keyword == "dtype":
            return types[0] if types else None
        if keyword == "mask":
            return encoding.lanes_in_repeat(encoding.data_types(instruction, types) if instruction else types)
        if keyword.endswith("blk_stride"):
            return 1
        if keyword.endswith("rep_stride"):
            return (instruction and encoding.usual_value(instruction, keyword)) or 8
        return _USUAL_IN_CALLS.get(keyword)

    return usual


def prepare(
    instruction: Instruction,
    operands: Sequence[str],
    types: Sequence[DType],
    words: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Work:
    """What issues the instruction, given its operands' tensors. Keywords that cannot fit raise `InputError`."""
    name, immediate = instruction.mnemonic, instruction.immediate
    keywords = calls.respelled(name, keywords)
    shown = keywords_of(instruction)
    others = [each for function in calls_of(instruction) for each in calls.keywords_of(function)]
    calls.require_known(name, keywords, [*shown, *others, "immediate"], shown)
    if needed := [each for each in instruction.operands[len(operands) :] if _REQUIRED_OPERAND.fullmatch(each)]:
        raise InputError(
            f"{name}: it needs the operand {needed[0]}; its operands are {', '.join(instruction.operands)}"
        )
    if instruction in _FLAGS:
        return _flag(instruction, operands, words, keywords)
    if (
        immediate is not None
        and len(words) == 1
        and immediate.name not in keywords
        and instruction not in _BETWEEN_CORES
    ):
        keywords[immediate.name] = words[0]
        words = []
    own = {*encoding.own_keywords(instruction), "immediate"}
    is_direct = not words and own.issuperset(keywords) and instruction not in _BETWEEN_CORES
    is_direct &= len(operands) <= len(instruction.operands)
    is_complete = not _left_out(instruction, keywords) and instruction.pipe is not Pipe.S and bool(operands)
    functions = calls_of(instruction)
    if functions and not (is_direct and is_complete):
        fields = [each.name for each in instruction.fields]
        call = calls.best_call(
            functions, calls.Given(operands, words, keywords, usual_arguments(instruction, types), fields)
        )
        if not call.problems and not call.lacking:
            return functools.partial(_through_call, instruction, call)
        if not is_direct:
            problem = call.problems[0] if call.problems else f"it needs the operand {call.lacking[0]}"
            raise InputError(f"{name}: {problem}; see `ascemu isa show {name}`")
    if not is_direct:
        raise InputError(f"{name} takes {', '.join((*instruction.operands, *sorted(own))) or 'nothing'}")
    required = {each for function in functions for each in calls.required_keywords(function)}
    if immediate is not None and immediate.operand is None:
        required.discard(immediate.name)  # a listing leaves out a zero
    elif immediate is not None and not functions:
        required.add(immediate.name)
    if missing := [keyword for keyword in _left_out(instruction, keywords) if keyword in required]:
        raise InputError(f"{name}: it needs {missing[0]}; see `ascemu isa show {name}`")
    return functools.partial(_directly, instruction, _numbers(instruction, keywords))


def _left_out(instruction: Instruction, keywords: Mapping[str, Any]) -> list[str]:
    """The instruction's keywords that are not given, and have no usual value."""
    names = [encoding.keyword_of(each) for each in instruction.fields if _usual(instruction, each) is None]
    names += [instruction.immediate.name] if instruction.immediate else []
    return [name for name in names if name not in keywords]


def _usual(instruction: Instruction, field: Field) -> int | None:
    return 0 if field.name == "masking" else encoding.usual_value(instruction, field.name)


def _numbers(instruction: Instruction, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords with the names among their values resolved."""
    names = {encoding.keyword_of(each): each.names for each in instruction.fields}
    resolved = dict(keywords)
    for keyword, value in keywords.items():
        if isinstance(value, str) and not names.get(keyword):
            raise InputError(f"{instruction.mnemonic}: {keyword} takes a number, not {value!r}")
        if isinstance(value, str):
            resolved[keyword] = names[keyword][encoding.member_named(names[keyword], value, keyword)]
        elif isinstance(value, list):
            resolved[keyword] = tuple(value)
    return resolved


def _flag(instruction: Instruction, operands: Sequence[str], words: Sequence[Any], keywords: dict[str, Any]) -> Work:
    given = dict(zip(("event", "event_id"), words, strict=False)) | keywords
    if operands or len(words) > 2 or "event" not in given:
        raise InputError(f"{instruction.mnemonic} takes an event and an id, as in `{instruction.mnemonic} MTE2_V 0`")
    event = given["event"]
    if not isinstance(event, HardEvent):
        event = HardEvent[encoding.member_named(HardEvent.__members__, str(event), "event")]
    fields = (*EVENT_PIPES[event], given.get("from_queue", 0), 0)
    return lambda _: current().issue(instruction, fields, immediate=checked_event_id(given.get("event_id", 0))) and None


def _through_call(instruction: Instruction, call: calls.Call, tensors: Sequence[Tensor]) -> Any:
    """A call chooses its instruction by its arguments, so it is held to the one that was named."""
    core, results = current(), []
    recording = record(core, lambda: results.append(call(tensors)))
    plans = [core.launch.plans[LAYOUT.unpack(each)[PLAN]] for each in recording.records]
    issued = [plan.form.instruction for plan in plans if plan.accesses and plan.pipe is not Pipe.S]
    if issued and instruction not in issued:
        raise Fault("dtype", f"these operands and keywords make {issued[-1].mnemonic}, not {instruction.mnemonic}")
    return results[0]


def _directly(instruction: Instruction, keywords: Mapping[str, Any], tensors: Sequence[Tensor]) -> Any:
    core = current()
    if instruction is scalar.LOAD and tensors:
        return load_element(tensors[0], 0, bool(keywords.get("cached", True)))
    if instruction is scalar.STORE and tensors:
        return store_element(tensors[0], 0, keywords["value"], bool(keywords.get("cached", True)))
    known = {"saturation": forms.saturation(), "atomic": atomic_mode(core)}
    if encoding.is_masked(instruction):
        known |= _mask_fields(instruction, keywords, [tensor.dtype for tensor in tensors])
    counted = known.get("masking") == Masking.COUNT_FORM
    fields = []
    for field in instruction.fields:
        keyword = encoding.keyword_of(field)
        usual = encoding.usual_value(instruction, field.name, counted)
        if usual is None:
            usual = 1 if keyword in _ONE_OF else max(field.low, 0)
        fields.append(keywords.get(keyword, known.get(field.name, usual)))
    try:
        core.plan(instruction, tuple(fields), *(tensor._type for tensor in tensors))
    except (LookupError, TypeError, ValueError):  # a plan expects the shapes of arguments that its call would pass
        raise Fault(
            "dtype",
            f"{instruction.mnemonic} does not take these operands and lists; its operands are "
            f"{', '.join(instruction.operands) or 'none'}",
        ) from None
    operands = dict(zip("abcde", tensors, strict=False))
    core.issue(instruction, tuple(fields), immediate=_immediate(instruction, keywords, tensors), **operands)
    return None


def _mask_fields(instruction: Instruction, keywords: Mapping[str, Any], types: Sequence[DType]) -> dict[str, Any]:
    """With `masking` the line states the lanes outright. Without, it acts on the mask register as a call would."""
    mask = keywords.get("mask", encoding.lanes_in_repeat(encoding.data_types(instruction, types)))
    if "masking" in keywords:
        low, high = mask if isinstance(mask, tuple) else ((1 << mask) - 1 & U64, (1 << mask) - 1 >> 64)
        by_bits = keywords["masking"] in (Masking.BITS, Masking.BITS_KEPT)
        return {"masking": keywords["masking"], "mask_low": low * by_bits, "mask_high": high * by_bits}
    if "count" in keywords:
        if "mask" in keywords:
            raise Fault("field-range", f"{instruction.mnemonic} takes a count, or a mask with repeats, but not both")
        forms.counted(keywords["count"], UnaryRepeatParams)
        return {"masking": Masking.COUNT_FORM}
    fields = forms.masked(mask, keywords.get("repeat", 1), keywords.get("is_set_mask", True))
    return dict(zip((each.name for each in instruction.fields), fields, strict=False))


def _immediate(instruction: Instruction, keywords: Mapping[str, Any], tensors: Sequence[Tensor]) -> int:
    declared = instruction.immediate
    value = keywords.get(declared.name if declared else "immediate", 0)
    if declared is not None and declared.operand is not None:
        return tensors[declared.operand].dtype.encode(value)
    field = Field(declared.name, declared.high) if declared else Field("immediate", U64)
    if not isinstance(value, numbers.Real):
        raise Fault("dtype", f"{instruction.mnemonic}: {field.name} must be an integer, not {value!r}")
    bits = field.checked(value, instruction.mnemonic)
    return bits - (1 << 64) if bits >> 63 else bits
