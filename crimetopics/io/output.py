"""A run replaces only files that an earlier run wrote, and that nobody has changed since."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from crimetopics.errors import InputError, some
from crimetopics.io.atomic import (
    EARLIER,
    MANIFEST,
    RECORDS,
    SET_ASIDE,
    WRITING,
    Written,
    check_folder,
    check_unlocked,
    clear_scratch,
    digest_of,
    drafting,
    finish,
    holding,
    read_manifest,
    replacing_file,
    swap,
    write_manifest,
    writing_to,
)
from crimetopics.io.text import read_json

# Other programs make these beside our files, and would apply the old ones to the new file.
_COMPANIONS = {
    ".gpkg": (".gpkg-wal", ".gpkg-shm", ".gpkg-journal"),
    ".shp": (".qix", ".sbn", ".sbx"),
}
_NEVER_SHARED = (
    "*.crimetopics",
    "incidents.*",
    "topic_intrusion.csv",
    *(start + "*" for start in (WRITING, EARLIER, SET_ASIDE)),
)
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{26}0\.npy", re.DOTALL)
_UNCLOSED_RECORD = re.compile(rb'\{\s*"kind"(?!.*\}\s*\Z)', re.DOTALL)
_LARGEST_RECORD = 2**25
_ELSEWHERE = "or choose another folder with --out."


@dataclass(frozen=True)
class Output:
    """The files of one `kind` of result in a folder.

    `unlisted` stands in for `earlier` in a folder whose manifest lists no file of this kind. The
    run reads the paths `inputs`, which it never replaces.
    """

    folder: Path
    kind: str
    unlisted: Callable[[], Mapping[str, bool]]
    inputs: Collection[Path] = ()
    shareable: bool = False

    def earlier(self) -> dict[str, bool]:
        """The earlier result's files, and whether each is still as it was written."""
        listed = {
            name: one.digest
            for name, one in read_manifest(self.folder).items()
            if one.kind == self.kind
        }
        if not listed:
            found = self.unlisted().items()
            return {name: same for name, same in found if _is_plain_file(self.folder / name)}
        return {name: _is_intact(self.folder / name, digest) for name, digest in listed.items()}

    def check(self, names: Iterable[str], staying: Collection[str] = ()) -> list[str]:
        """Refuse to write these files if any would be lost. Give the earlier ones, which leave.

        Those that are `staying` are not touched.
        """
        with writing_to(self.folder):
            earlier = {name: same for name, same in self.earlier().items() if name not in staying}
            present = [name for name in names if os.path.lexists(self.folder / name)]
            for name in *present, *earlier:
                if self.is_input(name):
                    raise InputError(
                        f"this run would replace {self.folder / name}, which is one of its inputs. "
                        f"Read a copy of it, {_ELSEWHERE}"
                    )
            if foreign := [name for name in present if name not in earlier]:
                raise self._refusal(foreign, f"no earlier {self.kind} is known to have written")
            if changed := [name for name, same in earlier.items() if not same]:
                raise self._refusal(changed, f"someone has changed since the earlier {self.kind}")
            for name in earlier:
                check_unlocked(self.folder / name)
        return list(earlier)

    def check_shareable(self, leaving: Collection[str], sources: Iterable[Path] = ()) -> None:
        """Refuse a folder that would still hold something private, such as the run's `sources`."""
        inside = (path for path in sources if path.resolve().is_relative_to(self.folder.resolve()))
        found = [*inside] or [
            path
            for path in _private_files(self.folder)
            if path.parent != self.folder or path.name not in leaving
        ]
        if found:
            raise InputError(
                f"{self.folder} is to be shared, but holds {some([str(one) for one in found])}, "
                f"which may be private. Move {_it(found)} out, {_ELSEWHERE}"
            )

    def is_input(self, name: str) -> bool:
        """Whether the run reads this file, under whatever name or link."""
        return any(_is_same_file(self.folder / name, path) for path in self.inputs)

    @contextmanager
    def replacing(
        self,
        names: Sequence[str],
        *,
        optional: Collection[str] = (),
        private: Collection[str] = (),
        staying: Collection[str] = (),
    ) -> Iterator[Path]:
        """Yield a scratch folder to write `names` in. They then replace the earlier result whole.

        The `optional` ones need not be written, and the `private` ones are their owner's alone. The
        last name leaves first and arrives last, so while it is present the set is whole.
        """
        with holding(self.folder), writing_to(self.folder):
            leaving = self.check([name for name in names if name not in optional], staying)
            if self.shareable:
                self.check_shareable(leaving)
            with drafting(self.folder) as drafts:
                yield drafts
                new = [name for name in names if name not in optional or (drafts / name).exists()]
                # Again, because someone may have saved a file there in the meantime.
                leaving = self.check(new, staying)
                digests = {name: digest_of(drafts / name) for name in new}
                write_manifest(drafts, self._listing(digests, leaving, staying))
                arriving = {MANIFEST: digest_of(drafts / MANIFEST)} | digests
                for name in arriving:
                    old = self.folder / name
                    finish(drafts / name, drafts.parent / name, old, private=name in private)
                leaving.sort(key=lambda name: name != names[-1])
                leaving += [*_companions([*leaving, *new]), MANIFEST]
                there = [name for name in leaving if (self.folder / name).is_file()]
                swap(drafts.parent, self.folder, there, arriving)

    def _listing(
        self, digests: dict[str, str], leaving: Collection[str], staying: Collection[str]
    ) -> dict[str, Written]:
        kept = {
            name: one for name, one in read_manifest(self.folder).items() if name not in leaving
        }
        # An unlisted file that has been changed is entered with a digest that nothing matches.
        adopted = {
            name: Written(self.kind, digest_of(self.folder / name) if same else "", False)
            for name, same in (self.earlier() if set(staying) - set(kept) else {}).items()
            if name in staying
        }
        new = {name: Written(self.kind, digest, self.shareable) for name, digest in digests.items()}
        return adopted | kept | new

    def _refusal(self, names: Sequence[str], cause: str) -> InputError:
        return InputError(
            f"this run would replace {some([str(self.folder / name) for name in names])}, which "
            f"{cause}. Move or rename {_it(names)}, {_ELSEWHERE}"
        )


