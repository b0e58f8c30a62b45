"""Matmul: C = A × B + bias for one core's share, tile by tile or all at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, NoReturn, overload

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Space
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.cube.formats import IterateMode, MatmulPolicy, ScheduleType
from ascemu.lang.enums import TPosition
from ascemu.lang.matmul.batches import BatchSettings, Sum
from ascemu.lang.matmul.config import MatmulConfig, MatmulType
from ascemu.lang.matmul.service import Client
from ascemu.lang.matmul.staging import bring_back, room_in
from ascemu.lang.matmul.tiling import MatmulApiStaticTiling
from ascemu.lang.matmul.work import Output, Product, Tile, tiles_of, view
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import GlobalTensor, LocalTensor, Tensor

_Arrival = Callable[[], None]  # brings a result from the workspace to its tensor in UB
_C_NAMES = {"gm": "tensor", "co2Local": "tensor", "ubCmatrix": "tensor", "c": "tensor"}


@api(cpp="MatrixOffset", task=Task.MATMUL)
@dataclass
class MatrixOffset:
    """The last tile: its offset in C, its row and column counted in tiles, and its size."""

    offset: int = 0
    row: int = 0
    col: int = 0
    height: int = 0
    width: int = 0


class _Parked(NamedTuple):
    """A result on its way to the workspace."""

    ticket: str
    place: Any
    size: int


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
    """Register it, set its tensors, then call `iterate_all`, `iterate_batch`, or `iterate` with `get_tensor_c`.

    Its types, formats, configuration and policy are checked against each other and against the chip.
    """

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | MatmulApiStaticTiling | None = None,
        matmul_policy: MatmulPolicy = MatmulPolicy.MatmulPolicy,
    ) -> None:
        super().__init__(a, b, c, bias, matmul_config, matmul_policy)
        self._tile: Tile | None = None
        self._unfetched = False
        self._parked: deque[_Parked] = deque()
        self._awaited: deque[str] = deque()
        self._arriving: _Arrival | None = None

    def _require_mode(self, mode: IterateMode, call: str) -> None:
        if not self._config.iterate_mode & mode:
            raise Fault(
                "field-range",
                f"Matmul.{call} is disabled by MatmulConfig.iterate_mode, which lacks {mode.name}, so the chip "
                "leaves it out",
            )
        if mode is not IterateMode.ITERATE_MODE_ALL:
            self._require_one_master(call)
            if self._policy is MatmulPolicy.NBuffer33MatmulPolicy:
                raise Fault("field-range", f"NBuffer33MatmulPolicy works only with iterate_all, not with {call}")
        if self._config.is_partial_output and mode is not IterateMode.ITERATE_MODE_NORMAL:
            raise Fault("field-range", f"MatmulConfig.is_partial_output works only with iterate, not with {call}")

    @overload
    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: LocalTensor | None = None
    ) -> MatmulIterator: ...
    @overload
    def iterate(self, en_partial_sum: bool, local_c_matrix: LocalTensor, sync: bool = True) -> MatmulIterator: ...
    @api(cpp="Iterate", template=("sync", "T"), keywords={"localCmatrix": "local_c_matrix"})
    def iterate(self, en_partial_sum: bool = False, *args: Any, sync: Any = None, **named: Any) -> MatmulIterator:
        """Compute the next base tile. Without `sync`, the first call starts them all, bound for the workspace.

        `en_partial_sum` needs a share that is one base tile, and `local_c_matrix` a C that is declared in CO1.
        """
        if sync is not None:  # it may also come by position, in either of two places
            named["sync"] = sync
        given = bind(Matmul.iterate, (en_partial_sum, *args), named, skip=1)
        into = given["local_c_matrix"]
        self._require_mode(IterateMode.ITERATE_MODE_NORMAL, "iterate")
        if self._config.schedule_type == ScheduleType.OUTER_PRODUCT:
            raise Fault("not-modelled", "Matmul.iterate with OUTER_PRODUCT, two tiles at a time, is not modelled")
        if into is not None:
            self._check_tensor("C", into, Space.L0C)
            if self._types["C"].position != TPosition.CO1:
                raise Fault("dtype", "Matmul.iterate fills a tensor in L0C only if C's MatmulType is in CO1")
        ahead = not given["sync"] and isinstance(self._runner, Client)
        return MatmulIterator(lambda: self._step(bool(given["en_partial_sum"]), ahead, into))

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
        n_first = self._require_tiling().iterate_order == 1
        return tiles_of(product, n_first, self._policy, bool(self._config.is_partial_output))

    def _require_workspace(self) -> GlobalTensor:
        if self._workspace is None:
            raise Fault("queue", "Matmul keeps these results in a workspace; call set_workspace first")
        return self._workspace

    def _park_tiles(self, product: Product) -> None:
        size = product.geometry.a.base * product.geometry.b.base
        for index, tile in enumerate(self._tiles_of(product)):
            place = view(self._require_workspace(), index * size)
            self._order([product], tile, self._output(place, 0, packed=True))
            self._parked.append(_Parked(self._runner.ask_for_reply(), place, size))
        self._runner.send()

    def _order(self, products: Sequence[Product], tile: Tile, output: Output) -> None:
        """A tile that leaves L0C at once can use the unit flag, unless Mmad must compute fractals that stay behind."""
        wanted = bool(self._config.en_unit_flag) and self._spec.has(Feature.FIXPIPE)
        unit_flag = wanted and products[0].geometry.exact and not output.channel_split and not output.split
        for index, product in enumerate(products):
            self._runner.multiply(product, tile, index > 0, unit_flag, last=index == len(products) - 1)
        self._runner.store(output)

    def _finish(self, sync: bool, will_wait: bool = False, arrive: _Arrival | None = None) -> None:
        """Send the orders, and wait for them now, later, or not at all."""
        sync = sync or arrive is not None
        ticket = self._runner.ask_for_reply() if sync or will_wait else ""
        self._runner.send()
        if sync:
            self._runner.wait(ticket)
            self._staging.all_read()
        elif will_wait:
            self._awaited.append(ticket)
        if arrive:
            arrive()

    def _reaching(self, output: Output, extent: int) -> tuple[Output, _Arrival | None]:
        """An output that the cube can reach, and for one in UB what must follow once it has been written."""
        target = output.tensor
        if target._type.space is not Space.UB:
            return output, None
        if self._spec.has(Feature.ONE_CORE) or self._spec.has(Feature.DIRECT_CUBE_VECTOR_PATHS):
            return output, lambda: None
        area, size = self._staging.area_for(target, extent), max(extent, min(target.get_size(), room_in(target)))
        return output._replace(tensor=area), lambda: bring_back(target, area, size, sync=True)

    @overload
    def get_tensor_c(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
        optional_tensor: LocalTensor | None = None,
    ) -> None: ...
    @overload
    def get_tensor_c(
        self,
        tensor: GlobalTensor,
        optional_tensor: LocalTensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
    ) -> None: ...
    @overload
    def get_tensor_c(
        self, en_atomic: int = 0, en_sequential_write: bool = False, sync: bool = True
    ) -> GlobalTensor: ...
    @api(cpp="GetTensorC", template=("sync",), keywords=_C_NAMES)
    def get_tensor_c(self, *args: Any, **named: Any) -> GlobalTensor | None:
        """Fetch the last tile: to its place in C, or with `en_sequential_write` packed to the tensor's start.

        `optional_tensor` in UB also gets what is in GM. After an asynchronous `iterate`, tiles come packed from the
        workspace, and a call without a tensor returns the next one there. A call with no tile to fetch is an error.
        """
        given = bind(Matmul.get_tensor_c, args, named, skip=1)
        tensor, copy = given.get("tensor"), given.get("optional_tensor")
        self._require_enabled("enable_get_tensor_c", "get_tensor_c")
        if self._parked or tensor is None:
            if given["en_atomic"] or copy is not None:
                raise Fault("not-modelled", "Matmul: a tile from the workspace can only be copied to UB, or returned")
            return self._fetch_parked(tensor, given["sync"])
        arrive = self._order_fetch(tensor, given["en_atomic"], given["en_sequential_write"])
        self._finish(bool(given["sync"]) or copy is not None, arrive=arrive)
        if copy is not None:
            self._check_tensor("C", copy, Space.UB)
            bring_back(copy, tensor, copy.get_size(), sync=True)
        return None

    def _order_fetch(self, tensor: Tensor, en_atomic: int, packed: bool) -> _Arrival | None:
        self._check_tensor("C", tensor, Space.GM, Space.UB, Space.L1)
        if self._tile is None or not self._unfetched:
            raise Fault("queue", "Matmul has no tile to fetch; call get_tensor_c once after each iterate that is true")
        self._unfetched = False
        output = self._output(tensor[0], en_atomic, packed)
        output, arrive = self._reaching(output, output.extent(self._tile))
        self._runner.store(output)
        return arrive

    def _fetch_parked(self, target: Tensor | None, sync: bool) -> GlobalTensor | None:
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

    @api(cpp="AsyncGetTensorC")
    def async_get_tensor_c(self, c: LocalTensor) -> None:
        """Ask for the last tile, packed; `wait_get_tensor_c` then brings it into `c`."""
        self._spec.require(Feature.CROSS_CORE_FLAGS, "Matmul.async_get_tensor_c", "Call get_tensor_c")
        self._require_enabled("enable_get_tensor_c", "async_get_tensor_c")
        self._arriving = self._order_fetch(c, 0, packed=True)
        self._finish(sync=False, will_wait=True)

    @api(cpp="WaitGetTensorC")
    def wait_get_tensor_c(self) -> None:
        """Wait for the tile of `async_get_tensor_c`."""
        self.wait_iterate_all()
        arrive, self._arriving = self._arriving, None
        if arrive:
            arrive()

    @api(cpp="GetOffsetC")
    def get_offset_c(self) -> MatrixOffset:
        """Where the last tile lies in C."""
        if self._tile is None:
            raise Fault("queue", "Matmul has computed no tile yet; call iterate first")
        (row, column, height, width), tiling = self._tile.area, self._require_tiling()
        _, org_n, _, _, n_c = self._org
        return MatrixOffset(row * (n_c or org_n) + column, row // tiling.base_m, column // tiling.base_n, height, width)

    @api(cpp="IterateAll", template=("sync",), keywords=_C_NAMES)
    def iterate_all(
        self,
        tensor: Tensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = False,
        wait_iterate_all: bool | None = False,
        fake_msg: bool | None = False,
    ) -> None:
        """Compute this core's whole share of C. Without `sync`, `wait_iterate_all` says that the kernel will wait.

        `fake_msg` computes nothing, and only keeps two vector cores' calls in step.
        """
        self._require_mode(IterateMode.ITERATE_MODE_ALL, "iterate_all")
        spaces = (Space.GM,) if self._spec.has(Feature.ONE_CORE) else (Space.GM, Space.UB, Space.L1)
        self._check_tensor("C", tensor, *spaces)
        arrive = None
        if not fake_msg:
            product, output = self._product(), self._output(tensor[0], en_atomic, bool(en_sequential_write))
            tiles = list(self._tiles_of(product))
            step = product.geometry.a.base * product.geometry.b.base if en_sequential_write else 0
            extent = max(index * step + output.extent(tile) for index, tile in enumerate(tiles))
            output, arrive = self._reaching(output, extent)
            for index, tile in enumerate(tiles):
                self._order([product], tile, output._replace(tensor=view(output.tensor, index * step)))
        self._finish(bool(sync), bool(wait_iterate_all), arrive)
        self._restart()

    @api(cpp="WaitIterateAll", cpp_aliases=("WaitIterateBatch",))
    def wait_iterate_all(self) -> None:
        """Wait for the oldest call without `sync` that said it would be waited for. With none, it is a deadlock."""
        if not self._awaited:
            raise Fault(
                "deadlock",
                "Matmul waits for a result that was not asked for; pass sync=False and wait_iterate_all=True",
            )
        self._runner.wait(self._awaited.popleft())

    wait_iterate_batch = wait_iterate_all

    @overload
    def iterate_batch(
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
    ) -> None: ...
    @overload
    @api(cpp="IterateBatch", template=("sync",))
    def iterate_batch(
        self,
        tensor: Tensor,
        en_partial_sum: bool = False,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        sync: bool = True,
    ) -> None: ...
    @api(cpp="IterateBatch", template=("sync", "wait_iterate_batch"), keywords=_C_NAMES)
    def iterate_batch(self, *args: Any, **named: Any) -> None:
        """A batch of whole products. The form without batches takes them from `set_batch_num`.

        It needs the Norm template, one layout for A and B, room in L1 as `batch_mode` says, and no quantisation.
        """
        given = bind(Matmul.iterate_batch, args, named, skip=1)
        self._require_mode(IterateMode.ITERATE_MODE_BATCH, "iterate_batch")
        self._check_batch_output(given["en_sequential_write"], given["matrix_stride_c"])
        if self._check_tensor("C", given["tensor"], Space.GM, Space.UB) is Space.UB and not given["sync"]:
            raise Fault("field-range", "Matmul.iterate_batch writes a C in UB only with sync")
        if given["en_partial_sum"]:
            raise Fault("not-modelled", "Matmul: en_partial_sum in iterate_batch is not modelled; add with en_atomic=1")
        batch_a, batch_b = (given["batch_a"], given["batch_b"]) if "batch_a" in given else self._batches
        (sums,) = self._batched(1, batch_a, batch_b, (given["matrix_stride_a"], given["matrix_stride_b"]))
        output = self._output(given["tensor"][0], given["en_atomic"], packed=False)
        output, arrive = self._reaching(output, self._extent_of(sums, output))
        self._order_sums(sums, output)
        self._finish(bool(given["sync"]), bool(given.get("wait_iterate_batch")), arrive)

    @api(cpp="IterateNBatch", template=("sync", "wait_iterate_batch"))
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
        """`batch_loop` batches, one after another, into the workspace. `get_batch_tensor_c` fetches each.

        It needs `MatmulConfig.is_n_batch`, and is checked as `iterate_batch` is.
        """
        self._require_mode(IterateMode.ITERATE_MODE_N_BATCH, "iterate_n_batch")
        self._require_enabled("is_n_batch", "iterate_n_batch")
        self._check_batch_output(en_sequential_write, matrix_stride_c)
        output = self._output(self._require_workspace(), 0, packed=False)
        for sums in self._batched(batch_loop, batch_a, batch_b, (matrix_stride_a, matrix_stride_b)):
            self._order_sums(sums, output)
            if not sync and not wait_iterate_batch:
                start = sums[0].offset
                place, size = view(output.tensor, start), self._extent_of(sums, output) - start
                self._parked.append(_Parked(self._runner.ask_for_reply(), place, size))
        self._batches = (batch_a, batch_b)
        self._finish(sync, wait_iterate_batch)

    @overload
    def get_batch_tensor_c(
        self, batch_a: int, batch_b: int, en_sequential_write: bool = False, sync: bool = True
    ) -> GlobalTensor: ...
    @overload
    def get_batch_tensor_c(
        self, tensor: LocalTensor, batch_a: int, batch_b: int, en_sequential_write: bool = False, sync: bool = True
    ) -> None: ...
    @api(
        cpp="GetBatchTensorC",
        cpp_aliases=("GetBatchC",),
        template=("sync",),
        keywords=_C_NAMES,
        no_ops=("en_sequential_write",),
    )
    def get_batch_tensor_c(self, *args: Any, **named: Any) -> GlobalTensor | None:
        """The next batch of `iterate_n_batch`, copied to UB or returned in GM. The batches must be that call's."""
        given = bind(Matmul.get_batch_tensor_c, args, named, skip=1)
        if self._parked and (given["batch_a"], given["batch_b"]) != self._batches:
            raise Fault(
                "field-range", f"Matmul.get_batch_tensor_c: iterate_n_batch was given the batches {self._batches}"
            )
        return self._fetch_parked(given.get("tensor"), given["sync"])

    get_batch_c = get_batch_tensor_c

    def _extent_of(self, sums: Sequence[Sum], output: Output) -> int:
        whole = Tile(0, 0, self._single[0], self._single[1], range(0))
        return sums[-1].offset + output._replace(pitch=sums[-1].pitch).extent(whole)

    def _order_sums(self, sums: Sequence[Sum], output: Output) -> None:
        for products, offset, pitch in sums:
            placed = output._replace(tensor=view(output.tensor, offset), pitch=pitch)
            for name, matrix in (("A", products[0].a), ("B", products[0].b)):
                if not matrix.nz:
                    self._check_row_length(name, matrix.pitch)
            for tile in self._tiles_of(products[0]):
                self._order(products, tile, placed)
        self._restart()

    @api(cpp="End")
    def end(self) -> None:
        """Give back the cube's buffers and flags."""
        self._runner.end()
        self._restart()
