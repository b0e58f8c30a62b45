"""The half of Matmul that only remembers: its types, tiling, shapes and operands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from ascemu.isa.dtypes import bfloat16, float16, float32, int4, int8, int32, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import MODES
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, round_up
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.lang.core import current, operand_type
from ascemu.lang.cube.formats import CubeFormat, IterateOrder, LayoutMode, MatmulPolicy
from ascemu.lang.cube.results import quantisation_word
from ascemu.lang.integers import whole_number
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.geometry import Geometry, Side, geometry_of
from ascemu.lang.matmul.staging import Staging, global_tensor, room_in
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling, TCubeTiling
from ascemu.lang.matmul.work import Matrix, Output, Product, Tile
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, Tensor

_INPUTS = (float16, bfloat16, float32, int8, int4)
_FORMATS = {
    "A": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.VECTOR, CubeFormat.SCALAR),
    "B": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.SCALAR),
    "C": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.ND_ALIGN),
}
_FIXED_BY_CONFIG = {
    **{f"base_{axis}": f"basic_{axis}" for axis in "mnk"},
    **{name: name for name in ("single_core_m", "single_core_n", "single_core_k", "step_m", "step_n")},
}


def check_types(a: MatmulType, b: MatmulType, c: MatmulType) -> None:
    for name, kind in zip("ABC", (a, b, c), strict=True):
        if not isinstance(kind, MatmulType):
            raise Fault("dtype", f"Matmul: {name} must be a MatmulType, not {type(kind).__name__}")
        if kind.format not in _FORMATS[name]:
            raise Fault(
                "dtype",
                f"Matmul: {name} must be {' or '.join(each.name for each in _FORMATS[name])}, not {kind.format!r}",
            )
    if a.dtype is not b.dtype or a.dtype not in _INPUTS:
        raise Fault(
            "dtype", f"Matmul: A and B must both be one of {', '.join(map(str, _INPUTS))}, not {a.dtype} and {b.dtype}"
        )
    results = [target for target, source in MODES if source is (float32 if a.dtype.is_float() else int32)]
    if c.dtype not in results:
        raise Fault("dtype", f"Matmul of {a.dtype} gives C as {', '.join(map(str, results))}, not {c.dtype}")


def _refuse(call: str, what: str) -> Any:
    def refuse(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise Fault("not-modelled", f"Matmul.{call}: {what} not modelled")

    return refuse


class MatmulSettings:
    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | MatmulApiStaticTiling | None = None,
        matmul_policy: MatmulPolicy = MatmulPolicy.MatmulPolicy,
    ) -> None:
        check_types(a, b, c)
        if matmul_policy:
            raise Fault("not-modelled", f"Matmul: the policy {matmul_policy!r} is not modelled; use the default")
        self._static = matmul_config if isinstance(matmul_config, MatmulApiStaticTiling) else None
        config = self._static.cfg if self._static else matmul_config or MatmulConfig()
        if not isinstance(config, MatmulConfig) or not isinstance(bias, MatmulType | None):
            raise Fault("dtype", "Matmul takes the MatmulTypes of A, B, C and the bias, then a MatmulConfig")
        config.require_modelled()
        self._config = config
        self._types = {"A": a, "B": b, "C": c} | ({"bias": bias} if bias else {})
        self._tiling: TCubeTiling | None = None
        self._operands: dict[str, Any] = {}
        self._transposed = {"A": bool(a.is_trans), "B": bool(b.is_trans)}
        self._staging = Staging()
        self._staged: dict[str, tuple[Tensor, int]] = {}  # the copies in GM of operands in UB, with their sizes
        self._quant: int | Tensor | None = None
        self._hf32: int | None = None
        self._workspace: GlobalTensor | None = None
        self._batches = (0, 0)
        self._single, self._org = [0, 0, 0], (0, 0, 0, 0, 0)
        self._restart()

    def _restart(self) -> None:
        self._tiles: Iterator[Tile] | None = None
        self._version = object()

    def init(self, tiling: TCubeTiling | None = None, pipe: Any = None) -> None:
        """Take a tiling, and with it the shapes. One that does not fit the cube core's buffers is refused."""
        if not isinstance(tiling, TCubeTiling) and not (tiling is None and self._static):
            raise Fault("dtype", f"Matmul needs a TCubeTiling, not {type(tiling).__name__}")
        t = self._tiling = TCubeTiling() if tiling is None else tiling.create_local()
        for name in TCubeTiling.struct_fields if self._static else ():
            if getattr(self._static, name) > 0:
                setattr(t, name, getattr(self._static, name))
        for name, fixed in _FIXED_BY_CONFIG.items():
            if getattr(self._config, fixed) > 0:
                setattr(t, name, getattr(self._config, fixed))
        if self._config.iterate_order != IterateOrder.UNDEF:
            t.iterate_order = self._config.iterate_order
        self._single = [t.single_core_m, t.single_core_n, t.single_core_k]
        self._org = (t.m, t.n, t.k_a, t.k_b or t.k_a, 0)
        self._restart()
        self._geometry().require_fit({**current().launch.capacity, Space.L1: 1 << 62})  # operands may yet be in L1

    def _require_tiling(self) -> TCubeTiling:
        if self._tiling is None:
            raise Fault("queue", "this Matmul has no tiling yet; pass one to register_matmul, or call init(tiling)")
        return self._tiling

    def _geometry(self) -> Geometry:
        tiling = self._require_tiling()
        in_l1 = [isinstance(each, Tensor) and each._type.space is Space.L1 for each in map(self._operands.get, "AB")]
        return geometry_of(
            tiling,
            self._types["A"].dtype,
            (self._transposed["A"], self._transposed["B"]),
            current().launch.capacity,
            resident=(in_l1[0], in_l1[1]),
            has_bias=tiling.is_bias > 0 or "bias" in self._operands,
            has_scales=isinstance(self._quant, Tensor),
        )

    def _check_tensor(self, name: str, tensor: Any, *spaces: Space) -> Space:
        place, kind = operand_type(tensor, f"Matmul: {name}"), self._types.get(name)
        if kind is not None and place.dtype is not kind.dtype:
            raise Fault("dtype", f"Matmul: {name} is declared as {kind.dtype}, but this tensor is {place.dtype}")
        if place.space not in spaces:
            raise Fault(
                "dtype",
                f"Matmul: {name} must be in {' or '.join(each.name for each in spaces)}, not {place.space.name}",
            )
        on_cube = current().core_id.kind is CoreKind.AIC
        if place.space is Space.UB and on_cube:
            raise Fault(
                "dtype",
                f"Matmul: a cube core cannot reach {name} in UB; use GM, or a mixed kernel with register_matmul",
            )
        if place.space in (Space.L1, Space.L0C) and not on_cube and name == "C":
            raise Fault(
                "not-modelled",
                f"Matmul: {name} in {place.space.name} is modelled only on the cube core; use GM or UB",
            )
        return place.space

    def _set_input(self, name: str, given: Any, transpose: bool) -> None:
        if transpose and not self._types[name].is_trans:
            raise Fault("dtype", f"Matmul: {name} can be transposed only if its MatmulType has is_trans=True")
        if isinstance(given, Tensor):
            if (
                self._check_tensor(name, given, Space.GM, Space.UB, Space.L1) is Space.L1
                and self._types[name].format != CubeFormat.NZ
            ):
                raise Fault("dtype", f"Matmul: {name} in L1 must be NZ")
        else:
            self._types[name].dtype.encode(given)  # refuses what is no number
        self._transposed[name] = bool(transpose)
        self._set_operand(name, given)
        self._restart()

    def set_tensor_a(self, tensor: Any = None, transpose: bool = False, *, scalar: float | None = None) -> None:
        """A is M × K, or K × M if `transpose`. A number stands for a matrix full of it."""
        self._set_input("A", scalar if tensor is None else tensor, transpose)

    def set_tensor_b(self, tensor: Any = None, transpose: bool = False, *, scalar: float | None = None) -> None:
        """B is K × N, or N × K if `transpose`."""
        self._set_input("B", scalar if tensor is None else tensor, transpose)

    def set_bias(self, tensor: Tensor) -> None:
        """A row of N that is added to every row of C: int32 for integer inputs, else float or half."""
        self._check_tensor("bias", tensor, Space.GM, Space.UB)
        allowed = (float32, float16) if self._types["A"].dtype.is_float() else (int32,)
        if tensor.dtype not in allowed:
            wanted = " or ".join(map(str, allowed))
            raise Fault("dtype", f"Matmul of {self._types['A'].dtype} takes a bias of {wanted}, not {tensor.dtype}")
        self._set_operand("bias", tensor)

    def disable_bias(self) -> None:
        self._operands.pop("bias", None)

    clear_bias = disable_bias

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Change this core's share of M, N or K. -1 keeps one as it is."""
        for axis, size in enumerate((tail_m, tail_n, tail_k)):
            if size != -1:
                self._single[axis] = whole_number(size, "a Matmul's shape")
        self._restart()

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        self.set_tail(single_m, single_n, single_k)

    def set_org_shape(
        self, org_m: int, org_n: int, org_ka: int, org_kb: int | None = None, org_kc: int | None = None
    ) -> None:
        """The shapes of the whole matrices, which give the distance between rows. `org_kc` is C's, if not `org_n`."""
        sizes = (org_m, org_n, org_ka, org_ka if org_kb is None else org_kb, org_kc or 0)
        m, n, k_a, k_b, n_c = (whole_number(size, "a Matmul's original shape") for size in sizes)
        self._org = (m, n, k_a, k_b, n_c)
        self._restart()

    def set_batch_num(self, batch_a: int, batch_b: int) -> None:
        self._batches = (batch_a, batch_b)

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        self._hf32 = int(trans_mode) if enable_hf32 else None

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """One quantisation word for all of C, as Fixpipe takes it."""
        self._quant = quantisation_word(quant_scalar)

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """A uint64 quantisation word for each column of C."""
        self._check_tensor("the quantisation vector", quant_vector, Space.GM)
        if quant_vector.dtype.bits != uint64.bits:
            raise Fault("dtype", f"Matmul: the quantisation vector holds uint64 words, not {quant_vector.dtype}")
        self._quant = quant_vector[0]

    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: int | None = None) -> None:
        """Where the results of an asynchronous `iterate`, or of `iterate_n_batch`, wait to be fetched."""
        tensor = global_tensor(addr, size) if isinstance(addr, GlobalAddress) else addr
        self._check_tensor("the workspace", tensor, Space.GM)
        self._workspace = tensor.reinterpret_cast(self._types["C"].dtype)

    def set_local_workspace(self, tmp_buffer: Tensor) -> None:
        """Only older chips need one."""

    set_sparse_index = _refuse("set_sparse_index", "the 4:2 sparse mode is")
    set_anti_quant_scalar = _refuse("set_anti_quant_scalar", "weight dequantisation, which only the 310P has, is")
    set_anti_quant_vector = _refuse("set_anti_quant_vector", "weight dequantisation, which only the 310P has, is")
    set_self_define_data = _refuse("set_self_define_data", "the callbacks that would read it are")
    set_user_def_info = _refuse("set_user_def_info", "the callbacks that would read it are")

    def _stored_shape(self, name: str, m: int, n: int, k: int) -> tuple[int, int]:
        rows, columns = (m, k) if name == "A" else (k, n)
        return (columns, rows) if self._transposed[name] else (rows, columns)

    def _whole_shape(self, name: str) -> tuple[int, int]:
        org_m, org_n, k_a, k_b, _ = self._org
        return self._stored_shape(name, org_m, org_n, k_a if name == "A" else k_b)

    def _pitch(self, name: str) -> int:
        rows, columns = self._whole_shape(name)
        return round_up(rows, FRACTAL_ROWS) if self._types[name].format == CubeFormat.NZ else columns

    def _extent(self, name: str) -> int:
        """How many elements of an operand this core's share reaches."""
        if name == "bias":
            return self._single[1]
        (rows, columns), pitch = self._stored_shape(name, *self._single), self._pitch(name)
        if self._types[name].format != CubeFormat.NZ:
            return (rows - 1) * pitch + columns
        width = block_elements(self._types[name].dtype)
        return (round_up(columns, width) - width) * pitch + rows * width

    def _set_operand(self, name: str, given: Any) -> None:
        """As on the chip, an operand in UB is copied to GM at once."""
        is_tensor = isinstance(given, Tensor)
        self._operands[name] = given[0] if is_tensor else given  # the kernel may point its tensor elsewhere later
        self._staged.pop(name, None)
        if is_tensor and given._type.space is Space.UB:
            self._stage(name, batched=self._types["A"].layout != LayoutMode.NONE, limit=room_in(given))

    def _stage(self, name: str, batched: bool, limit: int = 1 << 62) -> Tensor:
        tensor = self._operands[name]
        needed = min(limit, tensor.get_size() or room_in(tensor) if batched else max(self._extent(name), 0))
        if name not in self._staged or self._staged[name][1] < needed:
            self._staged[name] = self._staging.send(name, tensor, needed), needed
        return self._staged[name][0]

    def _in_gm(self, name: str, batched: bool) -> Tensor:
        if self._operands[name]._type.space is not Space.UB:
            return self._operands[name]
        area = self._stage(name, batched)
        self._staging.keep(area)
        return area

    def _matrix(self, name: str, side: Side, batched: bool) -> Matrix:
        if name not in self._operands:
            raise Fault("queue", f"this Matmul has no {name} yet; call set_tensor_{name.lower()} first")
        if not isinstance(self._operands[name], Tensor):
            return Matrix(None, False, 0, self._operands[name])
        if side.resident:
            return Matrix(self._operands[name], True, 0)
        nz, pitch = self._types[name].format == CubeFormat.NZ, self._pitch(name)
        rows, columns = self._stored_shape(name, *self._single)
        if pitch < (rows if nz else columns) and not batched:
            raise Fault(
                "field-range",
                f"Matmul: this core's share of {name} is {rows} × {columns}, but the whole is "
                f"{' × '.join(map(str, self._whole_shape(name)))}; set it in the tiling or with set_org_shape",
            )
        return Matrix(self._in_gm(name, batched), nz, pitch)

    def _product(self, batched: bool = False) -> Product:
        geometry, (m, n, k) = self._geometry(), self._single
        if min(m, n, k) <= 0:
            raise Fault(
                "field-range",
                f"Matmul: this core's M, N and K are {m}, {n} and {k}, but each must be at least 1; skip idle cores",
            )
        a, b = self._matrix("A", geometry.a, batched), self._matrix("B", geometry.b, batched)
        bias = self._in_gm("bias", batched) if "bias" in self._operands else None
        return Product(geometry, a, b, m, n, k, bias, self._hf32, self._version)

    def _output(self, tensor: Tensor, en_atomic: int, packed: bool) -> Output:
        kind, total = self._types["C"], float32 if self._types["A"].dtype.is_float() else int32
        if en_atomic not in (0, 1, 2, 3):
            raise Fault("field-range", f"Matmul: en_atomic is {en_atomic}, but must be 0, or 1, 2, 3 for add, max, min")
        quantised = len(MODES[kind.dtype, total]) > 1
        if quantised and self._quant is None:
            raise Fault(
                "dtype",
                f"Matmul: {total} sums become {kind.dtype} only by a scale; call set_quant_scalar or set_quant_vector",
            )
        org_m, org_n, _, _, n_c = self._org
        nz, split = kind.format == CubeFormat.NZ, bool(self._config.is_enable_channel_split)
        if nz:
            pitch = round_up(org_m, FRACTAL_ROWS) if split or tensor._type.space is Space.L1 else org_m
        else:
            pitch = self._aligned_row(n_c or org_n)
        return Output(tensor, nz, None if packed else pitch, split, en_atomic, self._quant if quantised else None)

    def _aligned_row(self, columns: int) -> int:
        kind = self._types["C"]
        return round_up(columns, BLOCK_BYTES // kind.dtype.sizeof()) if kind.format == CubeFormat.ND_ALIGN else columns
