"""From a call's arguments to a row's fields: overloads, keyword spellings, and what a call does to the mask."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.fields import MASKED, Masking
from ascemu.isa.plan import Instruction
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.integers import whole_number
from ascemu.lang.registers import ALL_LANES

T = TypeVar("T")
Fields = tuple[Any, ...]
Mask = Any  # a number of lanes, or the list [low, high] of 64-bit words

# Keywords that pyasc and the C++ API spell in more than one way.
_SYNONYMS = (
    ("repeat_times", "repeat_time", "repeat"),
    ("scalar", "scalar_value", "src1_scalar"),
    ("count", "cal_count"),
    ("src", "src0", "sort_list"),
    ("dst_list", "dst"),
    ("concat", "dst"),
    ("sorted", "src"),
    ("src_list", "src"),
    ("repeat_params", "params", "gather_mask_params", "nchwconv_params", "transpose_params"),
    ("shared_tmp_buffer", "work_local", "tmp"),
    ("src_base", "src_base_addr", "src_base_offset"),
    ("dst_base", "dst_base_addr", "dst_base_offset"),
)
_COUNT_FORM, _BITS, _BITS_KEPT, _COUNTER, _COUNTER_KEPT = map(int, Masking)


@functools.cache
def _spellings(function: Callable[..., Any]) -> dict[str, str]:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {
        other: name for group in _SYNONYMS for name in group if name in names for other in group if other not in names
    }


def bind(api: str, function: Callable[..., T], args: tuple[Any, ...], named: dict[str, Any]) -> T:
    """Call `function` under any spelling of its keywords. Arguments that do not fit it are the kernel's fault."""
    if named:
        spellings = _spellings(function)
        named = {spellings.get(name, name): value for name, value in named.items()}
    try:
        return function(*args, **named)
    except TypeError as error:
        if error.__traceback__ is None or error.__traceback__.tb_next is not None:
            raise
        problem = str(error).partition("() ")[2]
        raise Fault(
            "dtype", f"{api}: the arguments fit none of its forms: it {problem.replace('missing', 'is missing')}"
        ) from None


def perform(api: str, function: Callable[..., T], args: tuple[Any, ...], named: dict[str, Any]) -> T:
    """`bind`, for a function that issues instructions. The kernel's line is looked up once for them all."""
    core = current()
    before = core.pinned_site
    core.pinned_site = core.site()
    try:
        return bind(api, function, args, named)
    finally:
        core.pinned_site = before


def api(function: Callable[..., T]) -> Callable[..., T]:
    """Give an API function `bind`'s spellings and errors."""

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> T:
        return perform(function.__name__, function, args, named)

    return call


def saturation(core: Core) -> int:
    registers = core.registers
    return registers.saturate_float + 2 * registers.saturate_int + 4 * registers.saturate_cast


def contiguous(row: Instruction, extra: int = 0) -> Fields:
    """What follows the count and the saturation in a count form's fields, short of the row's `extra` own."""
    return (_COUNT_FORM, *[0] * (len(row.fields) - 3 - extra))


def counted(core: Core, count: Any, rest: Fields) -> Fields:
    """The fields of a count form, which leaves the mask all ones and in normal mode."""
    registers = core.registers
    registers.mask_low = registers.mask_high = ALL_LANES
    registers.counter_mode = False
    return (count, registers.saturate_float + 2 * registers.saturate_int + 4 * registers.saturate_cast) + rest  # noqa: RUF005


def mask_word(word: Any) -> int:
    word = whole_number(word, "a mask word")
    if not -(1 << 63) <= word <= ALL_LANES:
        raise Fault("field-range", f"a mask word is {word:#x}, but it holds 64 bits; pass the mask as [low, high]")
    return word & ALL_LANES


