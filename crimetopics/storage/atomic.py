"""Replace a file, or a set of files in a folder, whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crimetopics.errors import InputError

# SQLite would apply an old database's journals to the new one, so they leave with their file.
_JOURNALS = ("-wal", "-shm", "-journal")
_REMEDY = (
    "Close any program that has its files open, check that the disk has room, or choose another "
    "folder with --out."
)


def check_writable(folder: Path, names: Sequence[str]) -> None:
    """Refuse a folder in which these files could not be written. Leave nothing behind."""
    with _explained(folder):
        _probe(folder, names)


@contextmanager
def replacing(folder: Path, names: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder to write `names` in, then move them into `folder`.

    An `optional` name that is not written leaves with the earlier set. Other files are left alone.
    The last name leaves first and arrives last, so while it is present the set is whole, even if
    the process is killed between two moves.
    """
    check_writable(folder, names)
    with _explained(folder), _scratch(folder) as scratch:
        yield scratch
        arriving = [name for name in names if name not in optional or (scratch / name).exists()]
        _swap(scratch, folder, names, arriving)


@contextmanager
def replacing_file(path: Path, remedy: str = _REMEDY) -> Iterator[Path]:
    """Yield a scratch path to write, then move that file to `path` in one step.

    So `path` is never absent or partial, even after a kill or a power cut. What a killed process
    leaves is hidden. `remedy` ends the message of a failure.
    """
    with _explained(path.parent, remedy):
        _probe(path.parent, [path.name])
        with _scratch(path.parent) as scratch:
            yield scratch / path.name
            with (scratch / path.name).open("r+b") as written:
                os.fsync(written.fileno())
            (scratch / path.name).replace(path)


def _probe(folder: Path, names: Sequence[str]) -> None:
    nearest = next(filter(os.path.lexists, (folder, *folder.absolute().parents)), folder)
    if not nearest.is_dir():
        kind = "is a file, not a folder" if nearest.exists() else "leads nowhere"
        raise NotADirectoryError(f"{nearest} {kind}")
    Path(tempfile.mkdtemp(dir=nearest)).rmdir()
    for name in names:
        if (folder / name).exists():
            (folder / name).open("r+b").close()


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".writing-", dir=folder))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap(scratch: Path, folder: Path, names: Sequence[str], arriving: Sequence[str]) -> None:
    # Apart from the scratch folder, so that it survives if the way back fails too.
    earlier = Path(tempfile.mkdtemp(prefix=".earlier-", dir=folder))
    old = [name + suffix for name in reversed(names) for suffix in ("", *_JOURNALS)]
    moves = [(folder / name, earlier / name) for name in old if (folder / name).exists()]
    moves += [(scratch / name, folder / name) for name in arriving]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        _undo(begun, earlier)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def _undo(moves: list[tuple[Path, Path]], earlier: Path) -> None:
    try:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
    except OSError as error:
        raise InputError(
            f"cannot write to {earlier.parent} ({error.strerror or error}), nor put its earlier "
            f"files back. They are safe in {earlier}: move them out of it."
        ) from error
    earlier.rmdir()


@contextmanager
def _explained(folder: Path, remedy: str = _REMEDY) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if (
            error.filename
            and Path(error.filename).parent == folder
            and Path(error.filename).exists()
        ):
            cause = f"{Path(error.filename).name}: {cause}"
        raise InputError(f"cannot write to {folder} ({cause}). {remedy}") from error
