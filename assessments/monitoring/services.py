"""Enqueues the monitoring job, on request or when its input data has changed."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from assessments.models import Assessment, Opinion
from assessments.monitoring.selectors import (
    REVIEW_TASK,
    ReviewBasis,
    get_latest_review_job,
    get_review_bases,
)
from diagnosis_site.clinics.access import use_whole_site
from diagnosis_site.jobs.models import Job, JobStatus
from diagnosis_site.jobs.services import enqueue_job
from diseases import list_disease_keys
from models_registry.models import SitePolicy
from patients.models import Outcome
from patients.models.imports import Import, ImportStatus

MIN_REFRESH_INTERVAL = timedelta(minutes=15)
FINGERPRINT_KEY = "seen"  # stored in `Job.arguments`


@use_whole_site()
@transaction.atomic
def enqueue_review() -> Job:
    """Enqueue a review job, or return an already queued job, which will read the latest data."""
    if (job := get_latest_review_job()) and job.status == JobStatus.QUEUED:
        return job
    arguments = {FINGERPRINT_KEY: _compute_data_fingerprint(), "basis": _list_review_bases()}
    return enqueue_job(REVIEW_TASK, arguments=arguments)


@use_whole_site()
def enqueue_review_if_due(min_interval: timedelta = MIN_REFRESH_INTERVAL) -> Job | None:
    """Enqueue a review if the data has changed and `min_interval` has passed since the last one."""
    if not (job := get_latest_review_job()):
        return enqueue_review() if Assessment.objects.exists() else None
    if not job.finished_at:
        return None
    if job.arguments.get("basis") != _list_review_bases():
        return enqueue_review()  # notices are hidden until it finishes, so it is not delayed
    if timezone.now() - job.finished_at < min_interval:
        return None
    has_same_data = job.arguments.get(FINGERPRINT_KEY) == _compute_data_fingerprint()
    return None if has_same_data and job.status == JobStatus.SUCCEEDED else enqueue_review()


def _list_review_bases() -> list[ReviewBasis]:
    bases = get_review_bases()
    return [bases[key, None] for key in list_disease_keys()]


def _compute_data_fingerprint() -> list[str]:
    """Return a fingerprint of the reviews' input data, using only indexed queries.

    Today's date is included for a row that commits after one with a greater id.
    """
    max_ids = [
        model.objects.order_by("-id").values_list("id", flat=True).first()
        for model in (Assessment, Outcome, Opinion, SitePolicy)
    ]
    statuses = (ImportStatus.COMMITTED, ImportStatus.WITHDRAWN)
    import_counts = [Import.objects.filter(status=status).count() for status in statuses]
    return [str(value) for value in (*max_ids, *import_counts, timezone.localdate())]
