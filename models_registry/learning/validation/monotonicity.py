"""Test a model against the features' clinical directions, by varying one feature at a time."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import expit

from models_registry.learning.features import Feature, Features, Floats

MAX_PROBED_ROWS = 200
MIN_LOG_ODDS_DECREASE = 0.1  # A violation must exceed both thresholds.
MIN_PROBABILITY_DECREASE = 0.002


def compute_violation_rates(
    predict_log_odds: Callable[[Floats], Floats],
    X: Floats,
    features: Features,
    *,
    random_state: int,
) -> dict[str, float]:
    """Return, per constrained feature, the fraction of rows where a worse value lowers the risk.

    Only rows of `X` in which the feature is known are probed, so the available tests do not change.
    """
    rng, rates = np.random.default_rng(random_state), {}
    for column, feature in enumerate(features):
        rows = np.flatnonzero(~np.isnan(X[:, column]))
        if not len(rows) or not (feature.direction or feature.order):
            continue
        values, pairs = _choose_probe_values(feature, X[rows, column])
        probes = np.tile(X[rng.permutation(rows)[:MAX_PROBED_ROWS]], (len(values), 1, 1))
        probes[:, :, column] = values[:, None]
        log_odds = predict_log_odds(probes.reshape(-1, X.shape[1])).reshape(len(values), -1)
        is_violated = np.zeros(log_odds.shape[1], dtype=bool)
        for lower_risk, higher_risk in pairs:
            decrease = expit(log_odds[lower_risk]) - expit(log_odds[higher_risk])
            is_violated |= (
                log_odds[lower_risk] - log_odds[higher_risk] > MIN_LOG_ODDS_DECREASE
            ) & (decrease > MIN_PROBABILITY_DECREASE)
        rates[feature.name] = float(is_violated.mean())
    return rates


def _choose_probe_values(
    feature: Feature, known_values: Floats
) -> tuple[Floats, list[tuple[int, int]]]:
    """Return probe values for `feature`, and index pairs ordered as (lower risk, higher risk)."""
    if feature.kind == "choice":
        return np.arange(feature.levels, dtype=float), list(feature.order)
    values = np.array([0.0, 1.0])
    if feature.kind == "number":
        values = np.unique(np.quantile(known_values, [0.02, 0.2, 0.5, 0.8, 0.98], method="nearest"))
    return values[:: feature.direction], list(combinations(range(len(values)), 2))
