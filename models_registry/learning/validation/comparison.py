"""Paired significance tests for two models, and the .632+ bootstrap estimator."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from models_registry.learning.validation.metrics import (
    compute_auroc_influence,
    compute_standard_error,
)


class MetricDifference(NamedTuple):
    """The first model's metric minus the second's, with a 95% interval and a two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def run_corrected_t_test(differences: ArrayLike, *, test_train_ratio: float) -> MetricDifference:
    """Apply Nadeau and Bengio's corrected resampled t-test to per-fold `differences`.

    `test_train_ratio` is the test set size divided by the training set size: 1/9 for 10 folds.
    """
    values = np.asarray(differences, dtype=float)
    standard_error = math.sqrt((1 / len(values) + test_train_ratio) * values.var(ddof=1))
    return _build_difference(float(values.mean()), standard_error, stats.t(len(values) - 1))


def run_delong_test(
    y: ArrayLike, first_scores: ArrayLike, second_scores: ArrayLike, groups: ArrayLike | None = None
) -> MetricDifference:
    """Apply DeLong's paired test to the AUROCs of two score arrays for the same `y`."""
    (first_auroc, first_influence) = compute_auroc_influence(y, first_scores)
    (second_auroc, second_influence) = compute_auroc_influence(y, second_scores)
    return _build_difference(
        first_auroc - second_auroc,
        compute_standard_error(first_influence - second_influence, groups),
        stats.norm,
    )


def run_paired_mean_test(
    differences: ArrayLike, groups: ArrayLike | None = None
) -> MetricDifference:
    """Apply a z-test to the mean of per-row `differences`, such as Brier losses."""
    values = np.asarray(differences, dtype=float)
    standard_error = compute_standard_error((values - values.mean()) / len(values), groups)
    return _build_difference(float(values.mean()), standard_error, stats.norm)


def estimate_632_plus(*, apparent: float, out_of_bag: float, no_information: float) -> float:
    """Return Efron and Tibshirani's .632+ estimate of an error metric, where lower is better.

    For AUROC, pass `1 - auroc` for each argument and subtract the result from 1.
    """
    capped = min(out_of_bag, no_information)
    overfitting_rate = (
        (capped - apparent) / (no_information - apparent) if capped > apparent else 0.0
    )
    correction = (
        (capped - apparent) * 0.368 * 0.632 * overfitting_rate / (1 - 0.368 * overfitting_rate)
    )
    return 0.368 * apparent + 0.632 * out_of_bag + correction


def _build_difference(
    value: float, standard_error: float, distribution: stats.rv_continuous
) -> MetricDifference:
    """Return `value` with its interval and p-value under `distribution`."""
    if standard_error == 0:
        return MetricDifference(value, value, value, float(value == 0))
    margin = float(distribution.isf(0.025)) * standard_error
    p_value = 2 * float(distribution.sf(abs(value) / standard_error))
    return MetricDifference(value, value - margin, value + margin, p_value)
