"""Other libraries' tensors as NumPy arrays over the same memory. No library is imported that the user has not."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ascemu.isa.dtypes import bfloat16

_OVERLAP_WORK = 1_000_000  # candidates that NumPy's search may try


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_foreign(value: Any) -> bool:
    """Whether this is a tensor that exports its memory by DLPack, as those of most array libraries do."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def view_of(tensor: Any) -> np.ndarray:
    """Raises TypeError, with the cause, if the tensor has no plain memory on the CPU."""
    try:
        return _torch_view(tensor) if is_torch(tensor) else _dlpack_view(tensor)
    except (BufferError, RuntimeError, ValueError) as error:
        raise TypeError(str(error)) from None


def _torch_view(tensor: Any) -> np.ndarray:
    torch = sys.modules["torch"]
    if tensor.device.type != "cpu":
        raise TypeError(f"it is on {tensor.device}; move it with .cpu()")
    tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(bfloat16.numpy)
    return (torch.view_as_real(tensor) if tensor.dtype == torch.complex32 else tensor).numpy()


def _dlpack_view(tensor: Any) -> np.ndarray:
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError):  # NumPy takes no bfloat16 by DLPack
        if hasattr(type(tensor), "__array__"):
            return read_only(np.asarray(tensor))  # it may be a copy, in which a write would be lost
        if "torch" in sys.modules:
            return _torch_view(sys.modules["torch"].from_dlpack(tensor))
        raise


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def note_write(tensor: Any) -> None:
    """Tell autograd of a write by pointer, so that it refuses a gradient that needed the old values."""
    if is_torch(tensor):
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def overlaps_itself(array: np.ndarray) -> bool:
    """Whether two elements may be the same memory, as in an expanded view or a sliding window."""
    reach = array.itemsize
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride < reach:
            return array.size > 0
        reach += (size - 1) * stride
    return False


def overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays have a byte in common. Views too tangled to tell quickly are taken to have one."""
    try:
        return np.shares_memory(first, second, max_work=_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
