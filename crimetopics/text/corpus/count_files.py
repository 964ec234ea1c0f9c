"""Read the formats that hold counts: UCI bag-of-words, Matrix Market and LDA-C."""

import io
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import scipy.io
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from crimetopics.io.lines import InputFile
from crimetopics.text.corpus.corpus import MOST_TERMS, Counts

# PubMed, the largest UCI corpus, has 8.2 million documents, 141,043 terms and 730 million tokens.
_MOST_DOCUMENTS = 20_000_000
_MOST_TOKENS = 2_000_000_000

_BLOCK_LINES = 2**15
_AGAIN = "Download or export the file again."
_LDAC_LINE = re.compile(r"\s*\d{1,10}(?:\s+[^\s:]+:[^\s:]+)*+\s*")


def find_vocab(corpus: InputFile) -> InputFile | None:
    """The file of terms beside a file of counts, by the names that UCI, LDA-C and gensim use."""
    name, stem = corpus.name, Path(corpus.name).stem
    names = [f"{name}.vocab", f"{stem}.vocab.txt", f"{stem}.vocab", f"vocab.{stem}.txt"]
    if name.startswith("docword."):
        names.insert(0, name.replace("docword", "vocab", 1))
    for candidate in (*names, "vocab.txt"):
        for path in (corpus.path.with_name(candidate + end) for end in ("", ".gz")):
            if path != corpus.path and path.is_file():
                return InputFile(path, str(path), corpus.decoder)
    return None


def read_terms(file: InputFile) -> tuple[str, ...]:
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


def read_labels(file: InputFile, documents: int) -> list[str]:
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


def read_counts(file: InputFile, kind: str, listed: int | None) -> Counts:
    """The counts in a file whose vocabulary, if it is known, has `listed` terms."""
    if kind == "ldac":
        counts = _read_ldac(file, file.stream(), listed)
    else:
        counts = (_read_uci if kind == "uci" else _read_matrix_market)(file, file.stream())
    counts.sum_duplicates()
    counts.eliminate_zeros()
    if (tokens := int(counts.data.sum())) > _MOST_TOKENS:
        raise file.error(
            f"it holds {tokens:,} tokens, and the limit is {_MOST_TOKENS:,}. "
            "Use part of the corpus."
        )
    return counts


def _read_uci(file: InputFile, stream: Iterator[str]) -> Counts:
    return _read_entries(file, stream, *_read_header(file, stream, 0))


def _read_matrix_market(file: InputFile, stream: Iterator[str]) -> Counts:
    banner = next(filter(str.strip, stream), "").lower().split()
    if banner[:2] != ["%%matrixmarket", "matrix"] or len(banner) != 5 or "complex" in banner:
        raise file.error(
            'expected a banner such as "%%MatrixMarket matrix coordinate integer general". '
            "Add it, or give another --format.",
            1,
        )
    sizes, line = _read_header(file, stream, 1, 2 if "array" in banner else 3)
    if "coordinate" in banner and "general" in banner and "pattern" not in banner:
        return _read_entries(file, stream, sizes, line)

    # Only the rare layouts go to scipy, which trusts the header and cuts fractions off integers.
    if "general" not in banner and sizes[0] != sizes[1]:
        raise file.error(f"a {banner[4]} matrix must be square. Mend the banner or the header.")
    body = "".join(stream)
    if (sizes[2] if len(sizes) == 3 else sizes[0] * sizes[1]) > 2 * len(body) + 1:
        raise file.error(f"it is truncated: the header promises more entries. {_AGAIN}")
    text = f"%%MatrixMarket {' '.join(banner[1:])}\n{' '.join(map(str, sizes))}\n{body}\n"
    try:
        read = scipy.io.mmread(
            io.BytesIO(text.replace("integer", "real", 1).encode()), spmatrix=False
        )
    except (ValueError, OverflowError) as error:
        raise file.error(f"it is not valid Matrix Market ({error}). {_AGAIN}") from error
    matrix = csr_array(read)
    if fault := _count_fault(np.asarray(matrix.data, float)):
        raise file.error(fault[1])
    return matrix.astype(np.int64)


def _read_header(
    file: InputFile, stream: Iterator[str], line: int, wanted: int = 3
) -> tuple[list[int], int]:
    """The numbers of documents, terms and entries, and the line on which they end."""
    words: list[str] = []
    while len(words) < wanted and (text := next(stream, "")):
        line += 1
        words += text.partition("%")[0].split()
    if len(words) != wanted or not all(word.isdecimal() and len(word) < 99 for word in words):
        raise file.error(
            "expected a header with the numbers of documents, terms and entries. "
            "Check that the file is whole, or give another --format.",
            line,
        )
    sizes = [int(word) for word in words]
    limits = {"documents": _MOST_DOCUMENTS, "terms": MOST_TERMS, "entries": _MOST_TOKENS}
    for size, (name, most) in zip(sizes, limits.items(), strict=False):
        if size > most:
            raise file.error(
                f"the header promises {size:,} {name}, and the limit is {most:,}. "
                "Mend the header, or use part of the corpus."
            )
    # Each empty document takes memory, though it takes no room in the file.
    if wanted == 3 and sizes[0] > 1_000_000 + 10 * sizes[2]:
        raise file.error(
            f"the header promises {sizes[0]:,} documents for only {sizes[2]:,} entries. Mend it."
        )
    return sizes, line


