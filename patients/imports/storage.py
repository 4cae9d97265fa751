"""Uploads and generated CSV files in the default storage."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage, storages
from django.http import FileResponse, Http404

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.spreadsheet import iter_csv_chunks
from patients.parsing import limits
from patients.parsing.exceptions import UnreadableFileError


def store_upload(name: str, file: File[Any]) -> None:
    try:
        limits.check_size(file.size)
    except UnreadableFileError as error:
        raise ServiceError.for_field("file", "invalid", str(error)) from error
    default_storage.save(name, file)


@contextmanager
def get_local_path(name: str) -> Iterator[Path]:
    """Yield a local path of the stored file `name`, downloading it if the storage is remote."""
    if not default_storage.exists(name):
        raise UnreadableFileError("The uploaded file is no longer here. Upload it again.")
    if isinstance(storages["default"], FileSystemStorage):
        yield Path(default_storage.path(name))
        return
    with NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as local_file:
        with default_storage.open(name) as stored_file:
            shutil.copyfileobj(stored_file, local_file)
        local_file.flush()
        yield Path(local_file.name)


@contextmanager
def create_temporary_csv(
    header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Iterator[File[bytes]]:
    with TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as csv_file:
        csv_file.write("\N{BYTE ORDER MARK}".encode())  # which Excel needs to read it as UTF-8
        csv_file.writelines(chunk.encode() for chunk in iter_csv_chunks(header, rows))
        csv_file.flush()  # so that `File.size` includes buffered bytes
        yield File(csv_file, "rows.csv")


def replace_stored_file(name: str, file: File[Any]) -> None:
    default_storage.delete(name)
    default_storage.save(name, file)


def build_download_response(name: str, filename: str) -> FileResponse:
    if not default_storage.exists(name):
        raise Http404
    return FileResponse(
        default_storage.open(name),
        as_attachment=True,
        filename=filename,
        content_type="text/csv; charset=utf-8",
    )
