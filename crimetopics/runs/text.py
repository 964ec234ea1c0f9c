"""The commands on documents, each from its settings to its summary."""

from pathlib import Path
from typing import Any, cast

import pandas as pd

from crimetopics.errors import InputError, Notice, read_notices, warn, warning_lists
from crimetopics.io.atomic import recover
from crimetopics.progress import track
from crimetopics.report.text_folders import write_fit, write_inference
from crimetopics.runs.job import RunConfig
from crimetopics.settings.forecast import ModelSettings
from crimetopics.settings.text import (
    CorpusSettings,
    PrevalenceSettings,
    TextGridSettings,
    TextModelSettings,
    TextReportSettings,
    VocabularySettings,
)
from crimetopics.summaries.text import CorpusSummary, TextEvaluationSummary, TextSummary
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.corpus.read import read_corpus
from crimetopics.text.groups import Groups, dated_columns, find_groups
from crimetopics.text.prevalence import labelled
from crimetopics.text.seeds import read_seed_words
from crimetopics.text.topic_model import TopicModel
from crimetopics.warning_codes import Code

_INFERRING = "Inferring each document's topics"


def fit(job: RunConfig, out: Path) -> TextSummary:
    """Find topics, and write them with each document's proportions."""
    settings, report = job.group(TextModelSettings), job.group(TextReportSettings)
    folder = job.command.folder
    without = [name for name in folder.optional if "intrusion" in name and not report.intrusion]
    without += ["empirical_terms.csv"] * (settings.model == "balanced" and not settings.lam)
    without += _without_prevalence(job)
    folder.check(out, job.inputs, _side_files(job), without=without, shareable=report.shareable)
    asked = job.keywords(TextModelSettings)
    if settings.seed_words is not None:  # A fault in the file should not wait for the corpus.
        asked["seed_words"] = read_seed_words(settings)
    corpus = _read(job)
    groups = _groups(job, corpus, shareable=report.shareable)
    model = TopicModel(**asked, progress=True).fit(corpus)
    with track("Seeking the topics again in each half of the documents", show=True):
        stability = model.topic_stability(corpus)
    with track(_INFERRING, show=True):
        return write_fit(model, corpus, out, **dict(report), stability=stability, groups=groups)


def infer(job: RunConfig, out: Path, *, fitted: Path) -> TextSummary:
    """Write new documents' proportions of a fitted model's topics."""
    without = _without_prevalence(job)
    job.command.folder.check(out, job.inputs, fitted, _side_files(job), without=without)
    recover(fitted.expanduser())
    # The fit's threads suited the machine that it ran on.
    model = TopicModel.load(fitted).set_params(threads=job.group(ModelSettings).threads)
    if model.vocabulary_ is None:
        raise InputError(f"{fitted} was fitted to bare counts. Fit it to a read_corpus corpus.")
    corpus = _read(job, vocabulary=model.vocabulary_)
    groups = _groups(job, corpus)
    with track(_INFERRING, show=True):
        return write_inference(model, corpus, out, groups=groups)


def evaluate(job: RunConfig, out: Path) -> TextEvaluationSummary:
    """Score every combination of the lists, and write the scores."""
    # The other commands are spared scikit-learn's classifiers.
    from crimetopics.text.evaluation.evaluate import evaluate_topics

    # Where both groups have a flag, it is the grid's list.
    asked = job.keywords(TextModelSettings, TextGridSettings)
    job.command.folder.check(out, job.inputs, _side_files(job))
    result = evaluate_topics(_read(job), **asked, progress=True)
    result.save(out)
    return result.summary


def _side_files(job: RunConfig) -> list[object]:
    flags = "vocab", "labels", "stop-words", "add-stop-words", "seed-words"
    return [job.settings.get(name) for name in flags]


def _without_prevalence(job: RunConfig) -> list[str]:
    flags = "by", "labels", "label-column", "keep-columns"
    return [] if any(map(job.settings.get, flags)) else ["prevalence.csv"]


def _read(job: RunConfig, **more: Any) -> Corpus:
    (path,), given = job.inputs, job.keywords(CorpusSettings, VocabularySettings)
    with track("Reading", show=True):
        return read_corpus(Path(path), **given, by=job.group(PrevalenceSettings).by, **more)


def _groups(job: RunConfig, corpus: Corpus, *, shareable: bool = False) -> list[Groups]:
    """Those of --by or else of any kept dates, and the labels. Any warnings join the corpus's."""
    notices, settings = read_notices(corpus.summary), job.group(PrevalenceSettings)
    asked, unasked = corpus.groups, labelled(corpus)
    if not (settings.by or shareable):
        dates = dated_columns(corpus.documents.drop(columns="id"), settings)
        if settings.period or settings.date_format:
            asked = dates
        else:
            unasked = pd.DataFrame({**dates, **unasked})
    groups = find_groups(asked, settings, notices)
    for name in unasked.columns.difference(asked.columns, sort=False):
        if shareable:
            message = "prevalence by label is left out, since a label may name a person."
            advice = " To share it, give the column to --by."
            warn(Notice(Code.LEFT_OUT_FOR_SHARING, message + advice, message), notices)
            continue
        try:
            groups.append(Groups.from_column(name, unasked[name], PrevalenceSettings(), notices))
        except InputError as error:
            # It was not asked for, so it may not stop the fit.
            warn(Notice(Code.UNGROUPED, f'there is no prevalence by "{name}": {error}'), notices)
    corpus.summary.update(cast(CorpusSummary, warning_lists(notices)))
    return groups
