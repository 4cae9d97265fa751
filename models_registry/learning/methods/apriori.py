"""Associative classification: Apriori frequent itemsets with CBA rule selection (Liu et al.)."""

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.discretization import Discretizer, get_bin_conditions
from models_registry.learning.methods.rule_lists import RuleList
from models_registry.learning.rules.bitsets import RowBitsets
from models_registry.learning.rules.conditions import Rule


class AprioriClassifier(BaseClassifier):
    """An ordered rule list built from frequent itemsets. An item is one bin of one feature.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    min_support : float, default=0.05
        Minimum fraction of the rule's own class that contains the itemset, so that rare classes get
        rules too.
    min_confidence : float, default=0.5
        A rule's confidence must exceed this value.
    max_len : int, default=3
        Maximum number of items per rule.
    n_bins : int, default=4
        Maximum number of equal-frequency bins per numeric feature.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.

    Attributes
    ----------
    rules_ : tuple of Rule
        The selected rules, in order of precedence.
    """

    def __init__(
        self,
        features: Features | None = None,
        min_support: float = 0.05,
        min_confidence: float = 0.5,
        max_len: int = 3,
        n_bins: int = 4,
        balanced: bool = False,
    ) -> None:
        self.features = features
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.max_len = max_len
        self.n_bins = n_bins
        self.balanced = balanced

    def _fit(self, data: TrainingSet) -> None:
        bitsets = data.build_bitsets()
        ranked_rules = []
        for item_count, rule in mine_frequent_rules(
            data, self.min_support, self.max_len, self.n_bins
        ):
            counts = bitsets.count_classes(bitsets.match_rows(*rule.conditions))
            correct_count = counts[rule.outcome]
            if (confidence := correct_count / sum(counts)) > self.min_confidence:
                ranked_rules.append(((-confidence, -correct_count, item_count), rule))
        ranked_rules.sort(key=lambda pair: pair[0])
        selected_rules = _select_by_coverage([rule for _, rule in ranked_rules], bitsets)
        self.model_ = RuleList.from_ordered_rules(selected_rules, bitsets, bitsets.all_rows)
        self.rules_ = self.model_.rules

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)


def mine_frequent_rules(
    data: TrainingSet, min_support: float, max_len: int, n_bins: int
) -> list[tuple[int, Rule]]:
    """Return (item count, rule) for each itemset that reaches `min_support` within a class."""
    discretizer = Discretizer.fit(data.X, data.features, n_bins)
    items = [
        (column, bin_index, get_bin_conditions(data.features[column], column, edges, bin_index))
        for column, edges in enumerate(discretizer.edges)
        for bin_index in range(len(edges) + 1)
        if len(edges)
    ]
    if not items:
        return []
    columns, codes, conditions = zip(*items, strict=True)
    transactions = discretizer(data.X)[:, columns] == codes
    return [
        (
            len(itemset),
            Rule(
                tuple(condition for item in sorted(itemset) for condition in conditions[item]),
                outcome,
            ),
        )
        for outcome in range(data.n_classes)
        for itemset in apriori(
            pd.DataFrame(transactions[data.y == outcome]),
            min_support,
            max_len=max_len,
            low_memory=True,
        )["itemsets"]
    ]


def _select_by_coverage(ranked_rules: list[Rule], bitsets: RowBitsets) -> list[Rule]:
    """Keep the rules that correctly classify an uncovered row, up to the minimum total error."""
    uncovered_rows, selected_rules, error_count = bitsets.all_rows, [], 0.0
    counts = bitsets.count_classes(uncovered_rows)
    errors = [sum(counts) - max(counts)]
    for rule in ranked_rules:
        rows = uncovered_rows & bitsets.match_rows(*rule.conditions)
        if not rows & bitsets.class_rows[rule.outcome]:
            continue
        selected_rules.append(rule)
        uncovered_rows &= ~rows
        covered_counts = bitsets.count_classes(rows)
        uncovered_counts = bitsets.count_classes(uncovered_rows)
        error_count += sum(covered_counts) - covered_counts[rule.outcome]
        errors.append(error_count + sum(uncovered_counts) - max(uncovered_counts))
    return selected_rules[: np.round(errors, 6).argmin()]
