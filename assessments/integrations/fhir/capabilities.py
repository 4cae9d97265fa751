"""The server's CapabilityStatement, and the OperationDefinition of `$assess`."""

from django.utils import timezone

from assessments.integrations.fhir.questionnaire import Json
from assessments.integrations.fhir.search import PARAMETER_TYPES


def build_capability_statement(base_url: str) -> Json:
    operation = {"name": "assess", "definition": f"{base_url}/OperationDefinition/assess"}
    resources = [
        {
            "type": "Questionnaire",
            "interaction": [{"code": "read"}, {"code": "search-type"}],
            "searchParam": [
                {"name": name, "type": type_name} for name, type_name in PARAMETER_TYPES.items()
            ],
            "operation": [operation],
        },
        {"type": "RiskAssessment", "interaction": [{"code": "read"}]},
        {"type": "OperationDefinition", "interaction": [{"code": "read"}]},
    ]
    security = {"cors": True, "description": "Send an API token as `Authorization: Bearer TOKEN`."}
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": timezone.localdate().isoformat(),
        "kind": "instance",
        "implementation": {"description": "Pretest", "url": base_url},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "security": security, "resource": resources}],
    }


def build_assess_definition(base_url: str) -> Json:
    types = {
        "source": "string",
        "field": "code",
        "value": "Element",
        "date": "date",
        "daysOld": "integer",
        "remark": "string",
    }
    parts = [
        _build_parameter(name, "out", 0, "1", type=type_name) for name, type_name in types.items()
    ]
    reason = _build_parameter("reason", "out", 1, "1", type="string")
    return {
        "resourceType": "OperationDefinition",
        "id": "assess",
        "url": f"{base_url}/OperationDefinition/assess",
        "name": "Assess",
        "status": "active",
        "kind": "operation",
        "description": "Assess one patient from a QuestionnaireResponse, or from a Bundle of a "
        "Patient with Observations, Conditions and up to one QuestionnaireResponse.",
        "affectsState": True,
        "code": "assess",
        "resource": ["Questionnaire"],
        "system": False,
        "type": False,
        "instance": True,
        "parameter": [
            _build_parameter("data", "in", 1, "1", type="Resource"),
            _build_parameter("confirm_patient", "in", 0, "1", type="boolean"),
            _build_parameter("confirm_history", "in", 0, "1", type="boolean"),
            _build_parameter("clinic", "in", 0, "1", type="string"),
            _build_parameter("result", "out", 1, "1", type="RiskAssessment"),
            _build_parameter("used", "out", 0, "*", part=parts),
            _build_parameter("ignored", "out", 0, "*", part=[*parts, reason]),
        ],
    }


def _build_parameter(
    name: str, use: str, min_count: int, max_count: str, **elements: object
) -> Json:
    return {"name": name, "use": use, "min": min_count, "max": max_count, **elements}
