"""Erases or exports a patient's data in every store of the inventory."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import orjson
from django.shortcuts import get_object_or_404
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entries, record_audit_entry
from diagnosis_site.clinics.access import use_numbering_group
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.exceptions import ConflictError
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    find_all_matches,
    list_patient_data_stores,
)
from patients.locks import patient_transaction
from patients.models import Patient
from patients.selectors import get_data_subject
from patients.services.patients import PATIENT_MERGED_MESSAGE


@dataclass(frozen=True)
class ErasureSummary:
    """The number of objects of each kind that an erasure deleted."""

    duplicates: int
    destroyed_models: list[str]
    records: int = 0
    revisions: int = 0
    assessments: int = 0
    outcomes: int = 0
    open_imports: int = 0
    scored_files: int = 0
    upgrade_backups: int = 0


def erase_patient(*, user: User, patient_id: UUID) -> ErasureSummary:
    """Erase `patient_id` and their duplicates, even if they are hidden by a withdrawn import."""
    subject = get_data_subject(patient_id)
    if subject.patient_ids[0] != patient_id:
        raise ConflictError(PATIENT_MERGED_MESSAGE)
    with _use_group_of(patient_id):
        return _erase_subject(user, subject, find_all_matches(subject))


@patient_transaction(exclusive=True)
def _erase_subject(
    user: User, subject: DataSubject, matches: Mapping[str, Collection[Any]]
) -> ErasureSummary:
    # `matches` were found without the lock, and the admin confirmed these identifiers only.
    if get_data_subject(subject.patient_ids[0]) != subject:
        raise ConflictError(
            "This patient has just been merged or edited. Check them and try again."
        )
    erasure = Erasure(user, subject)
    for store in sorted(list_patient_data_stores(), key=lambda store: store.erase_order):
        if store.erase:
            store.erase(erasure, matches[store.name])
    record_audit_entries(user, "patient.erased", patients=subject.patient_ids)
    return ErasureSummary(len(subject.patient_ids) - 1, erasure.destroyed_models, **erasure.counts)


def export_patient(*, user: User, patient_id: UUID) -> bytes:
    """Return all data of `patient_id` and their duplicates as JSON, from one snapshot."""
    subject = get_data_subject(patient_id)
    record_audit_entry(user, "patient.exported", patient=subject.patient_ids[0])
    with _use_group_of(patient_id):
        return _export_subject(patient_id, find_all_matches(subject))


def _use_group_of(patient_id: UUID) -> AbstractContextManager[None]:
    """Confine the stores to the numbering group of `patient_id`, where their number is theirs."""
    return use_numbering_group(get_object_or_404(Patient.objects.all(), id=patient_id).clinic_id)


def _export_subject(patient_id: UUID, matches: Mapping[str, Collection[Any]]) -> bytes:
    with read_snapshot():
        subject = get_data_subject(patient_id)  # they may have been merged or erased since
        export: dict[str, Any] = {"exported_at": timezone.now(), "patient": subject.patient_ids[0]}
        for store in list_patient_data_stores():
            if store.export:
                export.update(store.export(subject, matches[store.name]))
    return orjson.dumps(export, default=str, option=orjson.OPT_INDENT_2)


def repeat_erasures(*, user: User, patient_ids: Collection[UUID]) -> int:
    """Erase those of `patient_ids` that a restored backup contains, and return their count."""
    patients = Patient.objects.filter(merged_into=None)
    restored_ids = [
        patient_id for patient_id in patient_ids if patients.filter(id=patient_id).exists()
    ]
    for patient_id in restored_ids:
        erase_patient(user=user, patient_id=patient_id)
    return len(restored_ids)
