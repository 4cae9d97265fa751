"""A gain-ratio tree on equal-frequency bins, with reduced-error pruning of its rules."""

import numpy as np

from models_registry.learning.features import Features, Ints
from models_registry.learning.methods.base import BaseSubsetClassifier, SubsetFitter, TrainingSet
from models_registry.learning.methods.rule_lists import RuleList, compute_laplace_error
from models_registry.learning.methods.tree.growing import TreeBuilder
from models_registry.learning.methods.tree.nodes import DecisionTree, WeightedRows
from models_registry.learning.rules.conditions import Rule
from models_registry.learning.rules.simplification import generalize_rule
from models_registry.learning.validation.splits import make_stratified_folds

MIN_LEAF_FRACTION = 0.001  # of the total weight; bounds the number of rules


class GainRatioTree(BaseSubsetClassifier):
    """A rule list extracted from a gain-ratio tree.

    Two thirds of the rows grow the tree, the other third prunes its rules, and all rows rank them.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_bins : int, default=5
        Maximum number of equal-frequency bins per numeric feature.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.
    random_state : int, default=0
        Seed of the random number generator.

    Attributes
    ----------
    rules_ : tuple of Rule
        The pruned rules, in descending order of precision.
    """

    def __init__(
        self,
        features: Features | None = None,
        n_bins: int = 5,
        balanced: bool = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.n_bins = n_bins
        self.balanced = balanced
        self.random_state = random_state

    @property
    def rules_(self) -> tuple[Rule, ...]:
        assert isinstance(self.model_, RuleList)
        return self.model_.rules

    def prepare_fitter(self, data: TrainingSet) -> SubsetFitter:
        builder = TreeBuilder(
            data,
            n_bins=self.n_bins,
            min_weight_leaf=max(2, MIN_LEAF_FRACTION * data.sample_weight.sum()),
        )
        pruning_indices = make_stratified_folds(
            data.y, data.groups, n_splits=3, random_state=self.random_state
        )[0].test
        is_pruning_row = np.isin(np.arange(len(data)), pruning_indices)
        bitsets = data.build_bitsets()

        def fit_subset(rows: Ints) -> RuleList:
            sample = WeightedRows.from_training_set(data, rows[~is_pruning_row[rows]])
            tree = DecisionTree(builder.grow_subtree(sample), data.features)
            pruning_rows = bitsets.pack_indices(rows[is_pruning_row[rows]])
            pruned_rules = (
                generalize_rule(rule, bitsets, pruning_rows, compute_laplace_error)
                for rule in tree.extract_rules()
            )
            return RuleList.from_unordered_rules(pruned_rules, bitsets, bitsets.pack_indices(rows))

        return fit_subset
