"""Detecting rows whose sex or age contradicts other data with the same record number."""

import datetime
from collections.abc import Iterator, Sequence
from uuid import UUID

import numpy as np
from django.utils import timezone

from patients.demographics import Demographics
from patients.imports.deduplication.by_number import Heartbeat, IdArray
from patients.imports.diff.merge import RowChange, RowMerge
from patients.imports.resolutions import Resolutions, build_question_id
from patients.models.imports import ChangeKind, ChangeReason
from patients.parsing.hashing import RowIndexes, count_prior_occurrences
from patients.parsing.parsed_table import ParsedTable
from patients.selectors import ROWS_PER_QUERY, load_demographics

DEMOGRAPHIC_FIELDS = ("sex", "age")


class MismatchFinder:
    """Finds sex and age mismatches in the rows of `parsed_table`.

    `patient_ids` has the stored patient, or None, of each row.
    """

    def __init__(
        self, parsed_table: ParsedTable, patient_ids: IdArray, resolutions: Resolutions
    ) -> None:
        self._parsed_table, self._patient_ids, self._resolutions = (
            parsed_table,
            patient_ids,
            resolutions,
        )

    def check_new_rows(
        self, rows: RowIndexes, heartbeat: Heartbeat
    ) -> Iterator[tuple[int, RowChange]]:
        """Compare numbered `rows` with the stored patient, or else with that number's first row."""
        digests = self._parsed_table.get_digests("patient")[rows]
        is_repeated = np.isin(digests, digests[count_prior_occurrences(digests) > 0])
        is_compared = is_repeated | self._patient_ids[rows].astype(bool)
        # Sorted by record number, so that only one patient's values are held at a time.
        rows = rows[is_compared][np.argsort(digests[is_compared], kind="stable")]
        current_number, earlier = "", Demographics()
        for batch in self._parsed_table.iter_batches(rows, ROWS_PER_QUERY):
            heartbeat()
            stored = self._load_demographics(batch.rows)
            for row, number, date, answers in zip(
                batch.rows.tolist(),
                self._parsed_table.get_texts("patient", batch.rows),
                self._parsed_table.get_dates("date", batch.rows),
                batch.answers.serialize_rows(),
                strict=True,
            ):
                if number != current_number:
                    current_number, earlier = number, Demographics()
                incoming = Demographics.from_answers(answers, date)
                patient = stored.get(self._patient_ids[row], Demographics())
                if incoming.conflicts_with(patient):
                    reason, other = ChangeReason.STORED_PATIENT, patient
                elif incoming.conflicts_with(earlier):
                    reason, other = ChangeReason.EARLIER_ROW, earlier
                else:
                    earlier = earlier.fill_from(incoming)
                    continue
                yield row, self._build_change(number, date, other, incoming, reason)

    def check_merges(self, merges: Sequence[RowMerge]) -> Iterator[tuple[int, RowChange]]:
        """Compare each row that changes sex or age with its visit, as the last file stated it."""
        merges = [
            merge
            for merge in merges
            if self._patient_ids[merge.row]
            and any(change.field in DEMOGRAPHIC_FIELDS for change in merge.changes)
        ]
        rows = np.array([merge.row for merge in merges], np.intp)
        stored = self._load_demographics(rows)
        numbers, dates = (
            self._parsed_table.get_texts("patient", rows),
            self._parsed_table.get_dates("date", rows),
        )
        for merge, number, date in zip(merges, numbers, dates, strict=True):
            patient = stored.get(self._patient_ids[merge.row], Demographics())
            # Both ages are of one visit, so any date serves to compare them.
            age_date = date or timezone.localdate()
            visit_answers = merge.history.answers | merge.history.get_base_answers()
            other = Demographics.from_answers(visit_answers, age_date)
            other = other.fill_from(patient if date else Demographics(patient.sex))
            changed_answers = {
                change.field: merge.file_answers.get(change.field) for change in merge.changes
            }
            if Demographics.from_answers(changed_answers, age_date).conflicts_with(other):
                incoming = Demographics.from_answers(merge.file_answers, age_date)
                reason = ChangeReason.STORED_PATIENT
                yield merge.row, self._build_change(number, date, other, incoming, reason)

    def _load_demographics(self, rows: RowIndexes) -> dict[UUID, Demographics]:
        return load_demographics(set(self._patient_ids[rows]) - {None})

    def _build_change(
        self,
        number: str,
        date: datetime.date | None,
        other_demographics: Demographics,
        incoming_demographics: Demographics,
        reason: ChangeReason,
    ) -> RowChange:
        identities = [
            (demographics.sex, round(demographics.birth_year or 0))
            for demographics in (other_demographics, incoming_demographics)
        ]
        question_id = build_question_id(ChangeKind.MISMATCH, number, date, identities)
        return RowChange(
            ChangeKind.MISMATCH.value,
            "",
            other_demographics.describe(),
            incoming_demographics.describe(),
            reason.value,
            question_id,
            self._resolutions.resolve(question_id),
        )
