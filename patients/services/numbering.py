"""Joining and leaving a group of clinics that share record numbers, and so patients."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q
from django.utils.text import get_text_list

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import use_whole_site
from diagnosis_site.clinics.access.ownership import list_scoped_models
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ConflictError, ServiceError
from patients.locks import patient_transaction
from patients.models import Outcome, Patient, Revision
from patients.models.imports import OPEN_STATUSES, Import, MatchedRow

FIELD_NAME = "shares_numbering_with"
MAX_LISTED_NUMBERS = 5


@patient_transaction(exclusive=True)
@use_whole_site()
def share_numbering(*, user: User, clinic: Clinic, other_clinic: Clinic) -> None:
    """Move `clinic` from its numbering group to that of `other_clinic`, and refresh it.

    Raises `ConflictError` if a record number is in use in both, or as `separate_numbering` does.
    """
    if clinic == other_clinic:
        raise ServiceError.for_field(FIELD_NAME, "same_clinic", "Name another clinic.")
    if _load_group(clinic) == _load_group(other_clinic):
        return
    _require_no_open_import([clinic.id, *_load_group(other_clinic)])
    separate_numbering(user=user, clinic=clinic)
    group = Clinic.objects.get(id=other_clinic.id).numbering_group
    patients = Patient.objects.filter(numbering_group=clinic.id)
    twins = Patient.objects.filter(record_number=OuterRef("record_number"), numbering_group=group)
    collisions = patients.filter(Exists(twins)).values_list("record_number", flat=True)
    if count := collisions.count():
        numbers = get_text_list(
            list(collisions.order_by("record_number")[:MAX_LISTED_NUMBERS]), "and"
        )
        detail = (
            f"Record numbers in use on both sides: {count:,}, such as {numbers}. "
            "Renumber those patients first. Merge any duplicates after sharing."
        )
        raise ConflictError.for_field(FIELD_NAME, "number_collision", detail)
    _move_clinics([clinic.id], group)
    record_audit_entry(user, "clinic.numbering_shared", subject=clinic.audit_subject)
    clinic.refresh_from_db(fields=["numbering_clinic"])


@patient_transaction(exclusive=True)
@use_whole_site()
def separate_numbering(*, user: User, clinic: Clinic) -> None:
    """Give `clinic` a numbering of its own, with the patients that it registered, and refresh it.

    Raises `ConflictError` if a history would be split, or if an import of the group is open.
    """
    if not (other_ids := _load_group(clinic) - {clinic.id}):
        return
    _require_no_open_import([clinic.id, *other_ids])
    if count := _count_shared_patients(clinic.id, other_ids):
        detail = (
            f"Patients who have records both in {clinic} and in another clinic of its group: "
            f"{count:,}. Leaving the group would split their histories."
        )
        raise ConflictError.for_field(FIELD_NAME, "shared_patients", detail)
    # The others go first, since their group may be named by the id of `clinic`.
    group = Clinic.objects.get(id=clinic.id).numbering_group
    _move_clinics(other_ids, group if group in other_ids else min(other_ids))
    _move_clinics([clinic.id], clinic.id)
    record_audit_entry(user, "clinic.numbering_separated", subject=clinic.audit_subject)
    clinic.refresh_from_db(fields=["numbering_clinic"])


def _load_group(clinic: Clinic) -> set[int]:
    """Return the ids of the clinics that are now in the numbering group of `clinic`."""
    groups = {stored.id: stored.numbering_group for stored in Clinic.objects.all()}
    return {clinic_id for clinic_id, group in groups.items() if group == groups[clinic.id]}


def _require_no_open_import(clinic_ids: Collection[int]) -> None:
    """Raise an error if an import of `clinic_ids` is open: it has matched rows by number."""
    if Import.objects.filter(clinic__in=clinic_ids, status__in=OPEN_STATUSES).exists():
        detail = "One of these clinics has an open import. Commit or abandon it first."
        raise ConflictError.for_field(FIELD_NAME, "open_import", detail)


def _count_shared_patients(clinic_id: int, other_ids: Collection[int]) -> int:
    """Count the patients who connect a row of `clinic_id` with a row of `other_ids`."""

    def build_crossing_filter(first_path: str, second_path: str) -> Q:
        return Q((first_path, clinic_id), (f"{second_path}__in", other_ids)) | Q(
            (second_path, clinic_id), (f"{first_path}__in", other_ids)
        )

    restored = Patient.objects.filter(build_crossing_filter("clinic", "origin__clinic"))
    patient_ids = set(restored.values_list("id", flat=True))
    for referrer in list_scoped_models():
        for field in referrer._meta.concrete_fields:
            if field.related_model is Patient:
                crossing = build_crossing_filter(referrer.clinic_path, f"{field.name}__clinic")
                patient_ids.update(
                    referrer.objects.filter(crossing).values_list(field.name, flat=True)
                )
    for model in (MatchedRow, Revision, Outcome):
        rows = model.objects.filter(build_crossing_filter("origin__clinic", "visit__clinic"))
        patient_ids.update(rows.values_list("visit__patient", flat=True))
    return len(patient_ids)


def _move_clinics(clinic_ids: Collection[int], group: int) -> None:
    """Put the clinics `clinic_ids`, and the patients that they registered, in `group`."""
    Clinic.objects.filter(id__in=clinic_ids).exclude(id=group).update(numbering_clinic=group)
    Clinic.objects.filter(id__in=clinic_ids, id=group).update(numbering_clinic=None)
    patients = Patient.objects.filter(clinic__in=clinic_ids).exclude(numbering_group=group)
    patients.update(numbering_group=group)
