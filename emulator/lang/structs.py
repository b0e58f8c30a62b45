"""Plain C structs that the host fills and a kernel receives by copy: the usual carrier of a tiling."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from ascemu.isa.dtypes import as_dtype
from ascemu.lang.api import Task, api
from ascemu.lang.core import Core, current

__all__ = ["Field", "Struct", "StructField"]

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_REQUIRED: Any = object()


class BaseField:
    """A member of a struct. `name` is its spelling in C++, where that differs."""

    size: int
    alignment: int

    def __init__(self, default: Any, name: str | None) -> None:
        self.default = default
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        # Values live in the instance's dict, which wins over this, so reading a field is an ordinary attribute read.
        return self

    def convert(self, value: Any, what: str) -> Any:
        raise NotImplementedError

    def encode(self, value: Any) -> bytes:
        raise NotImplementedError

    def decode(self, data: bytes) -> Any:
        raise NotImplementedError


@api(task=Task.KERNELS)
class Field(BaseField):
    """A scalar member. Without a default it must be given to the constructor."""

    def __init__(self, dtype: Any, default: Any = _REQUIRED, name: str | None = None, enum: str | None = None) -> None:
        super().__init__(default, name)
        self.dtype = as_dtype(dtype)
        self.enum_name = enum
        self.size = self.alignment = self.dtype.sizeof()

    def convert(self, value: Any, what: str) -> Any:
        dtype, core = self.dtype, current()
        in_kernel = isinstance(core, Core)
        if not isinstance(value, _NUMBERS):
            raise TypeError(f"{what} is a {dtype.name}; it cannot hold {value!r}")
        if dtype.is_int() and not in_kernel and not float(value).is_integer():
            raise TypeError(f"{what} is a {dtype.name}; round {value!r} to an integer first")
        stored = dtype(value) if in_kernel else dtype.decode(dtype.encode(value))
        # Either reading of the bits is accepted, since C code writes -1 for an unsigned maximum.
        if dtype.is_int() and not -(1 << dtype.bits - 1) <= int(value) < 1 << dtype.bits:
            message = f"{what} is a {dtype.name}, in which {value} wraps to {stored}; declare a wider field"
            if not in_kernel:
                raise ValueError(message)
            core.warn("int-overflow", message)
        return stored

    def encode(self, value: Any) -> bytes:
        return self.dtype.encode(value).to_bytes(8, "little", signed=True)[: self.size]

    def decode(self, data: bytes) -> Any:
        return self.dtype.decode(int.from_bytes(data, "little"))


@api(task=Task.KERNELS)
class StructField(BaseField):
    """A member that is itself a struct. It is stored by copy."""

    def __init__(self, struct_cls: type[Struct], default: Struct | None = None, name: str | None = None) -> None:
        if default is None:
            complete = all(field.default is not _REQUIRED for field in struct_cls.struct_fields.values())
            default = struct_cls() if complete else _REQUIRED
        super().__init__(default, name)
        self.struct_cls = struct_cls
        self.size = struct_cls.sizeof()
        self.alignment = struct_cls._alignment

    def convert(self, value: Any, what: str) -> Struct:
        if not isinstance(value, self.struct_cls):
            raise TypeError(f"{what} is a {self.struct_cls.__name__}; it cannot hold {value!r}")
        return value.create_local()

    def encode(self, value: Struct) -> bytes:
        return value.pack()[: self.size]

    def decode(self, data: bytes) -> Struct:
        return self.struct_cls.unpack(data)


@api(task=Task.KERNELS)
class Struct:
    """Subclass it with `Field` and `StructField` members, and build it from keywords. The layout is C's."""

    struct_fields: ClassVar[dict[str, BaseField]] = {}
    _offsets: ClassVar[dict[str, int]] = {}
    _size: ClassVar[int] = 0
    _alignment: ClassVar[int] = 1

    def __init_subclass__(cls, pack: int = 8, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        own = {name: field for name, field in vars(cls).items() if isinstance(field, BaseField)}
        cls.struct_fields = cls.struct_fields | own
        if not cls.struct_fields:
            raise TypeError(f"the struct {cls.__name__} has no members; declare one as `length = Field(int32)`")
        cls._offsets, cls._alignment, end = {}, 1, 0
        for name, field in cls.struct_fields.items():
            alignment = min(field.alignment, pack)
            cls._alignment = max(cls._alignment, alignment)
            cls._offsets[name] = end + -end % alignment
            end = cls._offsets[name] + field.size
        cls._size = end + -end % cls._alignment

    def __init__(self, **fields: Any) -> None:
        for name in fields:
            self.get_field(name)
        for name, field in self.struct_fields.items():
            value = fields.get(name, field.default)
            if value is _REQUIRED:
                raise TypeError(f"{type(self).__name__}.{name} has no default; pass {name}= to the constructor")
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        field = self.struct_fields.get(name)
        if field is not None:
            value = field.convert(value, f"{type(self).__name__}.{name}")
        super().__setattr__(name, value)

    @classmethod
    def get_field(cls, name: str) -> BaseField:
        if name not in cls.struct_fields:
            raise TypeError(f"{cls.__name__} has no field {name!r}; it has {', '.join(cls.struct_fields)}")
        return cls.struct_fields[name]

    @classmethod
    def sizeof(cls) -> int:
        return cls._size

    def create_local(self) -> Self:
        """A copy, as each core takes of an argument. In a kernel its members are typed as `DType.scalar` types them."""
        copy = object.__new__(type(self))
        members = vars(copy)
        members.update(vars(self))
        for name, field in self.struct_fields.items():
            if not (isinstance(field, Field) and field.dtype.name in ("int32", "float32")):
                members[name] = field.convert(members[name], name)
        return copy

    __copy__ = create_local

    def pack(self) -> bytes:
        """Its bytes as the chip sees them."""
        data = bytearray(self._size)
        for name, field in self.struct_fields.items():
            start = self._offsets[name]
            data[start : start + field.size] = field.encode(getattr(self, name))
        return bytes(data)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """The inverse of `pack`. Bytes after the struct are ignored."""
        if len(data) < cls._size:
            raise ValueError(f"a {cls.__name__} takes {cls._size} bytes, and only {len(data)} were given")
        struct = object.__new__(cls)
        for name, field in cls.struct_fields.items():
            start = cls._offsets[name]
            setattr(struct, name, field.decode(bytes(data[start : start + field.size])))
        return struct

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and type(other) is type(self) and self.pack() == other.pack()

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.struct_fields)
        return f"{type(self).__name__}({members})"
