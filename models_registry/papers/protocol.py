"""Shared experiment protocol: datasets, folds and evaluation of estimators."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models_registry.features import build_features
from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.methods.registry import METHODS
from models_registry.learning.validation.splits import Fold, make_stratified_folds
from patients.cohorts import Cohort, get_cohort_inputs

SEED = 0
FOLD_COUNT = 10
# Wraps a sequence of work items to report progress, as `tqdm` does.
ProgressTracker = Callable[[Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class ExperimentData:
    """The feature matrix, outcomes and feature metadata of an experiment."""

    X: Floats
    y: Ints
    features: Features

    @classmethod
    def from_cohort(cls, cohort: Cohort, names: Sequence[str] = ()) -> ExperimentData:
        """Return the fields `names` of `cohort`, or all of its inputs if `names` is empty."""
        names = names or get_cohort_inputs(cohort.disease)
        return cls(
            cohort.answers.get_matrix(names), cohort.outcome, build_features(cohort.disease, names)
        )

    def take(self, rows: NDArray[Any]) -> ExperimentData:
        return replace(self, X=self.X[rows], y=self.y[rows])

    def drop_incomplete_rows(self) -> ExperimentData:
        return self.take(np.isnan(self.X).sum(axis=1) == 0)

    def make_folds(self, repeats: int) -> list[Fold]:
        return make_stratified_folds(
            self.y, n_splits=FOLD_COUNT, n_repeats=repeats, random_state=SEED
        )

    def format_summary(self, source: str) -> str:
        return f"{source}: {len(self.y):,} patients, {self.y.sum():,} with the disease."

    def build_estimator(self, name: str, **options: Any) -> Any:
        """Return the estimator for method `name` with `options`, unweighted as in the papers."""
        estimator = METHODS[name].build_estimator(self.features, SEED)
        unweighted = {"balanced": False} if "balanced" in estimator.get_params() else {}
        return estimator.set_params(**unweighted | options)


def select_cleveland(cohort: Cohort) -> ExperimentData:
    """Return the complete Cleveland rows of `cohort`, with `vessels` as a choice, as published."""
    data = (
        ExperimentData.from_cohort(cohort).take(cohort.site == "Cleveland").drop_incomplete_rows()
    )
    features = tuple(
        replace(feature, kind="choice", levels=4, direction=0)
        if feature.name == "vessels"
        else feature
        for feature in data.features
    )
    return replace(data, features=features)


def compute_confusion_matrix(y: Ints, predicted: NDArray[Any]) -> Floats:
    """Return TN, FP, FN and TP on the last axis. `predicted` may have leading batch axes."""
    return ((2 * y + predicted)[..., None] == np.arange(4)).sum(axis=-2).astype(float)


@dataclass(frozen=True)
class TrialResult:
    """The results of one estimator on a sequence of folds."""

    confusion: Floats  # (n_folds, 4)
    cpu_seconds: float  # mean per fold, to fit and predict
    measurements: list[Any]

    @property
    def confusion_by_repeat(self) -> Floats:
        return self.confusion.reshape(-1, FOLD_COUNT, 4)


def run_trials(
    estimators: Mapping[str, Any],
    data: ExperimentData,
    folds: Iterable[Fold],
    measure_model: Callable[[Any, ExperimentData], Any] = lambda model, train_data: None,
) -> dict[str, TrialResult]:
    """Evaluate `estimators` on the same `folds`, calling `measure_model` on each fitted model."""
    fold_results: dict[str, list[tuple[Floats, float, Any]]] = {name: [] for name in estimators}
    for train, test in folds:
        train_data, test_data = data.take(train), data.take(test)
        for name, estimator in estimators.items():
            start = time.process_time()
            predicted = estimator.fit(train_data.X, train_data.y).predict(test_data.X)
            cpu_seconds = time.process_time() - start
            fold_results[name].append(
                (
                    compute_confusion_matrix(test_data.y, predicted),
                    cpu_seconds,
                    measure_model(estimator, train_data),
                )
            )
    trials = {}
    for name, results in fold_results.items():
        matrices, times, measurements = zip(*results, strict=True)
        trials[name] = TrialResult(np.array(matrices), float(np.mean(times)), list(measurements))
    return trials
