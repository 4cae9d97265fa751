"""Tests of the parameter changes that `update_predictor` makes, and of what it inherits."""

import numpy as np
import pytest
from scipy.special import expit

from diseases import get_disease
from models_registry.estimation import estimate_with_predictor
from models_registry.learning.additive.estimator import AdditiveClassifier
from models_registry.serialization import deserialize_model, serialize_model
from models_registry.updating import LocalRecords, update_predictor
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.patients import load_starter_model

pytestmark = pytest.mark.slow


def predict_site_log_odds(key, predictor, answers):
    return estimate_with_predictor(get_disease(key), answers, predictor).total


def simulate_site(disease_key, row_count, *, seed=0, shift=lambda answers: 0):
    """Return records, and their true log-odds: the starter's plus `shift`."""
    disease = get_disease(disease_key)
    answers = generate_synthetic_cohort(disease, row_count, seed).answers
    answers = answers.take(disease.find_estimable_rows(answers))
    log_odds = predict_site_log_odds(
        disease_key, load_starter_model(disease_key).predictor, answers
    ) + shift(answers)
    y = np.random.default_rng(seed + 100).random(len(answers)) < expit(log_odds)
    return LocalRecords(answers, y.astype(np.intp), np.arange(len(y))), log_odds


def update_model(disease_key, records, base=None, names=()):
    base = base or load_starter_model(disease_key).predictor
    predictor = update_predictor(
        get_disease(disease_key), base, records, names, is_level_comparable=True
    )
    return deserialize_model(serialize_model(predictor))


def compute_error(key, predictor, records, log_odds):
    return np.abs(
        expit(predict_site_log_odds(key, predictor, records.answers)) - expit(log_odds)
    ).mean()


def shift_log_odds_by_sex(answers):
    return 1.5 * answers.has_choice("sex", "male")


@pytest.mark.parametrize("key", ["tb", "diabetes", "heart"])
def test_update_magnitude_increases_with_record_count(key):
    records, log_odds = simulate_site(key, 5000, shift=shift_log_odds_by_sex)
    starter = load_starter_model(key).predictor
    few = update_model(key, records.take(np.arange(30)))
    change = predict_site_log_odds(key, few, records.answers) - predict_site_log_odds(
        key, starter, records.answers
    )
    assert change.std() < 0.5 * shift_log_odds_by_sex(records.answers).std()
    error = compute_error(key, update_model(key, records), records, log_odds)
    X = records.answers.get_matrix([feature.name for feature in starter.features])
    trained_anew = AdditiveClassifier(starter.features).fit(X, records.y).model_
    assert error < compute_error(key, starter, records, log_odds)
    assert error < 1.1 * compute_error(key, trained_anew, records, log_odds)


@pytest.mark.parametrize("key", ["tb", "heart"])
def test_second_update_preserves_first_update(key):
    records, log_odds = simulate_site(key, 3000, shift=shift_log_odds_by_sex)
    second_records, _ = simulate_site(key, 60, seed=1, shift=shift_log_odds_by_sex)
    passed_on = update_model(key, second_records, update_model(key, records))
    alone = update_model(key, second_records)
    assert compute_error(key, passed_on, records, log_odds) < compute_error(
        key, alone, records, log_odds
    )


def test_update_without_test_results_shifts_every_equation():
    records, _ = simulate_site("diabetes", 2000, shift=lambda answers: 1.0)
    starter = load_starter_model("diabetes").predictor
    test_names = [feature.name for feature in starter.features if feature.test]
    untested = LocalRecords(
        records.answers.drop_fields(test_names), records.y, records.patient_indices
    )
    updated = update_model("diabetes", untested)
    change = predict_site_log_odds("diabetes", updated, records.answers)
    change -= predict_site_log_odds("diabetes", starter, records.answers)
    is_tested = ~np.isnan(records.answers.get_matrix(test_names)).all(axis=1)
    assert change[~is_tested].mean() > 0.3
    assert change[is_tested].mean() == pytest.approx(change[~is_tested].mean(), abs=0.25)


def test_update_new_field_with_few_results_stays_near_evidence_term():
    records, _ = simulate_site("tb", 40)
    updated = update_model("tb", records, names=["xray_abnormal"])
    assert updated.features[-1].name == "xray_abnormal"
    answers = records.answers.drop_fields(["crp"])  # whose term is grouped with the X-ray's
    negative, positive = (answers.with_values({"xray_abnormal": x}) for x in (0, 1))
    published, learned = (
        np.median(
            predict_site_log_odds("tb", model, positive)
            - predict_site_log_odds("tb", model, negative)
        )
        for model in (load_starter_model("tb").predictor, updated)
    )
    assert learned == pytest.approx(published, abs=0.4)


def test_update_intervals_cover_true_log_odds():
    covered = []
    for seed in range(10):
        records, log_odds = simulate_site("tb", 100, seed=seed, shift=lambda answers: -1.0)
        updated = update_model("tb", records)
        estimate = estimate_with_predictor(get_disease("tb"), records.answers, updated)
        explanation = updated.explain(estimate.model_inputs)
        margin = explanation.high - explanation.log_odds
        assert np.median(margin) < 1.5
        covered.append(np.mean(np.abs(estimate.total - log_odds) <= margin))
    assert np.mean(covered) >= 0.9
