"""chunk_cat's kernel. For each tile: zero the buffer, load the pieces, join them, cast, store."""

from __future__ import annotations

from collections.abc import Sequence

from ascemu import asc
from ascemu.kernels.chunk_cat.tiling import JoinTiling, Piece
from ascemu.kernels.common import (
    BLOCK,
    chip_has,
    convert,
    copy_exact,
    copy_rows,
    global_tensor,
    padded,
    round_up,
    scratch,
)
from ascemu.kernels.transposing import LIST, transpose_tile


def hand_over(event: asc.HardEvent) -> None:
    """The two buffers change roles within a tile, which a queue cannot express, so the flags are set by hand."""
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
class KernelChunkCat:
    def init(self, tensors: Sequence[asc.GlobalAddress], output: asc.GlobalAddress, tiling: JoinTiling) -> None:
        self.tensors, self.output, self.tiling = tensors, output, tiling
        self.dtype = tensors[0].dtype
        self.per_block = BLOCK // self.dtype.sizeof()
        self.casts = output.dtype is not self.dtype
        pipe = asc.TPipe()
        self.front = scratch(pipe, self.dtype, tiling.elements)
        self.back = scratch(pipe, asc.float32 if self.casts else self.dtype, tiling.elements)

    def process(self) -> None:
        rows, columns = self.tiling.rectangle(asc.get_block_idx())
        for left, pieces in self.tiling.tiles(columns, self.per_block):
            for top in rows[:: self.tiling.tile_rows]:
                self.process_tile(top, min(self.tiling.tile_rows, rows.stop - top), left, pieces)

    def process_tile(self, top: int, rows: int, left: int, pieces: list[Piece]) -> None:
        last = pieces[-1]
        loaded = rows * (last.padded_at + padded(last.width, self.dtype))
        asc.duplicate(self.front, 0, loaded)  # the rows that an input lacks are its padding
        hand_over(asc.HardEvent.V_MTE2)
        for piece in pieces:
            self.load(piece, top, rows)
        hand_over(asc.HardEvent.MTE2_V)

        width, out_pitch = last.joined_at + last.width, self.tiling.edges[-1]
        target = global_tensor(self.output, top * out_pitch + left)
        aligned = last.joined_at == last.padded_at  # every piece starts on a block
        if rows == 1 and not aligned:  # GM takes any address, so one row needs no joining
            result = self.cast(self.front, loaded)
            for piece in pieces:
                copy_exact(target[piece.joined_at :], result[piece.padded_at :], piece.width)
        else:
            pitch = padded(width, self.dtype) if aligned else round_up(width, LIST)
            if len(pieces) == 1 or rows == 1:
                joined = self.front
            elif aligned:
                joined = self.join_by_copying(pieces, rows, pitch)
            else:
                joined = self.join_by_transposing(pieces, rows, width, pitch)
            copy_rows(target, self.cast(joined, rows * pitch), rows, width, out_pitch, pitch)
        hand_over(asc.HardEvent.MTE3_V)

    def load(self, piece: Piece, top: int, rows: int) -> None:
        """Lay a piece's rows one after another in the front buffer, as far as the input has them."""
        t = self.tiling
        gm_pitch, pitch = t.edges[piece.source + 1] - t.edges[piece.source], padded(piece.width, self.dtype)
        start = top * gm_pitch + piece.start
        remaining = t.sizes[piece.source] - start
        if remaining <= 0:
            return
        source, local = global_tensor(self.tensors[piece.source], start), self.front[rows * piece.padded_at :]
        whole = min(rows, (remaining + gm_pitch - piece.width) // gm_pitch)
        if whole:
            copy_rows(local, source, whole, piece.width, gm_pitch)
        rest = remaining - whole * gm_pitch
        if whole < rows and rest > 0 and not chip_has("padded_copy"):  # it leaves the zeros after the row alone
            copy_exact(local[whole * pitch :], source[whole * gm_pitch :], rest)
        elif whole < rows and rest > 0:  # the input ends inside this row, and its last block must be filled with zeros
            burst = asc.DataCopyExtParams(1, rest * self.dtype.sizeof(), 0, 0)
            zeros = asc.DataCopyPadExtParams(True, 0, padded(rest, self.dtype) - rest, 0)
            asc.data_copy_pad(local[whole * pitch :], source[whole * gm_pitch :], burst, zeros)

    def join_by_copying(self, pieces: list[Piece], rows: int, pitch: int) -> asc.LocalTensor:
        joined = self.back.reinterpret_cast(self.dtype)
        for piece in pieces:
            blocks = padded(piece.width, self.dtype) // self.per_block
            bursts = asc.DataCopyParams(rows, blocks, 0, pitch // self.per_block - blocks)
            asc.data_copy(joined[piece.joined_at :], self.front[rows * piece.padded_at :], bursts)
        if self.casts:  # the cast needs the back buffer
            asc.data_copy(self.front, joined, rows * pitch)
            return self.front
        return joined

    def join_by_transposing(self, pieces: list[Piece], rows: int, width: int, pitch: int) -> asc.LocalTensor:
        """Transposed, a column is whole blocks, so pieces can go side by side. Each overwrites the last's filler."""
        columns, height = self.back.reinterpret_cast(self.dtype), round_up(rows, LIST)
        for piece in pieces:
            source, source_pitch = self.front[rows * piece.padded_at :], padded(piece.width, self.dtype)
            transpose_tile(columns[piece.joined_at * height :], height, source, source_pitch, rows, piece.width)
        transpose_tile(self.front, pitch, columns, height, width, rows)
        return self.front

    def cast(self, joined: asc.LocalTensor, count: int) -> asc.LocalTensor:
        """The tile in the output's type, ready to store. float16 and bfloat16 convert through float32."""
        if self.casts:
            convert(self.back, joined, count)
            joined = self.back
            if self.output.dtype is not asc.float32:
                joined = self.front.reinterpret_cast(self.output.dtype)
                convert(joined, self.back, count)
        hand_over(asc.HardEvent.V_MTE3)
        return joined


@asc.jit
def chunk_cat_kernel(tensors: Sequence[asc.GlobalAddress], output: asc.GlobalAddress, tiling: JoinTiling) -> None:
    kernel = KernelChunkCat()
    kernel.init(tensors, output, tiling)
    kernel.process()
