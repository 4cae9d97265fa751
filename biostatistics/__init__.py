"""Statistics that disease definitions, imports and learning share. It depends on NumPy only."""

import math

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959964  # two-sided 95% quantile of the standard normal distribution


def compute_auroc_from_counts(
    scores: ArrayLike, negatives: ArrayLike, positives: ArrayLike
) -> float:
    """Return the AUROC, given the counts of `negatives` and `positives` at each of `scores`.

    The result is NaN if a class is empty or a score is NaN.
    """
    values, levels = np.unique(np.asarray(scores, dtype=float), return_inverse=True)
    controls, cases = (np.bincount(levels, np.asarray(counts)) for counts in (negatives, positives))
    pair_count = cases.sum() * controls.sum()
    if not pair_count or np.isnan(values[-1]):
        return math.nan
    return float(cases @ (controls.cumsum() - controls / 2) / pair_count)
