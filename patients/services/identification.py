"""Resolving record numbers to patients. A record number is text: `00123` is not `123`."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, QuerySet
from django.utils.translation import gettext

from diagnosis_site.accounts.models import Role, User
from diagnosis_site.audit.services import record_audit_entries
from diagnosis_site.clinics.access import get_current_clinic, has_multiple_clinics
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.bulk import insert_missing_rows
from diagnosis_site.exceptions import ConflictError
from diagnosis_site.ids import new_ids
from patients.demographics import Demographics
from patients.exceptions import PatientMismatchError
from patients.locks import lock_patients
from patients.models import Patient
from patients.selectors import load_demographics


def insert_patients(record_numbers: Iterable[str], origin: UUID | None = None) -> list[UUID]:
    """Insert a patient for each of `record_numbers` that is unused, and return the new ids.

    A number that is in use, even by a concurrent transaction, is skipped without a database error,
    which PostgreSQL would log with the row's values.
    """
    numbers, clinic = sorted(set(record_numbers)), get_current_clinic()
    return insert_missing_rows(
        Patient,
        {"id": new_ids(len(numbers)), "record_number": numbers},
        origin_id=origin,
        clinic_id=clinic.id,
        numbering_group=clinic.numbering_group,
    )


def require_current_numbering() -> None:
    """Raise `ConflictError` if the current clinic has changed groups since the scope was loaded.

    Call it inside a `patient_transaction`, whose lock prevents a further change.
    """
    if has_multiple_clinics() and not _select_unchanged_clinic().exists():
        raise _build_numbering_changed_error()


def _select_unchanged_clinic() -> QuerySet[Clinic]:
    clinic = get_current_clinic()
    return Clinic.objects.filter(id=clinic.id, numbering_clinic=clinic.numbering_clinic_id)


def _build_numbering_changed_error() -> ConflictError:
    return ConflictError(gettext("This clinic's numbering has just changed. Send this again."))


class ResolvedPatients(NamedTuple):
    ids_by_number: dict[str, UUID]
    existing_ids: set[UUID]  # those that this call did not create
    imported_ids: set[UUID]  # those whose visibility depends on an import


def resolve_record_numbers(*, user: User, record_numbers: Iterable[str]) -> ResolvedPatients:
    """Find or create, and lock, each number's patient, or the patient that it was merged into.

    Call it inside a `patient_transaction`.
    """
    numbers = set(filter(None, record_numbers))
    if not numbers:
        return ResolvedPatients({}, set(), set())
    created_ids = insert_patients(numbers)
    record_audit_entries(user, "patient.created", patients=created_ids)
    patients = Patient.objects.filter_current_numbering().filter(record_number__in=numbers)
    if has_multiple_clinics():
        patients = patients.filter(Exists(_select_unchanged_clinic()))  # saves a query
    rows = list(patients.values_list("record_number", "id", "merged_into", "origin"))
    if len(rows) < len(numbers):
        raise _build_numbering_changed_error()
    ids_by_number = {number: kept_id or patient_id for number, patient_id, kept_id, _ in rows}
    existing_ids = set(ids_by_number.values()).difference(created_ids)
    lock_patients(existing_ids)
    imported_ids = {patient_id for _, patient_id, _, origin in rows if origin}
    return ResolvedPatients(ids_by_number, existing_ids, imported_ids)


class IdentityClaim(NamedTuple):
    """A record number with the answers given for it. A blank number means no patient."""

    record_number: str
    answers: Mapping[str, Any]
    is_confirmed: bool


class IdentificationResult(NamedTuple):
    patient_ids: list[UUID | None]  # of the claims that were accepted, in order
    existing_ids: set[UUID]  # the patients who may already have a history
    mismatches: dict[int, PatientMismatchError]  # by the claim's index


def identify_patients(
    *, user: User, claims: Sequence[IdentityClaim], date: datetime.date | None
) -> IdentificationResult:
    """Find or create, and lock, the patient of each claim about a visit on `date`.

    An unconfirmed claim must agree with the stored patient and with the accepted claims before
    it. Call it inside a `patient_transaction`.
    """
    resolved = resolve_record_numbers(
        user=user, record_numbers=[claim.record_number for claim in claims]
    )
    demographics_by_id = load_demographics(resolved.existing_ids)
    identification = IdentificationResult([], resolved.existing_ids, {})
    confirmed_ids = []
    for index, claim in enumerate(claims):
        if patient_id := resolved.ids_by_number.get(claim.record_number):
            stated = Demographics.from_answers(claim.answers, date)
            stored = demographics_by_id.get(patient_id, stated)
            if stored.conflicts_with(stated):
                if not claim.is_confirmed:
                    readable = None if user.role == Role.INTEGRATION else stored
                    identification.mismatches[index] = PatientMismatchError(readable, stated)
                    continue
                confirmed_ids.append(patient_id)
            demographics_by_id[patient_id] = stored.fill_from(stated)
        identification.patient_ids.append(patient_id)
    if confirmed_ids:
        record_audit_entries(user, "patient.identity_confirmed", patients=confirmed_ids)
    # A patient with a direct entry stays visible if the import that created them is withdrawn.
    if seen_ids := resolved.imported_ids.intersection(identification.patient_ids):
        Patient.objects.filter(id__in=seen_ids).update(origin=None)
    return identification
