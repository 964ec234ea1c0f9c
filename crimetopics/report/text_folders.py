"""Write the folders of the text commands."""

# mypy: extra-checks=False

import csv
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import Notice, read_notices, shareable_notices, warn, warning_lists
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.csv import escape_formula, write_csv
from crimetopics.report.folders import ResultFolder
from crimetopics.report.html.text import SEARCHED, Typical, topics_page
from crimetopics.summaries.shared import LEAST_SHOWN, only
from crimetopics.summaries.text import TextSummary
from crimetopics.terms.words import JOINER
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.corpus.tables import numbers
from crimetopics.text.groups import Groups
from crimetopics.text.intrusion import topic_intrusion, word_intrusion
from crimetopics.text.measures.topics import npmi, top_term_ids
from crimetopics.text.prevalence import Prevalence, measure
from crimetopics.text.topic_model import TopicModel, fitted_and_counts
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from crimetopics.text.evaluation.evaluate import Evaluation

_BLOCK = 2000
_REPORT = "report.html"
_SHEETS = [f"{kind}_intrusion{part}.csv" for kind in ("word", "topic") for part in ("", "_key")]
FIT = ResultFolder(
    "text fit",
    [_REPORT, "topics.csv", "stability.csv", "documents.csv"],
    [MODEL_FILE, "prevalence.csv", "empirical_terms.csv", *_SHEETS],
)
INFERENCE = ResultFolder("text inference", [_REPORT, "documents.csv"], ["prevalence.csv"])
EVALUATION = ResultFolder(
    "text evaluation",
    [_REPORT, "scores.csv"],
    ["tests.csv", "samples.csv", "alignment.csv", "curves.png"],
)

_TERMS_LISTED, _TERMS_SUMMARISED, _TERMS_NAMING, _COHERENT = 20, 10, 3, 10
# What a shareable summary has, of its own keys and of the corpus's. Any other is withheld.
_SHARED = (
    *("kind", "version", "seed", "settings", "topics", "empirical_share", "background_share"),
    *("documents_without_topics", "entropy", "entropy_drift", "topic_counts", "prevalence"),
    "weights",
)
_SHARED_OF_CORPUS = (
    *("format", "text_column", "language", "language_detected", "min_df", "max_df"),
    *("documents", "terms", "tokens"),
)


def write_fit(
    model: TopicModel,
    corpus: Corpus,
    folder: Path,
    *,
    intrusion: bool,
    shareable: bool = False,
    stability: Floats | None = None,
    groups: Sequence[Groups] = (),
) -> TextSummary:
    """Write a model with its own corpus's proportions, and return the summary.

    A `shareable` folder has no document's text or id, no rare term or small group, and no model,
    which has every term.
    """
    shown, left_out = np.ones(corpus.counts.shape[1], bool), list[Notice]()
    prevalence = measure(*fitted_and_counts(model, corpus), groups)
    if shareable:
        shown = _shareable_terms(corpus)
        corpus = _without_text(corpus, left_out, intrusion=intrusion)
        prevalence = [one.shareable() for one in prevalence]
    names = set(compress(corpus.vocabulary.terms, shown))
    terms, empirical = (
        table.loc[[term in names for term in table["term"]]]
        for table in (model.topic_table(SEARCHED), model.empirical_terms())
    )
    notices = [*read_notices(model.summary_), *left_out]
    summary = _summary(FIT, model, corpus, terms, prevalence, notices)
    coherence = npmi(top_term_ids(model.components_, _COHERENT), corpus.counts)
    for index, row in enumerate(summary["topics"]):
        row["stability"] = None if stability is None else float(stability[index])
        row["npmi"] = float(coherence[index])
    summary["shareable"] = shareable
    if shareable:
        summary = _shareable_summary(summary)

    with FIT.writing(folder, summary, private=_quoting(corpus)) as scratch:
        write_csv(terms.groupby("topic").head(_TERMS_LISTED), scratch / "topics.csv")
        overview = pd.DataFrame(summary["topics"])[["topic", "name", "share", "stability", "npmi"]]
        write_csv(overview, scratch / "stability.csv")
        typical = _write_documents(model, corpus, scratch)
        _write_prevalence(prevalence, scratch)
        if not shareable:
            model.save(scratch / MODEL_FILE)
        if len(empirical):
            write_csv(empirical, scratch / "empirical_terms.csv")
        if intrusion and shown.any():
            _write_sheets(model, corpus, shown, scratch)
        report = topics_page(
            summary, terms, typical, prevalence, quoting=corpus, empirical=empirical
        )
        (scratch / _REPORT).write_text(report, "utf-8")
    return summary


