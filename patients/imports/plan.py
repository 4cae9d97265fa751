"""The plan of a commit: whether each row is added, merged into a visit, or skipped."""

import datetime
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any
from uuid import UUID

import numpy as np

from diseases.answers import Mask
from patients.imports.deduplication.by_answers import AnonymousMatcher
from patients.imports.deduplication.by_number import (
    Heartbeat,
    IdArray,
    VisitMatches,
    find_patient_ids,
    match_rows_by_record_number,
)
from patients.imports.diff.history import ImportIndex, VisitRows, build_history, load_visit_rows
from patients.imports.diff.merge import RowChange, RowMerge, RowMerger, format_difference
from patients.imports.diff.values import read_stated_outcomes
from patients.imports.doubtful_outcomes import find_doubtful_outcomes
from patients.imports.mismatches import MismatchFinder
from patients.imports.resolutions import QUESTION_GROUPS, Resolutions
from patients.models import Patient, Visit
from patients.models.imports import ChangeKind, MatchKind, Resolution
from patients.parsing.hashing import RowIndexes
from patients.parsing.mapping import MAX_SAMPLES
from patients.parsing.normalized import QUALIFIERS
from patients.parsing.preview import format_count
from patients.parsing.validation import ValidatedTable
from patients.selectors import ROWS_PER_QUERY

MAX_LISTED_REVISIONS = 50
QUESTION_TEXTS = {
    ChangeKind.MISMATCH.value: "The sex or age in {rows} does not fit what is known under the "
    "same record number, so it may be someone else. What should be done?",
    ChangeKind.DOUBT.value: "The outcome in {rows} is dated long before the visit, or has a result "
    "that its status contradicts. Is each correct?",
    ChangeKind.CONFLICT.value: "The file would replace values that a person entered, or that came "
    "from a newer file, in {rows}. Which values are right?",
}


