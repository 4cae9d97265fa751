"""Parses request bodies into `AssessmentInput`s, and serializes responses.

Errors in a row are attached to its input instead of raised, so that its red flags are reported.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any

import orjson
from django.utils.translation import gettext

from assessments.api.schemas import (
    MAX_BATCH_ROWS,
    DiseaseDescription,
    FieldDescription,
    ListedResult,
    UnitRange,
)
from assessments.history import OmissionPolicy
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.scoring.translation import translate_result
from assessments.services import SerializedAssessment
from diagnosis_site.api.parsers import JsonErrorDetail
from diagnosis_site.api.serializers import find_unknown_key_errors
from diagnosis_site.api.views import MAX_REPORTED_ERRORS
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import get_active_catalog, translate_text
from diseases import get_disease, list_disease_keys
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from diseases.formatting import format_number
from models_registry.serving import ServedModel

MAX_OBJECT_KEYS = 200  # several times the largest form, and few enough to report individually
RESPONSE_CHUNK_ROWS = 100
CONFIRMATION_KEYS = ("confirm_patient", "confirm_history")
INPUT_KEYS = ("answers", "patient", *CONFIRMATION_KEYS)
BATCH_KEYS = ("disease", "clinic", "rows")


def parse_disease(body: Any) -> Disease:
    """Return the disease named by `body["disease"]`, or raise a validation error."""
    if not isinstance(body, dict):
        raise ServiceError(gettext("Send a JSON object."))
    key, disease_keys = body.get("disease"), list_disease_keys()
    if key not in disease_keys:
        raise ServiceError.for_field(
            "disease",
            "invalid_choice",
            gettext("Choose one of: {choices}.").format(choices=", ".join(disease_keys)),
        )
    return get_disease(body["disease"])


def parse_assessment_input(
    body: Any, json_errors: Iterable[JsonErrorDetail] = (), extra_keys: Sequence[str] = ()
) -> AssessmentInput:
    """Convert `body` to an input that carries `json_errors` and its own structural errors.

    `extra_keys` are the keys that `body` may have besides `INPUT_KEYS`.
    """
    if not isinstance(body, dict):
        error = ErrorDetail(None, "invalid_type", gettext("Send an object with `answers`."))
        return AssessmentInput({}, "", [error])
    answers, record_number = body.get("answers"), body.get("patient")
    errors = [_convert_json_error(json_error) for json_error in json_errors][:MAX_REPORTED_ERRORS]
    if not isinstance(answers, dict):
        detail = gettext("Send an object of field names and answers.")
        errors.append(ErrorDetail("answers", "invalid_type", detail))
        answers = {}
    if max(len(body), len(answers)) > MAX_OBJECT_KEYS:
        error = ErrorDetail(None, "too_many", gettext("There are far more keys than questions."))
        return AssessmentInput({}, "", [error])
    errors += find_unknown_key_errors(body, (*extra_keys, *INPUT_KEYS))
    if not isinstance(record_number, str | None):
        errors.append(
            ErrorDetail("patient", "invalid_type", gettext("Send the record number as a string."))
        )
        record_number = None
    for key in CONFIRMATION_KEYS:
        if not isinstance(body.get(key), bool | None):
            errors.append(ErrorDetail(key, "invalid_type", gettext("Send true or false.")))
    policy = OmissionPolicy.from_confirmation(body.get("confirm_history") is True)
    return AssessmentInput(
        answers, record_number or "", errors, body.get("confirm_patient") is True, policy
    )


def parse_batch_inputs(
    body: dict[str, Any], json_errors: Sequence[JsonErrorDetail], model: ServedModel | None
) -> list[AssessmentInput]:
    """Convert `body["rows"]` to inputs. Only an error outside the rows rejects the whole batch.

    A slow `model` lowers the row limit, which the error for too many rows gives as `max_rows`.
    """
    max_rows, extra = min((model and model.max_batch_rows) or MAX_BATCH_ROWS, MAX_BATCH_ROWS), {}
    rows, errors = body.get("rows"), []
    json_errors_by_row: defaultdict[int, list[JsonErrorDetail]] = defaultdict(list)
    for json_error in json_errors:
        match json_error.path:
            case ("rows", int(row_index), *path_in_row):
                json_errors_by_row[row_index].append(
                    JsonErrorDetail(tuple(path_in_row), json_error.code)
                )
            case _:
                errors.append(json_error.to_error_detail())
    errors += find_unknown_key_errors(body, BATCH_KEYS)
    if not isinstance(rows, list):
        errors.append(ErrorDetail("rows", "invalid_type", gettext("Send a list of rows.")))
    elif len(rows) > max_rows:
        detail = gettext("Send up to %(count)s rows in one call.") % {
            "count": translate_text(format_number(max_rows, ","))
        }
        if max_rows < MAX_BATCH_ROWS:
            detail += " " + gettext(
                "The active model is too slow for more. Scoring a file has no such limit."
            )
        errors.append(ErrorDetail("rows", "too_many", detail))
        extra["max_rows"] = max_rows
    elif not errors:
        return [
            parse_assessment_input(row, json_errors_by_row.get(index, ()))
            for index, row in enumerate(rows)
        ]
    raise ServiceError(
        gettext("The batch is not valid, and no row was assessed."),
        errors[:MAX_REPORTED_ERRORS],
        **extra,
    )


def stream_batch_results(rows: Sequence[SerializedAssessment | ServiceError]) -> Iterator[bytes]:
    """Yield the JSON object `{"results": rows}` in chunks, because it can reach 30 MB."""
    yield b'{"results":['
    for index, chunk in enumerate(batched(rows, RESPONSE_CHUNK_ROWS, strict=False)):
        if index:
            yield b","
        yield b",".join(map(_serialize_batch_row, chunk))
    yield b"]}"


def serialize_listed_assessment(assessment: Assessment) -> ListedResult:
    patient = assessment.visit.patient
    return {
        **translate_result(assessment.serialize_result()),
        "created_at": assessment.created_at,
        "patient": patient.record_number if patient else None,
        "patient_id": assessment.visit.patient_id,
    }


def serialize_disease(disease: Disease) -> DiseaseDescription:
    return {
        "key": disease.key,
        "name": translate_text(disease.name),
        "outcome": translate_text(disease.outcome),
        "population": translate_text(disease.population),
        "fields": [_serialize_field(disease, field) for field in disease.fields],
        "tests": [
            {
                "key": key,
                "label": translate_text(test.label),
                "fields": list(disease.test_fields[key]),
            }
            for key, test in disease.tests.items()
        ],
    }


def _serialize_field(disease: Disease, field: Field) -> FieldDescription:
    description: FieldDescription = {
        "name": field.name,
        "label": translate_text(field.label),
        "hint": translate_text(field.hint),
        "required": field.name in disease.required,
        "custom": field.is_custom,
        "retired": field.is_retired,
        "type": "boolean",
    }
    if isinstance(field, Number):
        units = [UnitRange(unit=u.name, minimum=u.low, maximum=u.high) for u in field.units]
        description["type"] = "integer" if field.is_integer else "number"
        return {**description, **units[0], "units": units}
    if isinstance(field, Choice):
        return {**description, "type": "choice", "choices": list(field.words)}
    return description


def _serialize_batch_row(row: SerializedAssessment | ServiceError) -> bytes:
    if isinstance(row, SerializedAssessment):
        if not get_active_catalog():
            return row.render_json()
        return orjson.dumps(translate_result(row.deserialize()))
    return orjson.dumps({"errors": [error._asdict() for error in row.errors], **row.extra})


def _convert_json_error(json_error: JsonErrorDetail) -> ErrorDetail:
    """Convert `json_error`. Inside `answers` its path is the field name, as in validation."""
    match json_error.path:
        case ("answers", field_name, *_):
            return JsonErrorDetail((field_name,), json_error.code).to_error_detail()
    return json_error.to_error_detail()
