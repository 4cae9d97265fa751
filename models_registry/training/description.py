"""Properties of a fitted model: its card, rules, monotonicity and input profile."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from diseases import get_disease
from diseases.definition import Disease
from diseases.formatting import format_condition
from models_registry.datasets.snapshots import get_public_cohort_card
from models_registry.estimation import estimate_with_predictor
from models_registry.learning.calibration.predictor import NativeRule
from models_registry.learning.features import Floats, Ints
from models_registry.learning.predictor import Predictor
from models_registry.learning.profile import build_profile
from models_registry.learning.validation import metrics
from models_registry.learning.validation.monotonicity import compute_violation_rates
from models_registry.learning.validation.sample_size import count_parameters
from models_registry.model_card import ModelCard
from models_registry.models import Dataset
from models_registry.reports.encoding import to_json_compatible
from models_registry.training.candidates import Candidate
from models_registry.training.settings import RECALIBRATION
from patients.models import Source

MAX_SAMPLE_ROWS = 5000
MAX_APPROXIMATE_EXPLANATION_ROWS = 100  # each row costs dozens of predictions
MIN_REQUIRED_COMPLETENESS = 0.9


def describe_model(
    candidate: Candidate, predictor: Predictor, rows: Ints, *, include_apparent: bool
) -> dict[str, Any]:
    """Return the JSON details of `predictor`, which `candidate` fitted to `rows`.

    `include_apparent` adds its metrics on those same rows, for the .632+ estimator.
    """
    disease, y = candidate.data.disease, candidate.data.y[rows]
    X = candidate.build_input_matrix(rows)
    sample = X[np.random.default_rng(candidate.seed).permutation(len(X))[:MAX_SAMPLE_ROWS]]
    prevalence, features = candidate.compute_prevalence(rows), predictor.features
    completeness = {
        feature.name: np.mean(~np.isnan(values))
        for feature, values in zip(features, X.T, strict=True)
    }
    patients = candidate.data.patient_indices[rows]
    details = {
        "fitted_method": candidate.resolve_method(rows),
        "prevalence": prevalence,
        "patients": len(np.unique(patients)),
        "cases": len(np.unique(patients[y == 1])),
        "required": [
            name
            for name in disease.required
            if completeness.get(name, 0) >= MIN_REQUIRED_COMPLETENESS
        ],
        "parameters": count_parameters(features),
        "profile": build_profile(X, features),
        "directions": compute_violation_rates(
            predictor.predict_log_odds, sample, features, random_state=candidate.seed
        ),
        "rules": list_rules(disease, predictor),
        "rule_fit": _measure_rule_fidelity(predictor, sample, prevalence),
    }
    if include_apparent:
        answers = candidate.data.answers.take(rows)
        log_odds = estimate_with_predictor(disease, answers, predictor).total
        details["apparent"] = {
            "auroc": metrics.compute_auroc(y, log_odds),
            "brier": metrics.estimate_brier_score(y, expit(log_odds)).value,
            # The no-information rate: the mean loss over all pairs of estimate and outcome.
            "uninformed_brier": np.mean(expit(log_odds) * (expit(log_odds) - 2 * y.mean()))
            + y.mean(),
        }
    return to_json_compatible(details)


def build_model_card(
    dataset: Dataset, details: dict[str, Any], base_card: ModelCard | None
) -> ModelCard:
    """Return the card of a model fitted to `dataset`. `base_card` is its parent's card, if any."""
    disease = get_disease(dataset.disease)
    public_card = get_public_cohort_card(disease) if Source.PUBLIC in dataset.sources else None
    card = ModelCard(
        outcome=dataset.outcome,
        population=dataset.population,
        sampling="case_control" if dataset.sampling == "case_control" else "cohort",
        prevalence=details["prevalence"],
        patients=details["patients"],
        cases=details["cases"],
        required=details["required"],
        sources=dataset.sources,
        credits=public_card.credits if public_card else [],
    )
    if base_card:
        card = replace(
            card,
            sources=sorted({*base_card.sources, *card.sources}),
            credits=sorted({*base_card.credits, *card.credits}),
        )
    if base_card and details["fitted_method"] == RECALIBRATION:
        card = replace(
            base_card,
            population=card.population,
            prevalence=card.prevalence,
            patients=card.patients,
            cases=card.cases,
            sources=card.sources,
            credits=card.credits,
            recalibrated=True,
        )
    return card


def list_rules(disease: Disease, predictor: Predictor) -> list[dict[str, Any]]:
    """Return the native rules of `predictor`, displayed or not, followed by its mined rules."""
    rulebook, fields = (
        predictor.rules,
        [disease.fields[feature.name] for feature in predictor.features],
    )
    native_rules: Sequence[NativeRule] = getattr(predictor, "native_rules", ())
    displayed = {frozenset(rule.conditions) for rule in rulebook.rules}
    native_conditions = {frozenset(rule.conditions) for rule, _ in native_rules}
    mined_rules = [
        (rule, int(ratio >= 1))
        for rule, ratio in zip(rulebook.rules, rulebook.likelihood_ratios, strict=True)
        if frozenset(rule.conditions) not in native_conditions
    ]
    return [
        {
            "text": " AND ".join(
                format_condition(fields[condition.column], condition.op, condition.value)
                for condition in rule.conditions
            ),
            "points": "for" if outcome else "against",
            "patients": rule.patient_count,
            "coverage": rule.patient_count
            / max(sum(rule.known_counts or (rulebook.cases, rulebook.controls)), 1),
            "precision": metrics.estimate_proportion(
                rule.cases if outcome else rule.controls, rule.patient_count
            ),
            "own": frozenset(rule.conditions) in native_conditions,
            "shown": frozenset(rule.conditions) in displayed,
        }
        for rule, outcome in (*native_rules, *mined_rules)
    ]


def _measure_rule_fidelity(
    predictor: Predictor, X: Floats, prevalence: float
) -> dict[str, float | None]:
    """Return the rules' coverage of `X`, and the top rule's rate of agreement with the model."""
    if not predictor.is_exact:
        X = X[:MAX_APPROXIMATE_EXPLANATION_ROWS]
    top_rules = predictor.rules.select_rules(X, predictor.explain(X).contributions)[:, 0]
    if not (is_covered := top_rules >= 0).any():
        return {"coverage": 0.0, "agreement": None}
    is_above = predictor.predict_log_odds(X[is_covered]) > logit(prevalence)
    agrees = (predictor.rules.likelihood_ratios[top_rules[is_covered]] > 1) == is_above
    return {"coverage": float(is_covered.mean()), "agreement": float(agrees.mean())}
