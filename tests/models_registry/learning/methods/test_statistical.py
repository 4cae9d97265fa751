"""Tests of the linear models, SVM, boosting and automatic method selection."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from models_registry.learning.methods.auto import AutoClassifier
from models_registry.learning.methods.discriminants import (
    PLSDA,
    ClassDependentLDA,
    ClassIndependentLDA,
)
from models_registry.learning.methods.ensembles import MonotoneBoosting
from models_registry.learning.methods.linear import BinaryLogistic, MultinomialLogistic
from models_registry.learning.methods.registry import DEFAULT_METHOD
from models_registry.learning.methods.svm import SupportVectorMachine
from tests.models_registry.learning.methods.examples import CLINIC_FEATURES, generate_clinic_data


def test_logistic_regressions_match_statsmodels():
    X, y = generate_clinic_data(400)
    y_multiclass = y + (np.arange(400) % 3 == 0) * y
    for model, labels in (
        (BinaryLogistic(alpha=1e-6), y),
        (MultinomialLogistic(alpha=1e-6), y_multiclass),
    ):
        expected = sm.MNLogit(labels, sm.add_constant(X)).fit(disp=False).predict()
        np.testing.assert_allclose(model.fit(X, labels).predict_proba(X), expected, atol=2e-3)


def test_class_independent_lda_matches_sklearn():
    X, y = generate_clinic_data(400)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        ClassIndependentLDA().fit(X, y).predict_proba(X), expected, atol=1e-5
    )


def test_class_dependent_lda_matches_per_class_fisher_direction():
    X, y = generate_clinic_data(400)
    mean_difference, squared_distances = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0), []
    for class_rows in (X[y == 0], X[y == 1]):
        direction = np.linalg.solve(np.cov(class_rows.T, bias=True), mean_difference)
        projections = class_rows @ direction
        squared_distances.append(((X @ direction - projections.mean()) / projections.std()) ** 2)
    expected = expit(
        np.log(y.mean() / (1 - y.mean())) + (squared_distances[0] - squared_distances[1]) / 2
    )
    probabilities = ClassDependentLDA(shrinkage=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities[:, 1], expected, atol=1e-5)


def test_plsda_drops_components_below_min_redundancy():
    rng = np.random.default_rng(0)
    common_factor, signal = rng.normal(size=(2, 500))
    X = np.column_stack(
        [3 * common_factor + signal, common_factor, common_factor, common_factor]
    ) + rng.normal(0, 0.2, (500, 4))
    y, Z = signal > 0, scale(X)
    # The first h axes span X'y and its products with X'X, so regression there explains as much.
    powers = np.column_stack([np.linalg.matrix_power(Z.T @ Z / 500, h) @ Z.T @ y for h in range(3)])
    explained = [sm.OLS(scale(y * 1.0), Z @ powers[:, :h]).fit().rsquared for h in (1, 2, 3)]
    model = PLSDA().fit(X, y)
    np.testing.assert_allclose(model.redundancy_.cumsum(), explained, atol=1e-6)
    assert model.redundancy_[1] > 0.025 > model.redundancy_[2]
    assert model.rotations_.shape[1] == 2
    assert model.score(X, y) > 0.8


def test_svm_margins_match_libsvm():
    X, y = generate_clinic_data(300)
    expected = SVC().fit(scale(X), y).decision_function(scale(X))
    probabilities = SupportVectorMachine().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities[:, 1], expit(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("column", "ascending_values"),
    [(0, [20, 45, 79]), (1, [2, 0, -2]), (2, [0, np.nan, 1]), (3, [2, 1, 0])],
)
def test_boosting_contradicting_data_stays_monotone(column, ascending_values):
    X, y = generate_clinic_data(400)
    y = np.where(X[:, 0] > 50, y, 1 - y)
    model = MonotoneBoosting(CLINIC_FEATURES, n_estimators=30).fit(X, y)
    risks = [
        model.predict_proba(np.where(np.arange(4) == column, value, X))[:, 1]
        for value in ascending_values
    ]
    assert (np.diff(risks, axis=0) >= -1e-12).all()


def test_boosting_unordered_option_is_unconstrained():
    X, _ = generate_clinic_data(400)
    for y in (X[:, 3] == 3, X[:, 3] != 3):
        assert MonotoneBoosting(CLINIC_FEATURES, n_estimators=40).fit(X, y).score(X, y) == 1


@pytest.mark.slow
def test_auto_equivalent_challengers_selects_default():
    X, y = generate_clinic_data(400)
    model = AutoClassifier(CLINIC_FEATURES, challengers=("logistic", "naive_bayes")).fit(X, y)
    assert model.best_method_ == DEFAULT_METHOD
    assert abs(model.mean_gains_["logistic"]) < 0.02
    np.testing.assert_array_equal(model.predict_proba(X), model.best_estimator_.predict_proba(X))


@pytest.mark.slow
def test_auto_interaction_data_selects_boosting():
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = AutoClassifier(challengers=("logistic", "boosting")).fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.best_method_ == "boosting"
    assert model.predict([[1, 1], [1, -1]]).tolist() == [True, False]
