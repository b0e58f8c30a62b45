"""A causal convolution whose weights decay: y[t] = Σ w[k] x[t - k] exp(-k / tau), with x zero before its start."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ascemu import asc, ops
from ascemu.kernels.common import (
    BUFFERS,
    CORES,
    FLOATS,
    ceil_div,
    convert,
    copy_exact,
    cores_to_write,
    float32_tolerance,
    global_tensor,
    largest,
    my_share,
    new_queue,
    require_types,
    round_down,
    round_up,
    scratch,
    staggered,
    ub_budget,
)
from ascemu.kernels.strips import LANES, PER_BLOCK, Walk, sweep

MAX_KSIZE = 4096  # the halo and the taps stay in UB
_FASTEST_DECAY = 200.0  # exp(-200) is 0 in float32 already, and an infinite rate would make the first tap NaN
_ALIGN = 16  # elements: whole blocks in any of the types


@dataclass(frozen=True, kw_only=True)
class PulseTiling(ops.Tiling):
    signals: int
    length: int
    ksize: int
    rate: float  # 1 / tau
    tile: int
    buffers: int


@asc.jit
class KernelPulseConv:
    def init(self, x: asc.GlobalAddress, w: asc.GlobalAddress, y: asc.GlobalAddress, t: PulseTiling) -> None:
        self.x, self.y, self.tiling, self.dtype = x, y, t, x.dtype
        pipe, window = asc.TPipe(), t.tile + t.ksize + _ALIGN
        self.in_queue = new_queue(pipe, asc.TPosition.VECIN, t.buffers, window * self.dtype.sizeof())
        self.out_queue = new_queue(pipe, asc.TPosition.VECOUT, t.buffers, t.tile * self.dtype.sizeof())
        self.window, self.taps = staggered(pipe, window), staggered(pipe, t.ksize)
        self.shifted, self.total = staggered(pipe, t.tile), staggered(pipe, t.tile)
        self.tap_blocks = scratch(pipe, asc.float32, LANES)
        offsets = scratch(pipe, asc.int32, t.tile)
        asc.create_vec_index(offsets, 0, t.tile)
        asc.muls(offsets, offsets, 4, t.tile)
        self.offsets = offsets.reinterpret_cast(asc.uint32)

        # taps[k] = w[k] * exp(-k / tau)
        self.copy_in(global_tensor(w), t.ksize)
        count = round_up(t.ksize, PER_BLOCK)  # Brcb reads eight at a time
        self.widen(self.window, count)
        asc.create_vec_index(self.taps, 0.0, count)
        asc.muls(self.taps, self.taps, -t.rate, count)
        asc.exp(self.taps, self.taps, count)
        asc.mul(self.taps, self.taps, self.window, count)

    def process(self) -> None:
        t = self.tiling
        tiles = ceil_div(t.length, t.tile)
        for item in my_share(t.signals * tiles):
            signal, start = item // tiles, item % tiles * t.tile
            count, halo = min(t.tile, t.length - start), min(t.ksize - 1, start)
            self.copy_in(global_tensor(self.x, signal * t.length + start - halo), halo + count)
            self.compute(halo, count)
            self.copy_out(global_tensor(self.y, signal * t.length + start), count)

    def copy_in(self, source: asc.GlobalTensor, count: int) -> None:
        local = self.in_queue.alloc_tensor(self.dtype)
        copy_exact(local, source, count)
        self.in_queue.enque(local)

    def widen(self, dst: asc.LocalTensor, count: int) -> None:
        local = self.in_queue.deque(self.dtype)
        convert(dst, local, count)
        self.in_queue.free_tensor(local)

    def compute(self, halo: int, count: int) -> None:
        zeros = round_up(self.tiling.ksize - 1 - halo, _ALIGN)  # stand for the samples before the signal's start
        if zeros:
            asc.duplicate(self.window, 0, zeros)
        self.widen(self.window[zeros:], halo + count)
        asc.duplicate(self.total, 0, count)
        shifted = Walk(self.shifted, 0, LANES)
        for k in range(self.tiling.ksize):
            if k % PER_BLOCK == 0:  # fill a block with each of the next eight taps
                asc.brcb(self.tap_blocks, self.taps[k:], 1, asc.BrcbRepeatParams(1, 8))
            # An operand must start on a 32-byte block, but Gather reads from any element.
            asc.gather(self.shifted, self.window, self.offsets, 4 * (zeros + halo - k), count)
            tap = Walk(self.tap_blocks[k % PER_BLOCK * PER_BLOCK :], 0, 0, block_stride=0)
            sweep(asc.mul, shifted, shifted, tap, 1, count)
            if k > halo:  # before the signal's start a tap adds nothing, even if it is infinite
                asc.duplicate(self.shifted, 0, min(count, k - halo))
            asc.add(self.total, self.total, self.shifted, count)
        out = self.out_queue.alloc_tensor(self.dtype)
        convert(out, self.total, count)
        self.out_queue.enque(out)

    def copy_out(self, target: asc.GlobalTensor, count: int) -> None:
        out = self.out_queue.deque(self.dtype)
        copy_exact(target, out, count)
        self.out_queue.free_tensor(out)


@asc.jit
def pulse_conv_kernel(
    x: asc.GlobalAddress, w: asc.GlobalAddress, y: asc.GlobalAddress, workspace: asc.GlobalAddress, tiling: PulseTiling
) -> None:
    kernel = KernelPulseConv()
    kernel.init(x, w, y, tiling)
    kernel.process()


def infer(x: ops.TensorSpec, w: ops.TensorSpec, tau: float, ksize: int | None) -> ops.TensorSpec:
    ops.require(x.ndim, "x is a scalar, but must have a last axis for time")
    ops.require(1 <= w.size <= MAX_KSIZE, f"w has {w.size} weights, but must have from 1 to {MAX_KSIZE}")
    ops.require(ksize in (None, w.size), f"ksize is {ksize}, but w has {w.size} weights")
    ops.require(tau > 0, f"tau is {tau}, but must be above 0")
    return x


def pulse_tiling(
    chip: ops.Chip,
    x: ops.TensorSpec,
    w: ops.TensorSpec,
    tau: float,
    tile: int | None = None,
    buffers: int = 2,
    cores: int | None = None,
) -> PulseTiling:
    require_types(chip, x)
    length = max(1, x.shape[-1])
    signals, ksize, cores = x.size // length, min(w.size, length), cores or chip.vector_cores
    if tile is None:
        room = ub_budget(chip) - (ksize + _ALIGN) * (buffers * x.itemsize + 8)
        share = round_up(ceil_div(length, ceil_div(cores, max(1, signals))), 128)
        tile = max(128, min(share, round_down(room // (2 * buffers * x.itemsize + 16), 128)))
    cores = cores_to_write(chip, cores, length, tile, x.itemsize)
    blocks, rate = min(cores, signals * ceil_div(length, tile)), min(1 / tau, _FASTEST_DECAY)
    return PulseTiling(
        blocks=blocks, signals=signals, length=length, ksize=ksize, rate=rate, tile=tile, buffers=buffers
    )


def reference(x: np.ndarray, w: np.ndarray, tau: float) -> np.ndarray:
    x, y = x.astype(np.float64), np.zeros(x.shape)
    for k, weight in enumerate(w[: x.shape[-1]]):
        y[..., k:] += float(weight) * np.exp(-k / tau) * x[..., : x.shape[-1] - k]
    return y


pulse_conv = ops.register(
    ops.Operator(
        ops.Prototype(
            "pulse_conv",
            [ops.Tensor("x", FLOATS), ops.Tensor("w", FLOATS, shape=["ksize"])],
            [ops.Tensor("y", FLOATS)],
            [
                ops.Attribute("tau", "float", help="the weights' time constant, in samples"),
                ops.Attribute("ksize", "int", None, "the number of weights; by default the length of w"),
            ],
        ),
        summary="causal convolution along the last axis, with exponentially decaying weights",
        infer=infer,
        tiling=pulse_tiling,
        kernel=pulse_conv_kernel,
        reference=reference,
        tolerance=lambda x, w: float32_tolerance(x.dtype, largest(x) * largest(w) * w.size**0.5),
        options=[ops.Option("tile", (128, 256, 512, 1024, 2048, 4096), "output points in a tile"), BUFFERS, CORES],
        strategies={"baseline": {"tile": 128}, "adaptive": {}},
        example=ops.Example(
            shape=(1 << 16,),
            inputs=lambda shape, ksize: [shape, (8 if ksize is None else max(0, ksize),)],
            attributes={"tau": 4.0},
        ),
    )
)
