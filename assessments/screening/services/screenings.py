"""Stores a screening as one ordinary visit and assessment per disease, in one transaction."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext

from assessments.clinic.services.visits import store_correction
from assessments.history import load_recorded_diagnoses
from assessments.inputs import AssessmentInput, describe_red_flag
from assessments.scoring.types import StoredResult
from assessments.screening.models import Screening, ScreeningVisit
from assessments.screening.scoring import ScoredScreening, score_screening
from assessments.screening.selectors.screenings import find_earlier_diagnoses, get_screening_state
from assessments.selectors import get_latest_history_id
from assessments.services import store_assessments
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.db.locks import acquire_advisory_lock
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diseases.screening.questionnaire import get_questionnaire
from patients.exceptions import StaleRevisionError
from patients.locks import lock_visits, patient_transaction
from patients.models import Patient
from patients.services.identification import IdentityClaim, identify_patients
from patients.services.patients import edit_patient
from patients.services.visits import create_visits
from patients.validators import clean_patient_details


class StoredScreening(NamedTuple):
    id: UUID
    patient_id: UUID | None
    results: list[StoredResult]


def create_screening(
    *,
    user: User,
    assessment_input: AssessmentInput,
    disease_keys: Collection[str] | None = None,
    phone: str = "",
    submission: str | None = None,
) -> StoredScreening:
    """Score and store `assessment_input` for `disease_keys`, or for every disease.

    A blank `phone` keeps the patient's. `submission` is an idempotency key.
    """
    scored = score_screening(add_phone_errors(assessment_input, phone), disease_keys)
    with attach_red_flag(scored):
        return store_screening(user, scored, assessment_input, phone, submission)


@patient_transaction()
def store_screening(
    user: User,
    scored: ScoredScreening,
    assessment_input: AssessmentInput,
    phone: str,
    submission: str | None,
) -> StoredScreening:
    """Insert `scored`, the scores of `assessment_input`, unless `submission` is stored."""
    if submission:
        acquire_advisory_lock(f"submission {submission}")
        if existing := Screening.objects.filter(submission=submission).first():
            state = get_screening_state(user=user, screening_id=existing.id)
            results = [part.assessment.serialize_result() for part in state.parts]
            return StoredScreening(
                existing.id, state.patient.id if state.patient else None, results
            )
    [answers] = scored.answers.serialize_rows()
    claim = IdentityClaim(scored.record_number, answers, assessment_input.confirm_patient)
    patient_ids, existing_ids, mismatches = identify_patients(
        user=user, claims=[claim], date=timezone.localdate()
    )
    if mismatches:
        raise mismatches[0]
    [patient_id] = patient_ids
    if patient_id:
        recorded_names = load_recorded_diagnoses(user, existing_ids)[patient_id]
        scored = _apply_history(scored, assessment_input, recorded_names)
        [answers] = scored.answers.serialize_rows()
    screening = Screening.objects.create(answers=answers, submission=submission, created_by=user)
    results = _store_visits(
        user, screening, scored, scored.diseases, patient_id, get_latest_history_id(existing_ids)
    )
    update_phone(user, patient_id, phone)
    record_audit_entry(user, "screening.created", patient=patient_id, subject=screening.id)
    return StoredScreening(screening.id, patient_id, results)


def _apply_history(
    scored: ScoredScreening, assessment_input: AssessmentInput, recorded_names: Collection[str]
) -> ScoredScreening:
    """Return `scored`, or new scores if the diagnoses in `recorded_names` change its input."""
    changed_input = assessment_input.apply_history(get_questionnaire().definition, recorded_names)
    if changed_input is assessment_input:
        return scored
    return score_screening(changed_input, scored.diseases, scored)


def revise_screening(
    *,
    user: User,
    screening_id: UUID,
    assessment_input: AssessmentInput,
    version: int | None,
    phone: str = "",
) -> None:
    """Replace the answers of `screening_id`, and correct each visit whose answers change.

    Raises `StaleRevisionError` unless `version` is None or the state's current version. A record
    number in `assessment_input` moves every visit to that patient.
    """
    state = get_screening_state(user=user, screening_id=screening_id)
    with use_clinic(state.screening.clinic_id):
        keys = [part.disease_key for part in state.parts]
        scored = score_screening(add_phone_errors(assessment_input, phone), keys)
        recorded_names = find_earlier_diagnoses(state, scored.record_number)
        scored = _apply_history(scored, assessment_input, recorded_names)
        visit_ids = [part.history.visit.id for part in state.parts]
        with attach_red_flag(scored):
            _store_revision(user, screening_id, visit_ids, scored, assessment_input, version, phone)


@patient_transaction()
def _store_revision(
    user: User,
    screening_id: UUID,
    visit_ids: Collection[UUID],
    scored: ScoredScreening,
    assessment_input: AssessmentInput,
    version: int | None,
    phone: str,
) -> None:
    lock_visits(visit_ids)
    state = get_screening_state(user=user, screening_id=screening_id)
    if version not in (None, state.version) or len(state.parts) != len(visit_ids):
        raise StaleRevisionError(
            gettext(
                "Someone else changed this screening while you were editing. Yours were not "
                "saved. Open the screening again to see its current answers."
            )
        )
    if len(state.patients) > 1 and not scored.record_number:
        detail = gettext("Enter the record number of the patient whom these answers describe.")
        raise ServiceError.for_field("patient", "required", detail)
    new_diseases = dict(scored.diseases)
    for part in state.parts:
        visit = part.history.visit
        disease = new_diseases.pop(visit.disease)
        claim = IdentityClaim(
            scored.record_number, disease.answers, assessment_input.confirm_patient
        )
        assessment = store_correction(
            user, visit.id, claim, disease.batch, part.history.revision.number
        )
        ScreeningVisit.objects.filter(visit=visit).update(
            revision_number=assessment.revision.number
        )
    patient_id = assessment.visit.patient_id
    latest_id = get_latest_history_id([patient_id] if patient_id else [], assessment.visit_id)
    _store_visits(user, state.screening, scored, new_diseases, patient_id, latest_id)
    [state.screening.answers] = scored.answers.serialize_rows()
    state.screening.save(update_fields=["answers"])
    update_phone(user, patient_id, phone)
    record_audit_entry(user, "screening.corrected", patient=patient_id, subject=screening_id)


def _store_visits(
    user: User,
    screening: Screening,
    scored: ScoredScreening,
    disease_keys: Collection[str],
    patient_id: UUID | None,
    after_id: UUID | None,
) -> list[StoredResult]:
    """Insert a visit of `screening` and its assessment for each of `disease_keys`."""
    results, links = [], []
    for key in disease_keys:
        disease = scored.diseases[key]
        stored_ids = create_visits(
            user=user,
            disease=key,
            answers=[disease.answers],
            patients=[patient_id],
            dates=[timezone.localdate(screening.created_at)],
            after_id=after_id,
        )
        [assessment] = store_assessments(
            user, disease.batch, stored_ids, [patient_id], after_id=stored_ids.visits[0]
        )
        after_id = assessment.id
        links.append(ScreeningVisit(visit_id=stored_ids.visits[0], screening=screening))
        results.append(assessment.deserialize())
    ScreeningVisit.objects.bulk_create(links)
    return results


def add_phone_errors(assessment_input: AssessmentInput, phone: str) -> AssessmentInput:
    """Return `assessment_input` with the validation errors of `phone` among its errors."""
    errors = list(assessment_input.errors)
    if phone and not assessment_input.patient:
        detail = gettext("A phone number needs a record number.")
        errors.append(ErrorDetail("phone", "required", detail))
    try:
        clean_patient_details({"phone": phone})
    except ServiceError as error:
        errors += error.errors
    return replace(assessment_input, errors=errors)


def update_phone(user: User, patient_id: UUID | None, phone: str) -> None:
    """Set the phone number of `patient_id` to `phone`, unless that is blank or unchanged."""
    if patient_id and phone and not Patient.objects.filter(id=patient_id, phone=phone).exists():
        edit_patient(user=user, patient_id=patient_id, changes={"phone": phone})


@contextmanager
def attach_red_flag(scored: ScoredScreening) -> Iterator[None]:
    """Add the red flag of `scored`, if any, to a service error raised in the block."""
    try:
        yield
    except ServiceError as error:
        error.extra = describe_red_flag(get_questionnaire().definition, scored.answers, 0)
        raise
