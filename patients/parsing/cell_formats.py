"""Number formats and hidden rows of a sheet, which the workbook parser does not expose."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from functools import cache
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Protocol
from xml.etree.ElementTree import Element, fromstring, iterparse

from patients.parsing.limits import MAX_COLUMNS

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
LITERAL = re.compile(r'"([^"]*)"|\\(.)')
DIGIT_MASK = re.compile(r'(?:"[^"0]*"|\\[^0]|[-/ 0])+')
NUMBER_WITH_SUFFIX = re.compile(r'[#0,.]+ ?((?:"[^"]*"|\\.)+)')


class RowFormat(NamedTuple):
    index: int  # type: ignore[assignment]
    is_hidden: bool
    number_formats: dict[int, str]  # by column index
    row_spans: Mapping[int, int] = {}  # of merged cells that the workbook parser does not report


class WorkbookFormats(Protocol):
    hidden_column_count: int  # of the sheet that was iterated last

    def iter_row_formats(self, sheet_name: str) -> Iterator[RowFormat]:
        """Yield the rows that are hidden or have a rendered format, and count hidden columns."""


def render_number(value: float, number_format: str) -> str | None:
    """Return `value` as displayed, or None if `number_format` does not change its meaning.

    Percentages, leading zeros and literal units are rendered. Rounding is not applied.
    """
    section = re.sub(r"\[[^]]*]|[_*].", "", number_format.partition(";")[0])
    if "%" in LITERAL.sub("", section):
        return f"{value * 100:.14g}%"
    if "00" in section and DIGIT_MASK.fullmatch(section) and value >= 0 and value % 1 == 0:
        mask = LITERAL.sub(r"\1\2", section)
        digits = f"{int(value):0{mask.count('0')}d}"
        surplus = len(digits) - mask.count("0")
        parts = iter([digits[: surplus + 1], *digits[surplus + 1 :]])
        return re.sub("0", lambda _: next(parts), mask)
    if suffixed := NUMBER_WITH_SUFFIX.fullmatch(section):
        return f"{value:.15g} {LITERAL.sub(r'\1\2', suffixed[1]).strip()}".strip()
    return None


def open_formats(path: Path) -> WorkbookFormats:
    if not zipfile.is_zipfile(path):
        return XlsFormats(path)
    archive = zipfile.ZipFile(path)
    return OdsFormats(archive) if "content.xml" in archive.namelist() else XlsxFormats(archive)


class XlsFormats:
    def __init__(self, path: Path) -> None:
        import xlrd

        # xlrd prints warnings to `logfile`, and standard output carries the rows.
        self.book = xlrd.open_workbook(path, StringIO(), formatting_info=True, on_demand=True)
        self.hidden_column_count = 0
        formats = {key: entry.format_str or "" for key, entry in self.book.format_map.items()}
        self.style_formats = {
            index: number_format
            for index, style in enumerate(self.book.xf_list)
            if render_number(1, number_format := formats.get(style.format_key, ""))
        }

    def iter_row_formats(self, sheet_name: str) -> Iterator[RowFormat]:
        sheet = self.book.sheet_by_name(sheet_name)
        self.hidden_column_count = sum(column.hidden for column in sheet.colinfo_map.values())
        for index in range(sheet.nrows):
            styles = {column: sheet.cell_xf_index(index, column) for column in range(sheet.ncols)}
            formats = {
                column: self.style_formats[style]
                for column, style in styles.items()
                if style in self.style_formats
            }
            is_hidden = index in sheet.rowinfo_map and bool(sheet.rowinfo_map[index].hidden)
            yield RowFormat(index, is_hidden, formats)


class OdsFormats:
    """Infers the cell formats of an OpenDocument `archive` from each cell's displayed text."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.hidden_column_count = 0

    def iter_row_formats(self, sheet_name: str) -> Iterator[RowFormat]:
        self.hidden_column_count, index, is_selected = 0, 0, False
        with self.archive.open("content.xml") as file:
            for event, element in iterparse(file, ("start", "end")):
                tag = element.tag.removeprefix(ODS_TABLE)
                is_hidden = element.get(f"{ODS_TABLE}visibility", "visible") != "visible"
                if tag == "table":
                    if is_selected:
                        return
                    is_selected = event == "start" and element.get(f"{ODS_TABLE}name") == sheet_name
                elif event == "end" and tag == "table-column" and is_selected and is_hidden:
                    self.hidden_column_count += _get_ods_count(element, "columns-repeated")
                elif event == "end" and tag == "table-row":
                    if is_selected:
                        count = _get_ods_count(element, "rows-repeated")
                        row_format = _get_ods_row_format(element)._replace(is_hidden=is_hidden)
                        for offset in range(count):
                            yield row_format._replace(index=index + offset)
                        index += count
                    element.clear()


