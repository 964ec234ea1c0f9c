"""Write the folders of the text commands."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.report.files import Folder
from crimetopics.storage.archive import MODEL_FILE
from crimetopics.text.corpora import Corpus
from crimetopics.text.evaluation.result import Evaluation
from crimetopics.text.intrusion import topic_intrusion, word_intrusion
from crimetopics.text.topic_model import TopicModel

_BLOCK = 2000
_SHEETS = [f"{kind}_intrusion{part}.csv" for kind in ("word", "topic") for part in ("", "_key")]
FIT = Folder(
    "text fit", ["topics.csv", "documents.csv", MODEL_FILE], ["empirical_terms.csv", *_SHEETS]
)
INFERENCE = Folder("text inference", ["documents.csv"])
EVALUATION = Folder(
    "text evaluation", ["scores.csv"], ["tests.csv", "samples.csv", "alignment.csv", "curves.png"]
)


def write_fit(
    model: TopicModel, corpus: Corpus, folder: Path, *, intrusion: bool
) -> dict[str, Any]:
    """Write a model with its own corpus's proportions, and return the summary."""
    summary = _summary(FIT, model, corpus)
    summary["warnings"] += model.summary_["warnings"]
    with FIT.writing(folder, summary) as scratch:
        model.topic_table().to_csv(scratch / "topics.csv", index=False)
        _write_documents(model, corpus, scratch)
        model.save(scratch / MODEL_FILE)
        if len(terms := model.empirical_terms()):
            terms.to_csv(scratch / "empirical_terms.csv", index=False)
        if intrusion:
            topics, seed = (model.get_topics(), corpus.vocabulary.terms), summary["seed"]
            tables = [*word_intrusion(*topics, seed=seed)]
            if corpus.texts is not None:
                proportions, ids = model.transform(corpus), corpus.documents["id"].tolist()
                tables += topic_intrusion(*topics, proportions, ids, corpus.texts, seed=seed)
            for name, table in zip(_SHEETS, tables, strict=False):
                # The mark tells Excel that the file is UTF-8.
                table.to_csv(scratch / name, index=False, encoding="utf-8-sig")
    return summary


def write_inference(model: TopicModel, corpus: Corpus, folder: Path) -> dict[str, Any]:
    """Write new documents' proportions, and return the summary."""
    summary = _summary(INFERENCE, model, corpus)
    with INFERENCE.writing(folder, summary) as scratch:
        _write_documents(model, corpus, scratch)
    return summary


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    """Write the tables that have rows, and the curves if a sampler was among the models."""
    # A fit draws nothing, and is spared matplotlib's memory.
    from crimetopics.report.style import draw
    from crimetopics.report.text_plots import CURVES_SIZE

    with EVALUATION.writing(folder, evaluation.summary) as scratch:
        for name in "scores", "tests", "samples", "alignment":
            if len(table := getattr(evaluation, name)):
                table.to_csv(scratch / f"{name}.csv", index=False)
        if len(evaluation.samples):
            draw(scratch / "curves.png", CURVES_SIZE, evaluation.plot)


def _summary(kind: Folder, model: TopicModel, corpus: Corpus) -> dict[str, Any]:
    pairs = enumerate(zip(model.topic_shares_, model.top_terms(10), strict=True), 1)
    return {
        "kind": kind.kind,
        "version": version("crimetopics"),
        **model.summary_,
        "corpus": corpus.summary,
        "topics": [
            {"topic": n, "share": float(share), "terms": terms} for n, (share, terms) in pairs
        ],
        "warnings": list(corpus.summary["warnings"]),
    }


def _write_documents(model: TopicModel, corpus: Corpus, folder: Path) -> None:
    """A block at a time, so that memory does not grow with documents times topics."""
    with (folder / "documents.csv").open("w", encoding="utf-8", newline="") as file:
        for first in range(0, len(corpus.documents), _BLOCK):
            rows = corpus.documents[first : first + _BLOCK]
            proportions = model.transform(corpus.counts[first : first + _BLOCK])
            topics = pd.DataFrame(proportions, rows.index, model.get_feature_names_out())
            rows.join(topics).to_csv(file, header=not first, index=False, float_format="%.8g")
