"""Matrices that a vector core puts in L1 (TSCM) for its Matmul."""

import numpy as np
import pytest

from ascemu import asc
from tests.isa.cube.bench import nz
from tests.lang.matmul.kernels import MIXED, NZ, by_hand, in_gm, kind
from tests.support import Position, only, ub

SIDE, SIZE, ROUNDS = 32, 32 * 32, 6
TO_NZ = asc.Nd2NzParams(1, SIDE, SIDE, 0, SIDE, SIDE, 1, 0)
COPIES = {
    "count": lambda dst, src: asc.data_copy(dst, src, SIZE),
    "bursts": lambda dst, src: asc.data_copy(dst, src, repeat_params=asc.DataCopyParams(2, SIZE // 32)),
    "nd2nz": lambda dst, src: asc.data_copy(dst, src, TO_NZ),
    "padded": lambda dst, src: asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, 2 * SIZE), TO_NZ),
}


def kernel_for(copy, origin, summed):
    @asc.jit(kernel_type=MIXED)
    def kernel(a, b, c):
        pipe, types = asc.TPipe(), (kind(asc.half, NZ, position=Position.TSCM), kind(asc.half), kind(asc.float32))
        matmul = asc.adv.Matmul(*types)
        asc.adv.register_matmul(pipe, None, matmul, by_hand((SIDE,) * 3, (SIDE,) * 3))
        shared, through = asc.TSCM(origin), asc.TQueBind(Position.VECIN, Position.VECOUT, 1)
        pipe.init_buffer(shared, 1, 2 * SIZE)
        pipe.init_buffer(through, 1, 2 * SIZE)
        first = asc.get_block_idx() * ROUNDS
        for turn in range(first, first + ROUNDS):
            source, left = in_gm(a)[turn * SIZE], shared.alloc_tensor(asc.half)
            if origin == Position.GM:
                copy(left, source)
            else:
                staged = through.alloc_tensor(asc.half)
                asc.data_copy(staged, source, SIZE)
                through.enque(staged)
                copy(left, through.deque(asc.half))
                through.free_tensor(staged)
            shared.enque(left)
            matmul.set_tensor_a(shared.deque(asc.half))
            matmul.set_tensor_b(in_gm(b))
            if summed:
                matmul.iterate(en_partial_sum=turn > first)
            else:
                matmul.iterate_all(in_gm(c)[turn * SIZE])
            shared.free_tensor(left)
        if summed:
            matmul.get_tensor_c(in_gm(c)[first * SIZE])
        matmul.end()

    return kernel


@pytest.mark.parametrize(
    ("form", "origin", "summed"),
    [
        *((form, Position.GM, False) for form in ("count", "bursts", "nd2nz")),
        *((form, Position.VECOUT, False) for form in COPIES),
        ("count", Position.VECOUT, True),
    ],
)
def test_both_vector_cores_multiply_what_they_put_in_l1(form, origin, summed):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 4, shape).astype(np.float16) for shape in ((2 * ROUNDS, SIDE, SIDE), (SIDE, SIDE)))
    c, expected = np.zeros(a.shape, np.float32), a.astype(np.float32) @ b
    stored = a if form in ("nd2nz", "padded") else np.stack([nz(each, 16) for each in a])
    assert not kernel_for(COPIES[form], origin, summed)[1](stored, b, c).diagnostics
    if summed:
        c, expected = c[::ROUNDS], expected.reshape(2, ROUNDS, SIDE, SIDE).sum(1)
    assert (c == expected).all()


def test_without_a_matmul_nothing_carries_ub_to_l1():
    @asc.jit(kernel_type=MIXED)
    def kernel():
        asc.data_copy(asc.LocalTensor(asc.float32, Position.TSCM, 0, 64), ub(), 64)

    diagnostic = only(kernel)
    assert (diagnostic.code, diagnostic.core) == ("not-modelled", "AIV0")
    assert "register_matmul" in diagnostic.message
