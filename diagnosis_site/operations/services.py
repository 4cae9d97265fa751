"""Creating and restoring backups."""

import fcntl
import logging
import time
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, connection
from django.template.defaultfilters import pluralize
from django.utils.module_loading import import_string

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.services import record_audit_entries, record_audit_entry
from diagnosis_site.db.schema import lock_schema
from diagnosis_site.db.sqlite import is_sqlite
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.operations.backups.loader import IN_USE_MESSAGE, load_backup
from diagnosis_site.operations.backups.writer import write_backup
from diagnosis_site.operations.bootstrap import bootstrap_database
from diagnosis_site.paths import IN_USE_LOCK_FILENAME, lock_file

logger = logging.getLogger(__name__)
SUMMARY_TABLES = {
    "patient": "patients_patient",
    "record": "patients_visit",
    "assessment": "assessments_assessment",
}


def create_backup(path: Path, *, replace: bool) -> str:
    """Write a backup to `path`, overwriting a file only if `replace`, and return a summary."""
    if path.exists() and not path.is_file():
        raise ServiceError(f"{path} is not a file. Give the name of the backup to write.")
    if path.exists() and path.stat().st_size and not replace:
        raise ServiceError(f"{path} exists. Choose another name, or add --replace.")
    bootstrap_database(upgrade=False)  # so that a backup can precede an upgrade
    row_counts = write_backup(path)
    try:
        record_audit_entry(User.objects.get_command_line_user(), "site.backed_up")
    except DatabaseError:
        # A backup must succeed on a full disk, and on a schema that is not yet migrated.
        logger.warning("The backup is complete, but could not be recorded in the audit trail.")
    return _format_row_counts(row_counts)


def restore_backup(path: Path, *, replace: bool) -> str:
    """Restore the backup at `path`, repeat later erasures, and return a summary.

    Raises `ServiceError` if the site is in use, or if it holds data and `replace` is false.
    """
    try:
        with (
            lock_file(settings.HOME / IN_USE_LOCK_FILENAME, fcntl.LOCK_EX | fcntl.LOCK_NB),
            lock_schema(),
        ):
            erased_ids = _list_erased_patient_ids()
            row_counts = load_backup(path, replace=replace)
            archived_path = _archive_sqlite_database()
    except BlockingIOError as error:
        raise ServiceError(IN_USE_MESSAGE) from error
    except OSError as error:
        raise ServiceError(f"Cannot restore {path}: {error.strerror}.") from error
    bootstrap_database()
    user = User.objects.get_command_line_user()
    record_audit_entry(user, "site.restored")
    summary = _format_row_counts(row_counts)
    if erased_count := import_string(settings.REPEAT_ERASURES)(user=user, patient_ids=erased_ids):
        summary += f". Erased again: {erased_count:,} patient{pluralize(erased_count)}"
    # Patients who are not in this backup may be in the next one that is restored.
    record_audit_entries(
        user, "patient.erased", patients=list(erased_ids - _list_erased_patient_ids())
    )
    if archived_path:
        summary += f". The SQLite database is now {archived_path}, for 30 days or until an erasure"
    return summary


def _list_erased_patient_ids() -> set[UUID]:
    """Return the ids of erased patients, or an empty set if the database is empty or damaged."""
    with suppress(DatabaseError):
        if AuditEntry._meta.db_table in connection.introspection.table_names():
            entries = AuditEntry.objects.filter(action="patient.erased")
            return {
                patient_id for patient_id in entries.values_list("patient", flat=True) if patient_id
            }
    return set()


def _archive_sqlite_database() -> Path | None:
    """After a move to PostgreSQL, move the SQLite files to `backups/`, where they expire."""
    source = settings.HOME / "pretest.sqlite3"
    if is_sqlite() or not source.exists():
        return None
    destination = settings.HOME / "backups" / f"before-postgresql-{int(time.time())}.sqlite3"
    destination.parent.mkdir(exist_ok=True)
    for path in settings.HOME.glob(f"{source.name}*"):
        path.rename(f"{destination}{path.name.removeprefix(source.name)}").touch()
    return destination


def _format_row_counts(row_counts: dict[str, int]) -> str:
    counts = ((noun, row_counts.get(table, 0)) for noun, table in SUMMARY_TABLES.items())
    return ", ".join(f"{count:,} {noun}{pluralize(count)}" for noun, count in counts)
