"""The format of a stored model: a zip of one JSON manifest and NumPy arrays, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array, write_array
from scipy import sparse

from crimetopics.errors import InputError

MODEL_FILE = "model.crimetopics"

Stored = dict[str, Any]

_FORMAT, _VERSION, _MANIFEST = "crimetopics-model", 2, "manifest.json"
# Draws are noise, which takes long to compress and hardly shrinks.
_MOST_FLOATS_COMPRESSED = 1_000_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class _OtherFileError(InputError):
    """The file is whole, but is not for this reader."""


def fields_of(value: Any) -> Stored:
    """Like `asdict`, without its copies."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def write_archive(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Write plain JSON values, among which may be arrays and CSR matrices.

    The same content always gives the same bytes. The caller makes the writing atomic.
    """
    head = {"format": _FORMAT, "format_version": _VERSION, "written_by": version("crimetopics")}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def packed(value: object) -> object:
            if isinstance(value, sparse.csr_array):
                return {"$csr": [value.data, value.indices, value.indptr], "shape": value.shape}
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
            manifest = archive.read(_MANIFEST)
            _check_head(path, json.loads(manifest), kind)
            content = json.loads(manifest, object_hook=lambda value: _unpacked(archive, value))
        yield content
    except _OtherFileError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a crimetopics model ({error}). Restore it, or fit again."
        ) from error


def _unpacked(archive: zipfile.ZipFile, value: dict[str, Any]) -> object:
    if value.keys() == {"$array"}:
        with archive.open(value["$array"]) as file:
            array = read_array(file, allow_pickle=False)
            file.read()  # A member's checksum is tested at its end.
        return array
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