def _read_entries(file: InputFile, stream: Iterator[str], sizes: list[int], line: int) -> Counts:
    """Lines of document, term and count, read in blocks so that memory follows the entries."""
    blocks = [np.empty((0, 3), np.int32)]
    while lines := list(islice(stream, _BLOCK_LINES)):
        block = _parse_entries(lines)
        if block is None or _entry_fault(block, sizes):
            raise next(_line_faults(file, lines, line + 1, sizes))
        blocks.append(block.astype(np.int32))
        line += len(lines)
    entries = np.concatenate(blocks)
    blocks.clear()
    if len(entries) != sizes[2]:
        cause = "it is truncated" if len(entries) < sizes[2] else "it does not match its header"
        raise file.error(
            f"{cause}: the header promises {sizes[2]:,} entries and {len(entries):,} follow. "
            + _AGAIN
        )
    entries[:, :2] -= 1
    places = (entries[:, 0], entries[:, 1])
    return coo_array((entries[:, 2].astype(np.int64), places), shape=(sizes[0], sizes[1])).tocsr()


def _parse_entries(lines: list[str]) -> NDArray[np.float64] | None:
    try:
        # A first row of our own fixes the width, and spares loadtxt an empty block.
        return np.loadtxt(["1 1 1", *lines], comments="%", ndmin=2)[1:]
    except ValueError:
        return None


def _line_faults(
    file: InputFile, lines: list[str], first: int, sizes: list[int]
) -> Iterator[Exception]:
    for number, text in enumerate(lines, first):
        entry = _parse_entries([text])
        if entry is None:
            yield file.error(
                f"expected a document, a term and a count, not {text.strip()[:60]!r}. "
                f"The file is truncated or damaged. {_AGAIN}",
                number,
            )
        elif fault := _entry_fault(entry, sizes):
            yield file.error(fault, number)


def _entry_fault(entries: NDArray[np.float64], sizes: list[int]) -> str | None:
    for ids, name, size in zip(entries.T, ("document", "term"), sizes, strict=False):
        if (wrong := ids[_outside(ids, 1, size)]).size:
            return (
                f"{name} id {wrong[0]:.15g} is not among the header's {size:,} {name}s, "
                "which are numbered from 1. Mend the id or the header."
            )
    fault = _count_fault(entries[:, 2])
    return fault[1] if fault else None


def _outside(values: NDArray[np.float64], least: int, most: int) -> NDArray[np.bool_]:
    """Which values are not whole numbers from `least` to `most`."""
    return ~((values >= least) & (values <= most) & np.equal(values, np.floor(values)))


def _count_fault(counts: NDArray[np.float64]) -> tuple[int, str] | None:
    """The position of the first value that is no count, and what is wrong with it."""
    wrong = np.flatnonzero(_outside(counts, 0, _MOST_TOKENS))
    if not wrong.size:
        return None
    value = counts[wrong[0]]
    cause = "negative" if value < 0 else "too large" if value > _MOST_TOKENS else "not whole"
    return int(wrong[0]), (
        f"the count {value:.15g} is {cause}. "
        "Give how often each term occurs, not weights such as TF-IDF."
    )


def _read_ldac(file: InputFile, stream: Iterator[str], listed: int | None) -> Counts:
    """A document a line: its number of terms, then `id:count` for each, with ids from 0."""
    numbers, ends, lines = array("d"), [0], []
    for line, text in enumerate(stream, 1):
        if not text.strip():
            continue
        try:
            if not _LDAC_LINE.fullmatch(text):
                raise ValueError(text)
            length, *pairs = map(float, text.replace(":", " ").split())
        except ValueError:
            raise file.error(
                'expected a number of terms and then pairs, as in "2 0:1 7:3". If the file is '
                "truncated, download it again. If it is not LDA-C, give another --format.",
                line,
            ) from None
        if len(pairs) != 2 * length:
            raise file.error(
                f"the line promises {int(length):,} terms and holds {len(pairs) // 2:,}, "
                f"so it is truncated or damaged. {_AGAIN}",
                line,
            )
        numbers.extend(pairs)
        ends.append(len(numbers) // 2)
        lines.append(line)

    ids, counts = np.array(numbers).reshape(-1, 2).T
    fault = _count_fault(counts)
    most = listed or MOST_TERMS
    if (wrong := np.flatnonzero(_outside(ids, 0, most - 1))).size:
        beyond = f"term id {ids[wrong[0]]:.15g} is beyond the vocabulary, whose ids run from 0 to"
        fault = int(wrong[0]), f"{beyond} {most - 1:,}. Mend it, or give the right --vocab."
    if fault:
        raise file.error(fault[1], lines[int(np.searchsorted(ends, fault[0], "right")) - 1])
    shape = (len(lines), listed or int(ids.max(initial=-1)) + 1)
    starts = np.array(ends, np.int32)
    return csr_array((counts.astype(np.int64), ids.astype(np.int32), starts), shape=shape)
