"""Write a file whole or not at all."""

import gzip
import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def say(message: str) -> None:
    """Report progress or a warning."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
    print(path, flush=True)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """Yield a UTF-8 stream that replaces `path`, compressed if the name ends in `.gz`."""
    with replacing(path) as scratch:
        # Without a time stamp, the same downloads give the same bytes.
        raw = (
            gzip.GzipFile(scratch, "wb", compresslevel=6, mtime=0)
            if path.suffix == ".gz"
            else scratch.open("wb")
        )
        with io.TextIOWrapper(raw, encoding="utf-8", newline="") as stream:
            yield stream
