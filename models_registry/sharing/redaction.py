"""Removal of small counts and extreme values from a model's metadata. Predictions do not change."""

from dataclasses import replace
from typing import Any

import numpy as np

from diseases.definition import Disease
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.disclosure import (
    MIN_COUNT,
    is_small_count,
    round_range_outward,
)
from models_registry.learning.features import Features, Floats
from models_registry.learning.predictor import Predictor
from models_registry.learning.profile import Profile
from models_registry.learning.rules.rulebook import CountedRule, RuleBook
from models_registry.learning.updated_rf_cl import UpdatedRfClPredictor


def redact_predictor(disease: Disease, predictor: Predictor, profile: Profile) -> Predictor:
    """Return `predictor` with rounded ranges and only safe rules. `profile` must be redacted."""
    if isinstance(predictor, UpdatedRfClPredictor):
        correction = _redact_additive(disease, predictor.correction, profile)
        return replace(predictor, correction=correction)
    if isinstance(predictor, AdditivePredictor):
        return _redact_additive(disease, predictor, profile)
    return predictor


def redact_histogram(histogram: dict[str, Any]) -> dict[str, Any]:
    """Return `histogram` with no count from 1 to 10, stated or implied by the total.

    Numeric bins are merged. If a small count remains, all counts are 0, which monitoring skips.
    """
    histogram = _merge_small_bins(histogram) if "edges" in histogram else histogram
    counts, unknown = histogram["counts"], histogram["unknown"]
    if not any(counts) or any(map(is_small_count, counts)):
        return histogram | {"counts": [0] * len(counts), "unknown": 0}
    if is_small_count(unknown):
        total = sum(counts) + unknown
        counts = np.diff(np.round(np.cumsum([0, *counts]) * total / sum(counts)))
        return histogram | {"counts": counts.astype(int).tolist(), "unknown": 0}
    return histogram


def _merge_small_bins(histogram: dict[str, Any]) -> dict[str, Any]:
    edges, counts = list(histogram["edges"]), list(histogram["counts"])
    while edges and min(counts) < MIN_COUNT:
        index = min(counts.index(min(counts)), len(edges) - 1)
        counts[index : index + 2] = [counts[index] + counts[index + 1]]
        del edges[index]
    return histogram | {"edges": edges, "counts": counts}


def _redact_additive(
    disease: Disease, predictor: AdditivePredictor, profile: Profile
) -> AdditivePredictor:
    rulebook, features = predictor.rules, predictor.features
    rules = tuple(
        rule
        for rule in rulebook.rules
        if _has_safe_counts(rule, rulebook) and _has_safe_thresholds(rule, features, profile)
    )
    return AdditivePredictor(
        replace(predictor.model, ranges=_round_ranges(disease, predictor)),
        replace(rulebook, rules=rules) if rules else RuleBook(),
    )


def _round_ranges(disease: Disease, predictor: AdditivePredictor) -> Floats:
    """Return coarse ranges within the fields' limits. The range of a constant feature is NaN."""
    ranges = np.full(predictor.ranges.shape, np.nan)
    for index, feature in enumerate(predictor.features):
        low, high = predictor.ranges[:, index].tolist()
        if feature.kind != "number":
            ranges[:, index] = 0, feature.levels - 1
        elif low < high:
            ranges[:, index] = round_range_outward(low, high)
            if not disease.fields[feature.name].is_custom:
                column = disease.fields.column[feature.name]
                limits = disease.fields.low[column, 0], disease.fields.high[column, 0]
                ranges[:, index] = ranges[:, index].clip(*limits)
    return ranges


def _has_safe_counts(rule: CountedRule, rulebook: RuleBook) -> bool:
    totals = (rulebook.cases, rulebook.controls)
    counts = zip((rule.cases, rule.controls), rule.known_counts or totals, totals, strict=True)
    return all(
        min(met, known - met) >= MIN_COUNT and not is_small_count(total - known)
        for met, known, total in counts
    )


def _has_safe_thresholds(rule: CountedRule, features: Features, profile: Profile) -> bool:
    """Return whether each numeric threshold is a clinical cut or within the histogram's edges."""
    for column, _, value in rule.conditions:
        feature = features[column]
        if feature.kind == "number" and value not in feature.cuts:
            edges = profile[feature.name]["edges"]
            if not (edges and edges[0] <= value <= edges[-1]):
                return False
    return True
