"""Pang and Lee's scale data: film reviews by four critics, with their ratings."""

import json
from collections.abc import Iterator
from pathlib import Path

from data_scripts.downloads import Downloads, reading
from data_scripts.files import writing
from data_scripts.members import tarred_texts

HOME = "https://www.cs.cornell.edu/people/pabo/movie-review-data"
# Each critic has one file of each kind, with a line for each review.
_KINDS = ("subj", "label.3class", "label.4class", "rating", "id")


def build(downloads: Downloads, folder: Path) -> None:
    """Write the reviews, critic by critic."""
    path = downloads.fetch("scale_data.tar.gz", HOME)
    with reading(path):
        files = {name.name: text for name, text in tarred_texts(path)}
        authors = sorted(name.removeprefix("subj.") for name in files if name.startswith("subj."))
        if not authors:
            raise ValueError("it has no subj.AUTHOR files")
        reviews = [review for author in authors for review in _reviews(author, files)]
    with writing(folder / "text" / "movies.jsonl.gz") as stream:
        stream.writelines(json.dumps(review) + "\n" for review in reviews)


def _reviews(author: str, files: dict[str, str]) -> Iterator[dict[str, object]]:
    names = [f"{kind}.{author}" for kind in _KINDS]
    if absent := [name for name in names if name not in files]:
        raise ValueError(f"it lacks {', '.join(absent)}")
    # splitlines would also break a review at a form feed or at Latin-1's byte 0x85.
    columns = [files[name].rstrip("\n").split("\n") for name in names]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"the files of {author} differ in length")
    for text, label, label4, rating, number in zip(*columns, strict=True):
        yield {
            "text": text.strip(),
            "label": int(label),
            "label4": int(label4),
            "rating": float(rating),
            "author": author.replace("+", " "),
            "id": number.strip(),
        }
