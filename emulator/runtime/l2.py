"""Which launches share the contents of L2."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_scope: ContextVar[list[Any] | None] = ContextVar("ascemu L2", default=None)


@contextlib.contextmanager
def keep_l2(afresh: bool = False) -> Iterator[None]:
    """The launches inside share L2. They join an enclosing `keep_l2` or `l2="carry"`, unless `afresh`."""
    token = _scope.set([] if afresh or _scope.get() is None else _scope.get())
    try:
        yield
    finally:
        _scope.reset(token)
