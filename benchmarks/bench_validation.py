"""Benchmark 10-fold validation of the default model against EBM's defaults on all cores."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from interpret.glassbox import ExplainableBoostingClassifier

from benchmarks.harness import Metric, get_cohort_directory, measure_seconds
from models_registry.features import build_features
from models_registry.learning.features import Floats, Ints
from models_registry.learning.methods.registry import DEFAULT_METHOD, METHODS
from models_registry.learning.validation.splits import make_stratified_folds
from patients.cohorts.public import read_cohort
from patients.cohorts.synthetic import generate_synthetic_cohort


def collect_metrics() -> Iterator[Metric]:
    cohort = read_cohort("tb", get_cohort_directory())
    names, y = cohort.disease.starter_inputs, cohort.outcome
    validate = partial(_cross_validate, cohort.answers.get_matrix(names), y)
    model = METHODS[DEFAULT_METHOD].build_estimator(build_features(cohort.disease, names), 0)
    own_seconds = measure_seconds(partial(validate, model), repeats=5, warm_up=1)
    peer = measure_seconds(partial(validate, ExplainableBoostingClassifier(n_jobs=-1)))
    label = "10-fold validation of the default model, {:,} TB patients"
    yield Metric(label.format(len(y)), own_seconds, "s", peer=peer, peer_name="EBM")
    large_cohort = generate_synthetic_cohort(cohort.disease, 10 * len(y), seed=1)
    elapsed = measure_seconds(
        partial(
            _cross_validate, large_cohort.answers.get_matrix(names), large_cohort.outcome, model
        ),
        repeats=3,
    )
    yield Metric(label.format(10 * len(y)), elapsed, "s")


def _cross_validate(X: Floats, y: Ints, model: Any) -> None:
    for train, test in make_stratified_folds(y):
        model.fit(X[train], y[train]).predict_proba(X[test])
