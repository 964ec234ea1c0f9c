"""The format of a stored model: a zip of one JSON manifest and NumPy arrays, with no pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import (
    read_array,
    read_array_header_1_0,
    read_array_header_2_0,
    read_magic,
    write_array,
)
from scipy import sparse

from crimetopics.errors import InputError
from crimetopics.io.text import TOO_DEEP, is_too_deep

MODEL_FILE = "model.crimetopics"

Stored = dict[str, Any]

_FORMAT, _VERSION, _MANIFEST = "crimetopics-model", 3, "manifest.json"
# Draws are noise, which takes long to compress and hardly shrinks.
_MOST_FLOATS_COMPRESSED = 1_000_000
# What we write shrinks at most about 230 times, as zeros do. A small model may shrink any amount.
_MOST_COMPRESSION, _SMALL = 300, 2**24
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class _OtherFileError(InputError):
    """The file is whole, but is not for this reader."""


def write_archive(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Write plain JSON values, among which may be arrays and CSR matrices.

    The same content always gives the same bytes. The caller makes the writing atomic.
    """
    head = {"format": _FORMAT, "format_version": _VERSION, "written_by": version("crimetopics")}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def packed(value: object) -> object:
            if isinstance(value, sparse.csr_array):
                return {"$csr": [value.data, value.indices, value.indptr], "shape": value.shape}
            if isinstance(value, np.bool_ | np.integer):
                return value.item()
            if isinstance(value, np.floating):
                return float(value)
            if not isinstance(value, np.ndarray):
                raise TypeError(f"a {type(value).__name__} cannot be stored")
            name = f"{len(archive.filelist)}.npy"
            noise = value.dtype.kind == "f" and value.size > _MOST_FLOATS_COMPRESSED
            with archive.open(
                zipfile.ZipInfo(name) if noise else name, "w", force_zip64=True
            ) as file:
                write_array(file, value, allow_pickle=False)
            return {"$array": name}

        manifest = json.dumps({**head, "kind": kind, **content}, default=packed, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest, zipfile.ZIP_DEFLATED)


@contextmanager
def reading_archive(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the content of a model's file, or of the one in a run's folder.

    Content that the caller then fails to make sense of is reported as damage too.
    """
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.exists():
        raise InputError(f"the model {path} does not exist. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive, path.stat().st_size)
            _check_head(path, json.loads(manifest), kind)
            unread = set(archive.namelist())
            content = json.loads(manifest, object_hook=partial(_unpacked, archive, unread))
        yield content
    except _OtherFileError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a crimetopics model ({error}). Restore it, or fit again."
        ) from error


def _read_manifest(archive: zipfile.ZipFile, size: int) -> bytes:
    """Refuse members that would unpack to more than a model of this size can."""
    members = archive.infolist()
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is packed in another way")
    if sum(member.file_size for member in members) > max(_SMALL, _MOST_COMPRESSION * size):
        raise ValueError(f"it unpacks to more than the limit of {_MOST_COMPRESSION} times its size")
    with archive.open(_MANIFEST) as file:
        # Without a size, zipfile would inflate everything before cutting it to what is declared.
        manifest = file.read(archive.getinfo(_MANIFEST).file_size)
    if is_too_deep(manifest):
        raise ValueError(TOO_DEEP)
    return manifest


def _read_array(archive: zipfile.ZipFile, name: str) -> object:
    with archive.open(name) as file:
        header = read_array_header_1_0 if read_magic(file) == (1, 0) else read_array_header_2_0
        shape, _, dtype = header(file)
        if math.prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise ValueError(f"{name} promises {math.prod(shape):,} values, more than it holds")
        file.seek(0)
        array = read_array(file, allow_pickle=False)
        if file.read(1):  # A member's checksum is tested at its end.
            raise ValueError(f"{name} holds more than it promises")
    return array


def _unpacked(archive: zipfile.ZipFile, unread: set[str], value: dict[str, Any]) -> object:
    if value.keys() == {"$array"}:
        unread.remove(value["$array"])  # No array is written once for two uses.
        return _read_array(archive, value["$array"])
    if value.keys() == {"$csr", "shape"}:
        matrix = sparse.csr_array(tuple(value["$csr"]), shape=tuple(value["shape"]))
        matrix.check_format()
        return matrix
    return value


def _check_head(path: Path, manifest: dict[str, Any], kind: str) -> None:
    if manifest["format"] != _FORMAT:
        raise ValueError("its manifest is another program's")
    if manifest["format_version"] > _VERSION:
        raise _OtherFileError(
            f"{path} was written by crimetopics {manifest['written_by']}, in a newer format than "
            f"this version ({version('crimetopics')}) reads. Upgrade crimetopics."
        )
    if manifest["kind"] != kind:
        raise _OtherFileError(f"{path} is a {manifest['kind']} model. Give a {kind} model.")
