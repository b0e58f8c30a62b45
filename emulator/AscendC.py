"""The kernel language under its C++ names: `from ascemu import AscendC`.

Every name is derived from `asc`, `asc.adv` or `asc.lib.host`. Importing this module also gives their classes the C++
names of their methods and fields, so `que.AllocTensor(half)` and `params.blockLen` work whichever namespace made the
object.
"""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import inspect
import itertools
import operator
import re
import types
from collections.abc import Callable
from typing import Any

from ascemu import asc
from ascemu.asc.lib import host
from ascemu.errors import unknown
from ascemu.isa import dtypes
from ascemu.isa.fault import Fault
from ascemu.isa.machine import BLOCK_BYTES, REPEAT_BYTES
from ascemu.isa.record import OPERANDS
from ascemu.jit.pyasc.lacking import LACKING, UnknownName
from ascemu.lang import highlevel, spelling
from ascemu.lang.enums import pipe_of
from ascemu.lang.tensor import Tensor

_Function = Callable[..., Any]

_RENAMED = {
    "And": "bitwise_and",
    "Or": "bitwise_or",
    "Not": "bitwise_not",
    "GetTaskRation": "get_task_ratio",
    "ASCENDC_ASSERT": "ascendc_assert",
    "GM_ADDR": "GlobalAddress",
}
# Spellings that no rule gives. Look-up finds them anyway; they are here for `dir` and `import *`.
_ALSO_LISTED = ("SoftMax", "LogSoftMax", "SimpleSoftMax", "BroadCast", "ICachePreLoad", "printf", "PRINTF", "jit")
# How many tensors a basic call takes, where that is what tells it from its high-level namesake.
_BASIC_TENSORS = {"ceil": [0], "exp": [2], "axpy": [2], "reducesum": [3], "reducemax": [3], "reducemin": [3]}


class _CoreTest(functools.partial[bool]):
    """`if ASCEND_IS_AIV:`, a macro in C++."""

    def __bool__(self) -> bool:
        return self()


def sizeof(dtype: Any) -> int:
    return dtypes.as_dtype(dtype).sizeof()


def _intrinsic(flag_call: _Function) -> _Function:
    """The compiler's own `set_flag(PIPE_MTE2, PIPE_V, id)` names two pipes where the API names one event."""

    @functools.wraps(flag_call)
    def call(*args: Any, **keywords: Any) -> None:
        if len(args) == 3:
            event = f"{pipe_of(args[0]).name}_{pipe_of(args[1]).name}"
            args = (asc.HardEvent.__members__.get(event, event), args[2])
        flag_call(*args, **keywords)

    return call


