"""Where the matrices of a batch lie."""

from __future__ import annotations

from typing import NamedTuple

from ascemu.isa.arch import Feature
from ascemu.isa.dtypes import int4
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS, block_elements, round_up
from ascemu.isa.machine import Space
from ascemu.lang.core import current
from ascemu.lang.cube.formats import BatchMode, CubeFormat, LayoutMode
from ascemu.lang.integers import whole_number
from ascemu.lang.matmul.settings import MatmulSettings
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.lang.matmul.work import Matrix, Product, view


class Sum(NamedTuple):
    """One matrix of a batched C: the products that it adds up, and its offset and pitch."""

    products: list[Product]
    offset: int
    pitch: int


class Batch(NamedTuple):
    """Matrices lie `step` elements apart in runs of `run`, and runs lie `run_step` apart. `pitch` is as in Matrix."""

    pitch: int
    step: int
    run: int = 1 << 62
    run_step: int = 0

    def offset(self, index: int) -> int:
        return index // self.run * self.run_step + index % self.run * self.step

    def member(self, first: Matrix, index: int) -> Matrix:
        tensor = first.tensor and view(first.tensor, self.offset(index))
        return first._replace(tensor=tensor, pitch=self.pitch)


def _batch_of(
    tiling: TCubeTiling, name: str, layout: LayoutMode, rows: int, columns: int, nz_width: int = 0, step: int = 0
) -> Batch:
    """For matrix "a", "b" or "c", stored as `rows` × `columns`. `step` overrides the layout's own."""
    if layout not in (LayoutMode.BSNGD, LayoutMode.SBNGD):
        if nz_width:
            pitch = round_up(rows, FRACTAL_ROWS)
            return Batch(pitch, step or pitch * round_up(columns, nz_width))
        return Batch(columns, step or rows * columns)
    axes = ("b", "s1", "n", "g", "s2") if name == "c" else "bsngd"
    batches, length, heads, groups, width = sizes = [getattr(tiling, f"{name}_layout_info_{axis}") for axis in axes]
    if nz_width:
        raise Fault("dtype", f"Matmul: {name.upper()} in the layout {LayoutMode(layout).name} must be ND, not NZ")
    if min(sizes) <= 0:
        raise Fault(
            "field-range",
            f"Matmul: the tiling's layout of {name.upper()} is {sizes}; call set_{name}_layout on the host",
        )
    row = heads * groups * width
    if layout == LayoutMode.SBNGD:
        return Batch(batches * row, step or width)
    return Batch(row, step or width, heads * groups, length * row)


