"""Replace a file, or a set of files in a folder, whole or not at all, and one run at a time.

New files are made in a hidden `.writing-*` folder. The old ones then move to `.earlier-*`, and the
new ones take their places. Whoever next holds the folder undoes a swap that was cut short.
"""

import hashlib
import json
import os
import secrets
import shutil
import stat
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from crimetopics.errors import InputError, Notice, warn
from crimetopics.io.text import read_json
from crimetopics.warning_codes import Code

_OWNER_ONLY = 0o700

_READ_AND_WRITE = 0o666

MANIFEST = ".crimetopics-files"
SUMMARY, EXPORT_RECORD = "summary.json", "export.json"
SIMULATION = "simulation"
# Each is the last of its set to arrive and the first to leave, so it vouches for the rest.
RECORDS = (SUMMARY, EXPORT_RECORD)

_SQLITE, _SQLITE_HEADER = b"SQLite format 3\0", 100
_WAL, _WAL_HEADER = b"\x37\x7f\x06", 32

WRITING, EARLIER, SET_ASIDE = ".writing-", ".earlier-", "set-aside-"

_LOCK, _DRAFTS = ".crimetopics-lock", ".drafts"
# The journal of a swap, which changes its name when the last file has arrived.
_BEGUN, _DONE = ".swap-begun", ".swap-done"
_REMEDY = (
    "Close any program that has its files open, check that the disk has room, or choose another "
    "folder with --out."
)


class _Held(threading.local):
    def __init__(self) -> None:
        self.folders: set[Path] = set()


_held = _Held()


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder, and clear up after any that died there.

    A second run is refused, because by waiting it would go on to replace the first one's result.
    The holder may hold it again. A folder that this made is removed if it stays empty.
    """
    with ExitStack() as stack:
        with writing_to(folder):
            check_folder(folder)
            if (place := folder.resolve()) not in _held.folders:
                for new in reversed([one for one in (place, *place.parents) if not one.exists()]):
                    new.mkdir(exist_ok=True)
                    stack.callback(_remove_if_empty, new)
                try:
                    stack.enter_context(_locked(place / _LOCK, wait=False))
                except TimeoutError:
                    raise InputError(
                        f"another run is writing to {folder}. Wait for it to end, or choose "
                        "another folder with --out."
                    ) from None
                _held.folders.add(place)
                stack.callback(_held.folders.remove, place)
                clear_scratch(folder)
                for earlier in _left_aside(folder):
                    _settle(earlier)
        yield


def recover(folder: Path) -> None:
    """Clear up after a run that died in this folder, if one did and the folder is free."""
    with suppress(InputError, OSError):
        if _left_aside(folder) or any(folder.glob(WRITING + "*")):
            with holding(folder):
                pass


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that admits only its owner. Its parent is for the finished files."""
    scratch = folder / (WRITING + secrets.token_hex(4))
    with _locked(scratch.with_suffix(".lock"), wait=True):
        try:
            # Not mkdtemp, which on Windows retries almost for ever where it may not write.
            scratch.mkdir()
            (scratch / _DRAFTS).mkdir(_OWNER_ONLY)
            yield scratch / _DRAFTS
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def clear_scratch(folder: Path) -> None:
    """Delete what dead runs had half written. A live run's lock protects its own."""
    for name in {path.name.removesuffix(".lock") for path in folder.glob(WRITING + "*")}:
        with suppress(OSError), _locked(folder / f"{name}.lock", wait=False):
            shutil.rmtree(folder / name, ignore_errors=True)


