"""A text model in the stored-model format."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from crimetopics.storage.archive import reading_archive, write_archive
from crimetopics.text.corpora import Vocabulary
from crimetopics.text.fitted import MOST_NUMBERS, Fitted
from crimetopics.text.settings import Settings

_KIND = "text"
_PARTS = ("spread", "floors", "gamma", "tokens", "frequencies", "about")


def write_model(path: Path, fitted: Fitted, vocabulary: Vocabulary | None) -> None:
    """Write the file in place."""
    content = {
        "settings": asdict(fitted.settings),
        "vocabulary": vocabulary and vocabulary.to_dict(),
    }
    write_archive(path, _KIND, content | {name: getattr(fitted, name) for name in _PARTS})


def read_model(path: Path) -> tuple[Fitted, Vocabulary | None]:
    """Read and check a model, since kernels trust its shapes."""
    with reading_archive(path, _KIND) as stored:
        fitted = Fitted(Settings(**stored["settings"]), **{name: stored[name] for name in _PARTS})
        vocabulary = stored["vocabulary"] and Vocabulary.from_dict(stored["vocabulary"])
        terms, routes = (
            len((vocabulary and vocabulary.terms) or fitted.gamma),
            fitted.settings.topics + 2,
        )
        shapes = [stored[name].shape for name in _PARTS[:-1]]
        if shapes != [(terms, routes), (routes,), (terms,), (routes,), (terms,)]:
            raise ValueError("its parts differ in size")
        if terms * fitted.settings.topics > MOST_NUMBERS:
            raise ValueError(f"its topics times its terms pass the limit of {MOST_NUMBERS:,}")
        if not (
            np.allclose(fitted.eta.sum(axis=0, dtype=float), 1, atol=1e-2) and fitted.eta.min() > 0
        ):
            raise ValueError("its topics are not distributions")
    return fitted, vocabulary
