"""Decision tree induction by gain ratio, as in C4.5 release 8."""

from collections.abc import Collection

import numpy as np

from models_registry.learning.features import Floats
from models_registry.learning.methods.base import TrainingSet
from models_registry.learning.methods.class_counts import (
    EPSILON,
    compute_information_gain,
    compute_weighted_entropy,
)
from models_registry.learning.methods.discretization import (
    Discretizer,
    choose_edge,
    get_distinct_values,
    is_numeric,
)
from models_registry.learning.methods.tree.nodes import TreeNode, WeightedRows

# Deeper splits overfit, and would exceed the recursion limit when pickled.
MAX_DEPTH = 60


class TreeBuilder:
    """Grows trees on `columns` of `data`, with at least `min_weight_leaf` in two branches.

    Categorical features get multiway splits. Numeric features get multiway splits if `n_bins` is
    given, and binary threshold splits otherwise.
    """

    def __init__(
        self,
        data: TrainingSet,
        *,
        n_bins: int | None = None,
        min_weight_leaf: float = 2,
        columns: Collection[int] | None = None,
    ) -> None:
        self.data, self.min_weight_leaf = data, min_weight_leaf
        candidate_columns = range(len(data.features)) if columns is None else sorted(columns)
        numeric_columns = [
            column
            for column in candidate_columns
            if n_bins is None and is_numeric(data.features[column])
        ]
        self.numeric_columns = np.array(numeric_columns, dtype=np.intp)
        self.binned_columns = np.array(
            [column for column in candidate_columns if column not in numeric_columns], dtype=np.intp
        )
        self.discretizer = Discretizer.fit(data.X, data.features, n_bins or 1)
        self.codes = self.discretizer(data.X)[:, self.binned_columns]
        self.values = data.X[:, self.numeric_columns]
        self.distinct_values = {
            column: get_distinct_values(data.X[:, column]) for column in numeric_columns
        }

    def grow_subtree(
        self, sample: WeightedRows, parent: TreeNode | None = None, depth: int = 0
    ) -> TreeNode:
        """Recursively grow and return the subtree for `sample`."""
        node = TreeNode.create_leaf(sample.count_classes(self.data), parent)
        counts = node.class_counts.tolist()  # lists are faster than arrays at this size
        total_weight = sum(counts)
        is_terminal = (
            total_weight < 2 * self.min_weight_leaf - EPSILON
            or total_weight - max(counts) < EPSILON
        )
        if (
            is_terminal
            or depth == MAX_DEPTH
            or not (split := self._find_best_split(sample, total_weight))
        ):
            return node
        node.column, node.edges = split
        child_samples = node.split_rows(self.data.X, sample, is_training=True)
        node.children = tuple(
            self.grow_subtree(child_sample, node, depth + 1) for child_sample in child_samples
        )
        return node

    def _find_best_split(
        self, sample: WeightedRows, total_weight: float
    ) -> tuple[int, Floats] | None:
        """Return (column, edges) of the best gain ratio among splits with at least mean gain."""
        gain, split_information, thresholds = np.full((3, len(self.data.features)), np.nan)
        if len(self.binned_columns):
            gain[self.binned_columns], split_information[self.binned_columns] = (
                self._score_multiway_splits(sample, total_weight)
            )
        if len(self.numeric_columns):
            (
                gain[self.numeric_columns],
                split_information[self.numeric_columns],
                thresholds[self.numeric_columns],
            ) = self._score_threshold_splits(sample, total_weight)
        candidate_columns = np.flatnonzero(~np.isnan(gain))
        if not len(candidate_columns):
            return None
        gains = gain[candidate_columns]
        ratio = np.where(
            gains >= gains.mean() - 1e-3 * total_weight,
            gains / split_information[candidate_columns],
            0,
        )
        if ratio.max() < EPSILON:
            return None
        column = int(candidate_columns[np.argmax(ratio > ratio.max() - EPSILON)])
        if column not in self.distinct_values:
            return column, self.discretizer.edges[column]
        edge = choose_edge(
            self.data.features[column], self.distinct_values[column], thresholds[column]
        )
        return column, np.array([edge])

    def _score_multiway_splits(
        self, sample: WeightedRows, total_weight: float
    ) -> tuple[Floats, Floats]:
        """Return the weighted gain (NaN if invalid) and split information of each binned column."""
        rows, weights = sample
        table = self.discretizer.count_by_class(
            self.codes[rows], self.data.y[rows], self.data.n_classes, weights
        )
        sizes = table.sum(axis=2)
        is_valid_split = (sizes > self.min_weight_leaf - EPSILON).sum(axis=1) >= 2
        return np.where(
            is_valid_split, compute_information_gain(table), np.nan
        ), _compute_split_information(sizes, total_weight)

    def _score_threshold_splits(
        self, sample: WeightedRows, total_weight: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return the weighted gain, split information and best threshold of each numeric column."""
        values = self.values[sample.rows].T
        order = values.argsort(axis=1)  # NaN sorts last and gets zero weight
        column_indices = np.arange(len(values))
        values = values[column_indices[:, None], order]
        is_class = self.data.y[sample.rows] == np.arange(self.data.n_classes)[:, None]
        sorted_weights = (is_class * sample.weights)[:, order] * ~np.isnan(values)
        cumulative_counts = sorted_weights.cumsum(axis=2)
        sizes = cumulative_counts.sum(axis=0)
        below, known = sizes[:, :-1], sizes[:, -1:]
        proportional_size = 0.1 * known / self.data.n_classes
        capped_size = np.minimum(proportional_size, 25)
        min_size = np.maximum(capped_size, self.min_weight_leaf) - EPSILON
        is_allowed = (
            (values[:, :-1] < values[:, 1:]) & (below > min_size) & (known - below > min_size)
        )
        column, position = np.nonzero(is_allowed)
        left, totals = cumulative_counts[:, column, position], cumulative_counts[:, :, -1]
        gains = np.full(is_allowed.shape, -np.inf)
        gains[column, position] = (
            compute_weighted_entropy(totals.T)[column]
            - compute_weighted_entropy(left.T)
            - compute_weighted_entropy((totals[:, column] - left).T)
        )
        best = (gains > gains.max(axis=1, keepdims=True) - EPSILON * total_weight).argmax(axis=1)
        # MDL penalty: log2 of the number of candidate thresholds.
        gain = gains[column_indices, best] - np.log2(np.maximum(is_allowed.sum(axis=1), 1))
        left_sizes = below[column_indices, best]
        right_sizes = known[:, 0] - left_sizes
        branch_sizes = np.column_stack([left_sizes, right_sizes])
        low, high = values[column_indices, best], values[column_indices, best + 1]
        thresholds = np.minimum((low + high) / 2 + 1e-9 * (high - low), np.nextafter(high, -np.inf))
        return (
            np.where(gain > EPSILON * total_weight, gain, np.nan),
            _compute_split_information(branch_sizes, total_weight),
            thresholds,
        )


def _compute_split_information(sizes: Floats, total_weight: float) -> Floats:
    """Return the weighted entropy of the branch `sizes`, with unknown values as one more branch."""
    unknown = np.maximum(total_weight - sizes.sum(axis=1, keepdims=True), 0)
    return compute_weighted_entropy(np.concatenate([sizes, unknown], axis=1))