def load_mask(core: Core, mask: Mask, is_count: bool) -> None:
    """Write the mask register. A number is the first so many lanes, unless it `is_count`."""
    registers = core.registers
    if isinstance(mask, list | tuple | np.ndarray):
        if len(mask) not in (1, 2):
            raise Fault("dtype", f"a bit mask is the list [low, high], not {len(mask)} words")
        registers.mask_low, registers.mask_high = mask_word(mask[0]), mask_word(mask[1]) if len(mask) > 1 else 0
        return
    lanes = mask if type(mask) is int else whole_number(mask, "mask")
    if lanes < 0:
        raise Fault("field-range", f"mask is {lanes}, but a number of lanes cannot be negative")
    bits = mask_word(lanes) if is_count else (1 << min(lanes, 128)) - 1
    registers.mask_low, registers.mask_high = bits & ALL_LANES, bits >> 64


def masked(core: Core, mask: Mask, repeat_times: Any, is_set_mask: bool = True) -> Fields:
    """The fields in `MASKED` of a mask form, which sets the mask for good and leaves the mode alone."""
    registers = core.registers
    if is_set_mask:
        load_mask(core, mask, registers.counter_mode)
    if not registers.counter_mode:
        masking = _BITS if is_set_mask else _BITS_KEPT
        return 0, saturation(core), masking, registers.mask_low, registers.mask_high, repeat_times
    if registers.mask_low > MASKED[0].high:
        raise Fault(
            "field-range",
            f"the mask is in counter mode, where {registers.mask_low:#x} is read as a count of elements; "
            "call set_mask_norm() first, or set a count",
        )
    return registers.mask_low, saturation(core), _COUNTER if is_set_mask else _COUNTER_KEPT, 0, 0, repeat_times


def params_of(given: Any, kind: type[T]) -> T:
    """A parameter object, which may be given as a tuple, as C++ gives it in braces."""
    if isinstance(given, kind):
        return given
    if isinstance(given, tuple | list):
        return bind(kind.__name__, kind, tuple(given), {})
    raise Fault("dtype", f"a {kind.__name__} is needed here, not {type(given).__name__}")


def _mask_form(
    core: Core, kind: type[Any], mask: Mask, repeat_times: Any, repeat_params: Any, is_set_mask: bool = True
) -> Fields:
    strides = (repeat_params if type(repeat_params) is kind else params_of(repeat_params, kind)).strides()
    return masked(core, mask, repeat_times, is_set_mask) + strides


def is_mask_form(args: tuple[Any, ...], named: dict[str, Any]) -> bool:
    """`args` start at the count or mask. A count is followed by one flag at most."""
    return len(args) > 2 or "mask" in named or any(name in named for name in _SYNONYMS[0]) or "repeat_params" in named


def either_form(
    core: Core,
    row: Instruction,
    kind: type[Any],
    count: Any,
    rest: tuple[Any, ...],
    named: dict[str, Any],
    extra: int = 0,
) -> Fields:
    """The fields for `(count)` or `(mask, repeat_times, repeat_params)`, each with an optional `is_set_mask`."""
    args = rest if count is None else (count, *rest)
    if is_mask_form(args, named):
        return bind(row.name, _mask_form, (core, kind, *args), named)
    return bind(row.name, count_form, (core, row, extra, *args), named)


def count_form(core: Core, row: Instruction, extra: int, count: Any, is_set_mask: bool = True) -> Fields:
    """Without `is_set_mask`, the scalar-operand calls run one contiguous repeat under the mask as it stands."""
    if is_set_mask or row.operands != ("dst", "src"):
        return counted(core, count, contiguous(row, extra))
    return (*masked(core, 0, 1, False), 1, 1, 8, 8)


def scalar_bits(row: Instruction, tensor: Any, scalar: Any, named: dict[str, Any]) -> int:
    """The scalar, rounded to the tensor's dtype. It is taken out of `named` if it came under its C++ name."""
    if scalar is None:
        scalar = named.pop("scalar_value", None)
    place = getattr(tensor, "_type", None) or operand_type(tensor, f"{row.name}: each tensor")
    return place.dtype.encode(scalar)
