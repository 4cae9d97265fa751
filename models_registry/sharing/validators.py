"""Consistency checks of a package that has passed its schema. They raise `InvalidPackageError`."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from diseases.definition import Disease
from models_registry.features import build_features
from models_registry.learning import rf_cl, updated_rf_cl
from models_registry.learning.additive.model import AdditiveModel
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import Feature, Features
from models_registry.learning.predictor import Predictor
from models_registry.model_card import PUBLISHED_SOURCE
from models_registry.serialization import ModelLoadError, SerializedModel, deserialize_model
from models_registry.sharing.exceptions import InvalidPackageError
from models_registry.starters import load_starters

DIRECTION_TOLERANCE = 1e-9  # in log-odds

type JsonObject = dict[str, Any]


def split_model(model: JsonObject) -> tuple[JsonObject | None, JsonObject | None]:
    """Return the RF-CL part and the additive part of `model`, each None if it is absent."""
    if model["format"] == updated_rf_cl.FORMAT:
        return model["equation"], model["correction"]
    return (model, None) if model["format"] == rf_cl.FORMAT else (None, model)


def validate_model(disease: Disease, package: JsonObject, stored: SerializedModel) -> Predictor:
    """Return the predictor of `package`, whose fields `disease` must already have."""
    equation, additive = split_model(package["model"])
    names = [field["name"] for field in package["fields"]]
    features = tuple(map(Feature.from_json, (additive or package["model"])["features"]))
    _check_condition(
        package["card"]["outcome"] == disease.outcome,
        "card.outcome",
        f"This site's outcome for {disease.key} is {disease.outcome}.",
        "outcome_conflict",
    )
    _validate_features(disease, features, names)
    if equation:
        _validate_published_equation(disease, equation, features)
    if additive:
        _validate_shapes(additive, features)
        _validate_rules(additive["rules"], features)
        _validate_directions(AdditivePredictor.from_json(additive).model)
    _validate_card(package, names, has_equation=bool(equation), has_additive=bool(additive))
    if additive or package["profile"]:
        _validate_profile(package["profile"], features)
    try:
        return deserialize_model(stored)
    except ModelLoadError as error:
        cause = "The model does not reproduce its reference predictions."
        raise InvalidPackageError("reference", "reference_mismatch", cause) from error


def _check_condition(condition: object, path: str, cause: str, code: str = "malformed") -> None:
    if not condition:
        raise InvalidPackageError(path, code, cause)


def _validate_features(disease: Disease, features: Features, names: list[str]) -> None:
    is_listed = [feature.name for feature in features] == names
    _check_condition(
        is_listed, "model.features", "The features must be `fields`, in the same order."
    )
    for feature, local in zip(features, build_features(disease, names), strict=True):
        _check_condition(
            replace(feature, cuts=local.cuts, test=feature.test or local.test) == local,
            f"fields.{feature.name}",
            "The model gives it a different kind, clinical direction or test than this site does.",
            "field_conflict",
        )


def _validate_published_equation(
    disease: Disease, equation: JsonObject, features: Features
) -> None:
    """Require the shipped RF-CL, which is monotone. Only the calibration line may differ."""
    starter = next((s for s in load_starters(disease.key) if s.method == rf_cl.METHOD), None)
    _check_condition(starter, "model", f"RF-CL is not a model of {disease.key}.")
    assert starter
    shipped = deserialize_model(starter.package)
    assert isinstance(shipped, rf_cl.RfClPredictor)
    expected = shipped.to_json()
    _check_condition(
        all(equation[key] == expected[key] for key in ("ranges", "encoding", "coefficients"))
        and [feature["name"] for feature in equation["features"]] == list(rf_cl.INPUTS)
        and tuple(feature.name for feature in features[: len(rf_cl.INPUTS)]) == rf_cl.INPUTS,
        "model",
        "The equation differs from the published RF-CL.",
    )


def _validate_shapes(model: JsonObject, features: Features) -> None:
    basis, bits = model["ramps"], model["bits"]
    columns = basis["column"]
    _check_condition(
        all(len(values) == len(features) for values in (*model["ranges"], bits)),
        "model",
        "`ranges` and `bits` must have one value per feature.",
    )
    _check_condition(
        all(
            (low is None) == (high is None) and (low is None or low <= high)
            for low, high in zip(*model["ranges"], strict=True)
        ),
        "model.ranges",
        "Each range must be null, or have a minimum no greater than its maximum.",
    )
    vectors = [basis["start"], basis["width"], model["centre"]]
    vectors += [equation["weights"] for equation in model["equations"]]
    _check_condition(
        all(len(vector) == len(columns) for vector in vectors),
        "model",
        "`start`, `width`, `centre` and `weights` must have one value per basis function.",
    )
    positions = list(zip(columns, basis["start"], strict=True))
    _check_condition(
        all(left < right for left, right in pairwise(positions))
        and all(column < len(features) for column in columns),
        "model.ramps",
        "Basis functions must refer to features, in ascending order of `column` and `start`.",
    )
    monotone_indices = {
        index
        for index, column in enumerate(columns)
        if features[column].kind == "number" and features[column].direction
    }
    _check_condition(
        all(
            len(set(basis[key])) == len(basis[key]) and set(basis[key]) <= monotone_indices
            for key in ("below", "above")
        ),
        "model.ramps",
        "`below` and `above` must index distinct functions of monotone numeric features.",
    )
    for column, feature in enumerate(features):
        indices = [index for index, value in enumerate(columns) if value == column]
        _check_condition(
            feature.kind == "number"
            or not indices
            or (
                [(basis["start"][index], basis["width"][index]) for index in indices]
                == [(level, 1) for level in range(feature.levels - 1)]
                and all(-1e-9 <= model["centre"][index] <= 1 + 1e-9 for index in indices)
            ),
            "model.ramps",
            f"{feature.name} must have one unit step between options, with a centre from 0 to 1.",
        )
    _check_condition(
        len(model["equations"]) == (2 * max(bits) or 1)
        and all(feature.test or not bit for feature, bit in zip(features, bits, strict=True)),
        "model.equations",
        "There must be one equation per combination of diagnostic tests in `bits`.",
    )
    for equation in model["equations"]:
        lengths = [len(row) for row in equation["spread"]]
        _check_condition(
            len(lengths) == len(columns) + 1 and any(lengths),
            "model.equations",
            "`spread` must be a non-zero factor with a row for the intercept and each weight.",
        )


def _validate_rules(rulebook: JsonObject, features: Features) -> None:
    totals = [rulebook["cases"], rulebook["controls"]]
    for rule in rulebook["rules"]:
        counts = zip(rule["met"], rule["asked"] or totals, totals, strict=True)
        _check_condition(
            all(0 < met <= known <= total for met, known, total in counts)
            and all(_is_valid_condition(features, *condition) for condition in rule["if"]),
            "model.rules",
            "A rule has inconsistent counts, or a condition that does not fit its feature.",
        )


def _is_valid_condition(features: Features, column: int, operator: str, value: float) -> bool:
    if column >= len(features):
        return False
    if features[column].kind == "number":
        return operator != "=="
    return operator == "==" and value in range(features[column].levels)


def _validate_directions(model: AdditiveModel) -> None:
    """Check the signs of the weights, which proves monotonicity for every input."""
    for equation in model.equations:
        for feature, is_member in zip(model.features, model.basis.membership, strict=True):
            weights = equation.weights[is_member]
            increases = feature.direction * weights
            if feature.kind == "choice" and len(weights):
                effects = np.append(0, weights.cumsum())
                increases = np.array([effects[high] - effects[low] for low, high in feature.order])
            _check_condition(
                (increases >= -DIRECTION_TOLERANCE).all(),
                f"fields.{feature.name}",
                "The model's weights contradict the clinical direction of this field.",
                "wrong_direction",
            )


def _validate_card(
    package: JsonObject, names: list[str], *, has_equation: bool, has_additive: bool
) -> None:
    card, method = package["card"], package["method"]
    _check_condition(
        (method == rf_cl.METHOD) != has_additive
        and (PUBLISHED_SOURCE in card["sources"]) == has_equation,
        "method",
        "`method` and `card.sources` must agree with the format of `model`.",
    )
    _check_condition(
        set(card["required"]) <= set(names), "card.required", "Each must be in `fields`."
    )
    _check_condition(
        card["prevalence"] or (not has_additive and card["sampling"] == "cohort"),
        "card.prevalence",
        "Only a published equation can have no prevalence.",
    )
    _check_condition(
        all((row["cases"] or 0) <= row["patients"] for row in (card, *package["validation"])),
        "card",
        "`cases` cannot exceed `patients`, in `card` or in `validation`.",
    )


def _validate_profile(profile: JsonObject, features: Features) -> None:
    is_complete = set(profile) == {feature.name for feature in features}
    _check_condition(is_complete, "profile", "It must have one histogram per feature.")
    for feature in features:
        histogram = profile[feature.name]
        if feature.kind == "number":
            edges = histogram.get("edges")
            is_valid = edges is not None and edges == sorted(set(edges))
            bin_count = len(edges or ()) + 1
        else:
            bin_count = feature.levels
            is_valid = "edges" not in histogram and histogram.get("levels") == [*range(bin_count)]
        _check_condition(
            is_valid and len(histogram["counts"]) == bin_count,
            f"profile.{feature.name}",
            "The bins and counts do not fit the field.",
        )
