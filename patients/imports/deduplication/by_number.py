"""Matching a file's rows to stored visits by record number and date."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Floats
from diseases.definition import Disease
from diseases.parsing import parse_answers
from patients.imports.diff.history import ImportIndex
from patients.models import Visit
from patients.parsing.hashing import (
    Digests,
    RowIndexes,
    hash_answers,
    hash_columns,
    hash_texts,
    match_digests,
)
from patients.parsing.parsed_table import ParsedTable
from patients.parsing.validation import ValidatedTable
from patients.selectors import ROWS_PER_QUERY, annotate_current_values, iter_stored_patients

IdArray = NDArray[np.object_]  # of UUID or None
Heartbeat = Callable[[], None]
VisitKey = tuple[UUID, UUID, datetime.date | None]  # visit id, patient id, date


@dataclass(frozen=True)
class VisitMatches:
    """Parallel arrays. `is_identical` marks rows whose answers and result equal the visit's."""

    rows: RowIndexes
    visit_ids: IdArray
    is_identical: NDArray[np.bool_]


def find_patient_ids(parsed_table: ParsedTable, rows: RowIndexes, heartbeat: Heartbeat) -> IdArray:
    """Return, for every row of the file, its stored patient's id if it is among `rows`."""
    patient_ids = np.full(len(parsed_table), None, object)
    for start in range(0, len(rows), ROWS_PER_QUERY):
        heartbeat()
        chunk = rows[start : start + ROWS_PER_QUERY]
        numbers = parsed_table.get_texts("patient", chunk)
        if known := {number: patient for number, patient, _ in iter_stored_patients(numbers)}:
            patient_ids[chunk] = [known.get(number) for number in numbers]
    return patient_ids


def match_rows_by_record_number(
    validated_table: ValidatedTable,
    patient_ids: IdArray,
    source: str,
    imports: ImportIndex,
    heartbeat: Heartbeat,
) -> VisitMatches:
    """Pair each row that has a patient in `patient_ids` with that patient's visit on its date."""
    parsed_table = validated_table.parsed_table
    rows = np.flatnonzero(patient_ids)
    visits = list(_iter_visits(list(set(patient_ids[rows])), parsed_table.disease, source, imports))
    visits.sort(key=lambda visit: -visit[0].int)
    visit_ids = np.array([visit_id for visit_id, _, _ in visits], object)
    stored_answers, stored_results = _load_current_digests(
        parsed_table.disease, visit_ids, heartbeat
    )
    stored_keys = hash_columns(
        hash_texts(str(patient_id) for _, patient_id, _ in visits),
        convert_to_ordinals([date for _, _, date in visits]),
    )
    keys = hash_columns(
        hash_texts(map(str, patient_ids[rows])), parsed_table.get_numbers("date")[rows]
    )
    answers, results = validated_table.answers[rows], parsed_table.get_numbers("outcome")[rows]
    # One patient may have several visits on a day, so the most similar are paired first.
    passes = [
        (
            hash_columns(keys, answers, results),
            hash_columns(stored_keys, stored_answers, stored_results),
        ),
        (hash_columns(keys, answers), hash_columns(stored_keys, stored_answers)),
        (keys, stored_keys),
    ]
    left, right = pair_rows_in_passes(passes)
    return VisitMatches(rows[left], visit_ids[right], passes[0][0][left] == passes[0][1][right])


def convert_to_ordinals(dates: Sequence[datetime.date | None]) -> Floats:
    return np.array([date and date.toordinal() for date in dates], float)


def pair_rows_in_passes(passes: list[tuple[Digests, Digests]]) -> tuple[RowIndexes, RowIndexes]:
    """Pair equal digests one to one. Each of `passes` processes only the still unpaired rows."""
    unpaired_left, unpaired_right = (np.arange(len(side)) for side in passes[0])
    lefts, rights = [], []
    for left_keys, right_keys in passes:
        left, right = match_digests(left_keys[unpaired_left], right_keys[unpaired_right])
        lefts.append(unpaired_left[left])
        rights.append(unpaired_right[right])
        unpaired_left = np.delete(unpaired_left, left)
        unpaired_right = np.delete(unpaired_right, right)
    return np.concatenate(lefts), np.concatenate(rights)


def _iter_visits(
    patient_ids: Sequence[UUID], disease: Disease, source: str, imports: ImportIndex
) -> Iterator[VisitKey]:
    for chunk in batched(patient_ids, ROWS_PER_QUERY, strict=False):
        # The other conditions are applied here, or SQLite may scan a disease's visits per chunk.
        visits = Visit.objects.filter(patient__in=chunk).values_list(
            "id", "patient", "date", "origin", "disease", "source"
        )
        for visit_id, patient_id, date, origin, *category in visits:
            if category == [disease.key, source] and imports.is_visible(origin):
                yield visit_id, patient_id, date


def _load_current_digests(
    disease: Disease, visit_ids: IdArray, heartbeat: Heartbeat
) -> tuple[Digests, Floats]:
    """Return the digest of each visit's current answers, and its current result."""
    digests, results = [np.empty(0, np.uint64)], []
    for chunk in batched(visit_ids.tolist(), ROWS_PER_QUERY, strict=False):
        heartbeat()
        visits = annotate_current_values(Visit.objects.filter(id__in=chunk), "result")
        values = {row[0]: row[1:] for row in visits.values_list("id", "answers", "outcome_result")}
        rows = [values.get(visit_id, (None, None)) for visit_id in chunk]
        digests.append(hash_answers(parse_answers(disease, [row[0] or {} for row in rows])[0]))
        results += [row[1] for row in rows]
    return np.concatenate(digests), np.array(results, float)
