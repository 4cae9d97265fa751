"""A stored assessment as a RiskAssessment."""

from django.conf import settings
from django.utils.translation import gettext

from assessments.integrations.extraction.elements import IDENTIFIER_TYPES, UCUM
from assessments.integrations.extraction.values import GAP_CODES
from assessments.integrations.fhir.questionnaire import Json, get_language_element
from assessments.integrations.formatting import (
    describe_next_test,
)
from assessments.models import Assessment
from assessments.scoring.translation import translate_result
from diagnosis_site.localization import translate_text
from diseases.fields import capitalize_text
from diseases.messages import (
    mark_in_context,
)
from diseases.red_flags import URGENT_ESTIMATE_CAVEAT

RISK_SYSTEM = "http://terminology.hl7.org/CodeSystem/risk-probability"
# FHIR's risk codes cannot express urgency, so the band is also sent as a second coding.
RISK_CODE_BY_BAND = {"low": "low", "intermediate": "moderate", "high": "high", "urgent": "high"}
BAND_TEXTS = {
    "low": mark_in_context("risk band", "low"),
    "intermediate": mark_in_context("risk band", "intermediate"),
    "high": mark_in_context("risk band", "high"),
    "urgent": mark_in_context("risk band", "urgent"),
}


def build_risk_assessment(assessment: Assessment, base_url: str, reference: str = "") -> Json:
    """Return `assessment` as a RiskAssessment. `reference` is the client's id for the patient."""
    result = translate_result(assessment.result)
    has_urgent_estimate = result["band"] == "urgent" and result["probability"] is not None
    notes = [
        *([translate_text(URGENT_ESTIMATE_CAVEAT)] if has_urgent_estimate else []),
        *(note["text"] for note in result["notes"]),
        # Results stored by 0.1.0 have no `advice`: their guidelines' text holds the actions.
        *(
            gettext("Also: {advice}").format(advice=advice["text"])
            for advice in result.get("advice", [])[1:]
        ),
        *(guideline.get("finding", guideline["text"]) for guideline in result["guidelines"]),
        *map(_describe_rule, result["rules"]),
        *map(describe_next_test, result.get("next_tests", [])),
    ]
    is_provisional = any(note["code"] in GAP_CODES for note in result["notes"])
    resource = {
        "resourceType": "RiskAssessment",
        "id": str(assessment.id),
        **get_language_element(),
        "status": "preliminary" if is_provisional else "final",
        "method": {"text": _describe_method(result)},
        "subject": _build_subject(assessment, reference),
        "occurrenceDateTime": assessment.created_at.isoformat(timespec="seconds"),
        "prediction": [_build_prediction(result, base_url)],
        "mitigation": result["next_step"],
    }
    return resource | ({"note": [{"text": text} for text in notes]} if notes else {})


def _build_percentage(probability: float) -> Json:
    return {"value": 100 * probability, "unit": "%", "system": UCUM, "code": "%"}


def _describe_rule(rule: Json) -> str:
    if rule["against_estimate"]:
        return gettext("{rule} (evidence against the estimate)").format(rule=rule["text"])
    return rule["text"]


def _describe_method(result: Json) -> str:
    if model := result["model"]:
        return gettext("Pretest {disease} model, version {version} ({method})").format(
            disease=result["disease"], version=model["version"], method=model["method"]
        )
    if result["estimated_by"]:
        return f"{result['published_score']['name']} ({result['published_score']['citation']})"
    return gettext("Pretest guideline rules")


def _build_subject(assessment: Assessment, reference: str) -> Json:
    subject: Json = {"reference": reference} if reference else {}
    if patient := assessment.visit.patient:
        system = {"system": settings.RECORD_NUMBER_SYSTEM} if settings.RECORD_NUMBER_SYSTEM else {}
        identifier_type = {"coding": [{"system": IDENTIFIER_TYPES, "code": "MR"}]}
        subject["identifier"] = {"type": identifier_type, **system, "value": patient.record_number}
    return subject or {"display": gettext("A patient with no record number")}


def _build_prediction(result: Json, base_url: str) -> Json:
    prediction: Json = {"outcome": {"text": result["outcome"]}}
    if band := result["band"]:
        codings = [
            {"system": RISK_SYSTEM, "code": RISK_CODE_BY_BAND[band]},
            {"system": f"{base_url}/CodeSystem/band", "code": band},
        ]
        prediction["qualitativeRisk"] = {
            "coding": codings,
            "text": translate_text(BAND_TEXTS[band]),
        }
    if result["probability"] is None:
        return prediction | {"rationale": result["reason"]}
    extensions, prefix = [], f"{base_url}/StructureDefinition"
    if result["interval"]:
        low, high = map(_build_percentage, result["interval"])
        extensions.append(
            {"url": f"{prefix}/interval-95", "valueRange": {"low": low, "high": high}}
        )
    if result.get("path") and result["pretest_probability"] is not None:
        pretest = _build_percentage(result["pretest_probability"])
        extensions.append({"url": f"{prefix}/pretest-probability", "valueQuantity": pretest})
    if extensions:
        prediction["extension"] = extensions
    return prediction | {
        "probabilityDecimal": 100 * result["probability"],  # R4 defines it as a percentage
        "rationale": gettext("{frequency}, among {population}.").format(
            frequency=capitalize_text(result["frequency"]), population=result["population"]
        ),
    }
