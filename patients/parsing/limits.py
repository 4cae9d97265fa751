"""Limits on a file's size and dimensions."""

from patients.parsing.exceptions import UnreadableFileError

MEGABYTE = 1024 * 1024
MAX_BYTES = 200 * MEGABYTE
MAX_ROWS = 2_000_000
MAX_COLUMNS = 500
MAX_UNPACKED_BYTES = 500 * MEGABYTE  # of a workbook, which is a zip archive
MAX_WORKBOOK_MEMORY = 2048 * MEGABYTE


def check_size(size: int) -> None:
    """Raise `UnreadableFileError` if `size`, in bytes, is zero or above `MAX_BYTES`."""
    if size == 0:
        raise UnreadableFileError("The file is empty. Export it again.")
    if size > MAX_BYTES:
        raise UnreadableFileError(
            f"The file is larger than the limit of {MAX_BYTES // MEGABYTE} MB. Split it into parts."
        )


def check_shape(rows: int = 0, columns: int = 0) -> None:
    """Raise `UnreadableFileError` if `rows` or `columns` exceeds its limit."""
    if rows > MAX_ROWS:
        raise UnreadableFileError(f"The file has more than {MAX_ROWS:,} rows. Split it into parts.")
    if columns > MAX_COLUMNS:
        raise UnreadableFileError(
            f"The file has more than {MAX_COLUMNS} columns. Delete those that are not needed."
        )
