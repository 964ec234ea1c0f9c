"""Read a corpus from any source."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from crimetopics.errors import InputError, Notice, warn, warning_lists
from crimetopics.io.lines import InputFile
from crimetopics.io.sources import PathLike
from crimetopics.options import with_keywords
from crimetopics.settings.text import CorpusSettings, PrevalenceSettings, VocabularySettings
from crimetopics.summaries.text import CorpusSummary
from crimetopics.terms.languages import check_language
from crimetopics.terms.words import normalise
from crimetopics.text.corpus import tables
from crimetopics.text.corpus.columns import (
    describe_documents,
    find_column,
    find_text_column,
)
from crimetopics.text.corpus.corpus import Corpus, Counts, Numbering, Vocabulary
from crimetopics.text.corpus.count_files import find_vocab, read_counts, read_labels, read_terms
from crimetopics.text.corpus.counting import (
    Request,
    choose_tokeniser,
    count_texts,
    defer_to_model,
    settle_terms,
)
from crimetopics.text.corpus.formats import (
    COUNT_FORMATS,
    build_decoder,
    check_format,
    recognise,
    warn_of_assumed_encoding,
)
from crimetopics.text.corpus.tables import numbers
from crimetopics.text.corpus.vocabulary import TermCounts, check_limit, default_limits
from crimetopics.warning_codes import Code

# What the summary says of whatever does not apply to a source.
_BLANK_SUMMARY: dict[str, Any] = {
    **dict.fromkeys(("input", "sha256", "format", "vocab", "text_column", "label_column")),
    **dict.fromkeys(("language", "min_df", "max_df")),
    **dict.fromkeys(("language_detected", "bigrams", "stem"), False),
    **dict.fromkeys(("phrases", "unseen_terms", "unseen_tokens"), 0),
}


@with_keywords()
def read_corpus(
    source: PathLike | pd.DataFrame | Iterable[str],
    *,
    reading: CorpusSettings,
    words: VocabularySettings,
    grouping: Annotated[PrevalenceSettings, ("by",)],
    vocabulary: Vocabulary | None = None,
) -> Corpus:
    """Read and count the documents of a folder, a file, a DataFrame or a list of strings.

    With a fitted model's `vocabulary`, documents are counted on its terms with its tokeniser.
    """
    decoder, kept = build_decoder(reading.encoding), reading.keep_columns
    if words.labels is not None and words.label_column is not None:
        raise InputError("both --labels and --label-column are given. Give one of them.")
    request = Request(
        reading.changed(keep_columns=(kept,) if isinstance(kept, str) else tuple(kept) or None),
        words.changed(
            language=None if words.language is None else check_language(words.language),
            min_df=check_limit("--min-df", words.min_df, zero=True),
            max_df=check_limit("--max-df", words.max_df, zero=False),
        ),
        decoder,
        vocabulary,
        summary={**_BLANK_SUMMARY, "stop_words": {"count": 0, "source": "none"}},
        warnings=[],
        by=grouping.by,
    )
    if vocabulary:
        request = defer_to_model(request, vocabulary)
    if isinstance(source, pd.DataFrame):
        return _from_table(tables.from_frame(source), request)
    if not isinstance(source, str | os.PathLike):
        return _from_table(tables.from_strings(source), request)

    path, kind = Path(source).expanduser(), reading.format and check_format(reading.format)
    request.summary["input"] = Path(os.path.abspath(path)).name  # noqa: PTH100 (Keeps links.)
    if kind in (None, "folder") and source and os.path.isdir(path):  # noqa: PTH112
        given = words.labels, words.stop_words, words.add_stop_words
        beside = [Path(one).resolve() for one in given if isinstance(one, str | Path)]
        return _from_table(tables.from_folder(path, decoder, beside, request.warnings), request)
    file = InputFile.from_path(path, decoder, "the corpus")
    if kind == "folder":
        raise file.error("this is a file, not a folder. Leave out --format.")
    kind = kind or recognise(file, bool(request.column_flags))
    if kind in COUNT_FORMATS:
        return _from_counts(file, kind, request)
    table = tables.from_file(file, kind, reading.text_column, request.warnings)
    return _from_table(table, request)


def _from_table(table: tables.DocumentTable, request: Request) -> Corpus:
    if not any(table.columns.values()):
        raise InputError(f"{table.label} holds no documents. Check that it is the right input.")
    if request.reading.vocab is not None:
        raise InputError(
            f"{table.label} is read as text ({table.format}), and --vocab is for files of counts. "
            "Leave it out, or give --format uci, ldac or mm."
        )
    id_column = "id" if table.format == "folder" else None
    if request.reading.id_column is not None:
        id_column = find_column(table, request.reading.id_column, "--id-column")
    label_column = None
    if request.words.label_column is not None:
        label_column = find_column(table, request.words.label_column, "--label-column")
    by = [find_column(table, name, "--by") for name in request.by]
    used = id_column, label_column, *by
    text_column = find_text_column(table, request.reading.text_column, used)
    texts = table.columns[text_column]
    documents = describe_documents(
        table, id_column, request.reading.keep_columns or (), request.warnings
    )
    labels = table.columns[label_column] if label_column else _labels_file(request, len(texts))

    request.summary.update(
        input=request.summary["input"] or table.format,
        sha256=table.sha256,
        format=table.format,
        text_column=None if table.format in ("folder", "lines", "list") else text_column,
        label_column=label_column,
    )
    least, most = default_limits(len(texts))
    least = least if request.words.min_df is None else request.words.min_df
    limited = request.words.changed(min_df=least, max_df=request.words.max_df or most)
    request = replace(request, words=limited)
    counted, tokeniser = count_texts(texts, request)
    corpus = _corpus(
        *settle_terms(table.label, counted, tokeniser, request), documents, labels, texts, request
    )
    return replace(corpus, groups=pd.DataFrame({name: table.columns[name] for name in by}))


def _from_counts(file: InputFile, kind: str, request: Request) -> Corpus:
    if flags := request.column_flags or request.given("bigrams"):
        raise file.error(
            f"a file of counts has neither columns nor word order. Leave out {flags}. "
            "Labels can come from a file, with --labels."
        )
    if request.words.stem:
        raise file.error("its terms are counted already. Leave out --stem, or give the texts.")
    request.summary.update(sha256=file.sha256(), format=kind)
    counted = _name_terms(file, kind, request)
    listed = counted.terms
    size = counted.counts.shape[0]
    if not size:
        raise file.error("it holds no documents. Check that it is the right input.")
    if request.given("language", "stop_words", "add_stop_words"):
        if not request.given("language", "stop_words"):
            request = replace(request, words=request.words.changed(stop_words="none"))
        tokeniser = choose_tokeniser((), request)
        plain = (normalise(term, tokeniser.language) for term in counted.terms)
        counted = counted.where(np.array([term not in tokeniser.stop_words for term in plain]))
    labels = _labels_file(request, size)
    counts, vocabulary = settle_terms(str(file.path), counted, None, request)
    if request.vocabulary is None:
        ids = {term: index for index, term in enumerate(listed)}
        numbering = Numbering(len(listed), tuple(ids[term] for term in vocabulary.terms))
        vocabulary = replace(vocabulary, numbering=numbering)
    return _corpus(counts, vocabulary, pd.DataFrame({"id": numbers(size)}), labels, None, request)


def _name_terms(file: InputFile, kind: str, request: Request) -> TermCounts:
    """A file's counts, with terms from its own vocabulary, else the model's, else numbers."""
    model, terms, origin = request.vocabulary, None, ""
    if request.reading.vocab is None:
        vocab = find_vocab(file)
    else:
        vocab = InputFile.from_path(request.reading.vocab, request.decoder, "--vocab")
    # A model whose terms are numbers may have lost some to pruning, so those go by name.
    if model and all(map(str.isdecimal, model.terms)) and request.reading.vocab is None:
        vocab = None
    elif vocab:
        terms, origin = read_terms(vocab), str(vocab.path)
        request.summary["vocab"] = {"name": vocab.path.name, "found": request.reading.vocab is None}
    elif model:
        return _numbered_as(model, file, kind, request)

    counts = read_counts(file, kind, len(terms) if terms else None)
    documents, size = counts.shape
    if terms is None:
        if counts.nnz and not model:
            message = (
                f"{file.path} has no vocabulary beside it, so terms are numbered from 1. "
                "Give --vocab a file with a term a line."
            )
            warn(Notice(Code.NO_VOCABULARY, message), request.warnings)
        return TermCounts(counts, tuple(numbers(size)))
    if size != len(terms):
        mismatch = f"its term ids run to {size:,}, and {origin} has {len(terms):,} terms"
        if size > len(terms):
            turned = " Documents must be the rows." * (documents == len(terms))
            raise file.error(
                f"{mismatch}. For ids beyond the vocabulary, give the right --vocab.{turned}"
            )
        message = f"{file.path}: {mismatch}. Check that they belong together."
        warn(Notice(Code.VOCABULARY_MISMATCH, message), request.warnings)
        counts = csr_array((counts.data, counts.indices, counts.indptr), (documents, len(terms)))
    return TermCounts(counts, terms)


def _numbered_as(model: Vocabulary, file: InputFile, kind: str, request: Request) -> TermCounts:
    """Counts without a vocabulary, whose ids are those of the counts that the model was fitted to.

    A header that promises exactly the model's number of terms means the model's own order.
    """
    counts = read_counts(file, kind, None)
    documents, size = counts.shape
    if kind != "ldac" and size == len(model.terms):
        return TermCounts(counts, model.terms)
    if model.numbering is None or size > model.numbering.listed:
        known = (
            "the model does not record how its terms were numbered"
            if model.numbering is None
            else f"its term ids run to {size:,}, beyond the vocabulary of "
            f"{model.numbering.listed:,} terms that the model was fitted with"
        )
        raise file.error(
            f"it has no vocabulary beside it, and {known}. Give --vocab the file that names its "
            "ids, with a term a line."
        )
    listed, ids = model.numbering
    # No term has a line break, so these stand for the pruned ones and match nothing.
    terms = [f"\n{index}" for index in range(listed)]
    for index, term in zip(ids, model.terms, strict=True):
        terms[index] = term
    message = (
        f"{file.path} has no vocabulary beside it, so its ids are taken as those of the counts "
        "that the model was fitted to. If they are not, give --vocab."
    )
    warn(Notice(Code.NO_VOCABULARY, message), request.warnings)
    wide = csr_array((counts.data, counts.indices, counts.indptr), (documents, listed))
    return TermCounts(wide, tuple(terms))


def _labels_file(request: Request, documents: int) -> list[str] | None:
    if request.words.labels is None:
        return None
    return read_labels(
        InputFile.from_path(request.words.labels, request.decoder, "--labels"), documents
    )


def _corpus(
    counts: Counts,
    vocabulary: Vocabulary,
    documents: pd.DataFrame,
    labels: list[str] | None,
    texts: list[str] | None,
    request: Request,
) -> Corpus:
    counts.sum_duplicates()
    warn_of_assumed_encoding(request.decoder, request.warnings)
    summary = request.summary | {
        "documents": len(documents),
        "empty_documents": int(np.count_nonzero(np.diff(counts.indptr) == 0)),
        "terms": len(vocabulary.terms),
        "tokens": int(counts.data.sum()),
        **warning_lists(request.warnings),
    }
    series = None
    if labels is not None:
        series = pd.Series(
            [label.strip() or None for label in labels], name="label", dtype="string"
        )
    return Corpus(counts, vocabulary, documents, series, texts, cast(CorpusSummary, summary))
