"""Construction of the package of a model version."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from diagnosis_site.exceptions import ConflictError
from diseases import get_disease
from models_registry.datasets.members import Partition, unpack_members
from models_registry.datasets.snapshots import read_member_records
from models_registry.learning import rf_cl
from models_registry.learning.additive.model import AdditiveModel
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.disclosure import (
    KNOT_GRID_INTERVALS,
    MIN_COUNT,
    compute_grid_step,
    find_extreme_knots,
    has_small_class,
)
from models_registry.learning.features import Floats
from models_registry.learning.methods.registry import DEFAULT_METHOD, UPDATE_METHOD
from models_registry.model_card import EXTERNAL_SOURCE, HOSPITAL_SOURCE
from models_registry.models import ModelVersion
from models_registry.reports.label import build_label
from models_registry.reports.types import LabelItem
from models_registry.serialization import ModelLoadError, serialize_model
from models_registry.serving import load_model
from models_registry.sharing.fields import serialize_field
from models_registry.sharing.package import PACKAGE_FORMAT, compute_checksum
from models_registry.sharing.redaction import redact_histogram, redact_predictor

EXPORTABLE_METHODS = (DEFAULT_METHOD, UPDATE_METHOD, rf_cl.METHOD)
# An allowlist: other items hold dates, usernames, site names, subgroups or exclusion counts.
SHARED_LABEL_ITEMS = (
    *("Outcome", "Population", "Inputs", "Sampling", "Trained on", "Recalibrated on"),
    *("Sample size", "Model", "Calibration slope", "Calibration intercept"),
)
SMALL_COUNT_PATTERN = re.compile(r"(?<![\d,])(\d|10) (patients|with the outcome)")


def build_package(version: ModelVersion) -> dict[str, Any]:
    """Return the package of `version`. Raises `ConflictError` if it cannot be shared."""
    _check_exportable(version)
    disease = get_disease(version.disease)
    try:
        model = load_model(version.id)
        lineage = _list_lineage(version)
        for ancestor in lineage:
            _check_knots(ancestor)
    except ModelLoadError as error:
        raise ConflictError.for_field("model", "unusable", str(error)) from error
    profile = {name: redact_histogram(histogram) for name, histogram in version.profile.items()}
    predictor = model.predictor
    if not version.is_imported:
        predictor = redact_predictor(disease, predictor, profile)
    serialized = serialize_model(predictor)
    sources = {EXTERNAL_SOURCE if name == HOSPITAL_SOURCE else name for name in model.card.sources}
    package = {
        "format": PACKAGE_FORMAT,
        "disease": version.disease,
        "method": version.method,
        "lineage": _list_lineage_ids(lineage),
        "fields": [serialize_field(disease, name) for name in model.inputs],
        "card": replace(
            model.card,
            outcome=disease.outcome,
            sources=sorted(sources),
            population=" ".join(model.card.population.split()),
        ).to_json(),
        "label": _list_label_items(version),
        "validation": [
            row for row in version.validation if not has_small_class(row["patients"], row["cases"])
        ],
        "profile": profile,
        "model": json.loads(serialized.content),
        "reference": serialized.reference,
    }
    return package | {"sha256": compute_checksum(package)}


def _check_exportable(version: ModelVersion) -> None:
    if version.method not in EXPORTABLE_METHODS or version.format != "json":
        detail = (
            f"A model of the method {version.method_title} cannot be exported: only default, "
            "updated and published-equation models are plain data. Other methods can be stored "
            "as executable objects that hold patients’ rows."
        )
        raise ConflictError.for_field("model", "not_exportable", detail)
    if has_small_class(version.card["patients"], version.card["cases"]):
        detail = (
            f"This model cannot be exported: it was fitted to fewer than {MIN_COUNT} patients "
            "with the outcome, or without it, and its prevalence would disclose that count."
        )
        raise ConflictError.for_field("model", "small_count", detail)


def _list_lineage(version: ModelVersion) -> list[ModelVersion]:
    return [version, *(_list_lineage(version.parent) if version.parent else ())]


def _list_lineage_ids(lineage: list[ModelVersion]) -> list[str]:
    """Return the ids of the versions fitted at any site that led to `lineage[0]`, newest first."""
    ids: list[str] = []
    for version in lineage:
        if version.import_provenance:
            ids += version.import_provenance["lineage"]
        elif version.run_id:
            ids.append(version.id.hex)
    return list(dict.fromkeys(ids))


def _list_label_items(version: ModelVersion) -> list[LabelItem]:
    if version.import_provenance:
        return list(version.import_provenance["label"])
    items = {
        item["name"]: " ".join(item["text"].split())
        for section in reversed(build_label(version)["sections"])
        for item in section["items"]
    }
    return [
        {"name": name, "text": items[name]}
        for name in SHARED_LABEL_ITEMS
        if name in items and not SMALL_COUNT_PATTERN.search(items[name])
    ]


def _load_additive_model(version: ModelVersion | None) -> AdditiveModel | None:
    predictor = load_model(version.id).predictor if version else None
    predictor = getattr(predictor, "correction", predictor)
    return predictor.model if isinstance(predictor, AdditivePredictor) else None


def _check_knots(version: ModelVersion) -> None:
    """Reject a version that added an unrounded extreme value as a knot, as release 0.1.0 could.

    A knot cannot be moved at export, because that would change the predictions.
    """
    model, dataset = _load_additive_model(version), version.run.dataset if version.run else None
    if model is None or dataset is None or version.card["recalibrated"]:
        return
    base = _load_additive_model(version.parent)
    columns = np.setdiff1d(model.basis.columns, base.basis.columns if base else []).tolist()
    members = unpack_members(dataset)
    is_training = members["part"] == Partition.TRAINING
    answers = read_member_records(dataset, members[is_training]).answers
    for column in columns:
        feature, is_member = model.features[column], model.basis.membership[column]
        starts, widths = model.basis.starts[is_member], model.basis.widths[is_member]
        knots = np.append(starts, starts[-1] + widths[-1]).round(12)
        if feature.kind == "number" and _has_extreme_value(knots, answers[feature.name]):
            detail = (
                f"This model cannot be exported: a knot of {feature.name} is a patient’s extreme "
                f"value. Refit version {version.number}, which rounds such knots."
            )
            raise ConflictError.for_field("model", "extreme_value", detail)


def _has_extreme_value(knots: Floats, values: Floats) -> bool:
    """Return whether a knot is an extreme of `values` and is off the grid of rounded knots."""
    # A finer grid, because rounding changed the span from which fitting chose its step.
    step = compute_grid_step(knots[-1] - knots[0], 2 * KNOT_GRID_INTERVALS)
    is_rounded = np.isclose(knots / step, np.round(knots / step), rtol=0, atol=1e-6)
    values = values[~np.isnan(values)].round(12)
    return bool((find_extreme_knots(knots, values) & np.isin(knots, values) & ~is_rounded).any())