def _pairs(tiling: TCubeTiling, batch_a: int, batch_b: int) -> list[list[tuple[int, int]]]:
    """For each matrix of C, the matrices of A and B whose products it sums.

    The shorter batch is broadcast. Where C has no G axis and A or B has one, the products along it are summed.
    """
    total = max(batch_a, batch_b)
    if min(batch_a, batch_b) <= 0 or total % batch_a or total % batch_b:
        raise Fault(
            "field-range",
            f"Matmul: the batches of A and B are {batch_a} and {batch_b}; one must be a positive multiple of the other",
        )
    groups = max(tiling.a_layout_info_g, tiling.b_layout_info_g, 1) if tiling.c_layout_info_g == 1 else 1
    if total % groups:
        raise Fault(
            "field-range", f"Matmul: C sums over {groups} groups, so the batch of {total} must be a multiple of that"
        )
    terms = [(index * batch_a // total, index * batch_b // total) for index in range(total)]
    return [terms[first : first + groups] for first in range(0, total, groups)]


class BatchSettings(MatmulSettings):
    """Reads a Matmul's settings as those of a batch, each of whose matrices has the single-core shape."""

    def _layout(self, name: str, step: int = 0) -> Batch:
        kind, (m, n, k) = self._types[name], self._single
        rows, columns = (m, round_up(n, self._row_unit)) if name == "C" else self._stored_shape(name, m, n, k)
        width = 0
        if kind.format == CubeFormat.NZ:
            width = max(block_elements(kind.dtype), FRACTAL_ROWS) if name == "C" else block_elements(kind.dtype)
        return _batch_of(self._require_tiling(), name.lower(), kind.layout, rows, columns, width, step)

    def _check_batch(self, first: Product, batch_a: int, batch_b: int) -> None:
        a, b, config = self._types["A"], self._types["B"], self._config
        if not config.do_norm:
            raise Fault("field-range", "Matmul: batches work only with the Norm template")
        if a.layout == LayoutMode.NONE or a.layout != b.layout:
            raise Fault("dtype", "Matmul: a batch needs one layout, such as NORMAL, in the MatmulTypes of both A and B")
        if a.dtype is int4 or self._quant is not None:
            raise Fault("dtype", "Matmul: a batch can be neither int4 nor quantised")
        if any(kind.format == CubeFormat.COLUMN_MAJOR for kind in self._types.values()):
            raise Fault("not-modelled", "Matmul: a batch of COLUMN_MAJOR matrices is not modelled")
        if first.geometry.a.resident or first.geometry.b.resident:
            raise Fault("not-modelled", "Matmul: a batch of matrices in L1 is not modelled; keep them in GM")
        if first.bias is not None and not config.is_bias_batch:
            first.geometry.spec.require(Feature.FIXPIPE, "One bias for a whole batch", "Give each matrix a row")
            if config.batch_mode == BatchMode.SINGLE_LARGE_THAN_L1:
                raise Fault("field-range", "Matmul: with SINGLE_LARGE_THAN_L1, is_bias_batch must be true")
        if a.layout == LayoutMode.NORMAL and config.batch_mode == BatchMode.SINGLE_LARGE_THAN_L1:
            return
        if a.layout == LayoutMode.NORMAL and config.batch_mode == BatchMode.BATCH_LARGE_THAN_L1:
            batch_a = batch_b = 1
        size = batch_a * first.geometry.a.size(first.m, first.k) + batch_b * first.geometry.b.size(first.n, first.k)
        if size > current().launch.capacity[Space.L1]:
            raise Fault(
                "capacity",
                f"Matmul keeps {batch_a} of A and {batch_b} of B in L1 at once, which takes {size} bytes of its "
                f"{current().launch.capacity[Space.L1]}; use a smaller batch, or the NORMAL layout and a larger "
                "MatmulConfig.batch_mode",
            )

    def _check_batch_output(self, en_sequential_write: bool, matrix_stride_c: int) -> None:
        if matrix_stride_c:
            raise Fault("field-range", "Matmul: matrix_stride_c is reserved, and does not space out C; leave it 0")
        if not en_sequential_write:
            return
        if self._types["C"].layout in (LayoutMode.BSNGD, LayoutMode.SBNGD):
            raise Fault("field-range", "Matmul: a C in BSNGD or SBNGD cannot be written with en_sequential_write")
        if self._single[1] > self._require_tiling().base_n:
            raise Fault(
                "not-modelled",
                "Matmul: en_sequential_write in a batch is modelled only for a C one base tile wide; pass False",
            )

    def _batched(self, loops: int, batch_a: int, batch_b: int, steps: tuple[int, int]) -> list[list[Sum]]:
        first = self._product(batched=True)
        batch_a, batch_b = whole_number(batch_a, "batch_a"), whole_number(batch_b, "batch_b")
        terms = _pairs(self._require_tiling(), batch_a, batch_b)
        self._check_batch(first, batch_a, batch_b)
        a, b, c = self._layout("A", steps[0]), self._layout("B", steps[1]), self._layout("C")
        bias_step = first.n if self._config.is_bias_batch else 0

        def matrix_of_c(loop: int, index: int) -> Sum:
            number = loop * len(terms) + index
            bias = first.bias and view(first.bias, number * bias_step)
            products = [
                first._replace(
                    a=a.member(first.a, loop * batch_a + i), b=b.member(first.b, loop * batch_b + j), bias=bias
                )
                for i, j in terms[index]
            ]
            return Sum(products, c.offset(number), c.pitch)

        return [[matrix_of_c(loop, index) for index in range(len(terms))] for loop in range(loops)]
