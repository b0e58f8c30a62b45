"""`ascemu run FILE.cpp`: a program's `main`, or one kernel on arrays from files or a seed."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import numpy as np

from ascemu import ops
from ascemu.cli import run_operator
from ascemu.cli.destinations import split_assignment
from ascemu.cli.failure import FAILED, Failure
from ascemu.cli.run_record import RunRecord
from ascemu.errors import InputError, unknown
from ascemu.files import CPP_SUFFIXES
from ascemu.ops.checking import usual_tolerance
from ascemu.ops.datafiles import SUFFIXES, Source, parse_shape, read_array, write_arrays
from ascemu.ops.tensors import spec_of
from ascemu.paths import RelativePaths
from ascemu.runtime.placeholder import placeholder

if TYPE_CHECKING:
    from ascemu.cpp import Entry, Module

_OF_AN_ENTRY = ("entry", "blocks", "zeros", "tiling_key")
_OPTIONS = ("define", "include_dir", "operator", "padded", *_OF_AN_ENTRY)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "C++",
        "Without a main, one kernel runs. Give its scalars with --set, and its arrays with --input or --zeros;\n"
        "the others are made from --shape and --dtype. --output and --golden name its pointers.",
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument("-D", dest="define", **repeated, metavar="NAME[=VALUE]", help="define a macro")
    group.add_argument("-I", dest="include_dir", **repeated, metavar="FOLDER", help="look for headers there too")
    group.add_argument("--operator", **repeated, metavar="FOLDER", help="give a program this project's aclnn calls")
    padding = "let a project's kernel run past a tensor's end as far as torch_npu pads it"
    group.add_argument("--padded", action="store_true", default=None, help=padding)
    group.add_argument("--entry", metavar="NAME", help="the kernel to run, if there are several or also a main")
    group.add_argument("--blocks", type=int, help="how many to launch (default: 1)")
    group.add_argument("--zeros", **repeated, metavar="NAME=DTYPE:SHAPE", help="an array of zeros, as in z=fp16:8,64")
    group.add_argument("--tiling-key", type=int, metavar="KEY", help="what TILING_KEY_IS tests (default: 0)")


def accepts(args: argparse.Namespace) -> bool:
    if args.target.lower().endswith(CPP_SUFFIXES):
        return True
    if flags := run_operator.options_in_use(args, _OPTIONS):
        flag = {"--define": "-D", "--include-dir": "-I"}.get(flags[0], flags[0])
        raise InputError(f"{flag} is for C++ files, whose names end in {', '.join(CPP_SUFFIXES)}")
    return False


def defines_of(args: argparse.Namespace) -> dict[str, str]:
    return {name: value if equals else "1" for name, equals, value in (each.partition("=") for each in args.define)}


def load_module(args: argparse.Namespace) -> Module:
    from ascemu.cpp import Module, aclnn_headers
    from ascemu.cpp.build import Request

    for word in args.flags:
        if not word.lower().endswith(CPP_SUFFIXES):
            raise InputError(f"{word} is neither an option nor a C++ file; a program's own arguments go after --")
    defines = defines_of(args)
    projects = [aclnn_headers(folder, defines, args.include_dir, padded=bool(args.padded)) for folder in args.operator]
    return Module(Request.of([args.target, *args.flags], defines, [*projects, *args.include_dir]), args.arguments)


def run(args: argparse.Namespace, record: RunRecord) -> None:
    module = load_module(args)
    if args.entry or not module.has_main:
        return _run_entry(_chosen_entry(module, args), args, record)
    if flags := run_operator.options_in_use(args) + run_operator.options_in_use(args, _OF_AN_ENTRY):
        raise InputError(f"{flags[0]} is for running one kernel, but {args.target} has a main; name it with --entry")
    if status := module.run_main():
        record.fail(Failure("exit", f"the program ended with status {status}"), FAILED)
    record.checked = bool(record.reports) and args.values and args.checks
    return None


def _chosen_entry(module: Module, args: argparse.Namespace) -> Entry:
    if args.arguments:
        raise InputError("arguments after -- are for a program's main; give a kernel's with --set and --input")
    if args.strategy:
        raise InputError("--strategy is for operators; choose a C++ kernel with --entry")
    names = [args.entry] if args.entry else module.kernel_names
    if not names:
        raise InputError(f"{args.target} has neither a main nor a __global__ function")
    if len(names) > 1:
        raise InputError(f"{args.target} has several kernels; choose one with --entry: {', '.join(names)}")
    return module[names[0]]


def _run_entry(entry: Entry, args: argparse.Namespace, record: RunRecord) -> None:
    if not args.values and (flags := run_operator.options_in_use(args, ("output", "golden"))):
        raise InputError(f"{flags[0]} needs values; leave out --no-values")
    kinds = entry.parameters
    pointers = [name for name, kind in kinds.items() if kind == "pointer"]
    outputs, goldens = _named_files(args.output, pointers, "--output"), _named_files(args.golden, pointers, "--golden")
    for source in outputs.values():
        if not source.path.lower().endswith(SUFFIXES):
            raise InputError(f"--output {source.path}: the name must end in .npy, .npz or .bin, to give its format")
    values = _arguments(entry, args, written={*outputs, *goldens})
    expected = {name: read_array(source, name, spec_of(values[name])) for name, source in goldens.items()}
    for name, golden in expected.items():
        if golden.size != values[name].size:
            raise InputError(f"{goldens[name].path} has {golden.size} elements, but {name} has {values[name].size}")
    key = {} if args.tiling_key is None else {"tiling_key": args.tiling_key}
    entry[1 if args.blocks is None else args.blocks](*(values[name] for name in kinds), **key)
    for path in dict.fromkeys(source.path for source in outputs.values()):
        write_arrays(path, {name: values[name] for name, source in outputs.items() if source.path == path})
    record.details["checks"] = []
    for name, golden in expected.items():
        actual, path = values[name], goldens[name].path
        comparison = ops.compare(actual, golden.reshape(actual.shape), _tolerance(actual, golden, args), name)
        print(f"{'PASSED' if comparison.passed else 'FAILED'} against {path}. {comparison}")
        record.details["checks"].append({"against": RelativePaths().of(path), **comparison.to_dict()})
        if not comparison.passed:
            record.fail(Failure("check", f"against {path}, {str(comparison).splitlines()[0]}"))
    record.checked = bool(expected)


def _tolerance(actual: np.ndarray, golden: np.ndarray, args: argparse.Namespace) -> ops.Tolerance:
    return run_operator.golden_tolerance(usual_tolerance(actual.dtype, golden), actual, args)


def _named(texts: list[str], names: list[str], option: str) -> dict[str, str]:
    named: dict[str, str] = {}
    for name, value in map(split_assignment, texts):
        if name is None:
            raise InputError(f"{option} {value}: say which parameter it is for, as in {option} NAME={value}")
        if name not in names:
            raise InputError(f"{option}: {unknown('parameter', name, names)}")
        if name in named:
            raise InputError(f"{option} {name} is given twice")
        named[name] = value
    return named


def _named_files(texts: list[str], names: list[str], option: str) -> dict[str, Source]:
    return {name: Source.parse(text) for name, text in _named(texts, names, option).items()}


def _arguments(entry: Entry, args: argparse.Namespace, written: set[str]) -> dict[str, Any]:
    """Each parameter's value. Arrays that the command does not give are random, or zeros if they are `written`."""
    kinds = entry.parameters
    arrays = [name for name, kind in kinds.items() if kind in ("pointer", "structure")]
    scalars = [name for name in kinds if name not in arrays]
    values: dict[str, Any] = {name: _number(name, text) for name, text in _named(args.set, scalars, "--set").items()}
    for name, source in _named_files(args.input, arrays, "--input").items():
        values[name] = np.array(read_array(source, name, dtype=args.dtype or "uint8"))
    for name, text in _named(args.zeros, arrays, "--zeros").items():
        dtype, colon, shape = text.partition(":")
        if not colon or name in values:
            raise InputError(f"--zeros {name}={text}: give each array once, as in --zeros {name}=float32:8,2048")
        values[name] = _made(ops.TensorSpec(parse_shape(shape), dtype), args.values, None)
    if (args.seed or 0) < 0:
        raise InputError(f"--seed must be 0 or more, not {args.seed}")
    generator = np.random.default_rng(args.seed or 0)
    for name in (name for name in kinds if name not in values):
        if kinds[name] != "pointer" or args.shape is None:
            hint = f"--set {name}=VALUE" if name in scalars else f"--input {name}=FILE or --zeros {name}=DTYPE:SHAPE"
            others = ", or --shape and --dtype for all the arrays" if kinds[name] == "pointer" else ""
            raise InputError(f"{entry.name}({', '.join(kinds)}) needs {name}; add {hint}{others}")
        spec = ops.TensorSpec(parse_shape(args.shape), args.dtype or "float32")
        values[name] = _made(spec, args.values, None if name in written else generator)
    return values


def _made(spec: ops.TensorSpec, has_values: bool, generator: np.random.Generator | None) -> Any:
    if not has_values:
        return placeholder(spec.shape, spec.dtype)
    if generator is None:
        return np.zeros(spec.shape, spec.dtype)
    is_integer = spec.dtype.kind in "iub"
    made = generator.integers(0, 100, spec.shape) if is_integer else generator.standard_normal(spec.shape, np.float32)
    return made.astype(spec.dtype)


def _number(name: str, text: str) -> float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text, 0)
    except ValueError:
        try:
            return float(text)
        except ValueError:
            raise InputError(f"--set {name}={text}: a kernel's scalar must be a number, true or false") from None
