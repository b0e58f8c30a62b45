"""`ascemu list`: the operators, or all that one of them takes."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from ascemu import ops
from ascemu.chips import load_chip
from ascemu.cli.destinations import Destination
from ascemu.cli.output import print_columns, text_aside, write_json
from ascemu.ops.prototype import REQUIRED

_CHIPS = ("910B", "310P", "950")  # one of each architecture; the A3 is the 910B's


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="NAME | FILE.py[:NAME]", help="the operator to describe")
    parser.add_argument("--json", type=Destination, metavar="FILE", help="write JSON instead; - for standard output")


def execute(args: argparse.Namespace) -> int:
    with text_aside(args.json):
        operators = [ops.find(name) for name in ([args.target] if args.target else ops.names())]
        described = [*map(_to_dict, operators)] if args.json else []
    if args.json:
        write_json(args.json, {"format": "ascemu-operators", "version": 1, "operators": described})
    elif args.target:
        _describe(operators[0])
    else:
        print_columns((_signature(operator), _chips(operator), operator.summary) for operator in operators)
    return 0


def _signature(operator: ops.Operator) -> str:
    return f"{operator.name}({', '.join(tensor.name for tensor in operator.prototype.inputs)})"


def _combinations(operator: ops.Operator) -> dict[str, list[int]]:
    return {name: operator.combinations_on(load_chip(name)) for name in _CHIPS}


def _chips(operator: ops.Operator) -> str:
    return " ".join(name if accepted else "-" * len(name) for name, accepted in _combinations(operator).items())


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _describe(operator: ops.Operator) -> None:
    prototype, example, space = operator.prototype, operator.example, operator.search_space()
    print(f"{_signature(operator)}{': ' if operator.summary else ''}{operator.summary}")
    tensors = [
        (
            tensor.name,
            "input" if number < len(prototype.inputs) else "output",
            {"required": "", "dynamic": "a list"}.get(tensor.kind, tensor.kind),
            "" if tensor.shape is None else f"[{', '.join(map(str, tensor.shape))}]",
        )
        for number, tensor in enumerate(prototype.tensors)
    ]
    shape = f"{example.axes or 'any sizes'} (default: {','.join(map(str, example.shape))})"
    sections: dict[str, Sequence[Sequence[object]]] = {
        "tensors": tensors,
        "generated inputs": [("--shape", shape), ("--dtype", prototype.describe_dtypes())],
        "types that it accepts at the default shape, by chip": [
            (name, "all" if len(accepted) == prototype.combinations else prototype.describe_dtypes(accepted) or "none")
            for name, accepted in _combinations(operator).items()
        ],
        "attributes": [
            (_flag(one.name), one.type, f"default: {example.attributes.get(one.name, one.default)}", one.help)
            if one.default is not REQUIRED or one.name in example.attributes
            else (_flag(one.name), one.type, "required", one.help)
            for one in prototype.attributes
        ],
        "tiling options, with the values that `ascemu tune` tries": [
            (_flag(option.name), option.help, ", ".join(map(str, space.get(option.name, ()))))
            for option in operator.options
        ],
        "strategies": [
            (name, " ".join(f"{option}={value}" for option, value in options.items()) or "the defaults")
            for name, options in operator.strategies.items()
        ],
    }
    for title, rows in sections.items():
        if rows:
            print(f"\n{title}:")
            print_columns(rows, indent="  ")


def _to_dict(operator: ops.Operator) -> dict[str, Any]:
    prototype = operator.prototype
    attributes = [
        vars(one) | {"required": one.default is REQUIRED, "default": None if one.default is REQUIRED else one.default}
        for one in prototype.attributes
    ]
    return {
        "name": operator.name,
        "summary": operator.summary,
        "inputs": [vars(tensor) for tensor in prototype.inputs],
        "outputs": [vars(tensor) for tensor in prototype.outputs],
        "combinations_by_chip": _combinations(operator),
        "attributes": attributes,
        "options": {option.name: option.help for option in operator.options},
        "search_space": operator.search_space(),
        "strategies": {name: dict(options) for name, options in operator.strategies.items()},
    }
