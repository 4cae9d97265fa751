"""OpenAPI types of the requests, which are built from the disease definitions, and responses."""

from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID

from drf_spectacular.utils import OpenApiExample

from assessments.replay import ReplayResult
from assessments.scoring.types import StoredResult
from diagnosis_site.api.clinics import REQUEST_HELP_TEXT
from diagnosis_site.api.components import (
    BOOLEAN_SCHEMA,
    STRING_SCHEMA,
    Schema,
    SchemaComponent,
    build_array_schema,
    build_enum_schema,
    build_object_schema,
    create_component,
    create_dynamic_component,
    make_nullable,
    with_description,
)
from diagnosis_site.api.problem_details import ErrorDetailBody, RedFlagBody
from diagnosis_site.api.schema_types import get_component, schema_component
from diseases import get_disease, list_disease_keys, list_diseases
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number, Unit
from diseases.formatting import escape_markdown
from patients.validators import MAX_RECORD_NUMBER_LENGTH

MAX_BATCH_ROWS = 10_000
PATIENT_SCHEMA = with_description(
    "The record number. A new one registers a patient; without one, no patient is named.",
    make_nullable(STRING_SCHEMA | {"maxLength": MAX_RECORD_NUMBER_LENGTH}),
)
CONFIRM_PATIENT_SCHEMA = with_description(
    "True stores answers whose sex or age contradicts the patient's: see `patient_mismatch`.",
    make_nullable(BOOLEAN_SCHEMA),
)
CONFIRM_HISTORY_HELP_TEXT = (
    "True keeps answers that omit a diagnosis in the patient's record. Otherwise it is counted as "
    "yes, with the note `recorded_diagnosis`."
)
PATIENT_PROPERTIES = {
    "patient": PATIENT_SCHEMA,
    "confirm_patient": CONFIRM_PATIENT_SCHEMA,
    "confirm_history": with_description(CONFIRM_HISTORY_HELP_TEXT, make_nullable(BOOLEAN_SCHEMA)),
}
CLINIC_PROPERTIES = {"clinic": with_description(REQUEST_HELP_TEXT, make_nullable(STRING_SCHEMA))}


def build_example_answers(disease: Disease) -> dict[str, Any]:
    return {name: _get_example_value(disease.fields[name]) for name in disease.required}


def build_request_examples() -> list[OpenApiExample]:
    return [
        OpenApiExample(
            disease.name,
            {"disease": disease.key, "answers": build_example_answers(disease)},
            request_only=True,
        )
        for disease in list_diseases()
    ]


