"""Who runs a Matmul's work: the cube core, for itself or for a vector core that sends it messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import count
from typing import Any, NoReturn

from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind, Pipe, Space
from ascemu.isa.trace import CoreId
from ascemu.lang.core import KernelExit, current
from ascemu.lang.enums import HardEvent
from ascemu.lang.flags import scalar_work
from ascemu.lang.matmul.pipeline import Pipeline, free_starts
from ascemu.lang.matmul.shared_l1 import SharedTensor
from ascemu.lang.matmul.slots import hand_over
from ascemu.lang.matmul.staging import global_tensor
from ascemu.lang.matmul.work import Matrix, Output, Product, Tile
from ascemu.lang.move.copies import L1Route
from ascemu.lang.tensor import GlobalAddress, LocalTensor, Tensor

Order = Callable[[], None]  # runs on the cube core
Message = tuple[int, list[Order]]  # with the site that sent it

_CYCLES_PER_MESSAGE = 200  # assumed: the scalar work to write a message, and again to read it
_AREAS = 4  # assumed: how many copies from UB to L1 may be under way


class _CubeState:
    """The one pipeline that holds a cube core's buffers. Matmul objects take turns with it."""

    def __init__(self) -> None:
        self.pipeline: Pipeline | None = None
        current().at_exit.append(self.close)

    def close(self) -> None:
        if self.pipeline is not None:
            self.pipeline.close()
            self.pipeline = None


def _multiply(
    owner: object, product: Product, tile: Tile, accumulate: bool, unit_flag: bool, last: bool, into: LocalTensor | None
) -> None:
    state, key = current().state(_CubeState), (product.geometry, unit_flag, free_starts())
    if state.pipeline is None or state.pipeline.key != key:
        state.close()
        state.pipeline = Pipeline(*key)
    state.pipeline.multiply(owner, product, tile, accumulate, last, into)


def _store(owner: object, output: Output) -> None:
    pipeline = current().state(_CubeState).pipeline
    if pipeline is None or pipeline.holds is None or pipeline.holds[0] is not owner:
        raise Fault(
            "queue",
            "Matmul: this object's tile has left L0C; call get_tensor_c before end, and before another Matmul runs",
        )
    pipeline.store(pipeline.holds[1], output)


@contextmanager
def _on_behalf_of(site: int) -> Iterator[None]:
    core = current()
    before, core.pinned_site = core.pinned_site, site
    try:
        yield
    finally:
        core.pinned_site = before


class Runner:
    """Collects one Matmul object's orders and carries them out on this core, if it is a cube core."""

    def __init__(self) -> None:
        self._orders: list[Order] = []

    def multiply(
        self,
        product: Product,
        tile: Tile,
        accumulate: bool,
        unit_flag: bool = False,
        last: bool = True,
        into: LocalTensor | None = None,
    ) -> None:
        self._orders.append(partial(self._multiplier(product), product, tile, accumulate, unit_flag, last, into))

    def _multiplier(self, product: Product) -> Callable[..., None]:
        return partial(_multiply, self)

    def store(self, output: Output) -> None:
        self._orders.append(partial(_store, self, output))

    def ask_for_reply(self) -> str:
        """A ticket that `wait` passes once the orders so far have reached memory."""
        return ""

    def wait(self, ticket: str) -> None:
        """On the cube core the kernel orders Fixpipe's writes itself."""

    def begin(self) -> None:
        """Start on the orders so far, if that can be done before knowing where their result goes."""
        self.send()

    def send(self) -> None:
        core, orders, self._orders = current(), self._orders, []
        if core.core_id.kind is CoreKind.AIC:
            with _on_behalf_of(core.site()):
                for order in orders:
                    order()

    def end(self) -> None:
        if current().core_id.kind is CoreKind.AIC:
            current().state(_CubeState).close()


def _mailbox(sender: CoreId) -> deque[Message | None]:
    """None says that the sender has finished."""
    return current().launch.shared.setdefault((_mailbox, sender), deque())


def _post(message: Message | None) -> None:
    """A message travels through GM on MTE3, so it follows the sender's earlier writes there."""
    core = current()
    scalar_work(_CYCLES_PER_MESSAGE)
    _mailbox(core.core_id).append(message)
    core.signal((_message_flag(core.core_id),), Pipe.MTE3, [core.core_id], core.launch.core_ids(core.core_id.group)[:1])


