"""What the vector calls share: their count and mask forms, and what each does to the mask register.

A count form works on the first `count` elements, and leaves the mask all ones and in normal mode. A mask form sets the
mask for good, leaves the mode alone, and steps by its strides. Either becomes the fields that every masked instruction
starts with: those of `fields.MASKED`, and then the strides.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import MASKED, Masking
from ascemu.isa.plan import Instruction
from ascemu.lang.api import Api, Task, Unit, api
from ascemu.lang.core import current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.registers import ALL_LANES
from ascemu.lang.vector.params import BinaryRepeatParams, BrcbRepeatParams, CopyRepeatParams, UnaryRepeatParams

T = TypeVar("T")
Fields = tuple[Any, ...]
Mask = int | Sequence[int]  # a number of lanes, or the list [low, high] of 64-bit words
Scalar = float | np.generic

# The usual lists of C++ template parameters.
ONE_TYPE = ("T",)
TWO_TYPES = ("T", "U")
ONE_TYPE_MASKED = ("T", "is_set_mask")
TWO_TYPES_MASKED = ("T", "U", "is_set_mask")

_COUNT_FORM, _BITS, _BITS_KEPT, _COUNTER, _COUNTER_KEPT = map(int, Masking)
_MASK_FORM = {"mask", "repeat_times", "repeat_params"}
# What follows the count and the saturation in a count form's fields. Its mask, repeats and strides are unused.
_UNUSED: dict[type, Fields] = {
    kind: (_COUNT_FORM, 0, 0, 0, *[0] * len(kind().strides()))
    for kind in (BinaryRepeatParams, UnaryRepeatParams, CopyRepeatParams, BrcbRepeatParams)
}
_MOST_LANES = 128
_FIRST_LANES = [divmod((1 << count) - 1, 1 << 64)[::-1] for count in range(_MOST_LANES + 1)]  # as low and high words


def vector_call(cpp: str, task: Task, template: tuple[str, ...] = ONE_TYPE, **more: Any) -> Api:
    """Declare a call of the vector unit."""
    return api(cpp, task, Unit.VECTOR, template, **more)


def lanewise(cpp: str, template: tuple[str, ...] = ONE_TYPE_MASKED, **more: Any) -> Api:
    """Declare a call of vector arithmetic."""
    return vector_call(cpp, Task.ARITHMETIC, template, **more)


def saturation() -> int:
    """The saturation flags, as an instruction's field."""
    return current().registers.saturation


def counted(count: int, strides: type) -> Fields:
    """The fields of a count form, for an instruction whose mask form takes the structure `strides`."""
    registers = current().registers
    registers.mask_low = registers.mask_high = ALL_LANES
    registers.counter_mode = False
    return (count, registers.saturation) + _UNUSED[strides]


def _mask_word(word: Any) -> int:
    word = whole_number(word, "a mask word")
    if not -(1 << 63) <= word <= ALL_LANES:
        raise Fault("field-range", f"a mask word is {word:#x}, but it holds 64 bits; pass the mask as [low, high]")
    return word & ALL_LANES


def mask_words(mask: Mask, is_count: bool = False) -> tuple[int, int]:
    """The mask register's low and high words. A number is the first so many lanes, unless it `is_count`."""
    if type(mask) is not int and isinstance(mask, list | tuple | np.ndarray):
        if len(mask) not in (1, 2):
            raise Fault("dtype", f"a bit mask is the list [low, high], not {len(mask)} words")
        return _mask_word(mask[0]), _mask_word(mask[1]) if len(mask) > 1 else 0
    number = mask if type(mask) is int else whole_number(mask, "mask")
    if number < 0:
        raise Fault("field-range", f"mask is {number}, but a number of lanes cannot be negative")
    bits = _mask_word(number) if is_count else (1 << min(number, _MOST_LANES)) - 1
    return bits & ALL_LANES, bits >> 64


