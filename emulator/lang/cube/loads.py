"""Loading L0A and L0B, and filling them or L1."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.img2col import LOAD_3D, WINDOW_FIELDS
from ascemu.isa.instructions.cube.loads import LOAD_2D, LOAD_2D_V2, LOAD_TRANSPOSED, LOAD_TRANSPOSED_V2
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, ceil_div
from ascemu.isa.instructions.cube.tables import FILL
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.plan import Field
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.cube.load_params import (
    FmatrixMode,
    InitConstValueParams,
    IsResetLoad3dConfig,
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData2dTransposeParamsV2,
    LoadData3DParamsV1,
    LoadData3DParamsV2,
    LoadData3DParamsV2Pro,
    LoadDataRepeatParam,
    LoadDataRepeatParamWithStride,
)
from ascemu.lang.cube.state import CubeRegisters, FeatureMap, repeated, written_registers, wrong_params
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import LocalTensor, Tensor

_WINDOW = tuple(field.name for field in WINDOW_FIELDS)
_window_fields = attrgetter(*_WINDOW)
_SET_BOTH = IsResetLoad3dConfig()
_EXT_CONFIG, _FILTER_CONFIG = Field("ext_config", (1 << 64) - 1), Field("filter_config", (1 << 48) - 1)
_V1_FIELDS = (
    Field("c1_index", 4095),
    Field("jump_stride", 127, 1),
    Field("repeat_mode", 1),
    Field("repeat_time", 255, 1),
    *(Field(f"stride_{side}", 63, 1) for side in "wh"),
    *(Field(f"{name}_{side}", 255, 1) for name in ("filter", "dilation_filter") for side in "wh"),
)


@overload
def load_data(dst: LocalTensor, src: Tensor, params: LoadData2DParams) -> None: ...
@overload
def load_data(dst: LocalTensor, src: Tensor, params: LoadData2DParamsV2) -> None: ...
@overload
def load_data(
    dst: LocalTensor, src: LocalTensor, params: LoadData3DParamsV2, config: IsResetLoad3dConfig = _SET_BOTH
) -> None: ...
@overload
def load_data(dst: LocalTensor, src: LocalTensor, params: LoadData3DParamsV2Pro) -> None: ...
@overload
def load_data(
    dst: LocalTensor, src: LocalTensor, params: LoadData3DParamsV1, config: IsResetLoad3dConfig = _SET_BOTH
) -> None: ...
@api(
    cpp="LoadData",
    task=Task.CUBE,
    unit=Unit.CUBE,
    template=("T", "config", "U"),
    keywords={"loadDataParams": "params", "defaultConfig": "config"},
)
def load_data(dst: LocalTensor, src: Tensor, params: Any, config: IsResetLoad3dConfig = _SET_BOTH) -> None:
    """Load fractals into L0A, L0B or L1: as they are (2D), or by unrolling a feature map for convolution (3D).

    The path, the type, each field's range, alignment and bounds are checked, and so is that a 3D load's window lies
    inside the unrolled matrix. Unless `config` says otherwise, a 3D load sets the feature map and padding registers.
    """
    p = params
    if isinstance(p, LoadData2DParams):
        fields = (p.start_index, p.repeat_times, p.src_stride, p.dst_gap, p.addr_mode, p.if_transpose)
        current().issue(LOAD_2D, fields, dst, src)
    elif isinstance(p, LoadData3DParamsV2):
        if config.is_set_f_matrix or config.is_set_padding:
            _set_registers(p, config)
        fields, padding = _window_form(core := current(), src, p)
        core.issue(LOAD_3D, fields, dst, src, immediate=padding)
    elif isinstance(p, LoadData2DParamsV2):
        block = (p.m_start_position, p.k_start_position, p.m_step, p.k_step)
        current().issue(LOAD_2D_V2, (*block, p.src_stride, p.dst_stride, p.if_transpose), dst, src)
    elif isinstance(p, LoadData3DParamsV2Pro):
        _load_window(dst, src, _unpacked(p))
    elif isinstance(p, LoadData3DParamsV1):
        current().launch.spec.require(Feature.LOAD_3D_V1, "LoadData3DParamsV1", "Use LoadData3DParamsV2")
        _set_registers(p, config)
        _load_fractal_by_fractal(dst, src, p)
    else:
        raise wrong_params("LoadData", p, LoadData2DParams, LoadData2DParamsV2, LoadData3DParamsV2)


@api(
    cpp="LoadDataWithStride",
    task=Task.CUBE,
    unit=Unit.CUBE,
    template=("T", "config", "U"),
    keywords={"loadDataParams": "params", "defaultConfig": "config"},
)
def load_data_with_stride(
    dst: LocalTensor, src: LocalTensor, params: LoadData3DParamsV2, config: IsResetLoad3dConfig = _SET_BOTH
) -> None:
    """The 950's 3D load, whose columns of fractals lie as `set_load_data_repeat_with_stride` has said."""
    core = current()
    core.launch.spec.require(Feature.NZ_IN_L0A, "LoadDataWithStride", "Use LoadData")
    if not isinstance(params, LoadData3DParamsV2):
        raise wrong_params("LoadDataWithStride", params, LoadData3DParamsV2)
    stride = core.state(CubeRegisters).load_stride
    if not stride:
        raise Fault("field-range", "LoadDataWithStride needs a dst_stride; call set_load_data_repeat_with_stride")
    _set_registers(params, config)
    _load_window(dst, src, params, stride)


