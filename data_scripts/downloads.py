"""Fetch the publishers' files into a cache, and explain those that cannot be used."""

import csv
import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from crimetopics import InputError
from data_scripts.files import replacing, say

_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60
_DAMAGE = (
    EOFError,
    ValueError,
    csv.Error,
    gzip.BadGzipFile,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def check_archive(path: Path) -> None:
    """Raise unless a zip or gzip file has its ending.

    A server may answer with a web page, or hang up without having promised a length.
    """
    if path.suffix == ".zip":
        zipfile.ZipFile(path).close()
        return
    with gzip.open(path) as stream:
        while stream.read(_CHUNK_BYTES):
            pass


@dataclass(frozen=True)
class Downloads:
    """A cache of files under their published names. A `mirror` stands in for every publisher."""

    folder: Path
    mirror: str | None = None

    def fetch(self, name: str, *homes: str, check: Callable[[Path], None] = check_archive) -> Path:
        """The cached file, taken if need be from the first of the folder URLs that has it."""
        path = self.folder / name
        if path.is_file():
            return path
        failures = []
        for home in (self.mirror,) if self.mirror else homes:
            url = f"{home.rstrip('/')}/{name}"
            say(f"downloading {url}")
            try:
                with replacing(path) as scratch:
                    _copy(url, scratch)
                    check(scratch)
            except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
                failures.append(f"{url} ({getattr(error, 'reason', error)})")
            except _DAMAGE as error:
                failures.append(f"{url} (incomplete, or not the expected file: {error})")
            else:
                return path
        raise InputError(
            f"cannot download {' or '.join(failures)}. Run the command again, or find the file "
            f"on the publisher's site and save it as {path}."
        )


def _copy(url: str, target: Path) -> None:
    request = Request(url, headers={"User-Agent": "crimetopics-data-scripts"})
    try:
        response = urlopen(request, timeout=_TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        raise URLError(f"HTTP {error.code} {error.reason}") from error
    with response, target.open("wb") as stream:
        promised = int(response.headers.get("Content-Length", 0))
        shutil.copyfileobj(response, stream, _CHUNK_BYTES)
        # http.client treats an early end as the end of the file when it is read in chunks.
        if stream.tell() < promised:
            raise URLError(f"cut short at {stream.tell():,} of {promised:,} bytes")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame a cached file for damage, or for a ValueError about its layout, in the block."""
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"cannot use {path} ({error}). Delete it and run the command again. If that does "
            "not help, the publisher has changed its layout."
        ) from error
