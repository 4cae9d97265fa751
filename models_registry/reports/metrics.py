"""A model's validation metrics, from its out-of-fold predictions."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models_registry.datasets.training_data import MIN_CLASS_COUNT, TrainingData
from models_registry.learning.prevalence import compute_prevalence_offset, shift_probability
from models_registry.learning.validation import performance
from models_registry.learning.validation.comparison import estimate_632_plus
from models_registry.learning.validation.metrics import IntervalEstimate
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.learning.validation.sample_size import (
    compute_riley_sample_size,
    estimate_r_squared,
)
from models_registry.reports.types import RILEY_RULE, SampleSize
from models_registry.reports.verdicts import MIN_RECALIBRATION_CLASS_COUNT

THRESHOLDS = np.arange(1, 100) / 100
AGE_BANDS = ((0, 40, "Under 40"), (40, 60, "40 to 59"), (60, np.inf, "60 and over"))
MAX_SITE_SUBGROUPS = 20


def compute_metrics(
    data: TrainingData,
    predictions: OutOfFoldPredictions,
    details: dict[str, Any],
    *,
    prevalence: float | None,
) -> dict[str, Any]:
    """Return the overall, threshold and subgroup metrics of `predictions`.

    `prevalence` is the site's if the test rows are a case-control sample, or else None.
    """
    overall = performance.summarize_performance(predictions)
    if apparent := details.get("apparent"):
        overall |= _apply_632_plus(overall, apparent)
    target_prevalence = prevalence or float(predictions.y.mean())
    curves = performance.compute_ranking_curves(predictions, target_prevalence)
    return {
        **overall,
        "prevalence": target_prevalence,
        "is_shifted": prevalence is not None,
        "average_precision": curves.pop("average_precision"),
        "curves": curves | {"calibration": performance.compute_calibration_curve(predictions)},
        "thresholds": performance.compute_threshold_metrics(
            predictions, THRESHOLDS, target_prevalence
        ),
        "subgroups": [
            {
                "by": attribute,
                "name": name,
                **_compute_subgroup_metrics(subset, predictions, target_prevalence),
            }
            for attribute, name, rows in _list_subgroups(data)
            if len((subset := predictions.take(rows[predictions.row])).row)
        ],
    }


def assess_sample_size(
    predictions: OutOfFoldPredictions,
    details: dict[str, Any],
    *,
    is_recalibration: bool,
    is_update: bool = False,
) -> SampleSize:
    """Compare the training sample in `details` with the minimum size for its parameter count."""
    patient_count, case_count = details["patients"], details["cases"]
    prevalence = min(case_count / patient_count, 1 - 1 / patient_count)
    parameter_count = 2 if is_recalibration else details["parameters"]
    rule = RILEY_RULE
    if is_recalibration or is_update:
        # The prior of an update supplies the shrinkage that Riley's criteria require of the data.
        min_class_count = MIN_CLASS_COUNT if is_update else MIN_RECALIBRATION_CLASS_COUNT
        rule = f"the rule of {min_class_count} with and without the outcome"
        required_count = math.ceil(
            min_class_count * patient_count / max(min(case_count, patient_count - case_count), 1)
        )
    else:
        r_squared = estimate_r_squared(predictions.y, predictions.log_odds, prevalence)
        required_count = compute_riley_sample_size(
            parameter_count=parameter_count, prevalence=prevalence, r_squared=r_squared
        )
    return {
        "rule": rule,
        "patients": patient_count,
        "cases": case_count,
        "parameters": parameter_count,
        "needed": required_count,
        "enough": patient_count >= required_count,
    }


def _apply_632_plus(
    out_of_bag: dict[str, Any], apparent: dict[str, float]
) -> dict[str, IntervalEstimate]:
    """Return the .632+ AUROC and Brier score, each with the width of its `out_of_bag` interval."""
    auroc, brier = out_of_bag["auroc"], out_of_bag["brier"]
    rank_error = estimate_632_plus(
        apparent=1 - apparent["auroc"], out_of_bag=1 - auroc.value, no_information=0.5
    )
    loss = estimate_632_plus(
        apparent=apparent["brier"],
        out_of_bag=brier.value,
        no_information=apparent["uninformed_brier"],
    )
    return {
        "auroc": _recenter_estimate(auroc, 1 - rank_error),
        "brier": _recenter_estimate(brier, loss),
    }


def _recenter_estimate(estimate: IntervalEstimate, center: float) -> IntervalEstimate:
    return IntervalEstimate(*np.clip(np.array(estimate) + center - estimate.value, 0, 1).tolist())


def _compute_subgroup_metrics(
    subset: OutOfFoldPredictions, all_rows: OutOfFoldPredictions, prevalence: float
) -> dict[str, Any]:
    """Return the metrics of `subset`, under the offset that shifts `all_rows` to `prevalence`."""
    metrics = performance.summarize_performance(subset)
    if "auroc" not in metrics:
        return metrics
    offset = compute_prevalence_offset(float(all_rows.y.mean()), prevalence)
    subset_prevalence = float(shift_probability(float(subset.y.mean()), offset))
    curves = performance.compute_ranking_curves(subset, subset_prevalence)
    return metrics | {
        "average_precision": curves["average_precision"],
        "calibration": performance.compute_calibration_curve(subset),
        "thresholds": performance.compute_threshold_metrics(subset, THRESHOLDS, subset_prevalence),
    }


def _list_subgroups(data: TrainingData) -> list[tuple[str, str, NDArray[np.bool_]]]:
    """Return the attribute, name and row mask of each sex, age band and site."""
    answers, sites = data.records.answers, data.sites
    age = answers["age"]
    groups = [("sex", sex.title(), answers.has_choice("sex", sex)) for sex in ("female", "male")]
    groups += [("age", name, (low <= age) & (age < high)) for low, high, name in AGE_BANDS]
    names, sizes = np.unique(sites, return_counts=True)
    if len(names) > 1:
        largest = sorted(names[np.argsort(-sizes, kind="stable")[:MAX_SITE_SUBGROUPS]])
        groups += [("site", name or "No site", sites == name) for name in largest]
        groups.append(("site", "All other sites", ~np.isin(sites, largest)))
    return groups
