"""Query parameters of the assessment list."""

import datetime
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from assessments.models import Assessment
from diseases import list_disease_keys
from diseases.guidelines import Band
from patients.models import build_disease_filter

BAND_VALUES = {band.word: band.value for band in Band if band.word}


class AssessmentFilterSerializer(serializers.Serializer[Any]):
    disease = serializers.ChoiceField(list_disease_keys(), required=False)
    band = serializers.ChoiceField(list(BAND_VALUES), required=False)
    patient = serializers.UUIDField(required=False, help_text="An id, never a record number")
    since = serializers.DateTimeField(required=False, help_text="Made at or after this time")
    until = serializers.DateTimeField(required=False, help_text="Made before this time")


def filter_assessments(
    assessments: QuerySet[Assessment], filters: Mapping[str, Any]
) -> QuerySet[Assessment]:
    """Filter `assessments` by `filters`, the validated data of `AssessmentFilterSerializer`."""
    lookups = {
        "band": BAND_VALUES.get(filters.get("band", "")),
        "visit__patient": filters.get("patient"),
        "id__gte": _compute_min_id(filters.get("since")),
        "id__lt": _compute_min_id(filters.get("until")),
    }
    if "patient" not in filters:  # a shared patient's history spans clinics
        assessments = assessments.filter_selected_clinics()  # type: ignore[attr-defined]
    if "disease" in filters:
        assessments = assessments.filter(build_disease_filter(filters["disease"]))
    return assessments.filter(**{key: value for key, value in lookups.items() if value is not None})


def _compute_min_id(timestamp: datetime.datetime | None) -> UUID | None:
    """Return the smallest UUIDv7 of `timestamp`, so that a time range uses the primary key."""
    return UUID(int=max(0, int(timestamp.timestamp() * 1000)) << 80) if timestamp else None
