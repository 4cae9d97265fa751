"""Writing an import's hidden rows and its preview changes, in short transactions."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, compress
from typing import Any
from uuid import UUID

import numpy as np
from django.db.models import Exists, Max, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from diagnosis_site.accounts.models import User
from diagnosis_site.db.bulk import insert_rows, refresh_statistics
from diagnosis_site.db.concurrent_writes import get_max_writer_count, run_concurrently
from diagnosis_site.ids import new_ids
from diagnosis_site.jobs.context import JobContext
from patients.imports import transactions
from patients.imports.diff.merge import RowChange, RowMerge
from patients.imports.diff.values import AnswerValues, OutcomeValues, read_outcome_columns
from patients.imports.exceptions import StalePlanError
from patients.imports.plan import ImportPlan
from patients.imports.transactions import ThrottledTransactions
from patients.locks import lock_patients, lock_visits
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import (
    Import,
    ImportStatus,
    MatchedRow,
    PreviewChange,
)
from patients.parsing.hashing import RowIndexes
from patients.parsing.parsed_table import RowBatch
from patients.selectors import OUTCOME_PARTS, ROWS_PER_QUERY, iter_stored_patients
from patients.services.identification import insert_patients
from patients.services.visits import create_visits

# PostgreSQL spends more time on a chunk than Python does, and uses one core per connection.
MAX_WRITER_COUNT, CONCURRENT_CHUNK_ROWS = 3, 2_000


class ImportWriter:
    """Stores the rows of `plan`, which stay hidden until `file_import` is committed."""

    def __init__(
        self, context: JobContext, file_import: Import, plan: ImportPlan, user: User
    ) -> None:
        self.file_import, self.plan, self.user, self.parsed_table = (
            file_import,
            plan,
            user,
            plan.parsed_table,
        )
        self._transactions = ThrottledTransactions(context)
        self._seen_direct_ids: set[UUID] = set()
        self._revised_rows: dict[UUID, int] = {}

    def write(self, progress: Callable[[float], None]) -> None:
        """Write every row, hidden. Raises `StalePlanError`."""
        new_rows, matched_rows = np.flatnonzero(self.plan.is_new), self.plan.matched_rows
        written_count, total_count = len(new_rows), len(new_rows) + len(matched_rows)
        self._write_new_rows(new_rows, lambda row_count: progress(row_count / total_count))
        for rows in self.plan.split_rows(matched_rows):
            self._transactions.execute(partial(self._store_merges, self._merge_rows(rows)))
            progress((written_count := written_count + len(rows)) / total_count)
        tables = (Revision, Patient, Outcome, Visit, MatchedRow)
        tasks = (partial(refresh_statistics, table) for table in tables)
        run_concurrently(tasks, _get_writer_count(total_count))

    def finalize_import(self) -> None:
        """Re-merge each visit that a user changed concurrently, and assign linked patients.

        Call it under the exclusive patient-data lock, in the transaction that commits the import.
        Raises `StalePlanError`.
        """
        matches = MatchedRow.objects.filter(origin=self.file_import)
        stale_ids = {
            visit_id
            for row_id, visit_id in list_direct_rows(matches.values("visit"))
            if visit_id in self._revised_rows and row_id not in self._seen_direct_ids
        }
        stale_rows = np.array(sorted(self._revised_rows[row_id] for row_id in stale_ids), np.intp)
        for rows in self.plan.split_rows(stale_rows):
            visit_ids = self.plan.visit_ids[rows].tolist()
            for model in (MatchedRow, Revision, Outcome):
                model.objects.filter(origin=self.file_import, visit__in=visit_ids).delete()
            self._store_merges(self._merge_rows(rows))
        if self.plan.is_link.any():
            links = matches.filter(pending_patient__isnull=False)
            patient_id = Coalesce("pending_patient__merged_into", "pending_patient")
            own_link = links.filter(visit=OuterRef("id")).values_list(patient_id)
            visits = Visit.objects.filter(id__in=links.values("visit"), patient=None)
            visits.update(patient=Subquery(own_link))
            links.update(pending_patient=None)

    def _write_new_rows(self, rows: RowIndexes, progress: Callable[[int], None]) -> None:
        """Store `rows` as visits whose ids are in row order, on several connections if possible."""
        writer_count = _get_writer_count(len(rows))
        chunk_rows = CONCURRENT_CHUNK_ROWS if writer_count > 1 else transactions.CHUNK_ROWS

        def iter_tasks() -> Iterator[Callable[[], None]]:
            last_id = None
            for index, batch in enumerate(self.parsed_table.iter_batches(rows, chunk_rows)):
                progress(index * chunk_rows)
                visit_ids = new_ids(len(batch.rows), after_id=last_id)
                last_id = visit_ids[-1]
                yield partial(self._add_visits, batch, visit_ids)

        run_concurrently(iter_tasks(), writer_count)

    def _add_visits(self, batch: RowBatch, visit_ids: list[UUID]) -> None:
        parsed_table, rows = self.parsed_table, batch.rows
        numbers, sites = (
            parsed_table.get_texts("patient", rows),
            parsed_table.get_texts("site", rows),
        )
        dates, outcomes = (
            parsed_table.get_dates("date", rows),
            read_outcome_columns(parsed_table, rows),
        )
        answers = batch.answers.serialize_json_rows()
        statuses = outcomes["status"]
        outcomes = {part: list(compress(column, statuses)) for part, column in outcomes.items()}
        outcome_visit_ids = list(compress(visit_ids, statuses))

        def write() -> None:
            create_visits(
                user=self.user,
                disease=parsed_table.disease.key,
                answers=answers,
                patients=self._find_or_create_patients(numbers),
                dates=dates,
                sites=sites,
                source=self.plan.source,
                origin=self.file_import.id,
                visit_ids=visit_ids,
            )
            _insert_versions(
                Outcome,
                self.user,
                outcome_visit_ids,
                outcomes,
                number=1,
                origin_id=self.file_import.id,
            )

        self._transactions.execute(write)

    def _find_or_create_patients(self, numbers: list[str]) -> list[UUID | None]:
        distinct_numbers = sorted(set(numbers) - {""})
        created_ids = insert_patients(distinct_numbers, self.file_import.id)
        if len(created_ids) == len(distinct_numbers):
            stored_patients, patient_ids = [], dict(zip(distinct_numbers, created_ids, strict=True))
        else:
            stored_patients = list(iter_stored_patients(distinct_numbers))
            patient_ids = {number: patient_id for number, patient_id, _ in stored_patients}
        if origins := {origin for _, _, origin in stored_patients if origin} - {
            self.file_import.id
        }:
            # A patient whom only a withdrawn or unfinished import named is restored by this one.
            hidden_imports = Import.objects.filter(id__in=origins).exclude(
                status=ImportStatus.COMMITTED
            )
            hidden_ids = set(hidden_imports.values_list("id", flat=True))
            restored_ids = [row_id for _, row_id, origin in stored_patients if origin in hidden_ids]
            lock_patients(restored_ids)
            Patient.objects.filter(id__in=restored_ids).exclude(origin=None).update(
                origin=self.file_import
            )
        return [patient_ids.get(number) for number in numbers]

    def _merge_rows(self, rows: RowIndexes) -> list[RowMerge]:
        merges, visit_rows = self.plan.merge_rows(rows)
        for merge in merges:
            if any(change.is_unresolved for change in merge.changes):
                raise StalePlanError
            self.plan.is_revised[merge.row] = merge.is_revised
            if merge.is_revised:
                self._revised_rows[merge.visit_id] = merge.row
                self._seen_direct_ids.update(visit_rows[merge.visit_id].list_direct_ids())
        return merges

    def _store_merges(self, merges: list[RowMerge]) -> None:
        visits = Visit.objects.filter(id__in=[merge.visit_id for merge in merges])
        existing_ids = set(visits.values_list("id", flat=True))  # a patient may have been erased
        merges = [merge for merge in merges if merge.visit_id in existing_ids]
        lock_visits([merge.visit_id for merge in merges if merge.is_revised])
        answers = {merge.visit_id: merge.answers for merge in merges if merge.answers is not None}
        append_revisions(self.user, self.file_import.id, answers)
        outcomes = {merge.visit_id: merge.outcome for merge in merges if merge.outcome}
        append_outcomes(self.user, self.file_import.id, outcomes)
        link_numbers = [
            self.plan.get_record_number(merge.row) if self.plan.is_link[merge.row] else ""
            for merge in merges
        ]
        columns: dict[str, Sequence[Any]] = {
            "visit_id": [merge.visit_id for merge in merges],
            "kind": [self.plan.get_match_kind(merge.row) for merge in merges],
            "pending_patient_id": self._find_or_create_patients(link_numbers),
            "answers": [merge.file_answers for merge in merges],
            "outcome": [merge.file_outcome for merge in merges],
            "unapplied_fields": [merge.unapplied_fields for merge in merges],
        }
        insert_rows(MatchedRow, columns, origin_id=self.file_import.id)


def _get_writer_count(row_count: int) -> int:
    return get_max_writer_count(min(MAX_WRITER_COUNT, 1 + row_count // CONCURRENT_CHUNK_ROWS))


def list_direct_rows(visit_ids: Iterable[Any]) -> list[tuple[UUID, UUID]]:
    """Return the id and visit id of each revision and outcome of `visit_ids` with no origin."""
    return [
        row
        for model in (Revision, Outcome)
        for row in model.objects.filter(visit__in=visit_ids, origin=None).values_list("id", "visit")
    ]


def append_revisions(
    user: User, origin: UUID | None, answers: Mapping[UUID, AnswerValues | str]
) -> list[UUID]:
    """Add a revision to each locked visit in `answers`, and return the revisions' ids."""
    return _append_versions(
        Revision, user, origin, list(answers), {"answers": list(answers.values())}
    )


