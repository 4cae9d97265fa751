"""Decision tree grafting from the all-tests-but-one partition (Webb, 1999).

A leaf covers regions that contain none of its training rows. Rows that fail exactly one test on the
path to the leaf may support another class in such a region. If they do so significantly, a new
split separates the region.
"""

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from models_registry.learning.features import Floats, Ints
from models_registry.learning.methods.base import TrainingSet
from models_registry.learning.methods.class_counts import apply_laplace_smoothing
from models_registry.learning.methods.discretization import (
    get_distinct_values,
    get_option_edges,
    is_numeric,
)
from models_registry.learning.methods.tree.nodes import TreeNode, WeightedRows

CRITICAL_Z = 1.64  # one-sided test at the 5% level


@dataclass(frozen=True)
class Graft:
    """A candidate split of a leaf on `column` at `edges`."""

    column: int
    edges: Floats
    branch: int  # index of the branch that becomes a new leaf
    class_counts: Floats  # of the near misses in that branch

    @property
    def support(self) -> float:
        return float(_compute_support(self.class_counts).max())


@dataclass(frozen=True)
class Region:
    """The rows that fail at most one test on a node's path, and the path's bounds per column."""

    rows: Ints
    leaf_weights: Floats  # weight of each row at the node
    near_miss_weights: Floats  # the same weight if one failed test is ignored
    bounds: dict[int, tuple[float, float]]

    def iter_branches(self, node: TreeNode, X: Floats) -> Iterator[Region]:
        """Yield the region of each child of `node`."""
        values = X[self.rows, node.column]
        branch_indices, is_unknown = node.edges.searchsorted(values), np.isnan(values)
        sizes = np.array([child.class_counts.sum() for child in node.children])
        limits = [-np.inf, *node.edges, np.inf]
        low, high = self.bounds.get(node.column, (-np.inf, np.inf))
        for branch, fraction in enumerate(sizes / max(sizes.sum(), 1e-12)):
            pass_weights = np.where(is_unknown, fraction, branch_indices == branch)
            near_miss_weights = (
                self.leaf_weights + (self.near_miss_weights - self.leaf_weights) * pass_weights
            )
            bound = max(low, limits[branch]), min(high, limits[branch + 1])
            is_kept = near_miss_weights > 0
            leaf_weights = (self.leaf_weights * pass_weights)[is_kept]
            yield Region(
                self.rows[is_kept],
                leaf_weights,
                near_miss_weights[is_kept],
                self.bounds | {node.column: bound},
            )


def graft_tree(root: TreeNode, data: TrainingSet, columns: Collection[int]) -> None:
    """Add splits on `columns` at the leaves under `root`. Training predictions are unchanged."""
    rows, weights = WeightedRows.from_training_set(data)
    stack = [(root, root, Region(rows, weights, weights, {}))]
    while stack:
        parent, node, region = stack.pop()
        if node.children:
            stack.extend(zip(repeat(node), node.children, region.iter_branches(node, data.X)))
        else:
            counts = node.class_counts if node.class_counts.any() else parent.class_counts
            _attach_grafts(node, _find_grafts(counts, region, data, columns))


def _find_grafts(
    counts: Floats, region: Region, data: TrainingSet, columns: Collection[int]
) -> list[Graft]:
    """Return the significant grafts for a leaf with class `counts`, in ascending order of support.

    A graft for the leaf's own class is kept only if it overrides a weaker graft for another class.
    """
    leaf_class, leaf_support = counts.argmax(), float(_compute_support(counts).max())
    weighted_targets = (
        np.eye(data.n_classes)[data.y[region.rows]] * region.near_miss_weights[:, None]
    )
    grafts: list[Graft] = []
    for column in sorted(columns):
        values = data.X[region.rows, column]
        leaf_values = values[region.leaf_weights > 0]
        if np.isnan(leaf_values).any():
            continue  # a row with an unknown value could be in any region
        if is_numeric(data.features[column]):
            bounds = region.bounds.get(column, (-np.inf, np.inf))
            grafts += _find_numeric_grafts(column, values, weighted_targets, leaf_values, bounds)
        elif column not in region.bounds:
            edges = get_option_edges(data.features[column])
            absent_values = np.setdiff1d(get_distinct_values(values), leaf_values)
            grafts += [
                Graft(column, edges, int(value), weighted_targets[values == value].sum(axis=0))
                for value in absent_values
            ]
    grafts = sorted(
        (graft for graft in grafts if _is_significant(graft, leaf_support)),
        key=lambda graft: graft.support,
    )
    while grafts and grafts[0].class_counts.argmax() == leaf_class:
        del grafts[0]
    return grafts


def _find_numeric_grafts(
    column: int,
    values: Floats,
    weighted_targets: Floats,
    leaf_values: Floats,
    bounds: tuple[float, float],
) -> Iterator[Graft]:
    """Yield the best-supported threshold below `leaf_values`, and the best above them."""
    is_within_bounds = (values > bounds[0]) & (values <= bounds[1])
    for branch, sign in enumerate((1, -1)):
        is_outside = is_within_bounds & (sign * values < (sign * leaf_values).min(initial=np.inf))
        if not is_outside.any():
            continue
        distinct_values, value_indices = np.unique(sign * values[is_outside], return_inverse=True)
        counts = np.column_stack(
            [
                np.bincount(value_indices, class_weights)
                for class_weights in weighted_targets[is_outside].T
            ]
        ).cumsum(0)
        best = int(_compute_support(counts).max(axis=1).argmax())
        remaining_values = sign * values[sign * values > distinct_values[best]]
        edge = (
            sign
            * (
                distinct_values[best]
                + (remaining_values.min() if len(remaining_values) else distinct_values[best])
            )
            / 2
        )
        yield Graft(column, np.array([edge]), branch, counts[best])


def _compute_support(counts: Floats) -> Floats:
    """Return the one-versus-rest Laplace accuracy of each class in `counts`."""
    return (counts + 1) / (counts.sum(axis=-1, keepdims=True) + 2)


def _is_significant(candidate: Graft, rate: float) -> bool:
    """Return whether the accuracy of `candidate` exceeds `rate`, by a one-sided binomial test."""
    total = candidate.class_counts.sum()
    excess = candidate.class_counts.max() - 0.5 - total * rate
    return candidate.support > rate and bool(
        excess > CRITICAL_Z * np.sqrt(total * rate * (1 - rate))
    )


def _attach_grafts(leaf: TreeNode, grafts: list[Graft]) -> None:
    """Insert `grafts` above `leaf` in order, so that the best-supported one is tested first.

    Grafts on the same categorical feature share one split, at the position of the best of them.
    """
    for index, graft in enumerate(grafts):
        same_split = [other for other in grafts if other.edges is graft.edges]
        if any(other.edges is graft.edges for other in grafts[index + 1 :]):
            continue
        zero_counts = np.zeros_like(leaf.class_counts)
        new_leaves = {
            graft.branch: TreeNode(
                zero_counts, apply_laplace_smoothing(graft.class_counts), is_grafted=True
            )
            for graft in same_split
        }
        branches = range(len(graft.edges) + 1)
        children = tuple(new_leaves.get(branch) or deepcopy(leaf) for branch in branches)
        leaf.column, leaf.edges, leaf.children = graft.column, graft.edges, children
