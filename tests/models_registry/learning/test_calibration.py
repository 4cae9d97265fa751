import pickle
from functools import cache, partial

import numpy as np
import pytest

from models_registry.learning.calibration.fitting import CalibratedPredictorBuilder
from models_registry.learning.features import Feature
from models_registry.learning.methods.registry import METHODS
from models_registry.learning.rules.conditions import Rule
from models_registry.learning.validation.metrics import (
    estimate_calibration_intercept,
    estimate_calibration_slope,
)
from models_registry.serialization import deserialize_model, serialize_model

FEATURES = (
    Feature("level", direction=1),
    Feature("sign", "binary", 1, levels=2),
    Feature("noise"),
    Feature("more_noise"),
)


def generate_data(seed, row_count=900):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    X[:, 1] = X[:, 1] > 0
    y = (rng.logistic(size=row_count) < 1.2 * X[:, 0] + 1.5 * X[:, 1] - 2.2).astype(int)
    # missingness correlates with the outcome
    X[rng.random(row_count) < 0.05 + 0.5 * y, 2] = np.nan
    return X, y


@cache
def fit_predictor(name):
    X, y = generate_data(0)
    build_estimator, rows = partial(METHODS[name].build_estimator, FEATURES, 0), np.arange(len(y))
    return CalibratedPredictorBuilder(
        build_estimator, FEATURES, X, y, rows, rows, 0
    ).build_predictor()


@pytest.mark.parametrize("name", ["svm", "c45", "knn", "naive_bayes"])
@pytest.mark.slow
def test_build_predictor_any_method_is_calibrated_and_explained(name):
    predictor = deserialize_model(serialize_model(fit_predictor(name)))
    (X, y) = generate_data(1, 2000)
    log_odds = predictor.predict_log_odds(X)
    assert estimate_calibration_slope(y, log_odds).value == pytest.approx(1, abs=0.3)
    assert estimate_calibration_intercept(y, log_odds).value == pytest.approx(0, abs=0.3)

    explanation = predictor.explain(X[:40])
    np.testing.assert_allclose(
        explanation.baseline + explanation.contributions.sum(axis=1), log_odds[:40]
    )
    assert (
        (explanation.low < explanation.log_odds) & (explanation.log_odds < explanation.high)
    ).all()
    assert not explanation.contributions[np.isnan(X[:40])].any()
    assert not explanation.swings[~np.isnan(X[:40])].any()
    assert np.abs(explanation.contributions).mean(axis=0).argmax() == 0
    assert (predictor.rules.select_rules(X)[:, 0] >= 0).mean() >= 0.95
    recalibrated = predictor.recalibrate(1, 0.5, np.diag([0.08, 0.03])).explain(X[:9])
    np.testing.assert_allclose(recalibrated.log_odds, 1 + log_odds[:9] / 2)
    variance = 0.08 + 0.03 * log_odds[:9] ** 2 + predictor.refit_variance / 4
    np.testing.assert_allclose(
        recalibrated.high - recalibrated.log_odds, 1.959964 * np.sqrt(variance)
    )


@pytest.mark.slow
def test_predict_log_odds_informative_missingness_is_not_evidence():
    predictor, (X, _) = fit_predictor("boosting"), generate_data(1)
    X = X[~np.isnan(X[:, 2])]
    X_missing = np.where([False, False, True, False], np.nan, X)
    assert np.mean(predictor.predict_log_odds(X_missing) - predictor.predict_log_odds(X)) < 0.25


def test_build_predictor_tree_counts_native_rules_on_held_out_rows():
    predictor = fit_predictor("c45")
    estimator_rules = predictor.calibrated_model.model.estimator.rules_
    listed_rules = [
        Rule(rule.counted_rule.conditions, rule.outcome) for rule in predictor.native_rules
    ]
    assert listed_rules[: len(estimator_rules)] == list(estimator_rules)
    assert predictor.rules.cases + predictor.rules.controls == 300
    assert set(predictor.rules.rules[0].conditions) in [
        set(rule.conditions) for rule in listed_rules
    ]


@pytest.mark.parametrize("name", ["naive_bayes", "knn"])
def test_calibrated_model_size_grows_with_rows_only_if_declared(name):
    def get_pickle_size(row_count):
        (X, y), indices = generate_data(0, row_count), np.arange(row_count)
        build_estimator = partial(METHODS[name].build_estimator, FEATURES, 0)
        return len(
            pickle.dumps(
                CalibratedPredictorBuilder(
                    build_estimator, FEATURES, X, y, indices, indices, 0
                ).fit_calibrated_model()
            )
        )

    assert (get_pickle_size(900) - get_pickle_size(300) >= 600) == METHODS[name].embeds_patients
