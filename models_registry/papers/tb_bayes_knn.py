"""Naive Bayes compared with k-NN for TB, by training fraction (Maniya, Hasan and Patel)."""

import numpy as np

from models_registry.learning.validation.splits import Fold
from models_registry.papers.protocol import FOLD_COUNT, ExperimentData, ProgressTracker, run_trials
from models_registry.papers.results import ExperimentReport, MethodResult, format_results_table
from patients.cohorts import Cohort

DISEASE = "tb"
METHODS = ("naive_bayes", "knn_hamming")
PUBLISHED_TRAINING_FOLDS = 5  # of 10
PUBLISHED = {("naive_bayes", PUBLISHED_TRAINING_FOLDS): {"accuracy": 0.78}}


def run_experiment(cohort: Cohort, repeats: int, track: ProgressTracker) -> ExperimentReport:
    """Evaluate both methods on `cohort` at training fractions from 0.1 to 0.9, `repeats` times."""
    data = ExperimentData.from_cohort(cohort)
    estimators = {name: data.build_estimator(name) for name in METHODS}
    folds, results = data.make_folds(repeats), []
    for training_fold_count in track(range(1, FOLD_COUNT)):
        for name, trial in run_trials(
            estimators, data, make_rotating_splits(folds, training_fold_count)
        ).items():
            published = PUBLISHED.get((name, training_fold_count), {})
            # Each split counts as one repeat with a single fold.
            label = f"{name}, trained on {training_fold_count}0%"
            details = {"training_share": training_fold_count / FOLD_COUNT}
            results.append(MethodResult(label, trial.confusion[:, None], published, details))
    results.sort(key=lambda result: not result.method.startswith(METHODS[0]))
    sections = [
        format_results_table(f"{len(folds)} stratified splits at each training share", results),
        'The paper trains on half, and gives one figure, "nearly 78%", for its naive Bayes system.',
    ]
    return ExperimentReport(data.format_summary("Kharitode cohort"), False, results, sections)


def make_rotating_splits(folds: list[Fold], training_fold_count: int) -> list[Fold]:
    """Return splits that train on each cyclic run of `training_fold_count` test sets of `folds`."""
    splits = []
    for start in range(0, len(folds), FOLD_COUNT):
        test_sets = [fold.test for fold in folds[start : start + FOLD_COUNT]]
        for rotation in range(FOLD_COUNT):
            rotated = test_sets[rotation:] + test_sets[:rotation]
            splits.append(
                Fold(
                    np.concatenate(rotated[:training_fold_count]),
                    np.concatenate(rotated[training_fold_count:]),
                )
            )
    return splits
