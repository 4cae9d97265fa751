from itertools import combinations

import numpy as np
import pytest
from sklearn.naive_bayes import CategoricalNB

from models_registry.learning.methods import rough_sets
from models_registry.learning.methods.naive_bayes import NaiveBayes, RoughSetBayes
from models_registry.learning.methods.rough_sets import (
    compute_approximations,
    find_smallest_reduct,
    label_equivalence_classes,
)
from tests.models_registry.learning.methods.examples import WEATHER_FEATURES, WEATHER_X, WEATHER_Y


def test_naive_bayes_unknown_features_matches_sklearn_on_known_columns():
    model = NaiveBayes(WEATHER_FEATURES).fit(WEATHER_X, WEATHER_Y)
    for known_columns in ([0, 1, 2, 3], [1, 3]):
        reference = CategoricalNB(class_prior=[6 / 16, 10 / 16]).fit(
            WEATHER_X[:, known_columns], WEATHER_Y
        )
        X_test = np.where(np.isin(range(4), known_columns), WEATHER_X, np.nan)
        expected = reference.predict_proba(WEATHER_X[:, known_columns])
        np.testing.assert_allclose(model.predict_proba(X_test), expected)


def test_rough_set_bayes_weather_data_matches_manual_calculation():
    model = RoughSetBayes(WEATHER_FEATURES, smoothing=0.2).fit(WEATHER_X, WEATHER_Y)
    # There are two reducts. The one with humidity has more information gain than the one with
    # temperature.
    assert model.reduct_.columns == (0, 2, 3)
    # Overcast on 0 of 5 days without play, 4 of 9 with it, and 4 of all 14.
    negative_joint, positive_joint = 6 / 16 * (0.2 * 4 / 14), 10 / 16 * (0.8 * 4 / 9 + 0.2 * 4 / 14)
    probabilities = model.predict_proba([[1, 0, np.nan, np.nan]])
    np.testing.assert_allclose(
        probabilities,
        [
            [
                negative_joint / (negative_joint + positive_joint),
                positive_joint / (negative_joint + positive_joint),
            ]
        ],
    )


def test_compute_approximations_weather_data_matches_known_sets():
    lower, upper = compute_approximations(WEATHER_X[:, [0, 2]].astype(int), WEATHER_Y == 1)
    assert (np.flatnonzero(lower) + 1).tolist() == [3, 7, 9, 11, 12, 13]
    assert (np.flatnonzero(~upper) + 1).tolist() == [1, 2, 8]


def find_positive_region(codes, y, columns):
    rows = [tuple(row) for row in codes[:, list(columns)]]
    classes = {}
    for row, label in zip(rows, y, strict=True):
        classes.setdefault(row, set()).add(label)
    return [len(classes[row]) == 1 for row in rows]


def generate_decision_table(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(8, 40)
    codes = rng.integers(rng.integers(2, 5, size=8), size=(rows, 8))
    return np.vstack([codes, codes[:3]]), rng.integers(2 + seed % 2, size=rows + 3), rng.random(8)


@pytest.mark.parametrize("seed", range(25))
def test_find_smallest_reduct_random_table_matches_brute_force(seed):
    codes, y, column_scores = generate_decision_table(seed)
    full_region = find_positive_region(codes, y, range(8))
    subsets = (subset for size in range(9) for subset in combinations(range(8), size))
    reducts = [
        subset for subset in subsets if find_positive_region(codes, y, subset) == full_region
    ]
    best = min(reducts, key=lambda subset: (len(subset), -column_scores[list(subset)].sum()))
    assert find_smallest_reduct(codes, y, column_scores) == rough_sets.Reduct(best, is_exact=True)


def test_find_smallest_reduct_many_columns_is_irreducible_but_not_exact():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(3, size=(200, 60)), rng.integers(2, size=200)
    reduct = find_smallest_reduct(codes, y, np.zeros(60))
    assert not reduct.is_exact
    assert all(find_positive_region(codes, y, reduct.columns))
    for subset in combinations(reduct.columns, len(reduct.columns) - 1):
        assert not all(find_positive_region(codes, y, subset))


def test_label_equivalence_classes_many_columns_does_not_overflow():
    codes = np.ones((3, 100), dtype=np.intp)
    codes[0, 0] = 0
    assert label_equivalence_classes(codes).tolist() == [0, 1, 1]