def write_inference(
    model: TopicModel, corpus: Corpus, folder: Path, *, groups: Sequence[Groups] = ()
) -> TextSummary:
    """Write new documents' proportions, and return the summary."""
    terms = model.topic_table(SEARCHED)
    prevalence = measure(*fitted_and_counts(model, corpus), groups)
    summary = _summary(INFERENCE, model, corpus, terms, prevalence, [])
    with INFERENCE.writing(folder, summary, private=_quoting(corpus)) as scratch:
        typical = _write_documents(model, corpus, scratch)
        _write_prevalence(prevalence, scratch)
        (scratch / _REPORT).write_text(topics_page(summary, terms, typical, prevalence), "utf-8")
    return summary


def write_evaluation(evaluation: "Evaluation", folder: Path) -> None:
    """Write the report, the tables that have rows, and the curves if there was a sampler."""
    # A fit draws nothing, and is spared matplotlib's memory.
    from crimetopics.report.html.text_evaluation import evaluation_page
    from crimetopics.report.plots.style import draw
    from crimetopics.report.plots.text import CURVES_SIZE

    with EVALUATION.writing(folder, evaluation.summary) as scratch:
        for name in "scores", "tests", "samples", "alignment":
            if len(table := getattr(evaluation, name)):
                write_csv(table, scratch / f"{name}.csv")
        if len(evaluation.samples):
            draw(scratch / "curves.png", CURVES_SIZE, evaluation.plot)
        (scratch / _REPORT).write_text(evaluation_page(evaluation), "utf-8")


def _quoting(corpus: Corpus) -> list[str]:
    """The files that are the owner's alone, since kept columns may hold the documents' text."""
    return ["documents.csv"] * (len(corpus.documents.columns) > 1)


def _shareable_terms(corpus: Corpus) -> Bools:
    """A rare term may be someone's name or address, and a full name says more than its parts."""
    from crimetopics.descriptions.phrases import ordinary_words  # It brings in the GIS libraries.

    counts, terms, texts = corpus.counts, corpus.vocabulary.terms, corpus.texts or ()
    if (tokeniser := corpus.vocabulary.tokeniser) and tokeniser.forms:
        # The form that is shown may be rarer than its stem.
        counts = replace(tokeniser, forms=()).split(texts).counts_of(terms)
    # An export repeats a narrative for each of its victims or offences, so copies count once.
    digests = np.asarray(corpus.counts @ np.random.default_rng(0).integers(2**32, size=len(terms)))
    _, distinct = np.unique(digests, return_index=True)
    shown: Bools = np.asarray((counts[distinct] > 0).sum(axis=0)) >= LEAST_SHOWN
    if phrases := [column for column, term in enumerate(terms) if JOINER in term]:
        shown[phrases] &= ordinary_words([terms[column] for column in phrases], texts)
    return shown


def _without_text(corpus: Corpus, notices: list[Notice], *, intrusion: bool) -> Corpus:
    """The corpus less its texts, its kept columns and its ids, any of which may name a person."""
    documents = corpus.documents[["id"]].assign(id=numbers(len(corpus.documents)))
    if kept := list(corpus.documents.columns[1:]):
        message = f"--shareable leaves the kept columns out: {', '.join(kept)}."
        warn(Notice(Code.LEFT_OUT_FOR_SHARING, message, "the kept columns are left out."), notices)
    if (documents["id"] != corpus.documents["id"].astype(str)).any():
        message = (
            "the documents are numbered from 1, in their order, since an id may name a person."
        )
        warn(Notice.public(Code.LEFT_OUT_FOR_SHARING, message), notices)
    if intrusion and corpus.texts is not None:
        message = "the topic-intrusion sheet is left out, since it quotes documents."
        warn(Notice.public(Code.LEFT_OUT_FOR_SHARING, message), notices)
    return replace(corpus, documents=documents, texts=None)


