"""The declarations, and the files that are generated from them."""

import enum
import inspect
import re
from pathlib import Path

import pytest

from ascemu import AscendC, asc
from ascemu.catalog.__main__ import FILES
from ascemu.catalog.entries import public_names
from ascemu.lang import highlevel, system, vector
from ascemu.lang.api import declaration
from ascemu.lang.signatures import parameter_names

ROOT = Path(__file__).parents[2]
CALLS = {path: thing for path, thing in public_names().items() if inspect.isfunction(thing)}


@pytest.mark.parametrize("path", FILES, ids=str)
def test_a_generated_file_is_current(path):
    is_current = (ROOT / path).read_text("utf-8") == FILES[path]()
    assert is_current, "run: python -m ascemu.catalog"


def test_every_public_name_is_in_the_reference():
    listed = set(re.findall(r"\basc\.(?:adv\.)?(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert {*asc.__all__, *asc.adv.__all__} - listed == set()


def test_every_call_has_a_task_and_a_docstring():
    assert [path for path, call in CALLS.items() if not (declaration(call) and declaration(call).task)] == []
    assert [path for path, call in CALLS.items() if not call.__doc__] == []


def test_a_declaration_names_only_parameters_that_exist():
    declared = {path: (thing, declaration(thing)) for path, thing in public_names().items() if declaration(thing)}
    named = ((path, thing, {*each.keywords.values(), *each.no_ops}) for path, (thing, each) in declared.items())
    unknown = {path: names - set(parameter_names(thing)) for path, thing, names in named if names}
    assert {path: names for path, names in unknown.items() if names} == {}


def test_high_level_names_are_in_asc_unless_a_basic_call_has_them():
    basic = {name: getattr(module, name) for module in (system, vector) for name in module.__all__}
    for name in asc.adv.__all__:
        assert getattr(asc, name) is basic.get(name, getattr(asc.adv, name)), name


def test_a_high_level_call_has_its_words_divided_as_in_cpp_too():
    for call in filter(inspect.isfunction, (getattr(highlevel, name) for name in highlevel.__all__)):
        divided = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", declaration(call).cpp or "").lower()
        if divided != call.__name__ and divided.replace("_", "") == call.__name__.replace("_", ""):
            assert getattr(asc.adv, divided) is call


@pytest.mark.parametrize(
    ("namespace", "name"),
    [(asc, "a_d_d"), (asc.adv, "add"), (AscendC, "dAtAcOpY"), (AscendC, "data_copy"), (AscendC, "Fault")],
)
def test_only_listed_names_resolve(namespace, name):
    assert not hasattr(namespace, name)


def test_the_namespaces_leak_nothing():
    for namespace in (asc, asc.adv, AscendC):
        things = (getattr(namespace, name) for name in namespace.__all__)
        classes = [thing for thing in things if isinstance(thing, type | enum.EnumType) and thing is not int]
        assert [kind for kind in classes if not kind.__module__.startswith("ascemu")] == []
        assert [name for name in namespace.__all__ if inspect.ismodule(getattr(namespace, name))] in ([], ["adv"])
