"""Compute the guideline bands that a value would set, before deciding whether to use it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from assessments.integrations.extraction.values import ExtractedValue
from assessments.scoring.recommendations import evaluate_guidelines
from diseases.definition import Disease
from diseases.fields import Choice, Number
from diseases.guidelines import Band
from diseases.parsing import parse_answers


class Effect(NamedTuple):
    """The effect on the guideline bands of adding one value to the other answers.

    Attributes:
        certain_band: The band that it sets whichever of its possible answers is true.
        possible_band: The highest band that any of its possible answers sets.
        first_band: The band that the first of its extremes sets, such as an implausible value.
        cleared_band: The band that applies without the value, if the value can lower it.
        can_exclude: It can put the patient outside the model's population.
    """

    certain_band: Band
    possible_band: Band
    first_band: Band
    cleared_band: Band
    can_exclude: bool


def compute_effects(
    disease: Disease, baseline: Mapping[str, Any], values: Sequence[ExtractedValue]
) -> dict[ExtractedValue, Effect]:
    """Return the effect of each of `values` on the answers in `baseline`."""
    if not values:
        return {}
    rows = [baseline]
    for value in values:
        rows += [{**baseline, value.field.name: answer} for answer in _get_extremes(value)]
    answers = parse_answers(disease, rows)[0].with_rejected_values()
    rule_bands = np.array([rule.band for rule in disease.guidelines], dtype=np.intp)
    bands = evaluate_guidelines(disease, answers).reshape(len(rows), -1) * rule_bands
    new_bands = (bands * (bands[0] == 0)).max(axis=1, initial=0)[1:].reshape(-1, 2)
    overall = bands.max(axis=1, initial=0)
    lowers = (overall[1:].reshape(-1, 2) < overall[0]).any(axis=1)
    excludes = np.zeros(len(rows), dtype=bool)
    for exclusion in disease.exclusions:
        is_excluded = exclusion.when(answers)
        excludes |= is_excluded & ~is_excluded[0]
    return {
        value: Effect(
            _get_certain_band(bands, index),
            Band(new_bands[index].max()),
            Band(new_bands[index, 0]),
            Band(overall[0]) if lowers[index] else Band.NONE,
            bool(excludes[1 + 2 * index : 3 + 2 * index].any()),
        )
        for index, value in enumerate(values)
    }


def _get_certain_band(bands: np.ndarray[Any, Any], index: int) -> Band:
    """Return the band of the rules that both extremes meet: low and high glucose share none."""
    first, second = bands[1 + 2 * index], bands[2 + 2 * index]
    return Band((np.minimum(first, second) * (bands[0] == 0)).max(initial=0))


def _get_extremes(value: ExtractedValue) -> tuple[Any, Any]:
    field = value.field
    if value.answer is not None:
        return value.answer, value.other_bound or value.answer
    if isinstance(field, Number):
        return value.rejected_answer or field.unit.low, field.unit.high
    if isinstance(field, Choice):
        return field.words[0], field.words[-1]
    return False, True
