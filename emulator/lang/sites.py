"""Source sites: integers that stand for places in a kernel's source, cheap to take and resolved only when shown."""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType


class Sites:
    """The sites of one launch. Site 0 is the kernel's first line.

    A front end that knows its lines registers each, and sets `Core.pinned_site` before it calls the language. One
    that has to look for them in Python's frames numbers them itself, and overrides all but `register`.
    """

    def __init__(self, file: str, line: int) -> None:
        self._numbers: dict[tuple[str, int, int | None], int] = {}
        self._lines: list[tuple[str, int, int | None]] = []
        self.register(file, line)
        # The kernel's frame that called last, and its sites by `f_lasti`, with 0 for those that it has not reached.
        self.frame: FrameType | None = None
        self.table: Sequence[int] = ()

    @property
    def count(self) -> int:
        return len(self._lines)

    def register(self, file: str, line: int, caller: int | None = None) -> int:
        """The site of a line, in a function that the site `caller` called."""
        if (file, line, caller) not in self._numbers:
            self._numbers[file, line, caller] = len(self._lines)
            self._lines.append((file, line, caller))
        return self._numbers[file, line, caller]

    def resolve(self, site: int) -> tuple[str, int]:
        """The file and line."""
        return self._lines[site][:2]

    def caller(self, site: int) -> int | None:
        """The site that called the function which holds this one, if that is known."""
        return self._lines[site][2]

    def running(self) -> int:
        """The site that is running now, on a core that has pinned none."""
        return 0

    def above(self, frame: FrameType) -> int:
        """`running`, for a caller that knows that it is in none of the frames below this one."""
        return self.running()

    def has_sites(self, frame: FrameType) -> bool:
        """Whether the frame is one of the kernel's functions."""
        return False

    def release_frames(self) -> None:
        """A core has ended, and its frames must not keep the launch's arrays alive."""

    def of_error(self, error: BaseException) -> int | None:
        """The site that raised `error`, if the error tells."""
        return None
