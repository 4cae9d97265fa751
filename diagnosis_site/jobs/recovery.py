"""Recovery of jobs whose worker died or whose message was lost."""

from datetime import timedelta

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from diagnosis_site.jobs.models import Job, JobStatus, QueueName
from diagnosis_site.jobs.services import enqueue_ready_parents

REPEATED_CRASH_MESSAGE = (
    "The worker stopped each time it tried this, most likely for lack of memory or disk space. "
    "Free some, or use fewer records, and try again."
)
MAX_REPUBLISHED_JOBS = 500


def recover_jobs() -> None:
    requeue_stale_jobs()
    enqueue_ready_parents()
    republish_lost_jobs()


def requeue_stale_jobs() -> None:
    """Requeue running jobs with no recent heartbeat, or fail them at `JOB_ATTEMPTS` crashes."""
    stale_jobs = _filter_stale_jobs(JobStatus.RUNNING)
    if not stale_jobs.exists():  # on SQLite even an update of no rows takes the one write lock
        return
    now = timezone.now()
    stale_jobs.filter(cancel_requested=True).update(status=JobStatus.CANCELLED, finished_at=now)
    stale_jobs.filter(crashes__gte=settings.JOB_ATTEMPTS - 1).update(
        status=JobStatus.FAILED, message=REPEATED_CRASH_MESSAGE, finished_at=now
    )
    stale_jobs.update(status=JobStatus.QUEUED, crashes=F("crashes") + 1)


def republish_lost_jobs() -> None:
    """Republish stale queued jobs whose queue is empty, which proves their messages lost."""
    from diagnosis_site.jobs import broker  # deferred, because importing Celery is slow

    if not (stale_jobs := _filter_stale_jobs(JobStatus.QUEUED)).exists():
        return
    for queue, depth in broker.get_queue_depths().items():
        queue_jobs = stale_jobs.filter(parent__isnull=queue == QueueName.JOBS).order_by("id")
        if not depth and (
            job_ids := list(queue_jobs.values_list("id", flat=True)[:MAX_REPUBLISHED_JOBS])
        ):
            broker.send_jobs(job_ids, queue)
            stale_jobs.filter(id__in=job_ids).update(signalled_at=timezone.now())


def _filter_stale_jobs(status: JobStatus) -> QuerySet[Job]:
    """Return jobs in `status` that were last signalled over `JOB_STALE_SECONDS` ago."""
    cutoff = timezone.now() - timedelta(seconds=settings.JOB_STALE_SECONDS)
    return Job.objects.filter(status=status, signalled_at__lt=cutoff)


def requeue_worker_jobs(process_names: list[str]) -> None:
    """Requeue the running jobs of `process_names` after a shutdown, without counting a crash."""
    stale_at = timezone.now() - timedelta(seconds=settings.JOB_STALE_SECONDS)
    claimed_jobs = Job.objects.filter(status=JobStatus.RUNNING, worker__in=process_names)
    claimed_jobs.update(status=JobStatus.QUEUED, signalled_at=stale_at)
