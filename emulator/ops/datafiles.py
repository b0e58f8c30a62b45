"""Arrays in files: .npy, .npz, and the raw .bin dumps of the vendor's samples. Nothing is ever unpickled."""

from __future__ import annotations

import codecs
import contextlib
import math
import os
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ascemu.errors import InputError, unknown
from ascemu.files import replacing
from ascemu.ops.tensors import TensorSpec, dtype_name

SUFFIXES = (".npy", ".npz", ".bin")
_ZIP_MAGIC = b"PK"
_RAW_SUFFIXES = (".bin", ".raw", ".dat", ".data", "")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json")
_SNIFFED_BYTES = 4096
# How each kind of file starts. Each pattern fixes about four bytes or more, so that raw numbers do not match by chance.
_CONTAINERS = {
    "a zip archive (torch.save writes one)": rb"PK\x03\x04",
    "a pickle": rb"\x80[\x04\x05]\x95.{4}\x00{4}|\x80[\x02\x03](c[a-z_.]{5}|\x8a\x0al|[]}]q\x00)",
    "a safetensors file": rb'.{4}\x00{4}\{\s*"[\w.]',
    "compressed": rb"\x1f\x8b\x08[\x00-\x1f]|BZh[1-9]1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x04\x22\x4d\x18",
    "a tar archive": rb".{257}ustar",
    "an HDF5 or MATLAB file": rb"\x89HDF\r\n|MATLAB ",
    "a GGUF, Parquet or Arrow file": rb"GGUF|PAR1|ARROW1",
    "an image or a sound": rb"\x89PNG|\xff\xd8\xff[\xe0\xe1]..(JFIF|Exif)|RIFF....(WAVE|WEBP)",
    "UTF-16 text": rb"\xff\xfe([\t-~]\x00){4}|\xfe\xff(\x00[\t-~]){4}",
}
_MAX_RANK = 32
_SOURCE = re.compile(r"(?P<path>.+?\.\w+):(?P<first>[^:]+)(?::(?P<second>[^:]+))?", re.DOTALL)


def parse_shape(text: str) -> tuple[int, ...]:
    """Sizes as people type them: "8,2048", "8x2048" or "(8, 2048)"."""
    sizes = re.split(r"\s*[,x×*]\s*|\s+", text.strip().strip("()[]").strip().removesuffix(",").lower())
    if not all(re.fullmatch(r"\d(_?\d){0,17}", size) for size in sizes) or len(sizes) > _MAX_RANK:
        raise InputError(f"{text!r} is not a shape; give whole numbers, as in 8,2048 or 8x2048")
    return tuple(map(int, sizes))


@dataclass(frozen=True)
class Source:
    """A file as a command line names it: `a.npy`, `all.npz:KEY`, `x.bin:DTYPE` or `x.bin:DTYPE:SHAPE`."""

    path: str
    key: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> Source:
        found = None if os.path.exists(text) else _SOURCE.fullmatch(text)
        if found is None:
            return cls(text)
        if found["path"].lower().endswith(".npz"):
            return cls(found["path"], key=text[len(found["path"]) + 1 :])
        shape = None if found["second"] is None else parse_shape(found["second"])
        return cls(found["path"], dtype=dtype_name(found["first"]), shape=shape)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            yield file
    except (InputError, MemoryError):
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # on a damaged file NumPy, zipfile, zlib and tokenize each raise their own kinds
        raise InputError(f"{path} is damaged, or is not what its name says: {str(error)[:200]}") from None


