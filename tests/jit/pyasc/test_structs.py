import ctypes
import pickle

import pytest

from ascemu import asc


class Inner(asc.Struct):
    flag = asc.Field(asc.int8, default=1)
    scale = asc.Field(asc.float32, default=0.1)


class Outer(asc.Struct):
    tag = asc.Field(asc.uint8, default=7)
    length = asc.Field(asc.int64)
    inner = asc.StructField(Inner)
    tail = asc.Field(asc.int16, default=-2)


@pytest.mark.parametrize("pack", [1, 2, 4, 8])
def test_the_layout_is_that_of_c(pack):
    class Ours(asc.Struct, pack=pack):
        a = asc.Field(asc.int8)
        b = asc.Field(asc.float64)
        c = asc.StructField(Inner)
        d = asc.Field(asc.uint16)

    class CInner(ctypes.Structure):
        _fields_ = (("flag", ctypes.c_int8), ("scale", ctypes.c_float))

    class Theirs(ctypes.Structure):
        _layout_, _pack_ = "ms", pack
        _fields_ = (("a", ctypes.c_int8), ("b", ctypes.c_double), ("c", CInner), ("d", ctypes.c_uint16))

    expected = bytes(Theirs(-3, 2.5, CInner(1, 0.1), 65535))
    ours = Ours(a=-3, b=2.5, d=-1)
    assert ours.pack() == expected
    assert Ours.unpack(expected) == ours


def test_fields_hold_what_their_type_holds():
    outer = Outer(length=1 << 40)
    assert (outer.tag, outer.length, outer.inner.scale) == (7, 1 << 40, ctypes.c_float(0.1).value)
    assert type(outer.length) is int
    assert pickle.loads(pickle.dumps(outer)) == outer


def test_nested_structs_are_copies():
    inner = Inner()
    first, second = Outer(length=1, inner=inner), Outer(length=1)
    first.inner.flag = second.inner.flag = 5
    assert (inner.flag, Outer(length=1).inner.flag, first.inner.flag) == (1, 1, 5)


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({}, TypeError, "Outer.length has no default"),
        ({"length": 1, "lenght": 2}, TypeError, "no field 'lenght'"),
        ({"length": 1.5}, TypeError, "round 1.5"),
        ({"length": "1"}, TypeError, "cannot hold '1'"),
        ({"length": 1, "tag": 300}, ValueError, "300 wraps to 44"),
        ({"length": 1, "inner": 3}, TypeError, "Outer.inner is a Inner"),
    ],
)
def test_bad_fields_are_named(fields, error, message):
    with pytest.raises(error, match=message):
        Outer(**fields)
