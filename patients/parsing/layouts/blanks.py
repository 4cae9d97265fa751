"""Cells that repeat the one above: ditto marks, and blanks left by merged cells."""

from dataclasses import replace

import numpy as np

from diseases.answers import Mask
from diseases.definition import Disease
from patients.parsing.headings import get_target
from patients.parsing.mapping import UNKNOWN, MappingDecisions
from patients.parsing.table import TextColumn, TextTable

AS_ABOVE = "as_above"
DITTO_MARKS = ('"', "''", "”", "〃", ",,", "ditto", "Ditto", "do", "-do-")
MIN_BLANK_PROPORTION = 0.3


def forward_fill_columns(
    disease: Disease,
    table: TextTable,
    decisions: MappingDecisions,
    *,
    has_row_per_test: bool,
    to_score: bool,
) -> None:
    """Fill ditto marks in the date and site columns, and ask whether blanks also repeat."""
    targets = {"date", "site", "patient"} if has_row_per_test else {"date", "site"}
    is_export = {"patient", "date", "site"} <= {column.heading for column in table.columns}
    may_ask = has_row_per_test or not (is_export or to_score)
    for index, column in enumerate(table.columns):
        target = get_target(disease, column)
        if target is None or target not in targets:
            continue
        repeated = np.isin(column.texts, DITTO_MARKS)[column.codes]
        if may_ask and _is_written_once_per_run(column):
            decisions.load_heading_answers(column.heading, target)
            blank = ~column.get_non_empty_mask()
            answer = decisions.resolve(
                f"blank:{target}",
                f"“{column.heading}” is filled only where it changes. Does a blank cell mean the "
                "same as the cell above?",
                (AS_ABOVE, UNKNOWN),
                column=column.heading,
                rows=int(blank.sum()),
                suggestion=AS_ABOVE,
                samples=column.get_samples(),
                labels={AS_ABOVE: "The same as above"},
            )
            repeated |= blank & (answer == AS_ABOVE)
        if repeated.any():
            table.columns[index] = _forward_fill_column(column, repeated)
            table.notes.append(
                f"Cells of “{column.heading}” that repeat the cell above: {repeated.sum():,}."
            )


def _is_written_once_per_run(column: TextColumn) -> bool:
    filled = column.get_non_empty_mask()
    blank_count = int((~filled).sum())
    if not filled[0] or blank_count < max(2, MIN_BLANK_PROPORTION * len(filled)):
        return False
    codes = column.codes[filled]
    return bool((codes[1:] != codes[:-1]).all())


def _forward_fill_column(column: TextColumn, is_repeated: Mask) -> TextColumn:
    sources = np.maximum.accumulate(np.where(is_repeated, 0, np.arange(len(is_repeated))))
    return replace(column, codes=column.codes[sources])
