"""The measured kernels, rewritten in the public language. Each launcher takes a case's parameters by keyword."""

from collections.abc import Callable

from benchmarks.silicon.kernels import copies, cube, fused, matmul, scalar, vector
from benchmarks.silicon.kernels.common import Launched

LAUNCHERS: dict[str, Callable[..., Launched]] = {
    name: getattr(module, name) for module in (vector, scalar, copies, cube, matmul, fused) for name in module.__all__
}