@contextmanager
def replacing_file(path: Path, remedy: str = _REMEDY, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path to write, then move that file to `path` in one step.

    So `path` is never absent or partial, even after a kill or a power cut. What a killed process
    leaves is hidden. `remedy` ends the message of a failure.
    """
    with writing_to(path.parent, remedy):
        check_folder(path.parent)
        check_unlocked(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with drafting(path.parent) as drafts:
            yield drafts / path.name
            finish(drafts / path.name, drafts.parent / path.name, path, private=private)
            (drafts.parent / path.name).replace(path)


def check_unlocked(path: Path) -> None:
    """Raise OSError if a file is there that is read-only, or that a program has open."""
    if path.exists():
        path.open("r+b").close()


def swap(finished: Path, folder: Path, leaving: Sequence[str], arriving: Mapping[str, str]) -> None:
    """In a held folder, move files out and then move the `finished` ones in, in the order given.

    `arriving` has each new file's digest. Any of their names that is taken must be `leaving`.
    """
    with (finished / _BEGUN).open("w", encoding="utf-8") as journal:
        json.dump({"leaving": leaving, "arriving": arriving}, journal)
        journal.flush()
        os.fsync(journal.fileno())
    earlier = folder / (EARLIER + secrets.token_hex(4))
    earlier.mkdir()
    try:
        (finished / _BEGUN).replace(earlier / _BEGUN)
        for name in leaving:
            (folder / name).replace(earlier / name)
        for name in arriving:
            (finished / name).replace(folder / name)
        (earlier / _BEGUN).replace(earlier / _DONE)
    finally:
        _settle(earlier)


def finish(draft: Path, final: Path, replaced: Path, *, private: bool) -> None:
    """Put a draft at `final`, flushed to disk, and no more open than the file `replaced` is.

    Drafts lie in a folder of mode 0o700, which on Windows too admits only its owner. A file there
    keeps that access when it is moved. So a private one is moved out, and any other is copied,
    which gives it the usual permissions of its new folder.
    """
    earlier = replaced.stat() if replaced.exists() else None
    mode = _READ_AND_WRITE & (earlier.st_mode if earlier else _READ_AND_WRITE)
    if private:
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _narrow(draft, mode & _OWNER_ONLY)
        draft.replace(final)
        return
    with (
        draft.open("rb") as source,
        open(final, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as copy,
    ):
        if earlier:
            _keep_readers(replaced, final)
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())
    draft.unlink()


def _narrow(path: Path, allowed: int) -> None:
    # Memory sticks and some network shares have no modes, and refuse to set one.
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & allowed)


if sys.platform == "win32":
    import ctypes

    _ACCESS_LIST, _NOT_INHERITED, _LARGEST_DESCRIPTOR = 0x4, 0x1000, 2**17

    def _keep_readers(replaced: Path, new: Path) -> None:
        """Carry over an access list that someone has cut off from the folder's."""
        api = ctypes.WinDLL("advapi32", use_last_error=True)
        descriptor, needed = ctypes.create_string_buffer(_LARGEST_DESCRIPTOR), ctypes.c_ulong()
        found = api.GetFileSecurityW(
            str(replaced), _ACCESS_LIST, descriptor, len(descriptor), ctypes.byref(needed)
        )
        control = int.from_bytes(descriptor.raw[2:4], "little") if found else 0
        if control & _NOT_INHERITED and not api.SetFileSecurityW(
            str(new), _ACCESS_LIST, descriptor
        ):
            raise ctypes.WinError(ctypes.get_last_error())

else:

    def _keep_readers(replaced: Path, new: Path) -> None:
        """Keep the earlier file's group, or else give the new group only what everyone had."""
        earlier = replaced.stat()
        if earlier.st_gid != new.stat().st_gid:
            try:
                os.chown(new, -1, earlier.st_gid)
            except OSError:
                _narrow(new, ~stat.S_IRWXG | (earlier.st_mode & stat.S_IRWXO) << 3)


@dataclass(frozen=True)
class Written:
    """The `kind` of result that a file is part of, and its `digest` when it was written."""

    kind: str
    digest: str
    shareable: bool


def read_manifest(folder: Path) -> dict[str, Written]:
    """The listed files that are still there, by name. A damaged list vouches for nothing."""
    try:
        return {
            name: Written(one["kind"], one["digest"], one["shareable"])
            for name, one in read_json(folder / MANIFEST)["files"].items()
            if Path(name).name == name and (folder / name).is_file()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def is_result(path: Path) -> bool:
    """Whether a run wrote this file as a result, so that it is no data for the folder's reader."""
    listed = read_manifest(path.parent).get(path.name)
    return listed is not None and listed.kind != SIMULATION


def write_manifest(folder: Path, files: Mapping[str, Written]) -> None:
    """List these files."""
    listed = {name: asdict(one) for name, one in files.items()}
    (folder / MANIFEST).write_text(json.dumps({"files": listed}, indent=2) + "\n", "utf-8")


def digest_of(path: Path) -> str:
    """The SHA-256 of what a file holds. Merely opening a GeoPackage in a GIS does not change it."""
    with path.open("rb") as file:
        # QGIS switches the journal's mode on opening and closing, which rewrites the header alone.
        database = file.read(len(_SQLITE)) == _SQLITE
        file.seek(_SQLITE_HEADER if database else 0)
        digest = hashlib.file_digest(file, "sha256")
    if database:
        digest.update(_pending_edits(path))
    return digest.hexdigest()


def _pending_edits(database: Path) -> bytes:
    """The start of any edits that were saved to a database's log, and are not yet in its file."""
    log = database.with_name(database.name + "-wal")
    if not log.is_file():
        return b""
    with log.open("rb") as file:
        return file.read(_WAL_HEADER) if file.read(_WAL_HEADER).startswith(_WAL) else b""


@contextmanager
def writing_to(folder: Path, remedy: str = _REMEDY) -> Iterator[None]:
    """Turn a failure to write into advice."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if (
            error.filename
            and Path(error.filename).parent == folder
            and os.path.lexists(error.filename)
        ):
            cause = f"{Path(error.filename).name}: {cause}"
        raise InputError(f"cannot write to {folder} ({cause}). {remedy}") from error


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    """The system's own lock, which ends with its process however that dies."""
    from filelock import FileLock  # It loads asyncio, which a command that only reads is spared.

    # A colleague must be able to take over the empty file that a killed run leaves.
    with FileLock(path, mode=0o666, blocking=wait):
        try:
            yield
        finally:
            # While it is still held, or it could be the next run's. On Windows filelock removes it.
            with suppress(OSError):
                path.unlink()


def check_folder(folder: Path) -> None:
    """Raise OSError if something other than a folder is at this path, or above it."""
    nearest = next(filter(os.path.lexists, (folder, *folder.absolute().parents)), folder)
    if not nearest.is_dir():
        kind = "is a file, not a folder" if nearest.exists() else "leads nowhere"
        raise NotADirectoryError(f"{nearest} {kind}")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _left_aside(folder: Path) -> list[Path]:
    """The latest first."""
    found = [one for one in folder.glob(EARLIER + "*") if one.is_dir() and not one.is_symlink()]
    return sorted(found, key=lambda one: -one.stat().st_mtime)


def _settle(earlier: Path) -> None:
    """Drop the earlier files if the swap was done, or else put them back. It can be repeated."""
    if (earlier / _DONE).exists():
        with suppress(OSError):
            for path in sorted(earlier.iterdir(), key=lambda one: one.name == _DONE):
                path.unlink()
            earlier.rmdir()
        return
    try:
        if (earlier / _BEGUN).exists():
            _withdraw(earlier)
        _put_back(earlier)
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot write to {earlier.parent} ({cause}), nor put its earlier files back. They "
            f"are safe in {earlier}: move them out of it."
        ) from error


def _withdraw(earlier: Path) -> None:
    """Delete the new files that had arrived, unless someone has changed them since."""
    journal = read_json(earlier / _BEGUN)
    for name, digest in reversed(dict(journal["arriving"]).items()):
        path = earlier.parent / Path(name).name
        vacated = name not in journal["leaving"] or (earlier / name).exists()
        if vacated and path.is_file() and digest_of(path) == digest:
            path.unlink()


def _put_back(earlier: Path) -> None:
    """Where two files claim one name, the one that cannot have it is kept in a visible folder."""
    folder = earlier.parent
    spare = folder / (SET_ASIDE + earlier.name.removeprefix(EARLIER))
    names = sorted({one.name for one in earlier.iterdir()} - {_BEGUN}, key=RECORDS.__contains__)
    taken = {name for name in names if os.path.lexists(folder / name)}
    # With no journal to go by, the set that has its record here is the one that the swap ended on.
    restoring = not (earlier / _BEGUN).exists() and set(names) & set(RECORDS) - taken
    if taken:
        spare.mkdir(exist_ok=True)
    for name in names:
        if name in taken and restoring:
            (folder / name).replace(spare / name)
        superseded = not restoring and (name in taken or not taken.isdisjoint(RECORDS))
        (earlier / name).replace((spare if superseded else folder) / name)
    (earlier / _BEGUN).unlink(missing_ok=True)
    earlier.rmdir()
    if taken:
        message = (
            f"a run was killed in {folder}, and there were two versions of {min(taken)}. The spare "
            f"files are now in {spare}: delete it if you do not need them."
        )
        warn(Notice(Code.INTERRUPTED_RUN, message))
