"""The monitoring task, and the upkeep of the recall list that follows it."""

from datetime import timedelta
from functools import partial

from assessments.clinic.services.worklist import (
    close_resolved_assessments,
    reopen_withdrawn_assessments,
)
from assessments.models import Review
from assessments.monitoring.reviews import build_reviews
from assessments.monitoring.samples import count_opinions
from diagnosis_site.clinics.access import use_whole_site
from diagnosis_site.db.concurrent_writes import get_max_reader_count, run_concurrently
from diagnosis_site.ids import new_ids
from diagnosis_site.jobs.context import JobContext
from diagnosis_site.jobs.models import Job, JobStatus
from diagnosis_site.jobs.services import enqueue_job
from diseases import list_diseases
from diseases.definition import Disease

RECALL_INDEX_TASK = "recall.refresh_index"
MAX_READER_COUNT = 3
RECHECK_OVERLAP = timedelta(minutes=5)  # for late commits, and servers whose clocks differ


@use_whole_site()
def review_models(context: JobContext) -> None:
    """Replace the reviews of all model versions, and enqueue `refresh_recall_index`."""
    reviews = _build_all_reviews(context)
    with context.finish_in_transaction():
        Review.objects.all().delete()
        Review.objects.bulk_create(reviews)
        if not Job.objects.filter(task=RECALL_INDEX_TASK, status=JobStatus.QUEUED).exists():
            enqueue_job(RECALL_INDEX_TASK)


def _build_all_reviews(context: JobContext) -> list[Review]:
    """Return the reviews of every disease. Their queries take most of the time, so they overlap."""
    opinion_counts, diseases = count_opinions(), list_diseases()
    reviews_by_key: dict[str, list[Review]] = {}

    def review_disease(disease: Disease) -> None:
        context.report_progress(len(reviews_by_key) / len(diseases), f"Reviewing: {disease.name}")
        reviews_by_key[disease.key] = list(build_reviews(disease, opinion_counts))

    tasks = (partial(review_disease, disease) for disease in diseases)
    run_concurrently(tasks, get_max_reader_count(MAX_READER_COUNT))
    reviews = [review for disease in diseases for review in reviews_by_key[disease.key]]
    for review, review_id in zip(reviews, new_ids(len(reviews)), strict=True):
        review.id = review_id  # notices are listed in id order
    return reviews


@use_whole_site()
def refresh_recall_index(context: JobContext) -> None:
    """Update which assessments the recall list's index holds. No review depends on it."""
    reopen_withdrawn_assessments()
    succeeded_jobs = Job.objects.filter(task=RECALL_INDEX_TASK, status=JobStatus.SUCCEEDED)
    previous_job = succeeded_jobs.order_by("id").last()
    close_resolved_assessments(previous_job.created_at - RECHECK_OVERLAP if previous_job else None)
