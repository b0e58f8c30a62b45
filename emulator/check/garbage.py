"""Which bytes hold garbage: data that was never written, or was computed from such data.

Each on-chip byte has a shadow in which set bits mark garbage. A flag for each page says whether it has any, so that
clean data costs almost nothing to follow. An array in GM gets a shadow, without pages, when garbage first reaches it.
"""

from ascemu.check.layout import NO_GARBAGE, state_at
from ascemu.isa import native
from ascemu.isa.native import i64, memset, u8

PAGE_SHIFT = 8
PAGE_BYTES = 1 << PAGE_SHIFT
CLEAN, TAINT, RECHECK = range(3)  # what a write does to the shadow; RECHECK follows a shadow loop


@native.function
def any_set(address: int, count: int) -> bool:
    found = 0
    for index in range(count >> 3):
        found |= i64(address)[index]
    for index in range(count & ~7, count):
        found |= u8(address)[index]
    return found != 0


@native.function
def is_clean(state_address: int, low: int, high: int) -> bool:
    """Whether no page that holds any of these on-chip bytes has garbage."""
    first, last = low >> PAGE_SHIFT, (high - 1) >> PAGE_SHIFT
    return not any_set(state_at(state_address, 0).tainted_pages + first, last - first + 1)


@native.function
def find_in(state_address: int, operand: int, shadow_base: int, low: int, high: int) -> None:
    """Record the first run of garbage that the instruction reads. `shadow_base` plus an address is its shadow's."""
    state = state_at(state_address, 0)
    if state.garbage_operand == NO_GARBAGE and any_set(shadow_base + low, high - low):
        shadow = u8(shadow_base)
        while shadow[low] == 0:
            low += 1
        end = low
        while end < high and shadow[end]:
            end += 1
        state.garbage_operand, state.garbage_low, state.garbage_high = operand, low, end


@native.function
def find(state_address: int, operand: int, base: int, low: int, high: int) -> None:
    """`find_in` for the on-chip memory at offset `base`."""
    if high - low <= PAGE_BYTES or not is_clean(state_address, base + low, base + high):
        find_in(state_address, operand, state_at(state_address, 0).shadow + base, low, high)


@native.function
def write(state_address: int, effect: int, low: int, high: int) -> None:
    state = state_at(state_address, 0)
    first, last = low >> PAGE_SHIFT, (high - 1) >> PAGE_SHIFT
    if effect != CLEAN:
        memset(state.tainted_pages + first, 1, last - first + 1)
        if effect == TAINT:
            memset(state.shadow + low, 0xFF, high - low)
    elif (
        any_set(state.shadow + low, high - low) if high - low <= PAGE_BYTES else not is_clean(state_address, low, high)
    ):
        memset(state.shadow + low, 0, high - low)
        memset(state.tainted_pages + first, 0, last - first + 1)
        for page in (first, last):
            u8(state.tainted_pages)[page] = any_set(state.shadow + (page << PAGE_SHIFT), PAGE_BYTES)
