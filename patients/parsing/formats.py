"""Reading a file as rows of text. The format is detected from the content, not the file name."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import bytesense

from patients.parsing import limits
from patients.parsing.binary_process import NoteHandler, Rows, read_binary_sheets
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.header import choose_heading

HEADER_SEARCH_ROWS = 100  # rows searched for the header
SEPARATORS = ",;\t|"
# The encodings that spreadsheets and hospital systems write. More would cause false matches.
ENCODINGS = ["utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251"]
EXPORT_HINT = "Export the table as CSV or Excel (.xlsx), and upload that."
UNPACK_HINT = "Unpack it, and upload the CSV or Excel file inside."
NOT_TEXT_MESSAGE = (
    "This file is not a workbook, or text in an encoding that Pretest reads. "
    "Save the table as CSV UTF-8 or Excel (.xlsx), and upload that."
)
UNSUPPORTED_SIGNATURES = {
    rb"\s*%PDF": f"a PDF document. {EXPORT_HINT}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"a picture. {EXPORT_HINT}",
    rb"\x1f\x8b|BZh\d1AY|7z\xbc\xaf|Rar!|\xfd7zXZ": f"a compressed archive. {UNPACK_HINT}",
    rb"\{\\rtf": f"a word-processor document. {EXPORT_HINT}",
    rb"HEADER RECORD\*|PAR1|\0{12}\xc2\xea\x81": f"a SAS or Parquet data file. {EXPORT_HINT}",
    rb"SQLite format|....Standard (Jet|ACE)": f"a database. {EXPORT_HINT}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|meta)": (
        "a web page or XML, which some systems save under a spreadsheet's name. "
        "Open it in a spreadsheet, and save it as CSV or Excel (.xlsx)."
    ),
    rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\"": f"JSON. {EXPORT_HINT}",
}
BINARY_SIGNATURES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
    rb"\$FL[23]": "spss",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "stata",
}


def read_sheets(
    path: Path, count_headings: Callable[[list[str]], int], add_note: NoteHandler = lambda *_: None
) -> Iterator[tuple[str, Rows]]:
    """Yield each visible sheet's name and rows.

    `count_headings` returns the number of recognized headings in a row. `add_note` receives notes
    about a sheet.
    """
    kind = _detect_format(path)
    if kind == "text":
        yield "", _read_text_rows(path, count_headings)
        return
    for name, rows in read_binary_sheets(path, kind, add_note):
        yield name, rows if kind == "workbook" else _merge_variable_labels(rows, count_headings)


def iter_rows(path: Path) -> Rows:
    """Yield every row of every sheet, hidden sheets included, without looking for a header."""
    kind = _detect_format(path)
    if kind == "text":
        yield from _read_text_rows(path, lambda _: 0)
        return
    kind = "whole_workbook" if kind == "workbook" else kind
    for _, rows in read_binary_sheets(path, kind, lambda *_: None):
        yield from rows


def _detect_format(path: Path) -> str:
    """Return "text" or a value of `BINARY_KINDS`. Raise `UnreadableFileError` otherwise."""
    limits.check_size(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(512)
    for signature, kind in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, start):
            raise UnreadableFileError(f"This file is {kind}")
    if start.startswith(b"PK\x03\x04"):
        _check_archive(path)
    kinds = (kind for signature, kind in BINARY_SIGNATURES.items() if re.match(signature, start))
    return next(kinds, "text")


def _merge_variable_labels(rows: Rows, count_headings: Callable[[list[str]], int]) -> Rows:
    """Replace the first two rows, the variables' names and labels, with one header row."""
    pairs = zip(next(rows, []), next(rows, []), strict=False)
    yield [choose_heading(name, label, count_headings) for name, label in pairs]
    yield from rows


def _check_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if any(name.endswith(".iwa") or name == "Index.zip" for name in names):
                raise UnreadableFileError(
                    "This is an Apple Numbers file. In Numbers, choose File, Export To, CSV, "
                    "and upload that."
                )
            if "word/document.xml" in names:
                raise UnreadableFileError(f"This file is a Word document. {EXPORT_HINT}")
            if not any(name.startswith("xl/") or name == "content.xml" for name in names):
                raise UnreadableFileError(f"This file is a zip archive. {UNPACK_HINT}")
            if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_UNPACKED_BYTES:
                raise UnreadableFileError(
                    f"This workbook unpacks to more than the limit of "
                    f"{limits.MAX_UNPACKED_BYTES // limits.MEGABYTE} MB. Save the sheet as CSV."
                )
            # This also fails on a part that is longer than it claims to be.
            if archive.testzip():
                raise zipfile.BadZipFile
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UnreadableFileError(
            "This workbook is truncated or damaged. Save or download it again."
        ) from error


def _read_text_rows(path: Path, count_headings: Callable[[list[str]], int]) -> Rows:
    _check_line_count(path)
    with path.open(encoding=_detect_encoding(path), newline="") as file:
        try:
            first_lines = list(islice(file, HEADER_SEARCH_ROWS))
            if any("\0" in line for line in first_lines):
                raise UnreadableFileError(NOT_TEXT_MESSAGE)
            separator = _detect_separator(first_lines, count_headings)
            file.seek(0)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            yield from reader
        except UnicodeDecodeError as error:
            raise UnreadableFileError(NOT_TEXT_MESSAGE) from error
        except csv.Error as error:
            raise UnreadableFileError(
                f"A cell that reaches line {reader.line_num:,} is far too long. "
                "Look above it for a quotation mark that is never closed."
            ) from error


def _check_line_count(path: Path) -> None:
    data = path.read_bytes()
    if data.count(b"\n") > limits.MAX_ROWS + HEADER_SEARCH_ROWS and b'"' not in data:
        # With no quoted cells a line is a row, so the limit is checked before parsing.
        limits.check_shape(
            rows=sum(1 for _ in re.finditer(rb"[^\s,;|\0]\r?\n", data)) - HEADER_SEARCH_ROWS
        )


def _detect_encoding(path: Path) -> str:
    """Return the encoding of the file at `path`. Valid UTF-8 takes precedence over code pages."""
    encoding = bytesense.from_path(path, cp_isolation=ENCODINGS, use_hints=False).encoding
    if encoding is None:
        raise UnreadableFileError(NOT_TEXT_MESSAGE)
    return encoding


def _detect_separator(first_lines: list[str], count_headings: Callable[[list[str]], int]) -> str:
    """Return the separator that yields most recognized headings, then most rows of equal width."""

    def score_separator(separator: str) -> tuple[int, int, int]:
        truncated_lines = (line[:20_000] for line in first_lines)
        try:
            rows = list(csv.reader(truncated_lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0, 0, 0
        widths = [len(row) for row in rows if len(row) > 1]
        modal_width = max(set(widths), key=widths.count, default=0)
        heading_count = max((count_headings(row) for row in rows if len(row) > 1), default=0)
        return heading_count, widths.count(modal_width), modal_width

    scores = {separator: score_separator(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] or score_separator(" ")[2] < 3 else " "
