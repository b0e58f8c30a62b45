import contextlib
import copy
import json
import random

import pytest

from ascemu import InputError, ops
from ascemu.ops.scaffold import source_files
from tests.ops.prototypes import MSOPGEN, TUTORIAL

SCALE = ops.Prototype(
    "scale_custom",
    [ops.Tensor("x", ["float16", "float32", "int8"]), ops.Tensor("bias", ["float32"], "optional")],
    [ops.Tensor("y", ["float16", "float32", "int8"])],
    [ops.Attribute("factor", "float", 0.5), ops.Attribute("axes", "list_int")],
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "op.json").write_bytes(text.encode(encoding))
        return ops.read_prototypes(tmp_path / "op.json")

    return read


def test_msopgens_form(read):
    assert read(json.dumps(MSOPGEN)) == [SCALE]


def test_the_tutorials_form(read):
    a, b, c = (ops.Tensor(name, ["float16"], shape=("N", "C", "H", "W")) for name in "abc")
    assert read(json.dumps(TUTORIAL)) == [ops.Prototype("add_dynamic", [a, b], [c], [])]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_people_save_it(read, encoding):
    text = json.dumps(MSOPGEN[0], indent=2).replace('"\n', '",\n').replace("\n", "\r\n")
    for clean, typed in (("input_desc", "InputDesc"), ("fp16", "DT_FLOAT16"), ("optional", "Optional"), ("ND", "nd")):
        text = text.replace(clean, typed)
    assert read(text, encoding) == [SCALE]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("output_desc", "ouput_desc", "did you mean 'output_desc'"),
        ('"fp16"', '"fp61"', "input 1 of scale_custom, unknown dtype 'fp61'"),
        ('"half", ', "", "lists run in parallel"),
        ('"ND", "ND", "ND"', '"ND", "ND"', "3 types and 2 formats"),
        ('["ND"]', '["NDD"]', "did you mean 'ND'"),
        ('"bias"', '"x"', "uses the name 'x' twice"),
        ('"bias"', '"a b"', "cannot name a tensor"),
        ("ScaleCustom", "../Scale", "cannot name an operator"),
        ('"0.5"', '"half"', "the default of factor must be a number"),
        ("listInt", "tensor", "unknown attribute type"),
        ('"op"', '"description"', "needs its name"),
    ],
)
def test_mistakes_are_named(read, old, new, message):
    with pytest.raises(InputError, match=f"op.json: .*{message}"):
        read(json.dumps(MSOPGEN).replace(old, new))


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def test_any_document_gives_code_that_compiles_or_a_message(read):
    rng, compiled = random.Random(0), 0
    junk = [
        None,
        True,
        -1,
        -2,
        0,
        7,
        1.5,
        10**40,
        "",
        "N",
        "if",
        "tile",
        "dynamic",
        "string",
        '"""\\',
        "é",
        [],
        {},
        [[]],
    ]
    for _ in range(400):
        document = copy.deepcopy(rng.choice([MSOPGEN, TUTORIAL]))
        for _ in range(rng.randint(1, 2)):
            node, key = rng.choice(list(slots(document)))
            node[key] = copy.deepcopy(rng.choice(junk))
        with contextlib.suppress(InputError):
            for name, text in source_files(read(json.dumps(document))[0]).items():
                compiled += bool(compile(text, name, "exec"))
    assert compiled > 40
