"""Source sites: integers that stand for places in a kernel's source, cheap to take and resolved only when shown."""

from __future__ import annotations

from types import CodeType, FrameType


class Sites:
    """The sites of one launch. Site 0 is the kernel's first line.

    A front end that knows its lines registers each, and sets `Core.pinned_site` before it calls the language. One
    that has to look for them overrides `running` and `of_error`.
    """

    def __init__(self, file: str, line: int) -> None:
        self.count = 0
        self.bases: dict[int, int] = {}  # by id(code), the first site of each Python function that has sites
        self.passed_over: dict[int, CodeType] = {}  # likewise, the functions whose callers' sites stand for them
        self._numbers: dict[tuple[str, int], int] = {}
        self._lines: dict[int, tuple[str, int]] = {}
        self.register(file, line)

    def register(self, file: str, line: int) -> int:
        """The site of a line."""
        if (file, line) not in self._numbers:
            self._numbers[file, line] = self.count
            self._lines[self.count] = file, line
            self.count += 1
        return self._numbers[file, line]

    def resolve(self, site: int) -> tuple[str, int]:
        """The file and line."""
        return self._lines[site]

    def running(self) -> int:
        """The site that is running now, on a core that has pinned none."""
        return 0

    def above(self, frame: FrameType | None) -> int:
        """`running`, for a caller that knows that it is in none of the frames below this one."""
        return self.running()

    def of_error(self, error: BaseException) -> int | None:
        """The site that raised `error`, if the error tells."""
        return None
