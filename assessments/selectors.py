"""Queries for stored assessments. The `view_*` functions also audit the access."""

from collections.abc import Collection
from itertools import chain
from uuid import UUID

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from assessments.models import Assessment
from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.services import record_audit_entry
from models_registry.models import ModelVersion
from patients.models import Visit


def select_assessments(user: User) -> QuerySet[Assessment]:
    """Select the assessments that `user` may read. An integration may read only its own."""
    assessments = Assessment.objects.all()
    return assessments if user.has_role(Role.DOCTOR) else assessments.filter(created_by=user)


def get_assessment(*, user: User, assessment_id: UUID) -> Assessment:
    """Return the assessment `assessment_id`. Raises `Http404` unless `user` may read it."""
    related_fields = ("visit__patient", "revision", "created_by")
    assessments = select_assessments(user).select_related(*related_fields)
    return get_object_or_404(assessments, id=assessment_id)


def view_assessment(*, user: User, assessment_id: UUID) -> Assessment:
    """Return the assessment `assessment_id`, and audit that `user` viewed it."""
    assessment = get_assessment(user=user, assessment_id=assessment_id)
    record_audit_entry(
        user, "assessment.viewed", patient=assessment.visit.patient_id, subject=assessment.id
    )
    return assessment


def get_assessment_model_version(assessment: Assessment) -> ModelVersion | None:
    """Return the version that was active for `assessment`, without loading the model's content."""
    versions = ModelVersion.objects.only("number", "sha256")
    version_id = assessment.model_version_id
    return versions.filter(id=version_id).first() if version_id else None


def get_latest_history_id(
    patient_ids: Collection[UUID], visit_id: UUID | None = None
) -> UUID | None:
    """Return the greatest id among the visits, assessments and outcomes of `patient_ids`.

    `visit_id` adds one visit, which may have no patient. Call it with the patients locked, and
    generate new ids after the result, so that history stays in write order despite clock skew.
    """
    if not (patient_ids or visit_id):
        return None
    visits = Visit.objects.filter(Q(patient__in=patient_ids) | Q(id__in=[visit_id]))
    rows = visits.values_list("id", "assessments__id", "outcomes__id")
    return max(filter(None, chain.from_iterable(rows)), default=None)
