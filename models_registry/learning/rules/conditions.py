"""Conditions and conjunctive rules. An unknown (NaN) value satisfies no condition."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from models_registry.learning.features import Floats, Mask

ComparisonOperator = Literal["==", "<", "<=", ">", ">="]
OPERATORS = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(NamedTuple):
    """The comparison `X[:, column] op value`. Only categorical features use `==`."""

    column: int
    op: ComparisonOperator
    value: float

    def evaluate(self, X: Floats) -> Mask:
        """Return the mask of the rows of `X` that satisfy the comparison."""
        return OPERATORS[self.op](X[:, self.column], self.value)


@dataclass(frozen=True)
class Rule:
    """A conjunction of `conditions` that predicts `outcome`, an index into `classes_`."""

    conditions: tuple[Condition, ...]
    outcome: int = 1

    def evaluate(self, X: Floats) -> Mask:
        """Return the mask of the rows of `X` that satisfy all conditions."""
        matches = np.ones(len(X), dtype=bool)
        for condition in self.conditions:
            matches &= condition.evaluate(X)
        return matches


def compute_coverage(rules: Sequence[Rule], X: Floats) -> Mask:
    """Return whether each row of `X` matches each of `rules`, of shape (n_samples, n_rules)."""
    matches = np.empty((len(rules), len(X)), dtype=bool)
    for index, rule in enumerate(rules):
        matches[index] = rule.evaluate(X)
    return matches.T


def remove_implied_conditions(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Return only the strictest of `conditions` for each column and comparison direction."""
    strictest: dict[tuple[int, str], Condition] = {}
    for condition in conditions:
        key = condition.column, condition.op[0]
        strictest[key] = min(strictest.get(key, condition), condition, key=_get_bound_sort_key)
    return tuple(strictest.values())


def _get_bound_sort_key(condition: Condition) -> tuple[float, bool]:
    """Return a key that sorts stricter bounds first, among conditions with one direction."""
    return -condition.value if ">" in condition.op else condition.value, "=" in condition.op
