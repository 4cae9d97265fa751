"""The decision tree structure: nodes, routing of rows, and conversion of paths to rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.methods.base import TrainingSet
from models_registry.learning.methods.class_counts import apply_laplace_smoothing
from models_registry.learning.methods.discretization import get_bin_conditions
from models_registry.learning.rules.conditions import Condition, Rule, remove_implied_conditions


class WeightedRows(NamedTuple):
    """The rows at a node. A row with an unknown value at an ancestor has a fractional weight."""

    rows: Ints
    weights: Floats

    @classmethod
    def from_training_set(cls, data: TrainingSet, rows: Ints | None = None) -> WeightedRows:
        """Return `rows` of `data`, or all rows if it is None, with their class weights."""
        rows = np.arange(len(data)) if rows is None else rows
        return cls(rows, data.sample_weight[rows])

    def count_classes(self, data: TrainingSet) -> Floats:
        return np.bincount(data.y[self.rows], self.weights, data.n_classes).astype(float)


@dataclass(eq=False, slots=True)
class TreeNode:
    """A leaf, or a split on `column` with one child per bin of `edges`."""

    class_counts: Floats  # training weight of each class at this node
    probabilities: Floats  # prediction if this node is a leaf
    column: int = -1
    edges: Floats = field(default_factory=lambda: np.empty(0))
    children: tuple[TreeNode, ...] = ()
    is_grafted: bool = False

    @classmethod
    def create_leaf(cls, counts: Floats, parent: TreeNode | None = None) -> TreeNode:
        """Return a leaf for class `counts`. An empty leaf inherits the prediction of `parent`."""
        return cls(
            counts,
            apply_laplace_smoothing(counts)
            if parent is None or counts.any()
            else parent.probabilities,
        )

    @property
    def outcome(self) -> int:
        return int(self.probabilities.argmax())

    def copy_split_from(self, other: TreeNode) -> None:
        self.column, self.edges, self.children = other.column, other.edges, other.children

    def split_rows(
        self, X: Floats, sample: WeightedRows, *, is_training: bool = False
    ) -> list[WeightedRows]:
        """Partition `sample` by branch. A row with an unknown value is split across all branches.

        The fractions are proportional to the branch sizes in `sample` if `is_training`, and to the
        stored training counts otherwise.
        """
        rows, weights = sample
        values = X[rows, self.column]
        branch, is_unknown = self.edges.searchsorted(values), np.isnan(values)
        branches = range(len(self.edges) + 1)
        if not is_unknown.any():
            return [
                WeightedRows(rows[mask], weights[mask])
                for mask in (branch == index for index in branches)
            ]
        branch_sizes = (
            np.bincount(branch[~is_unknown], weights[~is_unknown], len(branches))
            if is_training
            else np.array([child.class_counts.sum() for child in self.children])
        )
        fractions = (
            branch_sizes / branch_sizes.sum()
            if branch_sizes.any()
            else np.full(len(branch_sizes), 1 / len(branch_sizes))
        )
        branch_weights = (
            weights * np.where(is_unknown, fractions[index], branch == index) for index in branches
        )
        return [
            WeightedRows(rows[row_weights > 0], row_weights[row_weights > 0])
            for row_weights in branch_weights
        ]


def route_to_leaves(
    node: TreeNode, X: Floats, sample: WeightedRows
) -> Iterator[tuple[TreeNode, WeightedRows]]:
    """Yield each leaf under `node` that any row of `sample` reaches, with those rows."""
    stack = [(node, sample)]
    while stack:
        node, sample = stack.pop()
        if not len(sample.rows):
            continue
        if node.children:
            stack.extend(zip(node.children, node.split_rows(X, sample), strict=True))
        else:
            yield node, sample


def recount_subtree(
    node: TreeNode, data: TrainingSet, sample: WeightedRows, parent: TreeNode | None = None
) -> None:
    """Recompute the counts and predictions under `node` from `sample`, keeping the splits."""
    leaf = TreeNode.create_leaf(sample.count_classes(data), parent)
    node.class_counts, node.probabilities = leaf.class_counts, leaf.probabilities
    if node.children:
        fractions = node.split_rows(data.X, sample, is_training=True)
        for child, child_sample in zip(node.children, fractions, strict=True):
            recount_subtree(child, data, child_sample, node)


@dataclass(frozen=True)
class DecisionTree:
    """A fitted tree and the features that its splits refer to."""

    root: TreeNode
    features: Features

    def predict_proba(self, X: Floats) -> Floats:
        probabilities = np.zeros((len(X), len(self.root.probabilities)))
        all_rows = WeightedRows(np.arange(len(X)), np.ones(len(X)))
        for leaf, (rows, weights) in route_to_leaves(self.root, X, all_rows):
            probabilities[rows] += weights[:, None] * leaf.probabilities
        return probabilities

    def iter_paths(self) -> Iterator[tuple[TreeNode, tuple[Condition, ...]]]:
        """Yield each leaf with the conditions on its path from the root."""
        stack: list[tuple[TreeNode, tuple[Condition, ...]]] = [(self.root, ())]
        while stack:
            node, path = stack.pop()
            if not node.children:
                yield node, path
            for branch, child in reversed(list(enumerate(node.children))):
                branch_conditions = get_bin_conditions(
                    self.features[node.column], node.column, node.edges, branch
                )
                stack.append((child, remove_implied_conditions([*path, *branch_conditions])))

    def extract_rules(self) -> tuple[Rule, ...]:
        """Return one rule per leaf, omitting empty leaves that only inherit their prediction."""
        informative_leaves = (
            (leaf, path)
            for leaf, path in self.iter_paths()
            if leaf.is_grafted or leaf.class_counts.any()
        )
        return tuple(Rule(path, leaf.outcome) for leaf, path in informative_leaves if path)
