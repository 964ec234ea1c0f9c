"""Find files in archives, whatever folder the publisher has wrapped them in."""

import tarfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from zipfile import ZipFile


def read_one(archive: ZipFile, pattern: str) -> bytes:
    """The one member whose file name matches a wildcard, in either case."""
    found = [
        name
        for name in archive.namelist()
        if fnmatchcase(PurePosixPath(name).name.lower(), pattern.lower())
    ]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} files named {pattern}, not one")
    return archive.read(found[0])


def tarred_texts(path: Path) -> Iterator[tuple[PurePosixPath, str]]:
    """The name and text of each file in a tar archive. Latin-1 accepts every byte."""
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                yield PurePosixPath(member.name), stream.read().decode("latin-1")
