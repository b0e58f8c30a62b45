"""Data movement."""

from ascemu.lang.atomics import (
    disable_dma_atomic,
    set_atomic_add,
    set_atomic_max,
    set_atomic_min,
    set_atomic_none,
    set_atomic_type,
)
from ascemu.lang.copy_params import (
    BlockMode,
    DataCopyEnhancedParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    DeqScale,
    Nd2NzParams,
    Nz2NdParamsFull,
    SliceInfo,
    pad_t,
)
from ascemu.lang.move.copies import data_copy, data_copy_pad, set_pad_value

__all__ = [
    "BlockMode",
    "DataCopyEnhancedParams",
    "DataCopyExtParams",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "DeqScale",
    "Nd2NzParams",
    "Nz2NdParamsFull",
    "SliceInfo",
    "data_copy",
    "data_copy_pad",
    "disable_dma_atomic",
    "pad_t",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_pad_value",
]
