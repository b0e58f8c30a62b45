import random
from itertools import permutations

import pytest

from ascemu.check import checker
from tests.check import oracle
from tests.check import programs as p

PIPES = ("S", "V", "MTE2", "MTE3")


def random_access(rng):
    block, word = lambda: 32 * rng.randrange(64), lambda: 4 * rng.randrange(400)
    kind = rng.randrange(7)
    if kind < 2:
        return p.load(block(), word(), rng.randint(1, 3), rng.choice([1, 2, 16]), rng.randrange(3), rng.randrange(3))
    if kind < 4:
        length = rng.choice([4, 12, 32, 100, 256])
        return p.store(word(), block(), rng.randint(1, 4), length, 4 * rng.randrange(9), rng.random() < 0.4)
    if kind < 6:
        mask = rng.choice([2**64 - 1, 0x5555_5555_5555_5555, 0xAAAA_AAAA_AAAA_AAAA, 0xFF, rng.getrandbits(64) | 1])
        repeats, stride = rng.choice([(1, 1), (8, 1), (2, 2)])
        return p.vector(block(), block(), mask, repeats, stride)
    return p.scalar(word(), rng.random() < 0.5)


def random_program(rng, meetings):
    program, raised = [], []
    for meeting in range(meetings + 1):
        for _ in range(rng.randint(1, 12)):
            roll = rng.random()
            event = (*rng.choice(list(permutations(PIPES, 2))), rng.randrange(2))
            if roll < 0.3:
                program.append(random_access(rng))
            elif roll < 0.55 and event not in raised:
                raised.append(event)
                program.append(p.flag("set", *event))
            elif roll < 0.8 and raised:
                program.append(p.flag("wait", *raised.pop(rng.randrange(len(raised)))))
            else:
                program.append(p.barrier(rng.choice(["V", "MTE2", "MTE3", "ALL"])))
        if meeting < meetings:
            program += [p.signal(rng.choice(PIPES[1:]), meeting), p.wait_for_cores(meeting)]
    return program + [p.flag("wait", *event) for event in raised]


def random_launch(seed):
    rng = random.Random(seed)
    meetings = rng.randrange(4)
    return [random_program(rng, meetings) for _ in range(rng.randint(1, 3))]


def test_the_verdict_agrees_with_the_oracle_on_random_programs():
    racy = 0
    for seed in range(400):
        programs = random_launch(seed)
        expected, found = oracle.races(p.operations(programs)), p.reported(programs)
        assert {code for code, _ in found} == ({"race"} if expected else set()), seed
        assert {pair for _, pair in found} <= expected, seed
        racy += bool(expected)
    assert 50 < racy < 350  # both verdicts are well tried


def test_auto_sync_leaves_only_the_races_that_the_compiler_does_not_mend():
    mended = 0
    for seed in range(150):
        programs = random_launch(seed)
        by_hand = oracle.races(p.operations(programs))
        left = {pair for _, pair in p.reported(programs, auto_sync=True)}
        assert left <= by_hand, seed
        for pair in left:
            pipes = {programs[core][index].operation[1] for core, index in pair}
            assert "S" not in pipes and pipes != {"V"}, seed
        mended += bool(by_hand) and not left
    assert mended


@pytest.mark.parametrize(("first_nodes", "most_nodes", "other_cores"), [(256, 1000, 0), (1, 1000, 12), (2, 7, 0)])
def test_a_core_that_departs_from_the_stream_of_others_is_checked_in_full(
    first_nodes, most_nodes, other_cores, monkeypatch
):
    monkeypatch.setattr(checker, "_FIRST_STREAM_NODES", first_nodes)
    monkeypatch.setattr(checker, "_MOST_STREAM_NODES", most_nodes)
    racy = 0
    for seed in range(80):
        rng, lines = random.Random(seed), []
        while len(lines) < 24:
            access = random_access(rng)
            lines += [] if access.operation[1] == "MTE3" else [access, p.barrier("ALL")]
        # Leaving out a whole pair of lines moves the later steps, and leaving out only the barrier may make a race.
        whole, barriers = rng.randrange(0, 24, 2), range(1, 24, 2)
        skipped = [set(), {whole, whole + 1}, set(range(whole, 24)), set()]
        skipped += [set(range(2, 2 * core + 2)) for core in range(other_cores)]  # many branches from one node
        skipped.append(set(rng.sample(barriers, 3)))
        kept = [index for index in range(24) if index not in skipped[-1]]
        races = oracle.races(p.operations([[lines[index] for index in kept]]))
        expected = {frozenset(kept[index] for _, index in race) for race in races}
        found = {race for _, race in p.reported_in_shared_lines(lines, skipped)}
        assert bool(found) == bool(expected) and found <= expected, seed
        racy += bool(expected)
    assert 10 < racy < 70


