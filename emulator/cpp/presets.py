"""Matmul's ready-made configurations as C++ constant expressions, which template arguments must be.

Each Python function is called with C++ expressions in place of numbers, and tells in its result where they went.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ascemu.asc import MatmulConfigMode, adv
from ascemu.cpp.interface import cpp_name, members
from ascemu.cpp.spelling import literal, type_of

_PRESETS: tuple[Callable[..., Any], ...] = (
    adv.get_normal_config,
    adv.get_mdl_config,
    adv.get_special_mdl_config,
    adv.get_ib_share_norm_config,
    adv.get_basic_config,
    adv.get_special_basic_config,
)
_GROUPS: tuple[type, ...] = (
    adv.MatmulShapeParams,
    adv.MatmulQuantParams,
    adv.MatmulBatchParams,
    adv.MatmulBiasParams,
    adv.MatmulFuncParams,
)
NAMES = {"GetMMConfig", *(cpp_name(each) for each in _PRESETS)}


def definitions() -> Iterator[str]:
    for preset in _PRESETS:
        parameters = inspect.signature(preset, eval_str=True).parameters.values()
        declared = ", ".join(
            f"{type_of(each.annotation)} {each.name}"
            + ("" if each.default is each.empty else f" = {literal(each.default)}")
            for each in parameters
        )
        config = preset(**{each.name: each.name for each in parameters})
        yield _constant(f"MatmulConfig {cpp_name(preset)}({declared})", f"{_changes(config)} return config;")
    for group in _GROUPS:
        config = adv.get_mm_config(group(**{each.name: f"group.{each.spellings[0]}" for each in members(group)}))
        yield f"constexpr void Configure(MatmulConfig& config, const {cpp_name(group)}& group) {{ {_changes(config)} }}"
    modes = (f"if (mode == {literal(mode)}) {{ {_changes(adv.get_mm_config(mode))} }}" for mode in MatmulConfigMode)
    yield "template <MatmulConfigMode mode, class... Groups>"
    body = f"{' '.join(modes)} (Configure(config, groups), ...); return config;"
    yield _constant("MatmulConfig GetMMConfig(const Groups&... groups)", body)


def _constant(signature: str, body: str) -> str:
    return f"constexpr {signature} {{ MatmulConfig config{{}}; {body} }}"


def _changes(config: Any) -> str:
    """Statements that turn the default configuration into this one."""
    values = dataclasses.asdict(config)
    changed = (each for each in members(adv.MatmulConfig) if values[each.name] != each.default)
    return " ".join(f"config.{each.spellings[0]} = {literal(values[each.name])};" for each in changed)
