import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.utils.estimator_checks import estimator_checks_generator

from diseases import get_disease, list_disease_keys
from models_registry.learning.additive.estimator import AdditiveClassifier
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import EvidencePrior, Feature
from tests.models_registry.synthetic_data import (
    build_disease_features,
    generate_answers,
    generate_cohort,
    generate_outcomes,
)

SYMPTOM = Feature("symptom", "binary", 1, levels=2)
SCAN = Feature("scan", "binary", 1, levels=2, test="scan")
GLUCOSE = Feature("glucose", direction=1)
# The array API check needs an environment variable, and concerns libraries that are not used.
CHECKS = [
    check
    for _, check in estimator_checks_generator(AdditiveClassifier())
    if "array_api" not in check.func.__name__
]


def fit_predictor(features, X, y, groups=None):
    return AdditiveClassifier(features).fit(X, y, groups).build_predictor(X, y, groups)


def replace_column(X, column, value):
    changed = X.copy()
    changed[:, column] = value
    return changed


@st.composite
def draw_fitted_predictors(draw):
    """Draw a predictor fitted to small, sparse data on a subset of fields, and new rows for it."""
    key = draw(st.sampled_from(sorted(list_disease_keys())))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    predictors = get_disease(key).predictors
    names = rng.choice(predictors, rng.integers(1, len(predictors) + 1), replace=False)
    features = build_disease_features(key, names.tolist())
    X, y = generate_cohort(
        features,
        draw(st.sampled_from([300, 40, 8, 2])),
        rng,
        unknown=draw(st.sampled_from([0, 0.2, 0.9])),
        untested=draw(st.sampled_from([0.5, 0, 0.97])),
    )
    X[:, rng.random(len(features)) < 0.1] = np.nan
    X[:, rng.random(len(features)) < 0.1] = 1
    return fit_predictor(features, X, y), generate_answers(
        features, 30, rng, unknown=0.2, untested=0.4
    )


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.func.__name__)
def test_additive_classifier_passes_sklearn_check(check):
    check(AdditiveClassifier())


@given(draw_fitted_predictors())
@settings(max_examples=60)
@pytest.mark.slow
def test_predict_log_odds_any_training_data_is_monotone(example):
    predictor, X = example
    for column, feature in enumerate(predictor.features):
        if feature.kind == "choice":
            chains = feature.order
        elif feature.kind == "binary":
            chains = [(0, 1) if feature.test else (0, np.nan, 1)]
        else:
            chains = [(-1e4, 0, *np.geomspace(0.1, 400, 25), 1e6)]
        sign = 1 if feature.kind == "choice" else feature.direction
        for chain in chains:
            risks = [
                predictor.predict_log_odds(replace_column(X, column, value)) for value in chain
            ]
            assert all((sign * (b - a) >= -1e-12).all() for a, b in pairwise(risks)), feature.name


@given(draw_fitted_predictors())
@settings(max_examples=60)
@pytest.mark.slow
def test_explain_any_model_is_exact_and_stable_across_batches_and_json(example):
    predictor, X = example
    explanation, unknown = predictor.explain(X), np.isnan(X)
    assert explanation.log_odds == pytest.approx(predictor.predict_log_odds(X), abs=1e-12)
    assert explanation.baseline + explanation.contributions.sum(axis=1) == pytest.approx(
        explanation.log_odds, abs=1e-12
    )
    assert (explanation.contributions[unknown] == 0).all()
    assert (explanation.swings[~unknown] == 0).all()
    assert (explanation.swings >= 0).all()
    assert (
        (explanation.low < explanation.log_odds) & (explanation.log_odds < explanation.high)
    ).all()
    stored = json.dumps(predictor.to_json(), allow_nan=False)
    restored = AdditivePredictor.from_json(json.loads(stored))
    assert (restored.features, restored.rules) == (predictor.features, predictor.rules)
    np.testing.assert_array_equal(restored.ranges, predictor.ranges)
    for row in range(5):
        for name, single_row_values in vars(restored.explain(X[row : row + 1])).items():
            assert single_row_values[0] == pytest.approx(getattr(explanation, name)[row], abs=1e-12)


