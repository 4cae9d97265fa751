"""Creating, editing and merging patients."""

import datetime
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext, gettext_noop

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.exceptions import ConflictError, ServiceError
from patients.exceptions import StaleVersionError
from patients.locks import patient_transaction, run_patient_transaction
from patients.models import Patient, Visit
from patients.services.identification import insert_patients, require_current_numbering
from patients.validators import (
    clean_patient_details,
)

PATIENT_MERGED_MESSAGE = gettext_noop(
    "This patient has been merged into another. Open that one instead."
)
NUMBER_TAKEN_MESSAGE = gettext_noop(
    "Another patient has this record number. If they are the same person, merge them."
)


@patient_transaction()
def add_patient(
    *,
    user: User,
    record_number: str,
    name: str = "",
    birth_date: datetime.date | None = None,
    phone: str = "",
) -> Patient:
    """Create a patient. Raises `ConflictError` if a visible patient has `record_number`."""
    details = clean_patient_details(
        {"record_number": record_number, "name": name, "birth_date": birth_date, "phone": phone}
    )
    require_current_numbering()
    is_new = bool(insert_patients([details["record_number"]]))
    matching_patients = Patient.objects.filter_current_numbering().filter(
        record_number=details["record_number"]
    )
    patient = matching_patients.select_for_update(no_key=True).get()
    # A number that only an uncommitted or withdrawn import has used is still available.
    if not is_new and matching_patients.visible().exists():
        raise ConflictError.for_field("record_number", "taken", gettext(NUMBER_TAKEN_MESSAGE))
    _save_details(patient, details)
    record_audit_entry(user, "patient.created", patient=patient.id)
    return patient


def edit_patient(
    *, user: User, patient_id: UUID, changes: Mapping[str, Any], version: int | None = None
) -> Patient:
    """Apply `changes` to the details of patient `patient_id`.

    Raises `StaleVersionError` if `version` is given and is not the current one.
    """
    details = clean_patient_details(changes)

    def save_changes() -> Patient:
        patient = get_patient_for_update(patient_id)
        if version not in (None, patient.version):
            raise StaleVersionError(
                gettext("Someone else changed this patient's details while you were editing.")
            )
        number = details.get("record_number", patient.record_number)
        holders = Patient.objects.filter(
            record_number=number, numbering_group=patient.numbering_group
        )
        if holders.exclude(id=patient.id).exists():
            raise ConflictError.for_field("record_number", "taken", gettext(NUMBER_TAKEN_MESSAGE))
        patient.version += 1
        _save_details(patient, details)
        record_audit_entry(user, "patient.edited", patient=patient.id)
        return patient

    return run_patient_transaction(save_changes, exclusive="record_number" in details)


def get_patient_for_update(patient_id: UUID) -> Patient:
    """Lock and return a visible patient. Raises `ConflictError` for a merged duplicate."""
    patients = Patient.objects.visible().select_for_update(no_key=True)
    patient = get_object_or_404(patients, id=patient_id)
    if patient.merged_into_id:
        raise ConflictError(gettext(PATIENT_MERGED_MESSAGE))
    return patient


def _save_details(patient: Patient, details: Mapping[str, Any]) -> None:
    for name, value in details.items():
        setattr(patient, name, value)
    patient.origin = None  # edited details survive a withdrawal of the originating import
    patient.save()


@patient_transaction(exclusive=True)
def merge_patients(*, user: User, keep_id: UUID, duplicate_id: UUID) -> Patient:
    """Move the visits of `duplicate_id` to `keep_id`, and return the kept patient.

    The duplicate's record number remains as an alias of the kept patient.
    """
    if keep_id == duplicate_id:
        raise ServiceError.for_field(
            "duplicate", "same_patient", gettext("That is this same patient. Name another.")
        )
    kept_patient, duplicate = get_patient_for_update(keep_id), get_patient_for_update(duplicate_id)
    if kept_patient.numbering_group != duplicate.numbering_group:
        detail = gettext("These patients belong to clinics that do not share record numbers.")
        raise ConflictError.for_field("duplicate", "other_clinic", detail)
    kept_patient.name = kept_patient.name or duplicate.name
    kept_patient.birth_date = kept_patient.birth_date or duplicate.birth_date
    kept_patient.phone = kept_patient.phone or duplicate.phone
    kept_patient.origin = None
    kept_patient.version += 1
    kept_patient.save()
    duplicates = Patient.objects.filter(Q(id=duplicate_id) | Q(merged_into=duplicate_id))
    Visit.objects.filter(patient__in=duplicates).update(patient=kept_patient)
    duplicates.update(merged_into=kept_patient, origin=None)
    record_audit_entry(user, "patient.merged", patient=keep_id, subject=duplicate_id)
    record_audit_entry(user, "patient.merged_away", patient=duplicate_id, subject=keep_id)
    return kept_patient
