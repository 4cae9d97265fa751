"""Health checks, shared by the status page, `pretest status` and the metrics."""

import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.db.models import Count, Max, Min, Q
from django.template.defaultfilters import filesizeformat, pluralize
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules
from django.utils.timesince import timesince

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.jobs.models import UNFINISHED_STATUSES, Job, JobStatus, ProcessHeartbeat
from diagnosis_site.jobs.processes import compute_settings_fingerprint, list_live_processes

LOW_DISK_BYTES = 2**30
MAX_QUEUE_WAIT = timedelta(minutes=30)


class LabelledGauge(NamedTuple):
    """A Prometheus gauge with one label. `values` maps each label value to its sample."""

    name: str
    description: str
    label: str
    values: Mapping[str, float]


class HealthCheckResult(NamedTuple):
    """One row of the status page. A check has failed if `advice` is not empty."""

    name: str
    state: str
    advice: str = ""  # what to do, if something is wrong
    has_verdict: bool = True
    gauge: LabelledGauge | None = None


_registered_checks: list[Callable[[], HealthCheckResult]] = []


def register_health_check(
    check: Callable[[], HealthCheckResult],
) -> Callable[[], HealthCheckResult]:
    """Add `check` to the status page and metrics. Use it in an app's `health_checks` module."""
    _registered_checks.append(check)
    return check


@dataclass(frozen=True)
class HealthSnapshot:
    """The measurements that the checks evaluate. `failed_job_count` covers 24 hours."""

    heartbeats: list[ProcessHeartbeat]
    job_counts: Counter[str]  # of unfinished jobs, by status
    oldest_queued_at: datetime | None
    has_overdue_job: bool
    failed_job_count: int
    free_bytes: int
    last_backup_at: datetime | None
    app_results: list[HealthCheckResult]  # of the registered checks

    def count_processes(self, service: str) -> int:
        return sum(heartbeat.part == service for heartbeat in self.heartbeats)

    @property
    def is_broker_up(self) -> bool:
        """The scheduler's last probe result, so that a hung broker cannot block a request."""
        return any(heartbeat.reaches_broker for heartbeat in self.heartbeats)

    @property
    def max_queue_wait(self) -> timedelta:
        return timezone.now() - self.oldest_queued_at if self.oldest_queued_at else timedelta()


def collect_health_snapshot() -> HealthSnapshot:
    unfinished_statuses = Job.objects.filter(status__in=UNFINISHED_STATUSES).values_list("status")
    queued_jobs = Job.objects.filter(status=JobStatus.QUEUED)
    yesterday = timezone.now() - timedelta(days=1)
    failed_jobs = Job.objects.filter(status=JobStatus.FAILED, finished_at__gte=yesterday)
    backups = AuditEntry.objects.filter(action="site.backed_up")
    autodiscover_modules("health_checks")
    return HealthSnapshot(
        heartbeats=list(list_live_processes().order_by("part", "process")),
        job_counts=Counter(dict(unfinished_statuses.annotate(Count("id")))),
        oldest_queued_at=queued_jobs.aggregate(at=Min("created_at"))["at"],
        has_overdue_job=_has_overdue_job(),
        failed_job_count=failed_jobs.count(),
        free_bytes=shutil.disk_usage(settings.HOME).free,
        last_backup_at=backups.aggregate(at=Max("at"))["at"],
        app_results=[check() for check in _registered_checks],
    )


def _has_overdue_job() -> bool:
    """Return whether a job has been queued, and none has finished, for 2 × `JOB_STALE_SECONDS`."""
    cutoff = timezone.now() - timedelta(seconds=2 * settings.JOB_STALE_SECONDS)
    # Publishing a job again resets `signalled_at`, and a postponed job's is in the future.
    is_overdue = Q(signalled_at__lt=cutoff) | Q(attempt=0, created_at__lt=cutoff)
    return (
        Job.objects.filter(is_overdue, status=JobStatus.QUEUED).exists()
        and not Job.objects.filter(finished_at__gte=cutoff).exists()
    )


