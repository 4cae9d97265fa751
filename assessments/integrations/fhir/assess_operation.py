"""Parse the request of the `$assess` operation, and build its response."""

from collections.abc import Sequence
from typing import Any

from django.http import QueryDict
from django.utils import timezone

from assessments.integrations.extraction.completeness import find_missing_parts
from assessments.integrations.extraction.elements import UCUM, Element
from assessments.integrations.extraction.resources import (
    extract_answers,
    find_patient,
    flatten_bundle,
)
from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue
from assessments.integrations.fhir.questionnaire import Json, build_choice_coding
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.fields import Choice, Number
from diseases.messages import mark_text as _
from diseases.value_sets.index import ConceptIndex

INVALID_BODY_MESSAGE = _("Send a QuestionnaireResponse, or a Bundle with one Patient.")


def parse_request(
    body: Any, disease: Disease, index: ConceptIndex, errors: Sequence[ErrorDetail]
) -> ExtractedAnswers:
    """Extract the answers in the body of an `$assess` request."""
    if not isinstance(body, dict):
        raise ServiceError(translate_text(INVALID_BODY_MESSAGE))
    root = Element(body, "")
    root = Element(body, root.resource_type[:40])
    if root.resource_type == "Parameters":
        parameters = [
            parameter for parameter in root.list_children("parameter") if "resource" in parameter
        ]
        root = parameters[0].get_child("resource") if len(parameters) == 1 else root
    resources = flatten_bundle(root)
    resource_types = [resource.resource_type for resource, _url in resources]
    is_response_only = resource_types == ["QuestionnaireResponse"]
    if not (is_response_only or (root.resource_type == "Bundle" and find_patient(resources))):
        raise ServiceError(translate_text(INVALID_BODY_MESSAGE))
    return extract_answers(disease, index, resources, errors, find_missing_parts(root))


def parse_boolean_parameter(name: str, body: Json, query: QueryDict) -> bool:
    """Return the parameter `name`, from a Parameters `body` or else from `query`."""
    for parameter in Element(body, "Parameters").list_children("parameter"):
        if parameter.get_string("name") == name:
            return parameter.get_boolean("valueBoolean") is True
    return query.get(name) == "true"


def parse_clinic_key(body: Json) -> str | None:
    """Return the `clinic` parameter of a Parameters `body`, or None if it has none."""
    for parameter in Element(body, "Parameters").list_children("parameter"):
        if parameter.get_string("name") == "clinic":
            return parameter.get_string("valueString")
    return None


def build_parameters(
    risk_assessment: Json, disease: Disease, extracted: ExtractedAnswers, base_url: str
) -> Json:
    """Return a Parameters resource with `risk_assessment` and the used and ignored values."""
    used = [
        {"name": "used", "part": _build_parts(value.source, value, disease, base_url)}
        for value in extracted.used.values()
    ]
    ignored = [
        {
            "name": "ignored",
            "part": [
                *_build_parts(entry.source, entry.value, disease, base_url),
                {"name": "reason", "valueString": translate_text(entry.reason)},
            ],
        }
        for entry in extracted.ignored
    ]
    result = {"name": "result", "resource": risk_assessment}
    return {"resourceType": "Parameters", "parameter": [result, *used, *ignored]}


def _build_parts(
    source: str, value: ExtractedValue | None, disease: Disease, base_url: str
) -> list[Json]:
    parts: list[Json] = [{"name": "source", "valueString": source}]
    if not value:
        return parts
    parts.append({"name": "field", "valueCode": value.field.name})
    if value.answer is not None:
        parts.append({"name": "value", **_serialize_answer(value, disease, base_url)})
    if value.recorded_at:
        parts.append(
            {"name": "date", "valueDate": timezone.localdate(value.recorded_at).isoformat()}
        )
        parts.append({"name": "daysOld", "valueInteger": value.age_days})
    if value.remark:
        parts.append({"name": "remark", "valueString": translate_text(value.remark)})
    return parts


def _serialize_answer(value: ExtractedValue, disease: Disease, base_url: str) -> Json:
    field, answer = value.field, value.answer
    if isinstance(field, Choice):
        return {"valueCoding": build_choice_coding(disease, field, answer, base_url)}
    if not isinstance(field, Number):
        return {"valueBoolean": answer}
    quantity = answer if isinstance(answer, dict) else {"value": answer, "unit": field.unit.name}
    unit = next(unit for unit in field.units if unit.name == quantity["unit"])
    if not unit.ucum:
        return {"valueDecimal": quantity["value"]}
    return {"valueQuantity": quantity | {"system": UCUM, "code": unit.ucum}}