def pair(source, target, event_id=0):
    return [p.flag("set", source, target, event_id), p.flag("wait", source, target, event_id)]


def double_buffered():
    lines = [p.flag("set", *event, n) for event in (("V", "MTE2"), ("MTE3", "V")) for n in (0, 1)]
    for tile in range(5):
        n = tile % 2
        source, result = 256 * n, 512 + 256 * n
        lines += [p.flag("wait", "V", "MTE2", n), p.load(source, 256 * tile, blocks=8), *pair("MTE2", "V", n)]
        lines += [p.flag("wait", "MTE3", "V", n), p.vector(result, source), p.flag("set", "V", "MTE2", n)]
        lines += [p.barrier("V"), p.vector(result, result), *pair("V", "MTE3", n)]
        lines += [p.store(2048 + 256 * tile, result, length=256), p.flag("set", "MTE3", "V", n)]
    return [lines + [p.flag("wait", *event, n) for event in (("V", "MTE2"), ("MTE3", "V")) for n in (0, 1)]]


def scalar_in_the_loop():
    lines = []
    for tile in range(3):
        lines += [p.load(0, 256 * tile, blocks=8), *pair("MTE2", "S"), p.scalar(0, False), p.scalar(4, True)]
        lines += [*pair("S", "V"), p.vector(256, 0), *pair("V", "S"), p.scalar(260, True), *pair("S", "MTE3")]
        lines += [p.store(2048, 256, length=256), p.barrier("MTE3"), p.store(2048, 256, atomic=True), p.barrier("ALL")]
    return [lines]


def exchange_between_cores():
    def core(own, other):
        lines = [p.load(0, 32 * own), *pair("MTE2", "MTE3"), p.store(1024 + 32 * own, 0)]
        lines += [p.signal("MTE3", 0), p.wait_for_cores(0), p.load(32, 1024 + 32 * other)]
        lines += [p.signal("MTE2", 1), p.wait_for_cores(1), p.store(1024 + 32 * own, 32)]
        return [*lines, p.signal("MTE3", 2), p.wait_for_cores(2)]

    return [core(0, 1), core(1, 0)]


def removals(programs):
    """Each barrier, each set with its wait, and each meeting of the cores."""
    meetings = {}
    for core, program in enumerate(programs):
        raised = {}
        for index, line in enumerate(program):
            kind, *fields = line.operation
            if kind in ("barrier", "drain"):
                yield {(core, index)}
            elif kind == "set":
                raised[tuple(fields)] = core, index
            elif kind == "wait":
                yield {raised.pop(tuple(fields)), (core, index)}
            elif kind in ("signal", "await"):
                meetings.setdefault(fields[-1], set()).add((core, index))
    yield from meetings.values()


@pytest.mark.parametrize("kernel", [double_buffered, scalar_in_the_loop, exchange_between_cores])
def test_each_removed_synchronisation_is_reported_or_redundant(kernel):
    programs = kernel()
    assert p.reported(programs) == []
    verdicts = []
    for removed in removals(programs):
        mutant = [
            [line for n, line in enumerate(lines) if (core, n) not in removed] for core, lines in enumerate(programs)
        ]
        needed = bool(oracle.races(p.operations(mutant)))
        assert {code for code, _ in p.reported(mutant)} == ({"race"} if needed else set()), removed
        verdicts.append(needed)
    assert sum(verdicts) > len(verdicts) / 2
