"""Read a corpus from any source."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from crimetopics.errors import InputError, Notice, warn, warning_lists
from crimetopics.io.lines import InputFile
from crimetopics.io.sources import PathLike
from crimetopics.io.text import Decoder
from crimetopics.options import with_keywords
from crimetopics.settings.text import CorpusSettings, PrevalenceSettings, VocabularySettings
from crimetopics.summaries.text import CorpusSummary
from crimetopics.terms.languages import check_language, detect_language
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.words import JOINER, normalise
from crimetopics.text.corpus import tables
from crimetopics.text.corpus.columns import (
    describe_documents,
    find_column,
    find_text_column,
)
from crimetopics.text.corpus.corpus import Corpus, Counts, Numbering, Vocabulary
from crimetopics.text.corpus.count_files import find_vocab, read_counts, read_labels, read_terms
from crimetopics.text.corpus.formats import (
    COUNT_FORMATS,
    build_decoder,
    check_format,
    recognise,
    warn_of_assumed_encoding,
)
from crimetopics.text.corpus.stop_words import added_stop_words, chosen_stop_words
from crimetopics.text.corpus.tables import numbers
from crimetopics.text.corpus.vocabulary import TermCounts, check_limit, default_limits, in_documents
from crimetopics.warning_codes import Code

# What the summary says of whatever does not apply to a source.
_BLANK_SUMMARY: dict[str, Any] = {
    **dict.fromkeys(("input", "sha256", "format", "vocab", "text_column", "label_column")),
    **dict.fromkeys(("language", "min_df", "max_df")),
    **dict.fromkeys(("language_detected", "bigrams", "stem"), False),
    **dict.fromkeys(("phrases", "unseen_terms", "unseen_tokens"), 0),
}


@dataclass(frozen=True)
class _Request:
    """The user's settings, and the summary that reading fills in."""

    reading: CorpusSettings
    words: VocabularySettings
    decoder: Decoder
    vocabulary: Vocabulary | None
    summary: dict[str, Any]
    warnings: list[Notice]
    by: Sequence[str]

    def given(self, *names: str) -> str:
        """The flags of those settings that the user gave."""
        values = dict(self.reading) | dict(self.words) | {"by": self.by or None}
        values["no_phrases"] = not self.words.phrases
        chosen = (name for name in names if values[name] is not None and values[name] is not False)
        return ", ".join("--" + name.replace("_", "-") for name in chosen)

    @property
    def column_flags(self) -> str:
        return self.given("text_column", "label_column", "id_column", "keep_columns", "by")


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
    request = _Request(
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
        request = _defer_to_model(request, vocabulary)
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


def _defer_to_model(request: _Request, vocabulary: Vocabulary) -> _Request:
    """Drop the settings that a fitted model has already settled."""
    settled = ["min_df", "max_df", "bigrams", "no_phrases", "stem"]
    if vocabulary.tokeniser:
        settled += ["language", "stop_words", "add_stop_words"]
    if flags := request.given(*settled):
        message = f"{flags} ignored: documents are read as the model's own were."
        warn(Notice(Code.IGNORED_OPTIONS, message), request.warnings)
    kept = {name: value for name, value in request.words if name not in (*settled, "phrases")}
    return replace(request, words=VocabularySettings(**kept))


def _from_table(table: tables.DocumentTable, request: _Request) -> Corpus:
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
    counted, tokeniser = _count_texts(texts, request)
    corpus = _corpus(
        *_settle_terms(table.label, counted, tokeniser, request), documents, labels, texts, request
    )
    return replace(corpus, groups=pd.DataFrame({name: table.columns[name] for name in by}))


def _count_texts(texts: Sequence[str], request: _Request) -> tuple[TermCounts, Tokeniser]:
    tokeniser, words = _tokeniser(texts, request), request.words
    if request.vocabulary:
        tokens = tokeniser.split(texts)
    else:
        least = math.ceil(in_documents(words.min_df, len(texts)))
        phrases = words.phrases and not words.bigrams
        tokeniser, tokens = tokeniser.fit(texts, least, phrases=phrases, stem=words.stem)
    request.summary.update(
        bigrams=tokeniser.bigrams,
        phrases=len({phrase for found in tokeniser.phrases for phrase in found}),
        stem=bool(tokeniser.forms),
    )
    return TermCounts(*tokens.counts()), tokeniser


def _from_counts(file: InputFile, kind: str, request: _Request) -> Corpus:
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
        tokeniser = _tokeniser((), request)
        plain = (normalise(term, tokeniser.language) for term in counted.terms)
        counted = counted.where(np.array([term not in tokeniser.stop_words for term in plain]))
    labels = _labels_file(request, size)
    counts, vocabulary = _settle_terms(str(file.path), counted, None, request)
    if request.vocabulary is None:
        ids = {term: index for index, term in enumerate(listed)}
        numbering = Numbering(len(listed), tuple(ids[term] for term in vocabulary.terms))
        vocabulary = replace(vocabulary, numbering=numbering)
    return _corpus(counts, vocabulary, pd.DataFrame({"id": numbers(size)}), labels, None, request)


def _name_terms(file: InputFile, kind: str, request: _Request) -> TermCounts:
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


def _numbered_as(model: Vocabulary, file: InputFile, kind: str, request: _Request) -> TermCounts:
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


def _labels_file(request: _Request, documents: int) -> list[str] | None:
    if request.words.labels is None:
        return None
    return read_labels(
        InputFile.from_path(request.words.labels, request.decoder, "--labels"), documents
    )


def _tokeniser(texts: Sequence[str], request: _Request) -> Tokeniser:
    model, words, detected = request.vocabulary, request.words, None
    if model and model.tokeniser:
        tokeniser, origin = model.tokeniser, "model"
    else:
        detected = None if words.language else detect_language(texts)
        language = words.language or detected or "en"
        stop_words, origin = Tokeniser.for_language(language).stop_words, "function words"
        if words.stop_words is not None:
            stop_words, origin = chosen_stop_words(words.stop_words, language, request.decoder)
        if words.add_stop_words is not None:
            stop_words |= added_stop_words(words.add_stop_words, language, request.decoder)
        if model:
            # Its terms came as counts, so none of them is joined to a negation.
            tokeniser = Tokeniser(language, stop_words.difference(model.columns()))
        else:
            tokeniser = replace(Tokeniser.for_language(language, stop_words), bigrams=words.bigrams)
    request.summary.update(
        language=tokeniser.language,
        language_detected=detected is not None,
        stop_words={"count": len(tokeniser.stop_words), "source": origin},
    )
    return tokeniser


def _settle_terms(
    label: str, counted: TermCounts, tokeniser: Tokeniser | None, request: _Request
) -> tuple[Counts, Vocabulary]:
    """Move the counts on to a model's terms, or else prune them."""
    if model := request.vocabulary:
        own = model.tokeniser or Tokeniser()
        # Most pairs of known words are new, which says nothing of how foreign a text is.
        moved = counted.onto(
            model, lambda term: term in own.stop_words or (own.bigrams and JOINER in term)
        )
        request.summary.update(unseen_terms=moved.unseen_terms, unseen_tokens=moved.unseen_tokens)
        if not moved.counts.nnz:
            message = (
                f"{label} holds none of the model's terms, so every document is empty. "
                "Check that it is the right input, in the model's language."
            )
            warn(Notice(Code.NO_KNOWN_TERMS, message), request.warnings)
        return moved.counts, model

    if not counted.counts.nnz:
        cause = "no words but stop words, numbers and single letters" if tokeniser else "no counts"
        remedy = "Check --text-column, or give --stop-words none" if tokeniser else "Check the file"
        raise InputError(f"{label}: the vocabulary is empty, since it holds {cause}. {remedy}.")
    least, most = request.words.min_df, request.words.max_df
    kept = counted.pruned(least, most)
    if not kept.counts.nnz:
        raise InputError(
            f"{label}: the vocabulary is empty. None of its {len(counted.terms):,} terms is within "
            f"--min-df {least or 1} and --max-df {most or 1.0} of its "
            f"{counted.counts.shape[0]:,} documents. Lower --min-df, or raise --max-df."
        )
    request.summary.update(min_df=least, max_df=most)
    return kept.counts, Vocabulary(kept.terms, tokeniser)


def _corpus(
    counts: Counts,
    vocabulary: Vocabulary,
    documents: pd.DataFrame,
    labels: list[str] | None,
    texts: list[str] | None,
    request: _Request,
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
