"""How an instruction's declaration becomes the types and keywords of its text, and a record becomes a line."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence

from ascemu.assembly.syntax import Address, Statement, Value
from ascemu.errors import InputError, unknown
from ascemu.isa.dtypes import DType, uint8, uint32, uint64
from ascemu.isa.instructions.vector.fields import SATURATE_CAST, U64, Masking
from ascemu.isa.machine import REPEAT_BYTES, Arch, Pipe, Space
from ascemu.isa.plan import Field, Form, Instruction, Plan, SyncWork

# The types of the operands that an instruction's signatures leave open, where they are not those of its data.
_OPERAND_TYPES = {
    **dict.fromkeys(("sel_mask", "shared_tmp_buffer"), uint8),
    **dict.fromkeys(("offset", "src_offset", "dst_offset"), uint32),
    **dict.fromkeys(("scales", "vdeq"), uint64),
}
# Fields that a core's modes supply, with their values on a core that has just started.
FROM_MODES = {"saturation": SATURATE_CAST, "atomic": 0}
# The text says these with `mask`, or does not say them.
_UNSPOKEN = ("mask_low", "mask_high", "lease", "source", "target", "last_holder")
_MASK_KEYWORDS = ("mask", "is_set_mask")
BYPASS_L2 = "bypass_l2"


def is_masked(instruction: Instruction) -> bool:
    return any(each.name == "masking" for each in instruction.fields)


def keyword_of(field: Field) -> str:
    return "repeat" if field.name in ("repeat_times", "repeat_time") else field.name


@functools.cache
def own_keywords(instruction: Instruction) -> tuple[str, ...]:
    """The keywords that say what is in the instruction's record."""
    names = [keyword_of(each) for each in instruction.fields if each.name not in _UNSPOKEN]
    names += _MASK_KEYWORDS if is_masked(instruction) else ()
    return (*names, instruction.immediate.name) if instruction.immediate else tuple(names)


def usual_value(instruction: Instruction, name: str, counted: bool = False) -> int | None:
    """A field's value when the text leaves it out: one repeat, over adjacent blocks. None if it has no such value.

    The count form does not read the strides, and holds zeros in them.
    """
    if name in FROM_MODES or name in ("from_queue", "lease"):
        return FROM_MODES.get(name, 0)
    if not is_masked(instruction):
        return None
    names = [each.name for each in instruction.fields]
    if name == "dst_rep_stride" and name in names and "dst_blk_stride" not in names:
        return 1  # a reduction's results are adjacent
    if name in ("count", "mask_low", "mask_high"):
        return 0
    if name == "repeat_times" or name.endswith("blk_stride"):
        return 0 if counted else 1
    return (0 if counted else 8) if name.endswith("rep_stride") else None


def lanes_in_repeat(types: Sequence[DType]) -> int:
    """The widest operand sets it. A mask has no more than 128 lanes."""
    return REPEAT_BYTES * 8 // max(16, *(dtype.bits for dtype in types))


def data_types(instruction: Instruction, types: Sequence[DType]) -> list[DType]:
    """Those of the operands that are not tables or indices."""
    named = zip(instruction.operands, types, strict=False)
    return [dtype for name, dtype in named if name not in _OPERAND_TYPES] or list(types)


def operand_types(instruction: Instruction, suffixes: Sequence[DType], count: int) -> tuple[DType, ...]:
    """Each operand's type, from a line's suffixes.

    They go destination first, and the last serves for the remaining sources. A single one is the sources' type, and the
    destination's too unless the instruction always gives another, as Mmad and the comparisons do. So that a line means
    the same on every chip, the A2's types decide that.
    """
    if len(suffixes) >= count:
        return tuple(suffixes[:count])
    source = suffixes[-1]
    names = instruction.operands[len(suffixes) : count]
    types = [*suffixes, *(_OPERAND_TYPES.get(name, source) for name in names)]
    typed = range(count) if instruction.typed is None else [index for index in instruction.typed if index < count]
    if len(suffixes) == 1 and instruction.operands[0] == "dst" and 0 not in typed:
        types[0] = uint8
    signatures = instruction.dtypes.get(Arch.V2201) or itertools.chain(*instruction.dtypes.values())
    declared = [each for each in signatures if len(each) == len(typed)]
    if tuple(types[index] for index in typed) not in declared:
        said = [position for position, index in enumerate(typed) if index < len(suffixes)]
        if len(suffixes) == 1:
            said = [position for position, index in enumerate(typed) if index == 1]
        fitting = (each for each in declared if said and all(each[at] is types[typed[at]] for at in said))
        for index, dtype in zip(typed, next(fitting, ()), strict=False):
            types[index] = dtype
    if "bias" in names:
        types[instruction.operands.index("bias")] = types[0]
    return tuple(types)


