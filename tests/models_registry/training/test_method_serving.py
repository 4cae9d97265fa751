"""Every method can be trained by a run, activated and served through the API."""

from dataclasses import replace

import numpy as np
import pytest

from diseases import get_disease
from models_registry.learning.methods.auto import AutoClassifier
from models_registry.learning.methods.registry import METHODS
from models_registry.learning.rules.rulebook import RuleBook
from models_registry.reports.label import build_label
from tests.models_registry.learning.methods.examples import FAST_OPTIONS, RULE_METHODS
from tests.models_registry.synthetic_data import generate_outcomes
from tests.support.training import (
    generate_training_rows,
    run_training,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.one_database]
SYMPTOMS = ("cough", "fever", "weight_loss", "night_sweats", "hiv")
POSITIVE_ANSWERS = {"age": 30, "sex": "male", "symptom_days": 40} | dict.fromkeys(SYMPTOMS, True)
NEGATIVE_ANSWERS = (
    POSITIVE_ANSWERS | dict.fromkeys(SYMPTOMS[1:], False) | {"sex": "female", "symptom_days": 2}
)


@pytest.mark.parametrize("name", METHODS)
def test_method_activated_returns_probability_and_rules(
    name, create_api_client, stub_charts, monkeypatch
):
    if name in FAST_OPTIONS:
        monkeypatch.setitem(METHODS, name, replace(METHODS[name], options=FAST_OPTIONS[name]))
    if name in RULE_METHODS:  # so that only native rules are returned
        mining = "models_registry.learning.calibration.fitting.mine_rules"
        monkeypatch.setattr(mining, lambda *data, **options: RuleBook())
    entered, _, _ = generate_training_rows(rows=450)
    symptoms = entered[:, [get_disease("tb").fields.column[symptom] for symptom in SYMPTOMS]]
    # One strong symptom gives every rule learner a rule that enough held-out patients meet.
    log_odds = np.nan_to_num(symptoms) @ [0, 0.5, 5, 0.5, 0.5] - 2.5
    store_training_rows("tb", entered, generate_outcomes(log_odds, np.random.default_rng(0)))
    version, client = (
        train_best_version(methods=[name], folds=2, inputs=list(POSITIVE_ANSWERS)),
        create_api_client("admin"),
    )
    reason = {"reason": "Pilot", "override": True}
    assert client.post(f"/api/v1/models/{version.id}/activate", reason).json()["is_live"]

    positive, negative = (
        client.post("/api/v1/assessments", {"disease": "tb", "answers": answers}).json()
        for answers in (POSITIVE_ANSWERS, NEGATIVE_ANSWERS)
    )
    assert positive["model"]["method"] == name
    assert 0 < negative["probability"] < positive["probability"] < 1
    assert positive["rules"][0]["ratio"] > 1
    assert negative["rules"] or name in RULE_METHODS  # a decision list may apply its default rule


@pytest.mark.parametrize("choice", ["additive", "naive_bayes"])
def test_auto_method_selected_model_equals_direct_fit(
    choice, starter_models, stub_charts, monkeypatch
):
    monkeypatch.setitem(METHODS, "auto", replace(METHODS["auto"], options=FAST_OPTIONS["auto"]))
    monkeypatch.setattr(
        AutoClassifier, "_is_significant_gain", lambda self, gains: choice != "additive"
    )
    store_training_rows("tb", *generate_training_rows())
    run = run_training(methods=["auto", choice], folds=2, inputs=list(POSITIVE_ANSWERS))
    selected, requested = (run.versions.get(method=name) for name in ("auto", choice))
    assert (selected.format, selected.reference) == (requested.format, requested.reference)
    assert selected.validation == requested.validation
    assert selected.validation[0]["auroc"] > 0.5
    assert METHODS[choice].title in str(build_label(selected))
