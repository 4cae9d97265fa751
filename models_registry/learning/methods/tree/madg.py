"""MADG: neural network sample and feature selection, a grafted tree, and recursive refinement."""

import numpy as np

from models_registry.learning.features import Features, Floats, Mask
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.encoding import FeatureEncoder
from models_registry.learning.methods.network import NetworkBatch, PrunableNetwork
from models_registry.learning.methods.tree.c45 import fit_c45_tree
from models_registry.learning.methods.tree.grafting import graft_tree
from models_registry.learning.methods.tree.nodes import (
    DecisionTree,
    TreeNode,
    WeightedRows,
    route_to_leaves,
)
from models_registry.learning.rules.conditions import Rule
from models_registry.learning.validation.splits import make_stratified_folds

MIN_ROWS_TO_REFINE = 20
# Weight, in rows, of a leaf's prediction from the cleaned data when it is re-estimated on all rows.
PRIOR_WEIGHT = 2


class MADG(BaseClassifier):
    """Recursive rule extraction with a grafted C4.5 tree.

    A rule that exceeds both `min_support` and `max_error` is refined by applying the method again
    to its rows and to the features that it does not test.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_hidden : int, default=3
        Number of hidden units in each network.
    min_support : float, default=0.1
        Fraction of the training weight that a rule must cover to be refined.
    max_error : float, default=0.1
        Error rate above which a rule is refined.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.
    random_state : int, default=0
        Seed of the random number generator.

    Attributes
    ----------
    tree_ : DecisionTree
        The combined tree, which makes the predictions.
    rules_ : tuple of Rule
        The paths of `tree_`.
    """

    def __init__(
        self,
        features: Features | None = None,
        n_hidden: int = 3,
        min_support: float = 0.1,
        max_error: float = 0.1,
        balanced: bool = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.n_hidden = n_hidden
        self.min_support = min_support
        self.max_error = max_error
        self.balanced = balanced
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        rng = np.random.default_rng(self.random_state)
        min_weight = self.min_support * data.sample_weight.sum()
        self.tree_ = self._fit_recursive_tree(data, set(range(len(data.features))), min_weight, rng)
        # Leaves are pure on the cleaned data, so re-estimate their probabilities on all rows.
        for leaf, sample in route_to_leaves(
            self.tree_.root, data.X, WeightedRows.from_training_set(data)
        ):
            smoothed_counts = sample.count_classes(data) + PRIOR_WEIGHT * leaf.probabilities
            leaf.probabilities = smoothed_counts / smoothed_counts.sum()
        self.rules_ = self.tree_.extract_rules()

    def _predict_proba(self, X: Floats) -> Floats:
        return self.tree_.predict_proba(X)

    def _fit_recursive_tree(
        self, data: TrainingSet, columns: set[int], min_weight: float, rng: np.random.Generator
    ) -> DecisionTree:
        """Fit a tree on `columns`, then refine its inaccurate leaves that exceed `min_weight`."""
        tree = self._fit_grafted_tree(data, columns, rng)
        for leaf, path in list(tree.iter_paths()):
            covered = data.take(Rule(path).evaluate(data.X))
            counts = WeightedRows.from_training_set(covered).count_classes(covered)
            unused_columns = columns - {condition.column for condition in path}
            is_inaccurate = counts[leaf.outcome] < (1 - self.max_error) * counts.sum()
            has_support = counts.sum() > min_weight and len(covered) >= MIN_ROWS_TO_REFINE
            if path and is_inaccurate and has_support and unused_columns:
                leaf.copy_split_from(
                    self._fit_recursive_tree(covered, unused_columns, min_weight, rng).root
                )
        return tree

    def _fit_grafted_tree(
        self, data: TrainingSet, columns: set[int], rng: np.random.Generator
    ) -> DecisionTree:
        """Select rows and `columns` with a pruned network, and fit a grafted C4.5 tree to them."""
        encoder = FeatureEncoder.fit(data.X, data.features)
        is_candidate = np.isin(encoder.source_columns, list(columns))
        batch = NetworkBatch.from_arrays(
            encoder(data.X)[:, is_candidate], data.y, data.class_weights
        )
        is_selected = select_samples(batch, data, self.n_hidden, rng)
        if len(np.unique(data.y[is_selected])) < 2:
            return DecisionTree(
                TreeNode.create_leaf(WeightedRows.from_training_set(data).count_classes(data)),
                data.features,
            )
        batch = batch.take(np.flatnonzero(is_selected))
        network = (
            PrunableNetwork.initialize(batch, self.n_hidden, rng)
            .fit(batch)
            .prune_connections(batch)
        )
        selected_columns = set(
            encoder.source_columns[is_candidate][network.connected_inputs].tolist()
        )
        cleaned_data = data.take(is_selected).take(network.find_correct_rows(batch))
        tree = fit_c45_tree(cleaned_data, columns=selected_columns)
        graft_tree(tree.root, cleaned_data, selected_columns)
        return tree


def select_samples(
    batch: NetworkBatch, data: TrainingSet, n_hidden: int, rng: np.random.Generator
) -> Mask:
    """Return the mask of rows that the out-of-fold networks of 5×2 folds classify correctly."""
    votes = np.zeros((len(data), data.n_classes))
    seed = int(rng.integers(2**32))
    for train, test in make_stratified_folds(
        data.y, data.groups, n_splits=2, n_repeats=5, random_state=seed
    ):
        network = PrunableNetwork.initialize(batch, n_hidden, rng).fit(batch.take(train))
        votes[test] += network.predict_proba(batch.take(test))
    return votes.argmax(axis=1) == data.y