def _shareable_summary(summary: TextSummary) -> TextSummary:
    """Without the names and digests of files, or small counts."""
    corpus, empty = summary["corpus"], summary["corpus"]["empty_documents"]
    return {
        **only(summary, _SHARED),
        "shareable": True,
        "corpus": {
            **only(corpus, _SHARED_OF_CORPUS),
            "input": "Documents",
            "empty_documents": None if empty and empty < LEAST_SHOWN else empty,
        },
        **warning_lists(shareable_notices(read_notices(summary))),
    }


def _summary(
    kind: ResultFolder,
    model: TopicModel,
    corpus: Corpus,
    terms: pd.DataFrame,
    prevalence: Sequence[Prevalence],
    notices: list[Notice],
) -> TextSummary:
    first = terms.groupby("topic").head(_TERMS_SUMMARISED).groupby("topic")["term"].agg(list)
    seeded = dict(enumerate(model.seeds_, 1))
    warnings = warning_lists([*read_notices(corpus.summary), *notices])
    return {
        "kind": kind.kind,
        "version": version("crimetopics"),
        **model.summary_,
        "corpus": corpus.summary,
        "topics": [
            {
                "topic": number,
                "name": seeded.get(number) or _name(first.get(number, [])) or f"Topic {number}",
                "seeded": number in seeded,
                "share": float(share),
                "terms": first.get(number, []),
            }
            for number, share in enumerate(model.topic_shares_, 1)
        ],
        "prevalence": [one.summary() for one in prevalence],
        **warnings,
    }


def _name(terms: list[str]) -> str:
    """A topic's first terms, less any that is part of another, like "bike" of "bike rack"."""
    phrases = [f" {term.replace(JOINER, ' ')} " for term in terms[: 2 * _TERMS_NAMING]]
    whole = (one for one in phrases if not any(one in other != one for other in phrases))
    return ", ".join([one.strip() for one in whole][:_TERMS_NAMING])


def _write_documents(model: TopicModel, corpus: Corpus, folder: Path) -> Typical:
    """A block at a time, so that memory does not grow with documents times topics."""
    typical, headings = Typical(len(model.components_)), model.get_feature_names_out()
    # One format for a whole row takes a third of the time that pandas does.
    shares = ",".join(["%.8g"] * len(headings))
    with (folder / "documents.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator=os.linesep)
        writer.writerow(map(escape_formula, [*corpus.documents, *headings]))
        for first in range(0, len(corpus.documents), _BLOCK):
            block = slice(first, first + _BLOCK)
            rows, counts = corpus.documents[block].to_numpy(), corpus.counts[block]
            proportions, worded = model.transform(counts), np.flatnonzero(counts.sum(axis=1))
            typical.add(first + worded, proportions[worded])
            writer.writerows(
                [*map(escape_formula, row), *(shares % tuple(own)).split(",")]
                for row, own in zip(rows, proportions.tolist(), strict=True)
            )
    return typical


def _write_prevalence(prevalence: Sequence[Prevalence], folder: Path) -> None:
    if prevalence:
        table = pd.concat([one.table() for one in prevalence])
        write_csv(table.round(6), folder / "prevalence.csv")


def _write_sheets(model: TopicModel, corpus: Corpus, shown: Bools, folder: Path) -> None:
    topics, seed = model.get_topics()[:, shown], model.summary_["seed"]
    words = topics / topics.sum(axis=1)[:, None], np.array(corpus.vocabulary.terms, object)[shown]
    tables = [*word_intrusion(*words, seed=seed)]
    if corpus.texts is not None:
        proportions, ids = model.transform(corpus), corpus.documents["id"].tolist()
        tables += topic_intrusion(*words, proportions, ids, corpus.texts, seed=seed)
    for name, table in zip(_SHEETS, tables, strict=False):
        # The mark tells Excel that the file is UTF-8.
        write_csv(table, folder / name, encoding="utf-8-sig")
