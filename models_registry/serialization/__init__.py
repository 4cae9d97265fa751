"""Serialize predictors with a checksum and reference predictions, and verify both on loading.

`pickling` is imported on demand, so that JSON models load with NumPy alone.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from models_registry.learning import rf_cl, updated_rf_cl
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import Floats
from models_registry.learning.predictor import Predictor
from models_registry.learning.rf_cl import RfClPredictor
from models_registry.learning.updated_rf_cl import UpdatedRfClPredictor

REFERENCE_ROW_COUNT = 32
# In log-odds. It exceeds rounding differences between CPUs and is below the display precision.
TOLERANCE = 1e-6


class ModelLoadError(Exception):
    """A stored model failed to load or to pass verification. The message is shown to users."""


@dataclass(frozen=True)
class SerializedModel:
    """A stored model.

    `reference` has synthetic `inputs`, with null for unknown, and their `log_odds`.
    """

    format: Literal["json", "joblib"]
    content: bytes
    sha256: str
    reference: dict[str, Any]


def serialize_model(predictor: Predictor) -> SerializedModel:
    """Serialize `predictor` as JSON if it supports that, and in joblib format otherwise."""
    inputs = _generate_reference_inputs(predictor)
    reference = {
        "inputs": np.where(np.isnan(inputs), np.array(None), inputs).tolist(),
        "log_odds": predictor.predict_log_odds(inputs).tolist(),
    }
    if isinstance(predictor, AdditivePredictor | RfClPredictor | UpdatedRfClPredictor):
        content = encode_model_json(predictor.to_json())
        return SerializedModel("json", content, hashlib.sha256(content).hexdigest(), reference)
    from models_registry.serialization.pickling import dump_predictor

    content = dump_predictor(predictor)
    return SerializedModel("joblib", content, hashlib.sha256(content).hexdigest(), reference)


def deserialize_model(serialized: SerializedModel) -> Predictor:
    """Return the predictor in `serialized`.

    Raises `ModelLoadError` if the checksum differs, loading fails, or the predictions differ from
    the reference by more than `TOLERANCE`.
    """
    if hashlib.sha256(serialized.content).hexdigest() != serialized.sha256:
        raise ModelLoadError("The stored model is damaged: it does not match its checksum.")
    try:
        predictor = _load_predictor(serialized)
        actual = predictor.predict_log_odds(np.array(serialized.reference["inputs"], dtype=float))
        expected = np.array(serialized.reference["log_odds"], dtype=float)
    # Unpickling with different library versions can raise any exception type.
    except Exception as error:
        raise ModelLoadError(
            f"The stored model cannot be loaded by this release ({type(error).__name__}: {error})."
        ) from error
    if actual.shape != expected.shape or not np.allclose(actual, expected, rtol=0, atol=TOLERANCE):
        raise ModelLoadError(
            "The stored model no longer gives the answers that it gave when saved."
        )
    return predictor


def encode_model_json(model: dict[str, Any]) -> bytes:
    """Return the canonical JSON encoding of `model`, which has a reproducible checksum."""
    return json.dumps(model, separators=(",", ":"), allow_nan=False).encode()


def _load_predictor(serialized: SerializedModel) -> Predictor:
    if serialized.format == "json":
        data = json.loads(serialized.content)
        if data["format"] == updated_rf_cl.FORMAT:
            return UpdatedRfClPredictor.from_json(data)
        predictor_class = RfClPredictor if data["format"] == rf_cl.FORMAT else AdditivePredictor
        return predictor_class.from_json(data)
    if serialized.format != "joblib":
        raise ValueError(f"unknown format {serialized.format!r}")
    from models_registry.serialization.pickling import load_predictor

    return load_predictor(serialized.content)


def _generate_reference_inputs(predictor: Predictor) -> Floats:
    """Return deterministic rows for `predictor`, with unknown values and omitted tests."""
    rng = np.random.default_rng(0)
    features = predictor.features
    low, high = np.nan_to_num(predictor.ranges, posinf=0, neginf=0)
    inputs = (low + (high - low) * rng.random((REFERENCE_ROW_COUNT, len(features)))).round(3)
    for column, feature in enumerate(features):
        if feature.kind != "number":
            inputs[:, column] = rng.integers(feature.levels or 2, size=REFERENCE_ROW_COUNT)
    unknown_fraction = np.linspace(0, 0.5, REFERENCE_ROW_COUNT)[:, None]
    inputs[rng.random(inputs.shape) < unknown_fraction] = np.nan
    for test in sorted({feature.test for feature in features} - {""}):
        columns = np.array([feature.test == test for feature in features])
        inputs[np.ix_(rng.random(REFERENCE_ROW_COUNT) < 0.4, columns)] = np.nan
    return inputs
