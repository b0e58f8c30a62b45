"""DMA to and from GM: bursts are cut into requests, a window of which is in flight to an L2 and an HBM that all share.

L2 and HBM each serve requests in order of arrival, in virtual time: a request books its service and learns at once when
it will be done, so no transfer ever has to wake another.
"""

from ascemu.isa import native
from ascemu.isa.native import Row
from ascemu.timing.cache import find_line, holds, use
from ascemu.timing.layout import (
    LINE_BYTES,
    LINE_SHIFT,
    RATE_SHIFT,
    SECTOR_BYTES,
    TICKS,
    price_of,
    run_at,
    site_of,
    step_at,
    word_at,
)

MAX_WINDOW = 256
_SECTORS = LINE_BYTES // SECTOR_BYTES
_TURN = 128 * TICKS  # a pipe books the requests that it will send within this time, then lets other pipes book theirs
_LOAD_SHIFT = 23  # load is averaged over 2**23 ticks, about a microsecond
_FULL_LOAD = 1 << _LOAD_SHIFT


@native.shared
def _under_load(latency: int, load: int) -> int:
    """Queues along the way add latency well before saturation: all of `latency` at full load, a quarter at half."""
    share = load >> (_LOAD_SHIFT - 10)
    return latency * share * share >> 20


@native.shared
def _request(world: Row, price: Row, owner: int, address: int, size: int, now: int, sent: int) -> tuple[int, bool]:
    """Book one request, which is sent at `sent`. Answers when L2 can reply, and whether it was a hit."""
    line = find_line(world, address >> LINE_SHIFT)
    sectors = (size + SECTOR_BYTES - 1) // SECTOR_BYTES
    shared = line.owner != 0 and line.owner != owner and now < line.ready + world.shared_line_time
    hit = not price.skips_l2 and holds(world, line, price.writes)
    world.l2_free += sectors * world.l2_sector + (world.l2_shared_line if shared and not price.skips_l2 else 0)
    served = max(sent, world.l2_free)

    fetches = not hit and (price.atomic or not price.writes)
    if price.skips_l2:
        world.hbm_free += max(world.hbm_request, sectors * world.hbm_sector) + (world.hbm_shared_line if shared else 0)
        world.hbm_read_bytes += size if fetches else 0
        world.hbm_write_bytes += size if price.writes else 0
    else:
        if use(world, line, price.writes):
            world.hbm_free += _SECTORS * world.hbm_sector
            world.hbm_write_bytes += LINE_BYTES
            served = max(served, world.hbm_free - world.write_back_slack)
        if fetches:
            world.hbm_free += _SECTORS * world.hbm_sector
            world.hbm_read_bytes += LINE_BYTES
    if fetches or price.skips_l2:
        served = max(served, world.hbm_free) + world.hbm_latency + _under_load(world.hbm_loaded, world.hbm_load)

    if price.writes:  # a line passes from one writing core to the next
        served = max(served, line.ready - (0 if shared else world.write_serial))
        line.ready = served + world.write_serial
    elif hit:  # it may still be on its way from HBM
        served = max(served, line.ready)
        line.ready = max(line.ready, now)
    else:
        line.ready = served
    line.owner = owner
    return served, hit


