"""What each core knows to have finished on the others, as vector clocks that share their unchanged parts.

A clock is the number of a node in an eight-way tree, whose leaves hold one core's times. Nodes never change, so a new
clock copies one path of the tree, and memory grows with the number of signals, not with that times the cores.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ascemu.engine.rendezvous import Meeting

FAN_OUT_BITS = 3
FAN_OUT = 1 << FAN_OUT_BITS
EMPTY = 0  # the clock that knows nothing


@dataclass
class _Signalled:
    """What a rendezvous tells those who wait for it."""

    clock: int = EMPTY
    includes: set[int] = field(default_factory=lambda: {EMPTY})  # the clocks that have been merged into it
    waits: int = 0


class CoreOrder:
    """Cores are numbered from 0. Each has up to eight times, such as one for each pipe."""

    def __init__(self, cores: int) -> None:
        self.depth = -(-max(1, cores - 1).bit_length() // FAN_OUT_BITS)  # the levels above the leaves
        self.nodes: list[tuple[int, ...]] = [(0,) * FAN_OUT]
        self.clocks = [EMPTY] * cores  # each core's now
        self._signalled: dict[int, _Signalled] = {}

    def times(self, clock: int, core: int) -> tuple[int, ...]:
        for level in reversed(range(self.depth)):
            clock = self.nodes[clock][(core >> FAN_OUT_BITS * level) % FAN_OUT]
        return self.nodes[clock]

    def signal(self, core: int, meeting: Meeting, times: Sequence[int], clock: int | None = None) -> None:
        """A core arrives at a rendezvous, with its own work done up to `times`. `clock` is that of its one pipe."""
        signalled = self._signalled.get(meeting.number)
        if signalled is None:
            signalled = self._signalled[meeting.number] = _Signalled()
        own = self.clocks[core] if clock is None else clock
        if own not in signalled.includes:
            signalled.includes.add(own)
            signalled.clock = self._merge(signalled.clock, own, self.depth)
        signalled.clock = self._advance(signalled.clock, core, times, self.depth)

    def wait(self, core: int, meeting: Meeting) -> None:
        self.clocks[core] = self.passed(self.clocks[core], meeting)

    def passed(self, clock: int, meeting: Meeting) -> int:
        """What a clock becomes as one of a rendezvous's waiters passes it."""
        signalled = self._signalled[meeting.number]
        signalled.waits += 1
        if signalled.waits >= len(meeting.waiters):
            del self._signalled[meeting.number]
        # After a barrier all cores share one clock, and nothing needs merging.
        return signalled.clock if clock in signalled.includes else self.joined(clock, signalled.clock)

    def joined(self, first: int, second: int) -> int:
        return self._merge(first, second, self.depth)

    def learn(self, core: int, other: int, clock: int, times: Sequence[int]) -> None:
        """`core` has seen what `other` did at `times`, when its clock was `clock`."""
        merged = self._merge(self.clocks[core], clock, self.depth)
        self.clocks[core] = self._advance(merged, other, times, self.depth)

    def _advance(self, node: int, core: int, times: Sequence[int], level: int) -> int:
        children = list(self.nodes[node])
        if level:
            child = (core >> FAN_OUT_BITS * (level - 1)) % FAN_OUT
            children[child] = self._advance(children[child], core, times, level - 1)
        else:
            children[: len(times)] = map(max, children, times)
        self.nodes.append(tuple(children))
        return len(self.nodes) - 1

    def _merge(self, first: int, second: int, level: int) -> int:
        if first == second or EMPTY in (first, second):
            return max(first, second)
        left, right = self.nodes[first], self.nodes[second]
        if level:
            merged = tuple([a if a == b else self._merge(a, b, level - 1) for a, b in zip(left, right, strict=True)])
        else:
            merged = tuple(map(max, left, right))
        if merged in (left, right):
            return first if merged == left else second
        self.nodes.append(merged)
        return len(self.nodes) - 1
