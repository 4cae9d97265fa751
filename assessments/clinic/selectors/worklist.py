"""Selects the recall list: per patient and disease, the assessment that awaits follow-up.

This query alone decides what is pending. `services.worklist` also marks resolved assessments as
closed, which removes them from the partial index, so that the query does not scan years of them.
"""

import datetime
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.db.models import (
    BooleanField,
    Case,
    Exists,
    ExpressionWrapper,
    F,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.expressions import Combinable, RawSQL
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, LessThan
from django.utils import timezone

from assessments.models import OPEN_ASSESSMENT_FILTER, Assessment
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.clinics.access import ClinicScopedQuerySet, get_current_clinic_id
from diagnosis_site.clinics.access.managers import get_scope_key
from diagnosis_site.db.expressions import compile_condition
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.db.planner import disable_jit
from diseases.guidelines import Band
from patients.models import (
    DIAGNOSTIC_STATUSES,
    Outcome,
    Visit,
    build_disease_filter,
    build_visibility_filter,
)
from patients.models.imports import Import, ImportStatus, MatchedRow, MatchKind

NULL_DATE = Value(datetime.date.min)  # a visit without a date precedes every other
URGENT_FILTER = Q(band=Band.URGENT.value)
NEGATIVE_OUTCOME_FILTER = Q(result=False, status__in=DIAGNOSTIC_STATUSES)


@dataclass(frozen=True)
class WorklistFilters:
    """Each filter applies unless it is None. `is_overdue` is by the active time zone's date."""

    disease: str | None = None
    owner_id: UUID | None = None
    is_overdue: bool | None = None

    def build_condition(self) -> Q:
        condition = build_disease_filter(self.disease) if self.disease else Q()
        if self.owner_id:
            condition &= Q(owner=self.owner_id)
        if self.is_overdue is not None:
            lookup = "due_date__lt" if self.is_overdue else "due_date__gte"
            condition &= Q((lookup, timezone.localdate()))
        return condition


def select_recallable_assessments(user: User) -> ClinicScopedQuerySet[Assessment]:
    """Select the assessments whose recall `user` may handle. Show a nurse no probability."""
    assessments = Assessment.objects.all()
    return assessments if user.has_role(Role.DOCTOR, Role.NURSE) else assessments.none()


def list_pending_assessments(
    *,
    user: User,
    filters: WorklistFilters,
    limit: int,
    after_id: UUID | None = None,
    after_date: datetime.date | None = None,
) -> list[Assessment]:
    """Return up to `limit` rows of the current clinic's list that follow the row `after_id`.

    `after_date` is the due date that this row had when it was listed, by default its present one.
    """
    assessments = select_recallable_assessments(user)
    # Each part is a separate query, which reads its own index in order.
    parts = [URGENT_FILTER, ~URGENT_FILTER]
    page_ids: list[UUID] = []
    with read_snapshot():
        disable_jit()
        cursor = after_id and assessments.filter(id=after_id).defer("result").first()
        if cursor and (due_date := after_date or cursor.due_date):
            parts = parts if cursor.band == Band.URGENT else parts[1:]
            is_tied_before = Q(urgency__gt=cursor.urgency) | Q(
                urgency=cursor.urgency, id__lte=cursor.id
            )
            parts[0] &= Q(due_date__gte=due_date) & ~(Q(due_date=due_date) & is_tied_before)
        pending = _select_clinic_rows(assessments, filters).order_by("due_date", "-urgency", "id")
        for part in parts:
            page_ids += pending.filter(part).values_list("id", flat=True)[: limit - len(page_ids)]
        assessments_by_id = assessments.select_related("visit__patient", "owner").in_bulk(page_ids)
    return [assessments_by_id[assessment_id] for assessment_id in page_ids]


def count_overdue_assessments(*, user: User, limit: int) -> int:
    """Return the number of overdue rows on the current clinic's list, up to `limit`."""
    filters = WorklistFilters(is_overdue=True)
    overdue = _select_clinic_rows(select_recallable_assessments(user), filters)
    with read_snapshot():
        disable_jit()
        return len(overdue.order_by("due_date").values_list("id")[:limit])


def is_pending(*, user: User, assessment_id: UUID) -> bool:
    """Return whether `assessment_id` is a row of its clinic's list."""
    pending = _select_listed_assessments(select_recallable_assessments(user))
    return pending.filter(id=assessment_id).exists()


def select_closable_assessments() -> QuerySet[Assessment]:
    """Select the open assessments that only a correction or a withdrawal can return to the list.

    They have no patient, or are resolved by an outcome of their own or a later visit, or are
    replaced by a later visit's assessment.
    """
    open_assessments = Assessment.objects.filter(OPEN_ASSESSMENT_FILTER)
    later = _select_superseding_assessments(open_assessments).filter(_build_later_visit_filter())
    visit = _select_outer_visit().filter(
        Q(patient=None) | Exists(_select_closing_outcomes()) | Exists(later)
    )
    return _filter_by_subquery(open_assessments, visit)


def select_closing_import() -> Subquery:
    """Select the import of an outcome that closes the outer assessment, or null if it has none."""
    origin = Subquery(_select_closing_outcomes().values("origin")[:1])
    return Subquery(_select_outer_visit().values_list(origin))


def build_withdrawn_closure_filter() -> Q:
    """Match the assessments that are still marked as closed by an import that is withdrawn."""
    withdrawn_imports = Import.objects.filter(status=ImportStatus.WITHDRAWN).values("id")
    return Q(closed_by__isnull=False, closed_by__in=withdrawn_imports)


def _select_clinic_rows(
    assessments: QuerySet[Assessment], filters: WorklistFilters
) -> QuerySet[Assessment]:
    rows = _select_listed_assessments(assessments)
    return rows.filter(filters.build_condition(), clinic=get_current_clinic_id())


def _select_listed_assessments(assessments: QuerySet[Assessment]) -> QuerySet[Assessment]:
    """Keep the `assessments` that are rows of a list. The result cannot be used as a subquery."""
    has_withdrawn_closures = Assessment.objects.filter(build_withdrawn_closure_filter()).exists()
    return assessments.filter(_compile_listed_condition(get_scope_key(), has_withdrawn_closures))


@lru_cache(maxsize=256)
def _compile_listed_condition(scope_key: Hashable, has_withdrawn_closures: bool) -> RawSQL:
    """Return the condition of a listed row, which takes longer to compile than to evaluate.

    `scope_key` is only a cache key: the subqueries contain the active scope's filters. Assessments
    that the monitoring task has yet to reopen cannot use the partial index, so they are included
    only if `has_withdrawn_closures`.
    """
    open_filter = OPEN_ASSESSMENT_FILTER
    if has_withdrawn_closures:
        open_filter |= build_withdrawn_closure_filter()
    open_assessments = Assessment.objects.filter(open_filter)
    superseding = _select_superseding_assessments(open_assessments)
    return compile_condition(_filter_pending_assessments(open_assessments, ~Exists(superseding)))


def _filter_pending_assessments(
    assessments: QuerySet[Assessment], *conditions: Combinable
) -> QuerySet[Assessment]:
    """Keep the `assessments` whose visit has a patient, has no outcome, and meets `conditions`."""
    visit = _select_outer_visit().filter(patient__isnull=False)
    return _filter_by_subquery(
        assessments, visit.filter(~Exists(_select_resolving_outcomes()), *conditions)
    )


def _select_outer_visit() -> QuerySet[Visit]:
    """Select the outer assessment's visit. With a join, the planner would start from its table."""
    return Visit.objects.alias(day=Coalesce("date", NULL_DATE)).filter(id=OuterRef("visit"))


def _filter_by_subquery(
    assessments: QuerySet[Assessment], visit: QuerySet[Visit]
) -> QuerySet[Assessment]:
    """Keep the `assessments` for which the correlated subquery `visit` has a row."""
    # PostgreSQL would turn a bare EXISTS into a join, and evaluate every row before the limit.
    return assessments.filter(Case(When(Exists(visit), True), default=False))


def _select_closing_outcomes() -> QuerySet[Outcome]:
    """Select the resolving outcomes that belong to the outer visit or to a later one.

    A later visit does not count if an import linked it to the patient: withdrawing that import
    can unlink it, and `Assessment.closed_by` names only the outcome's import.
    """
    links = MatchedRow.objects.filter(visit=OuterRef("visit"), kind=MatchKind.LINK)
    return _select_resolving_outcomes().filter(
        Q(visit=OuterRef("id")) | (_build_later_visit_filter() & ~Exists(links))
    )


def _select_resolving_outcomes() -> QuerySet[Outcome]:
    """Select the outcomes that resolve the outer visit.

    They belong to it or to a later visit for its disease, or were recorded after it for a test
    that is dated no earlier, unless it is urgent. A negative outcome resolves a rescreen only if
    it is a later visit's.
    """
    is_rescreen = ExpressionWrapper(OuterRef(OuterRef("is_rescreen")), BooleanField())
    band = ExpressionWrapper(OuterRef(OuterRef("band")), IntegerField())
    is_same_episode = Q(visit=OuterRef("id")) | Q(
        LessThan(band, Band.URGENT.value), date__gte=OuterRef("date"), id__gt=OuterRef("id")
    )
    outcomes = Outcome.objects.current().filter(
        build_visibility_filter("visit__"), visit__patient=OuterRef("patient")
    )
    return outcomes.alias(
        day=Coalesce("visit__date", NULL_DATE), visit_disease=_bypass_index("visit__disease")
    ).filter(
        _build_later_visit_filter()
        | (is_same_episode & (~NEGATIVE_OUTCOME_FILTER | Q(Exact(is_rescreen, False)))),
        visit_disease=OuterRef("disease"),
    )


def _select_superseding_assessments(open_assessments: QuerySet[Assessment]) -> QuerySet[Assessment]:
    """Select the pending `open_assessments` that are listed instead of the outer visit's.

    The latest visit is listed, unless an earlier one has a higher `_build_rank`.
    """
    candidates = open_assessments.filter(visit__patient=OuterRef("patient")).alias(
        day=Coalesce("visit__date", NULL_DATE),
        visit_disease=_bypass_index("disease"),
        rank=_build_rank(F("band")),
    )
    outer_rank = _build_rank(OuterRef(OuterRef("band")))
    return _filter_pending_assessments(
        candidates.filter(
            Q(rank__gt=outer_rank) | (Q(rank=outer_rank) & _build_later_visit_filter()),
            visit_disease=OuterRef("disease"),
        )
    )


def _build_later_visit_filter() -> Q:
    """Match the rows whose visit follows the outer visit. Both queries must alias `day`."""
    return Q(day__gt=OuterRef("day")) | Q(day=OuterRef("day"), visit__gt=OuterRef("id"))


def _build_rank(band: F) -> Case:
    """Rank `band` by its value, except that no band outranks low, which is only a rescreen."""
    value = ExpressionWrapper(band, IntegerField())
    return Case(
        When(Exact(value, Band.LOW.value), 0), When(Exact(value, Band.NONE.value), 1), default=value
    )


def _bypass_index(field: str) -> Coalesce:
    """Wrap `field`, so that SQLite reads the patient's few rows and not the disease's index."""
    return Coalesce(field, Value(""))
