"""L2's contents: a write-back cache that evicts the lines least recently used.

Exact order would need a list. Instead each line is stamped with the epoch of its last use, an epoch closes once it
holds a small share of the cache, and eviction drops the oldest epoch whole. The room that this frees is then handed out
line by line, with its write-backs spread evenly.
"""

from ascemu.isa import native
from ascemu.isa.native import Row
from ascemu.timing.layout import LINE_SHIFT, TRANSFER, epoch_at, line_at, price_of, run_at, step_at, world_at

EPOCH_ROWS = 1 << 14
NEVER_USED = 0  # the epoch in a zeroed row
FIRST_EPOCH = 2


@native.shared
def find_line(world: Row, number: int) -> Row:
    """The row for a line. Lines that are gigabytes apart share a row, and then each makes the other miss."""
    line = line_at(world.lines, number & world.line_mask)
    tag = (number >> world.line_bits) & 127
    if line.tag != tag:
        line.tag, line.owner, line.ready = tag, 0, 0
        line.epoch = min(line.epoch, FIRST_EPOCH - 1)
    return line


@native.shared
def holds(world: Row, line: Row, writing: int) -> bool:
    """Whether an access hits. A line from before `fresh_epoch` can be overwritten, but holds none of the inputs."""
    if line.epoch == NEVER_USED:
        return world.preloaded != 0
    return line.epoch >= world.oldest_epoch and (writing != 0 or line.epoch >= world.fresh_epoch)


@native.shared
def close_epoch(world: Row) -> None:
    world.epoch += 1
    following = epoch_at(world.epochs, world.epoch % EPOCH_ROWS)
    if world.epoch - world.oldest_epoch == EPOCH_ROWS:  # unused through a hundred fillings: its row is needed
        world.spare += following.lines
        world.oldest_epoch += 1
    following.lines = following.dirty = 0


@native.shared
def use(world: Row, line: Row, writing: int) -> int:
    """Make a line the most recently used. Answers how many dirty lines had to be written back for it, 0 or 1."""
    written_back = 0
    if line.epoch >= world.oldest_epoch:
        before = epoch_at(world.epochs, line.epoch % EPOCH_ROWS)
        before.lines -= 1
        before.dirty -= line.dirty
    else:
        line.dirty = 0
        while world.spare == 0 and world.oldest_epoch < world.epoch:
            oldest = epoch_at(world.epochs, world.oldest_epoch % EPOCH_ROWS)
            world.spare = world.freed = oldest.lines
            world.freed_dirty = oldest.dirty
            world.oldest_epoch += 1
        if world.spare > 0:
            world.spare -= 1
            world.owed_dirty += world.freed_dirty
            if world.owed_dirty >= world.freed:
                world.owed_dirty -= world.freed
                written_back = 1
    line.epoch = world.epoch
    line.dirty |= writing
    now = epoch_at(world.epochs, world.epoch % EPOCH_ROWS)
    now.lines += 1
    now.dirty += line.dirty
    if now.lines >= world.epoch_lines:
        close_epoch(world)
    return written_back


@native.entry
def replay(address: int, steps: int, count: int) -> int:
    """Leave in L2 what these steps would, in no time."""
    world = world_at(address, 0)
    for index in range(count):
        step = step_at(steps, index)
        price = price_of(world, step)
        if price.kind != TRANSFER or price.skips_l2:
            continue
        for detail in range(price.detail_count):
            run = run_at(price.details, detail)
            for k in range(run.n2):
                for j in range(run.n1):
                    for i in range(run.n0):
                        first = step.value + run.offset + i * run.stride0 + j * run.stride1 + k * run.stride2
                        for number in range(first >> LINE_SHIFT, ((first + run.length - 1) >> LINE_SHIFT) + 1):
                            use(world, find_line(world, number), price.writes)
    return 0