@native.shared
def send(world: Row, core: Row, pipe: Row, operation: Row) -> bool:
    """Send the requests that are due at `pipe.free`, and move that on. True once the transfer's last has gone.

    Calls must come in order of `pipe.free` over all cores.
    """
    step = step_at(core.steps, operation.step)
    price = price_of(world, step)
    now, owner = pipe.free, (core.program & 0x3FFF) + 1
    keep = max(0, _FULL_LOAD - (now - world.load_time))
    world.l2_load, world.hbm_load = world.l2_load * keep >> _LOAD_SHIFT, world.hbm_load * keep >> _LOAD_SHIFT
    world.load_time = now
    l2_before = world.l2_free = max(world.l2_free, now)
    hbm_before = world.hbm_free = max(world.hbm_free, now)
    window = world.write_window if price.writes else world.read_window
    latency = world.write_latency if price.writes else world.read_latency
    latency += _under_load(world.l2_loaded, world.l2_load)

    hit_bytes = miss_bytes = 0
    while pipe.run < price.detail_count:
        pipe.turn = pipe.turn if pipe.turn < window else 0
        credit = word_at(world.credits, pipe.index * MAX_WINDOW + pipe.turn)  # when the request a window ago returned
        sent = pipe.free = max(pipe.free, credit.value)
        if sent > now + _TURN:
            break
        run = run_at(price.details, pipe.run)
        burst = step.value + run.offset + pipe.n0 * run.stride0 + pipe.n1 * run.stride1 + pipe.n2 * run.stride2
        # A burst goes in requests of 512, 256 or 128 bytes: the largest to which its start is aligned.
        aligned = burst | LINE_BYTES
        unit = max(SECTOR_BYTES, aligned & -aligned)
        address = burst + pipe.offset
        size = min(run.length - pipe.offset, unit - (address & (unit - 1)))
        served, hit = _request(world, price, owner, address, size, now, sent)

        through_port = max(world.request_interval, size * price.byte_ticks >> RATE_SHIFT)
        from_hbm = price.skips_l2 or not (hit or price.writes)
        pipe.free = sent + through_port
        credit.value = served + latency
        pipe.end = max(pipe.end, credit.value + through_port + (world.hbm_spread if from_hbm else 0))
        pipe.turn += 1
        pipe.requests += 1
        pipe.misses += 1 if from_hbm else 0
        hit_bytes += size if hit else 0
        miss_bytes += 0 if hit else size

        pipe.offset += size
        if pipe.offset == run.length:
            pipe.offset, pipe.n0 = 0, pipe.n0 + 1
            if pipe.n0 == run.n0:
                pipe.n0, pipe.n1 = 0, pipe.n1 + 1
                if pipe.n1 == run.n1:
                    pipe.n1, pipe.n2 = 0, pipe.n2 + 1
                    if pipe.n2 == run.n2:
                        pipe.n2, pipe.run = 0, pipe.run + 1

    world.l2_load = min(_FULL_LOAD, world.l2_load + world.l2_free - l2_before)
    world.hbm_load = min(_FULL_LOAD, world.hbm_load + world.hbm_free - hbm_before)
    site = site_of(world, step, pipe.number)
    site.l2_hit_bytes += hit_bytes
    site.l2_miss_bytes += miss_bytes
    if price.writes:
        core.l2_write_hit += hit_bytes
        core.l2_write_miss += miss_bytes
    else:
        core.l2_read_hit += hit_bytes
        core.l2_read_miss += miss_bytes
    return pipe.run == price.detail_count


@native.shared
def _alone(world: Row, price: Row, pipe: Row, requests: int) -> int:
    """The busy time that the transfer would add on an idle chip, were it cut into this many requests."""
    window = world.write_window if price.writes else world.read_window
    latency = world.write_latency if price.writes else world.read_latency
    latency += world.hbm_latency * pipe.misses // pipe.requests
    port = max(price.occupancy, requests * world.request_interval)
    if pipe.start < pipe.drained:  # its latency is hidden behind the transfer before it
        return max(port, requests * latency // window)
    in_rounds = (requests - 1) // window * latency + port * ((requests - 1) % window + 1) // requests
    return latency + max(port, in_rounds) + (world.hbm_spread if pipe.misses else 0)


@native.shared
def explain(world: Row, price: Row, pipe: Row, site: Row, busy: int) -> None:
    """Split what a transfer's busy time exceeds the ideal by among its causes, removing one after the other."""
    uncontended = min(busy, max(world.instruction_interval, _alone(world, price, pipe, pipe.requests)))
    aligned = min(uncontended, max(world.instruction_interval, _alone(world, price, pipe, price.aligned_requests)))
    in_one_burst = min(aligned, _alone(world, price, pipe, (price.bytes + LINE_BYTES - 1) >> LINE_SHIFT))
    site.contention += busy - uncontended
    site.alignment += uncontended - aligned
    site.short_bursts += aligned - in_one_burst
