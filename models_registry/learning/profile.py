"""Histograms of a model's training inputs, used to detect drift. They contain no rows."""

from typing import Any

import numpy as np

from models_registry.learning.features import Feature, Features, Floats

MAX_BINS = 10
MIN_ROWS_PER_BIN = 10

Profile = dict[str, dict[str, Any]]


def build_profile(X: Floats, features: Features) -> Profile:
    """Return a histogram for each column of `X`, keyed by feature name.

    Each has `kind`, `counts`, `unknown`, and either `edges` (numeric) or `levels` (categorical).
    Numeric bins are closed on the left, and there is one more count than edges.
    """
    profile = {}
    for feature, values in zip(features, X.T, strict=True):
        binning = {"kind": feature.kind, **_choose_bins(feature, values[~np.isnan(values)])}
        profile[feature.name] = binning | count_values_by_bin(binning, values)
    return profile


def count_values_by_bin(histogram: dict[str, Any], values: Floats) -> dict[str, Any]:
    """Return the `counts` and `unknown` count of `values`, using the bins of `histogram`."""
    known_values = values[~np.isnan(values)]
    if "edges" in histogram:
        bin_indices = np.searchsorted(histogram["edges"], known_values, side="right")
        bin_count = len(histogram["edges"]) + 1
    else:
        bin_indices, bin_count = known_values.astype(np.intp), len(histogram["levels"])
    counts = np.bincount(bin_indices, minlength=bin_count)
    return {"counts": counts.tolist(), "unknown": len(values) - len(known_values)}


def _choose_bins(feature: Feature, known_values: Floats) -> dict[str, list[Any]]:
    """Return the `levels` of a categorical `feature`, or quantile `edges` of `known_values`."""
    if feature.kind != "number":
        return {"levels": list(range(feature.levels or 2))}
    distinct_values = np.unique(known_values)
    bands = np.searchsorted(feature.cuts, distinct_values, side="right")
    if len(distinct_values) > 1 and np.diff(bands).all():
        # The values were recorded in bands, so only band boundaries are comparable with exact
        # values.
        return {"edges": [float(feature.cuts[band - 1]) for band in bands[1:]]}
    bin_count = min(MAX_BINS, len(known_values) // MIN_ROWS_PER_BIN)
    if bin_count < 2:
        return {"edges": []}
    edges = np.unique(
        np.quantile(known_values, np.arange(1, bin_count) / bin_count, method="higher")
    )
    return {"edges": edges[edges > distinct_values[0]].tolist() or distinct_values[1:2].tolist()}
