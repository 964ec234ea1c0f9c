"""The format of a stored model: a zip of one JSON manifest and NumPy arrays, with no pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray

from crimetopics.errors import InputError

MODEL_FILE = "model.crimetopics"

_FORMAT, _VERSION, _MANIFEST = "crimetopics-model", 1, "manifest.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, MemoryError)


def write_archive(
    path: Path, kind: str, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write a model of this `kind`. The same model always gives the same bytes."""
    manifest = {"format": _FORMAT, "format_version": _VERSION, "kind": kind}
    manifest |= {"written_by": version("crimetopics"), **settings}

    def member(name: str) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)
        info.compress_type = zipfile.ZIP_DEFLATED
        return info

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(member(f"{name}.npy"), "w", force_zip64=True) as file:
                write_array(file, array, allow_pickle=False)


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The manifest and arrays of a model's file, or of the one in a run's folder."""
    path = path / MODEL_FILE if path.is_dir() else path
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            _check_manifest(path, manifest, kind)
            arrays = {}
            for name in archive.namelist():
                if name.endswith(".npy"):
                    with archive.open(name) as file:
                        arrays[name.removesuffix(".npy")] = read_array(file, allow_pickle=False)
                        file.read()  # A member's checksum is tested at its end.
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"the model {path} does not exist. Check the path.") from error
    except (*_DAMAGE, OSError, RuntimeError) as error:
        raise damaged(path, error) from error
    return manifest, arrays


def damaged(path: Path, cause: object) -> InputError:
    """The error for a file that is not what it should be."""
    return InputError(
        f"{path} is damaged, or is not a crimetopics model ({cause}). Restore it, or fit again."
    )


def _check_manifest(path: Path, manifest: dict[str, Any], kind: str) -> None:
    if manifest["format"] != _FORMAT:
        raise damaged(path, "its manifest is another program's")
    if manifest["format_version"] > _VERSION:
        raise InputError(
            f"{path} was written by crimetopics {manifest['written_by']}, in a newer format than "
            f"this version ({version('crimetopics')}) reads. Upgrade crimetopics."
        )
    if manifest["kind"] != kind:
        raise InputError(f"{path} is a {manifest['kind']} model. Give a {kind} model.")
