import json

import numpy as np
import pytest

from models_registry.learning.features import Feature
from models_registry.learning.methods.discretization import Discretizer, get_bin_conditions
from models_registry.learning.methods.rule_lists import compute_laplace_error
from models_registry.learning.methods.tree.c45 import C45, fit_c45_tree
from models_registry.learning.methods.tree.grafting import graft_tree
from models_registry.learning.methods.tree.growing import TreeBuilder
from models_registry.learning.methods.tree.nodes import DecisionTree, WeightedRows
from models_registry.learning.rules.conditions import (
    Condition,
    Rule,
    compute_coverage,
    remove_implied_conditions,
)
from models_registry.learning.rules.simplification import generalize_rule
from tests.models_registry.learning.methods import weka
from tests.models_registry.learning.methods.examples import (
    CLINIC_FEATURES,
    WEATHER_FEATURES,
    WEATHER_X,
    WEATHER_Y,
    build_training_set,
    generate_clinic_data,
)

RECORDED = json.loads(weka.RECORD_PATH.read_text())
WEKA_TOLERANCE = 0.00051  # Weka prints three decimals


def parse_matrix(text):
    return np.array([row.split(",") for row in text.split()], dtype=float)


@pytest.mark.parametrize("case", weka.CASES)
def test_c45_matches_weka_j48(case):
    X, y, X_test = weka.generate_case(case)
    model = C45(weka.FEATURES).fit(X, y)
    assert len(list(model.tree_.iter_paths())) == RECORDED[case]["leaves"]
    expected = parse_matrix(RECORDED[case]["shares"])
    np.testing.assert_allclose(
        model.predict_proba(X_test[: weka.RECORDED_ROW_COUNT]), expected, atol=WEKA_TOLERANCE
    )


@pytest.mark.parametrize("case", weka.GRAFTED_CASES)
def test_graft_tree_matches_weka_j48graft(case):
    X, y, X_test = weka.generate_case(case)
    data = build_training_set(X, y, weka.FEATURES)
    tree = fit_c45_tree(data)
    before, train_probabilities = tree.predict_proba(X_test), tree.predict_proba(X)
    graft_tree(tree.root, data, range(X.shape[1]))
    after = tree.predict_proba(X_test)
    expected = before.copy()
    expected[list(map(int, RECORDED[case]["graft_rows"].split()))] = parse_matrix(
        RECORDED[case]["graft_shares"]
    )
    assert (expected.argmax(axis=1) != before.argmax(axis=1)).sum() > 10
    np.testing.assert_array_equal(after.argmax(axis=1), expected.argmax(axis=1))
    # For the remainder of an empty leaf, Weka predicts near-uniform probabilities and this tree
    # predicts the parent's.
    is_informative = np.ptp(expected, axis=1) > 0.01
    np.testing.assert_allclose(after[is_informative], expected[is_informative], atol=WEKA_TOLERANCE)
    np.testing.assert_array_equal(tree.predict_proba(X), train_probabilities)


def test_tree_builder_weather_data_gives_quinlans_rules():
    data = build_training_set(WEATHER_X, WEATHER_Y, WEATHER_FEATURES)
    tree = DecisionTree(
        TreeBuilder(data, n_bins=5).grow_subtree(WeightedRows.from_training_set(data)),
        WEATHER_FEATURES,
    )
    sunny, overcast, rainy = (Condition(0, "==", option) for option in range(3))
    assert set(tree.extract_rules()) == {
        Rule((sunny, Condition(2, "==", 0)), 1),
        Rule((sunny, Condition(2, "==", 1)), 0),
        Rule((overcast,), 1),
        Rule((rainy, Condition(3, "==", 0)), 1),
        Rule((rainy, Condition(3, "==", 1)), 0),
    }


def test_extract_rules_partitions_rows_and_matches_predictions():
    X, y = generate_clinic_data(500)
    tree = C45(CLINIC_FEATURES).fit(X, y).tree_
    rules = tree.extract_rules()
    matches = compute_coverage(rules, X)
    assert (matches.sum(axis=1) == 1).all()
    assert [rules[index].outcome for index in matches.argmax(axis=1)] == tree.predict_proba(
        X
    ).argmax(1).tolist()


def test_generalize_rule_drops_only_unsupported_conditions():
    bitsets = build_training_set(WEATHER_X, WEATHER_Y, WEATHER_FEATURES).build_bitsets()
    sunny, hot, humid = Condition(0, "==", 0), Condition(1, "==", 0), Condition(2, "==", 1)
    rule = Rule((sunny, hot, humid), 0)
    # Without "hot" it is right on 3 of 3 days; either other condition alone errs on 2 or more.
    assert generalize_rule(rule, bitsets, bitsets.all_rows, compute_laplace_error) == Rule(
        (sunny, humid), 0
    )
    # The only sunny days among these were both hot and humid.
    assert generalize_rule(
        rule, bitsets, bitsets.pack_indices(np.arange(7)), compute_laplace_error
    ) == Rule((sunny,), 0)


def test_discretizer_bins_have_equal_counts_and_match_conditions():
    values, feature = np.append(np.arange(100.0) ** 2, np.nan)[:, None], Feature("x")
    discretizer = Discretizer.fit(values, (feature,), 5)
    codes = discretizer(values)[:, 0]
    assert np.bincount(codes).tolist() == [20] * 5 + [1]
    for bin_index in range(5):
        rule = Rule(tuple(get_bin_conditions(feature, 0, discretizer.edges[0], bin_index)))
        np.testing.assert_array_equal(rule.evaluate(values), codes == bin_index)


def test_c45_banded_values_splits_at_band_boundary():
    X = np.repeat([20.0, 30, 40, 50, 77], 20)[:, None]
    model = C45((Feature("age", cuts=(25, 35, 45, 55)),)).fit(X, X[:, 0] > 45)
    assert model.rules_ == (Rule((Condition(0, "<", 45),), 0), Rule((Condition(0, ">=", 45),), 1))
    assert model.predict([[41], [44.9], [45]]).tolist() == [False, False, True]


def test_remove_implied_conditions_keeps_strictest_bounds():
    bounds = [(">", 1), (">=", 3), (">", 3), ("<=", 9), ("<", 9), ("<=", 12)]
    conditions = remove_implied_conditions(Condition(0, op, value) for op, value in bounds)
    assert conditions == (Condition(0, ">", 3), Condition(0, "<", 9))
