"""Queries for the current clinic's queue."""

import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from assessments.clinic.selectors.patients import audit_listed_patients
from assessments.screening.models import QueueEntry, QueueStatus
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.clinics.access import get_current_clinic, has_multiple_clinics

REMOVAL_DISPLAY_PERIOD = datetime.timedelta(hours=24)


class QueueCounts(NamedTuple):
    total: int
    urgent: int


def select_entries() -> QuerySet[QueueEntry]:
    """Select the current clinic's entries. Clinics that share patients keep separate queues."""
    return QueueEntry.objects.filter_selected_clinics()


def _select_related_entries() -> QuerySet[QueueEntry]:
    users = ("doctor", "opened_by", "created_by", "closed_by")
    return select_entries().select_related("patient__merged_into", *users)


def get_entry(entry_id: UUID) -> QueueEntry:
    return get_object_or_404(_select_related_entries(), id=entry_id)


def is_own_waiting_entry(user: User, entry_id: UUID) -> bool:
    entries = select_entries().filter(created_by=user, status=QueueStatus.WAITING)
    return entries.filter(id=entry_id).exists()


def list_entries(user: User) -> tuple[list[QueueEntry], list[QueueEntry]]:
    """Return the waiting entries, urgent then oldest first, and those removed recently.

    Their patients are audited as listed for `user`.
    """
    entries, cutoff = _select_related_entries(), timezone.now() - REMOVAL_DISPLAY_PERIOD
    waiting = list(entries.filter(status=QueueStatus.WAITING).order_by("-is_urgent", "created_at"))
    removed = list(
        entries.filter(status=QueueStatus.REMOVED, closed_at__gte=cutoff).order_by("-closed_at")
    )
    audit_listed_patients(user, [entry.patient_id for entry in (*waiting, *removed)])
    return waiting, removed


def count_waiting_entries(user: User) -> QueueCounts:
    """Count the waiting entries. For a doctor, another doctor's entries count only if urgent."""
    entries = select_entries().filter(status=QueueStatus.WAITING)
    if user.role == Role.DOCTOR:
        entries = entries.filter(Q(doctor=None) | Q(doctor=user) | Q(is_urgent=True))
    counts = entries.aggregate(total=Count("id"), urgent=Count("id", filter=Q(is_urgent=True)))
    return QueueCounts(**counts)


def list_doctors() -> list[User]:
    """Return the active doctors and admins of the current clinic, by name."""
    users = User.objects.filter(
        role__in=(Role.DOCTOR, Role.ADMIN), is_active=True, is_service=False
    )
    if has_multiple_clinics():
        users = users.filter(clinics=get_current_clinic())
    return list(users.order_by("name"))
