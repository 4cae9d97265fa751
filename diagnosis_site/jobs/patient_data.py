"""Inventory entries of the job engine. A job's arguments and messages name no patient."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone

from diagnosis_site.inventory import Store, register_store
from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.processes import delete_stale_heartbeats

RETENTION_PERIOD = timedelta(days=30)
MAX_DELETED_PER_CALL = 500


def delete_finished_jobs() -> None:
    """Delete jobs that ended over `RETENTION_PERIOD` ago, with their children.

    A job stays while another table refers to it, since that row's status is read from it.
    """
    jobs = Job.objects.filter(parent=None, finished_at__lt=timezone.now() - RETENTION_PERIOD)
    relations: list[Any] = list(Job._meta.get_fields(include_hidden=True))
    for relation in relations:
        if relation.one_to_many and relation.related_model is not Job:
            referrers = relation.related_model._base_manager
            jobs = jobs.exclude(Exists(referrers.filter(**{relation.field.name: OuterRef("id")})))
    Job.objects.filter(
        id__in=list(jobs.values_list("id", flat=True)[:MAX_DELETED_PER_CALL])
    ).delete()


def delete_delivered_messages() -> None:
    from diagnosis_site.jobs import broker  # web processes load Celery only if they need it

    broker.purge_delivered_messages()


register_store(Store(name="Jobs", tables=("jobs.Job",), delete_expired=delete_finished_jobs))
register_store(
    Store(
        name="Process heartbeats",
        tables=("jobs.ProcessHeartbeat",),
        delete_expired=delete_stale_heartbeats,
    )
)
register_store(
    Store(
        name="Embedded broker",
        home_paths=("broker.sqlite3*",),
        delete_expired=delete_delivered_messages,
    )
)
