"""Build synthetic FHIR resources, and read values from `$assess` responses."""

from datetime import timedelta

import fhirkit
from django.utils import timezone

from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.resources import extract_answers, flatten_bundle
from diseases import get_disease
from diseases.fields import Choice, Number
from diseases.value_sets.index import get_standard_index

SNOMED = "http://snomed.info/sct"
ICD_10 = "http://hl7.org/fhir/sid/icd-10-cm"
LOINC = "http://loinc.org"
SUBJECT = {"subject": {"reference": "Patient/p"}}


def build_concept(code, system=SNOMED):
    return {"coding": [{"system": system, "code": code}]}


def format_days_ago(days):
    return (timezone.now() - timedelta(days=days)).isoformat()


def build_patient(age=58, gender="male", **elements):
    identifier_type = build_concept("MR", "http://terminology.hl7.org/CodeSystem/v2-0203")
    return {
        "resourceType": "Patient",
        "id": "p",
        "identifier": [{"type": identifier_type, "value": "00731"}],
        "gender": gender,
        "birthDate": f"{timezone.localdate().year - age}-01-01",
        **elements,
    }


def build_observation(loinc, value=None, unit=None, days=0, comparator=None, **elements):
    quantity = {"value": value, "system": "http://unitsofmeasure.org", "code": unit}
    quantity |= {"comparator": comparator} if comparator else {}
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": build_concept(loinc, "http://loinc.org"),
        "effectiveDateTime": format_days_ago(days),
        **SUBJECT,
        **({} if value is None else {"valueQuantity": quantity}),
        **elements,
    }


def build_bmi(value=31, **elements):
    return build_observation("39156-5", value, "kg/m2", **elements)


def build_glucose(value, unit="mg/dL", **elements):
    return build_observation("2345-7", value, unit, **elements)


def build_condition(code, system=SNOMED, clinical="active", verification="confirmed", **elements):
    systems = "http://terminology.hl7.org/CodeSystem/condition-"
    return {
        "resourceType": "Condition",
        "code": build_concept(code, system),
        "clinicalStatus": build_concept(clinical, f"{systems}clinical"),
        "verificationStatus": build_concept(verification, f"{systems}ver-status"),
        **SUBJECT,
        **elements,
    }


def build_bundle(*resources):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def build_response(disease, **answers):
    items = [
        {"linkId": name, "answer": [_build_answer(disease.fields[name], answer)]}
        for name, answer in answers.items()
    ]
    return {"resourceType": "QuestionnaireResponse", "status": "completed", "item": items}


def _build_answer(field, answer):
    if isinstance(field, Choice):
        return {"valueCoding": {"code": answer}}
    if not isinstance(field, Number):
        return {"valueBoolean": answer}
    if len(field.units) == 1:
        return {"valueDecimal": answer}
    return {"valueQuantity": {"value": answer, "code": field.unit.ucum}}


def build_hook_request(patient, *resources):
    bundles_by_key = {
        f"{resource_type.lower()}s": build_bundle(
            *(r for r in resources if r["resourceType"] == resource_type)
        )
        for resource_type in ("Observation", "Condition")
    }
    return {
        "hook": "patient-view",
        "hookInstance": "0b8f6c1e-5d0a-4f0b-8a57-3c1d2e9f4a61",
        "context": {"userId": "Practitioner/1", "patientId": "p"},
        "prefetch": {"patient": patient, **bundles_by_key},
    }


def validate_response(response, status=200):
    """Assert that `response` has `status` and a valid R4 body, and return the body."""
    assert (response.status_code, response["Content-Type"]) == (status, "application/fhir+json"), (
        response.content
    )
    assert [str(issue) for issue in fhirkit.validate(response.content)] == []
    return response.json()


def post_assess_operation(client, disease, body, status=201):
    return validate_response(client.post(f"/fhir/Questionnaire/{disease}/$assess", body), status)


def list_parameters(parameters, name):
    """Return the parts of each parameter called `name`, as a dict of values by part name."""
    return [
        {
            part["name"]: next(v for k, v in part.items() if k != "name")
            for part in parameter["part"]
        }
        for parameter in parameters["parameter"]
        if parameter["name"] == name
    ]


def get_used_values(parameters):
    values = {
        parameter["field"]: parameter["value"] for parameter in list_parameters(parameters, "used")
    }
    return {
        name: value.get("value", value["code"]) if isinstance(value, dict) else value
        for name, value in values.items()
    }


def get_risk_assessment(parameters):
    return parameters["parameter"][0]["resource"]


def get_band(parameters):
    return get_risk_assessment(parameters)["prediction"][0].get("qualitativeRisk", {}).get("text")


def build_pressure(systolic, diastolic, days=0):
    components = [
        {key: part[key] for key in ("code", "valueQuantity")}
        for part in (
            build_observation("8480-6", systolic, "mm[Hg]"),
            build_observation("8462-4", diastolic, "mm[Hg]"),
        )
    ]
    return build_observation("85354-9", days=days, component=components)


def build_diagnosis(code, days=2, **elements):
    """Return a Condition recorded `days` ago. A code that starts with a letter is ICD-10."""
    return build_condition(
        code, SNOMED if code.isdigit() else ICD_10, recordedDate=format_days_ago(days), **elements
    )


def build_result(loinc, result_code, system=SNOMED, **elements):
    return build_observation(
        loinc, valueCodeableConcept=build_concept(result_code, system), **elements
    )


def extract_record(disease, *resources, patient=None):
    """Return the answers extracted from `resources` by the built-in value sets, with no request."""
    root = Element(
        build_bundle(patient or build_patient(age=30, gender="female"), *resources), "Bundle"
    )
    return extract_answers(get_disease(disease), get_standard_index(), flatten_bundle(root))


def extract_values(disease, *resources, **options):
    """Return the extracted answers other than age and sex, with quantities as unitless numbers."""
    answers = extract_record(disease, *resources, **options).get_answers()
    return {
        name: answer["value"] if isinstance(answer, dict) else answer
        for name, answer in answers.items()
        if name not in ("age", "sex")
    }
