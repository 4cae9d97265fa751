import numpy as np
import pytest

from models_registry.learning.rules.conditions import Condition
from models_registry.learning.rules.rulebook import CountedRule, RuleBook


def make_rule(*columns):
    return CountedRule(tuple(Condition(column, "==", 1) for column in columns), 30, 10)


def test_compute_risk_ratios_depends_on_prevalence():
    rulebook = RuleBook((CountedRule((Condition(0, "==", 1),), 60_000, 10_000),), 100_000, 100_000)
    assert rulebook.compute_risk_ratios(0.5) == pytest.approx([(6 / 7) / 0.5], rel=1e-3)
    assert rulebook.compute_risk_ratios(0.1) == pytest.approx([(0.06 / 0.15) / 0.1], rel=1e-3)


def test_compute_risk_ratios_extreme_counts_are_finite_and_positive():
    counts = [(0, 50), (50, 0), (0, 0), (100, 100)]
    rulebook = RuleBook(
        tuple(CountedRule(make_rule(0).conditions, *pair) for pair in counts), 100, 100
    )
    protective, harmful, no_matches, all_match = rulebook.compute_risk_ratios(0.1)
    assert 0.01 < protective < 0.05
    assert 8 < harmful < 9
    assert no_matches == all_match == 1


def test_select_rules_overlapping_features_keeps_best_disjoint_rules():
    rulebook = RuleBook(
        (make_rule(0, 1), make_rule(0), make_rule(1, 2), *map(make_rule, range(2, 8))), 100, 100
    )
    X = np.array([[1] * 8, [1, np.nan, 1, 0, 0, 0, 0, 0], [0] * 8])
    expected = [[0, 3, 4, 5, 6], [1, 3, -1, -1, -1], [-1] * 5]
    assert rulebook.select_rules(X).tolist() == expected
    assert rulebook.select_rules(np.tile(X, (2000, 1))).tolist() == expected * 2000


@pytest.mark.parametrize(
    ("op", "expected"), [("<", [4]), ("<=", [4, 5]), ("==", [5]), (">=", [5, 6]), (">", [6])]
)
def test_select_rules_at_threshold_or_nan_follows_operator(op, expected):
    rulebook = RuleBook((CountedRule((Condition(0, op, 5),), 30, 10),), 100, 100)
    X = np.array([[4], [5], [6], [np.nan]])
    assert X[rulebook.select_rules(X)[:, 0] == 0, 0].tolist() == expected


def test_select_rules_empty_rulebook_returns_padding():
    assert RuleBook().select_rules(np.ones((2, 3))).tolist() == [[-1] * 5] * 2
    assert RuleBook().compute_risk_ratios(0.1).shape == (0,)


def test_select_contribution_of_opposite_sign_omits_rule():
    protective = CountedRule((Condition(2, "==", 1),), 10, 30)
    rulebook = RuleBook((make_rule(0, 1), make_rule(0), protective), 100, 100)
    contributions = np.array([[1, 1, -1, 0], [1, -1, 1, 0], [0, 1, np.nan, 0]])
    selected = rulebook.select_rules(np.ones((3, 4)), contributions)
    assert selected[:, :2].tolist() == [[0, 2], [1, -1], [-1, -1]]
