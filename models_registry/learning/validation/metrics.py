"""Performance metrics with 95% confidence intervals.

`y` is 1 or 0. Intervals are cluster-robust over `groups`, so predictions from repeated folds can be
concatenated. An undefined metric is NaN.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from scipy.stats import rankdata

from biostatistics import Z_95, compute_auroc_from_counts
from models_registry.learning.features import Floats, Ints

MAX_NEWTON_ITERATIONS = 50


class IntervalEstimate(NamedTuple):
    """A point estimate with its 95% interval. The field names are keys in stored reports."""

    value: float
    low: float
    high: float

    @classmethod
    def from_standard_error(cls, value: float, standard_error: float) -> IntervalEstimate:
        """Return `value` with a normal 95% interval."""
        return cls(
            float(value), float(value - Z_95 * standard_error), float(value + Z_95 * standard_error)
        )


UNDEFINED_ESTIMATE = IntervalEstimate(math.nan, math.nan, math.nan)


class CalibrationLine(NamedTuple):
    """Logistic regression of outcomes on log-odds. `covariance` is of `intercept` and `slope`."""

    intercept: float
    slope: float
    covariance: Floats


def compute_auroc(y: ArrayLike, score: ArrayLike) -> float:
    """Return the AUROC of `score` for `y`, or NaN if `y` has one class or a score is NaN."""
    is_positive = np.asarray(y) == 1
    return compute_auroc_from_counts(score, ~is_positive, is_positive)


def compute_auroc_influence(y: ArrayLike, score: ArrayLike) -> tuple[float, Floats]:
    """Return the AUROC and each row's influence on it: the scaled DeLong placement values."""
    is_positive, scores = np.asarray(y) == 1, np.asarray(score)
    case_count, control_count = int(is_positive.sum()), int((~is_positive).sum())
    if min(case_count, control_count) < 2:
        return compute_auroc(y, score), np.full(len(is_positive), np.nan)
    ranks = rankdata(scores)
    case_placements = (ranks[is_positive] - rankdata(scores[is_positive])) / control_count
    control_placements = 1 - (ranks[~is_positive] - rankdata(scores[~is_positive])) / case_count
    auroc, influence = float(case_placements.mean()), np.empty(len(is_positive))
    influence[is_positive] = (case_placements - auroc) / math.sqrt(case_count * (case_count - 1))
    influence[~is_positive] = (control_placements - auroc) / math.sqrt(
        control_count * (control_count - 1)
    )
    return auroc, influence


def compute_standard_error(influence: Floats, groups: ArrayLike | None = None) -> float:
    """Return the standard error from per-row `influence`, summed within `groups` first."""
    group_influence = (
        influence if groups is None else np.bincount(_encode_groups(groups), influence)
    )
    return math.sqrt(group_influence @ group_influence)


def estimate_auroc(
    y: ArrayLike, score: ArrayLike, groups: ArrayLike | None = None
) -> IntervalEstimate:
    """Return the AUROC with DeLong's interval, computed on the logit scale."""
    auroc, influence = compute_auroc_influence(y, score)
    if auroc in (0, 1):
        # DeLong's variance is 0 under perfect separation. Use a Wilson interval on the minority
        # class count instead.
        is_positive = np.asarray(y) == 1
        codes = np.arange(len(is_positive)) if groups is None else _encode_groups(groups)
        minority_count = min(
            len(np.unique(codes[is_positive])), len(np.unique(codes[~is_positive]))
        )
        return estimate_proportion(auroc * minority_count, minority_count)
    return compute_logit_interval(auroc, compute_standard_error(influence, groups))


def compute_logit_interval(proportion: float, standard_error: float) -> IntervalEstimate:
    """Return `proportion`, strictly between 0 and 1, with a delta-method interval on the logit."""
    _, low, high = IntervalEstimate.from_standard_error(
        logit(proportion), standard_error / (proportion * (1 - proportion))
    )
    return IntervalEstimate(proportion, float(expit(low)), float(expit(high)))


def estimate_proportion(count: float, total: float) -> IntervalEstimate:
    """Return `count / total` with its Wilson score interval, or NaN if `total` is not positive."""
    if total <= 0:
        return UNDEFINED_ESTIMATE
    proportion, z_squared_over_total = count / total, Z_95**2 / total
    centre = (proportion + z_squared_over_total / 2) / (1 + z_squared_over_total)
    margin = math.sqrt(
        max(z_squared_over_total * proportion * (1 - proportion), 0) + z_squared_over_total**2 / 4
    ) / (1 + z_squared_over_total)
    return IntervalEstimate(
        float(proportion), max(float(centre - margin), 0), min(float(centre + margin), 1)
    )


