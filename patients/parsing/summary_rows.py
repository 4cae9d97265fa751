"""Removing the rows that are not patients: totals, captions, footnotes and repeated headers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Mask
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.formats import HEADER_SEARCH_ROWS
from patients.parsing.table import TextTable

TOTAL_WORDS = "totals?|totaux|totale|gesamt|summe|jumlah?|toplam|итого|всего|合计|المجموع"
MEAN_WORDS = "mean|average|avg|moyenne|promedio|média|mittelwert|wastani|среднее"
# What may follow the word is listed, because a name or a clinic may start with "Sum" or "Total".
SUMMARY = re.compile(
    rf"(?i)(grand |sub[- ]?)?({TOTAL_WORDS}|{MEAN_WORDS}|sum|count)\s*"
    r"($|[:(=\d]|(of|for|number|no|patients|cases|records|rows|all)\b)"
)
TOTAL = re.compile(rf"(?i)(.{{0,40}}\s)?(sub[- ]?)?({TOTAL_WORDS})\b.{{0,40}}")
STATISTIC = re.compile(
    rf"(?i)(.{{0,40}}\s)?({MEAN_WORDS}|median|min(imum)?|max(imum)?|sd|std\.? ?dev|sum|count)\W*"
)
FIGURE = re.compile(r"[-+]?[\d.,]+ ?%?|-+|#.*|\d+ ?\(.*\)|\d+/\d+")
SENTENCE = re.compile(r"[^\W\d]{2}.*[ :]|\s[^\W\d]{3}|^[-=*_#`]+")
WORD = re.compile(r"[^\W\d]{3,}|[nN] ?= ?\d+")
LABEL_COLUMN_COUNT = 4  # a subtotal's label is in one of the first columns


def remove_summary_rows(table: TextTable) -> TextTable:
    """Return `table` without blank rows and non-patient rows, which `skipped_lines` lists."""
    if not len(table):
        return table
    filled_counts, heading_counts = np.zeros((2, len(table)), np.int16)
    for column in table.columns:
        filled_counts += column.get_non_empty_mask()
        heading_counts += (column.texts == column.heading)[column.codes]
    first_column = table.columns[0]
    is_skipped: Mask = (heading_counts >= 2) & (heading_counts * 2 > filled_counts)
    is_header_copy = _find_header_copies(table) & (filled_counts > 0)
    _check_repeated_headers(table, is_skipped & (heading_counts < filled_counts) & ~is_header_copy)
    is_skipped |= is_header_copy
    is_comment = np.strings.startswith(first_column.texts, "# ")[first_column.codes]
    is_skipped |= is_comment & (filled_counts <= 2)
    for row in np.flatnonzero(filled_counts)[:0:-1][:HEADER_SEARCH_ROWS].tolist():
        if not _is_footer(_get_row(table, row)):
            break
        is_skipped[row] = True
    is_skipped[list(_find_subtotals(table, filled_counts))] = True
    if len(table.columns) > 2 and filled_counts.max() > 2:
        for row in np.flatnonzero(filled_counts == 1).tolist():
            is_skipped[row] |= _is_caption("".join(_get_row(table, row)))
    is_kept = (filled_counts > 0) & ~is_skipped
    if is_kept.all():
        return table
    caption_rows = np.flatnonzero(is_skipped & (heading_counts < 2))[-HEADER_SEARCH_ROWS:].tolist()
    return replace(
        table,
        columns=[replace(column, codes=column.codes[is_kept]) for column in table.columns],
        lines=table.lines[is_kept],
        widths=table.widths[is_kept],
        skipped_lines=table.lines[is_skipped].tolist(),
        captions=table.captions + [" ".join(_get_row(table, row)) for row in caption_rows],
    )


def _get_row(table: TextTable, row: int) -> list[str]:
    return [column.get_cell(row) for column in table.columns]


def _find_header_copies(table: TextTable) -> Mask:
    """Return the rows that equal a row of a multi-row header, which each page may repeat."""
    is_copy = np.zeros(len(table), bool)
    for header_row in table.header_rows:
        is_equal = np.ones(len(table), bool)
        for column, cell in zip(table.columns, chain(header_row, repeat("")), strict=False):
            is_equal &= (column.texts == cell)[column.codes]
        is_copy |= is_equal
    return is_copy


def _find_subtotals(table: TextTable, filled_counts: NDArray[np.int16]) -> Iterator[int]:
    """Yield the rows that hold a label such as "Average" and otherwise only numbers.

    A label other than "Total" may be an answer or a name, so its row must also have blanks.
    """
    full_count = filled_counts.max()
    for column in table.columns[:LABEL_COLUMN_COUNT]:
        is_word = np.strings.isalpha(np.strings.slice(column.texts, 2))
        label_codes = [
            code
            for code in np.flatnonzero(is_word).tolist()
            if _is_summary_label(column.texts[code])
        ]
        if {text.casefold() for text in column.texts[label_codes].tolist()} <= {"max", "min"}:
            continue  # with no other statistic, these are first names
        has_identifiers = column is table.columns[0] and bool(re.search(r"\d", column.get_cell(0)))
        for row in np.flatnonzero(np.isin(column.codes, label_codes)).tolist():
            label = column.get_cell(row)
            cells = [cell for cell in _get_row(table, row) if cell and cell != label]
            is_sparse = filled_counts[row] < full_count
            word_count = sum(not FIGURE.fullmatch(cell) for cell in cells)
            if has_identifiers and SUMMARY.fullmatch(label):
                is_summary = True
            elif SUMMARY.match(label) and TOTAL.fullmatch(label):
                is_summary = word_count <= is_sparse  # such as "Total", "March"
            else:
                is_first = not any(_get_row(table, row)[: table.columns.index(column)])
                is_summary = is_sparse and is_first and not word_count
            if is_summary:
                yield row


def _is_summary_label(text: str) -> bool:
    return bool(SUMMARY.match(text) or TOTAL.fullmatch(text) or STATISTIC.fullmatch(text))


def _is_caption(text: str) -> bool:
    return bool(SENTENCE.search(text) or WORD.fullmatch(text))


def _check_repeated_headers(table: TextTable, changed_headers: Mask) -> None:
    """Raise `UnreadableFileError` if a row in `changed_headers` starts a different table."""
    for row in np.flatnonzero(changed_headers)[:HEADER_SEARCH_ROWS].tolist():
        for column in table.columns:
            cell = " ".join(column.get_cell(row).casefold().split())
            if cell and not column.heading.casefold().startswith(cell):
                raise UnreadableFileError(
                    f"Row {table.lines[row]:,} starts a second table, with other columns than the "
                    "first. Save each table as a file of its own."
                )


def _is_footer(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    is_caption = len(cells) == 2 and len(row) > 4 and bool(re.fullmatch(r"\D+", row[0]))
    is_sparse = len(row) > 2 and (len(cells) == 1 or is_caption)
    return bool(SUMMARY.match(cells[0]) or (is_sparse and SENTENCE.search(cells[0])))
