"""Aggregates assessment counts into volume, band distribution and outcome completeness."""

import datetime
from collections import Counter
from collections.abc import Sequence
from typing import Any

from assessments.monitoring.samples import AssessmentGroup
from diseases.guidelines import Band
from models_registry.learning.validation.metrics import estimate_proportion

BANDS = [Band.LOW, Band.INTERMEDIATE, Band.HIGH, Band.URGENT, Band.NONE]


def compute_totals(
    group_counts: dict[AssessmentGroup, int], *, agree_count: int, disagree_count: int
) -> dict[str, Any]:
    """Return the overall and per-band totals of `group_counts`, and the disagreement rate."""
    total_count = sum(group_counts.values())
    bands = [_compute_band_totals(band, group_counts, total_count) for band in BANDS]
    return {
        "assessments": total_count,
        "confirmed": sum(band["confirmed"] for band in bands),
        "opinions": agree_count + disagree_count,
        "disagreement": estimate_proportion(disagree_count, agree_count + disagree_count),
        "bands": [band for band in bands if band["assessments"]],
    }


def count_assessments_by_month(
    group_counts: dict[AssessmentGroup, int], months: Sequence[datetime.date]
) -> list[dict[str, Any]]:
    """Return the counts by band of each of `months`, which `group_counts` refer to by index."""
    counts: Counter[tuple[int | None, int]] = Counter()
    for group, count in group_counts.items():
        counts[group.month_index, group.band] += count
    return [
        {"month": month.isoformat(), "bands": [[band.word, counts[index, band]] for band in BANDS]}
        for index, month in enumerate(months)
    ]


def _compute_band_totals(
    band: Band, group_counts: dict[AssessmentGroup, int], total_count: int
) -> dict[str, Any]:
    by_outcome: Counter[int | None] = Counter()
    for group, count in group_counts.items():
        by_outcome[group.confirmed_result] += count if group.band == band else 0
    assessment_count, confirmed_count = by_outcome.total(), by_outcome[True] + by_outcome[False]
    return {
        "band": band.word,
        "assessments": assessment_count,
        "share": assessment_count / max(total_count, 1),
        "confirmed": confirmed_count,
        "completeness": confirmed_count / max(assessment_count, 1),
        "positive": estimate_proportion(by_outcome[True], confirmed_count),
    }
