"""Reading of stored records into NumPy columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from itertools import batched
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from diagnosis_site.clinics.access import use_whole_site
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.parsing import parse_stored_answers
from models_registry.datasets.members import MEMBER_DTYPE, Members, pack_ids, unpack_ids
from models_registry.datasets.selection import RecordKey
from models_registry.learning.features import Ints, Mask
from patients.models import Outcome, Patient, Revision, build_visibility_filter

BATCH_SIZE = 5000


@dataclass(frozen=True, eq=False)
class RecordTable:
    """Records in columnar form. `is_valid` is false where a stored answer fails validation."""

    answers: Answers
    members: Members
    y: Ints
    has_patient_id: Mask
    is_valid: Mask
    clinic_ids: Ints
    sites: NDArray[Any]
    sources: NDArray[Any]
    dates: NDArray[np.datetime64]
    imports: NDArray[Any]  # the import of the answers and of the outcome, as (records, 2)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Mask | Ints) -> RecordTable:
        columns = (getattr(self, field.name)[rows] for field in fields(self)[1:])
        return RecordTable(self.answers.take(rows), *columns)


@use_whole_site()
def read_records(disease: Disease, record_keys: Sequence[RecordKey] | Members) -> RecordTable:
    """Return the records of `record_keys`, in that order, omitting those that have been erased.

    The keys come from a `RecordSelection` or a dataset, which is where access was decided.
    """
    merges: Any = Patient.objects.exclude(merged_into=None).values_list("id", "merged_into")
    merge_targets = dict(merges)
    # Each batch is copied into place at once. Keeping them all would double the peak memory.
    arrays: list[NDArray[Any]] = []
    row_count = 0
    for start in range(0, len(record_keys) or 1, BATCH_SIZE):
        batch_keys = _unpack_keys(record_keys[start : start + BATCH_SIZE])
        batch = _read_batch(disease, batch_keys, merge_targets)
        parts = _list_arrays(batch)
        arrays = arrays or [np.empty((len(record_keys), *p.shape[1:]), p.dtype) for p in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[row_count : row_count + len(batch)] = part
        row_count += len(batch)
    entered, units, values, *columns = (array[:row_count] for array in arrays)
    return RecordTable(Answers(disease.fields, entered, units, values), *columns)


def _unpack_keys(record_keys: Sequence[RecordKey] | Members) -> Sequence[RecordKey]:
    if not isinstance(record_keys, np.ndarray):
        return record_keys
    revision_ids, outcome_ids = (unpack_ids(record_keys[name]) for name in ("revision", "outcome"))
    return list(zip(revision_ids, outcome_ids, strict=True))


def _list_arrays(records: RecordTable) -> list[NDArray[Any]]:
    answers, *columns = (getattr(records, field.name) for field in fields(records))
    return [answers.entered, answers.units, answers.values, *columns]


@use_whole_site()
def drop_withdrawn(records: RecordTable) -> RecordTable:
    """Return `records` without those whose visit, answers or outcome have been withdrawn."""
    is_visible = np.ones(len(records), dtype=bool)
    for name, rows in (("revision", Revision.objects), ("outcome", Outcome.objects)):
        visible = (
            rows.visible().filter(build_visibility_filter("visit__")).values_list("id", flat=True)
        )
        chunks = batched(unpack_ids(records.members[name]), BATCH_SIZE, strict=False)
        ids = pack_ids(uuid for chunk in chunks for uuid in visible.filter(id__in=chunk))
        is_visible &= np.isin(records.members[name], ids)
    return records.take(is_visible)


def _read_batch(
    disease: Disease, record_keys: Sequence[RecordKey], merge_targets: dict[UUID, UUID]
) -> RecordTable:
    visit_columns = (
        "visit",
        "visit__patient",
        "visit__clinic",
        "visit__site",
        "visit__source",
        "visit__date",
    )
    revisions = {
        row[0]: row
        for row in Revision.objects.filter(id__in=[key[0] for key in record_keys]).values_list(
            "id", "answers", "origin", *visit_columns
        )
    }
    outcomes = {
        row[0]: row
        for row in Outcome.objects.filter(id__in=[key[1] for key in record_keys]).values_list(
            "id", "result", "origin"
        )
    }
    rows = [
        revisions[revision_id] + outcomes[outcome_id]
        for revision_id, outcome_id in record_keys
        if revision_id in revisions and outcome_id in outcomes
    ]
    (
        revision,
        raw_answers,
        origin,
        visit,
        patient,
        clinic,
        site,
        source,
        date,
        outcome,
        result,
        outcome_origin,
    ) = zip(*rows, strict=True) if rows else [()] * 12
    answers, errors = parse_stored_answers(disease, raw_answers)
    is_valid = np.ones(len(rows), dtype=bool)
    is_valid[[error.row for error in errors]] = False
    members = np.zeros(len(rows), dtype=MEMBER_DTYPE)
    members["revision"], members["outcome"] = pack_ids(revision), pack_ids(outcome)
    members["person"] = pack_ids(
        _resolve_merged_patient(patient_id, merge_targets) if patient_id else visit_id
        for patient_id, visit_id in zip(patient, visit, strict=True)
    )
    return RecordTable(
        answers=answers,
        members=members,
        y=np.array(result, dtype=np.intp),
        has_patient_id=np.array([patient_id is not None for patient_id in patient], dtype=bool),
        is_valid=is_valid,
        clinic_ids=np.array(clinic, dtype=np.intp),
        sites=_build_interned_array(site),
        sources=_build_interned_array(source),
        dates=np.array(date, dtype="datetime64[D]"),
        imports=np.column_stack([_build_interned_array(ids) for ids in (origin, outcome_origin)]),
    )


def _build_interned_array(values: Sequence[Hashable]) -> NDArray[Any]:
    """Return `values` as an object array in which equal values are one object, to save memory."""
    distinct_values: dict[Hashable, Hashable] = {}
    return np.array([distinct_values.setdefault(value, value) for value in values], dtype=object)


def _resolve_merged_patient(patient: UUID, merge_targets: dict[UUID, UUID]) -> UUID:
    while patient in merge_targets:
        patient = merge_targets[patient]
    return patient
