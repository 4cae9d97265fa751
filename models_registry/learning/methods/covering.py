"""Sequential covering: learn a rule, remove the rows that it covers, and repeat."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.discretization import (
    Discretizer,
    get_bin_conditions,
    is_numeric,
)
from models_registry.learning.methods.rule_lists import RuleList
from models_registry.learning.rules.bitsets import RowBitsets
from models_registry.learning.rules.conditions import Condition, Rule, remove_implied_conditions


class SequentialCovering(BaseClassifier):
    """A rule list grown per class, from general to specific, by FOIL gain.

    Each class stops at the first rule that has a precision of at most 0.5 or is not significant.
    The matching rule with the highest precision predicts.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    max_conditions : int, default=3
        Maximum number of conditions per rule.
    significance : float, default=0.01
        Significance level of the likelihood-ratio test of each rule.
    n_bins : int, default=32
        Maximum number of equal-frequency bins per numeric feature.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.

    Attributes
    ----------
    rules_ : tuple of Rule
        The rules, in descending order of precision.
    """

    def __init__(
        self,
        features: Features | None = None,
        max_conditions: int = 3,
        significance: float = 0.01,
        n_bins: int = 32,
        balanced: bool = False,
    ) -> None:
        self.features = features
        self.max_conditions = max_conditions
        self.significance = significance
        self.n_bins = n_bins
        self.balanced = balanced

    def _fit(self, data: TrainingSet) -> None:
        bitsets = data.build_bitsets()
        conditions = list(_iter_candidate_conditions(data, self.n_bins))
        rules = [
            rule
            for outcome in range(data.n_classes)
            for rule in self._iter_rules(outcome, conditions, bitsets)
        ]
        self.model_ = RuleList.from_unordered_rules(rules, bitsets, bitsets.all_rows)
        self.rules_ = self.model_.rules

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)

    def _iter_rules(
        self, outcome: int, conditions: list[Condition], bitsets: RowBitsets
    ) -> Iterator[Rule]:
        """Yield rules for class `outcome` from `conditions` until one is rejected."""
        condition_rows = [bitsets.match_rows(condition) for condition in conditions]
        uncovered_rows = bitsets.all_rows
        critical_value = chi2.isf(self.significance, len(bitsets.class_rows) - 1)
        while conditions and (
            selected_indices := self._grow_rule(outcome, condition_rows, uncovered_rows, bitsets)
        ):
            rule = Rule(
                remove_implied_conditions(conditions[index] for index in selected_indices), outcome
            )
            rows = uncovered_rows & bitsets.match_rows(*rule.conditions)
            counts, uncovered_counts = np.array(
                [bitsets.count_classes(rows), bitsets.count_classes(uncovered_rows)]
            )
            is_majority_correct = counts[outcome] > counts.sum() / 2
            if (
                not is_majority_correct
                or _compute_g_statistic(counts, uncovered_counts) < critical_value
            ):
                return
            yield rule
            uncovered_rows &= ~rows

    def _grow_rule(
        self, outcome: int, condition_rows: list[int], rows: int, bitsets: RowBitsets
    ) -> list[int]:
        """Return the indices into `condition_rows` that greedily maximize FOIL gain on `rows`."""
        selected_indices: list[int] = []
        while len(selected_indices) < self.max_conditions:
            refined_counts = np.array(
                [bitsets.count_classes(rows & matches) for matches in condition_rows]
            )
            gain = compute_foil_gain(np.array(bitsets.count_classes(rows)), refined_counts, outcome)
            if gain.max() < 1:  # minimum gain of 1 bit
                break
            selected_indices.append(int(gain.argmax()))
            rows &= condition_rows[selected_indices[-1]]
        return selected_indices


def compute_foil_gain(counts_before: Floats, counts_after: Floats, outcome: int) -> Floats:
    """Return the FOIL gain in bits for class `outcome`, for each row of `counts_after`."""
    positives = counts_after[:, outcome]
    precision = positives / np.maximum(counts_after.sum(axis=1), 1e-12)
    previous_precision = counts_before[outcome] / max(counts_before.sum(), 1e-12)
    return (xlogy(positives, precision) - xlogy(positives, previous_precision)) / np.log(2)


def _compute_g_statistic(covered_counts: Floats, uncovered_counts: Floats) -> float:
    """Return the G statistic of `covered_counts` against the distribution of `uncovered_counts`."""
    expected = uncovered_counts * covered_counts.sum() / uncovered_counts.sum()
    return float(
        2 * (xlogy(covered_counts, covered_counts) - xlogy(covered_counts, expected)).sum()
    )


def _iter_candidate_conditions(data: TrainingSet, n_bins: int) -> Iterator[Condition]:
    """Yield a condition for each option, and for both sides of each numeric bin edge."""
    for column, edges in enumerate(Discretizer.fit(data.X, data.features, n_bins).edges):
        feature = data.features[column]
        for split_edges in edges[:, None] if is_numeric(feature) else [edges]:
            for bin_index in range(len(split_edges) + 1):
                yield from get_bin_conditions(feature, column, split_edges, bin_index)