@pytest.mark.parametrize("untested", [0, 0.5])
def test_explain_large_batch_matches_small_batch(untested):
    features, rng = build_disease_features("diabetes"), np.random.default_rng(0)
    predictor = fit_predictor(features, *generate_cohort(features, 300, rng, untested=0.5))
    X = generate_answers(features, 12_000, rng, untested=untested)
    full_batch, tail = predictor.explain(X), predictor.explain(X[-7:])
    for name, values in vars(tail).items():
        assert getattr(full_batch, name)[-7:] == pytest.approx(values, abs=1e-12)
    assert predictor.explain(X[:0]).contributions.shape == (0, len(features))


@pytest.mark.slow
def test_fit_known_model_intervals_have_nominal_coverage():
    rng, coverage_rates, errors = np.random.default_rng(0), [], []
    features = (SYMPTOM, SYMPTOM, GLUCOSE, Feature("age"))
    for _ in range(60):
        X = generate_answers(features, 800, rng)
        true_log_odds = -1 + X[:, 0] + 1.5 * np.log(X[:, 2] / 50) - 0.02 * (X[:, 3] - 50)
        explanation = (
            AdditiveClassifier(features)
            .fit(X, generate_outcomes(true_log_odds, rng))
            .model_.explain(X)
        )
        coverage_rates.append(
            np.mean((explanation.low <= true_log_odds) & (true_log_odds <= explanation.high))
        )
        errors.append(np.abs(expit(explanation.log_odds) - expit(true_log_odds)).mean())
    assert 0.92 < np.mean(coverage_rates) < 0.99
    assert np.mean(errors) < 0.04


def test_fit_repeated_rows_in_group_keep_interval_width():
    features = build_disease_features("diabetes")
    X, y = generate_cohort(features, 200, np.random.default_rng(0), untested=0.5)
    patient = np.repeat(np.arange(200), 1 + np.arange(200) % 4)
    once = fit_predictor(features, X, y)
    repeated = fit_predictor(features, X[patient], y[patient], patient)
    assert repeated.explain(X).high == pytest.approx(once.explain(X).high, abs=1e-3)
    assert repeated.rules.cases + repeated.rules.controls == 100


@pytest.mark.parametrize("tested_count", [10, 1500])
def test_fit_selective_testing_does_not_shift_mean_risk(tested_count):
    rng = np.random.default_rng(0)
    X = generate_answers((SYMPTOM, SCAN), 4000, rng)
    X[tested_count:, 1] = np.nan
    y = generate_outcomes(X[:, 0] - 2 + 3 * (np.arange(4000) < tested_count), rng)
    model = AdditiveClassifier((SYMPTOM, SCAN)).fit(X, y)
    with_scan = model.predict_proba([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 1]
    without = model.predict_proba([[0, np.nan], [1, np.nan]])[:, 1]
    assert with_scan.mean() == pytest.approx(without.mean(), abs=0.03)


def test_fit_selectively_ordered_test_matches_bayes_posterior():
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.05).astype(int)
    X = (rng.random(20_000) < np.where(y, 0.9, 0.02)).astype(float)[:, None]
    X[rng.random(20_000) > np.where(y, 0.8, 0.1)] = np.nan
    predictor = fit_predictor((SCAN,), X, y)
    explanation = predictor.explain(np.array([[0], [np.nan], [1]]))
    bayes = [0.005 / (0.005 + 0.931), 0.05, 0.045 / (0.045 + 0.019)]
    assert expit(explanation.log_odds) == pytest.approx(bayes, rel=0.25)
    assert np.ptp(explanation.baseline) < 1e-9
    assert explanation.swings[1, 0] == pytest.approx(
        explanation.log_odds[2] - explanation.log_odds[0]
    )


def test_predict_log_odds_beyond_training_range_increases_concavely():
    rng = np.random.default_rng(0)
    X = generate_answers((GLUCOSE,), 500, rng)
    predictor = fit_predictor((GLUCOSE,), X, generate_outcomes((X[:, 0] - 60) / 10, rng))
    increments = np.diff(predictor.predict_log_odds(np.array([[200.0], [300], [400]])))
    assert increments[0] > increments[1] > 0.05
    assert predictor.ranges[:, 0].tolist() == [X.min(), X.max()]


def test_fit_banded_values_gives_steps_at_cuts():
    rng, features = np.random.default_rng(0), (Feature("age", cuts=(25, 35, 45)),)
    X = rng.choice([20.0, 30, 40, 60], (600, 1))
    predictor = fit_predictor(features, X, generate_outcomes(X[:, 0] / 20 - 2, rng))
    ages = np.array([[15, 24.999], [25, 34.999], [35, 44.999], [45, 110]])
    youngest = predictor.predict_log_odds(ages[:, :1])
    oldest = predictor.predict_log_odds(ages[:, 1:])
    assert youngest == pytest.approx(oldest, abs=1e-12)
    assert (np.diff(youngest) > 0).all()
    assert predictor.ranges[:, 0].tolist() == [15, 75]


