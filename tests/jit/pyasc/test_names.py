import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.jit.rewrite.kernels import on_core


def test_an_array_converts_what_it_stores():
    @asc.jit
    def arrays():
        bytes_, halves = asc.array(asc.int8, [1, 200, 2.9]), asc.array(asc.half, 2, fill_value=0.1)
        bytes_[0] += 127
        return list(bytes_), halves[1], asc.ShapeInfo(bytes_).shape(2)

    assert on_core(arrays) == (([-128, -56, 2], float(np.float16(0.1)), 2), [])


def test_reading_an_unset_element_warns():
    assert [each.code for each in on_core(lambda: asc.array(asc.int32, 2)[1])[1]] == ["uninitialized"]


def test_properties_are_those_of_the_chip():
    names = asc.DEFAULT_C0_SIZE, asc.ONE_BLK_SIZE, asc.TOTAL_L0C_SIZE
    assert on_core(lambda: [asc.property(each) for each in names])[0] == [32, 32, 128 * 1024]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (lambda: asc.array(asc.int32, [1, 2])[2], "out-of-bounds"),
        (lambda: asc.array(asc.int32, [1, 2])[-1], "out-of-bounds"),
        (lambda: asc.array(asc.int32, 0), "field-range"),
        (lambda: asc.range(0, 4, 0), "field-range"),
        (lambda: asc.range(2.5), "dtype"),
        (lambda: asc.LocalTensorAuto(asc.float32, (1024, 1024)), "capacity"),
        (lambda: asc.inline("int x = 0;"), "not-modelled"),
        (lambda: asc.data_coppy, "not-modelled"),
        (lambda: asc.AippInputFormat.RGB888_U8, "not-modelled"),
        (lambda: asc.DataType("int3"), "dtype"),
        (lambda: asc.get_hccl_context(0), "not-modelled"),
    ],
)
def test_misuse_is_diagnosed_at_its_line(body, code):
    with pytest.raises(ascemu.KernelError) as caught:
        asc.jit(body)[1]()
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.code, diagnostic.locations[0].line) == (code, body.__code__.co_firstlineno)


def test_a_type_can_be_named():
    assert (asc.DataType("int32"), asc.DataType("float16").bitwidth) == (asc.int32, 16)


def test_a_misspelt_name_is_still_an_attribute_error():
    assert not hasattr(asc, "data_coppy")


def test_auto_tensors_are_keyed_by_call_site():
    @asc.jit
    def address():
        return asc.LocalTensorAuto(asc.float32, (2, 8)).get_phy_addr()

    @asc.jit
    def sites():
        found = []
        for _ in range(3):
            found.append(address())
        for _ in asc.static_range(2):
            found.append(address())
        found += [asc.LocalTensorAuto(asc.int8, 64).get_phy_addr() for _ in range(2)]
        pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(buffer, 64)
        return [*found, buffer.get(asc.int8).get_phy_addr(), address()]

    assert on_core(sites)[0] == [0, 0, 0, 64, 128, 192, 256, 320, 384]
