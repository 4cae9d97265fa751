"""Detecting patients and visits that users added or changed after a plan was built.

Every write to a patient's data adds an audit entry in the same transaction, so the entries after
a watermark name every patient whose rows must be compared again.
"""

from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import Max, Q

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.ids import new_id
from patients.imports.deduplication.by_answers import AnonymousMatcher
from patients.imports.deduplication.by_number import (
    Heartbeat,
    find_patient_ids,
    match_rows_by_record_number,
)
from patients.imports.exceptions import StalePlanError
from patients.imports.mismatches import MismatchFinder
from patients.imports.plan import ImportPlan
from patients.locks import patient_transaction
from patients.models import Patient, Visit
from patients.models.imports import Resolution
from patients.parsing.hashing import RowIndexes, hash_texts


class Watermark(NamedTuple):
    """Exclusive lower bounds of the ids of later audit entries and visits."""

    audit_entry_id: int
    visit_id: UUID


@patient_transaction(exclusive=True)
def load_watermark() -> Watermark:
    """Return the current watermark. The lock waits for uncommitted writes, which have lower ids."""
    return Watermark(AuditEntry.objects.aggregate(id=Max("id"))["id"] or 0, new_id())


def validate_plan(plan: ImportPlan, watermark: Watermark, heartbeat: Heartbeat) -> None:
    """Raise `StalePlanError` if a write after `watermark` adds a match or mismatch to `plan`."""
    if _has_numbered_difference(plan, watermark, heartbeat) or _has_new_overlap(
        plan, watermark, heartbeat
    ):
        raise StalePlanError


def _find_affected_rows(plan: ImportPlan, watermark: Watermark) -> RowIndexes:
    """Return the rows that `plan` stores for the patients audited after `watermark`."""
    patient_ids = AuditEntry.objects.filter(id__gt=watermark.audit_entry_id).values("patient")
    aliases = Patient.objects.filter(Q(id__in=patient_ids) | Q(merged_into__in=patient_ids))
    if not (record_numbers := list(aliases.values_list("record_number", flat=True))):
        return np.empty(0, np.intp)
    is_affected = np.isin(plan.parsed_table.get_digests("patient"), hash_texts(record_numbers))
    return np.flatnonzero(
        is_affected & plan.validated_table.is_importable & plan.validated_table.has_record_number
    )


def _has_numbered_difference(plan: ImportPlan, watermark: Watermark, heartbeat: Heartbeat) -> bool:
    """Whether an affected row now matches another visit, or contradicts its patient."""
    if not len(rows := _find_affected_rows(plan, watermark)):
        return False
    patient_ids = find_patient_ids(plan.parsed_table, rows, heartbeat)
    matches = match_rows_by_record_number(
        plan.validated_table, patient_ids, plan.source, plan.imports, heartbeat
    )
    if (matches.visit_ids != plan.visit_ids[matches.rows]).any():
        return True
    unmatched_rows = rows[~plan.visit_ids[rows].astype(bool) | plan.is_link[rows]]
    finder = MismatchFinder(plan.parsed_table, patient_ids, plan.resolutions)
    return any(
        not plan.is_skipped[row] and change.resolution != Resolution.SAME_PATIENT
        for row, change in finder.check_new_rows(unmatched_rows, heartbeat)
    )


def _has_new_overlap(plan: ImportPlan, watermark: Watermark, heartbeat: Heartbeat) -> bool:
    """Whether a new row has the date and answers of a visit entered after `watermark`."""
    visits = Visit.objects.filter(id__gt=watermark.visit_id, origin=None)
    if not visits.exists():
        return False
    matcher = AnonymousMatcher(plan.validated_table, plan.source, plan.imports, heartbeat)
    return matcher.has_match(np.flatnonzero(plan.is_new), visits)
