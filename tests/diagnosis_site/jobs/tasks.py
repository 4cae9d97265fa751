"""Task functions for tests of the job engine."""

import errno
import signal
import time
from pathlib import Path

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.registry import list_tasks, register_task
from diagnosis_site.jobs.services import cancel_job


def get_task_name(task):
    """Return the name of the function `task`, registering it on first use."""
    name = f"tests.{task.__name__}"
    if name not in {registered.name for registered in list_tasks()}:
        register_task(name, f"{__name__}.{task.__name__}")
    return name


def store_result(context):
    with context.finish_in_transaction():
        User.objects.create(username=f"{context.job.id}/{context.job.attempt}")


def store_after_losing_claim(context):
    Job.objects.filter(id=context.job.id).update(attempt=context.job.attempt + 1)
    store_result(context)


def write_after_finishing(context):
    with context.finish_in_transaction():
        transaction.on_commit(lambda: time.sleep(0.3))
    User.objects.create(username="after-finish")


def raise_service_error(context):
    raise ServiceError("Too few records.")


def raise_unexpected_error(context):
    raise ValueError("Ada Lovelace")


def raise_disk_full(context):
    raise OSError(errno.ENOSPC, "No space left on device")


def raise_keyboard_interrupt(context):
    raise KeyboardInterrupt


def sleep_long(context):
    time.sleep(30)


def cancel_then_sleep(context):
    cancel_job(context.job)
    sleep_long(context)


def sleep_ignoring_signals(context):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    time.sleep(600)


def wait_for_file(context):
    while not Path(context.job.arguments["file"]).exists():
        time.sleep(0.05)
