"""Creates, stores and audits assessments. A single assessment is a batch of one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import orjson
from django.utils import timezone

from assessments.batches import (
    ScoredBatch,
    note_counted_diagnoses,
    score_with_active_model,
    score_with_model,
)
from assessments.history import (
    load_recorded_diagnoses,
    update_diagnoses,
)
from assessments.inputs import AssessmentInput, describe_red_flag, validate_inputs
from assessments.models import Assessment
from assessments.scoring.types import StoredResult
from assessments.selectors import get_latest_history_id
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entries
from diagnosis_site.clinics.access import find_clinic_key, get_current_clinic_id
from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.db.locks import acquire_advisory_lock
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.ids import new_ids
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.recall import build_recall_columns
from diseases.screening.diagnoses import read_diagnoses
from patients.locks import run_patient_transaction
from patients.services.identification import IdentityClaim, identify_patients
from patients.services.visits import CreatedVisits, create_visits


class SerializedAssessment(NamedTuple):
    """An assessment's id and result. JSON takes a third of the memory of nested dictionaries."""

    id: UUID
    result_json: str

    def deserialize(self) -> StoredResult:
        stored_result: StoredResult = orjson.loads(self.render_json())
        return stored_result

    def render_json(self) -> bytes:
        """Return the `StoredResult` as JSON. The two objects are joined without parsing."""
        members = {"id": str(self.id)}
        if clinic_key := find_clinic_key():
            members["clinic"] = clinic_key
        return b",".join([orjson.dumps(members)[:-1], self.result_json.encode()[1:]])


def create_assessment(
    *,
    user: User,
    disease: Disease,
    assessment_input: AssessmentInput,
    submission: str | None = None,
) -> StoredResult:
    """Score and store `assessment_input`, or raise its validation error.

    `submission` is an idempotency key: a repeated key returns the result stored the first time.
    """
    [assessment] = create_assessments(
        user=user, disease=disease, inputs=[assessment_input], submission=submission
    )
    if isinstance(assessment, ServiceError):
        raise assessment
    return assessment.deserialize()


def create_assessments(
    *,
    user: User,
    disease: Disease,
    inputs: Sequence[AssessmentInput],
    submission: str | None = None,
) -> list[SerializedAssessment | ServiceError]:
    """Store the valid `inputs` in one transaction. Return an assessment or an error per input."""
    answers, record_numbers, errors_by_row = validate_inputs(disease, inputs)
    valid_rows = [row for row in range(len(inputs)) if row not in errors_by_row]
    if not valid_rows:
        return list(errors_by_row.values())
    if errors_by_row:
        answers = answers.take(np.array(valid_rows))
    batch = score_with_active_model(disease, answers)
    claims = [
        IdentityClaim(record_numbers[row], entered_answers, inputs[row].confirm_patient)
        for row, entered_answers in zip(valid_rows, answers.serialize_rows(), strict=True)
    ]
    valid_inputs = [inputs[row] for row in valid_rows]
    assessments = iter(
        run_patient_transaction(
            lambda: _store_visits(user, batch, answers, valid_inputs, claims, submission)
        )
    )
    return [errors_by_row.get(row) or next(assessments) for row in range(len(inputs))]


def store_assessments(
    user: User,
    batch: ScoredBatch,
    stored_ids: CreatedVisits,
    patient_ids: Sequence[UUID | None],
    *,
    after_id: UUID | None,
    submission: str | None = None,
) -> list[SerializedAssessment]:
    """Insert and audit an assessment per row of `batch`, with ids greater than `after_id`.

    `stored_ids` has each row's visit and revision. The caller provides the transaction.
    """
    probabilities, monitored, bands, results, recall_intervals = zip(*batch.rows, strict=True)
    assessment_ids = new_ids(len(results), after_id=after_id)
    insert_rows(
        Assessment,
        {
            "id": assessment_ids,
            "visit_id": stored_ids.visits,
            "revision_id": stored_ids.revisions,
            "probability": probabilities,
            "monitored_probability": monitored,
            "band": bands,
            "result": results,
            **build_recall_columns(recall_intervals, timezone.localdate()),
        },
        owner_id=None if user.is_service else user.id,
        clinic_id=get_current_clinic_id(),
        disease=batch.disease.key,
        model_version_id=batch.model.id if batch.model else None,
        policy_id=batch.policy.id,
        submission=submission,
        created_by_id=user.id,
        created_at=timezone.now(),
    )
    record_audit_entries(user, "assessment.created", patients=patient_ids, subjects=assessment_ids)
    return list(map(SerializedAssessment, assessment_ids, results, strict=True))


