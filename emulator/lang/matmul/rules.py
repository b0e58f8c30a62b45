"""What the vendor's reference demands of a Matmul's types, configuration and tiling."""

from __future__ import annotations

from ascemu.isa.arch import ArchSpec, Feature
from ascemu.isa.dtypes import DType, bfloat16, float16, float32, int4, int8, int32
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.fixpipe import CASTS, SCALINGS
from ascemu.isa.instructions.cube.mmad import MMAD
from ascemu.isa.instructions.cube.rules import ceil_div
from ascemu.isa.machine import Space
from ascemu.lang.cube.formats import CubeFormat, LayoutMode, MatmulPolicy, ScheduleType
from ascemu.lang.enums import TPosition, space_of
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.tiling import TCubeTiling

_INPUTS = (float16, bfloat16, float32, int8, int4)
_FORMATS = {
    "A": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.VECTOR, CubeFormat.SCALAR, CubeFormat.COLUMN_MAJOR),
    "B": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.SCALAR, CubeFormat.COLUMN_MAJOR),
    "C": (CubeFormat.ND, CubeFormat.NZ, CubeFormat.ND_ALIGN, CubeFormat.COLUMN_MAJOR),
}
_RESULTS_THROUGH_UB = {float32: (float32, float16), int32: (int32, float16, int8)}
# The switches that change a result, each with what a chip needs for it.
_NEEDS = {
    "do_basic_block": Feature.FIXPIPE,
    "schedule_type": Feature.FIXPIPE,
    "is_partial_output": Feature.FIXPIPE,
    "is_enable_channel_split": Feature.FIXPIPE,
    "enable_mix_dual_master": Feature.CROSS_CORE_FLAGS,
    "enable_relu": Feature.MATMUL_RELU,
}
_NOT_MODELLED = ("intra_block_part_sum", "batch_out_mode", "is_co1_shared")
SPLIT_POLICIES = (MatmulPolicy.SplitMMatmulPolicy, MatmulPolicy.SplitNMatmulPolicy)


def sum_type(inputs: DType) -> DType:
    return float32 if inputs.is_float() else int32


def needs_scale(result: DType, inputs: DType) -> bool:
    return (result, sum_type(inputs)) not in CASTS


def bias_types(inputs: DType, spec: ArchSpec) -> tuple[DType, ...]:
    if inputs.is_int() or not spec.has(Feature.FIXPIPE):
        return (sum_type(inputs),)
    return (float32, float16, bfloat16) if spec.has(Feature.BFLOAT16_BIAS) else (float32, float16)


def _result_types(inputs: DType, spec: ArchSpec) -> list[DType]:
    if not spec.has(Feature.FIXPIPE):
        return list(_RESULTS_THROUGH_UB[sum_type(inputs)])
    return [target for target, source in CASTS | SCALINGS[spec.arch] if source is sum_type(inputs)]


def check_types(a: MatmulType, b: MatmulType, c: MatmulType, spec: ArchSpec) -> None:
    for name, kind in zip("ABC", (a, b, c), strict=True):
        _check_format(name, kind, spec)
    inputs = [each for each in _INPUTS if (sum_type(each), each, each) in MMAD.dtypes[spec.arch]]
    if not spec.has(Feature.FIXPIPE):
        inputs.remove(int4)
    if a.dtype is not b.dtype or a.dtype not in inputs:
        raise Fault(
            "dtype",
            f"Matmul: on {spec.arch.chips}, A and B must both be one of {', '.join(map(str, inputs))}, "
            f"not {a.dtype} and {b.dtype}",
        )
    results = _result_types(a.dtype, spec)
    if c.dtype not in results:
        raise Fault("dtype", f"Matmul of {a.dtype} gives C as {', '.join(map(str, results))}, not {c.dtype}")
    if c.position == TPosition.CO1 and (c.format != CubeFormat.NZ or c.dtype is not sum_type(a.dtype)):
        raise Fault("dtype", f"Matmul: a C in CO1 must be NZ and {sum_type(a.dtype)}")
    if a.is_trans and (a.dtype is int4 or (a.dtype is int8 and not spec.has(Feature.FIXPIPE))):
        raise Fault("dtype", f"Matmul cannot transpose an {a.dtype} A on {spec.arch.chips}; store it with K contiguous")


