"""Rules with held-out counts, and per-row rule selection. Depends only on NumPy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models_registry.learning.features import Floats, Ints, Mask
from models_registry.learning.rules.conditions import OPERATORS, Condition

MAX_SELECTED_RULES = 5
CHUNK_SIZE = 4096


@dataclass(frozen=True)
class CountedRule:
    """A rule with the numbers of held-out `cases` and `controls` that match it.

    `known_counts` is the number of held-out cases and controls in which all of the rule's features
    are known. None means all held-out rows.
    """

    conditions: tuple[Condition, ...]
    cases: int
    controls: int
    known_counts: tuple[int, int] | None = None

    @property
    def patient_count(self) -> int:
        return self.cases + self.controls


def compute_likelihood_ratio(
    cases: int, controls: int, total_cases: int, total_controls: int
) -> float:
    """Return `(cases / total_cases) / (controls / total_controls)`, shrunk towards 1.

    One pseudo-observation that contradicts the rule keeps the ratio finite and conservative.
    """
    if cases * total_controls > controls * total_cases:
        return max(1.0, cases * (total_controls + 1) / ((controls + 1) * total_cases))
    if cases * total_controls < controls * total_cases:
        return min(1.0, (cases + 1) * total_controls / (controls * (total_cases + 1)))
    return 1.0


@dataclass(frozen=True)
class RuleBook:
    """Rules in descending order of strength, and the held-out totals of `cases` and `controls`."""

    rules: tuple[CountedRule, ...] = ()
    cases: int = 0
    controls: int = 0

    def compute_risk_ratios(self, prevalence: float) -> Floats:
        """Return each rule's risk divided by the overall risk, at `prevalence`."""
        return self.likelihood_ratios / (1 + prevalence * (self.likelihood_ratios - 1))

    @cached_property
    def likelihood_ratios(self) -> Floats:
        """Each rule's likelihood ratio among the rows in which its features are known.

        Excluding the other rows prevents selection for a test from being attributed to its result.
        """
        totals = (self.cases, self.controls)
        return np.array(
            [
                compute_likelihood_ratio(rule.cases, rule.controls, *(rule.known_counts or totals))
                for rule in self.rules
            ]
        )

    def select_rules(self, X: Floats, contributions: Floats | None = None) -> Ints:
        """Return indices of the best rules that each row meets, as (rows, 5), padded with -1.

        No two of a row's rules share a feature. `contributions` has the shape of `X`. If given, a
        rule that raises the risk needs a positive contribution from each of its features, and a
        rule that lowers it needs a negative one.
        """
        selected = np.full((len(X), MAX_SELECTED_RULES), -1, dtype=np.intp)
        if not self.rules:
            return selected
        for start in range(0, len(X), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            is_available = self._match_rules(X[rows])
            if contributions is not None:
                is_available &= self._check_signs(contributions[rows])
            for rank in range(MAX_SELECTED_RULES):
                best_indices = is_available.argmax(axis=1)
                selected[rows, rank] = best_indices
                is_available &= self._compatibility[best_indices]
        selected[selected == len(self.rules)] = -1
        return selected

    def to_json(self) -> dict[str, Any]:
        rules = [
            {
                "if": [
                    [int(condition.column), condition.op, float(condition.value)]
                    for condition in rule.conditions
                ],
                "met": [rule.cases, rule.controls],
                "asked": rule.known_counts and list(rule.known_counts),
            }
            for rule in self.rules
        ]
        return {"cases": self.cases, "controls": self.controls, "rules": rules}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RuleBook:
        rules = tuple(
            CountedRule(
                tuple(Condition(*condition) for condition in rule["if"]),
                cases=rule["met"][0],
                controls=rule["met"][1],
                known_counts=rule["asked"] and tuple(rule["asked"]),
            )
            for rule in data["rules"]
        )
        return cls(rules, data["cases"], data["controls"])

    def _match_rules(self, X: Floats) -> Mask:
        """Return whether each row of `X` matches each rule, of shape (n_samples, n_rules + 1).

        The last column is a sentinel for "no rule" and is always True.
        """
        comparisons, condition_indices = self._evaluation_plan
        results = [OPERATORS[op](X.T[columns], values) for op, columns, values in comparisons]
        always_true = np.ones((1, len(X)), dtype=bool)
        return np.ascontiguousarray(
            np.concatenate([*results, always_true])[condition_indices].all(axis=0).T
        )

    def _check_signs(self, contributions: Floats) -> Mask:
        """Return whether each rule's sign matches its `contributions`, shaped as `_match_rules`."""
        used_contributions = contributions[:, : self._membership.shape[1]]
        signs = np.subtract(used_contributions > 0, used_contributions < 0, dtype=np.float32)
        rule_signs = np.append(np.sign(self.likelihood_ratios - 1), 0)
        matches = signs @ self._membership.T * rule_signs
        return np.asarray(matches == self._membership.sum(axis=1))

    @cached_property
    def _evaluation_plan(self) -> tuple[list[tuple[str, Ints, Floats]], Ints]:
        """Distinct conditions grouped by operator, and each rule's indices into that sequence."""
        distinct_conditions = {condition for rule in self.rules for condition in rule.conditions}
        groups = {
            op: sorted(condition for condition in distinct_conditions if condition.op == op)
            for op in OPERATORS
        }
        index_by_condition = {
            condition: index
            for index, condition in enumerate(
                condition for group in groups.values() for condition in group
            )
        }
        max_length = max(1, *(len(rule.conditions) for rule in self.rules))
        condition_indices = np.full((max_length, len(self.rules) + 1), len(index_by_condition))
        for index, rule in enumerate(self.rules):
            condition_indices[: len(rule.conditions), index] = [
                index_by_condition[condition] for condition in rule.conditions
            ]
        comparisons = [
            (
                op,
                np.array([condition.column for condition in group]),
                np.array([[condition.value] for condition in group]),
            )
            for op, group in groups.items()
            if group
        ]
        return comparisons, condition_indices

    @cached_property
    def _membership(self) -> NDArray[np.float32]:
        """Indicators of the features that each rule tests, of shape (n_rules + 1, n_features)."""
        column_count = 1 + max(
            (condition.column for rule in self.rules for condition in rule.conditions), default=0
        )
        membership = np.zeros((len(self.rules) + 1, column_count), dtype=np.float32)
        for index, rule in enumerate(self.rules):
            membership[index, [condition.column for condition in rule.conditions]] = 1
        return membership

    @cached_property
    def _compatibility(self) -> Mask:
        """Whether two rules share no feature and so can be selected for the same row."""
        compatible = self._membership @ self._membership.T == 0
        np.fill_diagonal(compatible[:-1, :-1], False)
        return compatible
