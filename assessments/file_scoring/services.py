"""Starting and deleting file scoring. An upload has a job and files, but no model of its own."""

from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from assessments.file_scoring.selectors import (
    SCORING_TASK,
    get_storage_name,
    load_summary,
    select_scoring_jobs,
)
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import get_current_clinic_id
from diagnosis_site.ids import new_id
from diagnosis_site.jobs.models import Job, JobStatus
from diagnosis_site.jobs.services import cancel_job, enqueue_job
from diseases import get_disease
from diseases.definition import Disease
from patients.imports.services import merge_mapping_answers
from patients.imports.storage import (
    store_upload,
)

RETENTION_PERIOD = timedelta(hours=1)


def start_scoring(*, user: User, disease: Disease, file: File[Any]) -> UUID:
    """Store `file`, enqueue its scoring for `disease`, and return the upload id."""
    delete_expired_uploads()
    upload_id = new_id()
    try:
        store_upload(get_storage_name(upload_id, "upload"), file)
        with transaction.atomic():
            arguments = {
                "user": str(user.id),
                "clinic": get_current_clinic_id(),
                "disease": disease.key,
                "answers": {},
            }
            enqueue_job(SCORING_TASK, subject=upload_id, arguments=arguments)
            record_audit_entry(user, "file.scored", subject=upload_id)
    except BaseException:
        delete_upload_files(upload_id)
        raise
    return upload_id


def answer_scoring(*, job: Job, answers: Mapping[str, str]) -> None:
    """Enqueue another scoring of the upload of `job`, with `answers` added to its mapping."""
    disease, mapping = get_disease(job.arguments["disease"]), load_summary(job).get("mapping", {})
    merged_answers = merge_mapping_answers(disease, mapping, job.arguments["answers"], answers)
    enqueue_job(
        SCORING_TASK, subject=job.subject, arguments=job.arguments | {"answers": merged_answers}
    )


def delete_expired_uploads() -> None:
    """Delete the files and jobs of uploads last scored over `RETENTION_PERIOD` ago."""
    expired_jobs = select_scoring_jobs().filter(finished_at__lt=timezone.now() - RETENTION_PERIOD)
    active_upload_ids = (
        select_scoring_jobs().exclude(id__in=expired_jobs.values("id")).values("subject")
    )
    for upload_id in set(
        expired_jobs.exclude(subject__in=active_upload_ids).values_list("subject", flat=True)
    ):
        delete_upload_files(upload_id)
        select_scoring_jobs().filter(subject=upload_id).delete()


def discard_upload(upload_id: UUID, message: str) -> None:
    """Fail the jobs of `upload_id` with `message`, and delete its files after the commit."""
    jobs = select_scoring_jobs().filter(subject=upload_id)
    for job in jobs:
        cancel_job(job)
        jobs.filter(id=job.id).update(
            status=JobStatus.FAILED,
            message=message,
            arguments=job.arguments | {"answers": {}},
            finished_at=timezone.now(),
        )
    transaction.on_commit(partial(delete_upload_files, upload_id), robust=True)


def delete_upload_files(upload_id: UUID | None) -> None:
    for part in ("upload", "results", "summary"):
        default_storage.delete(get_storage_name(upload_id, part))
