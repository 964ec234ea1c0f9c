"""Who may read a file that a run writes.

Files are drafted in a folder of mode 0o700, which on Windows too admits only its owner. A file
there keeps that access when it is moved. So a private one is moved out, and any other is copied,
which gives it the usual permissions of its new folder.
"""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o700

_READ_AND_WRITE = 0o666


def finish(draft: Path, final: Path, replaced: Path, *, private: bool) -> None:
    """Put a draft at `final`, flushed to disk, and no more open than the file `replaced` is."""
    earlier = replaced.stat() if replaced.exists() else None
    mode = _READ_AND_WRITE & (earlier.st_mode if earlier else _READ_AND_WRITE)
    if private:
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        _narrow(draft, mode & OWNER_ONLY)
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
