"""Dictionary-encoded text columns, so that each distinct value is parsed once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from diseases.answers import Mask
from patients.parsing import limits
from patients.parsing.binary_process import Rows
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.formats import HEADER_SEARCH_ROWS
from patients.parsing.header import MAX_HEADER_ROWS, find_header

Texts = NDArray[Any]  # of `StringDType`, which takes a third of the memory of a list

CHUNK_CELLS = 6_000  # fits the CPU cache, and is freed before garbage collection promotes it
MAX_PENDING_ROWS = 5_000
MAX_INDEXED_VALUES = 30_000  # per column; bounds memory for high-cardinality columns
SPACES = " \t\r\n\xa0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff\x1a"
ROW_NUMBER = re.compile(r"\d+(\.0)?")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A dictionary-encoded column, whose cells are `texts[codes]`.

    `texts` may have duplicates beyond `MAX_INDEXED_VALUES`. `name`, if set, is matched against the
    fields instead of `heading`.
    """

    heading: str
    texts: Texts
    codes: NDArray[np.unsignedinteger]
    name: str = ""

    @classmethod
    def from_texts(cls, heading: str, texts: list[str], codes: NDArray[np.integer]) -> TextColumn:
        return cls(heading, _to_text_array(texts), codes.astype(np.min_scalar_type(len(texts))))

    def get_non_empty_mask(self) -> Mask:
        return (self.texts != "")[self.codes]

    def get_samples(self, count: int = 5) -> Iterator[str]:
        """Yield up to `count` distinct values. Nothing is computed unless they are consumed."""
        yield from (text for text, _ in self.count_values(count))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.texts))

    def count_values(self, limit: int | None = None) -> list[tuple[str, int]]:
        """Return up to `limit` non-blank distinct values, each with its row count."""
        used = np.flatnonzero((self.counts > 0) & (self.texts != ""))[:limit]
        return list(zip(self.texts[used].tolist(), self.counts[used].tolist(), strict=True))

    def is_row_counter(self) -> bool:
        """Return whether the cells are a permutation of consecutive integers from 0 or 1."""
        row_count = len(self.codes)
        if self.counts.max() > 1 or not all(
            ROW_NUMBER.fullmatch(t) for t, _ in self.count_values(100)
        ):
            return False
        try:
            texts = self.texts[self.codes]
            numbers = np.sort(texts.astype(float))
        except ValueError:
            return False
        is_zero_padded = np.strings.startswith(texts, "0") & ~np.isin(texts, ["0", "0.0"])
        is_consecutive = (
            numbers[0] in (0, 1) and (numbers == numbers[0] + np.arange(row_count)).all()
        )
        return bool(is_consecutive and not is_zero_padded.any())

    def get_cell(self, row: int) -> str:
        code = self.codes[row]
        return str(self.texts[code])

    def map_texts(self, rewrite: Callable[[str], str]) -> TextColumn:
        return replace(self, texts=_to_text_array([rewrite(text) for text in self.texts.tolist()]))

    def combine_with(self, other: TextColumn, join: Callable[[str, str], str]) -> TextColumn:
        return replace(combine_columns(self.heading, [self, other], join), name=self.name)


