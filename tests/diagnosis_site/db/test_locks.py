import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from diagnosis_site.db.locks import MAX_ATTEMPTS, acquire_advisory_lock, run_with_deadlock_retry
from diagnosis_site.exceptions import ConflictError


def insert_row(key):
    Session.objects.create(session_key=key, expire_date=timezone.now())


@pytest.mark.slow
def test_opposite_lock_orders_both_commit_once(transactional_db):
    """Acquire locks in opposite orders, and assert that each transaction commits once.

    On PostgreSQL this deadlocks inside an outer transaction. SQLite has no deadlocks.
    """
    first_locks_held = threading.Barrier(2 if connection.vendor == "postgresql" else 1)
    attempts = []

    def write(first, second):
        def run_operation():
            attempts.append(first)
            insert_row(first)
            acquire_advisory_lock(first)
            if attempts.count(first) == 1:
                first_locks_held.wait(30)
            acquire_advisory_lock(second)

        try:
            with transaction.atomic():
                run_with_deadlock_retry(run_operation)
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab", "ba"))
    assert len(attempts) == first_locks_held.parties + 1
    assert sorted(Session.objects.values_list("session_key", flat=True)) == ["a", "b"]


@pytest.mark.parametrize(
    ("cause", "expected_error", "expected_attempts"),
    [
        (psycopg.errors.DeadlockDetected, ConflictError, MAX_ATTEMPTS),
        (psycopg.errors.AdminShutdown, OperationalError, 1),
    ],
)
def test_retry_repeats_only_deadlocks(db, cause, expected_error, expected_attempts):
    attempts = []

    def run_operation():
        attempts.append(insert_row("a"))
        raise OperationalError from cause()

    with pytest.raises(expected_error):
        run_with_deadlock_retry(run_operation)
    assert len(attempts) == expected_attempts
    assert not Session.objects.exists()
