"""C4.5 (Quinlan, 1993, with the threshold penalty of release 8)."""

from collections.abc import Collection

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.tree.growing import TreeBuilder
from models_registry.learning.methods.tree.nodes import DecisionTree, WeightedRows
from models_registry.learning.methods.tree.pruning import (
    collapse_tree,
    estimate_pessimistic_errors,
    prune_tree,
)
from models_registry.learning.rules.simplification import generalize_rule


class C45(BaseClassifier):
    """A C4.5 decision tree with error-based pruning.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    confidence : float, default=0.25
        Confidence factor for pruning. Lower values prune more.
    min_weight_leaf : float, default=2
        Minimum training weight in at least two branches of each split.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.

    Attributes
    ----------
    tree_ : DecisionTree
        The pruned tree, which makes the predictions.
    rules_ : tuple of Rule
        The tree's paths, without the conditions that do not reduce the pessimistic error.
    """

    def __init__(
        self,
        features: Features | None = None,
        confidence: float = 0.25,
        min_weight_leaf: float = 2,
        balanced: bool = False,
    ) -> None:
        self.features = features
        self.confidence = confidence
        self.min_weight_leaf = min_weight_leaf
        self.balanced = balanced

    def _fit(self, data: TrainingSet) -> None:
        self.tree_ = fit_c45_tree(
            data, confidence=self.confidence, min_weight_leaf=self.min_weight_leaf
        )
        bitsets = data.build_bitsets()
        matched_rules = (
            rule for rule in self.tree_.extract_rules() if bitsets.match_rows(*rule.conditions)
        )
        generalized_rules = (
            generalize_rule(rule, bitsets, bitsets.all_rows, self._estimate_error_rate)
            for rule in matched_rules
        )
        self.rules_ = tuple(dict.fromkeys(generalized_rules))

    def _estimate_error_rate(self, counts: list[float], outcome: int) -> float:
        total = sum(counts)
        return estimate_pessimistic_errors(total, total - counts[outcome], self.confidence) / total

    def _predict_proba(self, X: Floats) -> Floats:
        return self.tree_.predict_proba(X)


def fit_c45_tree(
    data: TrainingSet,
    *,
    confidence: float = 0.25,
    min_weight_leaf: float = 2,
    columns: Collection[int] | None = None,
) -> DecisionTree:
    """Grow, collapse and prune a tree on `columns` of `data`. See `C45` for the parameters."""
    all_rows = WeightedRows.from_training_set(data)
    builder = TreeBuilder(data, min_weight_leaf=min_weight_leaf, columns=columns)
    root = builder.grow_subtree(all_rows)
    collapse_tree(root)
    prune_tree(root, data, all_rows, confidence)
    return DecisionTree(root, data.features)
