"""Matmul: C = A × B + bias for one core's share, tile by tile or all at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, NoReturn

from ascemu.isa.fault import Fault
from ascemu.isa.instructions.cube.rules import FRACTAL_ROWS
from ascemu.isa.machine import CoreKind, Space
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import current
from ascemu.lang.matmul.batches import BatchSettings, Sum
from ascemu.lang.matmul.service import Client, Runner, serve
from ascemu.lang.matmul.staging import bring_back, room_in
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.lang.matmul.work import Output, Product, Tile, tiles_of, view
from ascemu.lang.pipe import TPipe
from ascemu.lang.tensor import GlobalTensor, LocalTensor, Tensor

__all__ = ["Matmul", "MatrixOffset", "regist_matmul_obj", "register_matmul"]


class MatrixOffset(NamedTuple):
    """The last tile: its offset in C, its row and column counted in tiles, and its size."""

    offset: int
    row: int
    col: int
    height: int
    width: int


class MatmulIterator:
    """What `iterate` returns: true if it computed a tile. Looping over it goes on through the rest, counting from 0."""

    def __init__(self, step: Callable[[], bool]) -> None:
        self._step = step
        self._computed = step()

    def __bool__(self) -> bool:
        return self._computed

    def __iter__(self) -> Iterator[int]:
        for index in count():
            if not self._computed:
                return
            yield index
            self._computed = self._step()

    def __enter__(self) -> NoReturn:
        raise Fault(
            "not-modelled", "`with matmul.iterate()` is a loop only in a function marked @asc.jit; write `for` here"
        )

    def __exit__(self, *details: object) -> None:
        """Never reached."""


@api(cpp="Matmul", task=Task.MATMUL, unit=Unit.MATMUL)
class Matmul(BatchSettings):
    """Register it, set its tensors, then call `iterate_all`, `iterate_batch`, or `iterate` with `get_tensor_c`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._runner = Runner()
        self._tile: Tile | None = None
        self._unfetched = False
        self._parked: deque[tuple[str, Tensor, int]] = deque()  # results on their way to the workspace, with sizes
        self._awaited: deque[str] = deque()
        self._arriving: Callable[[], None] | None = None

    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: LocalTensor | None = None
    ) -> MatmulIterator:
        """Compute the next base tile. Without `sync`, the first call starts them all, bound for the workspace."""
        if isinstance(sync, LocalTensor):  # the C++ order
            sync, local_c_matrix = True, sync
        if local_c_matrix is not None:
            self._check_tensor("C", local_c_matrix, Space.L0C)
        ahead = not sync and isinstance(self._runner, Client)
        return MatmulIterator(lambda: self._step(bool(en_partial_sum), ahead, local_c_matrix))

    def _step(self, accumulate: bool, ahead: bool, into: LocalTensor | None) -> bool:
        product = self._product()
        if self._tiles is None:
            self._tiles = self._tiles_of(product)
            if accumulate and (ahead or product.m > product.geometry.a.base or product.n > product.geometry.b.base):
                raise Fault(
                    "field-range", "Matmul: en_partial_sum works only with sync, on a share of C that is one base tile"
                )
            if ahead:
                self._park_tiles(product)
        tile = next(self._tiles, None)
        if tile is not None and not ahead:
            self._tile, self._unfetched = tile, into is None
            self._runner.multiply(product, tile, accumulate, into=into)
            self._runner.begin()
        return tile is not None

    def _tiles_of(self, product: Product) -> Iterator[Tile]:
        return tiles_of(product, n_first=self._require_tiling().iterate_order == 1)

    def _require_workspace(self) -> GlobalTensor:
        if self._workspace is None:
            raise Fault("queue", "Matmul keeps these results in a workspace; call set_workspace first")
        return self._workspace

    def _park_tiles(self, product: Product) -> None:
        size = product.geometry.a.base * product.geometry.b.base
        for index, tile in enumerate(self._tiles_of(product)):
            place = view(self._require_workspace(), index * size)
            self._order([product], tile, self._output(place, 0, packed=True))
            self._parked.append((self._runner.ask_for_reply(), place, size))
        self._runner.send()

    def _order(self, products: Sequence[Product], tile: Tile, output: Output) -> None:
        """A tile that leaves L0C at once can use the unit flag, unless Mmad must compute columns that stay behind."""
        exact = products[0].geometry.b.outer_unit == FRACTAL_ROWS
        unit_flag = bool(self._config.en_unit_flag) and exact and not output.channel_split
        for index, product in enumerate(products):
            self._runner.multiply(product, tile, index > 0, unit_flag, last=index == len(products) - 1)
        self._runner.store(output)

    def _finish(self, sync: bool, will_wait: bool = False) -> None:
        """Send the orders, and wait for them now, later, or not at all."""
        ticket = self._runner.ask_for_reply() if sync or will_wait else ""
        self._runner.send()
        if sync:
            self._runner.wait(ticket)
            self._staging.all_read()
        elif will_wait:
            self._awaited.append(ticket)

    def _through_gm(self, output: Output, extent: int) -> tuple[Output, Callable[[], None] | None]:
        """An output that the cube core can reach, and what then brings it to a tensor in UB."""
        target = output.tensor
        if target._type.space is not Space.UB:
            return output, None
        if output.atomic:
            raise Fault("field-range", "Matmul: en_atomic works only on a C in GM")
        area, size = self._staging.area_for(target, extent), max(extent, min(target.get_size(), room_in(target)))
        return output._replace(tensor=area), lambda: bring_back(target, area, size, sync=True)

    def get_tensor_c(self, tensor: Any = None, *args: Any, **kwargs: Any) -> Any:
        """`(tensor, en_atomic=0, en_sequential_write=False, sync=True, optional_tensor=None)`: fetch the last tile.

        It goes to its place in C, or with `en_sequential_write` packed to the tensor's start. `optional_tensor` in UB
        also gets what is in GM. After an asynchronous `iterate`, a call without a tensor returns the next tile in GM.
        """
        if args and isinstance(args[0], Tensor):  # the C++ order
            args, kwargs = args[1:], {**kwargs, "optional_tensor": args[0]}
        if self._parked or not isinstance(tensor, Tensor):
            sync = args[2] if len(args) > 2 else kwargs.get("sync", True)
            return self._fetch_parked(tensor if isinstance(tensor, Tensor) else None, sync)
        return self._fetch(tensor, *args, **kwargs)

    def _fetch(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
        optional_tensor: LocalTensor | None = None,
    ) -> None:
        arrive = self._order_fetch(tensor, en_atomic, en_sequential_write)
        self._finish(bool(sync or arrive or optional_tensor))
        if arrive:
            arrive()
        if optional_tensor is not None:
            self._check_tensor("C", optional_tensor, Space.UB)
            bring_back(optional_tensor, tensor, optional_tensor.get_size(), sync=True)

    def _order_fetch(self, tensor: Tensor, en_atomic: int, packed: bool) -> Callable[[], None] | None:
        self._check_tensor("C", tensor, Space.GM, Space.UB, Space.L1)
        if self._tile is None or not self._unfetched:
            raise Fault("queue", "Matmul has no tile to fetch; call get_tensor_c once after each iterate that is true")
        self._unfetched = False
        output = self._output(tensor[0], en_atomic, packed)
        output, arrive = self._through_gm(output, output.extent(self._tile))
        self._runner.store(output)
        return arrive

    def _fetch_parked(self, target: Tensor | None, sync: bool) -> Tensor | None:
        if not self._parked:
            raise Fault(
                "queue", "Matmul has no result in its workspace; start them with iterate(sync=False) or iterate_n_batch"
            )
        ticket, place, size = self._parked.popleft()
        self._runner.wait(ticket)
        if target is None:
            return place
        self._check_tensor("C", target, Space.UB)
        bring_back(target, place, min(size, target.get_size() or size), sync)
        return None

    def async_get_tensor_c(self, c: LocalTensor) -> None:
        """Ask for the last tile, packed; `wait_get_tensor_c` then brings it into `c`."""
        self._arriving = self._order_fetch(c, 0, packed=True)
        self._finish(sync=False, will_wait=True)

    def wait_get_tensor_c(self) -> None:
        self.wait_iterate_all()
        arrive, self._arriving = self._arriving, None
        if arrive:
            arrive()

    def get_offset_c(self) -> MatrixOffset:
        if self._tile is None:
            raise Fault("queue", "Matmul has computed no tile yet; call iterate first")
        (row, column, height, width), tiling = self._tile, self._require_tiling()
        offset = row * (self._org[4] or self._org[1]) + column
        return MatrixOffset(offset, row // tiling.base_m, column // tiling.base_n, height, width)

    def iterate_all(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = False,
        wait_iterate_all: bool | None = False,
        fake_msg: bool | None = False,
    ) -> None:
        """Compute this core's whole share of C. Without `sync`, `wait_iterate_all` says that the kernel will wait."""
        self._check_tensor("C", tensor, Space.GM, Space.UB, Space.L1)
        arrive = None
        if not fake_msg:
            product, output = self._product(), self._output(tensor[0], en_atomic, bool(en_sequential_write))
            tiles = list(self._tiles_of(product))
            step = product.geometry.a.base * product.geometry.b.base * bool(en_sequential_write)
            extent = max(index * step + output.extent(tile) for index, tile in enumerate(tiles))
            output, arrive = self._through_gm(output, extent)
            for index, tile in enumerate(tiles):
                self._order([product], tile, output._replace(tensor=view(output.tensor, index * step)))
        self._finish(bool(sync or arrive), bool(wait_iterate_all))
        if arrive:
            arrive()
        self._restart()

    def wait_iterate_all(self) -> None:
        if not self._awaited:
            raise Fault(
                "deadlock",
                "Matmul waits for a result that was not asked for; pass sync=False and wait_iterate_all=True",
            )
        self._runner.wait(self._awaited.popleft())

    wait_iterate_batch = wait_iterate_all

    def iterate_batch(self, tensor: Tensor, *args: Any, **kwargs: Any) -> None:
        """`(tensor, batch_a, batch_b, en_sequential_write, matrix_stride_a=0, ...)`: a batch of whole products.

        After `set_batch_num` the form is `(tensor, en_partial_sum, en_atomic, en_sequential_write, ...)`.
        """
        if "batch_a" not in kwargs and (not args or type(args[0]) is bool):
            kwargs |= dict(zip(("en_partial_sum", "en_atomic"), args, strict=False))
            args = (*self._batches, *args[2:])
        self._iterate_batch(tensor, *args, **kwargs)

    def _iterate_batch(
        self,
        tensor: Tensor,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool = False,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        en_partial_sum: bool = False,
        en_atomic: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool | None = False,
    ) -> None:
        self._check_tensor("C", tensor, Space.GM, Space.UB)
        if en_partial_sum:
            raise Fault("not-modelled", "Matmul: en_partial_sum in iterate_batch is not modelled; add with en_atomic=1")
        output = self._output(tensor[0], en_atomic, False)
        (sums,) = self._batched(1, batch_a, batch_b, (matrix_stride_a, matrix_stride_b))
        output, arrive = self._through_gm(output, self._extent_of(sums, output))
        self._order_sums(sums, output)
        self._finish(bool(sync or arrive), bool(wait_iterate_batch))
        if arrive:
            arrive()

    def iterate_n_batch(
        self,
        batch_loop: int,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool = False,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool = False,
    ) -> None:
        """`batch_loop` batches, one after another, into the workspace. `get_batch_tensor_c` fetches each."""
        output = self._output(self._require_workspace(), 0, False)
        for sums in self._batched(batch_loop, batch_a, batch_b, (matrix_stride_a, matrix_stride_b)):
            self._order_sums(sums, output)
            if not sync and not wait_iterate_batch:
                start = sums[0].offset
                place, size = view(output.tensor, start), self._extent_of(sums, output) - start
                self._parked.append((self._runner.ask_for_reply(), place, size))
        self._finish(sync, wait_iterate_batch)

    def get_batch_tensor_c(self, tensor: Any = None, *args: Any, **kwargs: Any) -> Any:
        """`([tensor,] batch_a, batch_b)`: the next batch of `iterate_n_batch`, copied to UB or returned in GM."""
        return self._fetch_parked(tensor if isinstance(tensor, Tensor) else None, kwargs.get("sync", True))

    get_batch_c = get_batch_tensor_c

    def _extent_of(self, sums: Sequence[Sum], output: Output) -> int:
        return sums[-1].offset + output._replace(pitch=sums[-1].pitch).extent(
            Tile(0, 0, self._single[0], self._single[1])
        )

    def _order_sums(self, sums: Sequence[Sum], output: Output) -> None:
        for products, offset, pitch in sums:
            placed = output._replace(tensor=view(output.tensor, offset), pitch=pitch)
            for tile in self._tiles_of(products[0]):
                self._order(products, tile, placed)
        self._restart()

    def end(self) -> None:
        """Give back the cube core's buffers and flags."""
        self._runner.end()
        self._restart()


@api(cpp="REGIST_MATMUL_OBJ", task=Task.MATMUL, unit=Unit.MATMUL)
def register_matmul(pipe: TPipe, workspace: Any, matmul: Matmul, tiling: TCubeTiling | None = None, *more: Any) -> None:
    """Make Matmul objects ready, each followed by its tiling if it has one yet.

    In a mixed kernel the cube core does not return from this: it serves its vector cores until they finish. The
    emulator keeps their messages itself, so `workspace` is not touched.
    """
    core, given = current(), (matmul, tiling, *more)
    if not isinstance(pipe, TPipe) or not isinstance(matmul, Matmul):
        raise Fault("dtype", "register_matmul takes a TPipe, the workspace, a Matmul and its tiling")
    if not core.launch.cubes:
        raise Fault(
            "not-modelled",
            "Matmul needs a cube core, and this launch has none; set kernel_type to MIX_AIC_1_2 or AIC_ONLY",
        )
    served = core.launch.vectors > 0 and not core.launch.matmul_cube_only
    for each, following in zip(given, (*given[1:], None), strict=True):
        if isinstance(each, Matmul):
            if isinstance(following, TCubeTiling) or (each._static and each._tiling is None):
                each.init(following if isinstance(following, TCubeTiling) else None)
            if served and core.core_id.kind is CoreKind.AIV:
                each._runner = Client()
        elif not isinstance(each, TCubeTiling | None):
            raise Fault(
                "dtype", f"register_matmul takes Matmul objects and their TCubeTilings, not {type(each).__name__}"
            )
    if served and core.core_id.kind is CoreKind.AIC:
        serve()


regist_matmul_obj = register_matmul
