"""The classes that fill a TCubeTiling. As in CANN, setters return 0, and `get_tiling` returns 0 or -1."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, overload

from ascemu.asc.lib.platform import PlatformAscendC, SocVersion, get_ascendc_platform
from ascemu.asc.lib.splitting import choose_tiling, parts_of
from ascemu.errors import InputError
from ascemu.isa.dtypes import DType, as_dtype, float16, float32
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.api import Task, api
from ascemu.lang.cube.formats import CubeFormat, ScheduleType
from ascemu.lang.enums import TPosition
from ascemu.lang.matmul.config import MatmulType
from ascemu.lang.matmul.rules import check_types
from ascemu.lang.matmul.tiler import Request
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.lang.overloads import bind


@api(cpp="DataType", task=Task.HOST)
class DataType(IntEnum):
    """An element type, numbered as CANN does."""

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


@api(cpp="DequantType", task=Task.HOST)
class DequantType(IntEnum):
    """Whether C has one quantisation word, or one for each column."""

    SCALAR = 0
    TENSOR = 1


@api(cpp="MatrixMadType", task=Task.HOST)
class MatrixMadType(IntEnum):
    """The cube's mode of multiplying."""

    NORMAL = 0
    HF32 = 1
    MXMODE = 2


@api(cpp="MatrixTraverse", task=Task.HOST)
class MatrixTraverse(IntEnum):
    """Which way Matmul goes first from one base tile of C to the next."""

    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


_NO_EFFECT = ("mm_config_type", "enable_l1_cache_ub", "schedule_type", "en_vec_nd2nz")


@api(
    cpp="MatmulConfigParams",
    task=Task.HOST,
    keywords={"enableL1CacheUB": "enable_l1_cache_ub", "enVecND2NZ": "en_vec_nd2nz"},
    no_ops=_NO_EFFECT,
)
@dataclass
class MatmulConfigParams:
    """What the kernel's MatmulConfig says. Every tiling suits both the Norm and the MDL template."""

    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    traverse: MatrixTraverse = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


@api(cpp="PlatformInfo", task=Task.HOST, keywords={"l0CSize": "l0c_size", "l0ASize": "l0a_size", "l0BSize": "l0b_size"})
@dataclass
class PlatformInfo:
    """The sizes of one core's memories, for a tiler that has no platform. 0 stands for the current chip's."""

    soc_version: SocVersion = SocVersion.ASCEND910B
    l1_size: int = 0
    l0c_size: int = 0
    ub_size: int = 0
    l0a_size: int = 0
    l0b_size: int = 0


def _matmul_type(pos: TPosition, layout: CubeFormat, data_type: DataType | DType, is_trans: bool = False) -> MatmulType:
    name = DataType(data_type).name.removeprefix("DT_") if isinstance(data_type, int) else data_type
    return MatmulType(TPosition(pos), CubeFormat(layout), as_dtype(name), bool(is_trans))


