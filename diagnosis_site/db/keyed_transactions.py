"""Transactions that are serialized by a key, and take no other lock before their first write."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection, transaction


@contextmanager
def open_keyed_transaction(digest: str) -> Iterator[None]:
    """Open a transaction that holds an exclusive lock on the hexadecimal key `digest`.

    The lock is released when its process exits, so it needs no timeout.
    """
    if connection.vendor == "postgresql":
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [int(digest[:15], 16)])
            yield
        return
    # SQLite implies one host, so a file lock suffices. A fixed set of 256 files needs no cleanup.
    lock_directory = settings.HOME / "locks"
    lock_directory.mkdir(exist_ok=True)
    with (lock_directory / f"request-{digest[:2]}").open("a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        with connection.execute_wrapper(_DeferredBeginWrapper()), transaction.atomic():
            yield


class _DeferredBeginWrapper:
    """Defers SQLite's BEGIN, which blocks other writers, until the first non-SELECT statement.

    The savepoint of a service's own `atomic` block triggers it, so the write lock is acquired at
    the same point as without the outer transaction.
    """

    def __init__(self) -> None:
        self._begin_sql = ""

    def __call__(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        if sql.startswith("BEGIN"):
            self._begin_sql = sql
            return None
        if self._begin_sql and not sql.lstrip().startswith("SELECT"):
            execute(self._begin_sql, None, False, context)
            self._begin_sql = ""
        return execute(sql, params, many, context)
