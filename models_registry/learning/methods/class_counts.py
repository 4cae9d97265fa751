"""Functions of class count arrays. The class is always the last axis."""

import numpy as np
from scipy.special import xlogy

from models_registry.learning.features import Floats

EPSILON = 1e-6  # tolerance for comparing sums of fractional weights


def apply_laplace_smoothing(counts: Floats) -> Floats:
    """Return class probabilities after adding 1 to each of `counts`."""
    return (counts + 1) / (counts.sum(axis=-1, keepdims=True) + counts.shape[-1])


def compute_weighted_entropy(counts: Floats) -> Floats:
    """Return the entropy of `counts` in bits times their total, which is additive over branches."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / np.log(2)


def compute_information_gain(table: Floats) -> Floats:
    """Return the reduction in weighted entropy for `table`, of shape (..., values, classes)."""
    return compute_weighted_entropy(table.sum(axis=-2)) - compute_weighted_entropy(table).sum(
        axis=-1
    )
