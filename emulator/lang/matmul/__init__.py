"""The Matmul API, built from the basic cube instructions."""

from ascemu.lang.matmul import api, config, presets, tiling
from ascemu.lang.matmul.api import *
from ascemu.lang.matmul.config import *
from ascemu.lang.matmul.presets import *
from ascemu.lang.matmul.tiling import *

__all__: list[str] = []
__all__ += api.__all__
__all__ += config.__all__
__all__ += presets.__all__
__all__ += tiling.__all__
