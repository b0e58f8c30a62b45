"""DMA to and from GM: bursts are cut into requests, a window of which is in flight to an L2 and an HBM that all share.

L2 and HBM each serve requests in order of arrival, in virtual time: a request books its service and learns at once when
it will be done, so no transfer ever has to wake another.
"""

from ascemu.isa import native
from ascemu.isa.machine import BLOCK_BYTES
from ascemu.isa.native import Row
from ascemu.timing.cache import last_use, use
from ascemu.timing.layout import (
    LINE_BYTES,
    LINE_SHIFT,
    RATE_SHIFT,
    SECTOR_BYTES,
    TICKS,
    cost_of,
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
def _request_size(burst: int, address: int, left: int) -> int:
    """A request is the 512, 256 or 128 bytes to which it is aligned, and at most 128 in a burst that is not aligned."""
    unit = SECTOR_BYTES
    if burst % SECTOR_BYTES == 0:
        unit = LINE_BYTES
        while address & (unit - 1):
            unit >>= 1
    return min(left, unit - (address & (unit - 1)))


@native.shared
def _credit(model: Row, pipe: Row, turn: int) -> Row:
    """When a pipe's request of this number returned. The one a window later cannot be sent before then."""
    return word_at(model.credits, pipe.index * MAX_WINDOW + (turn & (MAX_WINDOW - 1)))


@native.shared
def _request(model: Row, cost: Row, owner: int, address: int, size: int, now: int, sent: int) -> tuple[int, bool, int]:
    """Book one request, which is sent at `sent`.

    Returns when L2 can reply, whether it was a hit, and how long it waited for its own core's use of the line.
    """
    line = last_use(model, address >> LINE_SHIFT)
    sectors = (size + SECTOR_BYTES - 1) // SECTOR_BYTES
    shared = line.owner != 0 and line.owner != owner and now < line.ready + model.shared_line_time
    hit, evicts_dirty = (False, False) if cost.skips_l2 else use(model, address >> LINE_SHIFT, cost.writes)
    model.l2_free += sectors * model.l2_sector + (model.l2_shared_line if shared and not cost.skips_l2 else 0)
    served = max(sent, model.l2_free)

    fetches = not hit and (cost.atomic or not cost.writes)
    if cost.skips_l2:
        model.hbm_free += max(model.hbm_request, sectors * model.hbm_sector) + (model.hbm_shared_line if shared else 0)
        model.hbm_read_bytes += size if fetches else 0
        model.hbm_write_bytes += size if cost.writes else 0
    else:
        if evicts_dirty:
            model.hbm_free += _SECTORS * model.hbm_sector
            if now < model.hbm_reading:  # HBM has to turn from reading to writing and back
                model.hbm_free += model.hbm_turnaround
                model.hbm_turnarounds += 1
            model.hbm_write_bytes += LINE_BYTES
            served = max(served, model.hbm_free - model.write_back_slack)
        if fetches:
            model.hbm_free += _SECTORS * model.hbm_sector
            model.hbm_read_bytes += LINE_BYTES
    if fetches:
        model.hbm_reading = model.hbm_free
    if fetches or cost.skips_l2:
        served = max(served, model.hbm_free) + model.hbm_latency + _under_load(model.hbm_loaded, model.hbm_load)

    if cost.writes:
        # A write shares part of its way with the reads that are waiting for HBM.
        served = max(served, sent + ((model.hbm_free - sent) * model.write_backlog_share >> 10))
    # A line takes one write at a time, and may still be on its way from HBM.
    line_wait = max(0, line.ready - served) if hit or cost.writes else 0
    served += line_wait
    own_wait = line_wait if line.owner == owner else 0
    if cost.writes:
        if cost.atomic or (address | size) % BLOCK_BYTES:  # the block has to be read first
            served += model.partial_write
        line.ready = served + model.write_interval
    elif hit:
        line.ready = max(line.ready, now)
    else:
        line.ready = served
    line.owner = owner
    return served, hit, own_wait


@native.shared
def send(model: Row, core: Row, pipe: Row, operation: Row) -> bool:
    """Send the requests that are due at `pipe.free`, and move that on. True once the transfer's last has gone.

    Calls must come in order of `pipe.free` over all cores.
    """
    step = step_at(core.steps, operation.step)
    cost = cost_of(model, step)
    now, owner = pipe.free, core.program + 1
    keep = max(0, _FULL_LOAD - (now - model.load_time))
    model.l2_load, model.hbm_load = model.l2_load * keep >> _LOAD_SHIFT, model.hbm_load * keep >> _LOAD_SHIFT
    model.load_time = now
    l2_before = model.l2_free = max(model.l2_free, now)
    hbm_before = model.hbm_free = max(model.hbm_free, now)
    latency = cost.latency + _under_load(model.l2_loaded, model.l2_load)

    hit_bytes = miss_bytes = 0
    while pipe.run < cost.detail_count:
        run = run_at(cost.details, pipe.run)
        burst = step.value + run.offset + pipe.n0 * run.stride0 + pipe.n1 * run.stride1 + pipe.n2 * run.stride2
        window = cost.window if burst % SECTOR_BYTES == 0 else cost.unaligned_window
        sent = pipe.free = max(pipe.free, _credit(model, pipe, pipe.turn - window).value)
        if sent > now + _TURN:
            break
        address = burst + pipe.offset
        size = _request_size(burst, address, run.length - pipe.offset)
        served, hit, own_wait = _request(model, cost, owner, address, size, now, sent)

        through_port = max(model.request_interval, size * cost.byte_ticks >> RATE_SHIFT)
        from_hbm = cost.skips_l2 or not (hit or cost.writes)
        pipe.free = sent + through_port
        _credit(model, pipe, pipe.turn).value = served + latency
        pipe.end = max(pipe.end, served + latency + through_port + (model.hbm_spread if from_hbm else 0))
        pipe.turn += 1
        pipe.requests += 1
        pipe.misses += 1 if from_hbm else 0
        pipe.own_waits += own_wait
        pipe.other_waits += served + latency - sent - own_wait - cost.latency - (model.hbm_latency if from_hbm else 0)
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

    model.l2_load = min(_FULL_LOAD, model.l2_load + model.l2_free - l2_before)
    model.hbm_load = min(_FULL_LOAD, model.hbm_load + model.hbm_free - hbm_before)
    site = site_of(model, step, pipe.number)
    site.l2_hit_bytes += hit_bytes
    site.l2_miss_bytes += miss_bytes
    if cost.writes:
        core.l2_write_hit += hit_bytes
        core.l2_write_miss += miss_bytes
    else:
        core.l2_read_hit += hit_bytes
        core.l2_read_miss += miss_bytes
    return pipe.run == cost.detail_count


@native.shared
def _alone(model: Row, cost: Row, pipe: Row, requests: int) -> int:
    """The busy time that the transfer would add on an idle chip, were it cut into this many requests."""
    window, latency = cost.window, cost.latency + model.hbm_latency * pipe.misses // pipe.requests
    port = max(cost.occupancy, requests * model.request_interval)
    if pipe.start < pipe.drained:  # its latency is hidden behind the transfer before it
        return max(port, requests * latency // window)
    in_rounds = (requests - 1) // window * latency + port * ((requests - 1) % window + 1) // requests
    return latency + max(port, in_rounds) + (model.hbm_spread if pipe.misses else 0)


@native.shared
def explain(model: Row, cost: Row, pipe: Row, site: Row, busy: int) -> None:
    """Split what a transfer's busy time exceeds the ideal by among its causes, removing one after the other."""
    lines = (cost.bytes + LINE_BYTES - 1) >> LINE_SHIFT
    as_sent = _alone(model, cost, pipe, pipe.requests)
    if_aligned = as_sent if cost.aligned_requests == pipe.requests else _alone(model, cost, pipe, cost.aligned_requests)
    uncontended = min(busy, max(model.instruction_interval, as_sent))
    aligned = min(uncontended, max(model.instruction_interval, if_aligned))
    in_one_burst = min(aligned, as_sent if lines == pipe.requests else _alone(model, cost, pipe, lines))
    # Requests that wait for their own core's earlier ones would not exist if each line were asked for whole.
    own_share = (pipe.own_waits << 10) // max(1, pipe.own_waits + pipe.other_waits)
    own = (busy - uncontended) * own_share >> 10
    if pipe.requests > cost.aligned_requests:
        site.alignment += own
    else:
        site.short_bursts += own
    site.contention += busy - uncontended - own
    site.alignment += uncontended - aligned
    site.short_bursts += aligned - in_one_burst
