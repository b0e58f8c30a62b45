"""The half of Matmul that only remembers: its types, tiling, shapes and operands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn, overload

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import float16, float32, uint8, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, UINT16_MAX, block_elements, round_up
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.isa.machine import BLOCK_BYTES, CoreKind, Space
from ascemu.lang.api import api
from ascemu.lang.core import current, operand_type
from ascemu.lang.cube.formats import CubeFormat, IterateOrder, LayoutMode, MatmulPolicy
from ascemu.lang.cube.results import SPLIT_COLUMNS, SPLIT_ROWS, quantisation_word
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, space_of
from ascemu.lang.integers import UInt64, whole_number
from ascemu.lang.matmul import rules
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.geometry import Geometry, Side, geometry_of
from ascemu.lang.matmul.service import Runner, drives_cube
from ascemu.lang.matmul.staging import Staging, global_tensor, room_in
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling, TCubeTiling
from ascemu.lang.matmul.work import Matrix, Output, Product, Tile
from ascemu.lang.pipe import TPipe
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, LocalTensor, Tensor

_FIXED_BY_CONFIG = {
    **{f"base_{axis}": f"basic_{axis}" for axis in "mnk"},
    **{name: name for name in ("single_core_m", "single_core_n", "single_core_k", "step_m", "step_n")},
}
_NO_LIMIT = 1 << 62
_ANTI_QUANT = "weight dequantisation, which only the 310P has, is"


def _refuse(cpp: str, what: str) -> Any:
    def refuse(self: Any, *args: Any, **named: Any) -> NoReturn:
        raise Fault("not-modelled", f"Matmul.{cpp}: {what} not modelled")

    refuse.__doc__ = f"Refused: {what} not modelled."
    return api(cpp=cpp)(refuse)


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
        self._spec = current().launch.spec
        rules.check_types(a, b, c, self._spec)
        self._static = matmul_config if isinstance(matmul_config, MatmulApiStaticTiling) else None
        config = self._static.cfg if self._static else matmul_config or MatmulConfig()
        if not isinstance(config, MatmulConfig) or not isinstance(bias, MatmulType | None):
            raise Fault("dtype", "Matmul takes the MatmulTypes of A, B, C and the bias, then a MatmulConfig")
        if matmul_policy not in tuple(MatmulPolicy):
            raise Fault("field-range", f"Matmul: {matmul_policy!r} is no MatmulPolicy")
        self._config, self._policy = config, MatmulPolicy(matmul_policy)
        self._types = {"A": a, "B": b, "C": c} | ({"bias": bias} if bias else {})
        rules.check_config(config, self._policy, self._types, self._spec)
        self._runner = Runner()
        self._tiling: TCubeTiling | None = None
        self._operands: dict[str, Any] = {}
        self._transposed = {name: self._is_stored_turned(name, self._types[name].is_trans) for name in "AB"}
        self._staging = Staging()
        self._staged: dict[str, tuple[Tensor, int]] = {}  # the copies in GM of operands in UB, with their sizes
        self._quant: int | Tensor | None = None
        self._had_bias = False  # a constant tiling only allows one, and may fill L1 if none comes
        self._hf32: int | None = None
        self._workspace: GlobalTensor | None = None
        self._scratch: LocalTensor | None = None
        self._batches = (0, 0)
        self._single, self._org = [0, 0, 0], (0, 0, 0, 0, 0)
        self._restart()

    def _restart(self) -> None:
        self._tiles: Iterator[Tile] | None = None
        self._version = object()

    def _is_stored_turned(self, name: str, transpose: bool) -> bool:
        return bool(transpose) != (self._types[name].format == CubeFormat.COLUMN_MAJOR)

    def _require_enabled(self, switch: str, call: str) -> None:
        if not getattr(self._config, switch):
            raise Fault(
                "field-range", f"Matmul.{call} is disabled by MatmulConfig.{switch} = False, so the chip leaves it out"
            )

    def _require_one_master(self, call: str) -> None:
        if self._config.enable_mix_dual_master:
            raise Fault("field-range", f"Matmul.{call} does not work with enable_mix_dual_master; use iterate_all")

    @api(cpp="Init", keywords={"cubeTiling": "tiling", "tpipe": "pipe"}, no_ops=("pipe",))
    def init(self, tiling: TCubeTiling | None = None, pipe: TPipe | None = None) -> None:
        """Take a tiling, and with it the shapes. It must fit the cube's buffers, and suit the template."""
        if not isinstance(tiling, TCubeTiling) and not (tiling is None and self._static):
            raise Fault("dtype", f"Matmul needs a TCubeTiling, not {type(tiling).__name__}")
        t = self._tiling = TCubeTiling() if tiling is None else tiling.create_local()
        if self._static:
            for name in TCubeTiling.struct_fields:
                if getattr(self._static, name) > 0:
                    setattr(t, name, getattr(self._static, name))
        if tiling is None:
            t.is_bias = self._config.enable_set_bias
        for name, fixed in _FIXED_BY_CONFIG.items():
            if getattr(self._config, fixed) > 0:
                setattr(t, name, getattr(self._config, fixed))
        if self._config.iterate_order != IterateOrder.UNDEF:
            t.iterate_order = self._config.iterate_order
        self._single = [t.single_core_m, t.single_core_n, t.single_core_k]
        self._org = (t.m, t.n, t.k_a, t.k_b or t.k_a, 0)
        self._restart()
        self._geometry().require_fit({**current().launch.capacity, Space.L1: _NO_LIMIT})  # operands may yet be in L1
        rules.check_tiling(t, self._config)
        if drives_cube():
            start = Routine.MATMUL_START_CONSTANT if self._static else Routine.MATMUL_START
            current().issue(ROUTINE, (start,), immediate=1)

    def _require_tiling(self) -> TCubeTiling:
        if self._tiling is None:
            raise Fault("queue", "this Matmul has no tiling yet; pass one to register_matmul, or call init(tiling)")
        return self._tiling

    def _home(self, name: str) -> Space:
        """Where the cube reads an operand from. Another core's UB reaches it through GM."""
        given = self._operands.get(name)
        space = given._type.space if isinstance(given, Tensor) else Space.GM
        return Space.GM if space is Space.UB and not self._spec.has(Feature.ONE_CORE) else space

    def _geometry(self) -> Geometry:
        tiling, config = self._require_tiling(), self._config
        return geometry_of(
            tiling,
            self._types["A"].dtype,
            (self._transposed["A"], self._transposed["B"]),
            self._spec,
            current().launch.capacity,
            homes=(self._home("A"), self._home("B")),
            has_bias=tiling.is_bias > 0 and bool(config.enable_set_bias) and (self._had_bias or not self._static),
            has_scales=isinstance(self._quant, Tensor),
            by_base_tiles=not (config.do_multi_data_load or config.do_special_mdl),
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
        direct = name == "C" and self._spec.has(Feature.DIRECT_CUBE_VECTOR_PATHS) and current().launch.vectors > 0
        if place.space is Space.UB and on_cube and not direct:
            raise Fault(
                "dtype",
                f"Matmul: a cube core cannot reach {name} in UB; use GM, or a mixed kernel with register_matmul",
            )
        if place.space in (Space.L1, Space.L0C) and not on_cube and name == "C":
            raise Fault(
                "not-modelled", f"Matmul: {name} in {place.space.name} is modelled only on a cube core; use GM or UB"
            )
        return place.space

    def _set_input(self, name: str, given: Any, transpose: bool) -> None:
        kind = self._types[name]
        if transpose and not kind.is_trans:
            message = f"Matmul: {name} can be transposed only if its MatmulType has is_trans=True"
            # The vendor's manual forbids it, but its own matmul_high_performance example does it, and is right on A2.
            if name != "B" or kind.dtype.bits != 16:
                raise Fault("dtype", message)
            current().warn("dtype", f"{message}, says the vendor's manual; a 16-bit B is right all the same")
        if kind.is_trans and not transpose and kind.dtype.bits != 16:
            raise Fault("dtype", f"Matmul: a {kind.dtype} {name} whose MatmulType has is_trans must be transposed")
        if isinstance(given, Tensor):
            in_l1 = self._check_tensor(name, given, Space.GM, Space.UB, Space.L1) is Space.L1
            if in_l1 != (space_of(kind.position) is Space.L1):
                where = given._type.space.name
                raise Fault("dtype", f"Matmul: {name} is declared in {kind.position!r}, but this tensor is in {where}")
            if in_l1 and kind.format != CubeFormat.NZ:
                raise Fault("dtype", f"Matmul: {name} in L1 must be NZ")
        else:
            self._spec.require(Feature.FIXPIPE, f"A number as Matmul's {name}", "Pass a tensor")
            if kind.dtype not in (float16, float32):
                raise Fault("dtype", f"Matmul: a number can stand for {name} only in float16 or float32")
            kind.dtype.encode(given)  # refuses what is no number
        self._transposed[name] = self._is_stored_turned(name, transpose)
        self._set_operand(name, given)
        self._restart()

    @overload
    def set_tensor_a(self, tensor: Tensor, transpose: bool = False) -> None: ...
    @overload
    def set_tensor_a(self, scalar: float) -> None: ...
    @api(cpp="SetTensorA", keywords={"isTransposeA": "transpose"})  # type: ignore[misc]
    def set_tensor_a(self, tensor: Any = None, transpose: bool = False, *, scalar: float | None = None) -> None:
        """A is M × K, or K × M if `transpose`. A number stands for a matrix full of it.

        The type, the memory and `transpose` must agree with A's MatmulType.
        """
        self._set_input("A", scalar if tensor is None else tensor, transpose)

    @overload
    def set_tensor_b(self, tensor: Tensor, transpose: bool = False) -> None: ...
    @overload
    def set_tensor_b(self, scalar: float) -> None: ...
    @api(cpp="SetTensorB", keywords={"isTransposeB": "transpose"})  # type: ignore[misc]
    def set_tensor_b(self, tensor: Any = None, transpose: bool = False, *, scalar: float | None = None) -> None:
        """B is K × N, or N × K if `transpose`. It is checked as A is."""
        self._set_input("B", scalar if tensor is None else tensor, transpose)

    @api(cpp="SetBias")
    def set_bias(self, tensor: Tensor) -> None:
        """A row of N that is added to every row of C. Its type is checked, and that the tiling has `is_bias`."""
        self._require_enabled("enable_set_bias", "set_bias")
        if not self._require_tiling().is_bias:
            raise Fault(
                "field-range",
                "Matmul.set_bias needs a tiling with is_bias = 1, without which the chip has no room for it; call "
                "enable_bias(True) on the host",
            )
        in_l1_too = self._spec.has(Feature.DIRECT_CUBE_VECTOR_PATHS)
        self._check_tensor("bias", tensor, *((Space.GM, Space.UB, Space.L1) if in_l1_too else (Space.GM, Space.UB)))
        allowed = rules.bias_types(self._types["A"].dtype, self._spec)
        if tensor.dtype not in allowed:
            wanted = " or ".join(map(str, allowed))
            raise Fault("dtype", f"Matmul of {self._types['A'].dtype} takes a bias of {wanted}, not {tensor.dtype}")
        self._had_bias = True
        self._set_operand("bias", tensor)

    @api(cpp="DisableBias", cpp_aliases=("ClearBias",))
    def disable_bias(self) -> None:
        """Leave the bias out of later products."""
        self._operands.pop("bias", None)

    clear_bias = disable_bias

    @api(cpp="SetTail")
    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Change this core's share of M, N or K. -1 keeps one as it is."""
        self._require_enabled("enable_set_tail", "set_tail")
        for axis, size in enumerate((tail_m, tail_n, tail_k)):
            if size != -1:
                self._single[axis] = whole_number(size, "a Matmul's shape")
        self._restart()

    @api(cpp="SetSingleShape")
    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """`set_tail` under its newer name."""
        self.set_tail(single_m, single_n, single_k)

    @api(cpp="SetOrgShape", keywords={"orgK": "org_ka"})
    def set_org_shape(
        self, org_m: int, org_n: int, org_ka: int, org_kb: int | None = None, org_kc: int | None = None
    ) -> None:
        """The shapes of the whole matrices, which give the distance between rows. `org_kc` is C's, if not `org_n`."""
        self._require_enabled("enable_set_org_shape", "set_org_shape")
        sizes = (org_m, org_n, org_ka, org_ka if org_kb is None else org_kb, org_kc or 0)
        m, n, k_a, k_b, n_c = (whole_number(size, "a Matmul's original shape") for size in sizes)
        self._org = (m, n, k_a, k_b, n_c)
        self._restart()

    @api(cpp="SetBatchNum")
    def set_batch_num(self, batch_a: int, batch_b: int) -> None:
        """The batches for the form of `iterate_batch` that takes none. A mixed kernel cannot call it."""
        if type(self._runner) is not Runner:
            raise Fault("field-range", "Matmul.set_batch_num is for the cube alone; pass the batches to iterate_batch")
        self._batches = (batch_a, batch_b)

    @api(cpp="SetHF32", keywords={"enableHF32": "enable_hf32"})
    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        """Round float inputs to HF32, with ties as `set_hf32_trans_mode` takes them."""
        self._spec.require(Feature.FIXPIPE, "Matmul.set_hf32")
        if trans_mode not in (0, 1):
            raise Fault("field-range", f"Matmul.set_hf32: trans_mode is {trans_mode}, but must be 0 or 1")
        self._hf32 = int(trans_mode) if enable_hf32 else None

    @api(cpp="SetQuantScalar")
    def set_quant_scalar(self, quant_scalar: UInt64) -> None:
        """One quantisation word for all of C, as Fixpipe takes it."""
        self._require_enabled("enable_quant_vector", "set_quant_scalar")
        self._quant = quantisation_word(quant_scalar)

    @api(cpp="SetQuantVector", keywords={"quantTensor": "quant_vector"})
    def set_quant_vector(self, quant_vector: Tensor) -> None:
        """A uint64 quantisation word for each column of C, in GM or, on a cube core, in L1."""
        self._require_enabled("enable_quant_vector", "set_quant_vector")
        spaces = (Space.GM, Space.L1) if current().core_id.kind is CoreKind.AIC else (Space.GM,)
        self._check_tensor("the quantisation vector", quant_vector, *spaces)
        if quant_vector.dtype.bits != uint64.bits:
            raise Fault("dtype", f"Matmul: the quantisation vector holds uint64 words, not {quant_vector.dtype}")
        self._quant = quant_vector[0]

    @api(cpp="SetWorkspace", template=("T",))
    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: int | None = None) -> None:
        """Where the results of an asynchronous `iterate`, or of `iterate_n_batch`, wait to be fetched."""
        self._spec.require(Feature.CROSS_CORE_FLAGS, "Matmul.set_workspace")
        self._require_one_master("set_workspace")
        tensor = global_tensor(addr, size) if isinstance(addr, GlobalAddress) else addr
        self._check_tensor("the workspace", tensor, Space.GM)
        self._workspace = tensor.reinterpret_cast(self._types["C"].dtype)

    @api(cpp="SetLocalWorkspace")
    def set_local_workspace(self, tmp_buffer: LocalTensor) -> None:
        """The UB in which the 310P changes layouts, which Matmul there needs and overwrites. Elsewhere a no-op."""
        if operand_type(tmp_buffer, "Matmul: the local workspace").space is not Space.UB:
            raise Fault("dtype", "Matmul: the local workspace must be in UB")
        self._scratch = tmp_buffer.reinterpret_cast(uint8)

    @api(cpp="SetSubBlockIdx", no_ops=("sub_block_idx",))
    def set_sub_block_idx(self, sub_block_idx: int) -> None:
        """What a cube core calls, with 0, in place of `register_matmul`."""
        if sub_block_idx != current().core_id.sub_block:
            raise Fault(
                "not-modelled", f"Matmul.set_sub_block_idx({sub_block_idx}): only a core's own index is modelled"
            )

    @api(cpp="GetSubBlockIdx")
    def get_sub_block_idx(self) -> int:
        """Which of its block's vector cores this is."""
        return current().core_id.sub_block

    set_sparse_index = _refuse("SetSparseIndex", "the 4:2 sparse mode is")
    set_anti_quant_scalar = _refuse("SetAntiQuantScalar", _ANTI_QUANT)
    set_anti_quant_vector = _refuse("SetAntiQuantVector", _ANTI_QUANT)
    set_self_define_data = _refuse("SetSelfDefineData", "the callbacks that would read it are")
    set_user_def_info = _refuse("SetUserDefInfo", "the callbacks that would read it are")

    def _stored_shape(self, name: str, m: int, n: int, k: int) -> tuple[int, int]:
        rows, columns = (m, k) if name == "A" else (k, n)
        return (columns, rows) if self._transposed[name] else (rows, columns)

    def _whole_shape(self, name: str) -> tuple[int, int]:
        """UB holds only this core's share of a matrix. The 950 copies it out in rows of whole blocks."""
        kind = self._types[name]
        if space_of(kind.position) is Space.UB and self._types["A"].layout == LayoutMode.NONE:
            rows, columns = self._stored_shape(name, *self._single)
            in_blocks = self._spec.has(Feature.DIRECT_CUBE_VECTOR_PATHS)
            return rows, round_up(columns, block_elements(kind.dtype)) if in_blocks else columns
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
        """As on the chip, a vector core's operand in UB is copied to GM at once."""
        is_tensor = isinstance(given, Tensor)
        self._operands[name] = given[0] if is_tensor else given  # the kernel may point its tensor elsewhere later
        self._staged.pop(name, None)
        if not is_tensor or given._type.space is not Space.UB:
            return
        self._require_one_master(f"{name} in UB")
        if self._home(name) is Space.UB:
            hand_over(HardEvent.V_MTE3)
        else:
            self._stage(name, batched=self._types["A"].layout != LayoutMode.NONE, limit=room_in(given))

    def _stage(self, name: str, batched: bool, limit: int = _NO_LIMIT) -> Tensor:
        tensor = self._operands[name]
        needed = min(limit, tensor.get_size() or room_in(tensor) if batched else max(self._extent(name), 0))
        if name not in self._staged or self._staged[name][1] < needed:
            self._staged[name] = self._staging.send(name, tensor, needed), needed
        return self._staged[name][0]

    def _reachable(self, name: str, batched: bool) -> Tensor:
        if self._operands[name]._type.space is self._home(name):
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
        if not nz:
            self._check_row_length(name, pitch)
        return Matrix(self._reachable(name, batched), nz, pitch)

    def _check_row_length(self, name: str, pitch: int) -> None:
        if pitch > UINT16_MAX and not self._config.intrinsics_check and not self._spec.has(Feature.LONG_ND_ROWS):
            raise Fault(
                "field-range",
                f"Matmul: rows of {name} lie {pitch} elements apart, and above {UINT16_MAX} the chip reads the wrong "
                "ones unless MatmulConfig.intrinsics_check is set",
            )

    def _product(self, batched: bool = False) -> Product:
        geometry, (m, n, k) = self._geometry(), self._single
        if min(m, n, k) <= 0:
            raise Fault(
                "field-range",
                f"Matmul: this core's M, N and K are {m}, {n} and {k}, but each must be at least 1; skip idle cores",
            )
        ragged = m % geometry.a.base or n % geometry.b.base or k % geometry.a.base_k
        if ragged and (self._config.do_basic_block or self._config.do_special_basic_block):
            raise Fault(
                "field-range",
                f"Matmul's BasicBlock templates have no code for a tail, but {m} × {n} × {k} is no whole number of "
                "base tiles; use the Norm template",
            )
        a, b = self._matrix("A", geometry.a, batched), self._matrix("B", geometry.b, batched)
        bias = self._reachable("bias", batched) if "bias" in self._operands else None
        if bias is not None and self._config.is_partial_output:
            raise Fault("not-modelled", "Matmul: a bias with is_partial_output is not modelled; add it afterwards")
        return Product(geometry, a, b, m, n, k, bias, self._hf32, self._version, bool(self._static), self._scratch)

    @property
    def _row_unit(self) -> int:
        kind = self._types["C"]
        return BLOCK_BYTES // kind.dtype.sizeof() if kind.format == CubeFormat.ND_ALIGN else 1

    def _output(self, tensor: Tensor, en_atomic: int, packed: bool) -> Output:
        kind, inputs, config = self._types["C"], self._types["A"].dtype, self._config
        if en_atomic not in (0, 1, 2, 3):
            raise Fault("field-range", f"Matmul: en_atomic is {en_atomic}, but must be 0, or 1, 2, 3 for add, max, min")
        if en_atomic and tensor._type.space is not Space.GM:
            raise Fault("field-range", "Matmul: en_atomic works only on a C in GM")
        quantised = rules.needs_scale(kind.dtype, inputs)
        if quantised and self._quant is None:
            raise Fault(
                "dtype",
                f"Matmul: {rules.sum_type(inputs)} sums become {kind.dtype} only by a scale; call set_quant_scalar or "
                "set_quant_vector",
            )
        if self._quant is not None and not quantised:
            raise Fault("dtype", f"Matmul: {inputs} products are not scaled on their way to {kind.dtype}; set no scale")
        org_m, org_n, _, _, n_c = self._org
        nz, by_columns = kind.format == CubeFormat.NZ, kind.format == CubeFormat.COLUMN_MAJOR
        if nz and (config.is_enable_channel_split or tensor._type.space is Space.L1):
            pitch = round_up(org_m, FRACTAL_ROWS)
        else:
            pitch = org_m if nz or by_columns else round_up(n_c or org_n, self._row_unit)
        if by_columns and packed:
            raise Fault("not-modelled", "Matmul: en_sequential_write of a COLUMN_MAJOR C is not modelled")
        return Output(
            tensor,
            nz,
            None if packed else pitch,
            channel_split=bool(config.is_enable_channel_split),
            atomic=en_atomic,
            quant=self._quant,
            row_unit=self._row_unit,
            column_major=by_columns,
            relu=bool(config.enable_relu),
            split=self._split(tensor),
        )

    def _split(self, tensor: Tensor) -> int:
        """Two vector cores that ask for one product together each get half of a C in UB."""
        paired = self._types["A"].ib_share and self._types["B"].ib_share and current().launch.vectors == 2
        if not paired or tensor._type.space is not Space.UB:
            return 0
        self._spec.require(Feature.DIRECT_CUBE_VECTOR_PATHS, "A C in UB with A and B both shared", "Write C to GM")
        return SPLIT_COLUMNS if self._policy is MatmulPolicy.SplitNMatmulPolicy else SPLIT_ROWS
