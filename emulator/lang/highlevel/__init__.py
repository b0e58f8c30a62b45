# ruff: noqa: RUF022
"""The high-level vector library. Every call is a sequence of basic instructions, and costs what they cost."""

import inspect

from ascemu.lang import spelling
from ascemu.lang.api import Task, Unit, api, declaration
from ascemu.lang.highlevel.elementwise import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    axpy,
    ceil,
    clamp_max,
    clamp_min,
    cos,
    cosh,
    digamma,
    erf,
    erfc,
    exp,
    faster_gelu,
    faster_gelu_v2,
    floor,
    fmod,
    frac,
    geglu,
    gelu,
    lgamma,
    log,
    log2,
    log10,
    power,
    reglu,
    round,
    sigmoid,
    sign,
    silu,
    sin,
    sinh,
    swiglu,
    swish,
    tan,
    tanh,
    trunc,
    xor,
)
from ascemu.lang.highlevel.layout import arange, arith_progression, broadcast, pad, unpad
from ascemu.lang.highlevel.norms import (
    batch_norm,
    deep_norm,
    group_norm,
    layer_norm,
    layer_norm_grad,
    layer_norm_grad_beta,
    normalize,
    rms_norm,
    rmsnorm,
    welford_finalize,
    welford_update,
)
from ascemu.lang.highlevel.params import (
    AntiQuantShapeInfo,
    CumSumAlgorithm,
    CumSumConfig,
    CumSumInfo,
    DeQuantMode,
    DequantParams,
    DropOutShapeInfo,
    LayerNormConfig,
    LayerNormPara,
    MeanParams,
    NormalizeConfig,
    NormalizePara,
    PadParams,
    Pattern,
    QuantConfig,
    ReducePattern,
    SelectWithBytesMaskShapeInfo,
    SoftmaxConfig,
    SoftmaxMode,
    SoftMaxShapeInfo,
    SumParams,
    TopKInfo,
    TopKMode,
    UnPadParams,
    WelfordFinalizePara,
    WelfordUpdateParam,
)
from ascemu.lang.highlevel.quantization import ascend_anti_quant, ascend_dequant, ascend_quant, quant
from ascemu.lang.highlevel.reductions import (
    cumsum,
    mean,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    reduce_xor_sum,
    sum,
)
from ascemu.lang.highlevel.selection import dropout, select, select_with_bytes_mask, topk
from ascemu.lang.highlevel.softmaxes import (
    adjust_softmax_res,
    log_softmax,
    simple_softmax,
    softmax,
    softmax_flash,
    softmax_flash_v2,
    softmax_grad,
    softmax_grad_front,
)
from ascemu.lang.highlevel.tilings import (
    BatchNormTiling,
    DeepNormTiling,
    GroupNormTiling,
    LayerNormGradBetaTiling,
    LayerNormGradTiling,
    LayerNormTiling,
    LogSoftMaxTiling,
    PadTiling,
    RmsNormTiling,
    SoftMaxTiling,
    SoftmaxTiling,
    UnPadTiling,
)
from ascemu.lang.vector import concat, extract, mrg_sort, sort

__all__ = [
    "AntiQuantShapeInfo", "BatchNormTiling", "CumSumAlgorithm", "CumSumConfig", "CumSumInfo", "DeQuantMode",
    "DeepNormTiling", "DequantParams", "DropOutShapeInfo", "GroupNormTiling", "LayerNormConfig",
    "LayerNormGradBetaTiling", "LayerNormGradTiling", "LayerNormPara", "LayerNormTiling", "LogSoftMaxTiling",
    "MeanParams", "NormalizeConfig", "NormalizePara", "PadParams", "PadTiling", "Pattern", "QuantConfig",
    "ReducePattern", "RmsNormTiling", "SelectWithBytesMaskShapeInfo", "SoftMaxShapeInfo", "SoftMaxTiling",
    "SoftmaxConfig", "SoftmaxMode", "SoftmaxTiling", "SumParams", "TopKInfo", "TopKMode", "UnPadParams",
    "UnPadTiling", "WelfordFinalizePara", "WelfordUpdateParam", "acos", "acosh", "adjust_softmax_res", "arange",
    "arith_progression", "ascend_anti_quant", "ascend_dequant", "ascend_quant", "asin", "asinh", "atan", "atanh",
    "axpy", "batch_norm", "broadcast", "ceil", "clamp_max", "clamp_min", "concat", "cos", "cosh", "cumsum",
    "deep_norm", "digamma", "dropout", "erf", "erfc", "exp", "extract", "faster_gelu", "faster_gelu_v2", "floor",
    "fmod", "frac", "geglu", "gelu", "group_norm", "layer_norm", "layer_norm_grad", "layer_norm_grad_beta", "lgamma",
    "log", "log10", "log2", "log_softmax", "mean", "mrg_sort", "normalize", "pad", "power", "quant", "reduce_all",
    "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "reduce_xor_sum", "reglu",
    "rms_norm", "rmsnorm", "round", "select", "select_with_bytes_mask", "sigmoid", "sign", "silu", "simple_softmax",
    "sin", "sinh", "softmax", "softmax_flash", "softmax_flash_v2", "softmax_grad", "softmax_grad_front", "sort",
    "sum", "swiglu", "swish", "tan", "tanh", "topk", "trunc", "unpad", "welford_finalize", "welford_update", "xor",
]  # fmt: skip

_ALIASES = {
    "softmax": "SoftMax",
    "log_softmax": "LogSoftMax",
    "simple_softmax": "SimpleSoftMax",
    "broadcast": "BroadCast",
}
_KEYWORDS = {"srcTensor0": "src0", "srcTensor1": "src1", "lastRowTensor": "last_row", "cumSumInfo": "cumsum_info"}


def _declare() -> None:
    members = {name: globals()[name] for name in __all__}
    for name, member in members.items():
        if declaration(member) is None and inspect.isfunction(member):
            cpp, *aliases = (spelling.pascal_case(key) for key, each in members.items() if each is member)
            keywords = {key: each for key, each in _KEYWORDS.items() if each in spelling.parameters(member)}
            aliases += [_ALIASES[name]] if name in _ALIASES else []
            api(cpp, Task.LIBRARY, Unit.VECTOR, ("T",), tuple(aliases), keywords)(member)
        elif declaration(member) is None:
            api(name, Task.LIBRARY)(member)


_declare()
