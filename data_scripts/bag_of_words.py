"""The UCI Machine Learning Repository's Bag of Words corpora, which are used as published."""

import gzip
import shutil
from pathlib import Path

from data_scripts.downloads import Downloads, reading
from data_scripts.files import replacing

HOME = "https://archive.ics.uci.edu/ml/machine-learning-databases/bag-of-words"


def build(name: str, downloads: Downloads, folder: Path) -> None:
    """Copy a corpus's counts and vocabulary, once they are seen to agree."""
    counts = downloads.fetch(f"docword.{name}.txt.gz", HOME)
    with reading(counts), gzip.open(counts, "rt", encoding="ascii") as stream:
        _documents, terms, _entries = (int(stream.readline()) for _ in range(3))

    def check_vocabulary(path: Path) -> None:
        lines = len(path.read_bytes().rstrip().splitlines())
        if lines != terms:
            raise ValueError(f"it has {lines:,} lines, but {counts.name} has {terms:,} terms")

    vocabulary = downloads.fetch(f"vocab.{name}.txt", HOME, check=check_vocabulary)
    # One that was saved into the cache by hand has not been checked.
    with reading(vocabulary):
        check_vocabulary(vocabulary)
    for path in counts, vocabulary:
        with replacing(folder / "text" / path.name) as scratch:
            shutil.copyfile(path, scratch)
