"""Test whether one model's scores are higher than another's."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from crimetopics.errors import InputError
from crimetopics.text.measures.arguments import check_sizes


def compare(ours: ArrayLike, theirs: ArrayLike, *, paired: bool) -> float:
    """The one-sided Wilcoxon p-value that `ours` is higher.

    Paired scores get the signed-rank test, without the pairs that tie. Others get the rank-sum
    test. It is 1 if nothing differs, and never below 0.5 for one score on each side.
    """
    first, second = (np.atleast_1d(np.asarray(scores, float)) for scores in (ours, theirs))
    for name, scores in (("ours", first), ("theirs", second)):
        if scores.ndim != 1 or not scores.size or np.isnan(scores).any():
            raise InputError(f"{name} must be one row of scores, with none missing.")
    if paired:
        check_sizes("scores", ours=len(first), theirs=len(second))
        differ = first != second
        if not differ.any():
            return 1.0
        return float(stats.wilcoxon(first[differ] - second[differ], alternative="greater").pvalue)
    if (first == second[0]).all() and (second == second[0]).all():
        return 1.0
    return float(stats.mannwhitneyu(first, second, alternative="greater").pvalue)
