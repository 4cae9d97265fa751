"""Discretization of features into bins. Bins are closed on the right."""

from dataclasses import dataclass

import numpy as np

from models_registry.learning.features import Feature, Features, Floats, Ints
from models_registry.learning.rules.conditions import Condition


@dataclass(frozen=True)
class Discretizer:
    """Equal-frequency bins for numeric features, and one bin per option for the others."""

    edges: tuple[Floats, ...]
    padded_edges: Floats  # `edges` as one matrix, padded with infinity

    @classmethod
    def fit(cls, X: Floats, features: Features, n_bins: int) -> Discretizer:
        """Return a discretizer with at most `n_bins` bins per numeric column of `X`."""
        edges = tuple(
            _compute_equal_frequency_edges(feature, values, n_bins)
            if is_numeric(feature)
            else get_option_edges(feature)
            for feature, values in zip(features, X.T, strict=True)
        )
        padded = np.full((len(edges), max(map(len, edges))), np.inf)
        for row, column_edges in zip(padded, edges, strict=True):
            row[: len(column_edges)] = column_edges
        return cls(edges, padded)

    @property
    def unknown_code(self) -> int:
        """The code for NaN: one more than the highest bin index of any column."""
        return self.padded_edges.shape[1] + 1

    @property
    def bin_counts(self) -> Ints:
        return np.isfinite(self.padded_edges).sum(axis=1) + 1

    def __call__(self, X: Floats) -> Ints:
        """Return the bin index of each value of `X`."""
        codes = (X[:, :, None] > self.padded_edges).sum(axis=2)
        codes[np.isnan(X)] = self.unknown_code
        return codes

    def count_by_class(
        self, codes: Ints, y: Ints, n_classes: int, weights: Floats | None = None
    ) -> Floats:
        """Return weighted counts of the known `codes`, of shape (n_columns, n_bins, n_classes)."""
        column_count, code_count = codes.shape[1], self.unknown_code + 1
        cell_indices = (codes + np.arange(column_count) * code_count) * n_classes + y[:, None]
        cell_weights = None if weights is None else np.repeat(weights, column_count)
        counts = np.bincount(
            cell_indices.ravel(), cell_weights, column_count * code_count * n_classes
        )
        return counts.reshape(column_count, code_count, n_classes)[:, :-1].astype(float)


def is_numeric(feature: Feature) -> bool:
    return feature.kind == "number"


def get_option_edges(feature: Feature) -> Floats:
    """Return the midpoints between the option indices of a categorical `feature`."""
    return np.arange(0.5, max(feature.levels, 2) - 1, dtype=np.float64)


def get_distinct_values(values: Floats) -> Floats:
    return np.unique(values[~np.isnan(values)])


def choose_edge(feature: Feature, distinct_values: Floats, threshold: float) -> float:
    """Return an edge that splits the sorted `distinct_values` as `threshold` does.

    The edge is just below one of `feature.cuts` if one lies in the same gap, so that banded values
    are split at a band boundary. Otherwise it is the largest value at or below `threshold`, which
    must be within the range of the values.
    """
    upper_index = np.searchsorted(distinct_values, threshold, side="right")
    for cut in feature.cuts:
        if distinct_values[upper_index - 1] < cut <= distinct_values[upper_index]:
            return float(np.nextafter(cut, -np.inf))
    return float(distinct_values[upper_index - 1])


def get_bin_conditions(
    feature: Feature, column: int, edges: Floats, bin_index: int
) -> list[Condition]:
    """Return the conditions on `column` that are equivalent to membership of bin `bin_index`."""
    if not is_numeric(feature):
        return [Condition(column, "==", float(bin_index))]
    lower_bounds = (
        [_get_edge_conditions(feature, column, edges[bin_index - 1])[1]] if bin_index else []
    )
    return lower_bounds + (
        [_get_edge_conditions(feature, column, edges[bin_index])[0]]
        if bin_index < len(edges)
        else []
    )


def _get_edge_conditions(feature: Feature, column: int, edge: float) -> tuple[Condition, Condition]:
    """Return the conditions for the values below `edge` and for those above it."""
    if (cut := float(np.nextafter(edge, np.inf))) in feature.cuts:
        return Condition(column, "<", cut), Condition(column, ">=", cut)
    return Condition(column, "<=", float(edge)), Condition(column, ">", float(edge))


def _compute_equal_frequency_edges(feature: Feature, values: Floats, n_bins: int) -> Floats:
    known_values = np.sort(values[~np.isnan(values)])
    distinct_values = np.unique(known_values)
    if len(distinct_values) > n_bins:
        quantiles = known_values[
            np.ceil(np.arange(1, n_bins) * len(known_values) / n_bins).astype(int) - 1
        ]
        max_threshold = distinct_values[-2]
        capped_quantiles = np.minimum(quantiles, max_threshold)
        thresholds = np.unique(capped_quantiles)
    else:
        thresholds = distinct_values[:-1]
    return np.array([choose_edge(feature, distinct_values, threshold) for threshold in thresholds])
