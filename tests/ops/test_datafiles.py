import contextlib
import gzip
import io
import os
import pickle
import random
import zipfile

import numpy as np
import pytest

from ascemu import InputError, ops
from ascemu.ops.datafiles import Source, parse_shape, read_array, write_arrays

MATRIX = np.arange(6, dtype=np.float16).reshape(2, 3)


def read(path, *arguments):
    return read_array(Source.parse(str(path)), "x", *arguments)


@pytest.mark.parametrize("text", ["8,2048", "8x2048", "8 X 2048", "(8, 2048)", "[8,2_048,]", "8×2048", " 8 2048 "])
def test_spellings_of_a_shape(text):
    assert parse_shape(text) == (8, 2048)


@pytest.mark.parametrize("text", ["", "8,,2", "-1", "1.5", "1e6", "8,n", "9" * 30])
def test_what_is_not_a_shape(text):
    with pytest.raises(InputError, match="not a shape"):
        parse_shape(text)


@pytest.mark.parametrize("array", [np.asfortranarray(MATRIX), MATRIX.astype(">f2")])
def test_npy_in_any_order(array, tmp_path):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read(tmp_path / "a.npy"), MATRIX, strict=True)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.bin:bf16:2x3"])
def test_bfloat16_round_trips(name, tmp_path):
    array = MATRIX.astype(ops.TensorSpec((), "bf16").dtype)
    write_arrays(str(tmp_path / name.partition(":")[0]), {"x": array})
    np.testing.assert_array_equal(read(tmp_path / name), array, strict=True)


def test_npz_by_key_or_by_the_tensors_name(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=MATRIX, other=MATRIX.T)
    assert read(tmp_path / "a.npz").shape == (2, 3)
    assert read(tmp_path / "a.npz:other").shape == (3, 2)
    with pytest.raises(InputError, match="did you mean 'other'"):
        read(tmp_path / "a.npz:othr")


def test_raw_files_need_telling(tmp_path):
    MATRIX.tofile(path := tmp_path / "x.bin")
    np.testing.assert_array_equal(read(path, ops.TensorSpec((2, 3), "half")), MATRIX, strict=True)
    np.testing.assert_array_equal(read(f"{path}:half"), MATRIX.ravel(), strict=True)
    with pytest.raises(InputError, match="give --dtype and --shape"):
        read(path)
    with pytest.raises(InputError, match=r"has 12 bytes, but float32\[2, 3\] takes 24"):
        read(f"{path}:float:2,3")
    with pytest.raises(InputError, match=r"has 12 bytes, but int64\[1\] takes 8"):
        read(f"{path}:int64")


class MakesAFolderWhenUnpickled:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_nothing_is_unpickled(save, name, tmp_path):
    save(tmp_path / name, np.array([MakesAFolderWhenUnpickled(tmp_path / "marker")]))
    with pytest.raises(InputError, match="pickled"):
        read(tmp_path / name)
    assert not (tmp_path / "marker").exists()


def test_a_header_that_claims_terabytes_allocates_nothing(tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (1 << 40,)})
    with pytest.raises(InputError, match="has 0 bytes of data"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz"), (np.savez_compressed, "b.npz")])
def test_a_damaged_file_gives_an_array_or_a_message(save, name, tmp_path):
    save(clean := io.BytesIO(), MATRIX)
    rng, arrays = random.Random(0), 0
    for _ in range(400):
        data = bytearray(clean.getvalue())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.choice([rng.randbytes(1), b"9", b"-", b"(", b""])
        (tmp_path / name).write_bytes(data)
        with contextlib.suppress(InputError):
            arrays += isinstance(read(tmp_path / name), np.ndarray)
    assert 0 < arrays < 400


def _zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("x/data/0", data)
    return buffer.getvalue()


NUMBERS = np.arange(512, dtype=np.float16)
NOT_RAW = {
    "a zip archive": _zipped(NUMBERS.tobytes()),
    "a safetensors file": (8).to_bytes(8, "little") + b'{"x":{}}' + NUMBERS.tobytes(),
    "compressed": gzip.compress(NUMBERS.tobytes()),
    "a pickle": pickle.dumps(NUMBERS),
    "text": "# 输入\r\n1.5\t2.0\r\n".encode("utf-8-sig"),
    "UTF-16 text": "1.5, 2.0\n".encode("utf-16"),
}


@pytest.mark.parametrize("kind", NOT_RAW)
def test_a_container_or_text_is_not_read_as_raw_numbers(kind, tmp_path):
    (tmp_path / "x.bin").write_bytes(NOT_RAW[kind])
    with pytest.raises(InputError, match=f"is {kind}.*, not raw numbers"):
        read_array(Source(str(tmp_path / "x.bin"), dtype="uint8"), "x")


def test_raw_numbers_are_not_mistaken_for_anything_else(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "x.bin"
    constants = [np.full(64, bits, np.uint16).view(np.float16) for bits in (0, 0x3C00, 0x2C31, 0x2020, 0x8B1F)]
    for array in (*constants, *(rng.standard_normal(16).astype(np.float16) for _ in range(200))):
        array.tofile(path)
        assert read_array(Source(str(path), dtype="float16"), "x").tobytes() == array.tobytes()


def test_an_unusual_name_is_raw_only_with_a_shape(tmp_path):
    NUMBERS.tofile(path := str(tmp_path / "x.onnx"))
    with pytest.raises(InputError, match="give its shape"):
        read_array(Source(path, dtype="float16"), "x")
    np.testing.assert_array_equal(read_array(Source(path, dtype="float16", shape=(512,)), "x"), NUMBERS)
