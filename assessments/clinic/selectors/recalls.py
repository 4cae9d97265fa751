"""Queries for one row of the recall list, its notes, and the users who may own it."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from assessments.clinic.selectors.worklist import select_recallable_assessments
from assessments.models import Assessment, RecallNote
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import has_multiple_clinics


def get_recall(*, user: User, assessment_id: UUID) -> Assessment:
    """Return the assessment `assessment_id`. Raises `Http404` unless it is a patient's."""
    assessments = select_recallable_assessments(user).filter_selected_clinics()
    assessments = assessments.filter(visit__patient__isnull=False)
    return get_object_or_404(
        assessments.select_related("visit__patient", "owner"), id=assessment_id
    )


def view_recall(*, user: User, assessment_id: UUID) -> Assessment:
    """Return the assessment `assessment_id`, and audit that `user` viewed its recall."""
    assessment = get_recall(user=user, assessment_id=assessment_id)
    record_audit_entry(
        user, "recall.viewed", patient=assessment.visit.patient_id, subject=assessment.id
    )
    return assessment


def select_notes(visit_ids: Collection[UUID]) -> QuerySet[RecallNote]:
    """Select the recall notes of `visit_ids`, oldest first."""
    notes = RecallNote.objects.filter(visit__in=visit_ids)
    return notes.select_related("created_by", "owner").order_by("id")


def get_latest_notes(assessments: Collection[Assessment]) -> dict[UUID, RecallNote]:
    """Return the latest note with text of each visit of `assessments`, by visit id."""
    notes = select_notes([assessment.visit_id for assessment in assessments]).exclude(text="")
    return {note.visit_id: note for note in notes}


def select_owners(clinic_id: int) -> QuerySet[User]:
    """Select the active users who can open the recall list of `clinic_id`."""
    users = User.objects.exclude_service_accounts().filter(
        is_active=True, role__in=(Role.DOCTOR, Role.NURSE, Role.ADMIN)
    )
    if has_multiple_clinics():
        users = users.filter(Q(role=Role.ADMIN) | Q(clinics=clinic_id)).distinct()
    return users.order_by("name", "username")
