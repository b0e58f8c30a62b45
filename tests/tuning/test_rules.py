import functools
import itertools
import shutil
import subprocess

import numpy as np
import pytest

import ascemu
from ascemu import InputError, kernels
from ascemu.tuning import Ranking, tree
from ascemu.tuning.rule_code import Outline, as_cpp, as_python

HERE = {"workers": 1, "store": False}
GRID = {"cores": [1, 4, 16]}
SHAPES = [(1 << power,) for power in (9, 11, 13, 15, 17, 18)]


@pytest.fixture(scope="module")
def ranking():
    return ascemu.compare("add", GRID, shapes=SHAPES, **HERE)


@pytest.fixture(scope="module")
def rule(ranking):
    return ranking.rule(max_loss=0.02, held_out=[1000, 20_000, 100_000])


@functools.cache
def cycles(shape, cores):
    with ascemu.Device(values=False):
        return kernels.add.run(*kernels.add.input_specs(shape), cores=cores).cycles


def loss(shape, params):
    return cycles(shape, **params) / min(cycles(shape, cores=cores) for cores in GRID["cores"]) - 1


def printed_by_cpp(header, statements, folder):
    if not shutil.which("c++"):
        pytest.skip("no C++ compiler")
    (folder / "rule.h").write_text(header)
    (folder / "main.cpp").write_text(f'#include "rule.h"\n#include <cstdio>\nint main() {{ {statements} }}\n')
    flags = ["-std=c++11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["c++", *flags, "main.cpp", "-o", "main"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], capture_output=True, check=True).stdout.decode()


def test_its_stated_losses_are_those_of_direct_launches(rule):
    assert max(loss(shape, rule(shape)) for shape in SHAPES) <= 0.02
    losses = [loss(shape, rule(shape)) for shape in rule.held_out]
    assert (rule.mean_loss, rule.worst_loss) == pytest.approx((np.mean(losses), max(losses)))
    assert rule.single_loss.worst == pytest.approx(max(loss(shape, rule.single.params) for shape in rule.held_out))
    assert "d0 from 512 to 262144" in str(rule)
    assert (rule.covers(512), rule.covers(511)) == (True, False)


def test_python_and_the_header_agree(rule, tmp_path):
    limits = [int(word) for choice in rule.to_dict()["choices"] for word in choice["when"].split() if word.isdigit()]
    sizes = [0, 1 << 40, *limits, *(limit + 1 for limit in limits)]
    expected = [rule(size)["cores"] for size in sizes]
    assert len(set(expected)) > 1
    exec(rule.to_python("pick"), namespace := {})
    assert [namespace["pick"](size)["cores"] for size in sizes] == expected
    statements = "".join(f'std::printf("%d ", int(Pick({size}).cores));' for size in sizes)
    assert list(map(int, printed_by_cpp(rule.to_cpp("Pick"), statements, tmp_path).split())) == expected


def test_text_stays_text(tmp_path):
    text = '"); ??/ */ \\\n#error 结果'
    outline = Outline(0, [{"strategy": text}], [(1, 2)], [text])
    exec(as_python(outline, "pick"), namespace := {})
    assert namespace["pick"](1) == {"strategy": text}
    assert printed_by_cpp(as_cpp(outline, "Pick"), 'std::printf("%s", Pick(1).strategy);', tmp_path) == text
    for name in ("", "2x", "a b", "class", "f(){}"):
        with pytest.raises(InputError, match=r"no C\+\+ identifier"):
            as_cpp(outline, name)
    with pytest.raises(InputError, match=r"no C\+\+ identifier"):
        as_cpp(Outline(0, [{"a;b": 1}], [(1, 2)], []), "Pick")


def test_a_saved_ranking_gives_a_cross_validated_rule(ranking, rule, tmp_path):
    ranking.save_json(tmp_path / "r.json")
    loaded = Ranking.load(tmp_path / "r.json").rule(0.02)
    assert (loaded.tree, loaded.cross_validated, loaded.held_out) == (rule.tree, True, SHAPES)


def test_it_never_chooses_a_tiling_that_was_only_timed_and_is_wrong():
    def run(tile, shape):
        x = np.ones(shape, np.float32)
        kernels.add(x, x, tile=tile, cores=1)
        return (tile, shape) != (4096, (512,))

    rule = ascemu.tune(run, {"tile": [512, 4096]}, shapes=[512, 32768], **HERE).rule(0.1, held_out=[1024])
    assert [rule(512), rule(32768)] == [{"tile": 512}, {"tile": 4096}]


def test_it_gives_values_even_where_the_default_tiling_is_faster():
    rule = ascemu.tune("add", {"tile": [8, 16]}, shapes=[1024, 2048], **HERE).rule(0.01, held_out=[1536])
    assert (rule(1024), rule.default_ahead) == ({"tile": 16}, 2)
    assert "Widen the grid" in " ".join(str(rule).split())


def test_the_tree_has_the_fewest_leaves():
    """On one axis, the fewest leaves are the fewest runs of shapes that one setting covers."""
    chance = np.random.default_rng(0)
    shapes = [(10 * size,) for size in range(1, 9)]
    for _ in range(30):
        losses = chance.random((8, 4))
        losses -= losses.min(axis=1, keepdims=True)
        allowed = losses < 0.4
        fewest = next(
            count + 1
            for count in range(8)
            for cuts in itertools.combinations(range(1, 8), count)
            if all(run.all(axis=0).any() for run in np.split(allowed, cuts))
        )
        grown = tree.grow(shapes, allowed, losses)
        assert all(allowed[row, tree.choose(grown, shape)] for row, shape in enumerate(shapes))
        assert repr(grown).count("Branch") + 1 == fewest


def test_refusals(ranking, rule):
    for max_loss in (-0.1, 3, float("nan"), "3%"):
        with pytest.raises(InputError, match="fraction"):
            ranking.rule(max_loss)
    with pytest.raises(InputError, match="cannot be held out"):
        ranking.rule(held_out=[512])
    with pytest.raises(InputError, match="1 whole number"):
        rule((8, 2048))
    with pytest.raises(InputError, match="2 to 1,000 shapes"):
        ascemu.compare("add", GRID, shape=64, **HERE).rule()
