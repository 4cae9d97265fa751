"""The entry of scored files in the inventory of patient data."""

from collections.abc import Collection
from uuid import UUID

from assessments.file_scoring import selectors, services
from diagnosis_site.inventory import (
    DataSubject,
    Erasure,
    ExportSections,
    PatientDataStore,
    register_store,
)
from diseases import get_disease
from patients.imports.file_search import file_mentions_subject

ERASED_MESSAGE = "A patient in this file has been erased, so the file and its results were deleted."


def find_subject_uploads(subject: DataSubject) -> list[UUID]:
    """Return the ids of the uploads that mention `subject`."""
    return [
        job.subject
        for job in selectors.list_latest_jobs()
        if job.subject
        and file_mentions_subject(
            selectors.get_storage_name(job.subject, "upload"),
            get_disease(job.arguments["disease"]),
            job.arguments["answers"],
            subject,
        )
    ]


def export_uploads(subject: DataSubject, upload_ids: Collection[UUID]) -> ExportSections:
    return {"scored_files": [{"id": upload_id} for upload_id in upload_ids]}


def erase_uploads(erasure: Erasure, upload_ids: Collection[UUID]) -> None:
    for upload_id in upload_ids:
        services.discard_upload(upload_id, ERASED_MESSAGE)
    erasure.counts["scored_files"] += len(upload_ids)


register_store(
    PatientDataStore(
        name="scored_files",
        storage_prefixes=("scored/",),
        retention="One hour after scoring ends.",
        find_matches=find_subject_uploads,
        export=export_uploads,
        erase=erase_uploads,
        delete_expired=services.delete_expired_uploads,
    )
)
