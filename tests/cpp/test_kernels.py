import math
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ascemu
from ascemu import asc
from ascemu.cpp.memo import Memo
from tests.cpp.support import marked
from tests.support import floats, gm, only

TILE = 64


@pytest.fixture
def vector(load):
    return load("vector.cpp")


@asc.jit
def pipeline_twin(x, y, z, tiles):
    pipe = asc.TPipe()
    x_queue, y_queue = asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECIN, 2)
    z_queue = asc.TQue(asc.TPosition.VECOUT, 1)
    for queue, buffers in ((x_queue, 3), (y_queue, 2), (z_queue, 2)):
        pipe.init_buffer(queue, buffers, 256)
    for tile in range(tiles):
        start = (asc.get_block_idx() * tiles + tile) * TILE
        x_tile = x_queue.alloc_tensor(asc.float32)
        asc.data_copy(x_tile, gm(x)[start:], TILE)
        x_queue.enque(x_tile)
        y_tile = y_queue.alloc_tensor(asc.float32)
        asc.data_copy(y_tile, gm(y)[start:], asc.DataCopyParams(1, 8, 0, 0))
        y_queue.enque(y_tile)
        x_tile, y_tile = x_queue.deque(asc.float32), y_queue.deque(asc.float32)
        z_tile = z_queue.alloc_tensor(asc.float32)
        asc.muls(z_tile, x_tile, 2, TILE)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.add(z_tile, z_tile, y_tile, TILE)
        z_queue.enque(z_tile)
        x_queue.free_tensor(x_tile)
        y_queue.free_tensor(y_tile)
        z_tile = z_queue.deque(asc.float32)
        asc.data_copy(gm(z)[start:], z_tile, TILE)
        z_queue.free_tensor(z_tile)


def operands(size, dtype=np.float32):
    x, y = np.random.default_rng(0).integers(-9, 9, (2, size)).astype(dtype)
    return x, y, np.zeros_like(x)


def test_a_kernel_and_its_python_twin_give_the_same_bytes_and_cycles(vector):
    x, y, z = operands(4 * 50 * TILE)
    report = vector.pipeline[4](x, y, z, 50, 0)
    twin = pipeline_twin[4](x, y, np.zeros_like(z), 50)
    np.testing.assert_array_equal(z, 2 * x + y)
    assert report.cycles == twin.cycles
    assert report.profile.instructions == twin.profile.instructions
    assert report.diagnostics == []


@pytest.mark.parametrize("ragged", [0, 1, 7])
def test_the_memo_issues_what_the_language_does(vector, monkeypatch, ragged):
    x, y, z = operands(3 * 40 * TILE)
    scales = np.array([tile if ragged and tile % ragged == ragged - 1 else 2 for tile in range(40)])
    listings, adds = [], []
    add_entry = Memo.add
    monkeypatch.setattr(Memo, "add", lambda *arguments: adds.append(add_entry(*arguments)))
    for warm_up in (math.inf, 0):
        assert adds == []
        monkeypatch.setattr(Memo, "warm_up", warm_up)
        z[:] = 0
        report = vector.pipeline[3](x, y, z, 40, ragged)
        np.testing.assert_array_equal(z, np.tile(scales.repeat(TILE), 3) * x + y)
        listings.append([report.cycles, *map(report.disassemble, range(3))])
    assert listings[0] == listings[1]
    assert 0 < len(adds) < report.profile.instructions / 3


def test_reports_quote_cpp_lines(vector):
    report = vector.pipeline[1](*operands(8 * TILE), 8, 0)
    assert report.kernel == "pipeline"
    assert marked("vector.cpp", "the add") in {(each.where.file, each.where.line) for each in report.profile.lines}
    assert "Add(zTile, zTile, yTile, kTile)" in report.to_html()


def test_an_instance_of_a_template_is_named_by_its_arguments(vector):
    x, y, z = operands(2 * 128, np.float16)
    vector["typed<half, 0>"][1](x, y, z, tiles=2)
    np.testing.assert_array_equal(z, 2 * x + y)
    with pytest.raises(ascemu.InputError, match="typed is a template"):
        vector["typed"]
    with pytest.raises(ascemu.InputError, match="unknown kernel"):
        vector['typed<half>"); abort(']


def test_an_unknown_kernel_gets_the_nearest_name(vector):
    assert not hasattr(vector, "pipelin")
    with pytest.raises(ascemu.InputError, match="did you mean 'pipeline'"):
        vector.pipelin[1]()


def test_a_call_written_on_intrinsics_obeys_the_counter_mask(vector):
    x, y = floats(128), np.ones(128, np.float32)
    assert vector.axpy[1](x, y, 0.5, 70).diagnostics == []
    np.testing.assert_array_equal(y, np.where(x < 70, 1 + x / 2, 1))


def test_intrinsics_take_plain_addresses_in_ub(vector):
    x, out = floats(256).reshape(4, 64), np.zeros(128, np.float32)
    vector.by_address[1](x, out)
    np.testing.assert_array_equal(out[:64], x[0] * x[2])
    np.testing.assert_array_equal(out[64:68], x.sum(axis=1))
    np.testing.assert_array_equal(out[96:].view(np.float16), x[1])


