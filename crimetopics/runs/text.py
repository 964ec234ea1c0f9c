"""The commands on documents, each from its settings to its summary."""

from pathlib import Path
from typing import Any

from crimetopics.errors import InputError
from crimetopics.io.atomic import recover
from crimetopics.progress import track
from crimetopics.report.text_folders import write_fit, write_inference
from crimetopics.runs.job import RunConfig
from crimetopics.settings.text import (
    CorpusSettings,
    TextGridSettings,
    TextModelSettings,
    TextReportSettings,
    VocabularySettings,
)
from crimetopics.summaries.text import TextEvaluationSummary, TextSummary
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.corpus.read import read_corpus
from crimetopics.text.evaluation.evaluate import evaluate_topics
from crimetopics.text.topic_model import TopicModel

_INFERRING = "Inferring each document's topics"


def fit(job: RunConfig, out: Path) -> TextSummary:
    """Find topics, and write them with each document's proportions."""
    settings, report = job.group(TextModelSettings), job.group(TextReportSettings)
    folder = job.command.folder
    without = [name for name in folder.optional if "intrusion" in name and not report.intrusion]
    without += ["empirical_terms.csv"] * (settings.model == "balanced" and not settings.lam)
    folder.check(out, job.inputs, _side_files(job), without=without, shareable=report.shareable)
    model = TopicModel(**settings.keywords(), progress=True).fit(corpus := _read(job))
    with track(_INFERRING, show=True):
        return write_fit(model, corpus, out, intrusion=report.intrusion, shareable=report.shareable)


def infer(job: RunConfig, out: Path, *, fitted: Path) -> TextSummary:
    """Write new documents' proportions of a fitted model's topics."""
    job.command.folder.check(out, job.inputs, fitted, _side_files(job))
    recover(fitted.expanduser())
    model = TopicModel.load(fitted)
    if model.vocabulary_ is None:
        raise InputError(f"{fitted} was fitted to bare counts. Fit it to a read_corpus corpus.")
    corpus = _read(job, vocabulary=model.vocabulary_)
    with track(_INFERRING, show=True):
        return write_inference(model, corpus, out)


def evaluate(job: RunConfig, out: Path) -> TextEvaluationSummary:
    """Score every combination of the lists, and write the scores."""
    # Where both groups have a flag, it is the grid's list.
    asked = job.keywords(TextModelSettings, TextGridSettings)
    job.command.folder.check(out, job.inputs, _side_files(job))
    result = evaluate_topics(_read(job), **asked, progress=True)
    result.save(out)
    return result.summary


def _side_files(job: RunConfig) -> list[object]:
    return [job.settings.get(name) for name in ("vocab", "labels", "stop-words", "add-stop-words")]


def _read(job: RunConfig, **more: Any) -> Corpus:
    (path,), given = job.inputs, job.keywords(CorpusSettings, VocabularySettings)
    with track("Reading", show=True):
        return read_corpus(Path(path), **given, **more)
