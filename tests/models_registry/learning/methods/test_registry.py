"""Contract tests that every registered method must pass."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from models_registry.learning.methods import auto
from models_registry.learning.methods.auto import CHALLENGERS
from models_registry.learning.methods.registry import DEFAULT_METHOD, METHODS
from models_registry.learning.methods.tree import gain_ratio, madg
from models_registry.learning.rules.conditions import compute_coverage
from tests.models_registry.learning.methods.examples import (
    CLINIC_FEATURES,
    FAST_OPTIONS,
    RULE_METHODS,
    generate_clinic_data,
)

parametrize_methods = pytest.mark.parametrize(
    "name", [name for name in METHODS if name != DEFAULT_METHOD]
)


def build_estimator(name, features=CLINIC_FEATURES):
    return METHODS[name].build_estimator(features, 0).set_params(**FAST_OPTIONS.get(name, {}))


def test_registry_import_loads_no_scientific_library():
    code = (
        "import sys, models_registry.papers, models_registry.learning.methods.registry;"
        "sys.exit(bool({'sklearn', 'scipy', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@parametrize_methods
@pytest.mark.slow
def test_method_passes_sklearn_estimator_checks(name):
    checks = check_estimator(build_estimator(name, None), on_skip=None)
    assert sum(check["status"] == "passed" for check in checks) > 45


@parametrize_methods
@pytest.mark.slow
def test_method_rare_outcome_with_unknowns_discriminates_and_is_deterministic(name):
    X, y = generate_clinic_data(900, unknown_fraction=0.1, intercept=-4.3)
    X_test, y_test = generate_clinic_data(900, seed=1, unknown_fraction=0.1, intercept=-4.3)
    assert y.mean() < 0.1
    scores = build_estimator(name).fit(X, y).predict_proba(X_test)
    restored = pickle.loads(pickle.dumps(build_estimator(name).fit(X, y)))
    is_unsupervised = name in ("kmeans", "entropy_clustering")
    assert roc_auc_score(y_test, scores[:, 1]) > (0.6 if is_unsupervised else 0.7)
    np.testing.assert_array_equal(restored.predict_proba(X_test), scores)


def iter_degenerate_datasets():
    X, y = generate_clinic_data(40)
    yield "all-NaN columns", np.where([1, 0, 0, 1], np.nan, X), y
    yield "all NaN", np.full(X.shape, np.nan), y
    yield "constant", np.ones(X.shape), y
    yield "one case", X, np.arange(40) == 7
    yield "three rows", X[:3], np.array([0, 1, 1])
    yield "separable", X, X[:, 2]


@parametrize_methods
@pytest.mark.slow
def test_method_degenerate_training_data_gives_valid_probabilities(name):
    X_test = np.vstack(
        [generate_clinic_data(20, seed=2, unknown_fraction=0.3)[0], [np.nan] * 4, [120, -50, 1, 3]]
    )
    for label, X, y in iter_degenerate_datasets():
        probabilities = build_estimator(name).fit(X, y).predict_proba(X_test)
        assert (probabilities >= 0).all(), label
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, err_msg=label)


@parametrize_methods
@pytest.mark.slow
def test_method_three_classes_fits_or_raises_according_to_tag(name):
    X, _ = generate_clinic_data(300, unknown_fraction=0.03)
    y = np.array(["none", "tb", "tb with hiv"])[np.digitize(np.nan_to_num(X[:, 1]), [-0.5, 0.5])]
    if get_tags(build_estimator(name)).classifier_tags.multi_class:
        assert build_estimator(name).fit(X, y).score(X, y) > 0.45
    else:
        assert name in ("logistic", "auto")
        with pytest.raises(ValueError, match="Only binary"):
            build_estimator(name).fit(X, y)


@parametrize_methods
@pytest.mark.slow
def test_method_without_embeds_patients_has_bounded_size(name):
    def get_pickle_size(row_count):
        model = build_estimator(name).fit(*generate_clinic_data(row_count))
        return len(pickle.dumps(model))

    if METHODS[name].embeds_patients:
        assert METHODS[name].max_rows is not None
        assert name not in CHALLENGERS
    elif name not in (*RULE_METHODS, "random_forest", "boosting", "auto"):  # trees grow with data
        assert get_pickle_size(600) < get_pickle_size(200) + 400


@pytest.mark.parametrize("name", RULE_METHODS)
@pytest.mark.slow
def test_rule_method_rules_use_original_units_and_correct_outcome(name):
    X, y = generate_clinic_data(600, intercept=-3)
    rules = build_estimator(name).fit(X, y).rules_
    conditions = {condition for rule in rules for condition in rule.conditions}
    assert {rule.outcome for rule in rules} == {0, 1}
    assert all((condition.op == "==") == (condition.column >= 2) for condition in conditions)
    assert all(20 <= condition.value < 80 for condition in conditions if condition.column == 0)
    for rule, matches in zip(rules, compute_coverage(rules, X).T, strict=True):
        if matches.sum() >= 30:
            assert (y[matches].mean() > y.mean()) == rule.outcome


@pytest.mark.parametrize("name", ["random_forest", "boosting", "svm", "naive_bayes", "c45", "knn"])
@pytest.mark.slow
def test_method_site_specific_missingness_is_not_evidence(name):
    rng = np.random.default_rng(0)
    X, _ = generate_clinic_data(1200)
    is_high_prevalence_site = np.arange(1200) < 400
    y = rng.random(1200) < np.where(is_high_prevalence_site, 0.9, 0.3)
    model = build_estimator(name).fit(
        np.where(is_high_prevalence_site[:, None] & [0, 0, 1, 0], np.nan, X), y
    )
    no, unknown, yes = (
        model.predict_proba(np.where([0, 0, 1, 0], answer, X[:200]))[:, 1].mean()
        for answer in (0, np.nan, 1)
    )
    assert unknown < max(no, yes) + 0.1


@pytest.mark.parametrize("name", ["gain_ratio_tree", "kmeans_tree", "madg", "auto"])
@pytest.mark.slow
def test_method_inner_splits_keep_groups_disjoint(name, monkeypatch):
    X, y = (np.repeat(array, 3, axis=0) for array in generate_clinic_data(60))
    patients, recorded_folds = np.repeat([f"p{n}" for n in range(60)], 3), []
    for module in (auto, gain_ratio, madg):

        def record_folds(*args, split=module.make_stratified_folds, **options):
            recorded_folds.append(split(*args, **options))
            return recorded_folds[-1]

        monkeypatch.setattr(module, "make_stratified_folds", record_folds)
    build_estimator(name).fit(X, y, groups=patients)
    assert not any(set(patients[train]) & set(patients[test]) for train, test in recorded_folds[0])