def suffixes_for(instruction: Instruction, types: tuple[DType, ...]) -> tuple[DType, ...]:
    """The fewest suffixes that give these types."""
    candidates = (types[1:2], *(types[:length] for length in range(1, len(types))))
    return next((each for each in candidates if each and operand_types(instruction, each, len(types)) == types), types)


def member_named(names: Mapping[str, int], word: str, what: str) -> str:
    """The name that `word` is, or ends: `V` is PIPE_V, and `RoundMode.CAST_RINT` is CAST_RINT."""
    wanted = word.replace("::", ".").rpartition(".")[2].upper()
    found = [name for name in names if name.upper() == wanted]
    found = found or [name for name in names if name.upper().endswith(f"_{wanted}")]
    if len(found) != 1:
        raise InputError(unknown(what, word, names))
    return found[0]


def _mask_value(form: Form) -> Value:
    bits = form["mask_high"] << 64 | form["mask_low"]
    return bits.bit_length() if bits and not bits & (bits + 1) else (form["mask_low"], form["mask_high"])


def _field_keywords(form: Form) -> dict[str, Value]:
    instruction, keywords = form.instruction, {}
    masking = form.fields.get("masking")
    if masking in (Masking.BITS, Masking.BITS_KEPT):
        keywords["mask"] = _mask_value(form)
    for field in instruction.fields:
        value = form[field.name]
        usual = usual_value(instruction, field.name, counted=masking == Masking.COUNT_FORM)
        if field.name == "masking":
            usual = masking if masking in (Masking.BITS, Masking.COUNT_FORM) else None
        # The length of the work is always said.
        is_length = field.name == ("count" if masking == Masking.COUNT_FORM else "repeat_times")
        if field.name not in _UNSPOKEN and (value != usual or is_length):
            keywords[keyword_of(field)] = next((name for name, each in field.names.items() if each == value), value)
    return keywords


def _immediate_value(form: Form, bits: int) -> Value | None:
    """None where the line can leave it out."""
    immediate = form.instruction.immediate
    if immediate is None or immediate.operand is None:
        return bits & U64 or None
    if immediate.operand >= len(form.operands) or not form.fields.get("has_pad_value", True):
        return None
    return form.operands[immediate.operand].dtype.decode(bits)


def statement_of(plan: Plan, addresses: Sequence[int], immediate: int) -> Statement:
    """The line for one record."""
    form, instruction = plan.form, plan.form.instruction
    keywords, value = _field_keywords(form), _immediate_value(form, immediate)
    if isinstance(plan.work, SyncWork) and "source" in form.fields:
        pipes = "_".join(Pipe(form[name]).name for name in ("source", "target") if name in form.fields)
        if "target" in form.fields:
            return Statement(instruction.mnemonic, words=(pipes, immediate), keywords=keywords)
        words: tuple[Value, ...] = (pipes,)
    else:
        words = ()
    if value is not None:
        keywords[instruction.immediate.name if instruction.immediate else "immediate"] = value
    if instruction.operands == ("buffer",):  # it tells the checker about a queue, and is not the chip's
        return Statement(instruction.mnemonic, keywords=keywords)
    if any(each.space is Space.GM and (each.read_skips_l2 or each.write_skips_l2) for each in form.operands):
        each = next(each for each in form.operands if each.space is Space.GM)
        if each.write_skips_l2 if each is form.operands[0] else each.read_skips_l2:
            keywords[BYPASS_L2] = True
    types = tuple(each.dtype for each in form.operands)
    operands = tuple(Address(each.space, address) for each, address in zip(form.operands, addresses, strict=False))
    return Statement(instruction.mnemonic, suffixes_for(instruction, types), operands, words, keywords)
