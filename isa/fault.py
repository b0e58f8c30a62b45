"""The one exception for a kernel that breaks a rule of the hardware."""

from __future__ import annotations

from collections import deque
from contextvars import ContextVar

# While a core runs, the latest faults raised on it, so that one which a kernel's `except` swallowed can be found.
RAISED: ContextVar[deque[Fault] | None] = ContextVar("ascemu faults", default=None)


class Fault(Exception):
    """A broken rule. The runtime adds the core and the source line, and raises it as a `KernelError`.

    `code` is a diagnostic code. `message` states the rule, the values and the mend.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.site: int | None = None  # for work done on behalf of another line than the one that is running
        if (raised := RAISED.get()) is not None:
            raised.append(self)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
