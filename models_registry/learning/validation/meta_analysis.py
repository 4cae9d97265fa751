"""Random-effects meta-analysis of a metric across sites."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

from biostatistics import Z_95
from models_registry.learning.features import Floats
from models_registry.learning.validation.metrics import IntervalEstimate


class PooledEstimate(NamedTuple):
    """A random-effects mean with its 95% interval. The field names are keys in stored reports.

    `prediction_low` and `prediction_high` bound the metric at a new site, and are NaN with two
    sites. `tau_squared` is on the scale of pooling. `p` is that of Cochran's Q.
    """

    value: float
    low: float
    high: float
    prediction_low: float
    prediction_high: float
    tau_squared: float
    i_squared: float
    p: float
    sites: int


def pool_estimates(
    estimates: Sequence[IntervalEstimate], *, use_logit: bool = False
) -> PooledEstimate | None:
    """Pool the `estimates` that have a finite variance, or return None if fewer than two do.

    The between-site variance is Paule and Mandel's. The interval uses Student's t, which makes it
    Hartung and Knapp's with the variance factor floored at 1. `use_logit` pools on the logit scale.
    """
    bounds = np.array(estimates, dtype=float).reshape(-1, 3)
    bounds = logit(bounds) if use_logit else bounds
    is_finite, has_width = np.isfinite(bounds).all(axis=1), bounds[:, 2] > bounds[:, 1]
    is_usable = is_finite & has_width
    effects, low, high = bounds[is_usable].T
    if (site_count := len(effects)) < 2:
        return None
    variances, degrees = ((high - low) / (2 * Z_95)) ** 2, site_count - 1
    q, tau_squared = _compute_q(effects, variances), 0.0
    if q > degrees:
        # Q is below `degrees` once the added variance reaches the variance of `effects`.
        tau_squared = brentq(
            lambda added: _compute_q(effects, variances + added) - degrees, 0, effects.var(ddof=1)
        )
    weights = 1 / (variances + tau_squared)
    mean, variance = np.average(effects, weights=weights), 1 / weights.sum()
    margin = stats.t.ppf(0.975, degrees) * math.sqrt(variance)
    prediction_margin = stats.t.ppf(0.975, degrees - 1) * math.sqrt(variance + tau_squared)
    points = mean + np.array([0, -margin, margin, -prediction_margin, prediction_margin])
    value, low, high, prediction_low, prediction_high = expit(points) if use_logit else points
    return PooledEstimate(
        value=value,
        low=low,
        high=high,
        prediction_low=prediction_low,
        prediction_high=prediction_high,
        tau_squared=tau_squared,
        i_squared=1 - degrees / max(q, degrees),
        p=float(stats.chi2.sf(q, degrees)),
        sites=site_count,
    )


def _compute_q(effects: Floats, variances: Floats) -> float:
    """Return Cochran's Q of `effects`, weighted by the inverse of `variances`."""
    mean = np.average(effects, weights=1 / variances)
    return float(((effects - mean) ** 2 / variances).sum())
