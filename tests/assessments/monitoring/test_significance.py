"""False positive rate, minimum effect size and power of the drift and calibration tests."""

import numpy as np
import pytest
from scipy.special import expit, logit

from assessments.monitoring.calibration import compute_local_performance
from assessments.monitoring.drift import compute_input_drift
from diseases import get_disease
from diseases.validation import validate_answers
from models_registry.features import build_features
from models_registry.learning.profile import build_profile
from models_registry.learning.validation.performance import OutOfFoldPredictions
from patients.cohorts.synthetic import generate_synthetic_cohort

TB = get_disease("tb")
SAMPLE_SIZES = (30, 50, 75, 100, 150, 200, 300, 500, 750, 1000)


@pytest.fixture(scope="module")
def tb_cohort():
    return generate_synthetic_cohort(TB, 40_000, seed=0)


def compute_profile(answers):
    return build_profile(answers.get_matrix(TB.predictors), build_features(TB, TB.predictors))


def list_drifted_labels(profile, answers, **options):
    fields = compute_input_drift(profile, answers, total_count=len(answers), **options)
    return [field["label"] for field in fields if field["drifted"]]


def transform_field(answers, name, transform):
    entered = answers.entered.copy()
    entered[:, TB.fields.column[name]] = transform(answers[name])
    return validate_answers(TB, entered)[0]


def list_miscalibration_codes(log_odds, y, group=None):
    rows = np.arange(len(y))
    predictions = OutOfFoldPredictions(
        rows, rows * 0, rows if group is None else group, y.astype(int), log_odds
    )
    metrics = compute_local_performance(predictions, total_count=len(y))
    return [miscalibration["code"] for miscalibration in metrics["miscalibrations"]]


def simulate_outcomes(seed, patient_count, intercept=0.0, slope=1.0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-2, 1.3, patient_count)
    return log_odds, rng.random(patient_count) < expit(intercept + slope * log_odds)


@pytest.mark.slow
def test_drift_under_repeated_testing_has_low_false_positive_rate(tb_cohort):
    rng, notice_count = np.random.default_rng(0), 0
    for _ in range(20):
        rows = rng.permutation(len(tb_cohort.answers))
        profile = compute_profile(tb_cohort.answers.take(rows[-500:]))
        notice_count += any(
            list_drifted_labels(profile, tb_cohort.answers.take(rows[:n])) for n in SAMPLE_SIZES
        )
    assert notice_count <= 1


def test_drift_with_one_shifted_field_reports_only_that_field(tb_cohort):
    profile = compute_profile(tb_cohort.answers.take(slice(2000)))
    recent = tb_cohort.answers.take(slice(2000, 2300))
    assert list_drifted_labels(profile, transform_field(recent, "age", lambda age: age + 8)) == [
        "Age"
    ]
    shifted = transform_field(recent, "hiv", lambda hiv: np.where(np.arange(300) % 3, hiv, 1))
    assert list_drifted_labels(profile, shifted) == ["HIV-positive"]


@pytest.mark.slow
def test_drift_and_calibration_with_small_effect_and_large_sample_report_nothing(tb_cohort):
    profile = compute_profile(tb_cohort.answers.take(slice(20_000)))
    recent = tb_cohort.answers.take(slice(20_000, None))
    shifted = transform_field(recent, "hiv", lambda hiv: np.where(np.arange(len(hiv)) % 15, hiv, 1))
    assert list_drifted_labels(profile, shifted) == []
    assert (
        list_miscalibration_codes(*simulate_outcomes(0, 200_000, intercept=0.15, slope=1.05)) == []
    )


def test_drift_with_case_weights_ignores_case_control_sampling(tb_cohort):
    answers, is_positive = tb_cohort.answers, tb_cohort.answers.is_yes("weight_loss", "hiv")
    is_positive &= tb_cohort.outcome == 1
    sample = np.r_[np.flatnonzero(is_positive)[:700], np.flatnonzero(~is_positive)[:700]]
    profile, recent = compute_profile(answers.take(sample)), slice(-1000, None)
    weights = np.where(is_positive, 0.5 / is_positive.mean(), 0.5 / (1 - is_positive.mean()))[
        recent
    ]
    assert list_drifted_labels(profile, answers.take(recent))
    assert not list_drifted_labels(profile, answers.take(recent), case_weights=weights)


@pytest.mark.slow
def test_calibration_under_repeated_testing_has_low_false_positive_rate():
    samples = (simulate_outcomes(seed, 1000) for seed in range(40))
    assert (
        sum(any(list_miscalibration_codes(x[:n], y[:n]) for n in SAMPLE_SIZES) for x, y in samples)
        <= 1
    )


@pytest.mark.parametrize(
    ("shift", "expected_code"),
    [
        ({"intercept": np.log(2)}, "too_low"),
        ({"intercept": -np.log(2)}, "too_high"),
        ({"intercept": -1.0, "slope": 0.4}, "too_extreme"),
    ],
)
def test_calibration_with_shifted_model_reports_direction(shift, expected_code):
    assert expected_code in list_miscalibration_codes(*simulate_outcomes(0, 1000, **shift))


def test_calibration_without_positives_reports_too_high():
    assert "too_high" in list_miscalibration_codes(np.full(200, logit(0.3)), np.zeros(200))


def test_calibration_with_one_patient_group_reports_nothing():
    log_odds, y = np.full(200, logit(0.1)), np.ones(200)
    assert list_miscalibration_codes(log_odds, y)
    assert not list_miscalibration_codes(log_odds, y, group=np.zeros(200, int))
