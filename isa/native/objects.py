"""The disk cache of compiled code.

Each file is a checksum, a symbol name and an object file. Loading one needs only LLVM's linker, which is several times
quicker than starting numba's compiler. A damaged file is ignored and rewritten; a cache that cannot be written is
skipped.
"""

import contextlib
import ctypes
import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm
import numba
import platformdirs

_CHECKSUM_BYTES = 32
_loaded: list[llvm.ExecutionEngine] = []  # code is unmapped with its engine


def folder() -> Path:
    return Path(os.environ.get("ASCEMU_CACHE_DIR") or platformdirs.user_cache_dir("ascemu")) / "compiled"


@cache
def host_target() -> tuple[str, str, str]:
    """The triple, CPU and features that numba compiles for, which NUMBA_CPU_NAME can override."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    if features is None:
        features = numba.core.codegen.get_host_cpu_features()
    return llvm.get_process_triple(), llvm.get_host_cpu_name() if name is None else name, features


def has_feature(feature: str) -> bool:
    """Whether compiled code may use a CPU feature, such as "f16c"."""
    return f"+{feature}" in host_target()[2].split(",")


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = host_target()
    relocation = "static" if triple.startswith("x86") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )


def can_add(key: str) -> bool:
    """Whether the cache lacks a key, and could be written."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        return not (folder() / key).exists() and os.access(folder(), os.W_OK)
    except OSError:
        return False


def load(key: str) -> int | None:
    """The address of the cached function, or None if it has to be compiled."""
    try:
        stored = (folder() / key).read_bytes()
    except OSError:
        return None
    checksum, body = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if hashlib.sha256(key.encode() + body).digest() != checksum:
        return None
    symbol, _, code = body.partition(b"\n")
    _numba_helpers()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _loaded.append(engine)
    return engine.get_function_address(symbol.decode())


def store(key: str, assembly: str, symbol: str) -> None:
    module = _only(symbol, assembly)
    if not all(_in_process(name) for name in _imports(module)):
        return  # it needs a symbol that a later process will not have
    body = symbol.encode() + b"\n" + _machine().emit_object(module)
    with contextlib.suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=folder(), prefix=".partial-")
        with os.fdopen(handle, "wb") as file:
            file.write(hashlib.sha256(key.encode() + body).digest() + body)
        os.replace(partial, folder() / key)


def _only(symbol: str, assembly: str) -> llvm.ModuleRef:
    """The module without what `symbol` does not need, such as numba's paths for exceptions that cannot happen."""
    module = llvm.parse_assembly(assembly)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options()))
    return module


def _imports(module: llvm.ModuleRef) -> list[str]:
    values = (*module.functions, *module.global_variables)
    return [value.name for value in values if value.is_declaration and not value.name.startswith("llvm.")]


def _in_process(name: str) -> bool:
    return name in _numba_helpers() or hasattr(ctypes.pythonapi, name)


@cache
def _numba_helpers() -> set[str]:
    """Show the linker numba's C helpers, which the error path of `range` with a variable step refers to."""
    helpers = {f"numba_{name}": address for name, address in numba._helperlib.c_helpers.items()}
    for name, address in helpers.items():
        llvm.add_symbol(name, address)
    return set(helpers)
