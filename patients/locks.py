"""The lock order of every write that concerns a patient.

1. The patient-data lock, which `patient_transaction` takes. It is exclusive for a write that
   changes which patient a record number identifies or which rows exist site-wide: merge, renumber,
   erase, withdraw and purge. It is shared for every other write.
2. Job and import rows.
3. Visit rows, by ascending id: `lock_visits`.
4. New record numbers, in ascending order: `patients.services.identification.insert_patients`.
5. Patient rows, by ascending id: `lock_patients`.
6. The row of the job that is writing a chunk: `ThrottledTransactions`. Any other transaction that
   locks that row, at step 2, takes no later lock unless it has step 1's lock exclusively.

SQLite has one writer at a time, so there the transaction alone is the lock.
"""

from collections.abc import Callable, Collection
from functools import wraps
from uuid import UUID

from django.db import connection

from diagnosis_site.db.bulk import combine_inserts
from diagnosis_site.db.locks import acquire_advisory_lock, run_with_deadlock_retry
from patients.models import Patient, Visit

PATIENT_DATA_LOCK = "patient data"


def run_patient_transaction[T](operation: Callable[[], T], *, exclusive: bool = False) -> T:
    """Call `operation` in a transaction that holds the patient-data lock.

    `operation` is called again after a deadlock, so it must defer every effect outside the
    database to `transaction.on_commit`.
    """

    def run_locked_operation() -> T:
        acquire_advisory_lock(PATIENT_DATA_LOCK, exclusive=exclusive)
        with combine_inserts():
            return operation()

    return run_with_deadlock_retry(run_locked_operation)


def patient_transaction[**P, T](
    *, exclusive: bool = False
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Decorator form of `run_patient_transaction`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
            return run_patient_transaction(lambda: function(*args, **kwargs), exclusive=exclusive)

        return wrapper

    return decorate


def lock_visits(visit_ids: Collection[UUID]) -> None:
    _lock_rows(Visit, visit_ids)


def lock_patients(patient_ids: Collection[UUID]) -> None:
    _lock_rows(Patient, patient_ids)


def _lock_rows(model: type[Patient | Visit], ids: Collection[UUID]) -> None:
    if ids and connection.features.has_select_for_update:
        rows = model.objects.filter(id__in=ids).order_by("id").select_for_update(no_key=True)
        list(rows.values_list("id"))
