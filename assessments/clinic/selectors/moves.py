"""Reconstructs the moves of visits between patients from the audit trail."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from uuid import UUID

from assessments.clinic.selectors.visits import select_visits
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.localization import translate_text
from diseases import get_disease
from patients.audit_scope import MOVED_AWAY_ACTION
from patients.models import Patient, Visit

CORRECTED_ACTION = "record.corrected"


@dataclass(frozen=True)
class VisitMove:
    """A move of `visit` from patient `source` to `target`. An erased patient is None."""

    visit: Visit
    moved_at: datetime.datetime
    moved_by: User
    had_patient: bool
    source: Patient | None
    target: Patient | None

    @property
    def disease_name(self) -> str:
        return translate_text(get_disease(self.visit.disease).name)


def list_visit_moves(user: User, visit_ids: Collection[UUID | None]) -> list[VisitMove]:
    """Return the moves of those of `visit_ids` that `user` may read, newest first."""
    visits = select_visits(user).in_bulk(list(visit_ids))
    entries = AuditEntry.objects.filter(subject__in=visits).select_related("user")
    # The action is compared in Python, so that the query uses the subject index.
    edits = [
        e
        for e in entries.order_by("subject", "id")
        if e.action in (MOVED_AWAY_ACTION, CORRECTED_ACTION)
    ]
    patients = Patient.objects.in_bulk({entry.patient for entry in edits if entry.patient})
    # A move writes `MOVED_AWAY` for the old patient, then `CORRECTED_ACTION` for the new one.
    pairs = [(old, new) for old, new in pairwise(edits) if old.action == MOVED_AWAY_ACTION]
    return [
        VisitMove(
            visit=visits[old.subject],
            moved_at=old.at,
            moved_by=old.user,
            had_patient=old.patient is not None,
            source=patients.get(old.patient),
            target=patients.get(new.patient),
        )
        for old, new in sorted(pairs, key=lambda pair: -pair[0].id)
    ]


def list_patient_moves(user: User, patient_ids: Collection[UUID]) -> list[VisitMove]:
    """Return the moves that took a visit from `patient_ids` to another patient, newest first."""
    entries = AuditEntry.objects.filter(patient__in=patient_ids).values_list("action", "subject")
    moves = list_visit_moves(
        user, {subject for action, subject in entries if action == MOVED_AWAY_ACTION}
    )
    return [move for move in moves if move.source and move.source.id in patient_ids]
