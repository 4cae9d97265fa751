"""Advisory locks, deadlock retries and read snapshots, on PostgreSQL and SQLite."""

import hashlib
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, transaction
from django.utils.translation import gettext

from diagnosis_site.db.queries import execute_prepared
from diagnosis_site.exceptions import ConflictError, ErrorDetail

DEADLOCK_SQLSTATE = "40P01"
MAX_ATTEMPTS = 4
MAX_BACKOFF_SECONDS = 0.05


def acquire_advisory_lock(name: str, *, exclusive: bool = True) -> None:
    """Lock `name` until the current transaction ends.

    Does nothing on SQLite, where a write transaction already excludes every other.
    """
    if connection.vendor == "postgresql":
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        function = "pg_advisory_xact_lock" if exclusive else "pg_advisory_xact_lock_shared"
        execute_prepared(f"SELECT {function}(%s)", [key])


def run_with_deadlock_retry[T](operation: Callable[[], T]) -> T:
    """Call `operation` in a transaction or savepoint, and retry it after a deadlock.

    Raises `ConflictError` with the code `concurrent_write` after `MAX_ATTEMPTS` deadlocks.
    """
    for _ in range(MAX_ATTEMPTS):
        try:
            with transaction.atomic():
                return operation()
        except OperationalError as error:
            if getattr(error.__cause__, "sqlstate", None) != DEADLOCK_SQLSTATE:
                raise
        time.sleep(random.uniform(0, MAX_BACKOFF_SECONDS))
    detail = gettext("Someone else is changing the same records. Nothing was saved. Try again.")
    raise ConflictError(detail, [ErrorDetail(None, "concurrent_write", detail)])


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Run read-only queries against one snapshot, without blocking a writer.

    Inside another transaction, the queries run in that transaction.
    """
    connection.ensure_connection()
    if connection.in_atomic_block or getattr(connection.connection, "in_transaction", False):
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
