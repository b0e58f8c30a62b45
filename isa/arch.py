"""What differs between the architectures. Other code asks an `ArchSpec` for a feature or a size, never for its name.

An instruction's declaration says where it exists and with which types. Sizes and rates of one product are in its
chip file. Everything else that differs is here.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from ascemu.isa.fault import Fault
from ascemu.isa.machine import PIPES_OF, SPACES_OF, Arch, CoreKind, Pipe, Space


class Feature(Enum):
    """Something that only some architectures have or do."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and calls of the language ask often

    BFLOAT16 = auto()
    ONE_CORE = auto()  # one scalar unit drives the cube and the vector unit, and C leaves L0C through UB
    CROSS_CORE_FLAGS = auto()  # and with them the SyncAll that needs no workspace
    WAITS_BY_PIPE = auto()  # a cross-core wait holds one pipe, and mode 4 pairs the cube with one vector core
    MUTEX = auto()
    SCALAR_GM_BYPASS = auto()  # scalar reads and writes of GM that go past the data cache
    ATOMIC_CACHE_LINES = auto()  # the data cache has lines for scalar atomics, which can be flushed apart
    SATURATION_FLAGS = auto()  # SetSaturationFlag and its kin
    SCALAR_HALF_ARITHMETIC = auto()  # the scalar unit computes on 16-bit floats
    CTRL_REGISTER = auto()  # SetCtrlSpr and its kin
    INTEGER_SATURATION_BITS = auto()  # CTRL has bits for integer arithmetic and casts

    # Copies
    PADDED_COPY = auto()  # DataCopyPad
    BACKWARD_GM_GAP = auto()  # DataCopyPad can step back in a GM source, to read a burst again
    STRIDED_COPIES = auto()  # NDDMA, the loop mode, compact padding, and further copies from GM to L1
    L1_TO_GM = auto()
    UB_TO_L1 = auto()  # elsewhere the Matmul library carries such a copy through GM
    ND_TO_NZ_BYTES = auto()  # the copy from ND to NZ takes 8-bit types
    LONG_ND_ROWS = auto()  # and rows more than 65535 elements apart
    WIDE_FLOAT_COLUMNS = auto()  # the library copies ND to NZ in UB sixteen float32 elements at a time

    DIRECT_CUBE_VECTOR_PATHS = auto()  # a cube core writes its vector cores' UB, and they write its L1

    # The cube
    FIXPIPE = auto()  # and with it the bias table, the unit flag and HF32
    FIXPIPE_ANY_LAYOUT = auto()  # column-major output, any type and layout into L1, and 32-bit matrix strides
    FIXPIPE_SHIFTS = auto()  # bits 32 to 36 of a quantisation word shift an integer sum
    NZ_IN_L0A = auto()  # elsewhere A lies in ZZ fractals
    OPTIONAL_GEMV = auto()
    GM_TO_L0 = auto()
    FILL_L0 = auto()
    FILL_WITH_GAPS = auto()  # elsewhere each repeat of Fill is one fractal
    LOAD_3D_V1 = auto()
    LOAD_3D_REPEATS = auto()
    LOAD_3D_TURNS_BYTES = auto()
    LOAD_BOUNDARY = auto()
    BFLOAT16_BIAS = auto()
    MATMUL_RELU = auto()
    CONV2D = auto()

    # The vector unit
    VECTOR_REGISTERS = auto()  # whose own instructions are not modelled
    SCALAR_FIRST = auto()  # a call with a scalar may have it before the tensor
    COPY_COUNT_FORM = auto()
    COUNT_FORMS_IN_HARDWARE = auto()  # elsewhere those of Gather, Scatter and CreateVecIndex are series of mask forms
    ESTIMATED_RECIPROCALS = auto()  # Reciprocal and Rsqrt give 8 fraction bits
    FLUSHED_SUBNORMALS = auto()  # Div, Exp, Ln, Sqrt and their kin take subnormal inputs and results as 0
    FUSED_MULTIPLY_ADD = auto()  # Axpy, MulAddDst and their kin round once
    SHORT_GATHER_OFFSETS = auto()  # the offsets of 8-bit and 16-bit elements reach 65,536 elements
    DEQ_RELU_IN_SOURCES = auto()  # AddDeqRelu keeps its intermediate results in its sources
    EXTRACT_OVERRUNS = auto()  # Extract of float16 records writes twice as many indices as there are
    MASKED_COMPARE = auto()  # a comparison into memory obeys the mask register
    INT32_ORDERING = auto()  # int32 has comparisons other than equality
    LOGIC_ON_16_BIT_LANES = auto()  # And and Or see wider types as pairs of 16-bit lanes
    SHIFT_BY_TENSOR = auto()
    SHIFT_PAST_WIDTH = auto()
    SHIFT_ROUNDING = auto()
    GATHER_MASK_COUNTS_ALL_REPEATS = auto()  # in counter mode; elsewhere the mask counts the elements of each repeat
    BILINEAR_INTERPOLATION = auto()  # where its sequence is modelled
    BRCB_USES_SCRATCH = auto()
    TRANSPOSE_USES_TEMPORARY = auto()
    REGION_PROPOSALS = auto()  # sorting works on eight-element proposals, not on 8-byte records
    REDUCE_ONLY_VALUE_OR_INDEX = auto()  # the orders that leave out the value or the index
    REDUCE_FILLS_MASKED = auto()  # a block or pair with no lane on still writes a result
    REDUCE_IN_ONE_INSTRUCTION = auto()  # ReduceSum, ReduceMax and ReduceMin, for integers too
    SUM_THROUGH_REGISTER = auto()  # the count form of ReduceSum goes by way of a register and the scalar unit
    SUM_REGISTER = auto()
    EXTREME_REGISTER = auto()

    # The high-level library
    WHOLE_LIBRARY = auto()  # the reductions by pattern, GroupNorm and Exp; and the Cast that rounds floats
    COPY_COUNTS_EACH_REPEAT = auto()  # in counter mode, which the library relies on
    LIBRARY_IN_REGISTERS = auto()  # its calls keep temporaries in vector registers, and take more types and shapes


_ONE_CORE_PIPES = (Pipe.S, Pipe.V, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3)
_ONE_CORE_SPACES = (Space.UB, Space.L1, Space.L0A, Space.L0B, Space.L0C)


@dataclass(frozen=True, eq=False)
class ArchSpec:
    arch: Arch
    features: frozenset[Feature]
    soc_version: str  # the family's name in host code
    core_version: int  # what GetArchVersion gives; assumed from the compiler's names for the cores
    system_clock_mhz: int  # of GetSystemCycle
    system_workspace_bytes: int  # the start of a workspace, which the library keeps
    ub_scratch_bytes: int  # the top of UB, which some calls overwrite
    stack_gap_bytes: int  # between the end of the stack of temporaries and the end of UB
    l1_gap_bytes: int  # the top of L1, which TOTAL_L1_SIZE leaves to the library's messages
    gather_patterns: int  # GatherMask's built-in patterns are 1 to this
    most_gm_gap: int  # of DataCopyPad, in bytes
    most_ub_gap: int  # of DataCopyPad, in blocks
    host_reserved_bytes: int = 0  # of UB and of L1, which the host's sizes leave out
    bias_unit_bytes: int = 0  # what the length of a copy to the bias table counts
    scale_unit_bytes: int = 0  # and of a copy to the Fixpipe buffer
    nd_stride_bytes: int = 0  # what Fixpipe's distance between matrices in L0C counts

    def pipes_of(self, kind: CoreKind) -> tuple[Pipe, ...]:
        """Where one core does everything it counts as a vector core, whose scalar unit and auto-sync it has."""
        return _ONE_CORE_PIPES if self.has(Feature.ONE_CORE) else PIPES_OF[kind]

    def spaces_of(self, kind: CoreKind) -> tuple[Space, ...]:
        return _ONE_CORE_SPACES if self.has(Feature.ONE_CORE) else SPACES_OF[kind]

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    def require(self, feature: Feature, what: str, hint: str = "") -> None:
        """Refuse `what` on an architecture without the feature, naming those that have it."""
        if feature not in self.features:
            message = f"{what} does not exist on {self.arch.chips}; {who_has(archs_with(feature))} it"
            raise Fault("not-modelled", f"{message}. {hint}" if hint else message)


_V2002 = ArchSpec(
    Arch.V2002,
    features=frozenset(
        {
            Feature.ONE_CORE,
            Feature.GM_TO_L0,
            Feature.FILL_L0,
            Feature.LOAD_3D_V1,
            Feature.CONV2D,
            Feature.UB_TO_L1,
            Feature.INT32_ORDERING,
            Feature.SHIFT_ROUNDING,
            Feature.GATHER_MASK_COUNTS_ALL_REPEATS,
            Feature.BRCB_USES_SCRATCH,
            Feature.ESTIMATED_RECIPROCALS,
            Feature.REGION_PROPOSALS,
            Feature.EXTREME_REGISTER,
        }
    ),
    soc_version="ASCEND310P",
    core_version=0x200,
    system_clock_mhz=50,  # assumed
    system_workspace_bytes=2 << 20,
    ub_scratch_bytes=8 << 10,
    stack_gap_bytes=8 << 10,
    l1_gap_bytes=0,
    gather_patterns=6,
    most_gm_gap=0,
    most_ub_gap=0,
)

_SINCE_2201 = frozenset(
    {
        Feature.BFLOAT16,
        Feature.CROSS_CORE_FLAGS,
        Feature.SCALAR_GM_BYPASS,
        Feature.CTRL_REGISTER,
        Feature.PADDED_COPY,
        Feature.ND_TO_NZ_BYTES,
        Feature.FIXPIPE,
        Feature.FILL_WITH_GAPS,
        Feature.LOAD_3D_REPEATS,
        Feature.TRANSPOSE_USES_TEMPORARY,
        Feature.REDUCE_ONLY_VALUE_OR_INDEX,
        Feature.SUM_REGISTER,
        Feature.WHOLE_LIBRARY,
    }
)

_V2201 = ArchSpec(
    Arch.V2201,
    features=_SINCE_2201
    | {
        Feature.SATURATION_FLAGS,
        Feature.L1_TO_GM,
        Feature.FIXPIPE_SHIFTS,
        Feature.GM_TO_L0,
        Feature.FILL_L0,
        Feature.LOAD_BOUNDARY,
        Feature.WIDE_FLOAT_COLUMNS,
        Feature.LOGIC_ON_16_BIT_LANES,
        Feature.ESTIMATED_RECIPROCALS,
        Feature.DEQ_RELU_IN_SOURCES,
        Feature.EXTRACT_OVERRUNS,
        Feature.COPY_COUNTS_EACH_REPEAT,
        Feature.SHIFT_ROUNDING,
        Feature.BILINEAR_INTERPOLATION,
        Feature.SUM_THROUGH_REGISTER,
        Feature.EXTREME_REGISTER,
    },
    soc_version="ASCEND910B",
    core_version=0x220,
    system_clock_mhz=50,
    system_workspace_bytes=16 << 20,
    ub_scratch_bytes=8 << 10,
    stack_gap_bytes=128,
    l1_gap_bytes=128,
    gather_patterns=7,
    most_gm_gap=(1 << 32) - 1,
    most_ub_gap=(1 << 32) - 1,
    host_reserved_bytes=256,
    bias_unit_bytes=64,
    scale_unit_bytes=128,
    nd_stride_bytes=1024,
)

_V3510 = ArchSpec(
    Arch.V3510,
    features=_SINCE_2201
    | {
        Feature.WAITS_BY_PIPE,
        Feature.MUTEX,
        Feature.INTEGER_SATURATION_BITS,
        Feature.ATOMIC_CACHE_LINES,
        Feature.SCALAR_HALF_ARITHMETIC,  # assumed
        Feature.BACKWARD_GM_GAP,
        Feature.STRIDED_COPIES,
        Feature.DIRECT_CUBE_VECTOR_PATHS,
        Feature.FIXPIPE_ANY_LAYOUT,
        Feature.NZ_IN_L0A,
        Feature.OPTIONAL_GEMV,
        Feature.LOAD_3D_TURNS_BYTES,
        Feature.MATMUL_RELU,
        Feature.BFLOAT16_BIAS,
        Feature.UB_TO_L1,
        Feature.LONG_ND_ROWS,
        Feature.VECTOR_REGISTERS,
        Feature.SCALAR_FIRST,
        Feature.COPY_COUNT_FORM,
        Feature.COUNT_FORMS_IN_HARDWARE,
        Feature.FLUSHED_SUBNORMALS,
        Feature.FUSED_MULTIPLY_ADD,
        Feature.SHORT_GATHER_OFFSETS,
        Feature.MASKED_COMPARE,
        Feature.INT32_ORDERING,
        Feature.SHIFT_BY_TENSOR,
        Feature.SHIFT_PAST_WIDTH,
        Feature.REDUCE_FILLS_MASKED,
        Feature.REDUCE_IN_ONE_INSTRUCTION,
        Feature.LIBRARY_IN_REGISTERS,
    },
    soc_version="ASCEND950",
    core_version=0x310,
    system_clock_mhz=1000,
    system_workspace_bytes=16 << 20,
    ub_scratch_bytes=0,
    stack_gap_bytes=0,
    l1_gap_bytes=0,
    gather_patterns=7,
    most_gm_gap=(1 << 40) - 1,
    most_ub_gap=65535,
    bias_unit_bytes=32,
    scale_unit_bytes=128,
    nd_stride_bytes=64,
)

SPECS = {spec.arch: spec for spec in (_V2002, _V2201, _V3510)}


def archs_with(feature: Feature) -> tuple[Arch, ...]:
    return tuple(arch for arch, spec in SPECS.items() if spec.has(feature))


def who_has(archs: Iterable[Arch]) -> str:
    """For messages: `950 has`, or `310P, 950 have`."""
    chips = ", ".join(arch.chips for arch in archs)
    plural = ", " in chips or " and " in chips
    return f"{chips} {'have' if plural else 'has'}"