class ImportPlan:
    """The action for each row of a file, populated by `build_plan`. Arrays are indexed by row.

    Attributes:
        is_new: Rows to store as new visits.
        visit_ids: Each matched row's visit, or None.
        needs_merge: Matched rows that may differ from their visit.
        is_link: Numbered rows matched to a visit that has no patient.
        changes: Each difference from stored data with its row index, in row order.
    """

    def __init__(
        self,
        validated_table: ValidatedTable,
        source: str,
        resolutions: Resolutions,
        heartbeat: Heartbeat,
    ) -> None:
        self.validated_table, self.parsed_table, self.source = (
            validated_table,
            validated_table.parsed_table,
            source,
        )
        self.resolutions, self._heartbeat = resolutions, heartbeat
        row_count, disease = len(self.parsed_table), self.parsed_table.disease
        self.is_new: Mask = validated_table.is_importable.copy()
        self.visit_ids: IdArray = np.full(row_count, None, object)
        self.needs_merge, self.is_link, self.is_revised, self.is_skipped = np.zeros(
            (4, row_count), bool
        )
        self.changes: list[tuple[int, RowChange]] = []
        last_ordinal = np.nan_to_num(
            self.parsed_table.get_numbers("date")[validated_table.is_importable]
        ).max(initial=0)
        self.latest_date = datetime.date.fromordinal(int(last_ordinal)) if last_ordinal else None
        self.imports = ImportIndex.load(disease)
        self._merger = RowMerger(disease, self.imports, self.latest_date, resolutions)

    @property
    def matched_rows(self) -> RowIndexes:
        return np.flatnonzero(self.validated_table.is_importable & ~self.is_new & ~self.is_skipped)

    def get_match_kind(self, row: int) -> str:
        if self.is_link[row]:
            return MatchKind.LINK.value
        return (
            MatchKind.NUMBER.value
            if self.validated_table.has_record_number[row]
            else MatchKind.ANSWERS.value
        )

    def match_rows(self, patient_ids: IdArray) -> None:
        arguments = (self.source, self.imports, self._heartbeat)
        self._add_matches(
            match_rows_by_record_number(self.validated_table, patient_ids, *arguments)
        )
        matcher = AnonymousMatcher(self.validated_table, *arguments)
        matches, link_rows = matcher.match_rows(
            np.flatnonzero(self.is_new), self.visit_ids[self.matched_rows]
        )
        self._add_matches(matches)
        self.is_link[link_rows] = True

    def _add_matches(self, matches: VisitMatches) -> None:
        has_qualifier = np.logical_or.reduce(
            [self.parsed_table.has_value(name) for name in QUALIFIERS]
        )
        self.is_new[matches.rows] = False
        self.visit_ids[matches.rows] = matches.visit_ids
        self.needs_merge[matches.rows] = ~matches.is_identical | has_qualifier[matches.rows]

    def find_changes(self, patient_ids: IdArray) -> None:
        finder = MismatchFinder(self.parsed_table, patient_ids, self.resolutions)
        unmatched_rows = np.flatnonzero(
            self.validated_table.has_record_number & (self.is_new | self.is_link)
        )
        self._add_row_questions(finder.check_new_rows(unmatched_rows, self._heartbeat))
        stores_outcome = np.zeros(len(self.parsed_table), bool)
        merge_changes: list[tuple[int, RowChange]] = []
        for rows in self.split_rows(np.flatnonzero(self.needs_merge & ~self.is_skipped)):
            merges, _ = self.merge_rows(rows)
            self._add_row_questions(finder.check_merges(merges))
            for merge in merges:
                if not self.is_skipped[merge.row]:
                    self.is_revised[merge.row] = merge.is_revised
                    stores_outcome[merge.row] = merge.outcome is not None
                    merge_changes += ((merge.row, change) for change in merge.changes)
        stores_outcome |= self.is_new
        self._add_row_questions(
            find_doubtful_outcomes(self.parsed_table, stores_outcome, self.resolutions)
        )
        self.is_revised &= ~self.is_skipped
        self.changes += ((row, change) for row, change in merge_changes if not self.is_skipped[row])
        self.changes.sort(key=itemgetter(0))
        self.resolutions.restrict_to_known_questions()

    def _add_row_questions(self, questions: Iterator[tuple[int, RowChange]]) -> None:
        """Record `questions`, and skip each row until the admin has accepted it."""
        for row, change in questions:
            self.changes.append((row, change))
            if change.resolution in ("", Resolution.SKIP_ROW):
                self.is_skipped[row], self.is_new[row] = True, False

    def split_rows(self, rows: RowIndexes) -> Iterator[RowIndexes]:
        for start in range(0, len(rows), ROWS_PER_QUERY):
            self._heartbeat()
            yield rows[start : start + ROWS_PER_QUERY]

    def merge_rows(self, rows: RowIndexes) -> tuple[list[RowMerge], dict[UUID, VisitRows]]:
        """Merge matched `rows` into their visits as stored now. Also return the loaded state.

        A row outside `needs_merge` gets an empty history and no changes.
        """
        disease = self.parsed_table.disease
        visit_rows = load_visit_rows(self.visit_ids[rows[self.needs_merge[rows]]].tolist())
        merges = [
            RowMerge(
                row,
                visit_id,
                build_history(disease, visit_rows.get(visit_id, VisitRows()), self.imports),
                answers,
                outcome,
            )
            for row, visit_id, answers, outcome in zip(
                rows.tolist(),
                self.visit_ids[rows],
                self.parsed_table.build_batch(rows).answers.serialize_rows(),
                read_stated_outcomes(self.parsed_table, rows),
                strict=True,
            )
        ]
        self._merger.merge_rows([merge for merge in merges if merge.visit_id in visit_rows])
        return merges, visit_rows

    def add_questions(self) -> None:
        """Open one question per kind of unresolved change."""
        for kind, group in QUESTION_GROUPS.items():
            unresolved = [
                (row, change)
                for row, change in self.changes
                if change.kind == kind and change.is_unresolved
            ]
            if row_count := len({row for row, _ in unresolved}):
                self.parsed_table.decisions.resolve(
                    group.id,
                    QUESTION_TEXTS[kind].format(rows=format_count(row_count, "row")),
                    group.options,
                    rows=row_count,
                    group=str(ChangeKind(kind).label),
                    suggestion=group.options[0],
                    samples=[
                        f"{self._get_label(row)}: {format_difference(change)}"
                        for row, change in unresolved[:MAX_SAMPLES]
                    ],
                    labels={option: str(Resolution(option).label) for option in group.options},
                )

    def _get_label(self, row: int) -> str:
        return self.get_record_number(row) or f"Row {self.parsed_table.table.lines[row]}"

    def get_record_number(self, row: int) -> str:
        cells = self.parsed_table.cells.get("patient")
        return cells.column.get_cell(row) if cells else ""

    def build_summary(self) -> dict[str, Any]:
        """Return the preview's counts, and the first rows that revise a visit."""
        revised_count = int(self.is_revised.sum())
        kind_counts = Counter(change.kind for _, change in self.changes)
        return {
            "new_records": int(self.is_new.sum()),
            "revised_records": revised_count,
            "unchanged_records": len(self.matched_rows) - revised_count,
            "skipped_rows": int(self.is_skipped.sum()),
            "linked_records": int((self.is_link & ~self.is_skipped).sum()),
            "change_counts": {kind: kind_counts[kind] for kind in ChangeKind.values},
            "revisions": list(islice(self._iter_revisions(), MAX_LISTED_REVISIONS)),
        }

    def _iter_revisions(self) -> Iterator[dict[str, Any]]:
        applied = ((row, change) for row, change in self.changes if change.is_applied)
        for row, row_changes in groupby(applied, itemgetter(0)):
            yield {
                "row": int(self.parsed_table.table.lines[row]),
                "patient": self.get_record_number(row),
                "changes": [
                    {"field": change.field, "from": change.stored_value, "to": change.file_value}
                    for _, change in row_changes
                ],
            }


def build_plan(
    validated_table: ValidatedTable,
    source: str,
    resolutions: Resolutions,
    heartbeat: Heartbeat = lambda: None,
) -> ImportPlan:
    """Compare `validated_table` with the stored visits of `source`, and apply `resolutions`.

    `heartbeat` is called between queries.
    """
    plan, parsed_table = (
        ImportPlan(validated_table, source, resolutions, heartbeat),
        validated_table.parsed_table,
    )
    numbered_rows = np.flatnonzero(
        validated_table.is_importable & validated_table.has_record_number & Patient.objects.exists()
    )
    patient_ids = find_patient_ids(parsed_table, numbered_rows, heartbeat)
    if Visit.objects.visible().filter(disease=parsed_table.disease.key, source=source).exists():
        plan.match_rows(patient_ids)
    plan.find_changes(patient_ids)
    plan.add_questions()
    return plan
