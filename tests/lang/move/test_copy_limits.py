"""Each documented limit of each copy, and operands chosen at random."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascemu
from ascemu import asc
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.move.fractal import ND_TO_NZ, NZ_TO_ND
from ascemu.isa.instructions.move.padded import PAD_IN, PAD_OUT
from ascemu.isa.instructions.move.plain import MOVE, MOVE_BURSTS
from ascemu.isa.machine import Arch
from tests.lang.move.harness import UNTIMED, decode

PADDED = {"block_count": (0, 4095), "block_len": (0, 2097151)}
GAPS = {"src_stride": (0, 2**32 - 1), "dst_stride": (0, 2**32 - 1)}
LIMITS = [
    (MOVE, "GM>UB", Arch.V2201, asc.uint8, {"count": (0, 65536 * 32 - 1)}),
    (MOVE_BURSTS, "GM>UB", Arch.V2201, asc.half, {"block_count": (0, 4095), "block_len": (0, 65535)}),
    (MOVE_BURSTS, "UB>GM", Arch.V2201, asc.half, {"src_stride": (0, 65535), "dst_stride": (0, 65535)}),
    (PAD_IN, "GM>UB", Arch.V2201, asc.uint8, {**PADDED, **GAPS, "left_padding": (0, 32), "right_padding": (0, 32)}),
    (PAD_IN, "GM>UB", Arch.V2201, asc.float32, {"left_padding": (0, 8), "right_padding": (0, 8)}),
    (PAD_IN, "GM>UB", Arch.V3510, asc.uint8, {"src_stride": (0, 2**40 - 1), "dst_stride": (0, 65535)}),
    (PAD_OUT, "UB>GM", Arch.V2201, asc.uint8, {**PADDED, **GAPS}),
    (PAD_OUT, "UB>GM", Arch.V3510, asc.uint8, {"src_stride": (0, 65535), "dst_stride": (0, 2**40 - 1)}),
    (ND_TO_NZ, "GM>L1", Arch.V2201, asc.half, {"nd_num": (0, 4095), "n_value": (0, 16384), "d_value": (0, 65535)}),
    (ND_TO_NZ, "GM>L1", Arch.V2201, asc.half, {"src_nd_matrix_stride": (0, 65535), "src_d_value": (1, 65535)}),
    (ND_TO_NZ, "GM>L1", Arch.V2201, asc.half, {"dst_nz_c0_stride": (1, 16384), "dst_nz_n_stride": (1, 16384)}),
    (ND_TO_NZ, "GM>UB", Arch.V2201, asc.half, {"dst_nz_matrix_stride": (0, 65535)}),
    (NZ_TO_ND, "UB>GM", Arch.V2201, asc.half, {"nd_num": (0, 4095), "n_value": (1, 8192), "d_value": (16, 8192)}),
    (NZ_TO_ND, "UB>GM", Arch.V2201, asc.half, {"src_nd_matrix_stride": (1, 512), "src_n_stride": (0, 4096)}),
    (NZ_TO_ND, "UB>GM", Arch.V2201, asc.half, {"dst_d_stride": (1, 65535), "dst_nd_matrix_stride": (1, 65535)}),
]
CASES = [
    pytest.param(*case, field, *bounds, id=f"{case[0].mnemonic}-{case[2].value}-{case[3]}-{field}")
    for *case, fields in LIMITS
    for field, bounds in fields.items()
]


@pytest.mark.parametrize(("row", "path", "arch", "dtype", "field", "low", "high"), CASES)
def test_a_field_is_taken_at_its_limits_and_refused_one_past(row, path, arch, dtype, field, low, high):
    for value in (low, high):
        assert decode(row, path, {"d_value": 16, field: value}, dtype, arch).form[field] == value
    for value in (low - 1, high + 1):
        with pytest.raises(Fault, match=f"field-range: .*{value}"):
            decode(row, path, {"d_value": 16, field: value}, dtype, arch)


number = st.one_of(
    st.integers(0, 4),
    st.integers(0, 4),
    st.sampled_from([-1, 16, 32, 64, 4095, 65535, 2**32 - 1, 2**64, 1.5, None, "1"]),
)
axes = st.lists(st.builds(asc.SliceInfo, *[number] * 5), max_size=2)
calls = st.one_of(
    st.tuples(st.just(asc.data_copy), number),
    st.tuples(st.just(asc.data_copy), st.builds(asc.DataCopyParams, *[number] * 4)),
    st.tuples(st.just(asc.data_copy), st.builds(asc.Nd2NzParams, *[number] * 8)),
    st.tuples(st.just(asc.data_copy), st.builds(asc.Nz2NdParamsFull, *[number] * 7)),
    st.tuples(st.just(asc.data_copy), axes, axes, number),
    st.tuples(st.just(asc.data_copy_pad), st.builds(asc.DataCopyExtParams, *[number] * 4)),
    st.tuples(
        st.just(asc.data_copy_pad),
        st.builds(asc.DataCopyExtParams, *[number] * 4),
        st.builds(asc.DataCopyPadExtParams, st.booleans(), number, number, number),
    ),
)
side = st.tuples(st.sampled_from(["GM", "GM", "VECIN", "VECIN", "A1", None]), st.sampled_from([0, 0, 1, 32, 500, -32]))


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1)
def copy_anything(memory, dtype, sides, call):
    def tensor(place, offset):
        if place is None:
            return offset
        if place != "GM":
            return asc.LocalTensor(dtype, asc.TPosition[place], 1024, 512)[offset]
        whole = asc.GlobalTensor(dtype)
        whole.set_global_buffer(memory)
        return whole[offset]

    call[0](*[tensor(*each) for each in sides], *call[1:])


@settings(max_examples=500)
@given(st.sampled_from([asc.uint8, asc.half, asc.int64, asc.int4]), st.tuples(side, side), calls)
def test_random_operands_give_a_result_or_a_diagnostic_and_stay_inside_the_array(dtype, sides, call):
    guarded = np.full(3 * 1024, 7, np.uint8)
    with UNTIMED, contextlib.suppress(ascemu.KernelError):
        copy_anything[1](guarded[1024:2048], dtype, sides, call)
    assert (guarded[:1024] == 7).all()
    assert (guarded[2048:] == 7).all()
