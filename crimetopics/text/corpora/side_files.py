"""The files that go with a corpus: its terms and its labels."""

from pathlib import Path

from crimetopics.text.corpora.corpus import MOST_TERMS
from crimetopics.text.corpora.files import TextFile


def find_vocab(corpus: TextFile) -> TextFile | None:
    """The file of terms beside a file of counts, by the names that UCI, LDA-C and gensim use."""
    name, stem = corpus.name, Path(corpus.name).stem
    names = [f"{name}.vocab", f"{stem}.vocab.txt", f"{stem}.vocab", f"vocab.{stem}.txt"]
    if name.startswith("docword."):
        names.insert(0, name.replace("docword", "vocab", 1))
    for candidate in (*names, "vocab.txt"):
        for path in (corpus.path.with_name(candidate + end) for end in ("", ".gz")):
            if path != corpus.path and path.is_file():
                return TextFile(path, corpus.encoding)
    return None


def read_terms(file: TextFile) -> tuple[str, ...]:
    """A term a line, in the order of their ids."""
    terms = _without_blank_end(file.lines(), 0)
    if not terms:
        raise file.error("the vocabulary is empty. Give --vocab a file with a term a line.")
    if len(terms) > MOST_TERMS:
        raise file.error(f"it has {len(terms):,} terms, and the limit is {MOST_TERMS:,}. Prune it.")
    seen: dict[str, int] = {}
    for line, term in enumerate(terms, 1):
        if not term:
            raise file.error("the term is blank. Name it, or remove the line if it is stray.", line)
        if seen.setdefault(term, line) != line:
            raise file.error(
                f"the term {term!r} is also on line {seen[term]:,}. Give each its own name.", line
            )
    return tuple(terms)


def read_labels(file: TextFile, documents: int) -> list[str]:
    """A label a line, one for each document."""
    labels = _without_blank_end(file.lines(), documents)
    if len(labels) != documents:
        raise file.error(
            f"it has {len(labels):,} labels for {documents:,} documents. Give --labels a file "
            "with a line for each document, empty ones included, and no header."
        )
    return labels


def _without_blank_end(lines: list[str], least: int) -> list[str]:
    values = [line.strip() for line in lines]
    while len(values) > least and not values[-1]:
        values.pop()
    return values
