"""Measures a model against the site's confirmed outcomes, and detects miscalibration."""

import math
from typing import Any, TypedDict

from scipy.special import expit

from assessments.monitoring.significance import compute_cohens_h, compute_critical_value
from biostatistics import Z_95
from models_registry.learning.validation.metrics import estimate_proportion
from models_registry.learning.validation.performance import (
    OutOfFoldPredictions,
    compute_calibration_curve,
    summarize_performance,
)

MIN_CLASS_COUNT = 20  # positives and negatives, below which no AUROC or slope is computed
RECOMMENDED_CLASS_COUNT = 100  # the usual minimum for a validation study
MIN_EXPECTED_COUNT = 5  # positives and negatives, for the count of positives to be tested
MIN_MISCALIBRATION_RATIO = 1.25  # of the odds or the slope to the ideal, in either direction


class Miscalibration(TypedDict):
    code: str
    text: str


def compute_local_performance(
    predictions: OutOfFoldPredictions, *, total_count: int, review_count: int = 1
) -> dict[str, Any]:
    """Return metrics and miscalibrations for the newest of `total_count` confirmed outcomes.

    `predictions` must have at least one row. `review_count` reviews share the false-alarm rate.
    """
    negative_count, positive_count = predictions.class_counts
    effective_size = len(predictions.y) * predictions.effective_weight
    metrics: dict[str, Any] = {
        "outcomes": len(predictions.y),
        "positives": positive_count,
        "negatives": negative_count,
        "expected": float(expit(predictions.log_odds).mean()),
        "observed": estimate_proportion(
            positive_count * predictions.effective_weight, effective_size
        ),
        "is_enough": min(predictions.class_counts) >= RECOMMENDED_CLASS_COUNT,
    }
    if min(predictions.class_counts) >= MIN_CLASS_COUNT:
        metrics |= summarize_performance(predictions) | {
            "curve": compute_calibration_curve(predictions)
        }
    critical_value = compute_critical_value(
        total_count * predictions.effective_weight, test_count=2 * review_count
    )
    miscalibrations = [
        _check_calibration_level(predictions, critical_value),
        _check_calibration_slope(metrics, critical_value),
    ]
    return metrics | {"miscalibrations": list(filter(None, miscalibrations))}


def _check_calibration_level(
    predictions: OutOfFoldPredictions, critical_value: float
) -> Miscalibration | None:
    """Test calibration-in-the-large: the observed against the expected proportion of positives."""
    probabilities, row_count = expit(predictions.log_odds), len(predictions.y)
    effective_size = row_count * predictions.effective_weight
    expected, observed = float(probabilities.mean()), float(predictions.y.mean())
    # Enough observed outcomes of each class can be tested even if the model expected almost none.
    min_expected_count = min(expected, 1 - expected) * effective_size
    if max(min_expected_count, min(predictions.class_counts)) < MIN_EXPECTED_COUNT:
        return None
    # The variance of outcomes with unequal probabilities, relative to the binomial variance.
    variance = float((probabilities * (1 - probabilities)).mean())
    variance_ratio = variance / (expected * (1 - expected))
    odds = observed * (1 - expected), expected * (1 - observed)
    min_effect_size = critical_value * math.sqrt(variance_ratio / effective_size)
    is_large = max(odds) >= MIN_MISCALIBRATION_RATIO * min(odds)
    if not (is_large and abs(compute_cohens_h(observed, expected)) >= min_effect_size):
        return None
    direction = "low" if observed > expected else "high"
    return {
        "code": f"too_{direction}",
        "text": f"Its estimates are too {direction}: it expected {expected * row_count:,.0f} "
        f"positives among {row_count:,} confirmed outcomes, and there were "
        f"{predictions.class_counts[1]:,}.",
    }


def _check_calibration_slope(
    metrics: dict[str, Any], critical_value: float
) -> Miscalibration | None:
    """Test whether the calibration slope in `metrics`, if there is one, differs from 1."""
    if "calibration_slope" not in metrics:
        return None
    slope, low, high = metrics["calibration_slope"]
    is_significant = abs(slope - 1) >= critical_value * (high - low) / (2 * Z_95)  # False for NaN
    if not is_significant or 1 / MIN_MISCALIBRATION_RATIO < slope < MIN_MISCALIBRATION_RATIO:
        return None
    direction = "extreme" if slope < 1 else "alike"
    return {
        "code": f"too_{direction}",
        "text": f"Its estimates are too {direction}: the calibration slope is {slope:.2f} "
        f"(95% interval {low:.2f} to {high:.2f}), where 1 is ideal.",
    }