def _set_registers(p: LoadData3DParamsV1 | LoadData3DParamsV2, config: IsResetLoad3dConfig) -> None:
    if config.is_set_f_matrix:
        set_fmatrix(p.l1_h, p.l1_w, p.pad_list)
    if config.is_set_padding:
        set_load_data_padding_value(p.pad_value)


def _feature_map(registers: CubeRegisters, right: bool) -> FeatureMap:
    feature_map = registers.feature_maps[1 if right else 0]
    if feature_map is None:
        side = FmatrixMode(bool(right)).name
        raise Fault(
            "field-range", f"LoadData reads the feature map register {side}, which nothing has set; call set_fmatrix"
        )
    return feature_map


def _window_form(core: Core, src: Tensor, p: LoadData3DParamsV2, dst_stride: int = 0) -> tuple[tuple[Any, ...], int]:
    """A 3D load's fields and its immediate."""
    if p.en_small_k:
        raise Fault("not-modelled", "LoadData: en_small_k is not supported by these chips; leave it false")
    registers = core.state(CubeRegisters)
    fields = _feature_map(registers, p.f_matrix_ctrl) + registers.repeat + _window_fields(p) + (dst_stride,)
    if registers.padding is None:
        return fields, 0
    return fields, repeated(registers.padding, operand_type(src, "LoadData: src").dtype)


def _load_window(dst: LocalTensor, src: Tensor, p: LoadData3DParamsV2, dst_stride: int = 0) -> None:
    fields, padding = _window_form(core := current(), src, p, dst_stride)
    core.issue(LOAD_3D, fields, dst, src, immediate=padding)


def _unpacked(p: LoadData3DParamsV2Pro) -> LoadData3DParamsV2:
    window = _EXT_CONFIG.checked(p.ext_config, "LoadData").to_bytes(8, "little")
    sliding = _FILTER_CONFIG.checked(p.filter_config, "LoadData").to_bytes(6, "little")
    packed = dict(zip(_WINDOW[1:], (*struct.unpack("<4H", window), *sliding), strict=False))
    return LoadData3DParamsV2(
        channel_size=p.channel_size,
        en_transpose=p.en_transpose,
        filter_size_w=p.filter_size_w,
        filter_size_h=p.filter_size_h,
        f_matrix_ctrl=p.f_matrix_ctrl,
        en_small_k=p.en_small_k,
        **packed,
    )


def _first_pixel(p: LoadData3DParamsV1) -> int:
    """The output pixel at which the filter's corner is where `p` says."""
    width, _, (left, right, top, _) = _feature_map(current().state(CubeRegisters), right=False)
    row, off_row = divmod(p.left_top_h + top, p.stride_h)
    column, off_column = divmod(p.left_top_w + left, p.stride_w)
    if off_row or off_column or min(row, column) < 0:
        raise Fault(
            "not-modelled",
            f"LoadData: left_top_h {p.left_top_h} and left_top_w {p.left_top_w} are no whole number of strides from "
            "the padded map's corner",
        )
    pixels_in_row = (width + left + right - (p.filter_w - 1) * p.dilation_filter_w - 1) // p.stride_w + 1
    return row * pixels_in_row + column


def _load_fractal_by_fractal(dst: LocalTensor, src: Tensor, p: LoadData3DParamsV1) -> None:
    """Each repeat of the first form is a window of one fractal in the second."""
    for field in _V1_FIELDS:
        field.checked(getattr(p, field.name), "LoadData")
    if p.c_size:
        raise Fault("not-modelled", "LoadData: c_size 1 is not modelled; use LoadData3DParamsV2 with channel_size 4")
    width, taps = block_elements(operand_type(src, "LoadData: src").dtype), p.filter_h * p.filter_w
    pixel, block = _first_pixel(p), p.c1_index * taps + p.fetch_filter_h * p.filter_w + p.fetch_filter_w
    sliding = {name: getattr(p, name) for name in _WINDOW if hasattr(p, name)}
    for repeat in range(p.repeat_time):
        down, across = (repeat, 0) if p.repeat_mode else (0, repeat)
        window = LoadData3DParamsV2(
            channel_size=ceil_div(block + across + 1, taps) * width,
            k_extension=width,
            m_extension=FRACTAL_ROWS,
            k_start_pt=(block + across) * width,
            m_start_pt=pixel + down * FRACTAL_ROWS,
            **sliding,
        )
        _load_window(dst[repeat * p.jump_stride * FRACTAL_ROWS * width], src, window)


