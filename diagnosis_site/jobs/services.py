"""Enqueueing and cancelling jobs."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from diagnosis_site.jobs.models import UNFINISHED_STATUSES, Job, JobStatus, QueueName
from diagnosis_site.jobs.registry import get_task

logger = logging.getLogger(__name__)
PUBLISH_TIMEOUT_SECONDS = 0.2
_captured_job_ids: ContextVar[list[UUID] | None] = ContextVar("captured_job_ids", default=None)


def enqueue_job(
    task: str,
    *,
    subject: UUID | None = None,
    arguments: dict[str, Any] | None = None,
    children: Sequence[tuple[str, dict[str, Any]]] = (),
    time_limit: int | None = None,
) -> Job:
    """Create a job of the registered `task`, and publish it when the transaction commits.

    `subject` is the id of the row that the job works on, and `time_limit` is in seconds per
    attempt. `children` are pairs of task name and arguments: they run first, and `task` runs once
    all have finished, with any status.
    """
    for name in {task, *(name for name, _ in children)}:
        get_task(name)  # raises if it is not registered
    common_fields = {"subject": subject, "time_limit": time_limit}
    with transaction.atomic():
        status = JobStatus.WAITING if children else JobStatus.QUEUED
        job = Job.objects.create(
            task=task, arguments=arguments or {}, status=status, **common_fields
        )
        child_jobs = Job.objects.bulk_create(
            Job(
                task=child_task,
                arguments=child_arguments,
                parent=job,
                status=JobStatus.QUEUED,
                **common_fields,
            )
            for child_task, child_arguments in children
        )
        queue = QueueName.CHILDREN if children else QueueName.JOBS
        transaction.on_commit(
            partial(publish_jobs, [ready_job.id for ready_job in child_jobs or [job]], queue)
        )
    return job


@transaction.atomic
def cancel_job(job: Job) -> None:
    """Cancel `job` and its children. A running job stops at its next heartbeat."""
    affected_jobs = Job.objects.filter(Q(id=job.id) | Q(parent=job), status__in=UNFINISHED_STATUSES)
    affected_jobs.update(cancel_requested=True)
    affected_jobs.exclude(status=JobStatus.RUNNING).update(
        status=JobStatus.CANCELLED, finished_at=timezone.now()
    )


def enqueue_ready_parents(**filters: Any) -> None:
    """Enqueue each waiting job that matches `filters` and has no unfinished child."""
    unfinished_children = Job.objects.filter(parent=OuterRef("id"), status__in=UNFINISHED_STATUSES)
    waiting_jobs = Job.objects.filter(status=JobStatus.WAITING)
    for job_id in waiting_jobs.filter(~Exists(unfinished_children), **filters).values_list(
        "id", flat=True
    ):
        if waiting_jobs.filter(id=job_id).update(
            status=JobStatus.QUEUED, signalled_at=timezone.now()
        ):
            publish_jobs([job_id])


def publish_jobs(job_ids: Sequence[UUID], queue: QueueName = QueueName.JOBS) -> None:
    """Publish `job_ids` to `queue` from a thread, waiting at most `PUBLISH_TIMEOUT_SECONDS`.

    A failure is only logged, because recovery republishes queued jobs.
    """
    if (captured_ids := _captured_job_ids.get()) is not None:
        captured_ids += job_ids
        return

    def send_messages() -> None:
        from diagnosis_site.jobs import broker  # web processes load Celery only if they need it

        try:
            broker.send_jobs(job_ids, queue)
        except broker.BrokerUnavailableError:
            logger.warning("Publishing a job failed. It will be republished.")

    thread = threading.Thread(target=send_messages, daemon=False)
    thread.start()
    thread.join(PUBLISH_TIMEOUT_SECONDS)


@contextmanager
def capture_enqueued_jobs(on_exit: Callable[[list[UUID]], None]) -> Iterator[None]:
    """Collect the ids of jobs enqueued in the block instead of publishing them.

    `on_exit` is called with the list, to which the jobs that it enqueues are also appended.
    """
    captured_ids: list[UUID] = []
    token = _captured_job_ids.set(captured_ids)
    try:
        yield
        on_exit(captured_ids)
    finally:
        _captured_job_ids.reset(token)
