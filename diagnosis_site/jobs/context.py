"""The context of one attempt at a job, which is passed to its task."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from diagnosis_site.jobs.models import Job, JobStatus

PROGRESS_INTERVAL_SECONDS = 0.25


class JobInterrupted(BaseException):
    """The job was cancelled, timed out or was claimed by another worker. Never catch this."""


class JobContext:
    """The argument of a task: its `job`, progress reporting and guarded transactions.

    A task may be retried after a crash, so it starts by deleting or skipping the output of an
    earlier attempt. Raising `ServiceError` fails the job with a message for the admin.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.is_stop_requested = False
        self.is_finished = False
        self._started_at = time.monotonic()
        self._reported_at = 0.0

    @property
    def _claimed_job(self) -> QuerySet[Job]:
        return Job.objects.filter(
            id=self.job.id, attempt=self.job.attempt, status=JobStatus.RUNNING
        )

    @property
    def is_timed_out(self) -> bool:
        limit = self.job.time_limit
        return limit is not None and time.monotonic() - self._started_at > limit

    def report_progress(self, fraction: float, message: str = "") -> None:
        """Store the completed `fraction`, from 0 to 1, and a status `message`.

        Writes are throttled to one per `PROGRESS_INTERVAL_SECONDS`. Raises `JobInterrupted` if the
        job must stop.
        """
        if self.is_finished:
            return
        if self.is_stop_requested or self.is_timed_out:
            raise JobInterrupted
        if time.monotonic() - self._reported_at > PROGRESS_INTERVAL_SECONDS:
            self._renew_claim(progress=fraction, message=message)
            self._reported_at = time.monotonic()

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Open a transaction, or raise `JobInterrupted` if this attempt has lost its claim."""
        if self.is_stop_requested:
            raise JobInterrupted
        with transaction.atomic():
            self._renew_claim()
            transaction_started_at = time.monotonic()
            yield
            if time.monotonic() - transaction_started_at > settings.JOB_HEARTBEAT_SECONDS:
                # This transaction's row lock has blocked the heartbeat thread.
                self._claimed_job.update(signalled_at=timezone.now())

    @contextmanager
    def finish_in_transaction(self) -> Iterator[None]:
        """Open a transaction that also marks the job succeeded, so results are stored once."""
        with self.open_transaction():
            yield
            self.set_final_status(JobStatus.SUCCEEDED)

    def send_heartbeat(self) -> None:
        """Renew this attempt's claim, or raise `JobInterrupted` if the job must stop."""
        self._renew_claim()
        if self.is_timed_out:
            raise JobInterrupted

    def set_final_status(self, status: JobStatus, message: str = "") -> None:
        self.is_finished = True
        progress = 1 if status == JobStatus.SUCCEEDED else F("progress")
        self._claimed_job.update(
            status=status, message=message, progress=progress, finished_at=timezone.now()
        )

    def finish_interrupted_job(self) -> None:
        if self.is_timed_out:
            self.set_final_status(
                JobStatus.FAILED, f"This reached its time limit of {self.job.time_limit} s."
            )
        else:
            self.set_final_status(JobStatus.CANCELLED)

    def postpone_job(self, delay_seconds: float) -> None:
        """Requeue the job, and delay its republication by `delay_seconds`."""
        publish_after = timezone.now() + timedelta(seconds=delay_seconds)
        self._claimed_job.update(status=JobStatus.QUEUED, signalled_at=publish_after)

    def _renew_claim(self, **changes: object) -> None:
        """Update `signalled_at` and `changes`, or raise `JobInterrupted` if the claim is lost."""
        active_job = self._claimed_job.filter(cancel_requested=False)
        if not active_job.update(signalled_at=timezone.now(), **changes):
            raise JobInterrupted
