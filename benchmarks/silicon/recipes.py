"""From a case described in words to a kernel and its parameters.

A recipe is recognised by a phrase. Parameters come from the case's fields, or from its text where none has them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

Parameters = dict[str, Any]

# Scalar cycles for each K step in the vendor's Matmul library, and in a hand-written loop (cannmirror/asc-devkit).
_LIBRARY_CYCLES = {"Norm": 449, "run-time": 248, "compile-time": 164}
_HAND_WRITTEN_CYCLES = 57
_KIB, _MIB = 1 << 10, 1 << 20


class Recipe:
    def __init__(self, row: Mapping[str, Any]) -> None:
        self.text: str = row["recipe"]
        tables: dict[str, Any] = {key: value for key, value in row.items() if isinstance(value, dict)}
        self.shapes, self.tile, self.cores = (tables.get(key, {}) for key in ("shapes", "tile", "cores"))
        self.dtypes = [each.strip() for each in str(row.get("dtype")).split("->")]
        self.buffering = row.get("buffering") or 1
        self.bypass = "bypass" in str(row.get("l2_hint"))

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.text) is not None

    def numbers(self, pattern: str, *default: int) -> list[int]:
        """The numbers at each # of a pattern."""
        found = re.search(pattern.replace("#", r"(0x[0-9a-fA-F]+|\d+)"), self.text)
        if found is None and not default:
            raise ValueError(f"its recipe does not say {pattern!r}")
        return [int(each, 0) for each in found.groups()] if found else list(default)

    def number(self, pattern: str, *default: int) -> int:
        return self.numbers(pattern, *default)[0]

    @property
    def shape(self) -> list[int]:
        """Of the first array."""
        return next(iter(self.shapes.values()))

    @property
    def mnk(self) -> list[int]:
        return [self.shapes[name] for name in "MNK"]


def _flagged_add(r: Recipe) -> Parameters:
    if r.has("UB slots of"):
        size = r.number("UB slots of # B")
        buffers = [[(3 * index + each) * size for each in range(3)] for index in range(r.buffering)]
    else:
        sets = [""] if r.buffering == 1 else list(map(str, range(r.buffering)))
        buffers = [[r.number(rf"\b{name}{index}=#") for name in "xyz"] for index in sets]
    rows, columns = r.shape
    return {
        **{"rows": rows, "columns": columns, "cores": r.cores["aiv"], "tile": r.tile["elements"]},
        **{"buffers": buffers, "bypass": r.bypass, "scalar": r.has("scalar loop")},
    }


def _tile_reads(r: Recipe) -> Parameters:
    order = "own" if r.has("owns rows") else "same" if r.has("same order") else "rotated"
    passes = 4 if r.has("Four full passes") else r.number("is read # times", 1)
    return {
        **{"shape": r.shape, "tile": [r.tile["rows"], r.tile["cols"]], "cores": sum(r.cores.values())},
        **{"to_l1": "aic" in r.cores, "order": order, "slices": r.number("cut into # slices", 1)},
        **{"passes": passes, "bypass": r.bypass},
    }


def _add_loop(r: Recipe) -> Parameters:
    return {
        "calls": r.number("# identical Add"),
        "repeats": r.tile["repeat"],
        "addresses": [r.number(f"{name}=#") for name in ("dst", "src0", "src1")],
        "src0_strides": r.numbers("src0: block stride #, repeat stride #", 1, 8),
    }


def _blocks(r: Recipe) -> Parameters:
    design = {"base_k": r.tile["base_k"], "dtype": r.dtypes[0]}
    design |= {f"{name}_depth": r.tile[f"step_k{name}"] * r.tile["base_k"] for name in "ab"}
    design |= {"l1_buffers": r.buffering, "unit_flag": r.has("unit flag") and not r.has("no unit flag")}
    if r.has("Matmul API"):
        design["scalar_cycles"] = next(v for k, v in _LIBRARY_CYCLES.items() if r.has(k)) - _HAND_WRITTEN_CYCLES
    if r.buffering == 1 or r.has("buffer pair"):
        design |= {"prefetch": "never", "paired": r.has("buffer pair")}
    return {
        **{"shape": r.mnk, "cores": r.cores["aic"], "block": [r.tile["single_m"], r.tile["single_n"]]},
        **{"base": [r.tile["base_m"], r.tile["base_n"]], "grid_rows": r.number("b mod #"), "design": design},
    }


def _block_matmul(r: Recipe) -> Parameters:
    return _blocks(r) | {"m_outer": r.has("M tiles outer"), "out": r.dtypes[-1]}


def _swizzled_matmul(r: Recipe) -> Parameters:
    *base, depth = r.tile["l1"]
    band, by_columns = r.tile.get("swizzle") or (1, 0)
    design = {"base_k": r.tile["l0"][2], "a_depth": depth, "b_depth": depth, "dtype": r.dtypes[0]}
    design["b_layout"] = "nz" if r.has("B already NZ") else "n" if r.has("B N-contiguous") else "k"
    design |= {"prefetch": "across" if r.has("next tile is prefetched") else "tile"}
    design |= {"staggered": r.has("starts at K chunk"), "unit_flag": r.has("unit flag")}
    dealing = {"base": base, "band": band, "by_columns": bool(by_columns)}
    return {"shape": r.mnk, "cores": r.cores["aic"], **dealing, "design": design}


