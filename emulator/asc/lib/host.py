"""pyasc's `asc.lib.host`: the classes that fill a TCubeTiling. They may choose other tiles than CANN's do.

As in CANN, setters return 0, and `get_tiling` returns 0 or -1. With -1 it also warns why.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from ascemu.chips import Chip, load_chip
from ascemu.isa.dtypes import as_dtype, float16, float32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import ceil_div
from ascemu.isa.machine import Space
from ascemu.lang.cube.formats import CubeFormat, ScheduleType
from ascemu.lang.enums import TPosition
from ascemu.lang.matmul.config import MatmulType
from ascemu.lang.matmul.settings import check_types
from ascemu.lang.matmul.tiler import Request, choose_tiling
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.runtime.device import current_device

__all__ = [
    "BatchMatmulTiling",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatmulConfigParams",
    "MatrixMadType",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "PlatformAscendC",
    "PlatformAscendCManager",
    "ScheduleType",
    "TPosition",
    "get_ascendc_platform",
]


class DataType(IntEnum):
    DT_FLOAT = 0
    DT_FLOAT16 = 1
    DT_INT8 = 2
    DT_INT32 = 3
    DT_UINT8 = 4
    DT_INT16 = 6
    DT_UINT16 = 7
    DT_UINT32 = 8
    DT_INT64 = 9
    DT_UINT64 = 10
    DT_DOUBLE = 11
    DT_BOOL = 12
    DT_BF16 = 27
    DT_INT4 = 29
    DT_BFLOAT16 = 33


class DequantType(IntEnum):
    SCALAR = 0
    TENSOR = 1


class MatrixMadType(IntEnum):
    NORMAL = 0
    HF32 = 1
    MXMODE = 2


class MatrixTraverse(IntEnum):
    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


@dataclass
class MatmulConfigParams:
    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    traverse: MatrixTraverse = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


@dataclass(frozen=True)
class PlatformAscendC:
    chip: Chip

    def get_core_num_aic(self) -> int:
        return self.chip.cube_cores

    def get_core_num_aiv(self) -> int:
        return self.chip.vector_cores


class PlatformAscendCManager:
    @staticmethod
    def get_instance(soc_version: str | None = None) -> PlatformAscendC:
        return PlatformAscendC(current_device().chip if soc_version is None else load_chip(soc_version))


def get_ascendc_platform() -> PlatformAscendC:
    """The chip of the current device."""
    return PlatformAscendCManager.get_instance()


def _matmul_type(pos: TPosition, layout: CubeFormat, data_type: Any, is_trans: bool = False) -> MatmulType:
    name = data_type.name.removeprefix("DT_") if isinstance(data_type, DataType) else data_type
    return MatmulType(TPosition(pos), CubeFormat(layout), as_dtype(name), bool(is_trans))


class MatmulApiTiling:
    """Tiles a product for one core. Sizes are in elements, and -1 leaves one to the tiler."""

    def __init__(self, platform: PlatformAscendC | None = None) -> None:
        self._chip = (platform or get_ascendc_platform()).chip
        half, wide = (MatmulType(TPosition.GM, CubeFormat.ND, dtype) for dtype in (float16, float32))
        self._request = Request(half, half, wide, None, (-1, -1, -1), self._chip.capacity)
        self._bias_type = wide
        self._has_bias = False
        self._fields: dict[str, int] = {}  # those that go into the tiling as they are
        self._chosen = TCubeTiling()

    def _change(self, **changes: Any) -> int:
        self._request = replace(self._request, **changes)
        return 0

    def _set(self, names: str, *values: int) -> int:
        self._fields |= dict(zip(names.split(), values, strict=True))
        return 0

    def set_a_type(self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False) -> int:
        return self._change(a=_matmul_type(pos, type, data_type, is_trans))

    def set_b_type(self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False) -> int:
        return self._change(b=_matmul_type(pos, type, data_type, is_trans))

    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        return self._change(c=_matmul_type(pos, type, data_type))

    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        self._bias_type = _matmul_type(pos, type, data_type)
        return 0

    def enable_bias(self, is_bias_in: bool = False) -> int:
        self._has_bias = bool(is_bias_in)
        return 0

    set_bias = enable_bias

    def set_shape(self, m: int, n: int, k: int) -> int:
        """The product to tile, which may be part of the original matrices."""
        return self._change(shape=(m, n, k))

    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_k_in: int = -1, org_kb_in: int = -1, *, org_ka_in: int = -1
    ) -> int:
        """The whole matrices, which give the distance between rows."""
        k_a = max(org_k_in, org_ka_in)
        return self._set("m n k_a k_b", org_m_in, org_n_in, k_a, org_kb_in if org_kb_in > 0 else k_a)

    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        return self._change(base=(base_m_in, base_n_in, base_k_in))

    def set_split_range(
        self,
        max_base_m: int = -1,
        max_base_n: int = -1,
        max_base_k: int = -1,
        min_base_m: int = -1,
        min_base_n: int = -1,
        min_base_k: int = -1,
    ) -> int:
        return self._change(base_range=((min_base_m, min_base_n, min_base_k), (max_base_m, max_base_n, max_base_k)))

    def set_buffer_space(self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1) -> int:
        """Limit the bytes that Matmul may use of each memory."""
        limits = {Space.L1: l1_size, Space.L0C: l0_c_size, Space.BT: bt_size}
        capacity = {
            space: size if limits.get(space, -1) < 0 else min(size, limits[space])
            for space, size in self._chip.capacity.items()
        }
        return self._change(capacity=capacity, ub_for_c=max(ub_size, 0))

    def set_double_buffer(
        self, a: bool, b: bool, c: bool, bias: bool, trans_nd2nz: bool = True, trans_nz2nd: bool = True
    ) -> int:
        return self._change(double_buffer=bool(a and b))

    def set_traverse(self, traverse: MatrixTraverse) -> int:
        return self._set("iterate_order", traverse == MatrixTraverse.FIRSTN)

    def set_matmul_config_params(self, *args: Any, **kwargs: Any) -> None:
        """A MatmulConfigParams or its fields. Only the order of traversal changes the tiling."""
        given = next((each for each in (*args, *kwargs.values()) if isinstance(each, MatmulConfigParams)), None)
        params = given or MatmulConfigParams(*args, **{name.removesuffix("_in"): each for name, each in kwargs.items()})
        if params.traverse != MatrixTraverse.NOSET:
            self.set_traverse(params.traverse)

    def set_dequant_type(self, dequant_type: DequantType) -> int:
        """Room for a word in each column is kept whenever C is quantised, so either type gets the same tiling."""
        return 0

    def set_mad_type(self, mad_type: MatrixMadType) -> int:
        if mad_type == MatrixMadType.MXMODE:
            raise Fault("not-modelled", "set_mad_type: the 950's MX formats are not modelled")
        return 0

    def set_sparse(self, is_sparse_in: bool = False) -> int:
        if is_sparse_in:
            raise Fault("not-modelled", "set_sparse: the cube's 4:2 sparse mode is not modelled")
        return 0

    def _set_layout(self, name: str, axes: str, *sizes: int) -> int:
        return self._set(" ".join(f"{name}_layout_info_{axis}" for axis in axes.split()), *sizes)

    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("a", "b s n g d", b, s, n, g, d)

    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("b", "b s n g d", b, s, n, g, d)

    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("c", "b s1 n g s2", b, s, n, g, d)

    def set_batch_num(self, batch: int) -> int:
        return self._set("batch_num", batch)

    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)
        return self.set_batch_num(max(batch_a, batch_b))

    def _completed(self) -> Request:
        request, whole = self._request, [self._fields.get(name, -1) for name in ("m", "n", "k_a")]
        m, n, k = (size if size != -1 else org for size, org in zip(request.shape, whole, strict=True))
        check_types(request.a, request.b, request.c)
        cores = 1 if self._fields.get("batch_num") else request.cores  # a batch is shared out by whole matrices
        return replace(request, shape=(m, n, k), cores=cores, bias=self._bias_type if self._has_bias else None)

    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fill `tiling`."""
        if not isinstance(tiling, TCubeTiling):
            raise TypeError(f"get_tiling fills an asc.adv.TCubeTiling, not a {type(tiling).__name__}")
        try:
            request = self._completed()
            chosen = choose_tiling(request)
        except Fault as fault:
            warnings.warn(f"get_tiling found no tiling: {fault}", stacklevel=2)
            return -1
        m, n, k = self._shape = request.shape
        for name, value in ({"m": m, "n": n, "k_a": k, "k_b": k} | self._fields).items():
            setattr(chosen, name, value)
        for name in TCubeTiling.struct_fields:
            setattr(tiling, name, getattr(chosen, name))
        self._chosen = chosen
        return 0

    def get_base_m(self) -> int:
        return self._chosen.base_m or -1

    def get_base_n(self) -> int:
        return self._chosen.base_n or -1

    def get_base_k(self) -> int:
        return self._chosen.base_k or -1


