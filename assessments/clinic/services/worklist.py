"""Maintains `Assessment.is_closed`, which keeps the worklist's partial index small."""

import datetime
from collections.abc import Collection
from functools import partial
from itertools import batched
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from assessments.clinic.selectors.worklist import (
    NEGATIVE_OUTCOME_FILTER,
    build_withdrawn_closure_filter,
    select_closable_assessments,
    select_closing_import,
)
from assessments.models import OPEN_ASSESSMENT_FILTER, Assessment
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.db.planner import disable_jit
from diagnosis_site.ids import compute_min_id
from patients.locks import run_patient_transaction
from patients.models import Outcome, Visit, build_disease_filter
from patients.models.imports import Import

BATCH_SIZE = 500  # rows per query and per transaction, which blocks every other patient write
RECHECK_SAMPLE_SIZE = 2000


def close_visit_assessments(visit: Visit) -> None:
    """Close the assessments of `visit`, which is about to be assessed again."""
    Assessment.objects.filter(visit=visit).update(is_closed=True, closed_by=None)


def close_assessments_up_to(visit: Visit) -> None:
    """Close the assessments of `visit`, which now has an outcome, and of the visits before it.

    The rescreen of `visit` stays open if that outcome is negative.
    """
    close_visit_assessments(visit)
    latest_id = visit.assessments.order_by("-id").values("id")[:1]
    Assessment.objects.filter(_build_kept_rescreen_filter(), id__in=latest_id).update(
        is_closed=False
    )
    if visit.patient_id and visit.date:
        is_earlier = Q(visit__date__lt=visit.date) | Q(visit__date=visit.date, visit__lt=visit.id)
        _select_same_disease(visit).filter(is_earlier).update(is_closed=True, closed_by=None)


def reopen_other_visits(visit: Visit) -> None:
    """Reopen the assessments that `visit` resolved or replaced, because it is being corrected."""
    if visit.patient_id:
        newer = Assessment.objects.filter(
            visit=OuterRef("visit"), revision__number__gt=OuterRef("revision__number")
        )
        _select_same_disease(visit).filter(~Exists(newer)).update(is_closed=False, closed_by=None)


def reopen_withdrawn_assessments() -> None:
    """Reopen the assessments that were closed by an import that has since been withdrawn."""
    assessments = Assessment.objects.filter(build_withdrawn_closure_filter())
    if assessments.exists():
        run_patient_transaction(partial(assessments.update, is_closed=False, closed_by=None))


def close_resolved_assessments(since: datetime.datetime | None = None) -> None:
    """Close the `select_closable_assessments`: all, or those of patients changed after `since`.

    With `since`, it also checks a random `RECHECK_SAMPLE_SIZE` of the others. Over repeated calls,
    that covers the rare changes that add no assessment or outcome, such as a merge.
    """
    open_ids = Assessment.objects.filter(OPEN_ASSESSMENT_FILTER).values_list("id", flat=True)
    if since:
        candidate_ids = {*open_ids.order_by("?")[:RECHECK_SAMPLE_SIZE], *_list_changed_ids(since)}
    else:
        candidate_ids = set(open_ids)
    closable, closing_import = select_closable_assessments(), select_closing_import()
    for batch_ids in batched(sorted(candidate_ids), BATCH_SIZE, strict=False):
        with read_snapshot():
            disable_jit()
            closable_ids = list(closable.filter(id__in=batch_ids).values_list("id", flat=True))
        if closable_ids:
            # The update checks again, under a lock that excludes corrections and withdrawals.
            close = partial(
                _close_assessments, closable.filter(id__in=closable_ids), closing_import
            )
            run_patient_transaction(close, exclusive=True)


def _close_assessments(assessments: QuerySet[Assessment], closing_import: Subquery) -> None:
    disable_jit()
    assessments.update(is_closed=True, closed_by=closing_import)


def _list_changed_ids(since: datetime.datetime) -> Collection[UUID]:
    """Return the assessments added after `since`, and the open ones of each changed patient.

    A patient is changed by a new assessment or outcome. An import's outcomes are new at its commit.
    """
    min_id = compute_min_id(since)
    changed_imports = Import.objects.filter(changed_at__gte=since).values("id")
    new_assessments = Assessment.objects.filter(id__gte=min_id)
    patient_ids: set[UUID | None] = set()
    for rows in (
        new_assessments,
        Outcome.objects.filter(id__gte=min_id),
        Outcome.objects.filter(origin__isnull=False, origin__in=changed_imports),
    ):
        patient_ids.update(rows.values_list("visit__patient", flat=True))
    assessment_ids = set(new_assessments.values_list("id", flat=True))
    open_ids = Assessment.objects.filter(OPEN_ASSESSMENT_FILTER).values_list("id", flat=True)
    for batch_ids in batched(patient_ids - {None}, BATCH_SIZE, strict=False):
        visit_ids = Visit.objects.filter(patient__in=batch_ids).values("id")
        assessment_ids.update(open_ids.filter(visit__in=visit_ids))
    return assessment_ids


def _build_kept_rescreen_filter() -> Q:
    """Match the rescreens whose visit's current outcome is negative."""
    outcomes = Outcome.objects.current().filter(NEGATIVE_OUTCOME_FILTER, visit=OuterRef("visit"))
    return Q(Exists(outcomes), is_rescreen=True)


def _select_same_disease(visit: Visit) -> QuerySet[Assessment]:
    """Select the assessments that have the patient and the disease of `visit`."""
    assessments = Assessment.objects.filter(visit__patient=visit.patient_id)
    return assessments.filter(build_disease_filter(visit.disease))
