"""How an evaluation of topic models is put to a reader, on the page and in the terminal."""

from typing import Any, NamedTuple

from crimetopics.settings.text import TextModelSettings
from crimetopics.summaries.text import TextEvaluationSummary

_Row = dict[str, Any]

SETTINGS = {"lambda": "λ", "topics": "K", "alpha": "α", "gamma": "γ"}
_BASELINES = {
    "nmf": "NMF",
    "kmeans": "k-means of documents",
    "embeddings": "k-means of words",
    "agglomerative": "agglomerated words",
    "random": "random placebo",
    "tfidf": "plain words",
}


class Column(NamedTuple):
    """A column of the scores, its heading, and the format of its numbers."""

    name: str
    title: str
    form: str = ".3f"


SECTIONS = {
    "main": [
        Column("quality", "Quality ↑"),
        Column("npmi", "NPMI ↑"),
        Column("diversity", "Diversity ↑", ".2f"),
        Column("completion_perplexity_mixture", "Perplexity ↓", ",.0f"),
        Column("nmi", "NMI ↑"),
        Column("accuracy", "Accuracy ↑", ".1%"),
    ],
    "clusters": [
        Column("ari", "Adjusted Rand ↑"),
        Column("pair_precision", "Pair precision ↑"),
        Column("pair_recall", "Pair recall ↑"),
        Column("purity", "Purity ↑"),
        Column("kl_accuracy", "Aligned by KL ↑", ".1%"),
    ],
    "features": [
        Column("accuracy", "SVM ↑", ".1%"),
        Column("rocchio_accuracy", "Rocchio ↑", ".1%"),
        Column("knn_accuracy", "Neighbours ↑", ".1%"),
        Column("cosine_precision", "Similar by cosine ↑", ".1%"),
        Column("kl_precision", "Similar by KL ↑", ".1%"),
    ],
    "paper": [
        Column("recall", "Recall ↑", ".2f"),
        Column("precision", "Precision ↑", ".1f"),
        Column("l1", "ℓ1 ↓", ".2f"),
        Column("coherence_10", "Mimno's coherence", ".1f"),
        Column("entropy", "Entropy", ".2f"),
        Column("completion_perplexity", "Perplexity without own part", ",.0f"),
    ],
}


def model_name(row: _Row, rows: list[_Row]) -> str:
    """A row's model, and its settings, but for a prior that is always the default."""
    given = [f"{SETTINGS[name]} = {row[name]:g}" for name in _given(row, rows)]
    name: str = row["model"]
    return ", ".join([_BASELINES.get(name, name), *given])


def advice(summary: TextEvaluationSummary) -> list[str]:
    """Sentences that say which model to fit, and whether a baseline did better."""
    rows, place = summary["scores"], summary["recommended"]
    if place is None:
        return ["Only baselines were scored, and text fit offers none of them."]
    best = rows[place]
    if best["quality"] <= 0:
        return ["No model is recommended: the terms of their topics meet no more than by chance."]
    flags = [f"--{name} {best[name]:g}" for name in _given(best, rows)]
    flags += [f"--model {best['model']}"] * (best["model"] in ("sw", "swb"))
    said = [
        f"Fit with {' '.join(flags)}.",
        f"Its topics have a quality of {best['quality']:.3f}: an NPMI of {best['npmi']:.3f} times "
        f"a diversity of {best['diversity']:.2f}.",
    ]
    better = [row for row in rows if (row["quality"] or 0) > best["quality"]]
    if any(row["model"] not in _BASELINES for row in better):
        said.append("The samplers that score higher leave too little of the text to their topics.")
    if baselines := [row for row in better if row["model"] in _BASELINES]:
        top = max(baselines, key=lambda row: row["quality"])
        name = _BASELINES[top["model"]]
        said.append(
            f"The best baseline ({name}) scores {top['quality']:.3f}, but is only a yardstick."
        )
    return said


def _given(row: _Row, rows: list[_Row]) -> list[str]:
    priors = {name: TextModelSettings.model_fields[name].default for name in ("alpha", "gamma")}
    usual = [name for name in priors if all(other[name] in (None, priors[name]) for other in rows)]
    return [name for name in SETTINGS if row[name] is not None and name not in usual]
