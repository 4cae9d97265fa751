"""Writing a backup: a ZIP file of the tables, the stored files and the secret key."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import orjson
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from diagnosis_site import __version__
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.operations.backups.tables import list_backup_models, write_table
from diagnosis_site.paths import atomic_write

FORMAT_VERSION = 1
MANIFEST_MEMBER, SECRET_KEY_MEMBER, FILES_PREFIX, TABLES_PREFIX = (
    "pretest.json",
    "secret_key",
    "files/",
    "tables/",
)
MAX_ATTEMPTS = 5


class StoredFileDeletedError(Exception):
    """A stored file was deleted before it was copied, so the snapshot may still have needed it."""


def write_backup(path: Path) -> dict[str, int]:
    """Write a backup to `path` atomically, verify it, and return row counts by table."""
    try:
        for _ in range(MAX_ATTEMPTS):
            with suppress(StoredFileDeletedError), atomic_write(path) as temporary_file:
                with ZipFile(temporary_file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                    row_counts = _write_archive(archive)
                with ZipFile(temporary_file) as archive:
                    if archive.testzip():
                        raise ServiceError(f"{path} did not read back as it was written.")
                return row_counts
    except OSError as error:
        raise ServiceError(f"Cannot write {path}: {error.strerror or error}.") from error
    raise ServiceError("Stored files kept changing during the backup. Try again.")


def iter_stored_files(directory: str = "") -> Iterator[str]:
    """Yield the name of every file below `directory` in the file store."""
    with suppress(FileNotFoundError):
        subdirectories, files = default_storage.listdir(directory)
        yield from (directory + name for name in files)
        for name in subdirectories:
            yield from iter_stored_files(f"{directory}{name}/")


def _write_archive(archive: ZipFile) -> dict[str, int]:
    initial_names = set(iter_stored_files())
    with read_snapshot():
        loader = MigrationLoader(connection)  # this first query establishes the snapshot
        # A file that the snapshot refers to existed just before it, or just after.
        for name in sorted(initial_names | set(iter_stored_files())):
            _copy_stored_file(name, archive)
        migrations = sorted(loader.applied_migrations.keys() & loader.graph.nodes.keys())
        row_counts = {}
        for model in list_backup_models(migrations, loader):
            table = model._meta.db_table
            with archive.open(
                f"{TABLES_PREFIX}{table}.jsonl", "w", force_zip64=True
            ) as destination:
                row_counts[table] = write_table(model, destination)
    manifest = {
        "format": FORMAT_VERSION,
        "release": __version__,
        "made": timezone.now(),
        "migrations": migrations,
        "rows": row_counts,
    }
    archive.writestr(SECRET_KEY_MEMBER, settings.SECRET_KEY)
    archive.writestr(MANIFEST_MEMBER, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
    return row_counts


def _copy_stored_file(name: str, archive: ZipFile) -> None:
    try:
        with (
            default_storage.open(name) as source,
            archive.open(FILES_PREFIX + name, "w", force_zip64=True) as destination,
        ):
            shutil.copyfileobj(source, destination)
    except FileNotFoundError as error:
        raise StoredFileDeletedError from error
