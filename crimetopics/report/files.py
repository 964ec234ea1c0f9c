"""What the folders of all results share."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from crimetopics.errors import InputError
from crimetopics.storage.atomic import check_writable, replacing

_SUMMARY = "summary.json"


class Folder(NamedTuple):
    """The files of one `kind` of result, besides summary.json. Some runs lack the `optional`."""

    kind: str
    files: Sequence[str]
    optional: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """Every file. The summary is last, so its presence vouches for the rest."""
        return [*self.files, *self.optional, _SUMMARY]

    def check(self, folder: Path) -> None:
        """Refuse a folder that cannot be written, or that holds another kind of result."""
        check_writable(folder, self.names)
        earlier = self.kind
        with suppress(OSError, ValueError, KeyError, TypeError):
            earlier = json.loads((folder / _SUMMARY).read_text("utf-8"))["kind"]
        if earlier != self.kind:
            raise InputError(
                f"{folder} holds a {earlier}, whose {_SUMMARY} would be lost. "
                "Choose another folder with --out."
            )

    @contextmanager
    def writing(self, folder: Path, summary: dict[str, Any]) -> Iterator[Path]:
        """Yield a scratch folder for the files. They then replace any earlier set whole."""
        self.check(folder)
        with replacing(folder, self.names, self.optional) as scratch:
            yield scratch
            text = json.dumps(summary, indent=2, allow_nan=False)
            (scratch / _SUMMARY).write_text(text + "\n", "utf-8")
