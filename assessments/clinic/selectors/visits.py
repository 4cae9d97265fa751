"""Loads visits with their revisions, outcomes and assessments, in a fixed number of queries."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.db.models import F, Prefetch, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from assessments.models import Assessment, Opinion
from assessments.presenters.answers import ValueChange, diff_answers
from assessments.presenters.result import ResultPresenter
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import get_scope
from diagnosis_site.db.locks import read_snapshot
from diseases import get_disease
from diseases.definition import Disease
from patients.models import Outcome, Patient, Revision, Visit, build_visibility_filter

NEWEST_FIRST = (F("date").desc(nulls_last=True), "-id")

MAX_SORTED_VISITS = 5000


@dataclass(frozen=True)
class VisitHistory:
    """Wraps a `visit` loaded with `prefetch_history`. Its lists are ordered oldest first.

    `revision`, `outcome` and `assessment` are the latest element of the corresponding list.
    """

    visit: Visit

    @property
    def disease(self) -> Disease:
        return get_disease(self.visit.disease)

    @property
    def revisions(self) -> list[Revision]:
        return list(self.visit.revisions.all())

    @property
    def outcomes(self) -> list[Outcome]:
        return list(self.visit.outcomes.all())

    @property
    def assessments(self) -> list[Assessment]:
        return list(self.visit.assessments.all())

    @property
    def revision(self) -> Revision:
        return self.revisions[-1]

    @property
    def outcome(self) -> Outcome | None:
        return next(reversed(self.outcomes), None)

    @property
    def assessment(self) -> Assessment | None:
        return next(reversed(self.assessments), None)

    @property
    def presenter(self) -> ResultPresenter | None:
        return ResultPresenter(self.assessment.result, {}) if self.assessment else None

    @property
    def has_current_assessment(self) -> bool:
        """Whether the latest assessment belongs to the latest revision."""
        return bool(self.assessment and self.assessment.revision_id == self.revision.id)

    @property
    def opinions(self) -> list[Opinion]:
        """The opinions of all its assessments. Use `prefetch_opinions` to avoid extra queries."""
        return [opinion for assessment in self.assessments for opinion in assessment.opinions.all()]

    @property
    def current_opinions(self) -> list[Opinion]:
        """Each user's latest opinion of each assessment."""
        latest = {(o.assessment_id, o.created_by_id): o for o in self.opinions}
        return list(latest.values())

    @property
    def disagreements(self) -> list[Opinion]:
        return [opinion for opinion in self.current_opinions if not opinion.agrees]

    @property
    def corrections(self) -> list[tuple[Revision, list[ValueChange], Assessment | None]]:
        """(revision, changed answers, assessment) for each revision, newest first."""
        assessments = {assessment.revision_id: assessment for assessment in self.assessments}
        return [
            (new, diff_answers(self.disease, old.answers, new.answers), assessments.get(new.id))
            for old, new in pairwise([self.revisions[0], *self.revisions])
        ][::-1]


def select_visits(user: User) -> QuerySet[Visit]:
    """Select the visits that `user` may read. An integration may read none."""
    return Visit.objects.visible() if user.has_role(Role.DOCTOR) else Visit.objects.none()


def select_patient_visits(user: User, patient: Patient) -> QuerySet[Visit]:
    """Select the visits of `patient`, newest first: by date, then by id, which is write order."""
    visits = select_visits(user).filter(patient=patient)
    return visits.order_by(*NEWEST_FIRST)


def select_current_outcomes(user: User) -> QuerySet[Outcome]:
    """Select the current outcome of each visit that `user` may read."""
    outcomes = (
        Outcome.objects.current().filter(build_visibility_filter("visit__")).select_related("visit")
    )
    return outcomes if user.has_role(Role.DOCTOR) else outcomes.none()


def filter_own_outcomes(outcomes: Any) -> Any:
    """Keep the `outcomes` of the selected clinics, for a list that is newest first.

    An outcome has no clinic column. SQLite should sort a small clinic's outcomes, but for a large
    one scan all outcomes in order until the page is full. It has no statistics to choose by.
    """
    scope = get_scope()
    if scope.is_narrowed and Visit.objects.filter_selected_clinics()[MAX_SORTED_VISITS:].exists():
        return outcomes.filter(outcomes.build_scope_filter(scope.selected_clinics))
    return outcomes.filter_selected_clinics()


def get_visit_history(*, user: User, visit_id: UUID) -> VisitHistory:
    """Load the history of `visit_id` from one snapshot. Raises `Http404` if it has been erased."""
    visits = prefetch_opinions(select_visits(user).select_related("patient"))
    with read_snapshot():
        history = VisitHistory(get_object_or_404(visits, id=visit_id))
    if not history.revisions:  # inside a write transaction, each query has its own snapshot
        raise Http404
    return history


def view_visit(*, user: User, visit_id: UUID) -> VisitHistory:
    """Return the history of `visit_id`, and audit that `user` viewed it."""
    history = get_visit_history(user=user, visit_id=visit_id)
    record_audit_entry(user, "record.viewed", patient=history.visit.patient_id, subject=visit_id)
    return history


def prefetch_history(visits: QuerySet[Visit]) -> QuerySet[Visit]:
    """Return `visits` with their revisions, outcomes and assessments prefetched."""
    revisions = Revision.objects.visible().select_related("restoration")
    return visits.prefetch_related(
        _build_prefetch("revisions", revisions, "number"),
        _build_prefetch("outcomes", Outcome.objects.visible(), "number"),
        _build_prefetch("assessments", Assessment.objects.all(), "revision__number"),
    )


def prefetch_answers(visits: QuerySet[Visit]) -> QuerySet[Visit]:
    """Prefetch the part of `prefetch_history` that says which answers `visits` were assessed on."""
    assessments = Assessment.objects.only("visit", "revision")
    prefetches: list[Prefetch[Any]] = [
        Prefetch("revisions", Revision.objects.visible().order_by("number")),
        Prefetch("assessments", assessments.order_by("revision__number")),
    ]
    return visits.prefetch_related(*prefetches)


def prefetch_opinions(visits: QuerySet[Visit]) -> QuerySet[Visit]:
    """Return `prefetch_history(visits)` with the assessments' opinions prefetched too."""
    opinions = _build_prefetch("assessments__opinions", Opinion.objects.all(), "id")
    return prefetch_history(visits).prefetch_related(opinions)


def _build_prefetch(lookup: str, rows: QuerySet[Any], ordering: str) -> Prefetch[Any]:
    return Prefetch(lookup, rows.select_related("created_by").order_by(ordering))
