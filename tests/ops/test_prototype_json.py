import contextlib
import copy
import json
import random

import pytest

from ascemu import InputError, ops
from ascemu.cli.scaffold import source_files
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


def test_as_people_save_it(read):
    text = json.dumps(MSOPGEN[0], indent=2).replace('"\n', '",\n').replace("\n", "\r\n")
    for clean, typed in (("input_desc", "InputDesc"), ("fp16", "DT_FLOAT16"), ("optional", "Optional"), ("ND", "nd")):
        text = text.replace(clean, typed)
    assert read(text, "utf-8-sig") == [SCALE]
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(text, "utf-16")


@pytest.mark.parametrize(
    ("type_name", "default", "value"),
    [
        ("list_int", "{0}", [0]),
        ("list_int", "{}", []),
        ("listInt", "{1, -2}", [1, -2]),
        ("list_int", ["1", 2], [1, 2]),
        ("list_int", 3, [3]),
        ("list_float", "{1.5f, 2}", [1.5, 2.0]),
        ("list_bool", "[true, False]", [True, False]),
        ("list_string", '{"a", "b"}', ["a", "b"]),
        ("list_list_int", "{{1, 2}, {3}}", [[1, 2], [3]]),
        ("list_list_int", "{}", []),
        ("float", "1e-5f", 1e-5),
    ],
)
def test_defaults_as_cpp_spells_them(read, type_name, default, value):
    attribute = {"name": "a", "type": type_name, "default_value": default}
    (prototype,) = read(json.dumps(MSOPGEN[0] | {"attr": [attribute]}))
    assert prototype.attributes[0].default == value


def test_any_name_becomes_one_that_a_call_can_use(read):
    names = {
        "lambda": "lambda_",
        "out": "out_",
        "chip": "chip_",
        "pad-mode": "pad_mode",
        "2d": "_2d",
        "x": "x_",
        "轴": "轴",
    }
    (prototype,) = read(json.dumps(MSOPGEN[0] | {"attr": [{"name": name, "type": "int"} for name in names]}))
    assert [attribute.name for attribute in prototype.attributes] == list(names.values())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("output_desc", "ouput_desc", "did you mean 'output_desc'"),
        ('"fp16"', '"fp61"', "input 1 of scale_custom, unknown dtype 'fp61'"),
        ('"half", ', "", "lists run in parallel"),
        ('"ND", "ND", "ND"', '"ND", "ND"', "3 types and 2 formats"),
        ('["ND"]', '["NDD"]', "did you mean 'ND'"),
        ('"bias"', '"x"', "uses the name 'x' twice"),
        ('"bias"', "7", "cannot name a tensor"),
        ('"name": "y"', '"name": "bias"', "bias is updated in place, so it must be a required input"),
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
