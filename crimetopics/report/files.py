"""What the folders of all results share."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from crimetopics.errors import InputError
from crimetopics.report.unlisted import recognised
from crimetopics.storage.archive import MODEL_FILE
from crimetopics.storage.atomic import holding
from crimetopics.storage.documents import LimitError, read_json
from crimetopics.storage.manifest import SUMMARY, read_manifest
from crimetopics.storage.output import Output, paths_in

# The one holds incidents' places or every term of a corpus, and the other quotes documents.
_PRIVATE = (MODEL_FILE, "topic_intrusion.csv")


class Folder(NamedTuple):
    """The files of one `kind` of result, besides summary.json. Some runs lack the `optional`."""

    kind: str
    files: Sequence[str]
    optional: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """Every file. The summary is last, so its presence vouches for the rest."""
        return [*self.files, *self.optional, SUMMARY]

    def check(
        self,
        folder: Path,
        data: object,
        *other_inputs: object,
        without: Collection[str] = (),
        shareable: bool = False,
    ) -> None:
        """Refuse a folder in which a run could not be saved. Hold it first, and until the end.

        `data` names the incidents or documents, and `other_inputs` are any settings that may name
        files. The run is sure to be `without` some of the optional files.
        """
        output = self._output(folder, paths_in(data, *other_inputs), shareable)
        unwritten = {*without, *_PRIVATE} if shareable else without
        leaving = output.check(name for name in self.names if name not in unwritten)
        if shareable:
            output.check_shareable(leaving, paths_in(data))

    @contextmanager
    def writing(
        self,
        folder: Path,
        summary: dict[str, Any],
        data: object = None,
        *other_inputs: object,
        private: Collection[str] = (),
    ) -> Iterator[Path]:
        """Yield a scratch folder for the files. They then replace any earlier set whole.

        The inputs are as for `check`. A model is always its owner's alone, and so are any further
        files that are `private`.
        """
        with holding(folder):
            shareable = bool(summary.get("shareable"))
            self.check(folder, data, *other_inputs, without=self.optional, shareable=shareable)
            output = self._output(folder, paths_in(data, *other_inputs), shareable)
            with output.replacing(
                self.names, optional=self.optional, private={*private, *_PRIVATE}
            ) as scratch:
                yield scratch
                text = json.dumps(summary, indent=2, allow_nan=False)
                (scratch / SUMMARY).write_text(text + "\n", "utf-8")

    def written(self, folder: Path) -> list[str]:
        """The files that the last run wrote."""
        listed = read_manifest(folder)
        return [name for name in self.names if name in listed and listed[name].kind == self.kind]

    def _output(self, folder: Path, inputs: list[Path], shareable: bool) -> Output:
        earlier = _summary_in(folder)
        if earlier and earlier["kind"] != self.kind:
            raise InputError(
                f"{folder} holds a {earlier['kind']}, whose {SUMMARY} would be lost. "
                "Choose another folder with --out."
            )
        unlisted = partial(self._unlisted, folder, earlier)
        return Output(folder, self.kind, unlisted, inputs, shareable)

    def _unlisted(self, folder: Path, summary: dict[str, Any]) -> dict[str, bool]:
        if not summary:
            return {}
        # Users can make these two themselves, from Python, with the same marks.
        unwritten = {MODEL_FILE: summary.get("shareable"), "topics.png": not summary.get("topics")}
        names = [name for name in (*self.files, *self.optional) if not unwritten.get(name)]
        return recognised(folder / SUMMARY, names)


def _summary_in(folder: Path) -> dict[str, Any]:
    """The folder's summary, or nothing if it has none that a run wrote."""
    try:
        found = read_json(folder / SUMMARY)
    except LimitError as error:
        raise InputError(
            f"{folder / SUMMARY} is not a run's summary: {error}. Move it, or choose another "
            "folder with --out."
        ) from error
    except (OSError, ValueError):
        return {}
    return found if type(found) is dict and {"kind", "version", "warnings"} <= set(found) else {}
