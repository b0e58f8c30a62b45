"""`ascemu run NAME`: inputs from files or a seed, the call, and the checks."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ascemu import ops
from ascemu.cli.destinations import NamedDestination, split_assignment
from ascemu.cli.failure import Failure
from ascemu.cli.options import parse_settings
from ascemu.cli.output import json_value
from ascemu.cli.run_record import RunRecord
from ascemu.errors import InputError, KernelError, unknown
from ascemu.ops.datafiles import (
    SUFFIXES,
    Source,
    archive_keys,
    parse_shape,
    read_archive,
    read_array,
    write_arrays,
)
from ascemu.ops.tensors import dtype_name, each, members, spec_of
from ascemu.ops.writers import with_writers
from ascemu.paths import RelativePaths

_OPTIONS = ("shape", "dtype", "seed", "input", "output", "set", "strategy", "golden")
_LIMITS = ("rtol", "atol", "error_ratio")
# The constants of the vendor samples' verify_result.py.
_SAMPLES_32_BIT, _SAMPLES_16_BIT = ops.Tolerance(1e-4, 1e-5, 1e-4), ops.Tolerance(1e-3, 1e-3, 1e-3)


def add_operator_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("operator", "A FILE is a.npy, a.npz[:KEY] or a raw a.bin[:DTYPE[:SHAPE]].")
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "[NAME=]FILE"}
    group.add_argument("--shape", help="sizes of the generated or raw inputs, as in 8,2048")
    group.add_argument("--dtype", help="their element type, as in fp16")
    group.add_argument("--seed", type=int, help="for generated inputs (default: 0)")
    group.add_argument("--input", **repeated, help="an input; repeat a name for a list; one .npz may hold them all")
    group.add_argument("--output", **repeated, type=NamedDestination, help="save an output, or all of them to an .npz")
    group.add_argument("--strategy", metavar="NAME", help="one of the operator's named tilings")
    group.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="the same as --NAME VALUE")
    group = parser.add_argument_group("golden files", "Every element must be within the operator's own tolerance.")
    group.add_argument("--golden", **repeated, help="also compare an output with this file")
    group.add_argument(
        "--tolerance", choices=("strict", "samples"), help="samples: the vendor's rule, which lets a few be wrong"
    )
    group.add_argument("--rtol", type=float, help="another relative tolerance")
    group.add_argument("--atol", type=float, help="another absolute tolerance")
    group.add_argument("--error-ratio", type=float, metavar="SHARE", help="the share of elements that may be wrong")


def options_in_use(args: argparse.Namespace, names: Sequence[str] = (*_OPTIONS, "tolerance", *_LIMITS)) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name in names if getattr(args, name) not in (None, [])]


def accepts(args: argparse.Namespace) -> bool:
    return True


def run(args: argparse.Namespace, record: RunRecord) -> None:
    if args.target not in ops.names() and (misplaced := set(args.flags) & set(ops.names())):
        raise InputError(f"name the operator before its options, as in: ascemu run {misplaced.pop()} --tile 4096")
    run_and_check(ops.find(args.target), args, record)


def run_and_check(operator: ops.Operator, args: argparse.Namespace, record: RunRecord) -> None:
    if args.arguments:
        raise InputError(f"arguments after -- are for a script, but {args.target} is an operator")
    if not args.values and (flags := options_in_use(args, ("output", "golden"))):
        raise InputError(f"{flags[0]} needs values; leave out --no-values")
    if not args.golden and (flags := options_in_use(args, ("tolerance", *_LIMITS))):
        raise InputError(f"{flags[0]} is for the comparison with a golden file; give one with --golden")
    settings = {**operator.example.attributes, **parse_settings(operator, args.set, args.flags, args.own_flags)}
    inputs = _read_inputs(operator, args, settings) if args.input else _generate_inputs(operator, args, settings)
    against = "the reference"
    if operator.reference is None and settings.keys() & {option.name for option in operator.options}:
        operator, against = operator.held_to_default_tiling(), "the default tiling"
    _, executor = operator.get_workspace_size(*inputs, **settings, strategy=args.strategy)
    outputs = {tensor.name: array for tensor, array in zip(operator.prototype.outputs, executor.outputs, strict=True)}
    destinations = _files_by_name(args.output, list(outputs), "output")
    for _, source in destinations:
        if not source.path.lower().endswith(SUFFIXES):
            raise InputError(f"--output {source.path}: the name must end in .npy, .npz or .bin, to give its format")
    goldens = []
    for name, source in _files_by_name(args.golden, list(outputs), "output"):
        golden = _read_golden(source, name, outputs[name])
        tolerance = golden_tolerance(executor.tolerance(outputs[name].dtype, golden), outputs[name], args)
        goldens.append((name, source.path, tolerance, golden))
    _announce(operator, inputs, outputs, settings | ({"strategy": args.strategy} if args.strategy else {}), record)
    record.details["tiling"] = json_value(executor.tiling)

    try:
        result = executor.verify() if args.values and operator.reference else executor.run_now()
    except KernelError:
        if not record.reports and (tiling := executor.tiling.shown()):
            print(f"Its tiling: {'; '.join(f'{name} = {value}' for name, value in tiling.items())}")
        raise
    outputs = dict(zip(outputs, result.outputs, strict=True))
    checks = [(against, comparison) for comparison in result.comparisons or ()]
    for path in dict.fromkeys(source.path for _, source in destinations):
        write_arrays(path, {name: outputs[name] for name, source in destinations if source.path == path})
    for name, path, tolerance, golden in goldens:
        comparison = ops.compare(outputs[name], golden, tolerance, name)
        checks.append((path, with_writers(comparison, outputs[name], result.reports)))

    if len(result.reports) > 1 and result.cycles is not None:
        print(f"In all, {len(result.reports)} launches: {result.cycles:,} cycles, {result.duration_us:.2f} µs")
    if not result.reports:
        print("There is nothing to compute, so no kernel was launched.")
    for against, comparison in checks:
        print(f"{'PASSED' if comparison.passed else 'FAILED'} against {against}. {comparison}")
    if not checks:
        print(f"Not checked: {'the operator has no reference' if args.values else 'values are off'}.")
    paths = RelativePaths()
    record.details["checks"] = [{"against": paths.of(against), **found.to_dict()} for against, found in checks]
    record.checked = bool(checks)
    for against, comparison in checks:
        if not comparison.passed:
            record.fail(Failure("check", f"against {against}, {str(comparison).splitlines()[0]}"))


def _announce(
    operator: ops.Operator, inputs: list[Any], outputs: dict[str, Any], settings: dict[str, Any], record: RunRecord
) -> None:
    def describe(tensor: Any) -> str:
        return str(spec_of(tensor))

    names = [tensor.name for tensor in operator.prototype.inputs]
    described = {name: each(describe, value) for name, value in zip(names, inputs, strict=True) if value is not None}
    results = {name: describe(array) for name, array in outputs.items()}
    record.details |= {"operator": operator.name, "inputs": described, "outputs": results}
    record.details["settings"] = json_value(settings)
    words = [f"{name}: {f'{len(it)} tensors' if isinstance(it, list) else it}" for name, it in described.items()]
    words += [f"{name}={value}" for name, value in settings.items()]
    print(f"{operator.name}({', '.join(words)}) -> {', '.join(f'{name}: {text}' for name, text in results.items())}")


def _generate_inputs(operator: ops.Operator, args: argparse.Namespace, settings: dict[str, Any]) -> list[Any]:
    shape = None if args.shape is None else parse_shape(args.shape)
    if not args.values:
        return operator.input_specs(shape, args.dtype, **settings)
    if (args.seed or 0) < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}")
    return operator.make_inputs(shape, args.dtype, args.seed or 0, **settings)


def _files_by_name(texts: Sequence[str], names: list[str], what: str, lists: Sequence[str] = ()) -> list[Any]:
    """Pair each file with a tensor. Files without a name go to the tensors that are left, in order."""
    pairs = [(name, Source.parse(path)) for name, path in map(split_assignment, texts)]
    if len(pairs) == 1 and pairs[0][0] is None and _is_whole_archive(pairs[0][1]):
        return [(name, pairs[0][1]) for name in names]
    left = [name for name in names if name in lists or name not in dict(pairs)]
    named: list[tuple[str, Source]] = []
    for name, source in pairs:
        if name is None and not left:
            raise InputError(f"{source.path} is one file too many; the {what}s are {', '.join(names)}")
        name = name or (left[0] if left[0] in lists else left.pop(0))
        if name not in names:
            raise InputError(unknown(what, name, names))
        if name in dict(named) and name not in lists:
            raise InputError(f"the {what} {name} is given twice")
        named.append((name, source))
    return named


def _is_whole_archive(source: Source) -> bool:
    return source.key is None and source.path.lower().endswith(".npz")


def _read_inputs(operator: ops.Operator, args: argparse.Namespace, settings: dict[str, Any]) -> list[Any]:
    tensors = operator.prototype.inputs
    names = [tensor.name for tensor in tensors]
    dtype = None if args.dtype is None else dtype_name(args.dtype)
    shape = None if args.shape is None else parse_shape(args.shape)
    files = _files_by_name(args.input, names, "input", [tensor.name for tensor in tensors if tensor.kind == "dynamic"])
    if len(args.input) == 1:
        files = _in_saved_order(files)
    inputs = []
    for position, tensor in enumerate(tensors):
        arrays: list[np.ndarray] = []
        for source in (source for name, source in files if name == tensor.name):
            if tensor.kind == "dynamic" and _is_whole_archive(source):
                arrays += read_archive(source.path).values()
            elif len(args.input) == 1 and tensor.kind == "optional" and _is_whole_archive(source):
                arrays += read_archive(source.path, {tensor.name}).values()
            else:
                expected = None
                if shape is not None:
                    specs = operator.input_specs(shape, dtype or source.dtype, **settings)[position]
                    expected = ops.TensorSpec(shape, dtype or tensor.dtypes[0]) if isinstance(specs, list) else specs
                arrays.append(_read_input(source, tensor.name, expected, dtype))
        if not arrays and tensor.kind == "required":
            raise InputError(f"{operator.name} also needs the input {tensor.name}; add --input {tensor.name}=FILE")
        inputs.append(arrays if tensor.kind == "dynamic" else next(iter(arrays), None))
    leading = [array.dtype.name for array in members(inputs[0])][:1] if inputs else []
    if dtype and leading and leading != [ops.TensorSpec((), dtype).dtype.name]:
        raise InputError(f"--dtype is {dtype}, but the file for {names[0]} holds {leading[0]}; files are not converted")
    return inputs


def _in_saved_order(files: list[tuple[str, Source]]) -> list[tuple[str, Source]]:
    """`np.savez(file, x, y)` keeps no names, so its arrays go to the inputs in order."""
    source = files[0][1]
    if len(files) == 1 or not _is_whole_archive(source):
        return files
    keys = archive_keys(source.path)
    if keys != [f"arr_{number}" for number in range(len(keys))]:
        return files
    if len(keys) > len(files):
        raise InputError(f"{source.path} has {len(keys)} arrays, but the inputs are {', '.join(dict(files))}")
    return [(name, replace(source, key=key)) for (name, _), key in zip(files, keys, strict=False)]


def _read_input(source: Source, name: str, expected: ops.TensorSpec | None, dtype: str | None) -> np.ndarray:
    # Without a dtype, a shape alone must not make a raw file's bytes pass for the operator's first type.
    array = read_array(source, name, expected if dtype or source.dtype else None, dtype)
    if expected is not None and source.shape is None and array.shape != expected.shape:
        raise InputError(f"{source.path} has shape {list(array.shape)}, but --shape gives {list(expected.shape)}")
    return array


def _read_golden(source: Source, name: str, output: np.ndarray) -> np.ndarray:
    golden = read_array(source, name, spec_of(output))
    if golden.shape not in (output.shape, (output.size,)):
        raise InputError(f"{source.path} has shape {list(golden.shape)}, but {name} has {list(output.shape)}")
    return golden.reshape(output.shape)


def golden_tolerance(usual: ops.Tolerance, output: np.ndarray, args: argparse.Namespace) -> ops.Tolerance:
    if args.tolerance == "samples":
        tolerance = _SAMPLES_16_BIT if output.itemsize == 2 else _SAMPLES_32_BIT
    else:
        tolerance = replace(usual, error_ratio=0.0)
    return replace(tolerance, **{name: getattr(args, name) for name in _LIMITS if getattr(args, name) is not None})
