"""The record: what a front end emits for each instruction, and the frame in which a loop receives it.

A record is eight signed 64-bit words: the number of its plan, its source site, five operand references and an
immediate. A reference holds the number of the allocation that the operand came from and a byte address, so that
adding a byte offset to it gives a view of the same allocation.
"""

import struct

from ascemu.isa import native
from ascemu.isa.native import i64

OPERANDS = 5
WORDS = 8
PLAN, SITE, OPERAND, IMMEDIATE = 0, 1, 2, 7
LAYOUT = struct.Struct(f"{WORDS}q")


def layout_for(operands: int) -> struct.Struct:
    """`LAYOUT` without the absent operands. On a 64-bit machine "n" is "q", and much quicker to pack."""
    return struct.Struct(f"{OPERAND + operands}n{8 * (OPERANDS - operands)}xn")


REGION_SHIFT = 46
# The bias keeps a view that starts before address 0 inside its own region number, so that it can be reported.
ADDRESS_BIAS = 1 << 45
ADDRESS_MASK = (1 << REGION_SHIFT) - 1


def reference(region: int, address: int) -> int:
    return (region << REGION_SHIFT) + ADDRESS_BIAS + address


@native.shared
def region_of(ref: int) -> int:
    return ref >> REGION_SHIFT


@native.shared
def address_of(ref: int) -> int:
    return (ref & ADDRESS_MASK) - ADDRESS_BIAS


# How an access touches its bytes. JUNK writes unspecified contents; ATOMIC is a read-modify-write that commutes.
READ, WRITE, JUNK, ATOMIC = 0, 1, 2, 3

# One strided access as compiled code reads it: `length` bytes at offset + i*stride0 + j*stride1 + k*stride2.
ACCESS = native.words("operand", "mode", "offset", "length", "n0", "stride0", "n1", "stride1", "n2", "stride2")
access_at = native.struct(ACCESS)

# A loop is `loop(params, frame) -> 0`: two addresses of int64 words. The frame's words are these.
POINTER = 0  # + operand: the operand's host address. In a shadow call, that of its shadow bytes.
SCALAR = 5  # the record's immediate
REGISTERS = 6  # the address of this core's REGISTER_BYTES of data registers, such as the compare mask
SCRATCH = 7  # the address of SCRATCH_BYTES, 64-byte aligned, that any loop may overwrite
DATA = 8  # + operand: the operand's real bytes, also in a shadow call
ROOM = 13  # + operand: bytes from the operand to the end of its allocation
BEHIND = 18  # + operand: bytes from the start of its allocation to the operand
TOUCHED = 23  # the address of the ACCESS rows that `touch` fills
TOUCHED_COUNT = 24
REGISTER_SHADOW = 25  # in a shadow call, the address of the data registers' shadow bytes
FRAME_WORDS = 26

REGISTER_BYTES = 512
SCRATCH_BYTES = 4 << 20
MAX_TOUCHED = 1 << 17

# What a loop returns. BROKEN + n says that the data break its plan's nth precondition, at the last access that it
# declared with `touch`.
DONE, OUT_OF_BOUNDS, MISALIGNED, BROKEN = 0, 1, 2, 3


@native.function
def touch(frame: int, operand: int, mode: int, offset: int, length: int) -> bool:
    """Declare an access that depends on data, before making it. On False the loop must return OUT_OF_BOUNDS.

    A loop that finds the offset misaligned calls this and then returns MISALIGNED.
    """
    words = i64(frame)
    count = words[TOUCHED_COUNT]
    inside = offset >= -words[BEHIND + operand] and offset + length <= words[ROOM + operand]
    if inside and count > 0:
        last = access_at(words[TOUCHED], count - 1)
        if last.operand == operand and last.mode == mode and last.offset + last.length == offset:
            last.length += length
            return True
    row = access_at(words[TOUCHED], min(count, MAX_TOUCHED - 1))
    row.operand, row.mode, row.offset, row.length = operand, mode, offset, length
    row.n0 = row.n1 = row.n2 = 1
    row.stride0 = row.stride1 = row.stride2 = 0
    words[TOUCHED_COUNT] = min(count + 1, MAX_TOUCHED)
    return inside
