"""Whole-file validation for import: invalid rows, duplicates, conflicts and outcome checks."""

from collections.abc import Callable, Iterator

import numpy as np

from patients.parsing import hashing
from patients.parsing.label_checks import (
    describe_leakage,
    describe_skipping_bias,
    resolve_outcome_direction,
)
from patients.parsing.parsed_table import ParsedTable, RowProblem

MAX_LISTED_CONFLICTS = 5


class ValidatedTable:
    """Row masks and warnings for `parsed_table`.

    `is_importable` marks the rows that a commit stores or compares with stored records.
    """

    def __init__(
        self,
        parsed_table: ParsedTable,
        progress: Callable[[float], None] = lambda _: None,
        *,
        skip_bad_rows: bool = False,
    ) -> None:
        self.parsed_table = parsed_table
        resolve_outcome_direction(parsed_table)
        self.is_invalid = np.zeros(len(parsed_table), bool)
        self.answers = np.zeros(len(parsed_table), np.uint64)
        self._is_empty = np.isnan(parsed_table.get_numbers("outcome")) & ~parsed_table.has_value(
            "outcome_status"
        )
        for batch in parsed_table.iter_batches():
            self.is_invalid[batch.rows[list(batch.problems)]] = True
            self.answers[batch.rows] = hashing.hash_answers(batch.answers)
            self._is_empty[batch.rows] &= np.isnan(batch.answers.entered).all(axis=1)
            progress(batch.rows[-1] / len(parsed_table))
        self.is_pending = np.logical_or.reduce(
            [self.is_invalid & False, *parsed_table.get_pending_rows_by_question().values()]
        )
        self._is_empty &= ~self.is_invalid & ~self.is_pending
        self.is_invalid |= self._is_empty
        self.has_record_number = parsed_table.has_value("patient")
        self._find_conflicts()
        self.is_invalid |= self._is_conflicting
        self._find_anonymous_duplicates()
        self.is_importable = ~self.is_invalid & ~self.is_pending & ~self.is_duplicate
        self.warnings = list(describe_leakage(parsed_table))
        if warning := describe_skipping_bias(parsed_table, self.is_invalid, self.is_duplicate):
            self.warnings.append(warning)
            if skip_bad_rows:
                parsed_table.decisions.resolve(
                    "bad_rows",
                    f"{warning} Correct the file and upload it again, or confirm.",
                    ("skip",),
                    rows=int(self.is_invalid.sum()),
                    labels={"skip": "Leave the bad rows out all the same"},
                )

    def _find_conflicts(self) -> None:
        """Mark rows with equal record number, date and visit as duplicates or conflicts."""
        parsed_table = self.parsed_table
        self._visit_digests = hashing.hash_columns(
            parsed_table.get_digests("patient"),
            parsed_table.get_numbers("date"),
            parsed_table.get_digests("visit"),
        )
        row_digests = hashing.hash_columns(
            self._visit_digests, self.answers, parsed_table.get_numbers("outcome")
        )
        is_comparable = self.has_record_number & ~self.is_invalid & ~self.is_pending
        is_repeat = np.zeros(len(parsed_table), bool)
        is_repeat[is_comparable] = hashing.count_prior_occurrences(row_digests[is_comparable]) > 0
        # Invalid rows are included, or a row that conflicts with one would be stored unreported.
        visit_digests = self._visit_digests[self.has_record_number & ~is_repeat & ~self.is_pending]
        conflicting_digests = visit_digests[hashing.count_prior_occurrences(visit_digests) > 0]
        self._is_conflicting = self.has_record_number & np.isin(
            self._visit_digests, conflicting_digests
        )
        self.is_duplicate = is_repeat & ~self._is_conflicting

    def _find_anonymous_duplicates(self) -> None:
        """Count identical rows with no record number, which are kept by default."""
        self.anonymous_duplicate_count = 0
        rows = np.flatnonzero(~self.has_record_number & ~self.is_invalid)
        if not len(rows):
            return
        row_digests = np.zeros(len(rows), np.uint64)
        for column in self.parsed_table.table.columns:
            if not column.is_row_counter():
                text_digests = hashing.hash_texts(iter(column.texts))
                codes = column.codes[rows]
                row_digests = hashing.hash_columns(row_digests, text_digests[codes])
        if not len(repeated_rows := rows[hashing.count_prior_occurrences(row_digests) > 0]):
            return
        answer = self.parsed_table.decisions.resolve(
            "repeats",
            "Identical rows with no record number: keep each as a different person, or keep one?",
            ("keep_all", "keep_one"),
            "keep_all",
            rows=len(repeated_rows),
        )
        if answer == "keep_one":
            self.is_duplicate[repeated_rows] = True
        else:
            self.anonymous_duplicate_count = len(repeated_rows)

    def iter_problems(self) -> Iterator[RowProblem]:
        """Yield every row problem, in file order."""
        conflicting_rows = np.flatnonzero(self._is_conflicting)
        conflicting_rows = conflicting_rows[
            np.argsort(self._visit_digests[conflicting_rows], kind="stable")
        ]
        visit_digests = self._visit_digests[conflicting_rows]
        for batch in self.parsed_table.iter_batches(np.flatnonzero(self.is_invalid)):
            for index, row in enumerate(batch.rows.tolist()):
                yield from batch.problems.get(index, ())
                if self._is_empty[row]:
                    detail = "This row has no answers and no outcome. Fill it in, or delete it."
                    yield RowProblem(self._get_line_number(row), "", "", "empty", detail)
                if self._is_conflicting[row]:
                    start = int(np.searchsorted(visit_digests, self._visit_digests[row]))
                    nearby = conflicting_rows[start : start + MAX_LISTED_CONFLICTS].tolist()
                    others = [
                        other
                        for other in nearby
                        if self._visit_digests[other] == self._visit_digests[row] and other != row
                    ]
                    yield self._build_conflict_problem(row, others)

    def _build_conflict_problem(self, row: int, others: list[int]) -> RowProblem:
        column = self.parsed_table.cells["patient"].column
        visit_date = self.parsed_table.get_dates("date", np.array([row]))[0]
        line_numbers = ", ".join(str(self._get_line_number(other)) for other in others)
        detail = (
            f"This conflicts with row {line_numbers}, "
            f"which has the same record number {'and date' if visit_date else 'and no date'} but "
            f"different answers. Delete the wrong one, or give each visit its own date."
        )
        return RowProblem(
            self._get_line_number(row), column.heading, column.get_cell(row), "conflict", detail
        )

    def _get_line_number(self, row: int) -> int:
        return int(self.parsed_table.table.lines[row])
