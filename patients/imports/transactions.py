"""Short write transactions for a job, so that interactive writes are not blocked for long."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import QuerySet

from diagnosis_site.db.batch_writes import (
    check_deferred_constraints,
    delete_without_cascade,
    enlarge_page_cache,
    has_single_writer,
)
from diagnosis_site.jobs.context import JobContext
from patients.locks import run_patient_transaction

CHUNK_ROWS = 8_000
CASCADE_CHUNK_ROWS = 250
# SQLite has no lock queue: a waiting writer polls every 100 ms, so it needs a gap that long.
MAX_HOLD_SECONDS, GAP_SECONDS = 0.3, 0.11


class ThrottledTransactions:
    """Runs transactions under the patient-data lock, while `context` still owns its job."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._held_since = self._last_end = time.monotonic()
        enlarge_page_cache()

    def execute(self, write: Callable[[], object], *, exclusive: bool = False) -> None:
        """Run `write` in a transaction, first pausing if other writers need the database lock."""
        if time.monotonic() - self._last_end > GAP_SECONDS:
            self._held_since = time.monotonic()
        if has_single_writer() and time.monotonic() - self._held_since > MAX_HOLD_SECONDS:
            time.sleep(max(0, GAP_SECONDS - (time.monotonic() - self._last_end)))
            self._held_since = time.monotonic()

        def write_and_renew_claim() -> None:
            write()
            # The heartbeat rolls the write back if the claim is lost. It locks the job's row until
            # the commit, so all other work precedes it, or concurrent writers would wait.
            check_deferred_constraints()
            self._context.send_heartbeat()

        run_patient_transaction(write_and_renew_claim, exclusive=exclusive)
        self._last_end = time.monotonic()

    def delete_rows(self, rows: QuerySet[Any]) -> None:
        """Delete `rows` in chunks, without cascading and without loading them for signals."""
        chunk = rows[:CHUNK_ROWS]
        while chunk.exists():
            self.execute(partial(delete_without_cascade, chunk), exclusive=True)

    def delete_with_dependents(self, rows: QuerySet[Any]) -> None:
        """Delete `rows` in chunks, with the rows that refer to them."""

        def delete_chunk() -> None:
            keys = list(rows.values_list("pk", flat=True)[:CASCADE_CHUNK_ROWS])
            rows.model._default_manager.filter(pk__in=keys).delete()

        while rows.exists():
            self.execute(delete_chunk, exclusive=True)
