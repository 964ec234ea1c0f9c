"""Make small archives in the publishers' layouts, and run a script against them."""

import gzip
import io
import tarfile
from pathlib import Path
from zipfile import ZipFile


def write_zip(path: Path, members: dict[str, str | bytes]) -> None:
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_tar(path: Path, members: dict[str, str]) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode("latin-1")))


def lines(path: Path) -> list[str]:
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()


def build(script, mirror: Path, *more: str) -> int:
    """Fill the folder `data` inside `mirror` from the files beside it."""
    return script.main([str(mirror / "data"), "--mirror", mirror.as_uri(), *more])