def estimate_brier_score(
    y: ArrayLike, probability: ArrayLike, groups: ArrayLike | None = None
) -> IntervalEstimate:
    """Return the mean squared error of `probability` against `y`, with its interval."""
    losses = (np.asarray(probability) - np.asarray(y)) ** 2
    standard_error = compute_standard_error((losses - losses.mean()) / len(losses), groups)
    value, low, high = IntervalEstimate.from_standard_error(losses.mean(), standard_error)
    return IntervalEstimate(value, max(low, 0), min(high, 1))


def estimate_calibration_slope(
    y: ArrayLike, log_odds: ArrayLike, groups: ArrayLike | None = None
) -> IntervalEstimate:
    """Return the slope of `y` on `log_odds`: 1 is ideal, and below 1 is overconfident."""
    scores = np.asarray(log_odds, dtype=float)
    design = np.column_stack([np.ones(len(scores)), scores])
    return _estimate_last_coefficient(design, np.zeros(len(scores)), y, groups)


def estimate_calibration_intercept(
    y: ArrayLike, log_odds: ArrayLike, groups: ArrayLike | None = None
) -> IntervalEstimate:
    """Return the intercept with the slope fixed at 1. Positive means underestimated risk."""
    scores = np.asarray(log_odds, dtype=float)
    return _estimate_last_coefficient(np.ones((len(scores), 1)), scores, y, groups)


def fit_calibration_line(
    y: ArrayLike, log_odds: Floats, *, slope_prior_sd: float, offset: Floats | float = 0.0
) -> CalibrationLine:
    """Return the logistic regression of `y` on `log_odds`.

    The slope has a normal prior with mean 1 and SD `slope_prior_sd`. `offset` is added to the
    linear predictor and is not scaled. Raises `ValueError` if the fit does not converge.
    """
    design = np.column_stack([np.ones(len(log_odds)), log_odds])
    precision = np.diag([1e-4, slope_prior_sd**-2])
    solution = _fit_logistic_regression(
        design, log_odds + offset, np.asarray(y, dtype=float), precision
    )
    if solution is None:
        raise ValueError(f"The calibration fit on {len(log_odds)} log-odds did not converge.")
    (intercept, slope_deviation), covariance = solution
    return CalibrationLine(float(intercept), float(1 + slope_deviation), covariance)


def _estimate_last_coefficient(
    design: Floats, offset: Floats, y: Any, groups: ArrayLike | None
) -> IntervalEstimate:
    """Return the unpenalized logistic regression coefficient of the last column of `design`."""
    outcome = np.asarray(y, dtype=float)
    zero_precision = np.zeros((design.shape[1],) * 2)
    if (solution := _fit_logistic_regression(design, offset, outcome, zero_precision)) is None:
        return UNDEFINED_ESTIMATE
    weights, covariance = solution
    if groups is None:
        return IntervalEstimate.from_standard_error(weights[-1], math.sqrt(covariance[-1, -1]))
    influence = design @ covariance[-1] * (outcome - expit(offset + design @ weights))
    return IntervalEstimate.from_standard_error(
        weights[-1], compute_standard_error(influence, groups)
    )


def _fit_logistic_regression(
    design: Floats, offset: Floats, y: Floats, precision: Floats
) -> tuple[Floats, Floats] | None:
    """Return the weights and their covariance by Newton's method, or None if it diverges."""

    def compute_loss(weights: Floats) -> float:
        scores = offset + design @ weights
        return np.logaddexp(0, scores).sum() - y @ scores + weights @ precision @ weights / 2

    weights = np.zeros(design.shape[1])
    for _ in range(MAX_NEWTON_ITERATIONS):
        probabilities = expit(offset + design @ weights)
        information = design.T * (probabilities * (1 - probabilities)) @ design + precision
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
            return None
        step = np.linalg.solve(information, design.T @ (y - probabilities) - precision @ weights)
        if np.abs(step).max() < 1e-7:
            return weights + step, np.linalg.inv(information).astype(float)
        max_loss = compute_loss(weights) + 1e-9 * len(y)  # tolerance for rounding error
        while compute_loss(weights + step) > max_loss:
            step /= 2
        weights = weights + step
    return None


def _encode_groups(groups: ArrayLike) -> Ints:
    return np.unique(np.asarray(groups), return_inverse=True)[1]
