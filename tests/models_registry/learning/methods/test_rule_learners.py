from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.neural_network import MLPClassifier

from models_registry.learning.features import Feature
from models_registry.learning.methods import network
from models_registry.learning.methods.apriori import AprioriClassifier, mine_frequent_rules
from models_registry.learning.methods.covering import SequentialCovering, compute_foil_gain
from models_registry.learning.methods.network import NetworkBatch, PrunableNetwork
from models_registry.learning.methods.tree.madg import MADG, select_samples
from models_registry.learning.rules.conditions import Condition, Rule
from tests.models_registry.learning.methods.examples import (
    WEATHER_FEATURES,
    WEATHER_X,
    WEATHER_Y,
    build_training_set,
)

SIGNS = tuple(Feature(name, "binary", levels=2) for name in "abcde")


def test_mine_frequent_rules_matches_brute_force():
    rng = np.random.default_rng(0)
    X = rng.integers([3, 3, 2, 2], size=(80, 4)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    y = rng.integers(3, size=80)
    items = [
        Condition(column, "==", value)
        for column, feature in enumerate(WEATHER_FEATURES)
        for value in range(feature.levels)
    ]
    all_rules = (
        Rule(itemset, outcome)
        for length in (1, 2, 3)
        for itemset in combinations(items, length)
        for outcome in range(3)
    )
    expected = {rule for rule in all_rules if rule.evaluate(X[y == rule.outcome]).mean() >= 0.1}
    frequent_rules = mine_frequent_rules(build_training_set(X, y, WEATHER_FEATURES), 0.1, 3, 4)
    assert {rule for _, rule in frequent_rules} == expected
    assert {size for size, _ in frequent_rules} == {1, 2, 3}


def test_apriori_rules_are_sorted_by_confidence_support_and_length():
    model = AprioriClassifier(WEATHER_FEATURES, min_support=0.3).fit(WEATHER_X, WEATHER_Y)
    assert model.rules_[:3] == (
        Rule((Condition(0, "==", 1),), 1),  # overcast: 4 of 4
        Rule((Condition(2, "==", 0), Condition(3, "==", 0)), 1),  # dry and still: 4 of 4
        Rule((Condition(0, "==", 0), Condition(2, "==", 1)), 0),  # sunny and humid: 3 of 3
    )
    assert model.score(WEATHER_X, WEATHER_Y) == 1
    np.testing.assert_allclose(model.predict_proba([[1, 0, 1, 1]]), [[1 / 6, 5 / 6]])


def test_compute_foil_gain_worked_example_matches():
    # From 100 of 500 to 30 of 40: 30 × (log2 0.75 - log2 0.2).
    gain = compute_foil_gain(np.array([400.0, 100]), np.array([[10.0, 30], [5, 0]]), 1)
    np.testing.assert_allclose(gain, [57.2067, 0], atol=1e-4)


def test_sequential_covering_recovers_planted_rules():
    X = np.repeat(list(product([0.0, 1], repeat=5)), 10, axis=0)
    a, b, condition, d, _ = X.T == 1
    model = SequentialCovering(SIGNS).fit(X, (a & b) | (condition & ~d))
    assert {frozenset(rule.conditions) for rule in model.rules_ if rule.outcome} == {
        frozenset({Condition(0, "==", 1), Condition(1, "==", 1)}),
        frozenset({Condition(2, "==", 1), Condition(3, "==", 0)}),
    }


def generate_noisy_threshold_data(row_count=400):
    """Return data in which only column 0 determines `y`, and every 20th label is flipped."""
    X = np.random.default_rng(0).normal(size=(row_count, 4))
    X[:, 0] += np.sign(X[:, 0]) / 2
    is_mislabelled = np.arange(row_count) % 20 == 0
    return X, ((X[:, 0] > 0) ^ is_mislabelled).astype(int), is_mislabelled


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_network_matches_sklearn_forward_pass_and_numeric_gradient():
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    reference = MLPClassifier((2,), activation="tanh", max_iter=5, random_state=0).fit(X, y)
    hidden_weights, output_weights = (
        np.c_[w.T, b] for w, b in zip(reference.coefs_, reference.intercepts_, strict=True)
    )
    model = PrunableNetwork(
        hidden_weights, output_weights, np.ones(hidden_weights.shape, dtype=bool)
    )
    batch = NetworkBatch.from_arrays(X, y, np.array([1, 0.5, 0.2]))
    np.testing.assert_allclose(model.predict_proba(batch), reference.predict_proba(X))
    weights = np.append(hidden_weights, output_weights)
    numeric = approx_fprime(weights, lambda point: model.compute_loss(point, batch)[0])
    np.testing.assert_allclose(model.compute_loss(weights, batch)[1], numeric, atol=1e-4)


def test_network_prune_disconnects_irrelevant_inputs():
    X, y, is_mislabelled = generate_noisy_threshold_data()
    batch = NetworkBatch.from_arrays(X[~is_mislabelled], y[~is_mislabelled], np.ones(2))
    pruned = (
        PrunableNetwork.initialize(batch, 3, np.random.default_rng(0))
        .fit(batch)
        .prune_connections(batch)
    )
    assert pruned.connected_inputs.tolist() == [True, False, False, False]
    assert pruned.find_correct_rows(batch).mean() >= 1 - network.PRUNING_TOLERANCE


def test_select_samples_discards_mislabelled_rows():
    X, y, is_mislabelled = generate_noisy_threshold_data()
    is_selected = select_samples(
        NetworkBatch.from_arrays(X, y, np.ones(2)),
        build_training_set(X, y),
        3,
        np.random.default_rng(0),
    )
    assert not is_selected[is_mislabelled].any()
    assert is_selected[~is_mislabelled].mean() > 0.99


def test_madg_noisy_threshold_recovers_split_and_noise_rate():
    X, y, _ = generate_noisy_threshold_data()
    model = MADG().fit(X, y)
    assert [[condition.column for condition in rule.conditions] for rule in model.rules_] == [
        [0],
        [0],
    ]
    np.testing.assert_allclose(model.predict_proba([[2, 0, 0, 0]]), [[0.05, 0.95]], atol=0.025)


def test_madg_refines_a_rule_only_above_both_thresholds():
    # One hidden unit gives a linear boundary, so only refinement can classify the (1, 1) corner of
    # XOR.
    X = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], [200, 90, 150, 50], axis=0)
    y = (X[:, 0] != X[:, 1]).astype(int)

    def predict_xor_corner(**thresholds):
        return MADG(SIGNS[:2], n_hidden=1, **thresholds).fit(X, y).predict([[1, 1]])[0]

    assert predict_xor_corner() == 0
    assert predict_xor_corner(max_error=0.3) == predict_xor_corner(min_support=0.6) == 1
