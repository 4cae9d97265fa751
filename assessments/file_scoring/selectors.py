"""Queries on scoring jobs and their stored files."""

import json
from typing import Any
from uuid import UUID

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import get_scope, list_permitted_clinics
from diagnosis_site.clinics.models import FIRST_CLINIC_ID
from diagnosis_site.jobs.models import Job

SCORING_TASK = "file_scoring.score"


def get_storage_name(upload_id: UUID | None, part: str) -> str:
    return f"scored/{upload_id}-{part}"


def select_scoring_jobs() -> QuerySet[Job]:
    return Job.objects.filter(task=SCORING_TASK)


def get_job_clinic_id(job: Job) -> int:
    """Return the clinic of a scoring `job`. One that predates clinics belongs to the first."""
    return int(job.arguments.get("clinic", FIRST_CLINIC_ID))


def get_scoring_job(*, user: User, upload_id: UUID) -> Job:
    """Return the latest job of `upload_id`, or raise 404 unless `user` made it in scope."""
    latest_jobs = (
        select_scoring_jobs()
        .filter(subject=upload_id, arguments__user=str(user.id))
        .order_by("-id")[:1]
    )
    job = get_object_or_404(latest_jobs)
    if get_job_clinic_id(job) not in [clinic.id for clinic in list_permitted_clinics()]:
        raise Http404
    return job


def list_latest_jobs() -> list[Job]:
    """Return the latest job of each upload of the selected clinics."""
    clinic_ids = {clinic.id for clinic in get_scope().selected_clinics}
    jobs = {job.subject: job for job in select_scoring_jobs().order_by("id")}
    return [job for job in jobs.values() if get_job_clinic_id(job) in clinic_ids]


def load_summary(job: Job) -> dict[str, Any]:
    if not default_storage.exists(name := get_storage_name(job.subject, "summary")):
        return {}
    with default_storage.open(name) as summary:
        return json.load(summary)
