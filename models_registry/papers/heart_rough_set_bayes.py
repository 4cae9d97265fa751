"""Rough-set feature selection with Jelinek-Mercer naive Bayes (Prema and Umamaheswari, 2016)."""

import timeit
from functools import partial
from typing import Any

import numpy as np

from models_registry.learning.methods.discretization import Discretizer
from models_registry.learning.methods.rough_sets import compute_approximations, find_smallest_reduct
from models_registry.papers.protocol import (
    ExperimentData,
    ProgressTracker,
    TrialResult,
    run_trials,
    select_cleveland,
)
from models_registry.papers.results import (
    ExperimentReport,
    MethodResult,
    format_percent,
    format_results_table,
    format_table,
)
from patients.cohorts import Cohort

DISEASE = "heart"
PUBLISHED_MILLISECONDS = {2: 0.35, 4: 0.58}
RATE_LABELS = {
    "prediction_rate": "Prediction rate, TP / all",
    "papers_false_positive_rate": "Paper's FPR, FP / (TP + FP)",
    "false_positive_rate": "Standard FPR, FP / (FP + TN)",
}


def run_experiment(cohort: Cohort, repeats: int, track: ProgressTracker) -> ExperimentReport:
    """Cross-validate the method on `cohort` `repeats` times, and measure its reduct search."""
    data = select_cleveland(cohort)
    estimators = {
        "rough_set_bayes": data.build_estimator("rough_set_bayes"),
        "rough_set_bayes, no reduct": data.build_estimator("rough_set_bayes", use_reduct=False),
        "naive_bayes": data.build_estimator("naive_bayes"),
    }
    trials = run_trials(estimators, data, track(data.make_folds(repeats)), _count_used_features)
    results = [_build_result(name, trial) for name, trial in trials.items()]
    scaling_rows = _measure_metrics_by_feature_count(data, estimators["rough_set_bayes"].n_bins)
    results[0].details["by_feature_count"] = scaling_rows
    rates = (
        [
            result.method,
            *(format_percent(result.details[rate]) for rate in RATE_LABELS),
            f"{result.details['features']:.1f}",
        ]
        for result in results
    )
    header = ["Features", "Lower approximation", "Upper", "Reduct", "ms", "Paper's ms"]
    sections = [
        format_results_table(f"{repeats} × 10-fold cross-validation", results),
        format_table(
            "The paper's measures (%)", ["Method", *RATE_LABELS.values(), "Features"], rates
        ),
        format_table(
            "The patients with disease, and the search for a reduct, on the first features",
            header,
            (["" if cell is None else cell for cell in row.values()] for row in scaling_rows),
        ),
        "The paper states its accuracy and rates only as gains over two other systems, on at "
        "most 30 patients.",
    ]
    return ExperimentReport(
        data.format_summary("Cleveland, complete rows"), True, results, sections
    )


def _count_used_features(model: Any, train_data: ExperimentData) -> int:
    return len(model.reduct_.columns if hasattr(model, "reduct_") else train_data.features)


def _build_result(name: str, trial: TrialResult) -> MethodResult:
    result = MethodResult(name, trial.confusion_by_repeat)
    result.details.update(
        prediction_rate=result.mean_confusion["true_positives"]
        / sum(result.mean_confusion.values()),
        papers_false_positive_rate=result.false_discovery_rate,
        false_positive_rate=1 - result.compute_mean("specificity"),
        features=float(np.mean(trial.measurements)),
    )
    return result


def _measure_metrics_by_feature_count(
    data: ExperimentData, n_bins: int
) -> list[dict[str, float | None]]:
    """Return the approximation sizes, reduct size and search time per prefix of the features."""
    codes = Discretizer.fit(data.X, data.features, n_bins)(data.X)
    rows = []
    for feature_count in range(2, codes.shape[1] + 1):
        search = partial(
            find_smallest_reduct, codes[:, :feature_count], data.y, np.zeros(feature_count)
        )
        lower, upper = compute_approximations(codes[:, :feature_count], data.y == 1)
        rows.append(
            {
                "features": feature_count,
                "lower_approximation": int(lower.sum()),
                "upper_approximation": int(upper.sum()),
                "reduct": len(search().columns),
                "milliseconds": round(1000 * min(timeit.repeat(search, number=1, repeat=5)), 2),
                "published_milliseconds": PUBLISHED_MILLISECONDS.get(feature_count),
            }
        )
    return rows
