"""The additive model as a `Predictor`, and its JSON format."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from models_registry.learning.additive.basis import PiecewiseLinearBasis
from models_registry.learning.additive.model import AdditiveModel, Equation
from models_registry.learning.features import Feature, Features, Floats
from models_registry.learning.predictor import Explanation
from models_registry.learning.rules.rulebook import RuleBook

FORMAT = 1
# JSON key: (attribute of `PiecewiseLinearBasis`, dtype)
BASIS_FIELDS = {
    "column": ("columns", np.intp),
    "start": ("starts", float),
    "width": ("widths", float),
    "below": ("lower_tail_indices", np.intp),
    "above": ("upper_tail_indices", np.intp),
}


@dataclass(frozen=True, eq=False)
class AdditivePredictor:
    """A fitted `AdditiveModel` and its mined rules. Implements `Predictor`."""

    model: AdditiveModel
    rules: RuleBook

    @property
    def features(self) -> Features:
        return self.model.features

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def ranges(self) -> Floats:
        """Training range of each feature, or NaN if the feature was always unknown."""
        return self.model.ranges

    def predict_log_odds(self, X: Floats) -> Floats:
        return self.model.predict_log_odds(np.asarray(X, dtype=float))

    def explain(self, X: Floats) -> Explanation:
        return self.model.explain(np.asarray(X, dtype=float))

    def recalibrate(self, intercept: float, slope: float, covariance: Floats) -> AdditivePredictor:
        return replace(self, model=self.model.recalibrate(intercept, slope, covariance))

    def to_json(self) -> dict[str, Any]:
        """Return the model in JSON format `FORMAT`. The keys and their order must not change."""
        model = self.model
        return {
            "format": FORMAT,
            "features": [asdict(feature) for feature in model.features],
            "ranges": np.where(np.isnan(model.ranges), np.array(None), model.ranges).tolist(),
            "ramps": {
                key: getattr(model.basis, name).tolist() for key, (name, _) in BASIS_FIELDS.items()
            },
            "centre": model.centre.tolist(),
            "bits": model.test_bits.tolist(),
            "equations": [_serialize_equation(equation) for equation in model.equations],
            "rules": self.rules.to_json(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> AdditivePredictor:
        """Rebuild a predictor from `to_json` output. Raises `ValueError` for another format."""
        if data["format"] != FORMAT:
            raise ValueError(f"this release reads model format {FORMAT}, not {data['format']}")
        basis_arrays = {
            name: np.array(data["ramps"][key], dtype) for key, (name, dtype) in BASIS_FIELDS.items()
        }
        model = AdditiveModel(
            features=tuple(map(Feature.from_json, data["features"])),
            basis=PiecewiseLinearBasis(len(data["features"]), **basis_arrays),
            centre=np.array(data["centre"], dtype=float),
            test_bits=np.array(data["bits"], dtype=np.intp),
            equations=tuple(map(_deserialize_equation, data["equations"])),
            ranges=np.array(data["ranges"], dtype=float),
        )
        return cls(model, RuleBook.from_json(data["rules"]))


def _serialize_equation(equation: Equation) -> dict[str, Any]:
    """Return `equation` as JSON, omitting the trailing zeros of each Cholesky factor row."""
    return {
        "intercept": equation.intercept,
        "weights": equation.weights.tolist(),
        "spread": [np.trim_zeros(row, "b").tolist() for row in equation.cholesky_factor],
    }


def _deserialize_equation(data: dict[str, Any]) -> Equation:
    """Rebuild an equation from `data`, padding the Cholesky factor rows with zeros."""
    cholesky_factor = np.zeros((len(data["spread"]), max(map(len, data["spread"]))))
    for row, values in zip(cholesky_factor, data["spread"], strict=True):
        row[: len(values)] = values
    return Equation(data["intercept"], np.array(data["weights"], dtype=float), cholesky_factor)
