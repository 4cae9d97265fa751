"""Decision lists: ordered rules in which the first match predicts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from models_registry.learning.features import Floats
from models_registry.learning.methods.class_counts import apply_laplace_smoothing
from models_registry.learning.rules.bitsets import RowBitsets
from models_registry.learning.rules.conditions import Rule, compute_coverage


@dataclass(frozen=True)
class RuleList:
    """Ordered `rules` with their class probabilities."""

    rules: tuple[Rule, ...]
    probabilities: Floats  # one row per rule, then a default row for no match

    @classmethod
    def from_ordered_rules(cls, rules: Sequence[Rule], bitsets: RowBitsets, rows: int) -> RuleList:
        """Estimate each rule from its matches in `rows`, and the default from the rest."""
        covered_rows = [rows & bitsets.match_rows(*rule.conditions) for rule in rules]
        uncovered_rows = rows
        for bitset in covered_rows:
            uncovered_rows &= ~bitset
        counts = [
            bitsets.count_classes(bitset) for bitset in (*covered_rows, uncovered_rows or rows)
        ]
        return cls(tuple(rules), apply_laplace_smoothing(np.array(counts)))

    @classmethod
    def from_unordered_rules(
        cls, rules: Iterable[Rule], bitsets: RowBitsets, rows: int
    ) -> RuleList:
        """Sort `rules` by Laplace error on the bitset `rows`, omitting errors of 0.5 or more."""
        errors = {
            rule: compute_laplace_error(
                bitsets.count_classes(rows & bitsets.match_rows(*rule.conditions)), rule.outcome
            )
            for rule in rules
        }
        accepted_rules = [rule for rule in errors if errors[rule] < 0.5]
        return cls.from_ordered_rules(sorted(accepted_rules, key=errors.__getitem__), bitsets, rows)

    def predict_proba(self, X: Floats) -> Floats:
        matches = np.column_stack([compute_coverage(self.rules, X), np.ones(len(X), dtype=bool)])
        return self.probabilities[matches.argmax(axis=1)]


def compute_laplace_error(counts: list[float], outcome: int) -> float:
    """Return the Laplace-smoothed error rate of predicting `outcome` for these class `counts`."""
    return 1 - (counts[outcome] + 1) / (sum(counts) + 2)