class MultiCoreMatmulTiling(MatmulApiTiling):
    """Also shares the product out: among cube cores, or in a mixed kernel among the vector cores that call Matmul."""

    def __init__(self, platform: PlatformAscendC | None = None) -> None:
        super().__init__(platform)
        self.set_dim(self._chip.cube_cores)

    def set_dim(self, dim: int) -> int:
        return self._change(cores=dim)

    def set_single_shape(self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1) -> int:
        return self._change(single=(single_m_in, single_n_in, single_k_in))

    def set_single_range(
        self, max_m: int = -1, max_n: int = -1, max_k: int = -1, min_m: int = -1, min_n: int = -1, min_k: int = -1
    ) -> int:
        return self._change(single_range=((min_m, min_n, min_k), (max_m, max_n, max_k)))

    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        return self._change(single_unit=(align_m, align_n, align_k))

    def enable_multi_core_split_k(self, flag: bool) -> None:
        """The kernel must then add the cores' results with `en_atomic=1`."""
        self._change(split_k=bool(flag))

    set_split_k = enable_multi_core_split_k

    def get_single_shape(self) -> tuple[int, int, int] | None:
        t = self._chosen
        return (t.single_core_m, t.single_core_n, t.single_core_k) if t.used_core_num else None

    def get_core_num(self) -> tuple[int, ...] | None:
        """The cores in all, along M, and along N."""
        t = self._chosen
        if not t.used_core_num:
            return None
        return t.used_core_num, ceil_div(self._shape[0], t.single_core_m), ceil_div(self._shape[1], t.single_core_n)


class BatchMatmulTiling(MatmulApiTiling):
    """Tiles each matrix of a batch for one core."""

    def get_core_num(self) -> tuple[int, ...] | None:
        """The cores in all, along M and N, and along the batch for M and N."""
        return (1, 1, 1, 1, 1) if self._chosen.used_core_num else None
