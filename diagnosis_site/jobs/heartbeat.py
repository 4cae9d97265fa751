"""The thread that sends a running job's heartbeats, and interrupts it if it must stop."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, connection

from diagnosis_site.jobs.context import JobContext, JobInterrupted

MAX_INTERRUPT_SIGNALS = 4


@contextmanager
def run_heartbeat_thread(context: JobContext, *, may_exit_process: bool) -> Iterator[None]:
    """Send heartbeats for `context` from a thread while the block runs.

    If the job must stop and runs on the main thread, SIGUSR2 interrupts it. If it ignores the
    signal and `may_exit_process` is true, the process exits.
    """
    if connection.in_atomic_block:  # the claim is invisible to other connections
        yield
        return
    task_returned = threading.Event()
    thread_id = threading.get_ident()
    is_main_thread = thread_id == threading.main_thread().ident

    def handle_interrupt_signal(*_: object) -> None:
        # In a transaction, the task's next call on `context` raises instead, at a safe point.
        should_stop = context.is_stop_requested and not (
            task_returned.is_set() or context.is_finished
        )
        if should_stop and not connection.in_atomic_block:
            raise JobInterrupted

    def monitor_job() -> None:
        _send_heartbeats_until_stopped(context, task_returned)
        if (
            is_main_thread
            and _interrupt_thread(context, task_returned, thread_id)
            and may_exit_process
        ):
            # Native code, such as a solver that never converges, does not run signal handlers.
            with suppress(Error):
                context.finish_interrupted_job()
            os._exit(1)

    if is_main_thread:
        signal.signal(signal.SIGUSR2, handle_interrupt_signal)
    threading.Thread(target=monitor_job, daemon=True).start()
    try:
        yield
    finally:
        task_returned.set()


def _send_heartbeats_until_stopped(context: JobContext, task_returned: threading.Event) -> None:
    while not (context.is_stop_requested or task_returned.wait(settings.JOB_HEARTBEAT_SECONDS)):
        try:
            context.send_heartbeat()
        except JobInterrupted:
            context.is_stop_requested = True
        except Error:
            connection.close()
    connection.close()


def _interrupt_thread(context: JobContext, task_returned: threading.Event, thread_id: int) -> bool:
    """Send SIGUSR2 to `thread_id` repeatedly, and return whether its task is still running."""
    for _ in range(MAX_INTERRUPT_SIGNALS):
        if task_returned.is_set() or context.is_finished:
            break
        signal.pthread_kill(thread_id, signal.SIGUSR2)
        task_returned.wait(settings.JOB_HEARTBEAT_SECONDS)
    return not (task_returned.is_set() or context.is_finished)
