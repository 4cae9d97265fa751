"""Target leakage detection for one field, shared by import warnings and feature selection."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biostatistics import compute_auroc_from_counts
from diseases.answers import Floats

Counts = NDArray[np.integer | np.floating | np.bool]

MIN_KNOWN_PER_CLASS = 5
# AUROCs that no single predictor reaches without leakage. Glucose reaches about 0.97 for diabetes.
NUMERIC_LEAKAGE_AUROC, CATEGORICAL_LEAKAGE_AUROC = 0.985, 0.95
# Limits on the difference between the two classes' proportions of known values.
MAX_COMPLETENESS_GAP, MAX_COMPLETENESS_RATIO = 0.6, 8


class Leakage(NamedTuple):
    """Whether a field's "values" or its "missingness" predict the outcome, and with what AUROC."""

    source: Literal["values", "missingness"]
    auroc: float


def detect_leakage(
    values: Floats, negatives: Counts, positives: Counts, *, is_numeric: bool
) -> Leakage | None:
    """Return the leakage in a field's `values`, where NaN is unknown, or None.

    `negatives` and `positives` count the rows of each class at each value; with one value per
    row, they are masks. Categorical values are ranked by their proportion of positives.
    """
    totals = np.array([negatives.sum(), positives.sum()], float)
    if totals.min() < MIN_KNOWN_PER_CLASS:
        return None
    known = ~np.isnan(values)
    scores, negatives, positives = values[known], negatives[known], positives[known]
    known_counts = np.array([negatives.sum(), positives.sum()], float)
    lower, higher = np.sort(known_counts / totals)
    is_measurable = known_counts.min() >= MIN_KNOWN_PER_CLASS
    if higher - lower >= MAX_COMPLETENESS_GAP or (
        is_measurable and higher >= MAX_COMPLETENESS_RATIO * lower
    ):
        return Leakage("missingness", float(1 + higher - lower) / 2)
    if not is_measurable:
        return None
    if not is_numeric:
        levels = np.unique(scores, return_inverse=True)[1]
        controls, cases = np.bincount(levels, negatives), np.bincount(levels, positives)
        level_counts = np.maximum(cases + controls, 1)
        scores = (cases / level_counts)[levels]
    auroc = compute_auroc_from_counts(scores, negatives, positives)
    auroc = max(auroc, 1 - auroc)
    threshold = NUMERIC_LEAKAGE_AUROC if is_numeric else CATEGORICAL_LEAKAGE_AUROC
    return Leakage("values", auroc) if auroc >= threshold else None
