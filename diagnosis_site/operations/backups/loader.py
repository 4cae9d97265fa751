"""Loading a backup into SQLite or PostgreSQL. A failure leaves the database unchanged."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import orjson
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader

from diagnosis_site.accounts.models import User
from diagnosis_site.db.restore import has_other_sessions, reload_tables, replace_database
from diagnosis_site.db.schema import apply_migrations
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.operations.backups.tables import list_backup_models, read_table
from diagnosis_site.operations.backups.writer import (
    FILES_PREFIX,
    FORMAT_VERSION,
    MANIFEST_MEMBER,
    SECRET_KEY_MEMBER,
    TABLES_PREFIX,
    iter_stored_files,
)
from diagnosis_site.paths import SECRET_KEY_FILENAME, atomic_write

IN_USE_MESSAGE = "This site is in use. Stop it on every machine, then restore."


def load_backup(path: Path, *, replace: bool) -> dict[str, int]:
    """Load the tables, files and key of the backup at `path`, and return row counts by table.

    The schema is left at the backup's migrations, for `bootstrap_database` to upgrade. With
    `replace`, existing data is discarded.
    """
    with _open_backup(path) as (archive, manifest):
        secret_key = archive.read(SECRET_KEY_MEMBER).decode()
        _check_restore_preconditions(secret_key, replace=replace)
        file_names = {
            name.removeprefix(FILES_PREFIX)
            for name in archive.namelist()
            if name.startswith(FILES_PREFIX)
        }
        with replace_database():
            _load_tables(archive, manifest)
            for name in file_names:
                default_storage.delete(name)
                with archive.open(FILES_PREFIX + name) as source:
                    default_storage.save(name, File(source))
    if not settings.IS_SECRET_KEY_CONFIGURED:
        with atomic_write(settings.HOME / SECRET_KEY_FILENAME) as key_file:
            key_file.write(secret_key.encode())
        settings.SECRET_KEY = secret_key
    if replace:
        for name in set(iter_stored_files()) - file_names:
            default_storage.delete(name)
    return manifest["rows"]


@contextmanager
def _open_backup(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """Yield the archive at `path` and its manifest, after verifying both."""
    damaged_error = ServiceError(
        f"{path} is not a Pretest backup, or is damaged. Nothing was changed."
    )
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            manifest = orjson.loads(archive.read(MANIFEST_MEMBER))
            required_members = {
                SECRET_KEY_MEMBER,
                *(f"{TABLES_PREFIX}{table}.jsonl" for table in manifest["rows"]),
            }
            if archive.testzip() or required_members - set(archive.namelist()):
                raise damaged_error
        except (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
            raise damaged_error from error
        manifest["migrations"] = {tuple(migration) for migration in manifest["migrations"]}
        known_migrations = MigrationLoader(None).graph.nodes.keys()
        if manifest["format"] > FORMAT_VERSION or manifest["migrations"] - known_migrations:
            raise ServiceError(
                f"{path} was made by a later release, {manifest['release']}. Upgrade, then restore."
            )
        yield archive, manifest


def _check_restore_preconditions(secret_key: str, *, replace: bool) -> None:
    if settings.IS_SECRET_KEY_CONFIGURED and secret_key != settings.SECRET_KEY:
        raise ServiceError(
            "PRETEST_SECRET_KEY is not the key that this backup was made with. Unset it, or set "
            f"it to what `unzip -p FILE {SECRET_KEY_MEMBER}` prints."
        )
    if has_other_sessions():
        raise ServiceError(IN_USE_MESSAGE)
    if not replace and _has_data():
        raise ServiceError(
            "This site already holds data. Restore into a new PRETEST_HOME or database, or add "
            "--replace to discard everything here."
        )


def _has_data() -> bool:
    """Return whether the database has a user, or has tables that cannot be read as Pretest's."""
    try:
        return bool(connection.introspection.table_names()) and User.objects.exists()
    except DatabaseError:
        return True


def _load_tables(archive: ZipFile, manifest: dict[str, Any]) -> None:
    apply_migrations(manifest["migrations"])
    models = list_backup_models(manifest["migrations"], MigrationLoader(connection))
    with reload_tables(models) as ordered_models:
        for model in ordered_models:
            table = model._meta.db_table
            with archive.open(f"{TABLES_PREFIX}{table}.jsonl") as source:
                read_table(model, BufferedReader(source))  # type: ignore[type-var]
            if model._base_manager.count() != manifest["rows"][table]:
                raise ServiceError(f"The backup lacks rows of {table}. Nothing was changed.")
