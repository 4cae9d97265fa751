"""Minimum sample size for a prediction model, from Riley et al., BMJ 2020;368:m441."""

import math

import numpy as np

from models_registry.learning.features import Features, Floats, Ints

TARGET_SHRINKAGE = 0.9
MAX_OPTIMISM = 0.05
RISK_MARGIN = 0.05
# Fraction of the maximum R² that Riley et al. recommend assuming without prior data.
MIN_R_SQUARED_FRACTION = 0.15


def compute_riley_sample_size(*, parameter_count: int, prevalence: float, r_squared: float) -> int:
    """Return the largest sample size of the three criteria. `r_squared` is Cox and Snell's R²."""

    def compute_size_for_shrinkage(shrinkage: float) -> float:
        return parameter_count / ((shrinkage - 1) * math.log(1 - r_squared / shrinkage))

    optimism_shrinkage = r_squared / (r_squared + MAX_OPTIMISM * compute_max_r_squared(prevalence))
    size_for_prevalence = (1.96 / RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)
    return math.ceil(
        max(
            compute_size_for_shrinkage(TARGET_SHRINKAGE),
            compute_size_for_shrinkage(optimism_shrinkage),
            size_for_prevalence,
        )
    )


def compute_max_r_squared(prevalence: float) -> float:
    """Return the upper bound of Cox and Snell's R² at `prevalence`."""
    return 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2


def estimate_r_squared(y: Ints, log_odds: Floats, prevalence: float) -> float:
    """Return the R² of held-out `log_odds`, rescaled to the maximum R² at `prevalence`."""
    loss = float(np.mean(np.logaddexp(0, log_odds) - y * log_odds))
    max_r_squared = compute_max_r_squared(float(y.mean()))
    r_squared = 1 - (1 - max_r_squared) * math.exp(2 * min(loss, 10))
    fraction = max(r_squared / max_r_squared, MIN_R_SQUARED_FRACTION)
    return fraction * compute_max_r_squared(prevalence)


def count_parameters(features: Features) -> int:
    """Return the degrees of freedom: 2 per numeric feature and `levels - 1` per other feature."""
    return sum(2 if feature.kind == "number" else (feature.levels or 2) - 1 for feature in features)
