"""Heartbeats of worker and scheduler processes, stored in the database that all hosts share."""

import os
import socket
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from diagnosis_site import __version__
from diagnosis_site.jobs.models import ProcessHeartbeat


def get_process_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()[:80]}:{pid or os.getpid()}"


def compute_settings_fingerprint() -> str:
    """Return an HMAC of the release and time zone, keyed by the secret key, to compare hosts."""
    return salted_hmac(
        "pulse", f"{__version__} {settings.TIME_ZONE}", algorithm="sha256"
    ).hexdigest()[:16]


def record_process_heartbeat(service: str, *, reaches_broker: bool | None = None) -> None:
    """Record that this process is alive and runs `service`, which is "worker" or "beat"."""
    ProcessHeartbeat(
        get_process_name(), service, compute_settings_fingerprint(), reaches_broker, timezone.now()
    ).save()


def list_live_processes() -> QuerySet[ProcessHeartbeat]:
    cutoff = timezone.now() - timedelta(seconds=settings.JOB_STALE_SECONDS)
    return ProcessHeartbeat.objects.filter(seen_at__gte=cutoff)


def is_running_on_this_host(service: str) -> bool:
    hostname = get_process_name().rpartition(":")[0]
    return list_live_processes().filter(part=service, process__startswith=f"{hostname}:").exists()


def delete_stale_heartbeats() -> None:
    ProcessHeartbeat.objects.exclude(process__in=list_live_processes()).delete()
