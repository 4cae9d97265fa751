"""Creates and corrects visits, and records their outcomes and clinicians' opinions."""

import datetime
from dataclasses import replace
from uuid import UUID

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext

from assessments.batches import ScoredBatch, note_counted_diagnoses, score_with_active_model
from assessments.clinic.selectors.moves import CORRECTED_ACTION
from assessments.clinic.selectors.previous_answers import find_correction_diagnoses
from assessments.clinic.selectors.visits import select_visits
from assessments.clinic.services.recalls import carry_over_recall
from assessments.clinic.services.screening_visits import apply_screening_context
from assessments.clinic.services.worklist import (
    close_assessments_up_to,
    close_visit_assessments,
    reopen_other_visits,
)
from assessments.inputs import AssessmentInput, describe_red_flag, validate_input
from assessments.models import Assessment, Opinion
from assessments.selectors import get_assessment, get_latest_history_id
from assessments.services import store_assessments
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ConflictError, ServiceError
from diagnosis_site.ids import new_ids
from diseases import get_disease
from diseases.definition import Disease
from patients.audit_scope import MOVED_AWAY_ACTION
from patients.locks import lock_patients, patient_transaction
from patients.models import Outcome, Patient, Revision, Visit
from patients.selectors import find_patient_by_number
from patients.services.identification import IdentityClaim, identify_patients
from patients.services.visits import (
    CreatedVisits,
    OutcomeInput,
    add_outcome,
    add_revision,
    create_visits,
    get_visit_for_update,
)
from patients.validators import find_date_errors


@patient_transaction()
def create_visit(
    *,
    user: User,
    disease: Disease,
    assessment_input: AssessmentInput,
    date: datetime.date | None,
    site: str,
) -> UUID:
    """Store a visit on a past `date` at `site` without assessing it, and return its id."""
    errors = [
        *assessment_input.errors,
        *find_date_errors("date", gettext("date of the visit"), date),
    ]
    answers, record_number = validate_input(disease, replace(assessment_input, errors=errors))
    [entered_answers] = answers.serialize_rows()
    patient_id = _identify_patient(
        user, IdentityClaim(record_number, entered_answers, assessment_input.confirm_patient), date
    )
    [visit_id], _ = create_visits(
        user=user,
        disease=disease.key,
        answers=[entered_answers],
        patients=[patient_id],
        dates=[date],
        sites=[site],
        after_id=_lock_history(patient_id),
    )
    record_audit_entry(user, "record.created", patient=patient_id, subject=visit_id)
    return visit_id


def correct_visit(
    *, user: User, visit_id: UUID, assessment_input: AssessmentInput, revises: int
) -> Assessment:
    """Add a revision to `visit_id` after revision number `revises`, and assess it.

    A record number in `assessment_input` moves the visit to that patient.
    """
    visit = get_object_or_404(select_visits(user).select_related("patient"), id=visit_id)
    with use_clinic(visit.clinic_id):  # whose policy applies, and whose numbering
        return _assess_correction(user, visit, assessment_input, revises)


def _assess_correction(
    user: User, visit: Visit, assessment_input: AssessmentInput, revises: int
) -> Assessment:
    disease = get_disease(visit.disease)
    answers, record_number = validate_input(disease, assessment_input)
    recorded_names = find_correction_diagnoses(visit, record_number, disease)
    changed_input = assessment_input.apply_history(disease, recorded_names)
    if changed_input is not assessment_input:
        answers, _ = validate_input(disease, changed_input)
    batch, [entered_answers] = score_with_active_model(disease, answers), answers.serialize_rows()
    batch = note_counted_diagnoses(batch, [changed_input])
    batch = apply_screening_context(visit, entered_answers, batch)
    claim = IdentityClaim(record_number, entered_answers, assessment_input.confirm_patient)
    try:
        return store_correction(user, visit.id, claim, batch, revises)
    except ConflictError as error:
        error.extra = describe_red_flag(disease, answers, 0)
        raise


