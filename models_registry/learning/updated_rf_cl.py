"""RF-CL after an update: the rescaled equation plus an additive correction. Needs only NumPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import Features, Floats
from models_registry.learning.predictor import Explanation
from models_registry.learning.rf_cl import INPUTS, RfClPredictor
from models_registry.learning.rules.rulebook import RuleBook

FORMAT = "updated_rf_cl/1"
EQUATION_COLUMNS = slice(len(INPUTS))


@dataclass(frozen=True, eq=False)
class UpdatedRfClPredictor:
    """A `Predictor` whose log-odds are the sum of those of `equation` and `correction`.

    The features of `correction` begin with those of `equation`. Both parts are monotone, so the sum
    is monotone.
    """

    equation: RfClPredictor
    correction: AdditivePredictor

    @property
    def features(self) -> Features:
        return self.correction.features

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def ranges(self) -> Floats:
        """The ranges of `equation` for its inputs, and the training ranges of the others."""
        return np.hstack([self.equation.ranges, self.correction.ranges[:, len(INPUTS) :]])

    @property
    def rules(self) -> RuleBook:
        return self.correction.rules

    def predict_log_odds(self, X: Floats) -> Floats:
        X = np.asarray(X, dtype=float)
        published_log_odds = self.equation.predict_log_odds(X[:, EQUATION_COLUMNS])
        return published_log_odds + self.correction.predict_log_odds(X)

    def explain(self, X: Floats) -> Explanation:
        """Return exact contributions and no interval, because `equation` has none."""
        X = np.asarray(X, dtype=float)
        published, local = self.equation.explain(X[:, EQUATION_COLUMNS]), self.correction.explain(X)
        padding = ((0, 0), (0, X.shape[1] - len(INPUTS)))
        return replace(
            published,
            log_odds=published.log_odds + local.log_odds,
            baseline=published.baseline + local.baseline,
            contributions=np.pad(published.contributions, padding) + local.contributions,
            swings=np.pad(published.swings, padding) + local.swings,
        )

    def recalibrate(
        self, intercept: float, slope: float, covariance: Floats
    ) -> UpdatedRfClPredictor:
        return UpdatedRfClPredictor(
            self.equation.recalibrate(0, slope, covariance),
            self.correction.recalibrate(intercept, slope, covariance),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "equation": self.equation.to_json(),
            "correction": self.correction.to_json(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> UpdatedRfClPredictor:
        return cls(
            RfClPredictor.from_json(data["equation"]),
            AdditivePredictor.from_json(data["correction"]),
        )
