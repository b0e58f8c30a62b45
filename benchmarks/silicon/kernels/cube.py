"""Small kernels around one 128×128×128 product, and hand-overs between cube and vector cores."""

from typing import Any

from ascemu import asc
from benchmarks.silicon.kernels.common import Launched, array, gm, handshake, load_as_nz, queue, ub

__all__ = ["cube_steps", "cube_to_vector", "vector_to_cube"]

Address = asc.GlobalAddress
SIDE = 128
TILE = SIDE * SIDE
HALF_TILE = TILE // 2
FRACTALS = SIDE // 16
TO_VECTOR, TO_CUBE = 0, 1  # cross-core flags
WITHIN_BLOCK = 2  # the mode of a flag between a cube core and its vector cores


class QueuedProduct:
    """The textbook product of two tiles, with a single-slot queue for every buffer."""

    def __init__(self) -> None:
        self.pipe, at = asc.TPipe(), asc.TPosition
        self.a1, self.b1, self.a2, self.b2 = (queue(self.pipe, p, 1, 2 * TILE) for p in (at.A1, at.B1, at.A2, at.B2))
        self.results = queue(self.pipe, at.CO1, 1, 4 * TILE)

    def multiply(self, a: asc.GlobalTensor, a_pitch: int, b: asc.GlobalTensor) -> asc.LocalTensor:
        loaded = self.a1.alloc_tensor(asc.float16), self.b1.alloc_tensor(asc.float16)
        load_as_nz(loaded[0], a, SIDE, SIDE, a_pitch)
        load_as_nz(loaded[1], b, SIDE, SIDE, SIDE)
        self.a1.enque(loaded[0])
        self.b1.enque(loaded[1])
        for l1, l0, transposed in ((self.a1, self.a2, False), (self.b1, self.b2, True)):
            source, target = l1.deque(asc.float16), l0.alloc_tensor(asc.float16)
            strip = asc.LoadData2DParams(0, FRACTALS, FRACTALS, if_transpose=transposed)
            for index in range(FRACTALS):
                asc.load_data(target[index * 16 * SIDE], source[index * 256], strip)
            l0.enque(target)
            l1.free_tensor(source)
        left, right = self.a2.deque(asc.float16), self.b2.deque(asc.float16)
        product = self.results.alloc_tensor(asc.float32)
        asc.mmad(product, left, right, asc.MmadParams(SIDE, SIDE, SIDE))
        self.results.enque(product)
        self.a2.free_tensor(left)
        self.b2.free_tensor(right)
        return self.results.deque(asc.float32)


def _write_out(c: asc.GlobalTensor, product: asc.LocalTensor, conversion: Any = asc.QuantModes.NoQuant) -> None:
    asc.fixpipe(c, product, asc.FixpipeParamsV220(SIDE, SIDE, SIDE, SIDE, conversion))


def cube_steps(steps: int, k_tiles: int, a_pitch: int, stores: int, vector_tail: bool) -> Launched:
    """Products that each go to the same place `stores` times. The tail is a barrier and then a tiny Add."""

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1 if vector_tail else asc.KernelType.AIC_ONLY)
    def kernel(a: Address, b: Address, c: Address, small: Address) -> None:
        if asc.ascend_is_aic():
            cube = QueuedProduct()
            for step in range(steps):
                product = cube.multiply(gm(a)[step % k_tiles * SIDE], a_pitch, gm(b)[step % k_tiles * TILE])
                for _ in range(stores):
                    _write_out(gm(c), product)
                cube.results.free_tensor(product)
        if vector_tail:
            asc.sync_all(is_aiv_only=False)
        if asc.ascend_is_aiv():
            asc.data_copy(ub(0), gm(small), 256)
            asc.data_copy(ub(512), gm(small)[256], 256)
            asc.add(ub(1024), ub(0), ub(512), 256)
            asc.data_copy(gm(small)[512], ub(1024), 256)

    return Launched(kernel[1](array(SIDE * a_pitch), array(k_tiles * TILE), array(TILE, asc.float32), array(768)))


def cube_to_vector(cores: int, rounds: int) -> Launched:
    """Each cube core passes one tile to its two vector cores again and again, through a slot in GM."""

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def kernel(a: Address, b: Address, slots: Address) -> None:
        index = asc.get_block_idx()
        if asc.ascend_is_aic():
            cube = QueuedProduct()
            product = cube.multiply(gm(a)[index * TILE], SIDE, gm(b))
            for turn in range(rounds):
                if turn:
                    asc.cross_core_wait_flag(TO_CUBE)
                _write_out(gm(slots)[index * TILE], product, asc.QuantModes.F322F16)
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
                asc.cross_core_set_flag(TO_VECTOR, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)
            cube.results.free_tensor(product)
        else:
            for _ in range(rounds):
                asc.cross_core_wait_flag(TO_VECTOR)
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)
                asc.data_copy(ub(0), gm(slots)[index * HALF_TILE], HALF_TILE)
                asc.cross_core_set_flag(TO_CUBE, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)

    return Launched(kernel[cores](array(cores * TILE), array(TILE), array(cores * TILE)))


def vector_to_cube(cores: int, rounds: int) -> Launched:
    """The vector cores add fresh tiles and pass each sum to their cube core, through a slot in GM."""

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def kernel(x: Address, y: Address, slots: Address) -> None:
        index = asc.get_block_idx()
        for turn in range(rounds):
            if asc.ascend_is_aic():
                asc.cross_core_wait_flag(TO_CUBE)
                load_as_nz(asc.LocalTensor(asc.float16, asc.TPosition.A1), gm(slots)[index * TILE], SIDE, SIDE, SIDE)
                asc.cross_core_set_flag(TO_VECTOR, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
                continue
            first = (turn * 2 * cores + index) * HALF_TILE
            asc.data_copy(ub(0), gm(x)[first], HALF_TILE)
            asc.data_copy(ub(2 * HALF_TILE), gm(y)[first], HALF_TILE)
            handshake(asc.HardEvent.MTE2_V)
            asc.add(ub(0), ub(0), ub(2 * HALF_TILE), HALF_TILE)
            handshake(asc.HardEvent.V_MTE3)
            if turn:
                asc.cross_core_wait_flag(TO_VECTOR)
            asc.data_copy(gm(slots)[index * HALF_TILE], ub(0), HALF_TILE)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.cross_core_set_flag(TO_CUBE, WITHIN_BLOCK, asc.PipeID.PIPE_MTE3)

    return Launched(kernel[cores](array(rounds * cores * TILE), array(rounds * cores * TILE), array(cores * TILE)))
