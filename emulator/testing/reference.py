"""The instruction table in words: what `ascemu isa show` prints, and the reference page."""

from __future__ import annotations

from ascemu.assembly import encoding
from ascemu.errors import InputError, unknown
from ascemu.isa.machine import Arch
from ascemu.isa.plan import Field, Instruction, describe
from ascemu.isa.table import instructions
from ascemu.workbench import examples, issuing

_GROUPS = {
    "V": "Vector",
    "M": "Cube",
    "MTE": "Data movement",
    "FIX": "Data movement",
    "S": "Scalar and synchronisation",
}
_INTRODUCTION = """\
# Instruction reference

Each entry is declared in `isa/instructions/`. `ascemu isa show NAME` prints one, and `ascemu isa page docs/isa.md`
writes this page. [Testing the ISA](isa-testing.md) shows how to run an instruction by itself.

*Accuracy* is `exact` where the result is meant to equal the chip's bit for bit, going by the vendor's documents;
nothing here was run on hardware. Otherwise it states the tolerance. A chip that an entry does not list lacks the
instruction. `a→b` is a source type and a destination type. *Fields* are the keywords that `run_instruction` and
assembly text take, with their limits. *The call's* are further keywords, from the API's parameters.
"""


def plain(name: str) -> str:
    """What the spellings of a name have in common."""
    return name.strip().replace("_", "").lower().removeprefix("bitwise")


def rows_named(name: str) -> list[Instruction]:
    """The row with this mnemonic, or else every row that this API issues, in any spelling."""
    table, key = instructions(), plain(name)
    rows = [row for row in table.values() if plain(row.mnemonic) == key]
    rows = rows or [row for row in table.values() if key in map(plain, row.apis)]
    if not rows:
        raise InputError(unknown("instruction", name, [*table, *(api for row in table.values() for api in row.apis)]))
    return sorted(rows, key=lambda row: row.mnemonic)


def _with_values(field: Field) -> str:
    bits = field.high.bit_length()
    high = f"2^{bits}-1" if bits > 20 and field.high == (1 << bits) - 1 else field.high
    return f"{encoding.keyword_of(field)}={'|'.join(field.names) or f'{field.low}..{high}'}"


def _keywords(row: Instruction) -> tuple[str, str]:
    """Those that the instruction's record holds, with their values, and the further ones that its calls take."""
    fields = {encoding.keyword_of(field): _with_values(field) for field in row.fields}
    own = encoding.own_keywords(row)
    further = [each for each in issuing.keywords_of(row) if each not in (*own, *row.operands)]
    return ", ".join(fields.get(each, each) for each in own), ", ".join(further)


def facts(row: Instruction) -> list[tuple[str, str]]:
    """What there is to know about a row beyond its summary, as labelled lines."""
    chips: dict[str, list[str]] = {}
    for arch in Arch:
        if arch in row.dtypes:
            types = ", ".join(dict.fromkeys(map(describe, row.dtypes[arch])))
            chips.setdefault(types or ("any type" if row.operands else "yes"), []).append(arch.chips)
    lines = [
        ("API", ", ".join(row.apis)),
        ("Pipe", row.pipe.name if row.pipe is not None else "set by its operands or fields"),
        ("Operands", ", ".join(row.operands)),
        *zip(("Fields", "The call's"), _keywords(row), strict=True),
        *((f"On {'; '.join(names)}", types) for types, names in chips.items()),
        ("Accuracy", row.accuracy),
        ("Assembly", "; ".join(map(str, examples.program_of(row)))),
    ]
    return [(label, text) for label, text in lines if text]


def _group(row: Instruction) -> str:
    if row.pipe is None:
        return _GROUPS["MTE" if len(row.operands) > 1 or "dst" in row.operands else "S"]
    return _GROUPS[row.pipe.name.rstrip("123")]


def page() -> str:
    parts = [_INTRODUCTION]
    for group in dict.fromkeys(_GROUPS.values()):
        parts.append(f"## {group}\n")
        for mnemonic, row in sorted(instructions().items()):
            if _group(row) == group:
                summary = row.summary.replace("*", r"\*")
                texts = ((label, f"`{text}`" if label == "Assembly" else text) for label, text in facts(row))
                listed = "".join(f"- {label}: {text}\n" for label, text in texts)
                parts.append(f"### {mnemonic}\n\n{summary}\n\n{listed}")
    return "\n".join(parts)