@overload
def load_data_with_transpose(dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams) -> None: ...
@overload
def load_data_with_transpose(dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParamsV2) -> None: ...
@api(
    cpp="LoadDataWithTranspose", task=Task.CUBE, unit=Unit.CUBE, template=("T",), keywords={"loadDataParams": "params"}
)
def load_data_with_transpose(dst: LocalTensor, src: LocalTensor, params: Any) -> None:
    """Load squares from L1 and transpose each: 16×16 for 16 and 32 bits, 32×32 for 8, 64×64 for int4.

    Checked as `load_data` is; fractals that land on each other are an `overlap`. The 950 loads only L0B this way.
    """
    p = params
    if not isinstance(p, LoadData2dTransposeParams | LoadData2dTransposeParamsV2):
        raise wrong_params("LoadDataWithTranspose", p, LoadData2dTransposeParams, LoadData2dTransposeParamsV2)
    fields = (p.start_index, p.repeat_times, p.src_stride, p.dst_gap, p.addr_mode, p.dst_frac_gap)
    if isinstance(p, LoadData2dTransposeParams):
        current().issue(LOAD_TRANSPOSED, fields, dst, src)
    else:
        current().issue(LOAD_TRANSPOSED_V2, (*fields, p.src_frac_gap), dst, src)


@api(cpp="Fill", task=Task.CUBE, unit=Unit.CUBE, template=("T", "U"), cpp_aliases=("InitConstValue",))
def fill(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Fill blocks of L1, L0A or L0B with one value. The type, the fields, alignment and bounds are checked."""
    p = init_const_value_params
    if not isinstance(p, InitConstValueParams):
        raise wrong_params("Fill", p, InitConstValueParams)
    pattern = repeated(p.init_value, operand_type(dst, "Fill: dst").dtype)
    current().issue(FILL, (p.repeat_times, p.block_num, p.dst_gap), dst, immediate=pattern)


init_const_value = fill


@api(cpp="SetFmatrix", task=Task.CUBE, unit=Unit.CUBE)
def set_fmatrix(
    l1_h: int, l1_w: int, pad_list: Sequence[int], fmatrix_mode: FmatrixMode = FmatrixMode.FMATRIX_LEFT
) -> None:
    """Describe the feature map for 3D loads, which check it. `pad_list` is left, right, top, bottom."""
    try:
        left, right, top, bottom = pad_list if type(pad_list) is tuple else [pad_list[n] for n in range(len(pad_list))]
    except (TypeError, ValueError):
        raise Fault("dtype", f"pad_list must be [left, right, top, bottom], not {pad_list!r}") from None
    core = current()
    core.issue(SET_REGISTER)
    core.state(CubeRegisters).feature_maps[bool(fmatrix_mode)] = (l1_w, l1_h, (left, right, top, bottom))


@api(cpp="SetLoadDataPaddingValue", task=Task.CUBE, unit=Unit.CUBE, template=("T",))
def set_load_data_padding_value(pad_value: float) -> None:
    """Set what 3D loads read outside the feature map. The number takes each load's type."""
    bits = float32.encode(pad_value)  # refuses what is no number
    written_registers().padding = pad_value if bits else None


@api(cpp="SetLoadDataRepeat", task=Task.CUBE, unit=Unit.CUBE, keywords={"repeatParams": "param"})
def set_load_data_repeat(param: LoadDataRepeatParam) -> None:
    """Make each later 3D load take several windows, which it lays out as one matrix. The 310P lacks it."""
    current().launch.spec.require(Feature.LOAD_3D_REPEATS, "SetLoadDataRepeat", "Load the windows one by one")
    if not isinstance(param, LoadDataRepeatParam):
        raise wrong_params("SetLoadDataRepeat", param, LoadDataRepeatParam)
    written_registers().repeat = (param.repeat_time, param.repeat_stride, param.repeat_mode)


@api(cpp="SetLoadDataRepeatWithStride", task=Task.CUBE, unit=Unit.CUBE, keywords={"repeatParams": "param"})
def set_load_data_repeat_with_stride(param: LoadDataRepeatParamWithStride) -> None:
    """Set the repeats and the stride of `load_data_with_stride`, on the 950."""
    current().launch.spec.require(Feature.NZ_IN_L0A, "SetLoadDataRepeatWithStride", "Use SetLoadDataRepeat")
    if not isinstance(param, LoadDataRepeatParamWithStride):
        raise wrong_params("SetLoadDataRepeatWithStride", param, LoadDataRepeatParamWithStride)
    registers = written_registers()
    registers.repeat = (param.repeat_time, param.repeat_stride, param.repeat_mode)
    registers.load_stride = param.dst_stride


@api(cpp="SetLoadDataBoundary", task=Task.CUBE, unit=Unit.CUBE, keywords={"boundaryValue": "boundary"})
def set_load_data_boundary(boundary: int) -> None:
    """Only 0, which means no boundary, is modelled. Only A2 and A3 have the call."""
    current().launch.spec.require(Feature.LOAD_BOUNDARY, "SetLoadDataBoundary", "Split the load where it would wrap")
    if whole_number(boundary, "SetLoadDataBoundary: boundary"):
        raise Fault(
            "not-modelled", f"SetLoadDataBoundary({boundary}): 3D loads that wrap around L1 are not modelled; pass 0"
        )
    written_registers()
