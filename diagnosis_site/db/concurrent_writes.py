"""Running independent transactions on several database connections at once."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from django.db import connection

from diagnosis_site.db.batch_writes import has_single_writer


def get_max_reader_count(requested_count: int) -> int:
    """Return `requested_count`, or 1 inside a transaction, which other connections cannot see."""
    return 1 if connection.in_atomic_block else requested_count


def get_max_writer_count(requested_count: int) -> int:
    """Return `requested_count`, or 1 on SQLite and inside a transaction."""
    return 1 if has_single_writer() else get_max_reader_count(requested_count)


def run_concurrently(tasks: Iterator[Callable[[], object]], thread_count: int) -> None:
    """Call each of `tasks` on one of `thread_count` threads, which include the calling thread.

    Each thread has its own connection and a copy of the caller's context variables. `tasks` is
    advanced by one thread at a time. After an exception no further task starts, and the exception
    is raised once the running tasks have ended.
    """
    iterator_lock, stop_event = threading.Lock(), threading.Event()

    def get_next_task() -> Callable[[], object] | None:
        with iterator_lock:
            return None if stop_event.is_set() else next(tasks, None)

    def run_tasks() -> None:
        try:
            while task := get_next_task():
                task()
        finally:
            stop_event.set()

    def run_tasks_and_disconnect() -> None:
        try:
            run_tasks()
        finally:
            connection.close()

    with ThreadPoolExecutor(thread_count) as pool:
        futures = [
            pool.submit(copy_context().run, run_tasks_and_disconnect)
            for _ in range(thread_count - 1)
        ]
        run_tasks()
    for future in futures:
        future.result()