def append_outcomes(
    user: User, origin: UUID | None, outcomes: Mapping[UUID, OutcomeValues]
) -> None:
    """Add an outcome to each locked visit in `outcomes`."""
    columns = {part: [outcome[part] for outcome in outcomes.values()] for part in OUTCOME_PARTS}
    columns["date"] = [date and datetime.date.fromisoformat(date) for date in columns["date"]]
    _append_versions(Outcome, user, origin, list(outcomes), columns)


def _append_versions(
    model: type[Revision | Outcome],
    user: User,
    origin: UUID | None,
    visit_ids: list[UUID],
    columns: dict[str, list[Any]],
) -> list[UUID]:
    rows = model.objects.filter(visit__in=visit_ids)
    last_numbers: dict[UUID, int] = dict(rows.values_list("visit").annotate(Max("number")))
    numbers = [last_numbers.get(visit_id, 0) + 1 for visit_id in visit_ids]
    return _insert_versions(model, user, visit_ids, columns | {"number": numbers}, origin_id=origin)


def _insert_versions(
    model: type[Revision | Outcome],
    user: User,
    visit_ids: Sequence[UUID],
    columns: dict[str, list[Any]],
    **constants: Any,
) -> list[UUID]:
    row_ids = new_ids(len(visit_ids))
    insert_rows(
        model,
        {"id": row_ids, "visit_id": visit_ids, **columns},
        created_by_id=user.id,
        created_at=timezone.now(),
        **constants,
    )
    return row_ids


