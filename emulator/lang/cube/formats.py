"""The enumerations that describe a Matmul. As in pyasc they live in `asc`, not in `asc.adv`."""

from enum import IntEnum

from ascemu.lang.api import Task, api


@api(cpp="CubeFormat", task=Task.MATMUL)
class CubeFormat(IntEnum):
    """How a matrix lies in memory: in rows (ND), in columns of fractals (NZ), or on the 950 in columns."""

    ND = 0
    NZ = 1
    ZN = 2
    ZZ = 3
    NN = 4
    ND_ALIGN = 5
    SCALAR = 6
    VECTOR = 7
    ROW_MAJOR = ND
    COLUMN_MAJOR = 8


@api(cpp="LayoutMode", task=Task.MATMUL)
class LayoutMode(IntEnum):
    """How the matrices of a batch lie: B is the batch, S the rows, N and G heads and groups, D the columns."""

    NONE = 0
    NORMAL = 1
    BSNGD = 2
    SBNGD = 3
    BNGS1S2 = 4


@api(cpp="IterateOrder", task=Task.MATMUL)
class IterateOrder(IntEnum):
    """Which way Matmul goes first from one base tile of C to the next."""

    ORDER_M = 0
    ORDER_N = 1
    UNDEF = 2


@api(cpp="ScheduleType", task=Task.MATMUL)
class ScheduleType(IntEnum):
    """Whether the loads into L0 loop along K, or along M or N."""

    INNER_PRODUCT = 0
    OUTER_PRODUCT = 1
    N_BUFFER_33 = 2


@api(cpp="BatchMode", task=Task.MATMUL)
class BatchMode(IntEnum):
    """How a batch compares with L1, in which by default all of it must fit."""

    NONE = 0
    BATCH_LESS_THAN_L1 = 1
    BATCH_LARGE_THAN_L1 = 2
    SINGLE_LARGE_THAN_L1 = 3


@api(cpp="BatchOutMode", task=Task.MATMUL)
class BatchOutMode(IntEnum):
    """Reserved by the vendor; only SINGLE_BATCH is modelled."""

    SINGLE_BATCH = 0
    MULTI_BATCH = 1
    DYNAMIC = 2


@api(cpp="IterateMode", task=Task.MATMUL)
class IterateMode(IntEnum):
    """The one way of iterating that a Matmul is built for, or all of them."""

    ITERATE_MODE_NORMAL = 1
    ITERATE_MODE_ALL = 2
    ITERATE_MODE_BATCH = 4
    ITERATE_MODE_N_BATCH = 8
    ITERATE_MODE_DEFAULT = 255


@api(cpp="MatmulConfigMode", task=Task.MATMUL)
class MatmulConfigMode(IntEnum):
    """The vendor's templates, for `get_mm_config`."""

    CONFIG_NORM = 1
    CONFIG_MDL = 2
    CONFIG_SPECIALMDL = 3
    CONFIG_IBSHARE = 4


@api(cpp="MatmulPolicy", task=Task.MATMUL)
class MatmulPolicy(IntEnum):
    """Which base tiles of C are computed, and how they are buffered."""

    MatmulPolicy = 0
    TrianUpperMatmulPolicy = 1
    TrianLowerMatmulPolicy = 2
    NBuffer33MatmulPolicy = 3
    SplitMMatmulPolicy = 4
    SplitNMatmulPolicy = 5
