"""A text model in the stored-model format."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy import sparse

from crimetopics.storage.archive import damaged, read_archive, write_archive
from crimetopics.text.corpora import Vocabulary
from crimetopics.text.fitted import Fitted
from crimetopics.text.settings import Settings

_KIND = "text"
_VECTORS = ("floors", "gamma", "tokens", "frequencies")


def write_model(path: Path, fitted: Fitted, vocabulary: Vocabulary | None) -> None:
    """Write the file in place. The caller makes that atomic."""
    manifest = {
        "settings": asdict(fitted.settings),
        "about": fitted.about,
        "vocabulary": vocabulary and vocabulary.to_dict(),
    }
    arrays = {
        "spread_values": fitted.spread.data,
        "spread_routes": fitted.spread.indices,
        "spread_starts": fitted.spread.indptr,
        **{name: getattr(fitted, name) for name in _VECTORS},
    }
    write_archive(path, _KIND, manifest, arrays)


def read_model(path: Path) -> tuple[Fitted, Vocabulary | None]:
    """Read and check a model: kernels trust its shapes."""
    manifest, arrays = read_archive(path, _KIND)
    try:
        settings = Settings(**manifest["settings"])
        floors, gamma, tokens, frequencies = (arrays[name].astype(float) for name in _VECTORS)
        terms, routes = len(gamma), settings.topics + 2
        parts = arrays["spread_values"].astype(np.float32), arrays["spread_routes"]
        spread = sparse.csr_array((*parts, arrays["spread_starts"]), shape=(terms, routes))
        spread.check_format()
        stored = manifest["vocabulary"]
        vocabulary = None if stored is None else Vocabulary.from_dict(stored)
        shapes = [one.shape for one in (floors, gamma, tokens, frequencies)]
        if shapes != [(routes,), (terms,)] * 2 or (vocabulary and len(vocabulary.terms) != terms):
            raise ValueError("its parts differ in size")
        sums = spread.sum(axis=0, dtype=float) + floors * gamma.sum()
        if not (
            np.allclose(sums, 1, atol=1e-2) and min(spread.min(), floors.min(), gamma.min()) >= 0
        ):
            raise ValueError("its topics are not distributions")
        about = dict(manifest["about"])
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
    return Fitted(settings, spread, floors, gamma, tokens, frequencies, about), vocabulary
