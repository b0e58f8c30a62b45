"""One valid use of each call that takes temporary space, with the least that the host functions say it needs."""

import numpy as np

from ascemu import asc
from ascemu.asc.lib import host
from tests.lang.highlevel.harness import junk, normal

adv = asc.adv
ONE_SOURCE = (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "ceil", "cos", "cosh", "digamma", "erf", "erfc", "exp"),
    *("floor", "frac", "lgamma", "log2", "sigmoid", "sign", "sin", "sinh", "tan", "tanh", "trunc"),
)


def uses(dtype, rows=3, width=96):
    """For each name: the function, its arguments and keywords, and the least temporary space."""
    size, count, shape, platform = np.dtype(dtype).itemsize, rows * width, (rows, width), host.get_ascendc_platform()
    found, seeds = {}, iter(range(1000))

    def add(name, sizes, *arguments, label="", **keywords):
        found[name + label] = getattr(adv, name), arguments, keywords, sizes if isinstance(sizes, int) else sizes[1]

    def x(*sizes, kind=dtype):
        return np.abs(normal(sizes or shape, kind, next(seeds))) + kind(0.5)

    def out(*sizes, kind=dtype):
        return junk(sizes or shape, kind)

    def blocks(kind=dtype):
        return x(rows, 1, kind=kind).repeat(32 // np.dtype(kind).itemsize, 1)

    def sizes_of(name, *arguments):
        return getattr(host, f"get_{name}_max_min_tmp_size")(*arguments)

    for name in ONE_SOURCE:
        add(name, sizes_of(name, shape, size), out(), x(), count)
    for name in "gelu", "faster_gelu", "faster_gelu_v2":
        add(name, sizes_of("gelu", shape, size), *[x()] * 2, high_precision=True)
    for name in "fmod", "geglu", "reglu", "swiglu":
        add(name, sizes_of(name, shape, size), out(), x(), x())
    add("round", sizes_of("round", platform, shape, size), out(), x())
    add("axpy", sizes_of("axpy", shape, size), out(), x(), 2)
    add("clamp_min", sizes_of("clamp", shape, size), out(), x(), 1)
    add("power", sizes_of("power", shape, [1], False, size), out(), x(), 2)

    least = host.get_softmax_min_tmp_size(shape, size)
    for name in "softmax", "log_softmax", "simple_softmax":
        add(name, least, out(), blocks(), blocks(), x())
    for kind in {dtype, np.float32}:
        part, total, top, label = x(), blocks(kind), blocks(kind), f" with {kind.__name__} statistics"
        arguments = part, total, top, part, blocks(), total, top
        least = host.get_softmax_flash_v2_min_tmp_size(shape, size, total.itemsize, True)
        add("softmax_flash_v2", least, *arguments, is_update=True, label=label)
        add(
            "softmax_flash", host.get_softmax_flash_min_tmp_size(shape, size, True), *arguments, None, True, label=label
        )
    add("softmax_grad", host.get_softmax_grad_min_tmp_size(shape, size, False), out(), x(), x())
    add("softmax_grad_front", host.get_softmax_grad_min_tmp_size(shape, size, True), blocks(), x(), x())

    batch, para, f32 = (1, *shape), (rows, width, width), np.float32
    weights = x(width), x(width)
    add("rms_norm", sizes_of("rms_norm", batch, size), out(), x(), x(width), 0.1)
    add("layer_norm", sizes_of("layer_norm", batch, size, False), out(), out(rows), out(rows), x(), *weights, 0.1)
    arguments = out(), out(rows, kind=f32), out(rows, kind=f32), x(), *weights, 0.1, para
    add("layer_norm", sizes_of("layer_norm", shape, size, False, True, False), *arguments, label=" with rstd")
    arguments = out(), out(rows, kind=f32), x(rows, kind=f32), x(rows, kind=f32), x(), *weights, 0.1, para
    add("normalize", sizes_of("normalize", shape, size, size, False, True, False), *arguments)
    arguments = out(), out(rows), out(rows), x(), x(), *weights, 2, 0.1
    add("deep_norm", sizes_of("deep_norm", batch, size, False, False), *arguments)
    arguments = out(), out(width), out(width), x(), x(rows), x(rows), 0.1
    add("batch_norm", sizes_of("batch_norm", (rows, 1, width), (rows, 1, width), size, False), *arguments)
    image = rows, 2, 1, width // 2
    arguments = out(), out(rows), out(rows), x(*image), x(2), x(2), 0.1
    add("group_norm", sizes_of("group_norm", image, size, False, 1), *arguments, group_num=1)
    arguments = out(), out(), x(), x(), x(rows), x(rows), x(width), 0.1
    add("layer_norm_grad", sizes_of("layer_norm_grad", batch, size), *arguments)
    add("layer_norm_grad_beta", sizes_of("layer_norm_grad_beta", batch, size), out(width), out(width), x(), x())
    running = x(kind=f32), x(kind=f32)
    arguments = out(kind=f32), out(kind=f32), *running, x(), (1, count, count, 0.5)
    add("welford_update", sizes_of("welford_update", shape, size, 4, False, False), *arguments)
    arguments = out(1, kind=f32), out(1, kind=f32), *running, (2, count, 2, count - 8, 1, 8, 0.1, 0.1)
    add("welford_finalize", sizes_of("welford_finalize", shape, 4), *arguments)

    add("sum", sizes_of("sum", width, size), out(rows), x(), para)
    add("mean", sizes_of("mean", width, size, 4), out(rows), x(), para, acc_type=asc.float32)
    data_type = host.DataType.DT_FLOAT if dtype is f32 else host.DataType.DT_FLOAT16
    for name in ("reduce_max", "reduce_sum", "reduce_prod") if dtype is f32 else ("reduce_min",):
        for pattern in adv.ReducePattern:
            least = sizes_of(name, shape, data_type, pattern, True, False)
            add(name, least, out(shape[pattern]), x(), shape, pattern=pattern, label=f" {pattern.name}")
    add("cumsum", sizes_of("cumsum", shape, size, True), out(), out(width), x(), shape)
    least = sizes_of("broadcast", platform, (rows, 1), (rows, width - 1), size)
    add("broadcast", least, out(rows, width - 1), x(rows), (rows, width - 1), (rows, 1))
    add("pad", sizes_of("pad", (16, width - 1), size), out(16, width), x(16, width - 1), (1, 0, 0))
    mask = np.ones(shape, np.uint8)
    add("select", sizes_of("select", shape, [1], size, shape, 1, True), out(), x(), 0, mask, para)
    add("dropout", sizes_of("dropout", shape, size), out(), x(), mask, 0.5, para)
    for mode, inner in (adv.TopKMode.TOPK_NORMAL, 96), (adv.TopKMode.TOPK_NSMALL, 32):
        arguments = out(rows, 16), out(rows, 16, kind=np.int32), x(rows, inner), None, None, 16, None
        least = sizes_of("topk", platform, inner, rows, False, False, mode, False, size)
        add("topk", least, *arguments, (rows, inner, inner), False, topk_mode=mode, label=f" {mode.name}")
    add("ascend_quant", sizes_of("ascend_quant", [32 * count], size), out(32 * rows, kind=np.int8), x(32 * rows), 2, 0)
    arguments = out(kind=f32), np.ones(shape, np.int32), x(width, kind=f32), para
    add("ascend_dequant", sizes_of("ascend_dequant", shape, 4), *arguments)
    return found
