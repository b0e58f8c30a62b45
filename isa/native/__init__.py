"""Compiled code: numba functions over raw addresses, built on first use and kept on disk.

Compiled functions take addresses, not arrays, and never allocate or raise. That makes them quick to compile, free to
call through a pointer, and loadable without starting numba's compiler.
"""

from ascemu.isa.native.entry import Entry, entry, function, inline, shared
from ascemu.isa.native.pointers import (
    Pointer,
    Row,
    call,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    memmove,
    memset,
    pointer_to,
    prefetch,
    struct,
    u8,
    u16,
    u32,
    u64,
    widest_vectors,
    word_by_word,
    words,
)

__all__ = [
    "Entry",
    "Pointer",
    "Row",
    "call",
    "entry",
    "f32",
    "f64",
    "function",
    "i8",
    "i16",
    "i32",
    "i64",
    "inline",
    "memmove",
    "memset",
    "pointer_to",
    "prefetch",
    "shared",
    "struct",
    "u8",
    "u16",
    "u32",
    "u64",
    "widest_vectors",
    "word_by_word",
    "words",
]