@api(cpp="MatmulApiTiling", task=Task.HOST, cpp_aliases=("MatmulApiTilingBase",))
class MatmulApiTiling:
    """Tiles a product for one core. Sizes are in elements, and -1 leaves one to the tiler."""

    def __init__(self, platform: PlatformAscendC | PlatformInfo | None = None) -> None:
        self._chip = (platform if isinstance(platform, PlatformAscendC) else get_ascendc_platform()).chip
        self._capacity, spec = dict(self._chip.capacity), self._chip.spec
        if isinstance(platform, PlatformInfo):
            for space in (Space.L1, Space.L0C, Space.UB, Space.L0A, Space.L0B):
                self._capacity[space] = getattr(platform, f"{space.name.lower()}_size") or self._capacity[space]
        half, wide = (MatmulType(TPosition.GM, CubeFormat.ND, dtype) for dtype in (float16, float32))
        self._request = Request(half, half, wide, None, (-1, -1, -1), spec, self._capacity)
        self._bias_type = wide
        self._has_bias = False
        self._fields: dict[str, int] = {}  # those that go into the tiling as they are
        self._chosen = TCubeTiling()

    def _change(self, **changes: Any) -> int:
        self._request = replace(self._request, **changes)
        return 0

    def _set(self, **fields: int) -> int:
        self._fields |= fields
        return 0

    @api(cpp="SetAType")
    def set_a_type(self, pos: TPosition, type: CubeFormat, data_type: DataType | DType, is_trans: bool = False) -> int:
        """As in the kernel's MatmulType. Without the call, A is half, ND and in GM."""
        return self._change(a=_matmul_type(pos, type, data_type, is_trans))

    @api(cpp="SetBType")
    def set_b_type(self, pos: TPosition, type: CubeFormat, data_type: DataType | DType, is_trans: bool = False) -> int:
        """As in the kernel's MatmulType. Without the call, B is half, ND and in GM."""
        return self._change(b=_matmul_type(pos, type, data_type, is_trans))

    @api(cpp="SetCType")
    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType | DType) -> int:
        """As in the kernel's MatmulType. Without the call, C is float, ND and in GM."""
        return self._change(c=_matmul_type(pos, type, data_type))

    @api(cpp="SetBiasType")
    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType | DType) -> int:
        """As in the kernel's MatmulType. It counts only after `enable_bias`."""
        self._bias_type = _matmul_type(pos, type, data_type)
        return 0

    @api(cpp="EnableBias", cpp_aliases=("SetBias",))
    def enable_bias(self, is_bias_in: bool = False) -> int:
        """Keep room for a bias, without which the kernel cannot set one."""
        self._has_bias = bool(is_bias_in)
        return 0

    set_bias = enable_bias

    @api(cpp="SetShape")
    def set_shape(self, m: int, n: int, k: int) -> int:
        """The product to tile, which may be part of the original matrices."""
        return self._change(shape=(m, n, k))

    @api(cpp="SetOrgShape")
    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_k_in: int = -1, org_kb_in: int = -1, *, org_ka_in: int = -1
    ) -> int:
        """The whole matrices, which give the distance between rows."""
        k_a = max(org_k_in, org_ka_in)
        return self._set(m=org_m_in, n=org_n_in, k_a=k_a, k_b=org_kb_in if org_kb_in > 0 else k_a)

    @api(cpp="SetFixSplit")
    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        """Fix the base tile. It must fit the cube's buffers, and be no larger than a core's share."""
        self._chosen = TCubeTiling()
        return self._change(base=(base_m_in, base_n_in, base_k_in))

    @api(cpp="SetSplitRange")
    def set_split_range(
        self,
        max_base_m: int = -1,
        max_base_n: int = -1,
        max_base_k: int = -1,
        min_base_m: int = -1,
        min_base_n: int = -1,
        min_base_k: int = -1,
    ) -> int:
        """Limit the base tile."""
        return self._change(base_range=((min_base_m, min_base_n, min_base_k), (max_base_m, max_base_n, max_base_k)))

    @api(cpp="SetBufferSpace")
    def set_buffer_space(self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1) -> int:
        """Limit the bytes that Matmul may use of each memory."""
        limits = {Space.L1: l1_size, Space.L0C: l0_c_size, Space.BT: bt_size}
        lowered = {space: min(limit, self._capacity[space]) for space, limit in limits.items() if limit >= 0}
        return self._change(capacity=self._capacity | lowered, ub_for_c=max(ub_size, 0))

    @api(cpp="SetDoubleBuffer", no_ops=("c", "bias", "trans_nd2nz", "trans_nz2nd"))
    def set_double_buffer(
        self, a: bool, b: bool, c: bool, bias: bool, trans_nd2nz: bool = True, trans_nz2nd: bool = True
    ) -> int:
        """With `a` or `b` false, every buffer is single."""
        return self._change(double_buffer=bool(a and b))

    @api(cpp="SetTraverse")
    def set_traverse(self, traverse: MatrixTraverse) -> int:
        """Fix the order in which `iterate` goes through the base tiles of C."""
        if traverse == MatrixTraverse.NOSET:
            self._fields.pop("iterate_order", None)
            return 0
        return self._set(iterate_order=traverse == MatrixTraverse.FIRSTN)

    @overload
    def set_matmul_config_params(self, config_params: MatmulConfigParams) -> None: ...
    @overload
    def set_matmul_config_params(
        self,
        mm_config_type: int = 1,
        enable_l1_cache_ub: bool = False,
        schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
        traverse: MatrixTraverse = MatrixTraverse.NOSET,
        en_vec_nd2nz: bool = False,
    ) -> None: ...
    @api(
        cpp="SetMatmulConfigParams",
        keywords={f"{name}_in": name for name in (*_NO_EFFECT, "traverse")},
        no_ops=_NO_EFFECT,
    )
    def set_matmul_config_params(self, *args: Any, **named: Any) -> None:
        """Say how the kernel's Matmul is configured. Only the order of traversal changes the tiling."""
        given = bind(MatmulApiTiling.set_matmul_config_params, args, named, skip=1)
        traverse = given["config_params"].traverse if "config_params" in given else given["traverse"]
        if traverse != MatrixTraverse.NOSET:
            self.set_traverse(traverse)

    @api(cpp="SetDequantType", no_ops=("dequant_type",))
    def set_dequant_type(self, dequant_type: DequantType) -> int:
        """Room for a word in each column is kept whenever C is quantised, so either type gets the same tiling."""
        return 0

    @api(cpp="SetMadType")
    def set_mad_type(self, mad_type: MatrixMadType) -> int:
        """HF32 gets the same tiling as float. The 950's MX formats are refused."""
        if mad_type == MatrixMadType.MXMODE:
            raise InputError("set_mad_type: the 950's MX formats are not modelled")
        return 0

    @api(cpp="SetSparse", no_ops=("is_sparse_in",))
    def set_sparse(self, is_sparse_in: bool = False) -> int:
        """A sparse product gets the dense one's tiling. The kernel's `set_sparse_index` is refused."""
        return 0

    @api(cpp="EnableL1BankConflictOptimise")
    def enable_l1_bank_conflict_optimise(self) -> bool:
        """False, since L1's banks are not modelled."""
        return False

    def _set_layout(self, matrix: str, **sizes: int) -> int:
        return self._set(**{f"{matrix}_layout_info_{axis}": size for axis, size in sizes.items()})

    @api(cpp="SetALayout")
    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """The axes of a batch of A: batches, rows, heads, groups and columns."""
        return self._set_layout("a", b=b, s=s, n=n, g=g, d=d)

    @api(cpp="SetBLayout")
    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """The axes of a batch of B."""
        return self._set_layout("b", b=b, s=s, n=n, g=g, d=d)

    @api(cpp="SetCLayout")
    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        """The axes of a batch of C."""
        return self._set_layout("c", b=b, s1=s, n=n, g=g, s2=d)

    @api(cpp="SetBatchNum")
    def set_batch_num(self, batch: int) -> int:
        """The most matrices in one `iterate_batch`. They are not split among cores."""
        return self._set(batch_num=batch)

    @api(cpp="SetBatchInfoForNormal")
    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        """The three layouts and the batch, for whole matrices that follow one another."""
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)
        return self.set_batch_num(max(batch_a, batch_b))

    def _completed(self) -> Request:
        request, whole = self._request, [self._fields.get(name, -1) for name in ("m", "n", "k_a")]
        m, n, k = (int(size if size != -1 else org) for size, org in zip(request.shape, whole, strict=True))
        check_types(request.a, request.b, request.c, request.spec)
        cores = 1 if self._fields.get("batch_num") else request.cores  # a batch is shared out by whole matrices
        return replace(request, shape=(m, n, k), cores=cores, bias=self._bias_type if self._has_bias else None)

    @api(cpp="GetTiling")
    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fill `tiling` and return 0, or warn why there is none and return -1."""
        if not isinstance(tiling, TCubeTiling):
            raise TypeError(f"get_tiling fills an asc.adv.TCubeTiling, not a {type(tiling).__name__}")
        try:
            request = self._completed()
            chosen = choose_tiling(self._chip, request)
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

    @api(cpp="GetBaseM")
    def get_base_m(self) -> int:
        """What `get_tiling` chose, or else what `set_fix_split` fixed, or else -1."""
        return self._chosen.base_m or self._request.base[0] or -1

    @api(cpp="GetBaseN")
    def get_base_n(self) -> int:
        """As `get_base_m`."""
        return self._chosen.base_n or self._request.base[1] or -1

    @api(cpp="GetBaseK")
    def get_base_k(self) -> int:
        """As `get_base_m`."""
        return self._chosen.base_k or self._request.base[2] or -1


@api(cpp="MultiCoreMatmulTiling", task=Task.HOST)
class MultiCoreMatmulTiling(MatmulApiTiling):
    """Also shares the product out: among cube cores, or in a mixed kernel among the vector cores that call Matmul."""

    @api(cpp="SetDim")
    def set_dim(self, dim: int) -> int:
        """The most cores to use. Without the call it is 1."""
        return self._change(cores=int(dim))

    @api(cpp="SetSingleShape")
    def set_single_shape(self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1) -> int:
        """Fix each core's share."""
        return self._change(single=(int(single_m_in), int(single_n_in), int(single_k_in)))

    @api(cpp="SetSingleRange")
    def set_single_range(
        self, max_m: int = -1, max_n: int = -1, max_k: int = -1, min_m: int = -1, min_n: int = -1, min_k: int = -1
    ) -> int:
        """Limit each core's share."""
        return self._change(single_range=((min_m, min_n, min_k), (max_m, max_n, max_k)))

    @api(cpp="SetAlignSplit")
    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        """Make each share but the last a multiple of these."""
        return self._change(single_unit=(align_m, align_n, align_k))

    @api(cpp="EnableMultiCoreSplitK", cpp_aliases=("SetSplitK",))
    def enable_multi_core_split_k(self, flag: bool) -> None:
        """Allow K to be split too. The kernel must then add the cores' results to zeros, with `en_atomic=1`."""
        self._change(split_k=bool(flag))

    set_split_k = enable_multi_core_split_k

    @api(cpp="GetSingleShape", results=("shape_m", "shape_n", "shape_k"))
    def get_single_shape(self) -> tuple[int, int, int] | None:
        """The share that `get_tiling` chose, or None before it."""
        t = self._chosen
        return (t.single_core_m, t.single_core_n, t.single_core_k) if t.used_core_num else None

    @api(cpp="GetCoreNum", results=("dim", "m_dim", "n_dim"))
    def get_core_num(self) -> tuple[int, int, int] | None:
        """The cores in all, along M and along N, or None before `get_tiling`."""
        share = self.get_single_shape()
        if share is None:
            return None
        down, across, _ = parts_of(self._shape, share)
        return self._chosen.used_core_num, down, across


@api(cpp="BatchMatmulTiling", task=Task.HOST)
class BatchMatmulTiling(MatmulApiTiling):
    """Tiles each matrix of a batch for one core."""

    @api(cpp="GetCoreNum", results=("dim", "m_dim", "n_dim", "batch_core_m", "batch_core_n"))
    def get_core_num(self) -> tuple[int, int, int, int, int] | None:
        """The cores in all, along M and N, and along the batch for M and N, or None before `get_tiling`."""
        return (1, 1, 1, 1, 1) if self._chosen.used_core_num else None
