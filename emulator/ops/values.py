"""The values of attributes and tiling options, from Python objects or from text."""

from __future__ import annotations

import numbers
import re
from typing import Any

import numpy as np

from ascemu.errors import InputError
from ascemu.ops.status import OperatorError
from ascemu.ops.tensors import dtype_name

_BOOLEANS = {"true": True, "1": True, "yes": True, "on": True, "false": False, "0": False, "no": False, "off": False}


def typed(value: Any, type_name: str, name: str) -> Any:
    """`value` as a plain Python value of an attribute type. Nothing is rounded or parsed on the way."""
    is_bool = isinstance(value, bool | np.bool_)
    try:
        if type_name.startswith("list_") and isinstance(value, list | tuple | np.ndarray):
            return [typed(member, type_name.removeprefix("list_"), f"each member of {name}") for member in value]
        if type_name == "list_int" and isinstance(value, numbers.Integral):  # as in torch's stride=2
            return [typed(value, "int", name)]
        if type_name == "dtype":
            return dtype_name(value)
        if type_name == "bool" and (is_bool or (isinstance(value, int) and value in (0, 1))):
            return bool(value)
        if type_name == "int" and isinstance(value, numbers.Integral) and not is_bool:
            return int(value)
        if type_name == "float" and isinstance(value, numbers.Real) and not is_bool:
            return float(value)
        if type_name == "string" and isinstance(value, str):
            return value
    except OperatorError:
        raise
    except (InputError, OverflowError, TypeError) as error:
        raise OperatorError(f"{name}: {error}") from None
    raise OperatorError(f"{name} must be of type {type_name}, not {value!r}")


def parse_value(text: str, type_name: str, name: str) -> Any:
    """An attribute's or option's value from its spelling on a command line, in Python, or in C++, as in "{0, 1}"."""
    if type_name == "list_list_int":
        rows = re.split(r"[\]})]\s*,\s*[\[{(]|;", text) if re.sub(r"\s", "", text) not in ("", "[]", "{}") else []
        return [parse_value(row, "list_int", name) for row in rows]
    if type_name.startswith("list_"):
        members = [member.strip().strip("\"'") for member in text.strip("[](){} ").split(",")]
        return [parse_value(member, type_name.removeprefix("list_"), name) for member in members if member]
    try:
        if type_name == "bool":
            return _BOOLEANS[text.strip().lower()]
        if type_name == "float":
            return float(re.sub(r"(?<=[\d.])[fF]$", "", text.strip()))
        return int(text) if type_name == "int" else text
    except (KeyError, ValueError):
        needed = {"bool": "true or false", "int": "a whole number", "float": "a number"}[type_name]
        raise InputError(f"{name} must be {needed}, not {text!r}") from None
