"""The model interface used for serving. Implementations need only NumPy to predict."""

import math
from dataclasses import dataclass
from typing import Protocol

from models_registry.learning.features import Features, Floats
from models_registry.learning.rules.rulebook import RuleBook


@dataclass(frozen=True)
class Explanation:
    """Per-row decomposition of predictions, in log-odds at the model's training prevalence.

    `baseline + contributions.sum(axis=1)` equals `log_odds`, and an unknown feature contributes 0.
    `low` and `high` bound the 95% interval, and are NaN if the model has none. `swings` is the
    sensitivity of the estimate to each unknown feature: the difference in log-odds between the ends
    of its typical range. It is 0 for known features.
    """

    log_odds: Floats
    low: Floats
    high: Floats
    baseline: Floats
    contributions: Floats
    swings: Floats


def check_calibration_line(intercept: float, slope: float) -> None:
    """Raise `ValueError` unless `intercept` is finite and `slope` is finite and positive."""
    if not (math.isfinite(intercept) and 0 < slope < math.inf):
        raise ValueError(
            f"Recalibration needs a finite intercept and a positive slope, not {intercept=}, "
            f"{slope=}."
        )


class Predictor(Protocol):
    """A fitted binary model that predicts, explains and can be recalibrated."""

    @property
    def features(self) -> Features: ...

    @property
    def is_exact(self) -> bool:
        """True if the contributions are the model's own terms, False if they are approximated."""

    @property
    def ranges(self) -> Floats:
        """Minimum and maximum of each feature in the training data, of shape (2, n_features)."""

    @property
    def rules(self) -> RuleBook: ...

    def predict_log_odds(self, X: Floats) -> Floats: ...

    def explain(self, X: Floats) -> Explanation: ...

    def recalibrate(self, intercept: float, slope: float, covariance: Floats) -> Predictor:
        """Return a copy that predicts `intercept + slope * log_odds`. `slope` must be positive.

        `covariance` is the 2 x 2 covariance of `intercept` and `slope`, and is propagated to the
        intervals.
        """
