"""Applies the edits that a user made to a form after it was saved, but before its response came."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext

from assessments.clinic.services.visits import correct_visit
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.selectors import select_assessments
from diagnosis_site.accounts.models import User
from diagnosis_site.exceptions import ServiceError
from diseases.definition import Disease


def amend_assessment(
    *, user: User, disease: Disease, assessment_id: UUID, assessment_input: AssessmentInput
) -> Assessment:
    """Correct the visit of `assessment_id`, which `user` created, to `assessment_input`."""
    assessments = select_assessments(user).filter(created_by=user, disease=disease.key)
    amended = get_object_or_404(assessments.select_related("visit", "revision"), id=assessment_id)
    if amended.visit.patient_id and not assessment_input.patient:
        detail = gettext("This visit is already saved for a patient. Enter a record number.")
        raise ServiceError.for_field("patient", "required", detail)
    return correct_visit(
        user=user,
        visit_id=amended.visit_id,
        assessment_input=assessment_input,
        revises=amended.revision.number,
    )
