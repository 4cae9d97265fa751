"""C4.5's error-based pruning, with subtree replacement and subtree raising."""

from functools import cache
from math import sqrt
from statistics import NormalDist

from models_registry.learning.features import Floats
from models_registry.learning.methods.base import TrainingSet
from models_registry.learning.methods.class_counts import EPSILON
from models_registry.learning.methods.tree.nodes import TreeNode, WeightedRows, recount_subtree

# C4.5 prefers the smaller tree unless its estimated errors exceed the larger tree's by this much.
ERROR_TOLERANCE = 0.1


def estimate_pessimistic_errors(total: float, errors: float, confidence: float) -> float:
    """Return C4.5's upper limit at `confidence` for the error count, given `errors` of `total`."""
    if total < EPSILON:
        return 0
    if errors < 1:
        zero_error_bound = total * (1 - confidence ** (1 / total))
        if errors < EPSILON:
            return zero_error_bound
        one_error_bound = max(estimate_pessimistic_errors(total, 1, confidence), 1)
        return zero_error_bound + errors * (one_error_bound - zero_error_bound)
    if errors + 0.5 >= total:
        return total
    z, rate = _compute_z_score(confidence), (errors + 0.5) / total
    margin = z * sqrt(rate * (1 - rate) / total + z * z / (4 * total * total))
    return total * (rate + z * z / (2 * total) + margin) / (1 + z * z / total)


@cache
def _compute_z_score(confidence: float) -> float:
    return NormalDist().inv_cdf(1 - confidence)


def collapse_tree(node: TreeNode) -> float:
    """Remove splits under `node` that do not reduce training errors, and return the error count."""
    leaf_errors = float(node.class_counts.sum() - node.class_counts.max())
    if (
        node.children
        and (subtree_errors := sum(map(collapse_tree, node.children))) < leaf_errors - 1e-3
    ):
        return subtree_errors
    node.children = ()
    return leaf_errors


def prune_tree(node: TreeNode, data: TrainingSet, sample: WeightedRows, confidence: float) -> float:
    """Prune the subtree at `node` in place, and return its estimated errors on `sample`.

    A subtree is replaced by a leaf or by its largest branch if that does not increase the
    pessimistic error estimate at `confidence`.
    """
    leaf_errors = _estimate_leaf_errors(node.class_counts, confidence)
    if not node.children:
        return leaf_errors
    child_samples = node.split_rows(data.X, sample, is_training=True)
    subtree_errors = sum(
        prune_tree(child, data, child_sample, confidence)
        for child, child_sample in zip(node.children, child_samples, strict=True)
    )
    largest_child = max(
        reversed(node.children), key=lambda child: round(child.class_counts.sum(), 6)
    )
    raised_errors = _estimate_subtree_errors(largest_child, data, sample, confidence)
    if leaf_errors <= min(subtree_errors, raised_errors) + ERROR_TOLERANCE + EPSILON:
        node.children = ()
        return leaf_errors
    if raised_errors <= subtree_errors + ERROR_TOLERANCE + EPSILON:
        node.copy_split_from(largest_child)
        recount_subtree(node, data, sample)
        return prune_tree(node, data, sample, confidence)
    return subtree_errors


def _estimate_leaf_errors(counts: Floats, confidence: float) -> float:
    class_counts = counts.tolist()
    return estimate_pessimistic_errors(
        sum(class_counts), sum(class_counts) - max(class_counts), confidence
    )


def _estimate_subtree_errors(
    node: TreeNode, data: TrainingSet, sample: WeightedRows, confidence: float
) -> float:
    """Return the pessimistic errors if all of `sample` were routed through `node`."""
    if not node.children:
        return _estimate_leaf_errors(sample.count_classes(data), confidence)
    child_samples = node.split_rows(data.X, sample, is_training=True)
    return sum(
        _estimate_subtree_errors(child, data, child_sample, confidence)
        for child, child_sample in zip(node.children, child_samples, strict=True)
    )