def _message_flag(sender: CoreId) -> str:
    return f"a Matmul message from {sender}"


def _reply(ticket: str, client: CoreId, pipe: Pipe = Pipe.FIX) -> None:
    core = current()
    core.signal((ticket, client), pipe, [core.core_id], [client])


def _fill_l1(target: SharedTensor, source: Tensor, params: Any) -> None:
    if not target.is_placed():
        current().state(_CubeState).close()  # its buffers lie where this one will
    target.fill_from(source, params)


def _shared(matrix: Matrix) -> SharedTensor | None:
    tensor = matrix.tensor
    return SharedTensor.of(tensor) if tensor is not None and tensor._type.space is Space.L1 else None


def _multiply_shared(
    owner: object, a: SharedTensor | None, b: SharedTensor | None, product: Product, *details: Any
) -> None:
    if a is not None:
        product = product._replace(a=product.a._replace(tensor=a.on_cube()))
    if b is not None:
        product = product._replace(b=product.b._replace(tensor=b.on_cube()))
    _multiply(owner, product, *details)


class _ClientState:
    def __init__(self) -> None:
        self.tickets = count(1)
        self.clients: list[Client] = []
        self._areas: deque[tuple[str, int]] = deque()  # of GM, each with the ticket that frees it
        current().at_exit.append(partial(_post, None))
        current().state(L1Route).carry = self._carry

    def _carry(self, target: Tensor, source: Tensor | Callable[[Tensor], None], params: Any) -> None:
        core, reply = current(), []
        # A product that is not sent yet may still need what this copy overwrites.
        waiting = next((each._orders for each in self.clients if each._orders), None)
        if not isinstance(source, Tensor):
            ticket = f"the cube core's copy into L1, number {next(self.tickets)}"
            if len(self._areas) >= _AREAS and waiting is None:
                earlier, ref = self._areas.popleft()
                core.wait(earlier, earlier)
            else:
                ref = core.sink.allocate_global((ticket, core.core_id), core.launch.capacity[Space.UB])
            self._areas.append((ticket, ref))
            stage, source = source, global_tensor(GlobalAddress(target.dtype, ref))
            hand_over(HardEvent.V_MTE3)
            stage(source)
            reply = [partial(_reply, ticket, core.core_id, Pipe.MTE2)]
        orders: list[Order] = [partial(_fill_l1, SharedTensor.of(target), source[0], copy(params)), *reply]
        if waiting is None:
            _post((core.site(), orders))
        else:
            waiting += orders


class Client(Runner):
    """Sends the orders to the block's cube core."""

    def __init__(self) -> None:
        super().__init__()
        state = current().state(_ClientState)
        state.clients.append(self)
        self._tickets = state.tickets

    def _multiplier(self, product: Product) -> Callable[..., None]:
        return partial(_multiply_shared, self, _shared(product.a), _shared(product.b))

    def ask_for_reply(self) -> str:
        ticket = f"Matmul result {next(self._tickets)}"
        self._orders.append(partial(_reply, ticket, current().core_id))
        return ticket

    def wait(self, ticket: str) -> None:
        current().wait(ticket, ticket)

    def begin(self) -> None:
        """L0C is shared with the other vector core, so a tile is computed only when it can leave at once."""

    def send(self) -> None:
        orders, self._orders = self._orders, []
        _post((current().site(), orders))


def serve() -> NoReturn:
    """The rest of a cube core's life in a mixed kernel: take its vector cores' messages in turn until both finish."""
    core = current()
    clients = {core_id: _mailbox(core_id) for core_id in core.launch.core_ids(core.core_id.group)[1:]}
    while clients:
        core.flush()
        what = "a Matmul message or for its vector cores to finish; each of them must call register_matmul"
        core.sink.block_until(lambda: any(clients.values()), what, core.site())
        if not all(clients.values()):
            core.sink.pause()  # so that the other client gets its turn on the chip too
        for client, mailbox in list(clients.items()):
            if mailbox:
                message = mailbox.popleft()
                site, orders = message or (core.site(), [])
                with _on_behalf_of(site):
                    core.wait(_message_flag(client), _message_flag(client))
                    scalar_work(_CYCLES_PER_MESSAGE)
                    for order in orders:
                        order()
                if message is None:
                    del clients[client]
    raise KernelExit
