"""Adds a nurse's screening to the queue, and completes or removes it.

A queue entry is locked before any visit or patient.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext

from assessments.history import load_recorded_diagnoses
from assessments.inputs import AssessmentInput, validate_input, validate_inputs
from assessments.scoring import find_red_flags
from assessments.screening.exceptions import ClosedEntryError, StaleEntryError
from assessments.screening.models import QueueEntry, QueueStatus
from assessments.screening.scoring import score_screening
from assessments.screening.selectors.queue import list_doctors, select_entries
from assessments.screening.services.screenings import (
    add_phone_errors,
    attach_red_flag,
    store_screening,
    update_phone,
)
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.db.locks import acquire_advisory_lock
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diseases.screening.questionnaire import get_questionnaire
from patients.locks import patient_transaction, run_patient_transaction
from patients.services.identification import IdentityClaim, identify_patients


@dataclass(frozen=True)
class HandOver:
    """A nurse's input. `form_data` is the text from which `assessment_input` was parsed."""

    assessment_input: AssessmentInput
    form_data: Mapping[str, str]
    phone: str = ""
    doctor_id: str = ""  # blank for any doctor


def enqueue_screening(
    *, user: User, hand_over: HandOver, entry_id: UUID | None = None, submission: str | None = None
) -> QueueEntry:
    """Add `hand_over` to the current clinic's queue, or replace the answers of `entry_id`.

    With a red flag, it is accepted despite any validation error. `submission` is an idempotency
    key.
    """
    definition = get_questionnaire().definition
    assessment_input = add_phone_errors(hand_over.assessment_input, hand_over.phone)
    answers, [record_number], errors_by_row = validate_inputs(definition, [assessment_input])
    errors = errors_by_row[0].errors if errors_by_row else []
    doctor = next((d for d in list_doctors() if str(d.id) == hand_over.doctor_id), None)
    if hand_over.doctor_id and not doctor:
        errors.append(ErrorDetail("doctor", "invalid_choice", gettext("Choose another doctor.")))
    if not assessment_input.patient:
        detail = gettext("Enter the record number, so that the doctor can call the patient.")
        errors.append(ErrorDetail("patient", "required", detail))
    is_urgent = bool(find_red_flags(definition, answers))
    if errors and not is_urgent:
        raise ServiceError(gettext("Some answers are not valid."), errors)
    [entered_answers] = answers.serialize_rows()
    claim = IdentityClaim(record_number, entered_answers, assessment_input.confirm_patient)

    def store_entry() -> QueueEntry:
        if entry_id:
            entry = _lock_waiting_entry(entry_id)
            entry.version += 1
        else:
            acquire_advisory_lock(f"submission {submission}")
            if submission and (existing := QueueEntry.objects.filter(submission=submission)):
                return existing[0]
            entry = QueueEntry(submission=submission, created_by=user)
        entry.form_data = dict(hand_over.form_data)
        entry.patient_id, is_identified = _identify_patient(
            user, claim, assessment_input, is_urgent=is_urgent
        )
        if claim.is_confirmed:
            entry.form_data["confirm_patient"] = claim.record_number
        if is_identified:
            with suppress(ServiceError):  # an urgent entry's invalid number stays in `form_data`
                update_phone(user, entry.patient_id, hand_over.phone)
        entry.is_urgent, entry.doctor = is_urgent, doctor
        entry.save()
        action = "queue.updated" if entry_id else "queue.added"
        record_audit_entry(user, action, patient=entry.patient_id, subject=entry.id)
        return entry

    return run_patient_transaction(store_entry)


def _identify_patient(
    user: User, claim: IdentityClaim, assessment_input: AssessmentInput, *, is_urgent: bool
) -> tuple[UUID | None, bool]:
    """Return the patient of `claim`, and whether it matches.

    Unless `is_urgent`, raises an error for a mismatch, or if `assessment_input` omits a diagnosis.
    """
    identification = identify_patients(user=user, claims=[claim], date=timezone.localdate())
    if not identification.mismatches:
        if not is_urgent:
            definition = get_questionnaire().definition
            recorded = load_recorded_diagnoses(user, identification.existing_ids)
            for recorded_names in recorded.values():
                validate_input(
                    definition, assessment_input.apply_history(definition, recorded_names)
                )
        return identification.patient_ids[0], True
    if not is_urgent:
        raise identification.mismatches[0]
    [patient_id] = identification.existing_ids
    return patient_id, False


def open_entry(*, user: User, entry: QueueEntry, is_doctor: bool) -> None:
    """Audit that `user` viewed `entry`. If `is_doctor`, show the others that they opened it."""
    if is_doctor:
        QueueEntry.objects.filter(id=entry.id).update(opened_by=user)
    record_audit_entry(user, "queue.viewed", patient=entry.patient_id, subject=entry.id)


def complete_entry(
    *, user: User, entry_id: UUID, version: int, assessment_input: AssessmentInput, phone: str = ""
) -> UUID:
    """Store `assessment_input` as the screening of `entry_id`, and return the screening's id.

    Raises `ClosedEntryError` unless the entry is waiting, and `StaleEntryError` unless `version`
    is its current one.
    """
    scored = score_screening(add_phone_errors(assessment_input, phone))

    def store_completion() -> UUID:
        entry = _lock_waiting_entry(entry_id)
        if entry.version != version:
            raise StaleEntryError
        stored = store_screening(user, scored, assessment_input, phone, None)
        entry.screening_id, entry.patient_id = stored.id, stored.patient_id
        _close_entry(user, entry, QueueStatus.COMPLETED)
        return stored.id

    with attach_red_flag(scored):
        return run_patient_transaction(store_completion)


@patient_transaction()
def remove_entry(*, user: User, entry_id: UUID, reason: str) -> None:
    """Remove the waiting entry `entry_id` from the queue, for `reason`."""
    if not reason:
        raise ServiceError.for_field("reason", "required", gettext("Say why."))
    entry = _lock_waiting_entry(entry_id)
    entry.removal_reason = reason
    _close_entry(user, entry, QueueStatus.REMOVED)


def _lock_waiting_entry(entry_id: UUID) -> QueueEntry:
    entry = get_object_or_404(select_entries().select_for_update(no_key=True), id=entry_id)
    if entry.status != QueueStatus.WAITING:
        raise ClosedEntryError(entry)
    return entry


def _close_entry(user: User, entry: QueueEntry, status: QueueStatus) -> None:
    # These identifiers may not be those of `entry.patient`, so that no erasure would find them.
    for name in ("patient", "confirm_patient", "phone"):
        entry.form_data.pop(name, None)
    entry.status, entry.closed_by, entry.closed_at = status, user, timezone.now()
    entry.save()
    record_audit_entry(user, f"queue.{status}", patient=entry.patient_id, subject=entry.id)
