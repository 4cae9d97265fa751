from django.db import models
from django.utils import timezone

from diagnosis_site.ids import UUIDModel


class JobStatus(models.TextChoices):
    WAITING = "waiting"  # for its children to finish
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED_STATUSES = (JobStatus.WAITING, JobStatus.QUEUED, JobStatus.RUNNING)


class QueueName(models.TextChoices):
    """The broker's queues. Workers alternate, so many child jobs cannot starve an import."""

    JOBS = "jobs"
    CHILDREN = "children"


class Job(UUIDModel):
    """Authoritative state of a background job. Broker messages contain only `Job.id`."""

    task = models.CharField(max_length=200)  # a name in the task registry
    subject = models.UUIDField(null=True, db_index=True)
    arguments = models.JSONField(default=dict)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    status = models.CharField(max_length=10, choices=JobStatus, db_index=True)
    attempt = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)  # attempts whose heartbeat stopped
    worker = models.CharField(max_length=100, blank=True)  # the process that last claimed it
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)
    cancel_requested = models.BooleanField(default=False)
    time_limit = models.PositiveIntegerField(null=True)  # seconds for one attempt
    created_at = models.DateTimeField(default=timezone.now)
    signalled_at = models.DateTimeField(default=timezone.now)  # last published, or last heartbeat
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.task} ({self.status})"

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED_STATUSES


class ProcessHeartbeat(models.Model):
    """The latest heartbeat of a worker or scheduler process."""

    process = models.CharField(max_length=100, primary_key=True)
    part = models.CharField(max_length=10)  # "worker" or "beat"
    fingerprint = models.CharField(max_length=50)  # of its release and secret key
    reaches_broker = models.BooleanField(null=True)  # only the scheduler checks
    seen_at = models.DateTimeField()

    class Meta:
        db_table = "jobs_pulse"

    def __str__(self) -> str:
        return f"{self.part} {self.process}"
