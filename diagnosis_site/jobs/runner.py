"""Running a job: claim its row, send heartbeats, call its task and store the final status."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from uuid import UUID

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q
from django.utils import timezone

from diagnosis_site.clinics.access import use_whole_site
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext, JobInterrupted
from diagnosis_site.jobs.heartbeat import run_heartbeat_thread
from diagnosis_site.jobs.models import UNFINISHED_STATUSES, Job, JobStatus
from diagnosis_site.jobs.processes import get_process_name
from diagnosis_site.jobs.recovery import requeue_stale_jobs
from diagnosis_site.jobs.registry import get_task
from diagnosis_site.jobs.services import cancel_job, capture_enqueued_jobs, enqueue_ready_parents
from diagnosis_site.outages import is_outage
from diagnosis_site.signals import work_started

logger = logging.getLogger(__name__)
UNEXPECTED_ERROR_MESSAGE = (
    "This stopped on an unexpected error. Try again; the worker's log has the details."
)
OUT_OF_MEMORY_MESSAGE = (
    "The worker ran out of memory. Give it more, or use fewer records, and try again."
)
STORAGE_FAILURE_MESSAGE = (
    "The database or the file store failed each time this was tried. "
    "Check that both are running and have free space, and try again."
)
MAX_ATTEMPTS = 12  # with quadratic backoff, this spans a storage outage of about an hour


def run_job(job_id: UUID, *, may_exit_process: bool = False) -> None:
    """Run the job `job_id` if it is still queued, so that a duplicate message has no effect.

    If `may_exit_process` is true, the process exits when its task cannot be interrupted.
    """
    if not (context := _claim_job(job_id)):
        return
    try:
        # An inline job must not inherit its caller's scope. A task selects its subject's clinic.
        with use_whole_site(), run_heartbeat_thread(context, may_exit_process=may_exit_process):
            work_started.send(sender=Job)
            get_task(context.job.task).import_function()(context)
    except (JobInterrupted, Exception) as error:
        if not connection.in_atomic_block:
            connection.close()  # it may be broken, or interrupted in the middle of a query
        _handle_task_error(error, context)
    else:
        context.set_final_status(JobStatus.SUCCEEDED)
    if context.job.parent_id:
        enqueue_ready_parents(id=context.job.parent_id)


def run_jobs_inline(
    on_progress: Callable[[int, int], object] | None = None,
) -> AbstractContextManager[None]:
    """Run the jobs enqueued in the block, and those they enqueue, in this process as it exits.

    `on_progress` receives the finished count and the total count so far. `KeyboardInterrupt`
    cancels the remaining jobs.
    """
    started_at = timezone.now()

    def list_unfinished_jobs(job_ids: list[UUID]) -> list[Job]:
        """Return unfinished jobs of `job_ids`, their parents and new jobs of their subjects.

        A worker of a running site may claim a captured job, and enqueue others.
        """
        captured_jobs = Job.objects.filter(id__in=job_ids)
        is_related = Q(id__in=job_ids) | Q(id__in=captured_jobs.values("parent"))
        is_related |= Q(subject__in=captured_jobs.values("subject"), created_at__gte=started_at)
        return list(Job.objects.filter(is_related, status__in=UNFINISHED_STATUSES))

    def run_captured_jobs(job_ids: list[UUID]) -> None:
        try:
            for finished_count, job_id in enumerate(job_ids, start=1):
                run_job(job_id)
                if on_progress:
                    on_progress(finished_count, len(job_ids))
            while jobs := list_unfinished_jobs(job_ids):
                time.sleep(0.2)
                requeue_stale_jobs()
                enqueue_ready_parents(id__in=[job.id for job in jobs])
                for job in jobs:
                    run_job(job.id)
        except KeyboardInterrupt:
            for job in list_unfinished_jobs(job_ids):
                cancel_job(job)
            claimed_jobs = Job.objects.filter(worker=get_process_name(), status=JobStatus.RUNNING)
            claimed_jobs.update(status=JobStatus.CANCELLED, finished_at=timezone.now())
            raise

    return capture_enqueued_jobs(run_captured_jobs)


@transaction.atomic
def _claim_job(job_id: UUID) -> JobContext | None:
    """Mark the job `job_id` as running in this process, or return None if it must not run."""
    updated_count = Job.objects.filter(id=job_id, status=JobStatus.QUEUED).update(
        status=JobStatus.RUNNING,
        attempt=F("attempt") + 1,
        worker=get_process_name(),
        signalled_at=timezone.now(),
    )
    if not updated_count:
        return None
    context = JobContext(Job.objects.get(id=job_id))
    if context.job.cancel_requested:
        context.set_final_status(JobStatus.CANCELLED)
        return None
    return context


def _handle_task_error(error: BaseException, context: JobContext) -> None:
    """Fail or cancel the job of `context` after `error`, or postpone it after an outage."""
    if isinstance(error, JobInterrupted):
        context.finish_interrupted_job()
    elif isinstance(error, ServiceError):
        context.set_final_status(JobStatus.FAILED, error.detail)
    elif not is_outage(error):
        logger.error("Job %s failed", context.job.id, exc_info=error)
        context.set_final_status(
            JobStatus.FAILED,
            OUT_OF_MEMORY_MESSAGE if isinstance(error, MemoryError) else UNEXPECTED_ERROR_MESSAGE,
        )
    else:
        logger.warning("Job %s failed on a storage outage", context.job.id, exc_info=error)
        # If this write also fails, the job becomes stale and recovery requeues it.
        with suppress(OperationalError, InterfaceError):
            if context.job.attempt >= MAX_ATTEMPTS:
                context.set_final_status(JobStatus.FAILED, STORAGE_FAILURE_MESSAGE)
            else:
                context.postpone_job(
                    settings.JOB_STALE_SECONDS * (context.job.attempt - 1) ** 2 / 2.5
                )
