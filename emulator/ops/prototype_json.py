"""Prototypes from JSON: msopgen's form (`op`, `input_desc`) and the tutorials' (`opName`, `inputDesc`, `shape`)."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ascemu import files
from ascemu.errors import InputError, unknown
from ascemu.files import FilePath
from ascemu.ops.prototype import REQUIRED, RESERVED_NAMES, Attribute, Prototype, Tensor
from ascemu.ops.status import OperatorError
from ascemu.ops.values import parse_value

# Each key with its other spellings. Letter case and underscores never matter.
_NOTES = {"description": ("desc", "doc", "comment")}
_OPERATOR_KEYS = {
    "op": ("opName", "name"),
    "opType": (),
    "input_desc": ("inputs",),
    "output_desc": ("outputs",),
    "attr": ("attrs", "attrDesc", "attributes"),
    "language": (),
    "version": (),
} | _NOTES
_TENSOR_KEYS = {"name": (), "param_type": (), "type": ("dtype", "data_type"), "format": (), "shape": ()} | _NOTES
_ATTRIBUTE_KEYS = {"name": (), "param_type": (), "type": ("dtype",), "default_value": ("default", "value")} | _NOTES
_FORMATS = (
    *("ND", "NCHW", "NHWC", "HWCN", "CHWN", "NCL", "NC1HWC0", "NC1HWC0_C04", "C1HWNCoC0", "FRACTAL_Z", "FRACTAL_NZ"),
    *("NCDHW", "NDHWC", "DHWCN", "DHWNC", "NDC1HWC0", "FRACTAL_Z_3D", "FRACTAL_Z_C04"),
)
_ATTRIBUTE_TYPES = {"int32": "int", "int64": "int", "float32": "float", "double": "float", "str": "string"}
_ATTRIBUTE_TYPES |= {"type": "dtype", "datatype": "dtype", "boolean": "bool"}
_ANY_SIZE, _ANY_RANK = -1, -2


def read_prototypes(path: FilePath) -> list[Prototype]:
    """The operators of a prototype file. Their names become snake_case, so AddCustom is add_custom."""
    document = files.read_json(path)
    entries = document if isinstance(document, list) else [document]
    try:
        prototypes = [_prototype(entry) for entry in entries]
        names = [prototype.name for prototype in prototypes]
        if not names:
            raise InputError("it lists no operator")
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"it lists the operator {name} twice")
    except InputError as error:
        raise InputError(f"{path}: {error.reason if isinstance(error, OperatorError) else error}") from None
    return prototypes


def _plain(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def _table(entry: Any, keys: Mapping[str, Sequence[str]], what: str, needed: Sequence[str]) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise InputError(f"{what} must be an object of keys and values, not {type(entry).__name__}")
    spellings = {spelling: key for key, others in keys.items() for spelling in (key, *others)}
    meanings = {_plain(spelling): key for spelling, key in spellings.items()}
    table: dict[str, Any] = {}
    for spelling, value in entry.items():
        key = meanings.get(_plain(spelling))
        if key is None:
            raise InputError(f"in {what}, {unknown('key', spelling, spellings)}")
        if key in table and key not in _NOTES:
            raise InputError(f"{what} gives {key!r} twice, the second time as {spelling!r}")
        if value is not None:
            table[key] = value.strip() if isinstance(value, str) else value
    for key in needed:
        if table.get(key) in (None, "", []):
            raise InputError(f"{what} has no {key!r}")
    return table


def _listed(value: Any) -> list[Any]:
    """People write one member without its brackets, and several in one string."""
    if isinstance(value, str):
        return [member.strip() for member in value.split(",") if member.strip()]
    return value if isinstance(value, list) else [value]


def _python_name(name: Any, taken: Collection[str]) -> Any:
    """`lambda`, `out` and `pad-mode` are fair names in a prototype, but here a name is a keyword argument."""
    if not isinstance(name, str):
        return name
    name = unicodedata.normalize("NFKC", name)  # as Python does with an identifier
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in name)
    if not name.isidentifier():
        name = f"_{name}"
    while keyword.iskeyword(name) or name in taken or name == "__debug__":
        name += "_"
    return name


def _prototype(entry: Any) -> Prototype:
    table = _table(entry, _OPERATOR_KEYS, "an operator", ["output_desc"])
    name = table.get("op") or table.get("opType")
    if not isinstance(name, str):
        raise InputError("an operator needs its name, as a string under 'op' or 'opName'")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name).lower()
    inputs = _tensors(table.get("input_desc", []), "input", name, RESERVED_NAMES)
    # An output may be called `out`, unless it is the input of that name, in place.
    reserved = [word for word in RESERVED_NAMES if word != "out" or any(tensor.name == "out_" for tensor in inputs)]
    outputs = _tensors(table["output_desc"], "output", name, reserved)
    taken = [*RESERVED_NAMES, *(tensor.name for tensor in (*inputs, *outputs))]
    attributes = [_attribute(entry, f"an attribute of {name}", taken) for entry in _listed(table.get("attr", []))]
    return Prototype(f"{name}_op" if keyword.iskeyword(name) else name, inputs, outputs, attributes)


def _tensors(entries: Any, role: str, operator: str, taken: Collection[str]) -> list[Tensor]:
    return [_tensor(entry, f"{role} {number} of {operator}", taken) for number, entry in enumerate(_listed(entries), 1)]


def _tensor(entry: Any, what: str, taken: Collection[str]) -> Tensor:
    table = _table(entry, _TENSOR_KEYS, what, ["name", "type"])
    dtypes, formats = _listed(table["type"]), _listed(table.get("format", []))
    for layout in formats:
        if str(layout).strip().upper().removeprefix("FORMAT_") not in map(str.upper, _FORMATS):
            raise InputError(f"in {what}, {unknown('format', layout, _FORMATS)}")
    if len(dtypes) == 1:
        dtypes *= max(1, len(formats))
    if len(formats) not in (0, 1, len(dtypes)):
        raise InputError(f"{what} lists {len(dtypes)} types and {len(formats)} formats, but the lists run in parallel")
    kind = str(table.get("param_type") or "required").lower()
    try:
        shape = _shape(table["shape"]) if "shape" in table else None
        return Tensor(_python_name(table["name"], taken), dtypes, kind, shape)
    except InputError as error:
        raise InputError(f"in {what}, {error}") from None


def _shape(value: Any) -> tuple[str | int, ...] | None:
    sizes: list[str | int] = []
    for axis, size in enumerate(_listed(value.strip("[]()") if isinstance(value, str) else value)):
        text = str(size).strip()
        if re.fullmatch(r"-?[0-9]{1,18}(\.0)?", text):
            size = int(text.removesuffix(".0"))
        if size == _ANY_RANK:
            return None
        if size in (_ANY_SIZE, "?"):
            sizes.append(f"_{axis}")
        elif (type(size) is int and size >= 0) or (isinstance(size, str) and text.isidentifier()):
            sizes.append(size if isinstance(size, int) else text)
        else:
            raise InputError(f"the shape has {size!r}, but a size must be a symbol such as 'N', a whole number or -1")
    return tuple(sizes) or None


def _attribute(entry: Any, what: str, taken: Collection[str]) -> Attribute:
    table = _table(entry, _ATTRIBUTE_KEYS, what, ["name", "type"])
    name, spelling = _python_name(table["name"], taken), _plain(str(table["type"]))
    depth = (len(spelling) - len(member := re.sub("^(list)+", "", spelling))) // len("list")
    type_name = "list_" * depth + _ATTRIBUTE_TYPES.get(member, member)
    kind = str(table.get("param_type") or "required").lower()
    if kind not in ("required", "optional"):
        raise InputError(f"in {what}, {unknown('param_type', kind, ('required', 'optional'))}")
    attribute = Attribute(name, type_name, None if kind == "optional" else REQUIRED)
    default = table.get("default_value")
    if default is None or (default == "" and type_name != "string"):
        return attribute
    return Attribute(name, type_name, _default(default, type_name, f"the default of {name}"))


def _default(value: Any, type_name: str, what: str) -> Any:
    """msopgen pastes a default into C++, so numbers come quoted, alone or in a list, and a list may be one number."""
    if isinstance(value, str):
        return parse_value(value, type_name, what)
    if type_name.startswith("list_"):
        return [_default(member, type_name.removeprefix("list_"), what) for member in _listed(value)]
    if type_name == "int" and isinstance(value, float) and value.is_integer():
        return int(value)
    return value
