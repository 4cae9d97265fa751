"""The parts of restoring a backup that differ between SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction

from diagnosis_site.db.foreign_keys import PARENT_TABLES
from diagnosis_site.db.queries import fetch_one
from diagnosis_site.db.schema import ModelClass
from diagnosis_site.db.sqlite import is_sqlite

OTHER_SESSIONS_SQL = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
    AND application_name = 'pretest' AND pid <> pg_backend_pid()
    AND wait_event IS DISTINCT FROM 'advisory'
"""


def has_other_sessions() -> bool:
    """Return whether another Pretest process is connected to the PostgreSQL database."""
    return not is_sqlite() and fetch_one(OTHER_SESSIONS_SQL) is not None


def replace_database() -> AbstractContextManager[None]:
    """Switch to an empty database, which replaces the site's only if the block succeeds."""
    return _replace_sqlite_file() if is_sqlite() else _replace_postgresql_tables()


@contextmanager
def reload_tables(models: list[ModelClass]) -> Iterator[list[ModelClass]]:
    """Empty the tables of `models` in a transaction, and yield `models` in the order to fill them.

    Constraints are checked, and sequences reset, when the block ends.
    """
    with (
        connection.constraint_checks_disabled(),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        if not is_sqlite():
            # A migration that adds a foreign key makes it immediate for the whole transaction.
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for model in models:  # a data migration may have inserted rows
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
        yield sorted(models, key=lambda model: model._meta.db_table not in PARENT_TABLES)
        connection.check_constraints()
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        if not is_sqlite():
            cursor.execute("ANALYZE")


@contextmanager
def _replace_postgresql_tables() -> Iterator[None]:
    prefixes = ("django_", *(f"{app.label}_" for app in apps.get_app_configs() if app.models))
    with transaction.atomic(), connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            if table.startswith(prefixes):
                cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
        yield


@contextmanager
def _replace_sqlite_file() -> Iterator[None]:
    database_path = Path(connection.settings_dict["NAME"])
    temporary_path = database_path.with_suffix(".restoring")
    connection.close()
    _delete_sqlite_files(temporary_path)
    connection.settings_dict["NAME"] = temporary_path
    try:
        yield
        # Closing also checkpoints, but on a full disk it would fail without raising.
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.close()
        _delete_sqlite_files(database_path, ("-wal", "-shm"))
        temporary_path.replace(database_path)
    finally:
        connection.close()
        connection.settings_dict["NAME"] = database_path
        _delete_sqlite_files(temporary_path)


def _delete_sqlite_files(path: Path, suffixes: tuple[str, ...] = ("", "-wal", "-shm")) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
