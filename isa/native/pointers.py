"""Memory access for compiled code. Nothing here checks bounds: the engine has done that before a loop runs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Pointer = Any  # indexable, in compiled code only
Row = Any  # a NumPy record by reference, in compiled code only

_WORD, _INT = ir.IntType(64), ir.IntType(32)
_BYTES = ir.IntType(8).as_pointer()


@cache
def pointer_to(dtype: Any) -> Callable[[int], Pointer]:
    """`pointer_to(np.float32)(address)[index]` reads or writes an element."""
    pointer = types.CPointer(numba.from_dtype(np.dtype(dtype)))

    @intrinsic
    def view(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(pointer))

        return pointer(types.int64), generate

    return view


i8, i16, i32, i64 = (pointer_to(dtype) for dtype in (np.int8, np.int16, np.int32, np.int64))
u8, u16, u32, u64 = (pointer_to(dtype) for dtype in (np.uint8, np.uint16, np.uint32, np.uint64))
f32, f64 = pointer_to(np.float32), pointer_to(np.float64)


def words(*names: str) -> np.dtype[np.void]:
    """A structured type whose fields are all int64."""
    return np.dtype([(name, np.int64) for name in names])


def struct(dtype: np.dtype[Any]) -> Callable[[int, int], Row]:
    """`struct(dtype)(address, index).field` reads or writes a field of a structured array's element."""
    record, size = numba.from_dtype(dtype), dtype.itemsize

    @intrinsic
    def view(typing_context: Any, address: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            element = builder.add(args[0], builder.mul(args[1], _WORD(size)))
            return builder.inttoptr(element, context.get_value_type(record))

        return record(types.int64, types.int64), generate

    return view


@intrinsic
def _call(typing_context: Any, target: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = builder.inttoptr(args[0], ir.FunctionType(_WORD, [_WORD, _WORD]).as_pointer())
        return builder.call(callee, args[1:])

    return types.int64(types.int64, types.int64, types.int64), generate


@intrinsic
def _memmove(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.raw_memmove(builder, builder.inttoptr(args[0], _BYTES), builder.inttoptr(args[1], _BYTES), args[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def _memset(typing_context: Any, target: Any, value: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(args[0], _BYTES), args[2], builder.trunc(args[1], ir.IntType(8)))

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, *[_INT] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.inttoptr(args[0], _BYTES), _INT(0), _INT(3), _INT(1)])  # read, keep close, data

    return types.void(types.int64), generate


@intrinsic
def _word_by_word(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noimplicitfloat")

    return types.void(), generate


@intrinsic
def _widest_vectors(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own `add` knows no such names

    return types.void(), generate


call: Callable[[int, int, int], int] = _call  # call(entry.address, first, second) runs a two-argument entry
memmove: Callable[[int, int, int], None] = _memmove  # memmove(target, source, size)
memset: Callable[[int, int, int], None] = _memset  # memset(target, byte, size)
prefetch: Callable[[int], None] = _prefetch  # any address will do, even one that leads to no memory
# Keeps vector registers out of the entry that calls it. They only slow short loops, and a wide load of words that have
# just been stored one by one stalls.
word_by_word: Callable[[], None] = _word_by_word
widest_vectors: Callable[[], None] = _widest_vectors  # for the loops of its caller; LLVM would stop at 256 bits