def _check_format(name: str, kind: MatmulType, spec: ArchSpec) -> None:
    if not isinstance(kind, MatmulType):
        raise Fault("dtype", f"Matmul: {name} must be a MatmulType, not {type(kind).__name__}")
    if kind.format not in _FORMATS[name]:
        formats = " or ".join(each.name for each in _FORMATS[name])
        raise Fault("dtype", f"Matmul: {name} must be {formats}, not {kind.format!r}")
    if kind.format == CubeFormat.COLUMN_MAJOR:
        spec.require(Feature.FIXPIPE_ANY_LAYOUT, f"Matmul's COLUMN_MAJOR {name}", "Transpose an ND matrix")
        if kind.position != TPosition.GM:
            raise Fault("dtype", f"Matmul: a COLUMN_MAJOR {name} must be in GM")
    if kind.format in (CubeFormat.VECTOR, CubeFormat.SCALAR):
        spec.require(Feature.FIXPIPE, f"Matmul's {CubeFormat(kind.format).name} format", "Use ND")
    if kind.layout not in (LayoutMode.NONE, LayoutMode.NORMAL):
        spec.require(Feature.FIXPIPE, f"Matmul's layout {LayoutMode(kind.layout).name}", "Use NORMAL")
    if kind.ib_share:
        spec.require(Feature.CROSS_CORE_FLAGS, "Matmul's ib_share")


def check_config(config: MatmulConfig, policy: MatmulPolicy, types: dict[str, MatmulType], spec: ArchSpec) -> None:
    a, b, c = types["A"], types["B"], types["C"]
    for name in _NOT_MODELLED:
        if getattr(config, name):
            raise Fault(
                "not-modelled", f"MatmulConfig.{name} = {getattr(config, name)!r} is not modelled; leave it as it was"
            )
    for name, feature in _NEEDS.items():
        if getattr(config, name):
            spec.require(feature, f"MatmulConfig.{name}")
    if policy != MatmulPolicy.MatmulPolicy:
        needed = Feature.DIRECT_CUBE_VECTOR_PATHS if policy in SPLIT_POLICIES else Feature.FIXPIPE
        spec.require(needed, MatmulPolicy(policy).name)
    if policy in SPLIT_POLICIES and not (a.ib_share and b.ib_share and space_of(c.position) is Space.UB):
        raise Fault("dtype", f"{MatmulPolicy(policy).name} needs ib_share on both A and B, and a C in UB")
    if policy == MatmulPolicy.NBuffer33MatmulPolicy and not config.do_multi_data_load:
        raise Fault("field-range", "NBuffer33MatmulPolicy works only with the MDL template")
    if config.is_enable_channel_split and (c.format != CubeFormat.NZ or c.dtype is not float32):
        raise Fault("dtype", "MatmulConfig.is_enable_channel_split works only for a float32 C in NZ")
    if config.do_basic_block and (a.dtype.is_int() or a.format in (CubeFormat.SCALAR, CubeFormat.VECTOR)):
        raise Fault("dtype", "Matmul's BasicBlock template takes only matrices of float16, bfloat16 or float32")
    if config.do_special_mdl and config.do_multi_data_load:
        raise Fault("field-range", "MatmulConfig.do_special_mdl needs do_multi_data_load to be false")
    if config.is_partial_output and not config.do_multi_data_load:
        raise Fault("field-range", "MatmulConfig.is_partial_output works only with the MDL template")
    if config.schedule_type == ScheduleType.OUTER_PRODUCT and c.position != TPosition.GM:
        raise Fault("dtype", "Matmul's OUTER_PRODUCT schedule works only for a C in GM")


def check_tiling(t: TCubeTiling, config: MatmulConfig) -> None:
    for name, values in (("is_bias", (0, 1)), ("iterate_order", (0, 1))):
        if getattr(t, name) not in values:
            raise Fault("field-range", f"the Matmul tiling's {name} is {getattr(t, name)}, but must be 0 or 1")
    for name in ("db_l0a", "db_l0b", "db_l0c"):
        if getattr(t, name) not in (0, 1, 2):
            raise Fault("field-range", f"the Matmul tiling's {name} is {getattr(t, name)}, but must be 1 or 2")
    if config.do_multi_data_load or config.do_special_mdl:
        _check_mdl(t, config)


def _check_mdl(t: TCubeTiling, config: MatmulConfig) -> None:
    loads_a, loads_b = (ceil_div(t.single_core_k, t.base_k * max(step, 1)) for step in (t.step_k_a, t.step_k_b))
    most_step_n = 2 if config.do_special_mdl else 1
    for name, loads, most in (("step_m", loads_a, 1), ("step_n", loads_b, most_step_n)):
        if loads > 1 and getattr(t, name) > most:
            raise Fault(
                "field-range",
                f"the Matmul tiling's {name} is {getattr(t, name)}, but this template allows at most {most} unless one "
                "load brings all of K",
            )
    if min(loads_a, loads_b) > 0 and loads_a % loads_b and loads_b % loads_a:
        raise Fault(
            "field-range",
            f"the Matmul tiling covers K in {loads_a} loads of A and {loads_b} of B, but the MDL template needs one "
            "count to be a multiple of the other; change step_k_a or step_k_b",
        )
    if {1: loads_a, 2: loads_b}.get(config.do_mte2_preload, 1) > 1:
        raise Fault("field-range", "MatmulConfig.do_mte2_preload needs one load to bring all of K; raise the steps")