def _store_visits(
    user: User,
    batch: ScoredBatch,
    answers: Answers,
    inputs: Sequence[AssessmentInput],
    claims: Sequence[IdentityClaim],
    submission: str | None,
) -> list[SerializedAssessment | ServiceError]:
    """Store a visit and an assessment for each row of `batch` whose claim matches its patient."""
    if submission:
        acquire_advisory_lock(f"submission {submission}")
        if existing := Assessment.objects.filter(submission=submission).first():
            return [SerializedAssessment(existing.id, orjson.dumps(existing.result).decode())]
    disease, today = batch.disease, timezone.localdate()
    patient_ids, existing_ids, mismatches = identify_patients(user=user, claims=claims, date=today)
    for row, mismatch in mismatches.items():
        mismatch.extra = describe_red_flag(disease, answers, row)
    errors_by_row: dict[int, ServiceError] = dict(mismatches)
    accepted_rows = [row for row in range(len(claims)) if row not in mismatches]
    ids_by_row = dict(zip(accepted_rows, patient_ids, strict=True))
    stored_answers = [claim.answers for claim in claims]
    if changed_inputs := _apply_histories(user, disease, inputs, ids_by_row, existing_ids):
        batch, stored_answers, history_errors = _rescore_rows(batch, stored_answers, changed_inputs)
        errors_by_row |= history_errors
        accepted_rows = [row for row in accepted_rows if row not in history_errors]
        patient_ids = [ids_by_row[row] for row in accepted_rows]
    if not accepted_rows:
        return [errors_by_row[row] for row in range(len(claims))]
    if errors_by_row:
        batch = replace(batch, rows=[batch.rows[row] for row in accepted_rows])
    stored_ids = create_visits(
        user=user,
        disease=disease.key,
        answers=[stored_answers[row] for row in accepted_rows],
        patients=patient_ids,
        dates=[today] * len(accepted_rows),
        after_id=get_latest_history_id(existing_ids),
    )
    assessments = iter(
        store_assessments(
            user,
            batch,
            stored_ids,
            patient_ids,
            after_id=stored_ids.visits[-1],
            submission=submission,
        )
    )
    return [errors_by_row.get(row) or next(assessments) for row in range(len(claims))]


def _apply_histories(
    user: User,
    disease: Disease,
    inputs: Sequence[AssessmentInput],
    patient_ids_by_row: Mapping[int, UUID | None],
    existing_ids: Collection[UUID],
) -> dict[int, AssessmentInput]:
    """Return the `inputs` that their patient's record or earlier rows change, by row."""
    recorded, changed_inputs = load_recorded_diagnoses(user, existing_ids), {}
    last_rows = {patient_id: row for row, patient_id in patient_ids_by_row.items()}
    for row, patient_id in patient_ids_by_row.items():
        if not patient_id:
            continue
        row_input = inputs[row].apply_history(disease, recorded.get(patient_id, ()))
        if row_input is not inputs[row]:
            changed_inputs[row] = row_input
        if row < last_rows[patient_id] and not row_input.errors:
            update_diagnoses(recorded[patient_id], read_diagnoses(disease, row_input.answers))
    return changed_inputs


def _rescore_rows(
    batch: ScoredBatch,
    stored_answers: Sequence[Mapping[str, Any]],
    inputs_by_row: Mapping[int, AssessmentInput],
) -> tuple[ScoredBatch, list[Mapping[str, Any]], dict[int, ServiceError]]:
    """Return copies of `batch` and `stored_answers` with `inputs_by_row`, and the rows' errors."""
    rows = list(inputs_by_row)
    answers, _, errors = validate_inputs(batch.disease, list(inputs_by_row.values()))
    valid_indices = [index for index in range(len(rows)) if index not in errors]
    valid_rows = [rows[index] for index in valid_indices]
    answers = answers.take(np.array(valid_indices, dtype=np.intp))
    rescored = note_counted_diagnoses(
        score_with_model(batch.disease, batch.model, batch.policy, answers),
        [inputs_by_row[row] for row in valid_rows],
    )
    new_rows, new_answers = list(batch.rows), list(stored_answers)
    replacements = zip(valid_rows, rescored.rows, answers.serialize_rows(), strict=True)
    for row, assessment, row_answers in replacements:
        new_rows[row], new_answers[row] = assessment, row_answers
    errors_by_row = {rows[index]: error for index, error in errors.items()}
    return replace(batch, rows=new_rows), new_answers, errors_by_row
