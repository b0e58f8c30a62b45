"""The same tilings under Triton's interpreter, which computes values only. Needs TRITON_INTERPRET=1."""

import sys

import torch
import triton
import triton.language as tl

from benchmarks.speed.measure import best_of


@triton.jit
def _add(x: tl.tensor, y: tl.tensor, z: tl.tensor, length: int, tile: tl.constexpr) -> None:
    at = tl.program_id(0) * tile + tl.arange(0, tile)
    inside = at < length
    tl.store(z + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


@triton.jit
def _matmul(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, size: tl.constexpr, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr
) -> None:
    rows = tl.program_id(0) * m + tl.arange(0, m)[:, None]
    columns = tl.program_id(1) * n + tl.arange(0, n)[None, :]
    total = tl.zeros((m, n), tl.float32)
    for start in range(0, size, k):
        steps = start + tl.arange(0, k)
        total += tl.dot(tl.load(a + rows * size + steps[None, :]), tl.load(b + steps[:, None] * size + columns))
    tl.store(c + rows * size + columns, total)


def add(length: int, tile: int) -> float:
    x, y, z = (torch.randn(length) for _ in range(3))
    best, _ = best_of(3, lambda: _add[(triton.cdiv(length, tile),)](x, y, z, length, tile), lambda: None)
    torch.testing.assert_close(z, x + y)
    return best


def matmul(size: int, m: int, n: int, k: int) -> float:
    a, b, c = torch.randn(size, size).half(), torch.randn(size, size).half(), torch.empty(size, size)
    best, _ = best_of(3, lambda: _matmul[(size // m, size // n)](a, b, c, size, m, n, k), lambda: None)
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-2, atol=1e-1)
    return best


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[2:]]
    print(add(*sizes) if sys.argv[1] == "add" else matmul(*sizes))
