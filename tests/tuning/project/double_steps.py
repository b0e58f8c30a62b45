from ascemu import asc

FACTOR = 2.0


@asc.jit
class Steps:
    def __init__(self, tile):
        pipe, self.tile, buffer = asc.TPipe(), tile, asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(buffer, 4 * tile)
        self.local = buffer.get(asc.float32)

    def scale(self, factor):
        asc.muls(self.local, self.local, factor, self.tile)
