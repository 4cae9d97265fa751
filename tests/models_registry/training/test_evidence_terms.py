"""Training, validation and recalibration evaluate the estimate that includes evidence terms."""

import numpy as np
import pytest
from scipy.special import expit, logit

from diseases import get_disease
from diseases.validation import validate_answers
from models_registry.estimation import estimate_with_predictor
from models_registry.learning.validation.metrics import compute_auroc
from models_registry.reports.label import build_label
from models_registry.services.activation import activate_version
from models_registry.serving import get_active_model_and_policy, get_served_model
from tests.support.patients import BASELINE_ANSWERS, score_patients
from tests.support.training import generate_training_rows, store_training_rows, train_best_version

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]
TB, HEART = get_disease("tb"), get_disease("heart")
XRAY = TB.fields.column["xray_abnormal"]


def clear_test_results(disease, entered_values):
    entered_values[:, [bool(field.test) for field in disease.fields]] = np.nan
    return entered_values


def get_xray_log_ratios(model):
    rows = [BASELINE_ANSWERS["tb"] | {"xray_abnormal": value} for value in (False, None, True)]
    negative, unknown, positive = (
        logit(result["probability"]) for result in score_patients("tb", rows, model)
    )
    return negative - unknown, positive - unknown


def test_training_five_contrary_xrays_per_class_keeps_published_ratios():
    entered, y, _ = generate_training_rows()
    clear_test_results(TB, entered)
    entered[np.flatnonzero(y == 1)[:5], XRAY] = [0, 0, 0, 0, 1]
    entered[np.flatnonzero(y == 0)[:5], XRAY] = [1, 1, 1, 1, 0]
    store_training_rows("tb", entered, y)
    assert get_xray_log_ratios(get_served_model(train_best_version().id)) == pytest.approx(
        get_xray_log_ratios(get_active_model_and_policy("tb")[0])
    )


def test_training_many_uninformative_xrays_overrides_published_ratios():
    entered, y, _ = generate_training_rows(rows=1500)
    clear_test_results(TB, entered)[:, XRAY] = np.random.default_rng(0).integers(2, size=len(y))
    store_training_rows("tb", entered, y)
    negative, positive = get_xray_log_ratios(get_served_model(train_best_version(folds=2).id))
    assert -0.3 < negative < 0 < positive < 0.3


def test_validation_counts_evidence_terms_but_not_reference_tests():
    entered, y, _ = generate_training_rows(rows=400)
    clear_test_results(TB, entered)
    is_flipped = np.random.default_rng(0).random(len(y)) < 0.2
    entered[:, XRAY] = y ^ is_flipped
    entered[:, TB.fields.column["sputum_test_positive"]] = y
    store_training_rows("tb", entered, y)
    metrics = train_best_version(inputs=["sex"]).report.figures
    assert metrics["patients"] == 400
    assert compute_auroc(y, entered[:, XRAY]) - 0.03 < metrics["auroc"]["value"] < 0.9


def test_recalibration_untested_heart_patients_matches_observed_rate(admin):
    entered, _, _ = generate_training_rows("heart")
    entered[:, HEART.fields.column["dyspnoea"]] = 1
    answers = validate_answers(HEART, clear_test_results(HEART, entered))[0]
    before = estimate_with_predictor(
        HEART, answers, get_active_model_and_policy("heart")[0].predictor
    ).total
    liability = before + np.random.default_rng(0).logistic(size=300)
    store_training_rows("heart", entered, liability >= np.sort(liability)[-160])
    version = train_best_version("heart", methods=["recalibration"])
    activate_version(user=admin, version=version, reason="Monitoring notice")
    results = score_patients(
        "heart", answers.serialize_rows(), *get_active_model_and_policy("heart")
    )
    assert expit(before).mean() < 0.3
    assert np.mean([result["probability"] for result in results]) == pytest.approx(
        160 / 300, abs=0.005
    )
    assert (version.card["patients"], version.card["cases"]) == (300, 160)
    assert build_label(version)["sections"]


@pytest.mark.parametrize(
    ("key", "test_field"), [("tb", "xray_abnormal"), ("heart", "calcium_score")]
)
def test_recalibration_with_evidence_terms_calibrates_total(key, test_field):
    disease = get_disease(key)
    entered, y, _ = generate_training_rows(key, rows=400)
    column = disease.fields.column[test_field]
    results = entered[:, column].copy()
    clear_test_results(disease, entered)[:, column] = results
    store_training_rows(key, entered, y)
    predictor = get_served_model(train_best_version(key, methods=["recalibration"]).id).predictor
    answers = validate_answers(disease, entered)[0]
    rows = disease.find_estimable_rows(answers)
    estimate = estimate_with_predictor(disease, answers.take(rows), predictor)
    assert np.abs(estimate.total - estimate.model).mean() > 0.2
    assert expit(estimate.total).mean() == pytest.approx(y[rows].mean(), abs=0.002)
