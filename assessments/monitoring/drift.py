"""Detects drift between recent patients' answers and a model's training data.

Each field is reduced to proportions: of each answer, or of values above each training decile.
A field is reported by the proportion with the largest effect size.
"""

import math
from typing import Any

import numpy as np

from assessments.monitoring.significance import compute_cohens_h, compute_critical_value
from diseases.answers import Answers, Floats, Mask
from diseases.fields import Field
from diseases.formatting import format_condition
from models_registry.learning.profile import Profile
from models_registry.learning.validation.metrics import estimate_proportion

MIN_ANSWER_COUNT = 30
MIN_EFFECT_SIZE = 0.2  # Cohen's h: from 50% to 60%, or from 5% to 10%

# (operator, value, proportion of the training rows that meet the comparison)
type ProfileSplit = tuple[str, float, float]


def compute_input_drift(
    profile: Profile,
    answers: Answers,
    *,
    total_count: int,
    case_weights: Floats | None = None,
    review_count: int = 1,
) -> list[dict[str, Any]]:
    """Return a row per field of `profile`, drifted fields first.

    `answers` are the newest of `total_count` rows. `case_weights` reweight them to the case
    proportion of a case-control sample; a difference that this weighting explains is ignored.
    `review_count` reviews share the false-alarm rate.
    """
    splits = {
        name: _list_splits(field_profile)
        for name, field_profile in profile.items()
        if name in answers.fields
    }
    critical_value = compute_critical_value(
        max(total_count, 1), test_count=max(sum(map(len, splits.values())), 1) * review_count
    )
    rows = [
        _compute_field_drift(
            answers.fields[name],
            profile[name],
            field_splits,
            answers[name],
            case_weights,
            critical_value,
        )
        for name, field_splits in splits.items()
        if field_splits
    ]
    return sorted(rows, key=lambda row: (not row["drifted"], -row.get("size", -1)))


def _list_splits(field_profile: dict[str, Any]) -> list[ProfileSplit]:
    """Return the comparisons to test for one field's training profile."""
    if not (total := sum(field_profile["counts"])):
        return []
    proportions = np.array(field_profile["counts"]) / total
    if "edges" in field_profile:
        upper_tails = proportions[::-1].cumsum()[::-1][1:].tolist()
        return [
            (">=", edge, fraction)
            for edge, fraction in zip(field_profile["edges"], upper_tails, strict=True)
        ]
    levels = [
        ("==", *pair) for pair in zip(field_profile["levels"], proportions.tolist(), strict=True)
    ]
    return levels[1:] if len(levels) == 2 else levels


def _compute_field_drift(
    field: Field,
    field_profile: dict[str, Any],
    splits: list[ProfileSplit],
    values: Floats,
    case_weights: Floats | None,
    critical_value: float,
) -> dict[str, Any]:
    """Return the drift row of `field`, from the split on which `values` differ most."""
    is_known, training_count = ~np.isnan(values), sum(field_profile["counts"])
    row = {
        "label": field.label,
        "answered": int(is_known.sum()),
        "unknown": float(1 - is_known.mean()) if len(values) else None,
        "unknown_in_training": field_profile["unknown"]
        / (field_profile["unknown"] + training_count),
        "drifted": False,
    }
    if is_known.sum() < MIN_ANSWER_COUNT:
        return row
    values, weights = values[is_known], None if case_weights is None else case_weights[is_known]
    effective_size = len(values) if weights is None else weights.sum() ** 2 / (weights @ weights)
    standard_error = math.sqrt(1 / effective_size + 1 / training_count)
    masks = [values >= value if op == ">=" else values == value for op, value, _ in splits]
    effect_sizes = [
        _compute_effect_size(mask, split[2], weights)
        for mask, split in zip(masks, splits, strict=True)
    ]
    effect_size, largest_index = max(effect_sizes), int(np.argmax(effect_sizes))
    op, value, in_training = splits[largest_index]
    return row | {
        "condition": format_condition(field, op, value),
        "in_training": in_training,
        "now": estimate_proportion(int(masks[largest_index].sum()), len(values)),
        "size": effect_size,
        "drifted": bool(
            effect_size >= MIN_EFFECT_SIZE and effect_size / standard_error >= critical_value
        ),
    }


def _compute_effect_size(mask: Mask, in_training: float, weights: Floats | None) -> float:
    """Return Cohen's h from `in_training` to the range of `mask`'s plain and weighted means."""
    proportions = float(mask.mean()), float(np.average(mask, weights=weights))
    nearest = float(np.clip(in_training, min(proportions), max(proportions)))
    return abs(compute_cohens_h(nearest, in_training))