def _get_example_value(field: Field) -> Any:
    if isinstance(field, Number):
        midpoint = max((field.unit.low + field.unit.high) // 2, field.unit.low)
        return field.cuts[len(field.cuts) // 2] if field.cuts else midpoint
    return field.words[0] if isinstance(field, Choice) else True


def _build_range_schema(field: Number, unit: Unit) -> Schema:
    return {
        "type": "integer" if field.is_integer else "number",
        "minimum": unit.low,
        "maximum": unit.high,
    }


def _build_quantity_schema(field: Number, unit: Unit) -> Schema:
    unit_names = dict.fromkeys([unit.name, unit.ucum or unit.name])
    properties = {
        "value": make_nullable(_build_range_schema(field, unit)),
        "unit": build_enum_schema(*unit_names),
    }
    return build_object_schema(properties, additionalProperties=False)


def _build_answer_schema(disease: Disease, field: Field) -> Schema:
    required_text = "A probability needs it" if field.name in disease.required else ""
    unit = (
        f"A bare number is in {field.unit.name}"
        if isinstance(field, Number) and field.unit.name
        else ""
    )
    text = ". ".join(filter(None, [field.label, field.hint, unit, required_text]))
    if isinstance(field, Number):
        quantity_schemas = [_build_quantity_schema(field, unit) for unit in field.units]
        schema: Schema = {
            "oneOf": [make_nullable(_build_range_schema(field, field.unit)), *quantity_schemas]
        }
    else:
        schema = (
            build_enum_schema(*field.words, None)
            if isinstance(field, Choice)
            else make_nullable(BOOLEAN_SCHEMA)
        )
    if field.is_retired:
        schema |= {"deprecated": True}
    description = f"{escape_markdown(text)}."
    return with_description(description, schema) | {"example": _get_example_value(field)}


def build_answers_schema(disease: Disease) -> Schema:
    fields = {field.name: _build_answer_schema(disease, field) for field in disease.fields}
    example = build_example_answers(disease)
    return build_object_schema({}, fields, additionalProperties=False, example=example)


def _build_request_components(
    disease: Disease,
) -> tuple[type[SchemaComponent], type[SchemaComponent]]:
    """Return the components of a single request and a batch request for `disease`."""
    name, key = disease.key.title(), {"disease": build_enum_schema(disease.key)}
    strict_options: Schema = {"additionalProperties": False}
    answers = create_dynamic_component(
        f"{name}Answers", lambda: build_answers_schema(get_disease(disease.key))
    )
    row = create_component(
        f"{name}Row",
        build_object_schema({"answers": answers}, PATIENT_PROPERTIES, **strict_options),
    )
    return (
        create_component(
            f"{name}AssessmentRequest",
            build_object_schema(
                key | {"answers": answers}, PATIENT_PROPERTIES | CLINIC_PROPERTIES, **strict_options
            ),
        ),
        create_component(
            f"{name}BatchRequest",
            build_object_schema(
                key | {"rows": build_array_schema(row, maxItems=MAX_BATCH_ROWS)},
                CLINIC_PROPERTIES,
                **strict_options,
            ),
        ),
    )


def _build_disease_union(
    name: str, bodies: tuple[type[SchemaComponent], ...]
) -> type[SchemaComponent]:
    """Return the component `name`, which selects one of `bodies` by the key `disease`."""
    references = (f"#/components/schemas/{body.__name__}" for body in bodies)
    discriminator = {
        "propertyName": "disease",
        "mapping": dict(zip(list_disease_keys(), references, strict=True)),
    }
    return create_component(name, {"oneOf": list(bodies), "discriminator": discriminator})


_single_requests, _batch_requests = zip(
    *map(_build_request_components, list_diseases()), strict=True
)
ASSESSMENT_REQUEST = _build_disease_union("Assessment", _single_requests)
BATCH_REQUEST = _build_disease_union("Batch", _batch_requests)


@schema_component("ListedAssessment")
class ListedResult(StoredResult):
    created_at: datetime
    patient: str | None
    patient_id: UUID | None


@schema_component("BadRow")
class InvalidRow(RedFlagBody):
    errors: list[ErrorDetailBody]


@schema_component("BatchResults")
class BatchResults(TypedDict):
    results: list[StoredResult | InvalidRow]


class UnitRange(TypedDict):
    unit: str
    minimum: float
    maximum: float


@schema_component("DiseaseField")
class FieldDescription(TypedDict):
    name: str
    label: str
    hint: str
    required: bool
    custom: bool
    retired: bool
    type: Literal["boolean", "choice", "integer", "number"]
    unit: NotRequired[str]
    minimum: NotRequired[float]
    maximum: NotRequired[float]
    units: NotRequired[list[UnitRange]]
    choices: NotRequired[list[str]]


class DiagnosticTestDescription(TypedDict):
    key: str
    label: str
    fields: list[str]


@schema_component("Disease")
class DiseaseDescription(TypedDict):
    key: str
    name: str
    outcome: str
    population: str
    fields: list[FieldDescription]
    tests: list[DiagnosticTestDescription]


ASSESSMENT_RESPONSE = get_component(StoredResult)
LIST_ITEM_RESPONSE = get_component(ListedResult)
REPLAY_RESPONSE = get_component(ReplayResult)
BATCH_RESPONSE = get_component(BatchResults)
DISEASE_RESPONSE = get_component(DiseaseDescription)