def delete_uncommitted_rows(context: JobContext, file_import: Import) -> None:
    """Delete the hidden rows that an interrupted commit of `file_import` wrote."""
    throttled = ThrottledTransactions(context)
    for model in (MatchedRow, Outcome, Revision, Visit):
        throttled.delete_rows(model.objects.filter(origin=file_import))
    has_visit = Exists(Visit.objects.filter(patient=OuterRef("id")))
    throttled.delete_rows(Patient.objects.filter(~has_visit, origin=file_import))


def replace_preview_changes(context: JobContext, file_import: Import, plan: ImportPlan) -> None:
    def insert_chunk(chunk: list[tuple[int, RowChange]]) -> None:
        visit_ids = [plan.visit_ids[row] for row, _ in chunk]
        visits = Visit.objects.filter(id__in=set(visit_ids) - {None})
        valid_ids = {None, *visits.values_list("id", flat=True)}  # a patient may have been erased
        chunk = [(row, change) for row, change in chunk if plan.visit_ids[row] in valid_ids]
        columns: dict[str, list[Any]] = {
            "visit_id": [plan.visit_ids[row] for row, _ in chunk],
            "row": [int(plan.parsed_table.table.lines[row]) for row, _ in chunk],
            "record_number": [plan.get_record_number(row) for row, _ in chunk],
        }
        for name in RowChange._fields:
            columns[name] = [getattr(change, name) for _, change in chunk]
        insert_rows(PreviewChange, columns, origin_id=file_import.id)

    throttled = ThrottledTransactions(context)
    throttled.delete_rows(PreviewChange.objects.filter(origin=file_import))
    for changes in batched(plan.changes, ROWS_PER_QUERY, strict=False):
        throttled.execute(partial(insert_chunk, list(changes)))
