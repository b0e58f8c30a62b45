"""Loading L0A and L0B, and filling them or L1."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from ascemu.isa.dtypes import float32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.img2col import LOAD_3D, WINDOW_FIELDS
from ascemu.isa.instructions.cube.loads import LOAD_2D, LOAD_TRANSPOSED
from ascemu.isa.instructions.cube.tables import FILL
from ascemu.isa.plan import Field
from ascemu.lang.core import current, operand_type
from ascemu.lang.cube.params import (
    FmatrixMode,
    InitConstValueParams,
    IsResetLoad3dConfig,
    LoadData2DParams,
    LoadData2dTransposeParams,
    LoadData3DParamsV2,
    LoadData3DParamsV2Pro,
    LoadDataRepeatParam,
)
from ascemu.lang.cube.state import CubeRegisters, repeated, written_registers, wrong_params
from ascemu.lang.integers import whole_number
from ascemu.lang.tensor import LocalTensor, Tensor

__all__ = [
    "fill",
    "init_const_value",
    "load_data",
    "load_data_with_transpose",
    "set_fmatrix",
    "set_load_data_boundary",
    "set_load_data_padding_value",
    "set_load_data_repeat",
]

_WINDOW = tuple(field.name for field in WINDOW_FIELDS)
_window_fields = attrgetter(*_WINDOW)
_SET_BOTH = IsResetLoad3dConfig()
_EXT_CONFIG, _FILTER_CONFIG = Field("ext_config", (1 << 64) - 1), Field("filter_config", (1 << 48) - 1)


def load_data(
    dst: LocalTensor,
    src: Tensor,
    params: LoadData2DParams | LoadData3DParamsV2 | LoadData3DParamsV2Pro,
    config: IsResetLoad3dConfig = _SET_BOTH,
) -> None:
    """Load fractals into L0A or L0B: as they are (2D), or by unrolling a feature map for convolution (3D)."""
    p = params
    if isinstance(p, LoadData2DParams):
        fields = (p.start_index, p.repeat_times, p.src_stride, p.dst_gap, p.addr_mode, p.if_transpose)
        current().issue(LOAD_2D, fields, dst, src)
        return
    if isinstance(p, LoadData3DParamsV2Pro):
        p = _unpacked(p)
    elif not isinstance(p, LoadData3DParamsV2):
        raise wrong_params("LoadData", p, LoadData2DParams, LoadData3DParamsV2, LoadData3DParamsV2Pro)
    else:
        if config.is_set_f_matrix:
            set_fmatrix(p.l1_h, p.l1_w, p.pad_list)
        if config.is_set_padding:
            set_load_data_padding_value(p.pad_value)
    if p.en_small_k:
        raise Fault("not-modelled", "LoadData: en_small_k is not supported by these chips; leave it false")
    core = current()
    registers = core.state(CubeRegisters)
    feature_map = registers.feature_maps[1 if p.f_matrix_ctrl else 0]
    if feature_map is None:
        side = FmatrixMode(bool(p.f_matrix_ctrl)).name
        raise Fault(
            "field-range", f"LoadData reads the feature map register {side}, which nothing has set; call set_fmatrix"
        )
    padding = 0 if registers.padding is None else repeated(registers.padding, operand_type(src, "LoadData: src").dtype)
    core.issue(LOAD_3D, feature_map + registers.repeat + _window_fields(p), dst, src, immediate=padding)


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


def load_data_with_transpose(dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams) -> None:
    """Load squares from L1 and transpose each: 16×16 for 16 and 32 bits, 32×32 for 8, 64×64 for int4."""
    p = params
    if not isinstance(p, LoadData2dTransposeParams):
        raise wrong_params("LoadDataWithTranspose", p, LoadData2dTransposeParams)
    fields = (p.start_index, p.repeat_times, p.src_stride, p.dst_gap, p.addr_mode, p.dst_frac_gap)
    current().issue(LOAD_TRANSPOSED, fields, dst, src)


def fill(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Fill blocks of L1, L0A or L0B with one value."""
    p = init_const_value_params
    if not isinstance(p, InitConstValueParams):
        raise wrong_params("Fill", p, InitConstValueParams)
    pattern = repeated(p.init_value, operand_type(dst, "Fill: dst").dtype)
    current().issue(FILL, (p.repeat_times, p.block_num, p.dst_gap), dst, immediate=pattern)


init_const_value = fill


def set_fmatrix(
    l1_h: int, l1_w: int, pad_list: Sequence[int], fmatrix_mode: FmatrixMode = FmatrixMode.FMATRIX_LEFT
) -> None:
    """Describe the feature map for 3D loads. `pad_list` is left, right, top, bottom."""
    try:
        left, right, top, bottom = (pad_list[side] for side in range(len(pad_list)))
    except (TypeError, ValueError):
        raise Fault("dtype", f"pad_list must be [left, right, top, bottom], not {pad_list!r}") from None
    written_registers().feature_maps[bool(fmatrix_mode)] = (l1_w, l1_h, (left, right, top, bottom))


def set_load_data_padding_value(pad_value: Any) -> None:
    """Set what 3D loads read outside the feature map. The number takes each load's type."""
    bits = float32.encode(pad_value)  # refuses what is no number
    written_registers().padding = pad_value if bits else None


def set_load_data_repeat(param: LoadDataRepeatParam) -> None:
    """Make each later 3D load take several windows, which it lays out as one matrix."""
    if not isinstance(param, LoadDataRepeatParam):
        raise wrong_params("SetLoadDataRepeat", param, LoadDataRepeatParam)
    written_registers().repeat = (param.repeat_time, param.repeat_stride, param.repeat_mode)


def set_load_data_boundary(boundary: int) -> None:
    """Only 0, which means no boundary, is modelled."""
    if whole_number(boundary, "SetLoadDataBoundary: boundary"):
        raise Fault(
            "not-modelled", f"SetLoadDataBoundary({boundary}): 3D loads that wrap around L1 are not modelled; pass 0"
        )
    written_registers()
