"""20 Newsgroups in Jason Rennie's "bydate" version, as text and as counts."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from data_scripts.downloads import Downloads, reading
from data_scripts.files import writing
from data_scripts.members import tarred_texts

HOME = "http://qwone.com/~jason/20Newsgroups"
_MEMBER = re.compile(r"20news-bydate-(?P<split>train|test)/(?P<id>(?P<label>[^/]+)/\d+)$")
_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t].*)*)", re.MULTILINE)


def build(downloads: Downloads, folder: Path) -> None:
    """Write the posts, training set first, and their counts."""
    path = downloads.fetch("20news-bydate.tar.gz", HOME)
    with reading(path):
        posts = [
            {"text": _subject_and_body(message)}
            | {field: found[field] for field in ("label", "split", "id")}
            for name, message in tarred_texts(path)
            if (found := _MEMBER.search(str(name)))
        ]
        if not posts:
            raise ValueError("it has no posts under 20news-bydate-train or 20news-bydate-test")
        posts.sort(key=lambda post: (post["split"] == "test", post["id"]))
        write_counts(posts, folder / "text")
    with writing(folder / "text" / "20newsgroups.jsonl.gz") as stream:
        stream.writelines(json.dumps(post) + "\n" for post in posts)


def _subject_and_body(message: str) -> str:
    # The other headers name the poster's site and often the group, which would give labels away.
    headers, _, body = message.partition("\n\n")
    found = _SUBJECT.search(headers)
    subject = re.sub(r"\n[ \t]+", " ", found[1]).strip() if found else ""
    return f"{subject}\n\n{body}"


def write_counts(posts: Sequence[dict[str, str]], folder: Path) -> None:
    """Write counts in UCI format, with terms and labels. Posts with no term left are dropped."""
    # Slow to import, and the other corpora do without it.
    from sklearn.feature_extraction import text  # type: ignore[import-untyped, unused-ignore]

    vectoriser = text.CountVectorizer(
        token_pattern="[a-z]{3,}", stop_words="english", min_df=5, max_df=0.1
    )
    counts = vectoriser.fit_transform(post["text"] for post in posts)
    kept = counts.getnnz(axis=1).nonzero()[0]
    entries = counts[kept].sorted_indices().tocoo()
    with writing(folder / "docword.20ng.txt.gz") as stream:
        stream.writelines(f"{size}\n" for size in (*entries.shape, entries.nnz))
        triples = zip(entries.row + 1, entries.col + 1, entries.data, strict=True)
        stream.writelines(f"{post} {term} {count}\n" for post, term, count in triples)
    with writing(folder / "vocab.20ng.txt") as stream:
        stream.writelines(f"{term}\n" for term in vectoriser.get_feature_names_out())
    with writing(folder / "labels.20ng.txt") as stream:
        stream.writelines(f"{posts[index]['label']}\n" for index in kept)