def run_health_checks(health: HealthSnapshot) -> list[HealthCheckResult]:
    checks = (
        _check_workers,
        _check_scheduler,
        _check_broker,
        _check_queue,
        _check_disk,
        _check_host_settings,
        _check_last_backup,
    )
    return [
        HealthCheckResult("Database", connection.display_name),
        *health.app_results,
        *(check(health) for check in checks),
    ]


def _check_workers(health: HealthSnapshot) -> HealthCheckResult:
    worker_count = health.count_processes("worker")
    # A heartbeat comes from a separate thread, so it does not prove that jobs are consumed.
    if (
        health.has_overdue_job
        and health.is_broker_up
        and worker_count > health.job_counts[JobStatus.RUNNING]
    ):
        advice = "Doctors can still assess, but imports and training wait. Restart the worker."
        return HealthCheckResult(
            "Workers", "A worker is idle but is not taking a queued job", advice
        )
    if worker_count:
        return HealthCheckResult(
            "Workers", f"{worker_count} process{pluralize(worker_count, 'es')} alive"
        )
    advice = "Doctors can still assess, but imports and training wait. Start “pretest worker”."
    return HealthCheckResult("Workers", "No worker is alive", advice)


def _check_scheduler(health: HealthSnapshot) -> HealthCheckResult:
    if health.count_processes("beat"):
        return HealthCheckResult("Scheduler", "Alive")
    advice = "Interrupted jobs and scheduled retraining will not start. Start “pretest beat”."
    return HealthCheckResult("Scheduler", "The scheduler is not running", advice)


def _check_broker(health: HealthSnapshot) -> HealthCheckResult:
    broker_name = "Redis" if settings.REDIS_URL else "The embedded broker"
    if health.is_broker_up:
        return HealthCheckResult("Broker", f"{broker_name} is answering")
    if not health.count_processes("beat"):
        return HealthCheckResult(
            "Broker", "The broker’s state is unknown", "Start the scheduler, which checks it."
        )
    remedy = "Start Redis." if settings.REDIS_URL else "Check the disk’s free space."
    advice = f"Doctors can still assess. Jobs are kept, and start when it is back. {remedy}"
    return HealthCheckResult("Broker", f"{broker_name} is down", advice)


def _check_queue(health: HealthSnapshot) -> HealthCheckResult:
    running_count, queued_count = (
        health.job_counts[JobStatus.RUNNING],
        health.job_counts[JobStatus.QUEUED],
    )
    if health.oldest_queued_at and health.max_queue_wait > MAX_QUEUE_WAIT:
        state = f"A job has been queued for {timesince(health.oldest_queued_at)}"
        return HealthCheckResult(
            "Jobs", state, "Add workers, or cancel a training run that is not needed."
        )
    failed_count = health.failed_job_count
    return HealthCheckResult(
        "Jobs",
        f"{running_count} running, {queued_count} queued, {failed_count} failed in the last day",
    )


def _check_disk(health: HealthSnapshot) -> HealthCheckResult:
    free_space = f"{filesizeformat(health.free_bytes)} free"
    if health.free_bytes >= LOW_DISK_BYTES:
        return HealthCheckResult("Disk", f"{free_space} on this machine")
    return HealthCheckResult(
        "Disk", f"Only {free_space} on the disk", "Free some: a full disk stops all saving."
    )


def _check_host_settings(health: HealthSnapshot) -> HealthCheckResult:
    if mismatched_processes := [
        heartbeat.process
        for heartbeat in health.heartbeats
        if heartbeat.fingerprint != compute_settings_fingerprint()
    ]:
        advice = f"Give every machine the same ones, and restart {', '.join(mismatched_processes)}."
        return HealthCheckResult(
            "Machines", "The release, time zone or secret key differs between machines", advice
        )
    return HealthCheckResult("Machines", "Same release, time zone and secret key throughout")


def _check_last_backup(health: HealthSnapshot) -> HealthCheckResult:
    """Report the last backup's age. It never fails, as a site may use other backup tools."""
    backup_at = health.last_backup_at
    state = (
        f"{timesince(backup_at)} ago" if backup_at else "None has been made with “pretest backup”"
    )
    return HealthCheckResult("Last backup", state, has_verdict=False)
