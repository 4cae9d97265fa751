from itertools import product

import numpy as np

from models_registry.learning.features import Feature
from models_registry.learning.rules.conditions import Condition, Rule
from models_registry.learning.rules.simplification import simplify_rules_for_display

SIGNS = tuple(Feature(name, "binary", 1, levels=2) for name in "abcde")
YES, NO = ([Condition(column, "==", value) for column in range(5)] for value in (1, 0))
# Each pattern occurs 100 times, with a risk that is linear in its features. `e` has no effect.
X = np.repeat(list(product([0.0, 1], repeat=5)), 100, axis=0)
Y = (np.arange(len(X)) % 100 < X @ [30, 25, 20, 15, 0]).astype(int)


def test_simplify_for_display_contradicting_condition_is_removed():
    rules = [Rule((YES[0], NO[1]), 1), Rule((YES[0], NO[1]), 0), Rule((NO[0],), 1)]
    assert simplify_rules_for_display(rules, X, Y, SIGNS) == [Rule((YES[0],), 1), Rule((NO[1],), 0)]


def test_simplify_for_display_irrelevant_condition_is_removed_and_duplicates_merge():
    rules = [Rule((YES[4], YES[0])), Rule((YES[0],)), Rule((YES[4],))]
    assert simplify_rules_for_display(rules, X, Y, SIGNS) == [Rule((YES[0],))]


def test_simplify_for_display_long_rule_keeps_three_strongest_conditions():
    assert simplify_rules_for_display([Rule(tuple(YES))], X, Y, SIGNS) == [Rule(tuple(YES[:3]))]
