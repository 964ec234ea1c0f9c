"""The stored form of a text model."""

from pathlib import Path

import numpy as np

from crimetopics.io.archive import reading_archive, write_archive
from crimetopics.settings.text import DEFAULT_TEXT_MODEL, TextModelSettings
from crimetopics.text.background import Background
from crimetopics.text.corpus.corpus import Vocabulary
from crimetopics.text.fitted import MOST_NUMBERS, FittedTextModel
from crimetopics.text.seeds import Seeds

_KIND = "text"
_PARTS = ("spread", "floors", "gamma", "tokens", "frequencies", "about")


def write_model(path: Path, fitted: FittedTextModel, vocabulary: Vocabulary | None) -> None:
    """Write the file in place."""
    content = {
        "settings": fitted.settings.model_dump(exclude={"progress", "seed_words"}),
        "background": fitted.fixed and fitted.fixed._asdict(),
        "seeds": fitted.seeds and fitted.seeds._asdict(),
        "documents": fitted.documents,
        "vocabulary": vocabulary and vocabulary.to_dict(),
    }
    write_archive(path, _KIND, content | {name: getattr(fitted, name) for name in _PARTS})


def read_model(path: Path) -> tuple[FittedTextModel, Vocabulary | None]:
    """Read and check a model, since kernels trust its shapes."""
    with reading_archive(path, _KIND) as stored:
        vocabulary = stored["vocabulary"] and Vocabulary.from_dict(stored["vocabulary"])
        terms = len((vocabulary and vocabulary.terms) or stored["gamma"])
        settings, fixed, seeds = TextModelSettings(**stored["settings"]), None, None
        if settings.model == DEFAULT_TEXT_MODEL:
            fixed = Background.from_stored(stored["background"], terms)
        if stored.get("seeds"):
            seeds = Seeds.from_stored(stored["seeds"], settings.topics, terms)
        parts = {name: stored[name] for name in _PARTS}
        documents = stored.get("documents")
        fitted = FittedTextModel(settings, **parts, fixed=fixed, seeds=seeds, documents=documents)
        _check(fitted, terms)
    return fitted, vocabulary


def _check(fitted: FittedTextModel, terms: int) -> None:
    routes = fitted.settings.topics + 2
    shapes = [getattr(fitted, name).shape for name in _PARTS[:-1]]
    shapes.append(fitted.shares.shape)
    if shapes != [(terms, routes), (routes,), (terms,), (routes,), (terms,), (routes - 2,)]:
        raise ValueError("its parts differ in size")
    if terms * fitted.settings.topics > MOST_NUMBERS:
        raise ValueError(f"its topics times its terms pass the limit of {MOST_NUMBERS:,}")
    sums = fitted.eta.sum(axis=0, dtype=float)
    if not (np.allclose(sums, 1, atol=1e-2) and fitted.eta.min() > 0):
        raise ValueError("its topics are not distributions")
