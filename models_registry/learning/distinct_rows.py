"""Evaluation of a function once per distinct row of a matrix."""

from collections.abc import Callable

import numpy as np

from models_registry.learning.features import Floats


def apply_to_distinct_rows(function: Callable[[Floats], Floats], X: Floats) -> Floats:
    """Return `function(X)`, evaluating each distinct row of `X` once. NaN equals NaN."""
    X = np.ascontiguousarray(X, dtype=float)
    row_bytes = X.view(np.dtype((np.void, X.itemsize * X.shape[1]))).ravel().tolist()
    indices_by_row = dict(zip(row_bytes, range(len(X)), strict=True))
    distinct_indices = np.fromiter(indices_by_row.values(), np.intp, len(indices_by_row))
    positions = np.empty(len(X), dtype=np.intp)
    positions[distinct_indices] = np.arange(len(distinct_indices))
    representatives = np.fromiter(map(indices_by_row.__getitem__, row_bytes), np.intp, len(X))
    return function(X[distinct_indices])[positions[representatives]]
