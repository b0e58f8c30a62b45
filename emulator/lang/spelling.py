"""The rules that relate a C++ name to its snake_case twin."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from ascemu.isa.fault import Fault
from ascemu.lang.api import declaration
from ascemu.lang.overloads import parameter_names

# Words that C++ does not spell with just a capital first letter.
_IRREGULAR = {
    word.lower(): word
    for word in (
        *(
            "EnQue",
            "DeQue",
            "ID",
            "IB",
            "IA",
            "MM",
            "SFF",
            "HF32",
            "5HD",
            "L0A",
            "L0B",
            "L0C",
            "UB",
            "TPipe",
            "Crd2Idx",
        ),
        *("DCache", "ICache", "SwiGLU", "GeGLU", "ReGlu", "TopK", "UnPad", "CumSum", "DropOut", "LayerNorm", "RmsNorm"),
    )
}
# Parameters that mean the same in the C++ reference's editions and in pyasc, without case or underscores.
_SYNONYMS = (
    ("repeattimes", "repeattime", "repeat"),
    ("scalar", "scalarvalue", "src1scalar", "value"),
    ("count", "calcount", "datasize", "len", "length"),
    ("src", "src0"),
    ("dtype", "t"),
    ("layout", "format"),
    ("softmaxshapeinfo", "shapeinfo", "info"),
    ("valuein", "fval", "bval"),
    ("sharedtmpbuffer", "tempbuffer", "tmpbuffer", "tmp", "work"),
    ("srcstride", "srcgap"),
    ("dststride", "dstgap"),
    ("dstblkstride", "dstblockstride"),
    ("dstrepstride", "dstrepeatstride"),
    ("srcbase", "srcbaseaddr", "srcbaseoffset"),
    ("dstbase", "dstbaseaddr", "dstbaseoffset"),
    ("params", "intriparams", "repeatparams", "loaddataparams", "mmadparams", "nchwconvparams", "transposeparams"),
)
_TENSOR_SUFFIX = re.compile(r"(?<=.)(tensor|local|global)(?=\d*$)")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def plain(name: str) -> str:
    """What all spellings of a name have in common."""
    return name.replace("_", "").lower()


def snake_case(name: str) -> str:
    return _WORD_START.sub("_", name).lower()


def pascal_case(name: str) -> str:
    return "".join(_IRREGULAR.get(word, word.capitalize()) for word in name.split("_"))


def camel_case(name: str) -> str:
    first, _, rest = name.partition("_")
    return first + pascal_case(rest)


@functools.cache
def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """The parameters that a call can name."""
    try:
        found = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}
    return {name: p for name, p in found.items() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


@functools.lru_cache(maxsize=4096)
def parameter_named(function: Callable[..., Any], keyword: str) -> str | None:
    """The parameter of `function` that a C++ keyword means."""
    exact = {plain(name): name for name in parameters(function)}
    if plain(keyword) in exact:
        return exact[plain(keyword)]
    stems = {_TENSOR_SUFFIX.sub("", key): name for key, name in exact.items()}
    stem = _TENSOR_SUFFIX.sub("", plain(keyword))
    synonyms = (other for group in _SYNONYMS if stem in group for other in group)
    return next((stems[each] for each in (stem, *synonyms, stem.removesuffix("scalar")) if each in stems), None)


@functools.lru_cache(maxsize=1024)
def _overload_keyword(keyword: str) -> str:
    return re.sub(r"^(dst|src\d?)_(tensor|local|global)(\d?)$", r"\1\3", snake_case(keyword))


@functools.lru_cache(maxsize=4096)
def _declared_name(function: Callable[..., Any], keyword: str) -> str | None:
    names = {plain(name): name for name in parameter_names(function)}
    stem = _TENSOR_SUFFIX.sub("", plain(keyword))
    synonyms = (other for group in _SYNONYMS if stem in group for other in group)
    found = (names[each] for each in (plain(keyword), stem, *synonyms) if each in names)
    declared = getattr(declaration(function), "keywords", {})
    return declared.get(keyword) or parameter_named(function, keyword) or next(found, None)


def respelled(function: Callable[..., Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """`keywords` under the names that `function` has for them. Those of an overload go on in snake_case."""
    named = {_declared_name(function, key) or _overload_keyword(key): value for key, value in keywords.items()}
    if len(named) < len(keywords):
        raise Fault("dtype", f"{function.__name__}: two of the keywords {', '.join(keywords)} mean the same parameter")
    return named
