"""The Celery worker."""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from typing import Any
from uuid import UUID

from billiard import active_children, get_logger
from celery import signals
from celery.apps.worker import Worker
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import Error, close_old_connections, connection, connections

from diagnosis_site.celery import app
from diagnosis_site.jobs import broker
from diagnosis_site.jobs.models import ProcessHeartbeat
from diagnosis_site.jobs.processes import get_process_name, record_process_heartbeat
from diagnosis_site.jobs.recovery import requeue_worker_jobs
from diagnosis_site.jobs.runner import run_job


@app.task(name=broker.CELERY_TASK_NAME)
def run_job_message(job_id: str) -> None:
    close_old_connections()  # as between requests: the database may have restarted
    run_job(UUID(job_id), may_exit_process=True)


class FastShutdownWorker(Worker):
    """A worker that exits at once and requeues its jobs, where Celery would wait for them."""

    def install_platform_tweaks(self, worker: Any) -> None:
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, _shut_down_worker)


def run_worker(process_count: int) -> None:
    """Run a Celery worker with `process_count` pool processes until it is signalled."""
    # Celery's warning about running as root concerns pickled messages. Ours are JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    broker.is_available()  # declares the queues under a lock; the worker retries if it is down
    connections.close_all()  # a connection must not cross a fork
    signals.setup_logging.connect(_disable_celery_logging)
    signals.worker_process_init.connect(_start_heartbeat_thread)
    options: dict[str, Any] = {
        "without_gossip": True,
        "without_mingle": True,
        "without_heartbeat": True,
    }
    FastShutdownWorker(app=app, concurrency=process_count, quiet=True, **options).start()


def _disable_celery_logging(**_: Any) -> None:
    """Receive `setup_logging`, which stops Celery from configuring logging itself."""
    get_logger().propagate = True  # or the pool would print unredacted errors


def _start_heartbeat_thread(**_: Any) -> None:
    def send_heartbeats() -> None:
        while True:
            try:
                record_process_heartbeat("worker")
            except Error:
                connection.close()
            time.sleep(settings.JOB_STALE_SECONDS / 4)

    threading.Thread(target=send_heartbeats, daemon=True).start()


def _shut_down_worker(*_: object) -> None:
    """Kill the pool processes, requeue their jobs and exit."""
    pids = [child.pid for child in active_children() if child.pid]
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with suppress(Error):  # recovery then requeues the jobs
        names = [get_process_name(pid) for pid in pids]
        requeue_worker_jobs(names)
        ProcessHeartbeat.objects.filter(process__in=names).delete()
    os._exit(0)
