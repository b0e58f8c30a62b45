"""The 310P's Conv2D: a loop of 3D loads and Mmads over a small feature map and its weights in L1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import DType, as_dtype, float16, float32, int8, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, ceil_div
from ascemu.isa.machine import Space
from ascemu.isa.plan import Field
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.copy_params import BlockMode, DataCopyEnhancedParams, DataCopyParams
from ascemu.lang.core import current, operand_type
from ascemu.lang.cube.copies import copy_cube
from ascemu.lang.cube.load_params import LoadData2DParams, LoadData3DParamsV2
from ascemu.lang.cube.loads import load_data
from ascemu.lang.cube.multiply import mmad
from ascemu.lang.cube.params import MmadParams
from ascemu.lang.cube.state import hand_over, wrong_params
from ascemu.lang.enums import HardEvent, PipeID, TPosition
from ascemu.lang.flags import pipe_barrier
from ascemu.lang.tensor import LocalTensor

_TYPES = ((int32, int8), (float32, float16), (float16, float16))  # dst, sources
_LIMITS = (
    (Field("img_shape", 40, 1), 2),
    (Field("kernel_shape", 5, 1), 2),
    (Field("stride", 4, 1), 2),
    (Field("pad_list", 4), 4),
    (Field("dilation", 4, 1), 2),
)
_MOST_CHANNEL_GROUPS = 4
_OUTPUT_CHANNELS = Field("cout", 128, FRACTAL_ROWS)
_L0_FRACTALS = 128


@api(cpp="LoopMode", task=Task.CUBE)
class LoopMode(IntEnum):
    """The order of Conv2D's loops, which changes no value."""

    MODE_NM = 0
    MODE_MN = 1
    MODE_KM = 2
    MODE_KN = 3


@api(cpp="Conv2dParams", task=Task.CUBE)
@dataclass(slots=True)
class Conv2dParams:
    """Pairs are height, width, and `pad_list` is left, right, top, bottom.

    With `init_y` 1 the result replaces what L0C holds, and with 0 it is added. With `partial_sum`, a result that is
    meant for UB stays in L0C, for the next call to add to.
    """

    img_shape: Sequence[int] = (0, 0)
    kernel_shape: Sequence[int] = (0, 0)
    stride: Sequence[int] = (0, 0)
    cin: int = 0
    cout: int = 0
    pad_list: Sequence[int] = (0, 0, 0, 0)
    dilation: Sequence[int] = (0, 0)
    init_y: int = 0
    partial_sum: bool = False


@api(cpp="Conv2dTilling", task=Task.CUBE, no_ops=("loop_mode",))
@dataclass(slots=True)
class Conv2dTilling:
    """The sizes of the product that a convolution is, and of its tiles in fractals. The spelling is the vendor's."""

    loop_mode: LoopMode = LoopMode.MODE_NM
    c0_size: int = 32
    ho: int = 0
    wo: int = 0
    howo: int = 0
    m_num: int = 0
    n_num: int = 0
    k_num: int = 0
    round_m: int = 0
    round_n: int = 0
    round_k: int = 0
    m_tile_block: int = 0
    k_tile_block: int = 0


def _check(p: Conv2dParams, dtype: DType) -> None:
    if not isinstance(p, Conv2dParams):
        raise wrong_params("Conv2D", p, Conv2dParams)
    for field, length in _LIMITS:
        if len(field.checked(tuple(getattr(p, field.name)), "Conv2D")) != length:
            raise Fault("dtype", f"Conv2D: {field.name} must hold {length} numbers, not {getattr(p, field.name)}")
    width = block_elements(dtype)
    channels = Field("cin", _MOST_CHANNEL_GROUPS * width, width).checked(p.cin, "Conv2D")
    if channels % width or _OUTPUT_CHANNELS.checked(p.cout, "Conv2D") % FRACTAL_ROWS:
        raise Fault(
            "field-range", f"Conv2D: cin {p.cin} must be a multiple of {width}, and cout {p.cout} of {FRACTAL_ROWS}"
        )
    if p.img_shape[1] == p.kernel_shape[1] and p.img_shape[0] > p.kernel_shape[0]:
        raise Fault("field-range", "Conv2D: a map as wide as the filter and higher than it gives undefined results")


