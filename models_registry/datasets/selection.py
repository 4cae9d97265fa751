"""Queries for the stored records that match a run's filters."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from patients.models import Outcome, OutcomeStatus, Revision, Source, build_visibility_filter

RecordKey = tuple[UUID, UUID]  # a record's revision id and outcome id


@dataclass(frozen=True, kw_only=True)
class RecordSelection:
    """Filters on records. An empty filter matches all. Dates are ISO 8601 and inclusive."""

    sources: Sequence[str] = (Source.HOSPITAL.value,)
    imports: Sequence[str] = ()
    clinics: Sequence[str] = ()  # keys
    sites: Sequence[str] = ()
    date_from: str | None = None
    date_to: str | None = None
    include_clinical: bool = False

    def filter_outcomes(self, disease: str) -> QuerySet[Outcome]:
        """Return the current outcomes of `disease` that match the filters."""
        statuses = [OutcomeStatus.CONFIRMED]
        if self.include_clinical:
            statuses.append(OutcomeStatus.CLINICAL)
        filters = {
            "visit__source__in": self.sources,
            "visit__clinic__key__in": self.clinics,
            "visit__site__in": self.sites,
            "visit__date__gte": self.date_from,
            "visit__date__lte": self.date_to,
        }
        outcomes = Outcome.objects.current().filter(
            build_visibility_filter("visit__"),
            visit__disease=disease,
            status__in=statuses,
            result__isnull=False,
            **{lookup: value for lookup, value in filters.items() if value},
        )
        if self.imports:
            return outcomes.filter(Q(visit__origin__in=self.imports) | Q(origin__in=self.imports))
        return outcomes

    def list_keys(self, disease: str, *, class_limit: int | None = None) -> list[RecordKey]:
        """Return the matching records' keys in insertion order, at most `class_limit` per class."""
        # A correlated subquery: a join is quadratic if the planner misestimates the row counts.
        latest = Revision.objects.visible().filter(visit=OuterRef("visit")).order_by("-number")
        rows = self.filter_outcomes(disease).values_list(
            "visit", Subquery(latest.values("id")[:1]), "id"
        )
        selected_rows = [
            row for result in (True, False) for row in rows.filter(result=result)[:class_limit]
        ]
        return [(revision, outcome) for _, revision, outcome in sorted(selected_rows) if revision]


def count_records_by_source(disease: str, clinic_keys: Sequence[str] = ()) -> dict[str, int]:
    """Return the number of records of `disease` with a confirmed outcome, by source.

    Non-empty `clinic_keys` restrict the count to those clinics.
    """
    outcomes = RecordSelection(sources=(), clinics=clinic_keys).filter_outcomes(disease)
    return dict(outcomes.values_list("visit__source").annotate(Count("id")).order_by())