def _get_ods_count(element: Element, name: str) -> int:
    return int(element.get(f"{ODS_TABLE}number-{name}", 1))


def _get_ods_row_format(row: Element) -> RowFormat:
    formats: dict[int, str] = {}
    row_spans, index = {}, 0
    for cell in row:
        count, text = _get_ods_count(cell, "columns-repeated"), "".join(cell.itertext()).strip()
        indexes = range(index, index + min(count, MAX_COLUMNS))
        if cell.get(f"{ODS_OFFICE}value-type") == "percentage":
            formats |= dict.fromkeys(indexes, "0%")
        elif re.fullmatch(r"0\d+", text):
            formats |= dict.fromkeys(indexes, "0" * len(text))
        if (span := _get_ods_count(cell, "rows-spanned")) > 1:
            row_spans[index] = span
        index += count
    return RowFormat(0, False, formats, row_spans)


class XlsxFormats:
    """Reads the formats of `archive`. The XML is streamed, so memory does not grow with rows."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.hidden_column_count = 0
        targets = {
            relationship.get("Id"): relationship.get("Target", "")
            for relationship in self._parse_part("xl/_rels/workbook.xml.rels")
        }
        self.sheet_paths = {
            sheet.get("name"): "xl/" + targets.get(value, "").lstrip("/").removeprefix("xl/")
            for sheet in self._parse_part("xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
            for attribute, value in sheet.items()
            if attribute.endswith("}id")
        }
        styles = self._parse_part("xl/styles.xml")
        formats = BUILT_IN_FORMATS | {
            element.get("numFmtId", ""): element.get("formatCode", "")
            for element in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        self.style_formats = {
            str(index): number_format
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if render_number(1, number_format := formats.get(style.get("numFmtId", ""), ""))
        }

    def _parse_part(self, path: str) -> Element:
        if path not in self.archive.namelist():
            return Element("absent")
        return fromstring(self.archive.read(path))

    def iter_row_formats(self, sheet_name: str) -> Iterator[RowFormat]:
        self.hidden_column_count, row_number = 0, 0
        if self.sheet_paths.get(sheet_name) not in self.archive.namelist():
            return
        with self.archive.open(self.sheet_paths[sheet_name]) as file:
            for _, element in iterparse(file):
                if element.tag.endswith("}row"):
                    row_number = int(element.get("r", row_number + 1))
                    formats = self._get_number_formats(element) if self.style_formats else {}
                    if formats or _is_hidden(element):
                        yield RowFormat(row_number - 1, _is_hidden(element), formats)
                    element.clear()
                elif element.tag.endswith("}col") and _is_hidden(element):
                    first, last = int(element.get("min", 1)), int(element.get("max", 1))
                    self.hidden_column_count += last - first + 1

    def _get_number_formats(self, row: Element) -> dict[int, str]:
        formats, index = {}, -1
        for cell in row:
            letters = cell.get("r", "").rstrip("0123456789")
            index = _get_column_index(letters) if letters else index + 1
            if number_format := self.style_formats.get(cell.get("s", "0")):
                formats[index] = number_format
        return formats


def _is_hidden(element: Element) -> bool:
    return element.get("hidden") in ("1", "true")


@cache
def _get_column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
