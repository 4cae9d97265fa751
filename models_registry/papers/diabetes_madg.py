"""MADG compared with sequential covering for diabetes (Amalarathinam and Vignesh, IJPAM 118)."""

from typing import Any

import numpy as np

from models_registry.papers.protocol import ExperimentData, ProgressTracker, TrialResult, run_trials
from models_registry.papers.results import (
    ExperimentReport,
    MethodResult,
    format_percent,
    format_results_table,
    format_table,
)
from patients.cohorts import Cohort

DISEASE = "diabetes"
INPUTS = ("ogtt_glucose", "bmi", "diastolic_bp")
# From the paper's rule list: 1 rule tests only glucose, and 14 test all three inputs.
PUBLISHED = {"madg": {"rules": 15, "antecedents": (1 + 14 * 3) / 15}}


def run_experiment(cohort: Cohort, repeats: int, track: ProgressTracker) -> ExperimentReport:
    """Cross-validate both methods on `cohort` `repeats` times, with and without class weights."""
    data = ExperimentData.from_cohort(cohort, INPUTS).drop_incomplete_rows()
    estimators = {
        name + (", balanced" if balanced else ""): data.build_estimator(name, balanced=balanced)
        for balanced in (False, True)
        for name in ("madg", "sequential_covering")
    }
    trials = run_trials(estimators, data, track(data.make_folds(repeats)), _measure_model)
    results = [
        MethodResult(
            name, trial.confusion_by_repeat, PUBLISHED.get(name, {}), _summarize_trial(trial)
        )
        for name, trial in trials.items()
    ]
    sections = [
        format_results_table(f"{repeats} × 10-fold cross-validation", results),
        _format_rules_table(results),
        f"Calling nobody diabetic is {format_percent(1 - data.y.mean())}% accurate here: read the "
        "balanced accuracy.\nThe paper lists 15 rules with 2.9 antecedents each. Its table of "
        "accuracies has no legible figures.",
    ]
    source = "NHANES 2013-16, with 2-hour glucose, BMI and diastolic pressure"
    return ExperimentReport(data.format_summary(source), False, results, sections)


def _measure_model(model: Any, train_data: ExperimentData) -> tuple[float, int, int]:
    """Return the training accuracy, rule count and antecedent count of `model`.

    An interval on one feature counts as one antecedent, as in the paper.
    """
    antecedents = sum(
        len({condition.column for condition in rule.conditions}) for rule in model.rules_
    )
    return model.score(train_data.X, train_data.y), len(model.rules_), antecedents


def _summarize_trial(trial: TrialResult) -> dict[str, float]:
    accuracy, rules, antecedents = np.array(trial.measurements).T
    return {
        "train_accuracy": accuracy.mean(),
        "train_accuracy_sd": accuracy.std(ddof=1),
        "rules": rules.mean(),
        "antecedents": antecedents.sum() / max(rules.sum(), 1),
    }


def _format_rules_table(results: list[MethodResult]) -> str:
    rows = (
        [
            result.method,
            f"{format_percent(result.details['train_accuracy'])} ± "
            f"{format_percent(result.details['train_accuracy_sd'])}",
            result.format_mean_and_sd("accuracy"),
            f"{result.details['rules']:.1f}",
            f"{result.details['antecedents']:.1f}",
        ]
        for result in results
    )
    header = ["Method", "Training accuracy", "Test accuracy", "Rules", "Antecedents"]
    return format_table("The paper's measures", header, rows)
