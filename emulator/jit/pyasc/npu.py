"""torch's device "npu", which pyasc programs use with the NPU backend. Its tensors are the CPU's here."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import re
import types
from collections.abc import Callable
from typing import Any

_in_force = contextlib.ExitStack()


def provide() -> None:
    """From now on this thread's torch calls take "npu" for "cpu". Without torch there is nothing to do."""
    if importlib.util.find_spec("torch") is None:
        return
    import torch

    withdraw()
    _in_force.enter_context(_mode(torch)())
    stand_in = types.SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        set_device=lambda device: None,
        synchronize=lambda device=None: None,
    )
    for owner, value in ((torch, stand_in), (torch.Tensor, _stay), (torch.nn.Module, _stay)):
        if not hasattr(owner, "npu"):
            owner.npu = value
            _in_force.callback(delattr, owner, "npu")


def withdraw() -> None:
    _in_force.close()


def _stay(self: Any, *arguments: Any, **keywords: Any) -> Any:
    return self


def _on_cpu(value: Any) -> Any:
    return "cpu" if isinstance(value, str) and re.fullmatch(r"npu(:\d+)?", value) else value


@functools.cache
def _mode(torch: Any) -> Any:
    class NpuIsCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function in (torch.device, torch.Tensor.to, torch._C._nn._parse_to):  # these take it by position
                args = [_on_cpu(value) for value in args]
            named = {
                name: _on_cpu(value) if name in ("device", "type") else value for name, value in (kwargs or {}).items()
            }
            return function(*args, **named)

    return NpuIsCpu