def test_recalibrate_transforms_explanation_and_widens_interval():
    features = build_disease_features("diabetes")
    X, y = generate_cohort(features, 300, np.random.default_rng(0), unknown=0.1, untested=0.5)
    predictor = fit_predictor(features, X, y)
    covariance = np.array([[0.08, 0.02], [0.02, 0.03]])
    before, after = predictor.explain(X), predictor.recalibrate(-1, 0.5, covariance).explain(X)
    line_variance = 0.08 + 2 * 0.02 * before.log_odds + 0.03 * before.log_odds**2
    width = np.hypot((before.high - before.low) / 2, 2 * 1.959964 * np.sqrt(line_variance))
    assert after.high - after.low == pytest.approx(width, abs=1e-3)
    for name in ("log_odds", "baseline"):
        assert getattr(after, name) == pytest.approx(getattr(before, name) / 2 - 1)
    assert after.contributions == pytest.approx(before.contributions / 2)
    with pytest.raises(ValueError, match="positive slope"):
        predictor.recalibrate(0, -1, covariance)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0], [2]], [0, 1], "'symptom' must be an integer from 0 to 1"),
        ([[0], [1]], [1, 1], "must contain 2 classes"),
        ([[0, 1], [1, 0]], [0, 1], "2 columns, but 1 features"),
    ],
)
def test_fit_invalid_training_data_raises_value_error(X, y, message):
    with pytest.raises(ValueError, match=message):
        AdditiveClassifier((SYMPTOM,)).fit(X, y)


def test_deserialize_model_starter_imports_only_numpy():
    script = (
        "import sys; from models_registry import serialization, starters;"
        "serialization.deserialize_model(starters.load_starters('heart')[0].package);"
        "print(*{'scipy', 'sklearn', 'pandas', 'joblib', 'django'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_fit_with_evidence_and_few_results_stays_near_published_ratio():
    rng = np.random.default_rng(0)
    X = generate_answers((SYMPTOM, SYMPTOM), 400, rng)
    y = generate_outcomes(X[:, 0] - 0.5, rng)
    X[10:, 1], X[:10, 1], y[:10] = np.nan, [0, 1] * 5, [0] * 5 + [1] * 5
    published = EvidencePrior((1,), np.where(X[:, 1] == 1, np.log(2), np.log(0.18)))

    def get_log_odds_ratio(**options):
        model = AdditiveClassifier((SYMPTOM, SYMPTOM)).fit(X, y, **options)
        return np.diff(model.decision_function([[0, 0], [0, 1]])).item()

    assert get_log_odds_ratio() < 0.8
    assert get_log_odds_ratio(evidence=[published]) == pytest.approx(np.log(2 / 0.18), abs=0.5)


def test_fit_with_strata_does_not_credit_study_differences_to_feature():
    rng = np.random.default_rng(0)
    study = np.arange(4000) % 2
    X = (rng.random(4000) < 0.2 + 0.6 * study).astype(float)[:, None]
    y = generate_outcomes(0.5 * X[:, 0] + 2 * study - 1, rng)

    def get_log_odds_ratio(**options):
        model = AdditiveClassifier((SYMPTOM,)).fit(X, y, **options)
        return np.diff(model.decision_function([[0], [1]])).item()

    assert get_log_odds_ratio() > 1.2
    assert get_log_odds_ratio(strata=study) == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("overlap_count", [0, 6])
def test_fit_rarely_cooccurring_tests_both_contribute(overlap_count):
    rng = np.random.default_rng(0)
    features = tuple(Feature(name, direction=1, test=name) for name in ("fasting", "random"))
    X = generate_answers(features, 6000, rng)
    X[overlap_count:3000, 0] = X[3000:, 1] = np.nan
    y = generate_outcomes(np.nanmean(X, axis=1) / 10 - 7, rng)
    model = AdditiveClassifier(features).fit(X, y)
    low, *high = model.decision_function([[40, 40], [70, 40], [40, 70]])
    assert np.array(high) - low == pytest.approx(3, abs=0.8)