_CONSTANTS: dict[str, Any] = {
    **asc.PipeID.__members__,
    **{f"EVENT_ID{number}": number for number in range(8)},
    **{f"{dtype.name}_t": dtype for dtype in dtypes.ALL},
    "int4b_t": dtypes.int4,
    "float": dtypes.float32,
    "event_t": int,
    "TEventID": int,
    "pipe_t": asc.PipeID,
    "ASCEND_IS_AIC": _CoreTest(asc.ascend_is_aic),
    "ASCEND_IS_AIV": _CoreTest(asc.ascend_is_aiv),
    "ONE_BLK_SIZE": BLOCK_BYTES,
    "DEFAULT_C0_SIZE": BLOCK_BYTES,
    "ONE_REPEAT_BYTE_SIZE": REPEAT_BYTES,
    "BLOCK_CUBE": 16,
    "MAX_REPEAT_TIMES": 255,
    "DEFAULT_BLK_STRIDE": 1,
    "DEFAULT_REPEAT_STRIDE": 8,
    "DEFAULT_BLK_NUM": REPEAT_BYTES // BLOCK_BYTES,
    "CUBE_MAX_SIZE": 256,
    "ONE_BYTE_BIT_SIZE": 8,
    "ONE_BLK_HALF_NUM": BLOCK_BYTES // 2,
    "ONE_BLK_FLOAT_NUM": BLOCK_BYTES // 4,
    "ONE_REPEAT_HALF_SIZE": REPEAT_BYTES // 2,
    "ONE_REPEAT_FLOAT_SIZE": REPEAT_BYTES // 4,
    **{f"B{8 * size}_BYTE_SIZE": size for size in (1, 2, 4, 8)},
    **{f"B{8 * size}_DATA_NUM_PER_BLOCK": BLOCK_BYTES // size for size in (2, 4)},
    **{f"B{8 * size}_DATA_NUM_PER_REPEAT": REPEAT_BYTES // size for size in (2, 4, 8)},
    "Std": types.SimpleNamespace(min=min, max=max),
    "MASK_PLACEHOLDER": 0,
    "sizeof": sizeof,
    "pipe_barrier": asc.pipe_barrier,
    "set_flag": _intrinsic(asc.set_flag),
    "wait_flag": _intrinsic(asc.wait_flag),
}


def _members(namespace: Any) -> dict[str, Any]:
    public = {name: value for name, value in vars(namespace).items() if not name.startswith("_")}
    return {name: value for name, value in public.items() if not inspect.ismodule(value) and name != "annotations"}


_BASIC, _HIGH_LEVEL = _members(asc), {"fill": asc.init_global_memory, **_members(asc.adv)}
_HIGH_LEVEL |= {name: getattr(host, name) for name in host.__all__ if name not in _BASIC}
_HOST_FUNCTION = re.compile(r"Get\w+(TmpSize|TilingInfo)|\w+TilingFunc")


def _taking_cpp_keywords(function: _Function) -> _Function:
    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        return function(*args, **spelling.respelled(function, keywords)) if keywords else function(*args)

    return call


def _taking_template_types(function: _Function) -> _Function:
    """For a call whose tensors imply its types, which a port may state all the same: `Add(half, dst, ...)`."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if args and type(args[0]) is dtypes.DType:
            args = _without_types(function, args, keywords)
        return function(*args, **spelling.respelled(function, keywords)) if keywords else function(*args)

    return call


def _without_types(function: _Function, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    stated = list(itertools.takewhile(lambda each: type(each) is dtypes.DType, args))
    held = [each.dtype for each in (*args, *keywords.values()) if isinstance(each, Tensor)]
    for dtype in stated:
        if dtype not in held:
            name = spelling.pascal_case(function.__name__)
            raise Fault("dtype", f"{name} is called for {dtype}, but its tensors are {', '.join(map(str, held))}")
    return args[len(stated) :]


def _under_cpp_name(function: _Function) -> _Function:
    first = next(iter(spelling.parameters(function)), "")
    return (_taking_template_types if first.startswith(("dst", "output")) else _taking_cpp_keywords)(function)


def _overloaded(name: str, basic: _Function, high_level: _Function) -> _Function:
    """C++ has one namespace for both levels, and tells them apart by their arguments."""
    calls = _under_cpp_name(basic), _under_cpp_name(high_level)
    basic_tensors = _BASIC_TENSORS.get(name, range(OPERANDS + 1))

    # A kernel's type is inferred from what its calls wrap, and naming Fill does not ask for a cube core.
    @functools.wraps(high_level if name == "fill" else basic)
    def call(*args: Any, **keywords: Any) -> Any:
        tensors, is_high_level = 0, "taylorExpandLevel" in keywords
        for each in (*args, *keywords.values()):
            tensors += isinstance(each, Tensor)
            is_high_level |= type(each) is asc.GlobalTensor or type(each).__module__.startswith(highlevel.__name__)
        return calls[is_high_level or tensors not in basic_tensors](*args, **keywords)

    return call


class _StructName(type):
    """Stands for a parameter structure, and makes the structure itself from keywords in either spelling."""

    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        original = vars(cls).get("_original")
        if original is None:  # a user's subclass
            return super().__call__(*args, **keywords)
        if issubclass(original, asc.Struct):  # its constructor takes any keyword
            names = {spelling.plain(name): name for name in _fields(original)}
            return original(*args, **{names.get(spelling.plain(key), key): each for key, each in keywords.items()})
        return original(*args, **spelling.respelled(original, keywords))

    def __instancecheck__(cls, instance: Any) -> bool:
        original = vars(cls).get("_original")
        return isinstance(instance, original) if original else super().__instancecheck__(instance)


def _derived(value: Any) -> Any:
    if inspect.isfunction(value):
        return _under_cpp_name(value)
    if type(value) is type and not issubclass(value, Tensor) and any("_" in name for name in _fields(value)):
        body = {"_original": value, "__slots__": (), "__doc__": value.__doc__, "__module__": __name__}
        return _StructName(value.__name__, (value,), body)
    return value


def _fields(kind: Any) -> list[str]:
    """The public attributes of a structure."""
    if issubclass(kind, asc.Struct):
        return list(kind.struct_fields)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    return list(spelling.parameters(kind)) if kind.__name__.endswith(("Params", "Info", "Config", "Tiling")) else []


def _alias_members(kind: type) -> None:
    """Aliases, not `__getattr__`, so that the snake_case names cost what they did."""
    own = {name: member for name, member in vars(kind).items() if not name.startswith("_")}
    fields = [*_fields(kind), *(name for name, member in own.items() if inspect.isdatadescriptor(member))]
    aliases: dict[str, Any] = {}
    for name in fields:
        field = property(operator.attrgetter(name), functools.partial(_set_field, name))
        declared = kind.struct_fields[name].name if issubclass(kind, asc.Struct) else None
        aliases[declared or spelling.camel_case(name)] = field
    for name, member in own.items():
        if inspect.isfunction(member) and any("_" in each for each in spelling.parameters(member)):
            aliases[spelling.pascal_case(name)] = _taking_cpp_keywords(member)
        elif inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
            aliases[spelling.pascal_case(name)] = member
    for alias, member in aliases.items():
        if alias not in own and alias not in fields:
            setattr(kind, alias, member)


def _set_field(name: str, structure: Any, value: Any) -> None:
    setattr(structure, name, value)


def _alias_all_classes() -> None:
    exported = (value for value in (*_BASIC.values(), *_HIGH_LEVEL.values()) if isinstance(value, type))
    for kind in dict.fromkeys(base for value in exported for base in value.__mro__):
        if kind.__module__.startswith(("ascemu.lang", "ascemu.asc.lib")) and not issubclass(kind, enum.Enum):
            _alias_members(kind)


def _find(members: dict[str, Any], name: str) -> Any:
    """The member spelled `name`, or else the function whose name differs only in case and underscores."""
    if name in members:
        return members[name]
    key = spelling.plain(name)
    return next((each for known, each in members.items() if spelling.plain(known) == key and callable(each)), None)


def _lacking(name: str) -> Any:
    """The stand-in for a name that is refused with a reason, if this is one."""
    for namespace in (asc, asc.adv):
        for known in LACKING[namespace.__name__]:
            if spelling.plain(known) == spelling.plain(name):
                return getattr(namespace, known)
    if _HOST_FUNCTION.fullmatch(name):
        raise UnknownName(
            "not-modelled",
            f"CANN's host function {name} is not provided; leave the temporary buffer out or give it any size, pass "
            "None as the tiling, and give the shape as an argument or with SetShapeInfo",
        )
    raise UnknownName("not-modelled", unknown("AscendC name", name, __all__))


def __getattr__(name: str) -> Any:
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    wanted = _RENAMED.get(name, name)
    basic, high_level = (None, None) if name.startswith("_") else (_find(_BASIC, wanted), _find(_HIGH_LEVEL, wanted))
    if basic is None and high_level is None:
        return _lacking(name)
    if inspect.isfunction(basic) and inspect.isfunction(high_level) and basic is not high_level:
        found = _overloaded(spelling.plain(name), basic, high_level)
    else:
        found = _derived(high_level if basic is None else basic)
    globals()[name] = found
    return found


def _listed() -> list[str]:
    members = {**_HIGH_LEVEL, **_BASIC}
    names = {
        spelling.pascal_case(name) if inspect.isfunction(f) and name.islower() else name for name, f in members.items()
    }
    names |= {name for name in (*_RENAMED, *_ALSO_LISTED) if _find(members, _RENAMED.get(name, name))}
    return sorted((names | set(_CONSTANTS)) - set(vars(builtins)))


def __dir__() -> list[str]:
    return list(__all__)


__all__ = _listed()
_alias_all_classes()