@pytest.mark.parametrize(
    "tiling",
    [
        np.frombuffer(struct.pack("Ifq", 3, 0.5, 100), np.uint8),
        struct.pack("Ifq", 3, 0.5, 100),
        np.array((3, 0.5, 100), "u4,f4,i8"),
    ],
    ids=["uint8", "bytes", "record"],
)
def test_raw_pointers_read_and_write_gm_and_ub(vector, tiling):
    x, y = np.array([1, 2, 3, 4], np.float16), np.array([10, 20, 30, 40], np.float32)
    vector.raw[1](x, y, tiling)
    assert y.tolist() == [111, 122, 133, 40]
    assert x.tolist() == [0, 2, 4, 4]


def test_raw_accesses_cost_cycles(vector):
    def cycles(length):
        return vector.raw[1](np.ones(8, np.float16), floats(8), struct.pack("Ifq", length, 1, 0)).cycles

    assert cycles(8) > cycles(4) > cycles(0)


class Tiling(asc.Struct):
    length = asc.Field(asc.uint32)
    scale = asc.Field(asc.float32, 1)
    offset = asc.Field(asc.int64)


GOOD = {"tiling": Tiling(length=3, offset=-10), "small": -128, "fraction": 0.75, "flag": True, "wide": (1 << 64) - 1}


@pytest.mark.parametrize(("chip", "arch"), [("910B1", 2201), ("310P3", 2002)])
def test_scalars_and_structures_arrive_in_their_cpp_types(vector, chip, arch):
    y = np.zeros(7, np.int64)
    with ascemu.Device(chip):
        vector.by_value[1](y, **GOOD, tiling_key=7)
    assert y.tolist() == [-7, -128, 3, 1, (1 << 32) - 1, 1, arch]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"small": 128}, "small is a scalar of type int8, which cannot hold 128"),
        ({"small": 1.5}, "cannot hold 1.5"),
        ({"wide": -1}, "cannot hold -1"),
        ({"fraction": 1e6}, "cannot hold 1000000.0"),
        ({"flag": 2}, "cannot hold 2"),
        ({"flag": floats()}, "was given a ndarray"),
        ({"tiling": bytes(15)}, "a structure of 16 bytes, but was given 15"),
        ({"y": 5}, "y is a pointer, but was given a int"),
        ({"other": 1}, "it has no parameter other"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(vector, change, words):
    with pytest.raises(ascemu.KernelError, match=words):
        vector.by_value[1](**{"y": np.zeros(7, np.int64)} | GOOD | change)


def test_a_bad_number_of_blocks_is_refused(vector):
    assert only(vector.speak, floats(), blocks=0).code == "field-range"


def test_kernels_print_in_the_order_of_their_cores(vector, capsys):
    vector.speak[2](floats())
    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == ["core 0 of 2: 1.0 100%", "plain", "core 1 of 2: 1.0 100%", "plain"]
    assert lines[-1] == "[0.000000, 1.000000]"


def test_a_list_of_arrays_is_a_tensor_list(vector):
    y = np.zeros(2, np.float32)
    vector.listed[1]([np.full((2, 3), 10, np.float32), np.full(5, 20, np.float32)], y)
    assert y.tolist() == [13, 25]


def test_cores_meet_at_a_barrier(vector):
    slots, seen = np.zeros((2, 4, 16), np.int32)
    assert vector.neighbours[4](slots, seen).diagnostics == []
    assert seen[:, 0].tolist() == [101, 102, 103, 100]


def test_calls_change_their_arguments_and_return_values_by_reference(vector):
    x, y = floats(64) + 1, np.zeros(80, np.float32)
    vector.notes[1](x, y)
    assert y[:64].tolist() == [1, 0, 0, *range(4, 62), 9, 9, 9]
    assert y[64:67].tolist() == [7, 56, 32]


def test_a_kernels_own_pool_places_buffers_within_its_memory(vector):
    address = np.zeros(1, np.uint32)
    vector.pooled[1](address, 192)
    assert address[0] == 512 + 192
    assert only(vector.pooled, address, 224).code == "capacity"


def test_values_can_be_off(vector):
    x, y, z = operands(8 * TILE)
    with ascemu.Device(values=False):
        stand_ins = [ascemu.placeholder(x.shape, x.dtype) for _ in range(3)]
        without = vector.pipeline[1](*stand_ins, 8, 0)
    assert without.cycles == vector.pipeline[1](x, y, z, 8, 0).cycles


def test_a_kernel_can_be_pickled_and_launched_from_threads(vector):
    kernel = pickle.loads(pickle.dumps(vector.pipeline))

    def launch(tiles):
        x, y, z = operands(tiles * TILE)
        kernel[1](x, y, z, tiles, 0)
        return np.array_equal(z, 2 * x + y)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(launch, range(1, 5)))
