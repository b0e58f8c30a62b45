"""Happens-before by brute force, sharing nothing with the checker: a graph of events, and sets of bytes.

A program is a list of operations for each core:
    ("access", pipe, [(space, set of bytes, "read" | "write" | "atomic"), ...])
    ("set", source, target, id), ("wait", source, target, id), ("barrier", pipe), ("drain",)
    ("signal", pipe, name), ("await", name)
"""

from collections import defaultdict
from itertools import combinations


def _graph(programs):
    edges = defaultdict(set)
    for core, program in enumerate(programs):
        gate = {}  # for each pipe, the event that its next operation starts after
        ends = defaultdict(list)
        flags = {}
        for index, (kind, *fields) in enumerate(program):
            start, end = (core, index, "start"), (core, index, "end")
            edges[start].add(end)
            pipe = {"wait": fields[1:], "drain": ["S"], "await": ["S"]}.get(kind, fields)[0]
            for before in (gate.get(pipe), gate.get("S")):
                edges[before].add(start)
            drained = {"set": [pipe], "barrier": [pipe], "signal": [pipe, "S"], "drain": list(ends)}.get(kind, [])
            for earlier in (each for name in drained for each in ends[name]):
                edges[earlier].add(end)
            if kind == "set":
                flags[tuple(fields)] = end
            elif kind == "wait":
                edges[flags.pop(tuple(fields))].add(end)
            elif kind == "signal":
                edges[end].add(fields[1])
            elif kind == "await":
                edges[fields[0]].add(end)
            gate[pipe] = end if kind in ("wait", "barrier", "drain", "await") else start
            ends[pipe].append(end)
    return edges


def _reachable(edges, origin):
    seen, stack = set(), [origin]
    while stack:
        fresh = edges[stack.pop()] - seen
        seen |= fresh
        stack += fresh
    return seen


def _conflict(first, second, same_core):
    return any(
        space == other_space and (same_core or space == "GM") and touched & other_touched
        for space, touched, mode in first
        for other_space, other_touched, other_mode in second
        if mode != other_mode or mode == "write"
    )


def races(programs):
    """The pairs of (core, index) that conflict and are not ordered."""
    edges = _graph(programs)
    accesses = [
        ((core, index), *operation[1:])
        for core, program in enumerate(programs)
        for index, operation in enumerate(program)
        if operation[0] == "access"
    ]
    after = {at: _reachable(edges, (*at, "end")) for at, _, _ in accesses}
    return {
        frozenset((a, b))
        for (a, a_pipe, a_bytes), (b, b_pipe, b_bytes) in combinations(accesses, 2)
        if _conflict(a_bytes, b_bytes, a[0] == b[0])
        and not (a[0] == b[0] and a_pipe == b_pipe == "S")
        and (*b, "start") not in after[a]
        and (*a, "start") not in after[b]
    }