def assign_group_indexes(*keys: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each distinct combination's first row, and each row's combination index."""
    groups = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        pairs = groups * (int(key.max(initial=0)) + 1) + key.astype(np.int64)
        _, first_rows, groups = np.unique(pairs, return_index=True, return_inverse=True)
    return first_rows, groups


def combine_columns(
    heading: str, columns: Sequence[TextColumn], combine: Callable[..., str]
) -> TextColumn:
    """Return a column of `combine(*cells)`, which is called once per distinct combination."""
    first_rows, groups = assign_group_indexes(*(column.codes for column in columns))
    cells = (column.texts[column.codes[first_rows]].tolist() for column in columns)
    return TextColumn.from_texts(heading, list(map(combine, *cells, strict=True)), groups)


@dataclass(eq=False)
class TextTable:
    sheet: str
    has_header: bool
    columns: list[TextColumn]
    lines: NDArray[np.int32]  # each row's number, as a spreadsheet shows it
    widths: NDArray[np.int16]  # each row's original cell count
    header_width: int = 0  # before any reshaping
    skipped_lines: list[int] = field(default_factory=list)  # totals, footnotes, repeated headers
    header_rows: list[list[str]] = field(default_factory=list)  # as written, if there are several
    notes: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)  # titles and footnotes, which may hold a key

    def __len__(self) -> int:
        return len(self.lines)

    def replace_columns(self, removed: list[TextColumn], added: list[TextColumn]) -> None:
        """Replace the `removed` columns with `added`, keeping the headings unique."""
        index = min(map(self.columns.index, removed))
        remaining = [column for column in self.columns if column not in removed]
        headings = {column.heading.casefold() for column in remaining}
        remaining[index:index] = [
            replace(column, heading=f"{column.heading} [{index + 1}]")
            if column.heading.casefold() in headings
            else column
            for column in added
        ]
        self.columns = remaining


class _ColumnBuilder:
    def __init__(self) -> None:
        self.index: defaultdict[str, int] = defaultdict(count().__next__)
        self.texts: list[Texts] = []
        self.codes: list[NDArray[np.unsignedinteger]] = []
        self.pending: list[int] = []
        self.flushed_count = 0

    def add_cells(self, cells: Sequence[str]) -> None:
        self.pending += map(self.index.__getitem__, cells)
        if len(self.pending) > MAX_PENDING_ROWS:
            self._pack_codes()
        if len(self.index) > MAX_INDEXED_VALUES:
            self._flush_index()

    def _pack_codes(self) -> None:
        self.codes.append(
            np.array(self.pending, np.min_scalar_type(self.flushed_count + len(self.index)))
        )
        self.pending.clear()

    def _flush_index(self) -> None:
        # PostgreSQL could not store a preview that quoted a null character.
        self.texts.append(
            _to_text_array([text.strip(SPACES).replace("\0", "\ufffd") for text in self.index])
        )
        self.flushed_count += len(self.index)
        self.index.clear()

    def build_column(self, heading: str) -> TextColumn:
        self._pack_codes()
        self._flush_index()
        return TextColumn(heading, np.concatenate(self.texts), np.concatenate(self.codes))


def build_table(
    sheet: str, rows: Rows, count_headings: Callable[[list[str]], int]
) -> TextTable | None:
    """Return the table in `rows`, with its header detected, or None if the sheet is blank."""
    numbered = ((line, row) for line, row in enumerate(rows, 1) if any(row))
    first_rows = list(islice(numbered, HEADER_SEARCH_ROWS))
    cleaned = [[cell.strip(SPACES) for cell in row] for _, row in first_rows]
    if not any(map(any, cleaned)):
        return None
    headings, has_header, data_start = find_header(cleaned, count_headings)
    limits.check_shape(columns=len(headings))
    body = chain(first_rows[data_start:], numbered)
    builders = [_ColumnBuilder() for _ in headings]
    lines, widths, row_count = [], [], 0
    while chunk := list(islice(body, CHUNK_CELLS // len(headings))):
        limits.check_shape(rows=(row_count := row_count + len(chunk)))
        chunk_lines, cells = zip(*chunk, strict=True)
        lines.append(np.array(chunk_lines, np.int32))
        widths.append(_normalize_row_widths(chunk_lines, cells, len(headings)))
        for builder, column in zip(builders, zip(*cells, strict=True), strict=True):
            builder.add_cells(column)
    if not row_count:
        return TextTable(sheet, has_header, [], np.empty(0, np.int32), np.empty(0, np.int16))
    columns = [builders.pop(0).build_column(heading) for heading in headings]
    table = TextTable(
        sheet, has_header, columns, np.concatenate(lines), np.concatenate(widths), len(headings)
    )
    if data_start > 1:
        table.captions = [
            " ".join(row) for row in cleaned[: data_start - 1] if not count_headings(row) > 1
        ]
        table.header_rows = cleaned[max(data_start - MAX_HEADER_ROWS, 0) : data_start]
    _reject_unclosed_quotes(table)
    return table


def _to_text_array(texts: list[str]) -> Texts:
    return np.array(texts, dtype=StringDType())


def _normalize_row_widths(
    lines: Sequence[int], rows: Sequence[list[str]], width: int
) -> NDArray[np.int16]:
    """Pad or truncate `rows` to `width` in place, and return their original widths.

    Trailing blank cells beyond `width` are not counted.
    """
    widths = np.fromiter(map(len, rows), np.intp, len(rows))
    for index in np.flatnonzero(widths != width).tolist():
        row = rows[index]
        if any(_contains_rows(cell, width) for cell in row[width:]):
            raise _build_unclosed_quote_error(lines[index])
        while len(row) > width and not row[-1].strip(SPACES):
            row.pop()
        widths[index] = len(row)
        row[:] = (row + [""] * width)[:width]
    return np.minimum(widths, limits.MAX_COLUMNS + 1).astype(np.int16)


def _contains_rows(cell: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    return any(line.count(mark) >= max(width - 1, 2) for line in later_lines for mark in ",;\t|")


def _build_unclosed_quote_error(line: int) -> UnreadableFileError:
    return UnreadableFileError(
        f"Row {line:,} opens a quotation mark that is not closed, which hides the rows after it. "
        "Remove the mark."
    )


def _reject_unclosed_quotes(table: TextTable) -> None:
    for column in table.columns:
        has_line_break = (np.strings.find(column.texts, "\n") >= 0) | (
            np.strings.find(column.texts, "\r") >= 0
        )
        for code in np.flatnonzero(has_line_break).tolist():
            if _contains_rows(str(column.texts[code]), len(table.columns)):
                raise _build_unclosed_quote_error(int(table.lines[np.argmax(column.codes == code)]))
