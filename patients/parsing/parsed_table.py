"""A parsed file, with access to its columns and to batches of validated rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from diseases.answers import Answers, Floats, Mask
from diseases.definition import Disease
from diseases.validation import validate_answers
from patients.parsing.cells import ParsedColumn
from patients.parsing.hashing import Digests, RowIndexes, hash_texts
from patients.parsing.mapping import MappingDecisions
from patients.parsing.table import TextTable

BATCH_ROWS = 5_000
MAX_VALUE_LENGTH = 80


def replace_unprintable(text: str) -> str:
    """Return `text` with unprintable characters, such as terminal escapes, replaced by spaces."""
    return (
        text
        if text.isprintable()
        else "".join(character if character.isprintable() else " " for character in text)
    )


class RowProblem(NamedTuple):
    row: int  # 1-based, as in a spreadsheet
    column: str
    value: str
    code: str
    detail: str

    def __str__(self) -> str:
        location = (
            f"{self.column} “{self.value}”: " if self.value else self.column and f"{self.column}: "
        )
        return location + self.detail


@dataclass(eq=False)
class RowBatch:
    """Validated rows, with invalid cells unknown. `problems` is keyed by index in the batch."""

    rows: RowIndexes
    answers: Answers
    problems: dict[int, list[RowProblem]]


@dataclass(eq=False)
class ParsedTable:
    """The parsed columns of `table`, keyed by target in `cells`."""

    disease: Disease
    table: TextTable
    decisions: MappingDecisions
    targets_by_heading: dict[str, str]  # heading: field or detail
    cells: dict[str, ParsedColumn]
    is_ragged: Mask

    def __len__(self) -> int:
        return len(self.table)

    def iter_batches(
        self, rows: RowIndexes | None = None, size: int = BATCH_ROWS
    ) -> Iterator[RowBatch]:
        rows = np.arange(len(self)) if rows is None else rows
        for start in range(0, len(rows), size):
            yield self.build_batch(rows[start : start + size])

    def build_batch(self, rows: RowIndexes) -> RowBatch:
        fields = self.disease.fields
        entered = np.full((len(rows), len(fields)), np.nan)
        units = np.zeros(entered.shape, np.int8)
        problems: dict[int, list[RowProblem]] = {}

        def add_problem(row_index: int, target: str, code: str, detail: str) -> None:
            column = self.cells[target].column if target in self.cells else None
            heading, value = (
                (column.heading, column.get_cell(rows[row_index])) if column else (target, "")
            )
            line = int(self.table.lines[rows[row_index]])
            problem = RowProblem(
                line, heading, replace_unprintable(value[:MAX_VALUE_LENGTH]), code, detail
            )
            problems.setdefault(row_index, []).append(problem)

        for target, cells in self.cells.items():
            codes = cells.column.codes[rows]
            if target in fields:
                entered[:, fields.column[target]] = cells.values[codes]
                units[:, fields.column[target]] = cells.units[codes]
            for index in np.flatnonzero(cells.has_error[codes]).tolist():
                add_problem(index, target, *cells.errors[int(codes[index])])
        answers, invalid = validate_answers(self.disease, entered, units)
        for problem in invalid:
            add_problem(problem.row, problem.field, problem.code, problem.detail)
        for index in np.flatnonzero(self.is_ragged[rows]).tolist():
            problems.pop(index, None)  # other problems are caused by the shifted cells
            add_problem(
                index,
                "",
                "cell_count",
                self._describe_width_error(int(self.table.widths[rows[index]])),
            )
        return RowBatch(rows, answers, problems)

    def _describe_width_error(self, width: int) -> str:
        expected = self.table.header_width
        remedy = (
            "Look for a separator inside a cell, such as a decimal comma, and quote that cell."
            if width > expected
            else "Look for a missing cell or a cut-off file. If only blank cells at the end are "
            "left off, set short_rows to blank in the mapping."
        )
        return f"This row has {width} cells and the header has {expected}. {remedy}"

    def get_pending_rows_by_question(self) -> dict[str, Mask]:
        """Return a mask of the rows that each open question affects, by question id."""
        rows: dict[str, Mask] = {}
        for question in self.decisions.questions:
            rows[question.id] = np.zeros(len(self), bool)
            for cells in self.cells.values():
                value_indexes = [
                    index for index, name in cells.pending_questions.items() if name == question.id
                ]
                if value_indexes:
                    rows[question.id] |= np.isin(cells.column.codes, value_indexes)
            if not rows[question.id].any():
                rows[question.id][:] = True
        return rows

    def get_numbers(self, target: str) -> Floats:
        """Return each row's numeric value of `target`: the outcome, or a date's ordinal."""
        if target not in self.cells:
            return np.full(len(self), np.nan)
        return self.cells[target].get_row_values()

    def has_value(self, target: str) -> Mask:
        if target not in self.cells:
            return np.zeros(len(self), bool)
        column = self.cells[target].column
        return (column.texts != "")[column.codes]

    def get_digests(self, target: str) -> Digests:
        if target not in self.cells:
            return np.repeat(hash_texts([""]), len(self))
        column = self.cells[target].column
        return hash_texts(iter(column.texts))[column.codes]

    def get_texts(self, target: str, rows: RowIndexes) -> list[str]:
        if target not in self.cells:
            return [""] * len(rows)
        column = self.cells[target].column
        codes = column.codes[rows]
        return column.texts[codes].tolist()

    def get_dates(self, target: str, rows: RowIndexes) -> list[date | None]:
        return [
            None if math.isnan(day) else date.fromordinal(int(day))
            for day in self._get_values(target, rows)
        ]

    def get_results(self, rows: RowIndexes) -> list[bool | None]:
        return [
            None if math.isnan(value) else value == 1 for value in self._get_values("outcome", rows)
        ]

    def _get_values(self, target: str, rows: RowIndexes) -> list[float]:
        if target not in self.cells:
            return [np.nan] * len(rows)
        cells = self.cells[target]
        codes = cells.column.codes[rows]
        return cells.values[codes].tolist()