def masked(mask: Mask, repeat_times: int, is_set_mask: bool = True) -> Fields:
    """The fields of a mask form, short of its strides."""
    registers = current().registers
    if is_set_mask:
        if type(mask) is int and 0 <= mask <= _MOST_LANES and not registers.counter_mode:  # by far the commonest
            low, high = registers.mask_low, registers.mask_high = _FIRST_LANES[mask]
            return 0, registers.saturation, _BITS, low, high, repeat_times
        registers.mask_low, registers.mask_high = mask_words(mask, registers.counter_mode)
    if not registers.counter_mode:
        masking = _BITS if is_set_mask else _BITS_KEPT
        return 0, saturation(), masking, registers.mask_low, registers.mask_high, repeat_times
    if registers.mask_low > MASKED[0].high:
        raise Fault(
            "field-range",
            f"the mask is in counter mode, where {registers.mask_low:#x} is read as a count of elements; "
            "call set_mask_norm() first, or set a count",
        )
    return registers.mask_low, saturation(), _COUNTER if is_set_mask else _COUNTER_KEPT, 0, 0, repeat_times


def params_of(given: Any, kind: type[T]) -> T:
    """A parameter structure, which may be given as a tuple, as C++ gives it in braces."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, tuple | list):
        raise Fault("dtype", f"a {kind.__name__} is needed here, not {type(given).__name__}")
    try:
        return kind(*given)
    except TypeError:
        raise Fault("dtype", f"{tuple(given)} are not the fields of a {kind.__name__}") from None


def strided(kind: type[Any], mask: Mask, repeat_times: int, repeat_params: Any, is_set_mask: bool = True) -> Fields:
    """The fields of a mask form whose strides are in a structure of this kind."""
    strides = repeat_params if type(repeat_params) is kind else params_of(repeat_params, kind)
    return masked(mask, repeat_times, is_set_mask) + strides.strides()


def bound_lanes(given: Mapping[str, Any], kind: type[Any], count_keeps_mask: bool = False) -> Fields:
    """The fields for a call's bound arguments, in either form.

    With `count_keeps_mask`, a count form that is told not to set the mask runs one contiguous repeat under the mask as
    it stands. That is what the calls with a scalar do, except on the 950.
    """
    is_set_mask = given.get("is_set_mask", True)
    if "count" not in given:
        return strided(kind, given["mask"], given["repeat_times"], given["repeat_params"], is_set_mask)
    if count_keeps_mask and not is_set_mask and not current().launch.spec.has(Feature.COUNT_FORMS_IN_HARDWARE):
        return strided(kind, 0, 1, kind(), is_set_mask=False)
    return counted(given["count"], kind)


def lanes(
    call: Callable[..., Any], kind: type[Any], args: Fields, named: dict[str, Any], count_keeps_mask: bool = False
) -> Fields:
    """The fields for what follows a call's operands: `count`, or `mask, repeat_times, repeat_params`."""
    if not named:
        if len(args) == 1:
            return counted(args[0], kind)
        if len(args) == 3:
            mask, repeat_times, params = args
            return masked(mask, repeat_times) + params.strides() if type(params) is kind else strided(kind, *args)
    elif len(named) == 1:
        if not args and "count" in named:
            return counted(named["count"], kind)
        if len(args) == 3 and "is_set_mask" in named:
            return strided(kind, *args, **named)
    elif not args and named.keys() == _MASK_FORM:  # as pyasc programs write it
        return strided(kind, **named)
    return bound_lanes(bind(call, args, named, skip=call.__code__.co_argcount), kind, count_keeps_mask)


def scalar_lanes(call: Callable[..., Any], args: Fields, named: dict[str, Any]) -> Fields:
    """`lanes` for a call on a tensor and a scalar."""
    if len(args) == 1 and not named:
        return counted(args[0], UnaryRepeatParams)
    return lanes(call, UnaryRepeatParams, args, named, count_keeps_mask=True)


def scalar_bits(instruction: Instruction, tensor: Any, scalar: Scalar) -> int:
    """The scalar, rounded to the tensor's dtype."""
    kind = getattr(tensor, "_type", None) or operand_type(tensor, f"{instruction.name}: each tensor")
    return kind.dtype.encode(scalar)
