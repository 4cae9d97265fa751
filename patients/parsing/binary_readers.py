"""The child process of `binary_process.read_binary_sheets`. It prints one JSON message per line.

A sheet is its name, its rows, and then null. An object is a note or an error.
"""

import contextlib
import datetime
import json
import resource
import struct
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetVisibleEnum,
)

from patients.parsing import limits
from patients.parsing.cell_formats import RowFormat, WorkbookFormats, open_formats, render_number
from patients.parsing.exceptions import UnreadableFileError


def read_workbook(path: Path, *, include_hidden_sheets: bool) -> Iterator[object]:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    formats = open_formats(path)
    for metadata in book.sheets_metadata:
        if metadata.visible != SheetVisibleEnum.Visible and not include_hidden_sheets:
            continue
        try:
            sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=True)
            merged_ranges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(metadata.name, load_merged_cells=False)
            merged_ranges = []
        if sheet.start is not None:
            limits.check_shape(columns=sheet.width)
            yield from _read_sheet(sheet, merged_ranges, formats)


def _read_sheet(
    sheet: CalamineSheet,
    merged_ranges: list[tuple[tuple[int, int], tuple[int, int]]],
    formats: WorkbookFormats,
) -> Iterator[object]:
    """Yield the cells as displayed. A vertically merged cell fills each row that it spans."""
    assert sheet.end
    merges_by_row = defaultdict(list)
    for (first_row, column), (last_row, _) in merged_ranges:
        merges_by_row[first_row].append((column, last_row))
    row_formats = formats.iter_row_formats(sheet.name)
    row_format: RowFormat | None = next(row_formats, None)
    open_merges: dict[int, tuple[int, str]] = {}  # by column index: last row index and text
    hidden_row_count = 0
    yield sheet.name
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for index, cells in enumerate(rows):
        row, first_column = list(map(format_cell, cells)), sheet.end[1] + 1 - len(cells)
        if row_format and row_format.index <= index:
            hidden_row_count += row_format.is_hidden and any(row)
            _apply_number_formats(row, cells, row_format, first_column)
            merges_by_row[index] += [
                (c, index + span - 1) for c, span in row_format.row_spans.items()
            ]
            row_format = next(row_formats, None)
        for offset, (last_row, text) in open_merges.items():
            if index <= last_row:
                row[offset] = text
        for column, last_row in merges_by_row.pop(index, ()):
            if 0 <= (offset := column - first_column) < len(row):
                open_merges[offset] = last_row, row[offset]
        yield row
    yield None
    hidden_counts = {"rows": hidden_row_count, "columns": formats.hidden_column_count}
    for noun, count in hidden_counts.items():
        if count:
            note = f"Hidden {noun} in the sheet: {count:,}. They are read like the others."
            yield {"sheet": sheet.name, "note": note}


def _apply_number_formats(
    row: list[str], cells: Sequence[object], row_format: RowFormat, first_column: int
) -> None:
    for column, number_format in row_format.number_formats.items():
        value = cells[offset] if 0 <= (offset := column - first_column) < len(row) else None
        if isinstance(value, int | float) and not isinstance(value, bool):
            row[offset] = render_number(value, number_format) or row[offset]


def read_statistics_file(path: Path, kind: str) -> Iterator[object]:
    """Yield the variable names, their labels, and the cases with value labels applied."""
    import pyreadstat

    read = {"spss": pyreadstat.read_sav, "stata": pyreadstat.read_dta}[kind]
    try:
        columns, metadata = read(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise UnreadableFileError(
            "This SPSS or Stata file is truncated, damaged or encrypted. Save it again, or export "
            "it as CSV with its value labels."
        ) from error
    limits.check_shape(columns=len(columns))

    def format_column(name: str) -> Iterator[str]:
        labels = metadata.variable_value_labels.get(name, {})
        is_single_precision = metadata.readstat_variable_types[name] == "float"
        for value in columns[name]:
            if value is None or value != value:
                yield ""
            elif value in labels:
                yield labels[value]
            elif is_single_precision and isinstance(value, float):
                yield _format_single_precision(value)
            else:
                yield format_cell(value)

    yield ""
    yield list(columns)
    yield [metadata.column_names_to_labels.get(name) or "" for name in columns]
    yield from zip(*map(format_column, columns), strict=True)
    yield None


def _format_single_precision(value: float) -> str:
    """Return 33.4 for 33.400001525878906, and every digit of a whole number."""
    text = f"{value:.7g}"
    is_exact = struct.pack("f", float(text)) == struct.pack("f", value)
    return format_cell(float(text) if is_exact or value % 1 else value)


def format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet itself keeps
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)


def generate_messages(kind: str, path: Path) -> Iterator[object]:
    try:
        if kind in ("spss", "stata"):
            yield from read_statistics_file(path, kind)
        else:
            yield from read_workbook(path, include_hidden_sheets=kind == "whole_workbook")
    except UnreadableFileError as error:
        yield {"error": str(error)}
    except PasswordError:
        yield {"error": "This workbook has a password. Save a copy without one."}
    except CalamineError, ParseError, zipfile.BadZipFile:
        yield {
            "error": "This workbook is truncated, damaged or has a password, or the file is "
            "another kind of document. Save it again as CSV or Excel (.xlsx)."
        }


if __name__ == "__main__":
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_WORKBOOK_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    messages = generate_messages(sys.argv[1], Path(sys.argv[2]))
    sys.stdout.writelines(json.dumps(message) + "\n" for message in messages)