@api(cpp="GetConv2dTiling", task=Task.CUBE, template=("dtype",), keywords={"conv2dParams": "params"})
def get_conv2d_tiling(dtype: DType, params: Conv2dParams) -> Conv2dTilling:
    """The tiling that `conv2d` needs for inputs of `dtype`. Every documented limit on `params` is checked."""
    p, dtype = params, as_dtype(dtype)
    _check(p, dtype)
    left, right, top, bottom = p.pad_list
    sides = zip(p.img_shape, (top + bottom, left + right), p.kernel_shape, p.dilation, p.stride, strict=True)
    height, width = ((size + pads - (taps - 1) * gap - 1) // step + 1 for size, pads, taps, gap, step in sides)
    if min(height, width) < 1:
        raise Fault("field-range", f"Conv2D: the dilated filter does not fit in the padded {p.img_shape} map")
    pixels, depth = height * width, p.cin * p.kernel_shape[0] * p.kernel_shape[1]
    bands = ceil_div(pixels, FRACTAL_ROWS)
    blocks = min(depth // block_elements(dtype), _L0_FRACTALS // max(bands, p.cout // FRACTAL_ROWS))
    return Conv2dTilling(
        c0_size=block_elements(dtype),
        ho=height,
        wo=width,
        howo=pixels,
        m_num=pixels,
        n_num=p.cout,
        k_num=depth,
        round_m=bands * FRACTAL_ROWS,
        round_n=p.cout,
        round_k=depth,
        m_tile_block=bands,
        k_tile_block=max(blocks, 1),
    )


@api(
    cpp="Conv2D",
    task=Task.CUBE,
    unit=Unit.CUBE,
    template=("T", "U"),
    keywords={"conv2dParams": "params", "tilling": "tiling"},
)
def conv2d(
    dst: LocalTensor, feature_map: LocalTensor, weight: LocalTensor, params: Conv2dParams, tiling: Conv2dTilling
) -> None:
    """On the 310P, convolve [C1, H, W, C0] by [C1, Kh, Kw, Cout, C0], both in L1, into [Cout/16, Ho×Wo, 16].

    dst is in L0C or UB, and its Ho×Wo is rounded up to 16. The call overwrites L0A and L0B, and for a dst in UB the
    start of L0C. The types, the documented limits, and that `tiling` is that of `params` are checked.
    """
    current().launch.spec.require(Feature.CONV2D, "Conv2D", "Unroll with LoadData3DParamsV2 and call Mmad")
    target, dtype = operand_type(dst, "Conv2D: dst"), operand_type(feature_map, "Conv2D: feature_map").dtype
    if (target.dtype, dtype) not in _TYPES:
        raise Fault("dtype", f"Conv2D takes int8→int32, float16→float32 or float16, not {dtype}→{target.dtype}")
    wanted = get_conv2d_tiling(dtype, params)
    if not isinstance(tiling, Conv2dTilling) or _sizes(tiling) != _sizes(wanted):
        raise Fault("field-range", "Conv2D: the tiling is not that of these parameters; call get_conv2d_tiling")
    to_ub = target.space is Space.UB
    sums = LocalTensor(target.dtype, TPosition.CO1, 0, wanted.round_m * wanted.round_n) if to_ub else dst
    if to_ub:
        hand_over(HardEvent.V_M)
    _accumulate(sums, feature_map, weight, params, wanted)
    if to_ub and not params.partial_sum:
        hand_over(HardEvent.M_V)
        fractals = DataCopyParams(1, wanted.round_m * wanted.round_n // FRACTAL_ROWS**2)
        copy_cube(dst, sums, fractals, DataCopyEnhancedParams(BlockMode.BLOCK_MODE_MATRIX))


def _sizes(tiling: Conv2dTilling) -> tuple[int, ...]:
    return tiling.ho, tiling.wo, tiling.n_num, tiling.k_num, tiling.c0_size


def _accumulate(
    sums: LocalTensor, feature_map: LocalTensor, weight: LocalTensor, p: Conv2dParams, tiling: Conv2dTilling
) -> None:
    dtype, width, strips = feature_map.dtype, tiling.c0_size, p.cout // FRACTAL_ROWS
    left, right = LocalTensor(dtype, TPosition.A2), LocalTensor(dtype, TPosition.B2)
    window = LoadData3DParamsV2(p.pad_list, channel_size=p.cin, m_extension=tiling.howo)
    window.l1_h, window.l1_w = p.img_shape
    window.stride_h, window.stride_w = p.stride
    window.filter_h, window.filter_w = p.kernel_shape
    window.dilation_filter_h, window.dilation_filter_w = p.dilation
    for k in range(0, tiling.k_num, tiling.k_tile_block * width):
        depth = min(tiling.k_tile_block * width, tiling.k_num - k)
        window.k_start_pt, window.k_extension = k, depth
        hand_over(HardEvent.M_MTE1)
        load_data(left, feature_map, window)
        load_data(right, weight, LoadData2DParams(k // width * strips, depth // width * strips, src_stride=1))
        hand_over(HardEvent.MTE1_M)
        pipe_barrier(PipeID.PIPE_M)
        mmad(sums, left, right, MmadParams(tiling.round_m, p.cout, depth, cmatrix_init_val=bool(p.init_y) and k == 0))
