"""The double-buffered loop that the fusion and L2 examples share."""

from collections.abc import Callable

from ascemu import asc

TILE = 4096  # float32 elements


def tensor(address: asc.GlobalAddress, bypass_l2: bool = False) -> asc.GlobalTensor:
    found = asc.GlobalTensor()
    found.set_global_buffer(address)
    if bypass_l2:
        found.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    return found


class Stream:
    """Queues for a step of `inputs` operands."""

    def __init__(self, inputs: int) -> None:
        self.pipe = asc.TPipe()
        self.inward = [asc.TQue(asc.TPosition.VECIN, 1) for _ in range(inputs)]
        self.outward = asc.TQue(asc.TPosition.VECOUT, 1)
        for queue in (*self.inward, self.outward):
            self.pipe.init_buffer(queue, 2, TILE * asc.float32.sizeof())

    def apply(self, step: Callable[..., None], target: asc.GlobalTensor, *sources: asc.GlobalTensor) -> None:
        """`step(result, *operands)` on this core's tile of the stretch that starts at each tensor."""
        offset = asc.get_block_idx() * TILE
        for queue, source in zip(self.inward, sources, strict=True):
            operand = queue.alloc_tensor(asc.float32)
            asc.data_copy(operand, source[offset:], TILE)
            queue.enque(operand)
        operands, result = [queue.deque(asc.float32) for queue in self.inward], self.outward.alloc_tensor(asc.float32)
        step(result, *operands)
        self.outward.enque(result)
        for queue, operand in zip(self.inward, operands, strict=True):
            queue.free_tensor(operand)
        result = self.outward.deque(asc.float32)
        asc.data_copy(target[offset:], result, TILE)
        self.outward.free_tensor(result)
