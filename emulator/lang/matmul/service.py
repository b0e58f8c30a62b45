"""Who runs a Matmul's work: the cube core, for itself or for a vector core that sends it messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import count
from typing import Any, NoReturn

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.scalar import ROUTINE, Routine
from ascemu.isa.machine import CoreKind, Pipe, Space
from ascemu.isa.record import address_of
from ascemu.isa.trace import CoreId
from ascemu.lang.core import KernelExit, current
from ascemu.lang.cube.state import hand_over
from ascemu.lang.enums import HardEvent, TPosition
from ascemu.lang.matmul.pipeline import Pipeline, free_starts
from ascemu.lang.matmul.shared_l1 import SharedTensor
from ascemu.lang.matmul.staging import global_tensor, room_in
from ascemu.lang.matmul.work import Matrix, Output, Product, Tile
from ascemu.lang.move.copies import L1Route
from ascemu.lang.tensor import GlobalAddress, LocalTensor, Tensor

Order = Callable[[], None]  # runs on the cube core
Message = tuple[int, list[Order]]  # with the site that sent it

_MESSAGE = (Routine.MATMUL_MESSAGE,)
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
    pipeline.store(output)


def _store_in_ub(owner: object, output: Output, address: int, size: int) -> None:
    """The cube core names a vector core's tensor by its address."""
    _store(owner, output._replace(tensor=LocalTensor(output.tensor.dtype, TPosition.VECCALC, address, size)))


def drives_cube() -> bool:
    core = current()
    return core.core_id.kind is CoreKind.AIC or core.launch.spec.has(Feature.ONE_CORE)


@contextmanager
def _on_behalf_of(site: int) -> Iterator[None]:
    core = current()
    before, core.pinned_site = core.pinned_site, site
    try:
        yield
    except Fault as fault:
        fault.site = fault.site or site
        raise
    finally:
        core.pinned_site = before


class Runner:
    """Collects one Matmul object's orders and carries them out on this core, if it drives the cube."""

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
        if drives_cube():
            with _on_behalf_of(core.site()):
                for order in orders:
                    order()

    def end(self) -> None:
        if drives_cube():
            current().state(_CubeState).close()


def _mailbox(sender: CoreId) -> deque[Message | None]:
    """None says that the sender has finished."""
    return current().launch.shared.setdefault((_mailbox, sender), deque())


def _post(message: Message | None) -> None:
    """A message travels through GM on MTE3, so it follows the sender's earlier writes there."""
    core = current()
    core.issue(ROUTINE, _MESSAGE, immediate=1)
    _mailbox(core.core_id).append(message)
    core.signal((_message_flag(core.core_id),), Pipe.MTE3, [core.core_id], core.launch.core_ids(core.core_id.group)[:1])


def _message_flag(sender: CoreId) -> str:
    return f"a Matmul message from {sender}"


def _reply(ticket: str, clients: list[CoreId], pipe: Pipe = Pipe.FIX) -> None:
    core = current()
    core.signal((ticket, *clients), pipe, [core.core_id], clients)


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
            reply = [partial(_reply, ticket, [core.core_id], Pipe.MTE2)]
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

    def store(self, output: Output) -> None:
        target = output.tensor
        if target._type.space is not Space.UB:
            super().store(output)
            return
        hand_over(HardEvent.V_MTE3)  # the message then follows this core's earlier use of the tensor
        output = output._replace(sub_block=current().core_id.sub_block)
        self._orders.append(partial(_store_in_ub, self, output, address_of(target._ref), room_in(target)))

    def ask_for_reply(self) -> str:
        ticket = f"Matmul result {next(self._tickets)}"
        self._orders.append(partial(_reply, ticket, [current().core_id]))
        return ticket

    def wait(self, ticket: str) -> None:
        current().wait(ticket, ticket)

    def begin(self) -> None:
        """L0C is shared with the other vector core, so a tile is computed only when it can leave at once."""

    def send(self) -> None:
        orders, self._orders = self._orders, []
        _post((current().site(), orders))


class _Together:
    """Numbers the calls that several cores of a block all make on one Matmul object."""

    def __init__(self, number: int) -> None:
        core = current()
        self._name, self._calls, self._results = f"Matmul {number}", count(1), count(1)
        self.cube, *self.vectors = core.launch.core_ids(core.core_id.group)

    def next_call(self) -> str:
        return f"the vector cores to make call {next(self._calls)} of {self._name}"

    def next_result(self) -> str:
        return f"result {next(self._results)} of {self._name}"

    def arrive(self, call: str) -> None:
        current().signal((call, self.cube), Pipe.MTE3, self.vectors, [self.cube])


def _await_call(call: str) -> None:
    current().wait(call, call)


class PairedClient(Client):
    """With A and B both shared, the two vector cores make each call together, and the first one's operands count."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._together = _Together(number)

    def ask_for_reply(self) -> str:
        ticket = self._together.next_result()
        self._orders.append(partial(_reply, ticket, self._together.vectors))
        return ticket

    def send(self) -> None:
        call = self._together.next_call()
        self._together.arrive(call)
        if current().core_id.sub_block == 0:
            self._orders.insert(0, partial(_await_call, call))
            super().send()
        self._orders = []


class DualMaster(Runner):
    """Every core of the block runs the kernel's calls. The cube core does the work, once the others have arrived."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._together = _Together(number)

    def ask_for_reply(self) -> str:
        ticket = self._together.next_result()
        self._orders.append(partial(_reply, ticket, self._together.vectors))
        return ticket

    def wait(self, ticket: str) -> None:
        if not drives_cube():
            current().wait(ticket, ticket)

    def send(self) -> None:
        call = self._together.next_call()
        if drives_cube():
            _await_call(call)
        else:
            self._together.arrive(call)
        super().send()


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
                    core.issue(ROUTINE, _MESSAGE, immediate=1)
                    for order in orders:
                        order()
                if message is None:
                    del clients[client]
    raise KernelExit