def paths_in(*given: object) -> list[Path]:
    """The paths among these settings, which may be lists and may have wildcards."""
    paths: list[Path] = []
    for one in given:
        if isinstance(one, list | tuple | set):
            paths += paths_in(*one)
        elif isinstance(one, str | os.PathLike):
            text = os.path.expanduser(one)  # noqa: PTH111 (Path's raises on an unknown user.)
            # As in ZIP/MEMBER and FILE#LAYER:COLUMN. A Windows drive is no file.
            starts = (text[: mark.start()] for mark in re.finditer("[/#:]", text))
            found = [text] if os.path.lexists(text) else list(filter(os.path.isfile, starts))
            paths += map(Path, found[-1:] or glob.glob(text, recursive=True))  # noqa: PTH207
    return paths


def check_model_path(path: Path) -> None:
    """Refuse a path that holds something other than a stored model."""
    with writing_to(path.parent):
        check_folder(path.parent)
        free = not os.path.lexists(path) or (
            path.is_file() and (not path.stat().st_size or is_model(path))
        )
    if not free:
        raise InputError(
            f"saving would replace {path}, which is not a crimetopics model. Move it, or save "
            "somewhere else."
        )


def is_model(path: Path) -> bool:
    """Whether this is a file of `write_archive`, even one that has been cut short."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("manifest.json") as manifest:
            return b'"crimetopics-model"' in manifest.read(100)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        with path.open("rb") as file:
            return bool(_FIRST_MEMBER.match(file.read(100)))
    except (KeyError, RuntimeError):
        return False


@contextmanager
def replacing_model(path: Path) -> Iterator[Path]:
    """`replacing_file` for a stored model, which is private, and replaces nothing but a model."""
    check_model_path(path)
    clear_scratch(path.parent)
    with replacing_file(path, private=True) as draft:
        yield draft


def _private_files(folder: Path) -> Iterator[Path]:
    """Results that were not made to be shared, in this folder and in those within it."""
    for place, folders, files in os.walk(folder):
        listed = read_manifest(Path(place))
        for name in sorted([*files, *folders]):
            path = Path(place, name)
            if name in listed:
                private = not listed[name].shareable
            else:
                private = any(fnmatch(name, one) for one in _NEVER_SHARED) or _is_record(path)
            if private:
                yield path


def _is_record(path: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return path.name in RECORDS and {"kind", "warnings"} <= set(read_json(path))
    return False


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_intact(path: Path, digest: str) -> bool:
    """Or else so damaged that nothing in it could be lost."""
    return _is_plain_file(path) and (digest_of(path) == digest or _is_cut_short(path))


def _is_cut_short(path: Path) -> bool:
    size = path.stat().st_size
    if path.name in RECORDS and 0 < size < _LARGEST_RECORD:
        return bool(_UNCLOSED_RECORD.match(path.read_bytes()))
    return not size


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


def _companions(names: Iterable[str]) -> list[str]:
    paths = map(Path, dict.fromkeys(names))
    return [path.stem + ending for path in paths for ending in _COMPANIONS.get(path.suffix, ())]


def _it(several: Sequence[object]) -> str:
    return "it" if len(several) == 1 else "them"
