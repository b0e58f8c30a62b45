"""Chip names and chip files."""

import enum
import pickle

import pytest

from ascemu.chips import Figure, chip_names, load_chip
from ascemu.chips.schema import PARAMETERS
from ascemu.errors import InputError
from ascemu.isa import dtypes
from ascemu.isa.machine import Arch, Space
from ascemu.timing import simulate
from tests.timing.test_schedulers import random_launch

Platform = enum.Enum("Platform", {"Ascend910B4_1": "Ascend910B4-1"})


@pytest.fixture
def chip_file(tmp_path):
    def load(text, name="mine.toml"):
        (tmp_path / name).write_text(text)
        return load_chip(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("910b1", "910B1"),
        ("Ascend910B3", "910B3"),
        (" ascend 910B2 ", "910B2"),
        (Platform.Ascend910B4_1, "910B4-1"),
        ("Ascend910_9362", "910_9362"),
        ("Atlas A3", "910_9392"),
        ("310p", "310P3"),
        ("Ascend950", "950PR_9589"),
    ],
)
def test_usual_spellings(spelling, name):
    assert load_chip(spelling) is load_chip(name)
    assert load_chip(spelling).name == name


def test_what_the_vendor_documents():
    b1, b4 = load_chip("910B1"), load_chip("910B4")
    assert (b1.cube_cores, b1.vector_cores, b1.clock_mhz, b1.l2_bytes) == (24, 48, 1850, 192 << 20)
    assert (b4.cube_cores, b4.l2_bytes, b4.hbm_bytes, b4.capacity[Space.UB]) == (20, 96 << 20, 32 << 30, 192 << 10)
    assert (b1.peak_cube_operations(dtypes.float16), b1.peak_vector_operations(32)) == (8192, 64)
    assert [load_chip(name).arch for name in ("310P", "A3", "950")] == [Arch.V2002, Arch.V2201, Arch.V3510]


@pytest.mark.parametrize("name", chip_names())
def test_every_built_in_figure_states_its_origin(name):
    chip = load_chip(name)
    assert all(figure.source and not figure.source.startswith("given in") for figure in chip.figures.values())
    assert chip.calibrated == name.startswith(("910B", "950"))
    assert pickle.loads(pickle.dumps(chip)) == chip


def test_a_few_lines_extend_another_chip(chip_file):
    chip_file('extends = "910B3"\n[hbm]\ngb_per_s = { value = 900, measured = "our board" }', "base.toml")
    chip = chip_file('Extends = "base.toml"\ncores.clock_mhz = 1700')
    assert (chip.name, chip.cube_cores, chip.clock_mhz, chip.calibrated) == ("mine", 20, 1700, False)
    assert chip.figures["hbm.gb_per_s"] == Figure(900, "measured", "our board")
    assert chip.fingerprint != load_chip("910B3").fingerprint == chip_file('extends = "910B3"').fingerprint


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "saved.TOML").write_bytes(b'\xef\xbb\xbfEXTENDS = "910b3"\r\n[HBM]\r\nGB_per_s = { Value = 900 }\r\n')
    chip = load_chip(tmp_path / "saved.TOML")
    assert (chip["hbm.gb_per_s"], chip.cube_cores) == (900, 20)


def test_a_whole_file_of_the_first_release_needs_no_newer_figure(chip_file):
    first = [f"{key} = {load_chip()[key]}" for key, rule in PARAMETERS.items() if not rule.optional]
    assert len(first) == 162
    chip = chip_file("\n".join(["format = 1", "arch = 2201", *first]))
    assert chip.figures["vector.width_bytes"] == Figure(256, "assumed", "as 910B1")


def test_figures_taken_from_another_architecture_are_assumed():
    assert load_chip("310P").figures["vector_16bit.exp"] == Figure(4, "assumed", "as 910B1")
    assert load_chip("910B3").figures["vector_16bit.exp"].origin == "documented"


def test_a_varied_chip_is_the_chip_of_a_file_with_that_figure(chip_file):
    varied = load_chip("910B3").varied({"Memory.UB_bytes": 2.0**19})
    assert varied.fingerprint == chip_file('extends = "910B3"\nmemory.ub_bytes = 524288').fingerprint
    assert varied.capacity[Space.UB] == 524288
    assert load_chip().varied({"cores.cube": 24}) is load_chip()
    with pytest.raises(InputError, match=r"did you mean 'hbm\.gb_per_s'"):
        varied.varied({"hbm.gbps": 1})
    with pytest.raises(InputError, match="must be a multiple of 32 from 32 to 4096"):
        varied.varied({"vector.width_bytes": 100})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2\nfuture = 1", "has format 2, but this ascemu reads format 1"),
        ('format = "1"', "format must be a whole number without quotes"),
        ("cores.cube = 2", "lacks cores.vector"),
        ('extends = "mine.toml"', "goes round in a circle"),
        ('extends = "910Z"', "extends an unknown chip '910Z'"),
        ("extends = 910", r"Expected `str.*extends"),
        ('extends = "910B1"\narch = 1', "the architectures are 2002, 2201, 3510"),
        ('extends = "910B1"\n[cores]\nclock_mz = 1', "did you mean 'clock_mhz'"),
        ('extends = "910B1"\ncores = 3', "must be a table"),
        ('extends = "910B1"\ncores.cube = 0', "must be a whole number from 1 to 256"),
        ('extends = "910B1"\ncores.cube = 2.5', "must be a whole number"),
        ('extends = "910B1"\ncores.cube = true', "is True, but must be a whole number"),
        ('extends = "910B1"\nhbm.gb_per_s = nan', "is nan"),
        ('extends = "910B1"\nmemory.ub_bytes = 1030', "a multiple of 32"),
        ('extends = "910B1"\nvector.bank_span_bytes = 96', "a power of two"),
        ('extends = "910B1"\ncores.cube = { measured = "x" }', "write cores.cube as a number"),
        ("[cores", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(chip_file, text, message):
    with pytest.raises(InputError, match=message):
        chip_file(text)


@pytest.mark.parametrize(
    ("name", "message"), [("910B9", "910B1, 910B2"), ("no/such.toml", "cannot read"), (3, "a name")]
)
def test_an_unknown_chip_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_chip(name)


@pytest.mark.parametrize("end", ["low", "high"])
def test_no_figure_within_its_range_upsets_the_scheduler(end):
    trace, chip, _ = random_launch(3)
    extremes = {key: Figure(getattr(rule, end), "assumed", "") for key, rule in PARAMETERS.items()}
    for changed in [extremes, *({key: figure} for key, figure in extremes.items())]:
        timing = simulate(trace, chip.with_figures(changed), timeline=True)
        assert timing.sites["critical"].sum() + timing.launch_cycles == timing.cycles > 0
        assert timing.sites["busy"].min() >= 0
