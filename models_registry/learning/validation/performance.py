"""Out-of-fold predictions, and the metrics and curves computed from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from models_registry.learning.features import Floats, Ints, Mask
from models_registry.learning.prevalence import compute_prevalence_offset, shift_probability
from models_registry.learning.validation import metrics
from models_registry.learning.validation.metrics import IntervalEstimate

MAX_CURVE_POINTS = 200
MAX_CALIBRATION_BINS = 10
MIN_CLASS_COUNT = 5  # minimum per class for reporting metrics


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """The concatenated test rows of all folds. A row occurs once per fold that tested it."""

    row: Ints
    fold: Ints
    group: Ints
    y: Ints
    log_odds: Floats

    def take(self, indices: Mask | Ints) -> OutOfFoldPredictions:
        """Return the predictions selected by `indices`, an index array or a mask."""
        return OutOfFoldPredictions(
            self.row[indices],
            self.fold[indices],
            self.group[indices],
            self.y[indices],
            self.log_odds[indices],
        )

    @cached_property
    def class_counts(self) -> tuple[int, int]:
        """Number of distinct negative rows and distinct positive rows."""
        distinct_y = self.y[np.unique(self.row, return_index=True)[1]]
        return len(distinct_y) - int(distinct_y.sum()), int(distinct_y.sum())

    @cached_property
    def effective_weight(self) -> float:
        """Weight of one prediction in an interval: the reciprocal of the design effect.

        A group has a total weight of 1 if its residuals are identical, and 1 per distinct row if
        they are independent.
        """
        errors = self.y - expit(self.log_odds)
        errors -= errors.mean()
        clustered_variance = metrics.compute_standard_error(errors, self.group) ** 2
        max_weight = sum(self.class_counts) / len(self.row)
        return (
            min(float(errors @ errors / clustered_variance), max_weight)
            if clustered_variance
            else max_weight
        )


def summarize_performance(predictions: OutOfFoldPredictions) -> dict[str, Any]:
    """Return the counts, AUROC, Brier score and calibration of `predictions`.

    Only the counts are returned if a class has fewer than `MIN_CLASS_COUNT` rows.
    """
    y, log_odds, group = predictions.y, predictions.log_odds, predictions.group
    counts = {"patients": sum(predictions.class_counts), "cases": predictions.class_counts[1]}
    if min(predictions.class_counts) < MIN_CLASS_COUNT:
        return counts
    return counts | {
        "auroc": metrics.estimate_auroc(y, log_odds, group),
        "brier": metrics.estimate_brier_score(y, expit(log_odds), group),
        "calibration_slope": metrics.estimate_calibration_slope(y, log_odds, group),
        "calibration_intercept": metrics.estimate_calibration_intercept(y, log_odds, group),
    }


def compute_ranking_curves(predictions: OutOfFoldPredictions, prevalence: float) -> dict[str, Any]:
    """Return the ROC curve, precision-recall curve and average precision at `prevalence`."""
    ranks = np.unique(-predictions.log_odds, return_inverse=True)[1]
    cases, controls = np.bincount(ranks, predictions.y), np.bincount(ranks, 1 - predictions.y)
    recall, false_positive_rate = cases.cumsum() / cases.sum(), controls.cumsum() / controls.sum()
    precision = prevalence * recall / (prevalence * recall + (1 - prevalence) * false_positive_rate)
    average_precision = float(precision @ cases / cases.sum())
    path_length = recall + false_positive_rate
    point_indices = np.unique(
        np.searchsorted(path_length, np.linspace(0, path_length[-1], MAX_CURVE_POINTS))
    )
    effective_cases = cases.sum() * predictions.effective_weight
    return {
        # Binomial interval over the cases, as in Boyd et al., ECML 2013.
        "average_precision": metrics.estimate_proportion(
            min(average_precision, 1) * effective_cases, effective_cases
        ),
        "recall": recall[point_indices],
        "false_alarms": false_positive_rate[point_indices],
        "precision": precision[point_indices],
    }


def compute_calibration_curve(predictions: OutOfFoldPredictions) -> list[dict[str, Any]]:
    """Return the mean predicted and observed risk in quantile bins. Ties are in the same bin."""
    bin_count = int(np.clip(sum(predictions.class_counts) // 20, 2, MAX_CALIBRATION_BINS))
    edges = np.unique(np.quantile(predictions.log_odds, np.arange(1, bin_count) / bin_count))
    bin_indices = np.searchsorted(edges, predictions.log_odds)
    subsets = (predictions.take(bin_indices == bin_index) for bin_index in np.unique(bin_indices))
    return [
        {
            "estimated": float(expit(subset.log_odds).mean()),
            "observed": metrics.estimate_proportion(
                subset.y.sum() * predictions.effective_weight,
                len(subset.y) * predictions.effective_weight,
            ),
        }
        for subset in subsets
    ]


def compute_threshold_metrics(
    predictions: OutOfFoldPredictions, thresholds: Floats, prevalence: float
) -> list[dict[str, Any]]:
    """Return the classification metrics and net benefit at each of `thresholds`.

    Predictions and predictive values are shifted to `prevalence`. The confusion matrix counts
    remain those of the sample.
    """
    offset = compute_prevalence_offset(float(predictions.y.mean()), prevalence)
    log_odds_thresholds, is_cohort = logit(thresholds) - offset, bool(abs(offset) < 1e-9)
    controls, cases = (np.sort(predictions.log_odds[predictions.y == label]) for label in (0, 1))
    tp_counts, fp_counts = (
        len(scores) - np.searchsorted(scores, log_odds_thresholds) for scores in (cases, controls)
    )
    table = []
    for threshold, tp_count, fp_count in zip(
        thresholds.tolist(), tp_counts, fp_counts, strict=True
    ):
        tp, fp, fn, tn = predictions.effective_weight * np.array(
            [tp_count, fp_count, len(cases) - tp_count, len(controls) - fp_count]
        )
        true_positives = round(tp_count / len(cases) * predictions.class_counts[1])
        false_positives = round(fp_count / len(controls) * predictions.class_counts[0])
        table.append(
            {
                "threshold": threshold,
                "true_positives": true_positives,
                "false_negatives": predictions.class_counts[1] - true_positives,
                "false_positives": false_positives,
                "true_negatives": predictions.class_counts[0] - false_positives,
                "sensitivity": metrics.estimate_proportion(tp, tp + fn),
                "specificity": metrics.estimate_proportion(tn, tn + fp),
                "ppv": _shift_estimate(metrics.estimate_proportion(tp, tp + fp), offset),
                "npv": _shift_estimate(metrics.estimate_proportion(tn, tn + fn), -offset),
                **_estimate_net_benefit(tp, fp, fn, tn, threshold, prevalence, is_cohort=is_cohort),
            }
        )
    return table


def _estimate_net_benefit(
    tp: float, fp: float, fn: float, tn: float, threshold: float, prevalence: float, is_cohort: bool
) -> dict[str, Any]:
    """Return Vickers and Elkin's net benefit of the model and of treating all patients.

    If `is_cohort`, the interval includes the sampling variance of `prevalence`.
    """
    false_positive_weight = (1 - prevalence) * threshold / (1 - threshold)
    sensitivity, false_positive_rate = tp / (tp + fn), fp / (fp + tn)
    variance = prevalence**2 * sensitivity * (1 - sensitivity) / (tp + fn)
    variance += (
        false_positive_weight**2 * false_positive_rate * (1 - false_positive_rate) / (fp + tn)
    )
    if is_cohort:
        prevalence_derivative = sensitivity + false_positive_rate * threshold / (1 - threshold)
        variance += prevalence_derivative**2 * prevalence * (1 - prevalence) / (tp + fp + fn + tn)
    return {
        "net_benefit": IntervalEstimate.from_standard_error(
            prevalence * sensitivity - false_positive_weight * false_positive_rate, variance**0.5
        ),
        "net_benefit_of_all": prevalence - false_positive_weight,
    }


def _shift_estimate(estimate: IntervalEstimate, offset: float) -> IntervalEstimate:
    return IntervalEstimate(*shift_probability(estimate, offset).tolist())
