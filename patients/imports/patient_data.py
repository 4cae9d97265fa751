"""The importer's entry in the inventory of patient data."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q

from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    register_store,
)
from diagnosis_site.jobs.services import cancel_job
from diseases import get_disease
from patients.imports.file_search import compile_subject_pattern, file_mentions_subject
from patients.imports.services import RETENTION_PERIOD, clean_up_imports, end_import
from patients.models import Patient, Visit
from patients.models.imports import OPEN_STATUSES, Import, ImportStatus, MatchedRow, PreviewChange
from patients.normalization import fold_text

ERASED_MESSAGE = (
    "A patient in this file has been erased, so the file was deleted. "
    "Remove that patient's rows from your copy, and upload it again."
)


def find_open_imports(subject: DataSubject) -> list[UUID]:
    """Return the ids of the open imports whose file mentions `subject`."""
    return [
        file_import.id
        for file_import in Import.objects.filter(status__in=OPEN_STATUSES).only(
            "disease", "answers"
        )
        if file_mentions_subject(
            file_import.upload_name, get_disease(file_import.disease), file_import.answers, subject
        )
    ]


def export_import_data(subject: DataSubject, import_ids: Collection[UUID]) -> ExportSections:
    matched_rows = MatchedRow.objects.filter(visit__patient__in=subject.patient_ids).order_by("id")
    return {
        "open_imports": list(
            Import.objects.filter(id__in=import_ids).values("id", "disease", "created_at")
        ),
        "imported_rows": [
            {"record": visit_id, "import": origin, "answers": answers, "outcome": outcome}
            for visit_id, origin, answers, outcome in matched_rows.values_list(
                "visit", "origin", "answers", "outcome"
            )
        ],
    }


def erase_import_data(erasure: Erasure, import_ids: Collection[UUID]) -> None:
    """Abandon each open import that holds the subject, and clear any text that names them.

    The rows that refer to the subject's visits are deleted with those visits.
    """
    patient_ids = erasure.subject.patient_ids
    # An import may have planned or written rows for the subject since its file was searched.
    holds_subject = Q(id__in=import_ids)
    for rows in (
        Patient.objects.filter(id__in=patient_ids),
        Visit.objects.filter(patient__in=patient_ids),
        MatchedRow.objects.filter(visit__patient__in=patient_ids),
        PreviewChange.objects.filter(visit__patient__in=patient_ids),
    ):
        holds_subject |= Q(id__in=rows.values("origin"))
    for import_id in Import.objects.filter(holds_subject, status__in=OPEN_STATUSES).values_list(
        "id", flat=True
    ):
        erasure.counts["open_imports"] += _abandon_import(import_id)
        erasure.deleted_ids.add(import_id)
    pattern = compile_subject_pattern(erasure.subject)
    for file_import in Import.objects.only("file_name", "message"):
        fields = [
            name
            for name in ("file_name", "message")
            if pattern.search(fold_text(getattr(file_import, name)))
        ]
        if fields:
            Import.objects.filter(id=file_import.id).update(**dict.fromkeys(fields, ""))


def _abandon_import(import_id: UUID) -> bool:
    """Cancel the job of import `import_id` and abandon it. Return False if it already ended.

    Retries if its job changes its status concurrently.
    """
    while file_import := Import.objects.filter(id=import_id, status__in=OPEN_STATUSES).first():
        if file_import.job:
            cancel_job(file_import.job)
        if end_import(file_import, ImportStatus.ABANDONED, ERASED_MESSAGE):
            return True
    return False


register_store(
    PatientDataStore(
        name="imports",
        tables=(
            "patients.Import",
            "patients.MatchedRow",
            "patients.PreviewChange",
            "patients.Restoration",
            "patients.SavedMapping",
        ),
        storage_prefixes=("imports/",),
        retention=f"A file and its preview: until the import ends, or {RETENTION_PERIOD.days} days "
        "untouched. A matched row: as long as its record, or until its import is purged.",
        find_matches=find_open_imports,
        export=export_import_data,
        erase=erase_import_data,
        delete_expired=clean_up_imports,
    )
)
