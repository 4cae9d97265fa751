"""Ten methods for TB, and a staged selection among them (doi:10.5815/ijmecs.2013.08.02)."""

from collections.abc import Mapping
from typing import NamedTuple

from models_registry.learning.features import Ints
from models_registry.learning.validation.comparison import estimate_632_plus
from models_registry.learning.validation.splits import make_bootstrap_folds
from models_registry.papers.protocol import (
    SEED,
    ExperimentData,
    ProgressTracker,
    TrialResult,
    run_trials,
)
from models_registry.papers.results import (
    ExperimentReport,
    MethodResult,
    format_percent,
    format_results_table,
    format_table,
)
from patients.cohorts import Cohort

DISEASE = "tb"
METHODS = (
    *("lda", "lda_class_dependent", "svm", "c45", "knn", "logistic", "multinomial_logistic"),
    *("pls_da", "kmeans", "entropy_clustering", "apriori"),
)
BOOTSTRAPS_PER_REPEAT = 3
PUBLISHED = {
    "pls_da": {
        "accuracy": 0.963215,
        "milliseconds": 852,
        "cross_validation_error": 0.0367,
        "bootstrap_error": 0.2254,
    }
}


class SelectionStage(NamedTuple):
    """A filter that passes the methods whose `metric` is below `limit`."""

    metric: str
    limit: float
    published_count: int  # number of methods that passed in the paper


SELECTION_STAGES = (
    SelectionStage("milliseconds", 1200, 9),
    SelectionStage("positive_precision", 0.05, 6),
    SelectionStage("cross_validation_error", 0.06, 5),
    SelectionStage("bootstrap_error", 0.29, 3),
)


def run_experiment(cohort: Cohort, repeats: int, track: ProgressTracker) -> ExperimentReport:
    """Cross-validate and bootstrap every method on `cohort`, then apply `SELECTION_STAGES`."""
    data = ExperimentData.from_cohort(cohort)
    estimators = {name: data.build_estimator(name) for name in METHODS}
    cv_trials = run_trials(estimators, data, track(data.make_folds(repeats)))
    bootstrap_folds = make_bootstrap_folds(
        data.y, n_resamples=BOOTSTRAPS_PER_REPEAT * repeats, random_state=SEED
    )
    bootstrap_trials = run_trials(estimators, data, track(bootstrap_folds))
    results = []
    for name, trial in cv_trials.items():
        result = MethodResult(name, trial.confusion_by_repeat, PUBLISHED.get(name, {}))
        apparent = estimators[name].fit(data.X, data.y).predict(data.X)
        result.details.update(
            milliseconds=1000 * trial.cpu_seconds,
            positive_precision=result.false_discovery_rate,
            cross_validation_error=1 - result.compute_mean("accuracy"),
            bootstrap_error=_estimate_bootstrap_error(data.y, apparent, bootstrap_trials[name]),
        )
        results.append(result)
    stages = run_selection_stages({result.method: result.details for result in results})
    for result in results:
        result.details["funnel_stages_passed"] = sum(
            result.method in passing for _, passing in stages
        )
        result.details["selected"] = result.method in stages[-1][1]
    sections = [
        format_results_table(f"{repeats} × 10-fold cross-validation", results),
        _format_criteria_table(results),
        format_table(
            "The funnel",
            ["Test", "Left"],
            [(criterion, ", ".join(passing)) for criterion, passing in stages],
        ),
        "The paper's funnel ends with pls_da: 852 ms, 3.7% cross-validation error and 22.5% "
        "bootstrap error.",
    ]
    return ExperimentReport(data.format_summary("Kharitode cohort"), False, results, sections)


def run_selection_stages(metrics: Mapping[str, Mapping[str, float]]) -> list[tuple[str, list[str]]]:
    """Return each criterion with the methods that remain after it, given `metrics` by method.

    The limits were chosen for the paper's data. If no method passes one, the best `published_count`
    methods remain.
    """
    remaining, stages = list(metrics), []
    for metric, limit, published_count in SELECTION_STAGES:
        criterion = f"{metric.replace('_', ' ')} under {limit:g}"
        ranked = sorted(remaining, key=lambda name: metrics[name][metric])
        if not (passing := [name for name in ranked if metrics[name][metric] < limit]):
            passing = ranked[:published_count]
            criterion = f"{criterion}: none, so the best {published_count}"
        # Keep the original order, so that timing never breaks a tie.
        remaining = [name for name in remaining if name in passing]
        stages.append((criterion, remaining))
    best = min(remaining, key=lambda name: metrics[name]["cross_validation_error"])
    return [*stages, ("highest accuracy", [best])]


def _estimate_bootstrap_error(y: Ints, apparent: Ints, trial: TrialResult) -> float:
    """Return the .632+ error from the `apparent` predictions and the out-of-bag `trial`."""
    tn, fp, fn, tp = trial.confusion.sum(axis=0)
    return estimate_632_plus(
        apparent=float((apparent != y).mean()),
        out_of_bag=float((fp + fn) / (tn + fp + fn + tp)),
        no_information=float(y.mean() * (1 - apparent.mean()) + (1 - y.mean()) * apparent.mean()),
    )


def _format_criteria_table(results: list[MethodResult]) -> str:
    header = ["Method", "ms per fold", "FP / (TP + FP)", "Cross-validation error", ".632+ error"]
    rows = (
        [result.method, f"{result.details['milliseconds']:.0f}"]
        + [format_percent(result.details[stage.metric]) for stage in SELECTION_STAGES[1:]]
        for result in results
    )
    return format_table("What the funnel tests (%)", header, rows)
