"""Benchmark in-process scoring: one explained patient, and many rows against EBM."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from benchmarks.harness import Metric, measure_interleaved, measure_seconds, set_up_django


def collect_metrics() -> Iterator[Metric]:
    set_up_django()
    for key in ("tb", "diabetes", "heart"):
        yield _measure_single_patient(key)
        yield from _compare_with_ebm(key)


def _measure_single_patient(disease_key: str) -> Metric:
    from assessments.scoring import score_answers
    from assessments.scoring.results import build_results
    from diseases import get_disease
    from diseases.parsing import parse_answers
    from models_registry.serving import get_active_model_and_policy
    from patients.cohorts.synthetic import generate_synthetic_cohort

    disease, (model, policy) = get_disease(disease_key), get_active_model_and_policy(disease_key)
    answers = generate_synthetic_cohort(disease, 500, seed=11).answers
    has_estimate = ~np.isnan(score_answers(disease, model, policy, answers).estimates.probability)
    patients = cycle(answers.take(has_estimate).serialize_rows())

    def score_next_patient() -> None:
        build_results(
            score_answers(disease, model, policy, parse_answers(disease, [next(patients)])[0])
        )

    elapsed = measure_seconds(score_next_patient, repeats=2000, warm_up=50)
    return Metric(f"One {disease_key} patient, validated and explained", elapsed * 1000, "ms")


def _compare_with_ebm(disease_key: str) -> Iterator[Metric]:
    from interpret.glassbox import ExplainableBoostingClassifier

    from diseases import get_disease
    from models_registry.serving import get_active_model_and_policy
    from patients.cohorts.synthetic import generate_synthetic_cohort

    model, _ = get_active_model_and_policy(disease_key)
    assert model
    training = generate_synthetic_cohort(get_disease(disease_key), 920, seed=12)
    peer = ExplainableBoostingClassifier()
    peer.fit(training.answers.get_matrix(model.inputs), training.outcome)
    for rows in (100_000, 1_000_000):
        X = generate_synthetic_cohort(get_disease(disease_key), rows, seed=13).answers.get_matrix(
            model.inputs
        )
        own_seconds, peer_seconds = measure_interleaved(
            partial(model.predictor.explain, X), partial(_explain_with_ebm, peer, X), rounds=5
        )
        label = f"{rows:,} {disease_key} rows with contributions"
        yield Metric(label, own_seconds, "s", peer=peer_seconds, peer_name="EBM")


def _explain_with_ebm(peer: Any, X: Any) -> None:
    peer.predict_proba(X)
    peer.eval_terms(X)