def read_archive(path: str, wanted: set[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays of an .npz file, by name: all, or those `wanted`."""
    with _opened(path) as file, zipfile.ZipFile(file) as archive:
        arrays = {}
        for name, member in _members(archive).items():
            if wanted is None or name in wanted:
                with archive.open(member) as stream:
                    arrays[name] = _read_npy(stream, member.file_size, f"{path}:{name}")
        return arrays


def archive_keys(path: str) -> list[str]:
    with _opened(path) as file, zipfile.ZipFile(file) as archive:
        return list(_members(archive))


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {each.filename[: -len(".npy")]: each for each in archive.infolist() if each.filename.endswith(".npy")}


def read_array(source: Source, name: str, expected: TensorSpec | None = None, dtype: str | None = None) -> np.ndarray:
    """The array for the tensor `name`. A raw file has what `source` states, else the `expected` spec or `dtype`."""
    path = source.path
    with _opened(path) as file:
        size = os.fstat(file.fileno()).st_size
        suffix = os.path.splitext(path)[1].lower()
        head = file.read(len(npy.MAGIC_PREFIX))
        file.seek(0)
        if suffix == ".npz" or (suffix == ".npy" and head.startswith(_ZIP_MAGIC)):
            keys = archive_keys(path)
            key = source.key or (keys[0] if len(keys) == 1 else name)
            if key not in keys:
                raise InputError(f"{path}: {unknown('array', key, keys)} (pick one as in {path}:KEY)")
            return read_archive(path, {key})[key]
        if suffix == ".npy" or head == npy.MAGIC_PREFIX:
            if source.dtype:
                raise InputError(f"{path} states its own dtype and shape; name it without them")
            return _read_npy(file, size, path)
        _require_raw(source, suffix, file.read(_SNIFFED_BYTES), expected)
        file.seek(0)
        spec = _raw_spec(source, size, expected, dtype)
        return np.fromfile(file, np.uint8, size).view(spec.dtype).reshape(spec.shape)


def _require_raw(source: Source, suffix: str, head: bytes, expected: TensorSpec | None) -> None:
    """Any bytes can be read as numbers, so a container or text would give a wrong array and no error."""
    advice = "save the array as .npy, .npz or a raw .bin"
    for kind, pattern in _CONTAINERS.items():
        if re.match(pattern, head, re.DOTALL):
            raise InputError(f"{source.path} is {kind}, not raw numbers; {advice}")
    is_described = source.shape is not None or expected is not None  # so its size must match exactly
    may_be_characters = source.shape is not None and source.dtype in ("int8", "uint8")
    if suffix in _TEXT_SUFFIXES or (_is_text(head) and not may_be_characters):
        raise InputError(f"{source.path} is text, not raw numbers; {advice}")
    if suffix not in _RAW_SUFFIXES and not is_described:
        raise InputError(
            f"{source.path} may not be raw numbers, to judge by its name; {advice}, "
            f"or if it is raw give its shape, as in {source.path}:float16:8x2048"
        )


def _is_text(head: bytes) -> bool:
    """A constant tensor can be printable bytes too, so text must also have a digit and something after a number."""
    text = codecs.getincrementaldecoder("utf-8-sig")(errors="replace").decode(head)
    printable = "\ufffd" not in text and "".join(text.split()).isprintable()
    return printable and re.search(r"[0-9.][\s,;\]]", text) is not None and not _is_constant(head)


def _is_constant(head: bytes) -> bool:
    """Whether it repeats one 16-bit number, such as 0x2C31, which spells "1,". Lines of one digit are still text."""
    return head[2:] == head[:-2] and b"\n" not in head


def _read_npy(file: IO[bytes], size: int, source: str) -> np.ndarray:
    version = npy.read_magic(file)
    shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(f"{source} holds pickled Python objects, which are never loaded; save an array of numbers")
    # NumPy saves bfloat16, which it does not know, as two anonymous bytes.
    is_bfloat16 = dtype == np.dtype("V2")
    if dtype.kind not in "biufc" and not is_bfloat16:
        raise InputError(f"{source} holds {dtype}, not numbers")
    needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
    if needed != present:  # known before anything is allocated
        raise InputError(f"{source} has {present:,} bytes of data, but its {dtype.name}{list(shape)} takes {needed:,}")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    if is_bfloat16:
        return array.view(TensorSpec((), "bfloat16").dtype)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _raw_spec(source: Source, size: int, expected: TensorSpec | None, dtype: str | None) -> TensorSpec:
    if expected is not None and source.shape is None:
        spec = expected if source.dtype in (None, "complex32") else TensorSpec(expected.shape, source.dtype)
    elif (dtype := source.dtype or (expected.dtype.name if expected else dtype)) is None:
        raise InputError(
            f"{source.path} is raw bytes, with no dtype or shape; give --dtype and --shape, "
            f"or name it as in {source.path}:float16:8x2048"
        )
    else:
        spec = TensorSpec(source.shape or (size // TensorSpec((), dtype).nbytes,), dtype)
    if spec.nbytes != size:
        raise InputError(
            f"{source.path} has {size:,} bytes, but {spec} takes {spec.nbytes:,}; "
            f"check dtype and shape, or give this file its own, as in {source.path}:{spec.dtype.name}:8x2048"
        )
    return spec


def write_arrays(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Write one array as .npy or as a raw .bin, or any number as .npz."""
    suffix = os.path.splitext(path)[1].lower()
    with replacing(path) as file:
        if suffix == ".npz":
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        npy.write_array(member, array, allow_pickle=False)
            return
        (array,) = arrays.values()
        if suffix == ".bin":
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        else:
            npy.write_array(file, array, allow_pickle=False)
