"""The scheduler process: Celery beat for periodic tasks, and a thread that recovers jobs."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

from celery.beat import ScheduleEntry, Scheduler
from celery.schedules import crontab
from django.conf import settings
from django.db import close_old_connections

from diagnosis_site.celery import app
from diagnosis_site.jobs import broker
from diagnosis_site.jobs.processes import record_process_heartbeat
from diagnosis_site.jobs.recovery import recover_jobs
from diagnosis_site.jobs.registry import get_task, list_periodic_tasks

logger = logging.getLogger(__name__)


class LocalScheduler(Scheduler):
    """A scheduler that calls each task in its own process, independently of the broker."""

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        try:
            close_old_connections()
            get_task(str(entry.task)).import_function()()
        except Exception:
            logger.exception("Periodic task %s failed", entry.task)

    @property
    def producer(self) -> None:  # type: ignore[override]
        return None


def run_beat() -> None:
    threading.Thread(target=_run_recovery_loop, daemon=True).start()
    scheduler = create_scheduler()
    while True:
        time.sleep(max(scheduler.tick(), 0))


def create_scheduler() -> Scheduler:
    schedule = {
        task.name: {"task": task.name, "schedule": crontab(minute=f"*/{task.interval_minutes}")}
        for task in list_periodic_tasks()
    }
    scheduler = LocalScheduler(app, lazy=True)  # omits Celery's result cleanup entry
    scheduler.update_from_dict(schedule)
    return scheduler


def _run_recovery_loop() -> None:
    """Check the broker, record a heartbeat and recover jobs, every `JOB_HEARTBEAT_SECONDS`."""
    interval, was_broker_up, was_disconnected = settings.JOB_HEARTBEAT_SECONDS, True, True
    while True:
        is_broker_up = broker.is_available()
        if was_broker_up and not is_broker_up:
            logger.warning("The broker is not answering. Jobs will wait for it.")
        was_broker_up = is_broker_up
        try:
            close_old_connections()
            started_at = time.monotonic()
            record_process_heartbeat("beat", reaches_broker=is_broker_up)
            if was_disconnected or time.monotonic() - started_at > interval:
                # A database outage also blocks heartbeats. Wait for them before requeueing.
                time.sleep(2 * interval)
            was_disconnected = False
            with suppress(broker.BrokerUnavailableError):
                recover_jobs()
        except Exception:
            logger.exception("Job recovery failed")
            was_disconnected = True
        time.sleep(interval)
