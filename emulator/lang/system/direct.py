"""Scalar access to GM that goes past the data cache: plain reads and writes, and the 950's atomics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.instructions import system
from ascemu.isa.plan import Instruction
from ascemu.lang.api import Task, api
from ascemu.lang.core import current
from ascemu.lang.tensor import GlobalAddress, GlobalTensor, load_element, store_element

Address = GlobalAddress | GlobalTensor


def _element_at(address: Address, call: str) -> GlobalTensor:
    if isinstance(address, GlobalTensor):
        address = address.get_phy_addr()
    if not isinstance(address, GlobalAddress):
        raise Fault("dtype", f"{call} needs an address in GM, such as x + 3, not {type(address).__name__}")
    element = GlobalTensor()
    element.set_global_buffer(address, 1)
    return element


def _integer_at(address: Address, call: str) -> GlobalTensor:
    current().launch.spec.require(Feature.SCALAR_GM_BYPASS, call)
    element = _element_at(address, call)
    if element.dtype.is_float() or element.dtype.bits < 8:
        raise Fault("dtype", f"{call} takes integers of 8 to 64 bits, not {element.dtype.name}; use reinterpret_cast")
    return element


@api(cpp="ReadGmByPassDCache", task=Task.SCALAR, template=("T",))
def read_gm_by_pass_dcache(addr: Address) -> Any:
    """Read an integer from GM itself, not from the data cache."""
    return load_element(_integer_at(addr, "ReadGmByPassDCache"), 0, cached=False)


@api(cpp="WriteGmByPassDCache", task=Task.SCALAR, template=("T",))
def write_gm_by_pass_dcache(addr: Address, value: int) -> None:
    """Write an integer to GM itself, not to the data cache."""
    store_element(_integer_at(addr, "WriteGmByPassDCache"), 0, value, cached=False)


def _update(instruction: Instruction, address: Address, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """No other core runs between the read and the write."""
    core, element = current(), _element_at(address, instruction.name)
    dtype, site = element.dtype, core.site()
    core.issue(instruction, (), element)
    core.flush()
    old = dtype.decode(core.sink.load(element._type, element._ref, False, site))
    new = dtype.encode(combine(old, dtype.decode(dtype.encode(value))))
    if new != dtype.encode(old):  # a failed compare-and-swap is a poll, not progress
        core.sink.store(element._type, element._ref, new, False)
    return dtype(old)


@api(cpp="AtomicAdd", task=Task.SCALAR, template=("T",))
def atomic_add(address: Address, value: float) -> Any:
    """Add to an element of GM, and return its old value. Only the 950 has the scalar atomics."""
    return _update(system.ATOMIC_ADD, address, value, lambda old, given: old + given)


@api(cpp="AtomicMax", task=Task.SCALAR, template=("T",))
def atomic_max(address: Address, value: float) -> Any:
    """Keep the larger in an element of GM, and return its old value."""
    return _update(system.ATOMIC_MAX, address, value, max)


@api(cpp="AtomicMin", task=Task.SCALAR, template=("T",))
def atomic_min(address: Address, value: float) -> Any:
    """Keep the smaller in an element of GM, and return its old value."""
    return _update(system.ATOMIC_MIN, address, value, min)


@api(cpp="AtomicExch", task=Task.SCALAR, template=("T",))
def atomic_exch(address: Address, value: int) -> Any:
    """Replace an element of GM, and return its old value."""
    return _update(system.ATOMIC_EXCHANGE, address, value, lambda old, given: given)


@api(cpp="AtomicCas", task=Task.SCALAR, template=("T",))
def atomic_cas(address: Address, value1: int, value2: int) -> Any:
    """Write `value2` if the element equals `value1`, and return its old value."""
    return _update(system.ATOMIC_COMPARE_SWAP, address, value1, lambda old, given: value2 if old == given else old)