def _grouped(r: Recipe) -> Parameters:
    base_k, (a_steps, b_steps) = r.tile["base_k"], r.numbers("K-steps # for A and # for B")
    design = {"base_k": base_k, "a_depth": a_steps * base_k, "b_depth": b_steps * base_k, "dtype": r.dtypes[0]}
    design |= {"b_layout": "nz", "scalar_cycles": _LIBRARY_CYCLES["compile-time"] - _HAND_WRITTEN_CYCLES}
    return {
        **{"shape": r.mnk, "groups": r.shapes["groups"], "cores": r.cores["aic"]},
        **{"vectors": r.cores["aiv"] // r.cores["aic"], "block": r.numbers("# x # blocks")},
        **{"base": [r.tile["base_m"], r.tile["base_n"]], "ring": r.tile["ring"]},
        **{"vector_rows": r.tile["vector_rows"], "design": design},
    }


def _cube_steps(r: Recipe) -> Parameters:
    passes, k_tiles = r.numbers("# passes over # K-tiles", 1, r.number(r"runs # step\(s\)", 1))
    return {
        **{"steps": passes * k_tiles, "k_tiles": k_tiles, "a_pitch": r.number("row pitch #", 4096)},
        **{"stores": r.number("# FixPipe writes", 1), "vector_tail": r.has("SyncAll")},
    }


def _l1_stream(r: Recipe) -> Parameters:
    copies, size = r.numbers("# contiguous # KiB copies")
    span = r.number("its own # MiB", 0) * _MIB or copies * size * _KIB
    return {"cores": r.cores["aic"], "copies": copies, "copy_bytes": size * _KIB, "span_bytes": span}


def _ub_stream(r: Recipe) -> Parameters:
    return {"copies": r.number("# times"), "copy_bytes": r.number("# KiB contiguous load") * _KIB}


def _l0a_loop(r: Recipe) -> Parameters:
    loads, fractals = r.numbers("# 2D loads of # fractals")
    return {"l1_bytes": r.number("# KiB load") * _KIB, "loads": loads, "fractals": fractals}


def _instruction_loop(r: Recipe) -> Parameters:
    names = re.findall(r"[A-Z][a-z]+", r.text.partition("count-form")[2].partition(" on ")[0])
    return {
        **{"operations": [name.lower() for name in names], "sources": 2 if r.has("^Two") else 1},
        **{"calls": r.number("# (?:times )?count-form"), "elements": r.number("on # elements")},
    }


def _queued_elementwise(r: Recipe) -> Parameters:
    inputs = next(
        count for word, count in (("one", 1), ("two", 2), ("three", 3), ("four", 4)) if r.has(f"{word} input")
    )
    operation = re.search(r"; one ([A-Z][a-z]+);", r.text)
    return {
        **{"elements": r.shapes["elements"], "cores": r.cores["aiv"], "tile": r.tile["elements"]},
        **{"tiles_a_core": r.number("takes # consecutive"), "inputs": inputs},
        "operation": operation[1].lower() if operation else "add",
    }


def _by_rows(r: Recipe) -> Parameters:
    return {"rows": r.shape[0], "columns": r.shape[1], "blocks": r.cores["blocks"]}


def _rounds(r: Recipe) -> Parameters:
    return {"cores": r.cores["aic"], "rounds": r.shapes["rounds"]}


def _nd_to_nz(r: Recipe) -> Parameters:
    across, down = r.numbers("group b//# of #")
    return {
        **{"shape": r.shape, "tile": [r.tile["rows"], r.tile["cols"]], "grid": [down, across]},
        "stride": r.tile["dst_block_stride"],
        "buffers": list(zip(r.numbers(r"\bin=#/#"), r.numbers("out=#/#"), strict=True)),
    }


# The first phrase that a recipe holds decides.
_KERNELS: list[tuple[str, str, Callable[[Recipe], Parameters]]] = [
    (r"^z=x\+y", "flagged_add", _flagged_add),
    ("Read-only kernel", "tile_reads", _tile_reads),
    ("identical Add calls", "add_loop", _add_loop),
    ("computes GELU", "matmul_gelu", _blocks),
    ("AscendDequant", "grouped_dequant_matmul", _grouped),
    (r"block at \(b mod", "block_matmul", _block_matmul),
    ("Tiles are numbered", "swizzled_matmul", _swizzled_matmul),
    ("single-slot TQue|load-and-Mmad step", "cube_steps", _cube_steps),
    ("KiB copies .*one L1 buffer", "l1_stream", _l1_stream),
    ("MTE2 barrier", "ub_stream", _ub_stream),
    ("into one L0A buffer", "l0a_loop", _l0a_loop),
    ("dependent scalar", "scalar_chain", lambda r: {"steps": 10**6 if r.has("One million") else r.number("# dep")}),
    (r"\d+ (times )?count-form", "instruction_loop", _instruction_loop),
    ("copy-in, compute, copy-out", "queued_elementwise", _queued_elementwise),
    ("Per row.*ReduceMax.*Exp", "row_softmax", _by_rows),
    ("Per row.*ReduceSum", "row_sum", _by_rows),
    ("empty body", "empty", lambda r: {"cores": r.cores["aiv"]}),
    ("rounds: wait for the vector cores", "cube_to_vector", _rounds),
    ("rounds. Each vector core loads", "vector_to_cube", _rounds),
    ("ND to NZ through UB", "nd_to_nz", _nd_to_nz),
]


def interpret(row: Mapping[str, Any]) -> tuple[str, Parameters]:
    """Raises ValueError, with the reason, for a recipe that no kernel here implements."""
    recipe = Recipe(row)
    for phrase, kernel, read in _KERNELS:
        if recipe.has(phrase):
            try:
                return kernel, read(recipe)
            except (KeyError, IndexError, StopIteration, TypeError, ZeroDivisionError) as error:
                raise ValueError(f"it lacks what the kernel {kernel} needs: {error!r}") from None
    raise ValueError("its recipe is of no kernel that is known here; name one with `kernel` and `parameters`")
