"""A diagnostic before its sites are resolved to lines."""

from dataclasses import dataclass

from ascemu.isa.machine import Pipe
from ascemu.isa.trace import CoreId


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    core_id: CoreId | None
    pipe: Pipe | None
    sites: tuple[tuple[int, str], ...]  # each with a label that says what it does
    harmless: bool = False  # the result is the chip's all the same, so it is only a warning


class Halt(BaseException):
    """The launch cannot go on. It is no `Exception`, so that a kernel's own `except` does not swallow it."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding
