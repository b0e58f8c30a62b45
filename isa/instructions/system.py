"""Scalar instructions beyond loads and stores: bit counts, conversions, atomics, hints and the clock."""

from ascemu.isa.dtypes import DType, float32, int32, int64, uint32, uint64
from ascemu.isa.instructions.scalar import SET_REGISTER
from ascemu.isa.machine import Arch, Pipe
from ascemu.isa.plan import ANY_DTYPE, Access, Form, Immediate, Instruction, Plan, ScalarWork
from ascemu.isa.record import ATOMIC

_SINCE_A2 = (Arch.V2201, Arch.V3510)


def _in_registers(mnemonic: str, apis: str, summary: str, archs: tuple[Arch, ...] = tuple(Arch)) -> Instruction:
    """An instruction that touches no memory. The front end holds its values."""
    exists = dict.fromkeys(archs, ANY_DTYPE)
    return Instruction(mnemonic, tuple(apis.split()), summary, Pipe.S, (), (), SET_REGISTER.plan, exists)


COUNT_BITS = _in_registers("bcnt", "GetBitCount ScalarGetCountOfValue", "counts the 0 or 1 bits of a uint64")
LEADING_ZEROS = _in_registers("clz", "CountLeadingZero ScalarCountLeadingZero", "counts the leading zeros of a uint64")
FIND_FIRST = _in_registers("sff", "GetSFFValue ScalarGetSFFValue", "finds the lowest 0 or 1 bit of a uint64, or -1")
SIGN_BITS = _in_registers("sflbits", "CountBitsCntSameAsSignBit", "counts the bits after the sign that equal it")
CONVERT = _in_registers("conv", "ScalarCast", "rounds a float32 scalar to int32 or float16")
TO_BFLOAT16 = _in_registers("conv_f322bf16", "ToBfloat16", "rounds a float32 scalar to bfloat16", _SINCE_A2)
TO_FLOAT = _in_registers("conv_bf162f32", "ToFloat", "widens a bfloat16 scalar to float32", _SINCE_A2)
SYSTEM_CYCLE = _in_registers("get_sys_cnt", "GetSystemCycle", "reads the 50 MHz system counter", _SINCE_A2)
STORE_ATOMIC_CONFIG = _in_registers(
    "st_atomic_cfg", "SetStoreAtomicConfig GetStoreAtomicConfig", "sets or reads the atomic store register", _SINCE_A2
)
PRELOAD_DATA = _in_registers("dc_preload", "DataCachePreload", "a hint to the scalar data cache; no gain is modelled")
PRELOAD_CODE = _in_registers("preload", "ICachePreLoad", "a hint to the instruction cache; no gain is modelled")
NOP = Instruction(
    "nop",
    ("Nop",),
    "idles the scalar unit for a number of cycles",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, ScalarWork("cycles")),
    {Arch.V3510: ANY_DTYPE},
    immediate=Immediate("count", high=(1 << 31) - 1),
)


def _plan_atomic(form: Form) -> Plan:
    size = form.operands[0].dtype.sizeof()
    return Plan(form, Pipe.S, ScalarWork("gm_load"), (Access(0, ATOMIC, 0, size),), (size,))


def _atomic(name: str, summary: str, dtypes: tuple[DType, ...]) -> Instruction:
    """The engine's scalar port reads and writes the value, past the data cache."""
    exists = {Arch.V3510: tuple((dtype,) for dtype in dtypes)}
    summary += " in GM, and returns the old value"
    return Instruction(
        f"atomic_{name.lower()}", (f"Atomic{name}",), summary, Pipe.S, ("address",), (), _plan_atomic, exists
    )


_NUMBERS = (int32, uint32, float32, int64, uint64)
ATOMIC_ADD = _atomic("Add", "adds to an element", _NUMBERS)
ATOMIC_MAX = _atomic("Max", "raises an element to at least a value", _NUMBERS)
ATOMIC_MIN = _atomic("Min", "lowers an element to at most a value", _NUMBERS)
ATOMIC_EXCHANGE = _atomic("Exch", "replaces an element", (uint32, uint64))
ATOMIC_COMPARE_SWAP = _atomic("Cas", "replaces an element that has a given value", (uint32, uint64))
