"""Filters of the list endpoints. None takes a name or record number, since URLs are logged."""

from typing import Any

import django_filters as filters
from django.db.models import Exists, OuterRef, QuerySet
from django_filters.rest_framework import FilterSet
from drf_spectacular.utils import extend_schema_field

from diseases import list_diseases
from patients.models import Outcome, OutcomeStatus, Source, Visit, build_disease_filter

DISEASE_CHOICES = [(disease.key, disease.name) for disease in list_diseases()]


@extend_schema_field(bool)
class StrictBooleanFilter(filters.TypedChoiceFilter):
    """Accepts only "true" and "false". django-filter's `BooleanFilter` ignores other values."""

    def __init__(self, *args: Any, **options: Any) -> None:
        choices = [("true", "true"), ("false", "false")]
        super().__init__(*args, **options | {"choices": choices, "coerce": "true".__eq__})


class DiseaseFilter(filters.ChoiceFilter):
    """Filters by disease key, on the model or relation that `field_name` names."""

    def filter(self, queryset: QuerySet[Any], key: str) -> QuerySet[Any]:
        prefix = self.field_name.removesuffix("disease")
        return queryset.filter(build_disease_filter(key, prefix)) if key else queryset


class PatientFilterSet(FilterSet):
    disease = filters.ChoiceFilter(
        choices=DISEASE_CHOICES, method="filter_by_visit", help_text="Has a record of this disease."
    )
    seen_from = filters.DateFilter(
        method="filter_by_visit", help_text="Has a record since this day."
    )

    def filter_by_visit(self, patients: QuerySet[Any], name: str, value: Any) -> QuerySet[Any]:
        condition = {"date__gte" if name == "seen_from" else name: value}
        return patients.filter(
            Exists(Visit.objects.visible().filter(patient=OuterRef("id"), **condition))
        )


class DateRangeFilterSet(FilterSet):
    date_from = filters.DateFilter("date", "gte")
    date_to = filters.DateFilter("date", "lte")


class VisitFilterSet(DateRangeFilterSet):
    patient = filters.UUIDFilter("patient_id")
    disease = DiseaseFilter(choices=DISEASE_CHOICES)
    source = filters.ChoiceFilter(choices=Source.choices)
    site = filters.CharFilter()
    has_outcome = StrictBooleanFilter(method="filter_by_outcome")

    def filter_by_outcome(self, visits: QuerySet[Any], name: str, value: bool) -> QuerySet[Any]:
        has_outcome = Exists(Outcome.objects.visible().filter(visit=OuterRef("id")))
        return visits.filter(has_outcome if value else ~has_outcome)


class OutcomeFilterSet(DateRangeFilterSet):
    patient = filters.UUIDFilter("visit__patient_id")
    record = filters.UUIDFilter("visit_id")
    disease = DiseaseFilter("visit__disease", choices=DISEASE_CHOICES)
    source = filters.ChoiceFilter("visit__source", choices=Source.choices)
    status = filters.ChoiceFilter(choices=OutcomeStatus.choices)
    outcome = StrictBooleanFilter("result")
