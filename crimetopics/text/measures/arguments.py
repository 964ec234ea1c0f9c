"""The checks and conversions that the text measures share."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, safely_cast_index_arrays

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError

Labels = Collection[Hashable]


def tidy_counts(counts: csr_array) -> csr_array:
    """A copy in floats that stores each term of a document once, and no zeros."""
    tidy: csr_array = csr_array(counts).astype(np.float64)
    tidy.sum_duplicates()
    tidy.eliminate_zeros()
    if not (np.isfinite(tidy.data) & (tidy.data > 0)).all():
        raise InputError("counts has a negative or missing value. Give counts of 0 or more.")
    return tidy


def narrow_indices(rows: csr_array) -> csr_array:
    """The same matrix with 32-bit indices, the only kind that k-means and liblinear accept."""
    return csr_array((rows.data, *safely_cast_index_arrays(rows, np.int32)), shape=rows.shape)


def distributions(name: str, given: ArrayLike) -> Floats:
    """A matrix whose rows each sum to 1, to within rounding."""
    rows = np.asarray(given, float)
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(f"{name} has the shape {rows.shape}. Give a matrix.")
    sound = (np.abs(rows.sum(axis=1) - 1) < 1e-3) & (rows.min(axis=1) >= 0)
    if not sound.all():
        raise InputError(
            f"row {sound.argmin():,} of {name} is not a distribution. "
            "Give numbers of 0 or more that sum to 1."
        )
    return rows


def check_sizes(what: str, **sizes: int) -> None:
    """Refuse arguments that disagree on how many documents, topics or terms there are."""
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{name} has {size:,}" for name, size in sizes.items())
        raise InputError(f"the numbers of {what} differ: {found}. Give the same {what} in each.")


def class_codes(labels: Labels, documents: int) -> tuple[Ints, list[Hashable]]:
    """Each document's class as a number from 0, and the classes in sorted order."""
    if len(labels) != documents or not documents:
        raise InputError(
            f"there are {len(labels):,} labels for {documents:,} documents. "
            "Give at least one document, and one label for each."
        )
    codes, classes = pd.factorize(pd.Series(list(labels), dtype=object), sort=True)
    if codes.min() < 0:
        raise InputError(f"label {codes.argmin():,} is missing. Leave that document out.")
    return codes.astype(np.int64), list(classes)
