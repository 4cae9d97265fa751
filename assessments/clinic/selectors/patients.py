"""Queries for patients. Every patient who is displayed to a user gets an audit entry."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Max, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from assessments.clinic.selectors.visits import select_visits
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.services import record_audit_entries, record_audit_entry
from patients.models import Patient, PatientQuerySet
from patients.selectors import find_hidden_ids, select_patients

LISTED_ACTION = "patient.listed"
VIEW_ACTIONS = ("patient.viewed", "patient.created", "assessment.viewed", "record.viewed")
LIST_AUDIT_INTERVAL = datetime.timedelta(minutes=10)
MAX_AUDIT_ENTRIES_SEARCHED = 2000
MAX_RECENT_VIEWS = 200


@dataclass(frozen=True)
class PatientSummary:
    """A row of a patient table. A hidden patient is in uncommitted or withdrawn imports only."""

    patient: Patient
    is_hidden: bool
    visit_count: int
    last_visit_date: datetime.date | None


def select_readable_patients(user: User, *, include_hidden: bool = False) -> PatientQuerySet:
    """Select the patients whom `user` may read. `include_hidden` applies to admins only."""
    patients = select_patients(include_hidden=include_hidden and user.is_admin)
    return patients if user.has_role(Role.DOCTOR, Role.NURSE) else patients.none()


def select_unmerged_patients(user: User) -> QuerySet[Patient]:
    """Select the patients whom `user` may read, without merged duplicates, for a list."""
    return (
        select_readable_patients(user)
        .use_group_index()
        .select_related(None)
        .filter(merged_into=None)
    )


def get_patient(*, user: User, patient_id: UUID, include_hidden: bool = False) -> Patient:
    """Return the patient `patient_id`, or the patient into whom it was merged."""
    patients = select_readable_patients(user, include_hidden=include_hidden)
    patient = get_object_or_404(patients, id=patient_id)
    return patient.merged_into or patient


def view_patient(*, user: User, patient_id: UUID) -> Patient:
    """Return the patient `patient_id`, and audit that `user` viewed them.

    An admin can also view a hidden patient, in order to export or erase them.
    """
    patient = get_patient(user=user, patient_id=patient_id, include_hidden=True)
    record_audit_entry(user, "patient.viewed", patient=patient.id)
    return patient


def summarize_patients(user: User, patients: Sequence[Patient]) -> list[PatientSummary]:
    """Return a summary of each of `patients`, and audit that they were listed for `user`."""
    audit_listed_patients(user, [patient.id for patient in patients])
    visits = select_visits(user).filter(patient__in=patients).values("patient")
    totals = {
        row["patient"]: (row["count"], row["last_date"])
        for row in visits.annotate(count=Count("id"), last_date=Max("date"))
    }
    hidden_ids = find_hidden_ids(patients)
    return [
        PatientSummary(patient, patient.id in hidden_ids, *totals.get(patient.id, (0, None)))
        for patient in patients
    ]


def audit_listed_patients(
    user: User, patient_ids: Iterable[UUID | None], action: str = LISTED_ACTION
) -> None:
    """Audit `action` for each of `patient_ids`, at most once per `LIST_AUDIT_INTERVAL`.

    Search runs on each keystroke, and would otherwise write an entry each time.
    """
    unaudited_ids = set(filter(None, patient_ids))
    # `user` and `action` are compared in Python, so that the query uses the patient index.
    cutoff = timezone.now() - LIST_AUDIT_INTERVAL
    recent_entries = AuditEntry.objects.filter(patient__in=unaudited_ids, at__gte=cutoff)
    unaudited_ids -= {
        row.patient
        for row in recent_entries.values_list("patient", "user", "action", named=True)
        if (row.user, row.action) == (user.id, action)
    }
    if unaudited_ids:
        record_audit_entries(user, action, patients=sorted(unaudited_ids))


def list_recent_patients(user: User, limit: int) -> list[Patient]:
    """Return the last `limit` patients whom `user` opened, according to the audit trail."""
    user_entries = AuditEntry.objects.filter(user=user).order_by("-at", "-id")
    view_entries = AuditEntry.objects.filter(
        id__in=user_entries.values("id")[:MAX_AUDIT_ENTRIES_SEARCHED],
        action__in=VIEW_ACTIONS,
        patient__isnull=False,
    )
    patient_ids = view_entries.order_by("-id").values_list("patient", flat=True)[:MAX_RECENT_VIEWS]
    patients_by_id = select_readable_patients(user).in_bulk(list(dict.fromkeys(patient_ids)))
    patients = filter(None, map(patients_by_id.get, patient_ids))
    return list(dict.fromkeys(patient.merged_into or patient for patient in patients))[:limit]