@patient_transaction()
def store_correction(
    user: User, visit_id: UUID, claim: IdentityClaim, batch: ScoredBatch, revises: int
) -> Assessment:
    """Store the answers of `claim` and the result in `batch` after revision number `revises`."""
    visit = get_visit_for_update(visit_id)
    named_patient = find_patient_by_number(claim.record_number)
    is_move = bool(claim.record_number) and not (
        named_patient and named_patient.id == visit.patient_id
    )
    current = Revision.objects.current().get(visit=visit)
    is_unchanged = not is_move and current.answers == claim.answers
    if is_unchanged and (assessment := current.assessments.order_by("id").last()):
        return assessment  # a repeated submission, or no change
    revision = add_revision(user, visit, claim.answers, revises=revises)
    patient_id = _identify_patient(user, claim, visit.date) if is_move else visit.patient_id
    latest_id = _lock_history(patient_id, visit.id)
    if is_move:
        record_audit_entry(user, MOVED_AWAY_ACTION, patient=visit.patient_id, subject=visit.id)
    reopen_other_visits(visit)
    # Detach the visit and patient from their import, so that withdrawing it does not hide them.
    Visit.objects.filter(id=visit.id).update(patient=patient_id, origin=None)
    Patient.objects.filter(visits=visit).exclude(origin=None).update(origin=None)
    record_audit_entry(user, CORRECTED_ACTION, patient=patient_id, subject=visit.id)
    close_visit_assessments(visit)
    stored_ids = CreatedVisits([visit.id], [revision.id])
    [stored] = store_assessments(user, batch, stored_ids, [patient_id], after_id=latest_id)
    assessment = Assessment.objects.get(id=stored.id)
    carry_over_recall(visit, assessment)
    return assessment


@patient_transaction()
def record_outcome(
    *,
    user: User,
    visit_id: UUID,
    finding: OutcomeInput,
    revises: int | None = None,
    is_confirmed: bool = False,
) -> Outcome:
    """Append `finding` to the outcomes of `visit_id`, and close the assessments that it resolves.

    `revises` is the number of the outcome that the user read. `is_confirmed` accepts a finding
    that would otherwise be rejected as implausible.
    """
    visit = get_visit_for_update(visit_id)
    latest_id = _lock_history(visit.patient_id, visit.id)
    with use_clinic(visit.clinic_id):  # whose time zone decides which dates are in the future
        outcome = add_outcome(
            user, visit, finding, revises=revises, is_confirmed=is_confirmed, after_id=latest_id
        )
    close_assessments_up_to(visit)
    record_audit_entry(user, "outcome.recorded", patient=visit.patient_id, subject=visit.id)
    return outcome


@patient_transaction()
def create_opinion(*, user: User, assessment_id: UUID, agrees: bool, reason: str) -> Opinion:
    """Store whether `user` agrees with `assessment_id`. A disagreement requires a `reason`."""
    assessment = get_assessment(user=user, assessment_id=assessment_id)
    if not (agrees or reason):
        raise ServiceError.for_field("reason", "required", gettext("Say why you disagree."))
    visit = get_visit_for_update(assessment.visit_id)
    latest_id = assessment.opinions.order_by("id").values_list("id", flat=True).last()
    [opinion_id] = new_ids(1, after_id=latest_id)
    record_audit_entry(user, "opinion.given", patient=visit.patient_id, subject=assessment.id)
    return assessment.opinions.create(id=opinion_id, agrees=agrees, reason=reason, created_by=user)


def _identify_patient(user: User, claim: IdentityClaim, date: datetime.date | None) -> UUID | None:
    """Return the id of the patient that `claim` names. Raises an error on a mismatch."""
    identification = identify_patients(user=user, claims=[claim], date=date)
    if identification.mismatches:
        raise identification.mismatches[0]
    return identification.patient_ids[0]


def _lock_history(patient_id: UUID | None, visit_id: UUID | None = None) -> UUID | None:
    """Lock the patient, and return the latest id in their history and in that of `visit_id`."""
    patient_ids = [patient_id] if patient_id else []
    lock_patients(patient_ids)
    return get_latest_history_id(patient_ids, visit_id)
