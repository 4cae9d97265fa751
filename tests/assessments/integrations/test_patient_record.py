"""Extraction from a Bundle, tested through `$assess`."""

import json

import pytest
import time_machine

from assessments.models import Assessment
from diseases import get_disease
from tests.assessments.integrations.builders import (
    ICD_10,
    build_bmi,
    build_bundle,
    build_concept,
    build_condition,
    build_glucose,
    build_observation,
    build_patient,
    build_response,
    format_days_ago,
    get_band,
    get_risk_assessment,
    get_used_values,
    list_parameters,
    post_assess_operation,
)


@pytest.fixture
def assess_resources(create_api_client):
    client = create_api_client("integration")

    def post_record(*resources, disease="diabetes", patient=None, status=201):
        return post_assess_operation(
            client, disease, build_bundle(patient or build_patient(), *resources), status
        )

    return post_record


def join_ignored_reasons(response):
    return " ".join(parameter["reason"] for parameter in list_parameters(response, "ignored"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("debora_prediabetes", (60, 27.69, 135, 85, 5.89, 85.34, 183.37, True, None)),
        ("garnet_hypertension", (78, 24.89, 151, 98, 6.18, 80.93, 168.38, False, True)),
    ],
)
def test_assess_with_reference_bundle_extracts_expected_values(
    create_api_client, reference_dir, name, expected
):
    body = json.loads((reference_dir / f"fhir/synthea_{name}.bundle.json").read_text())
    with time_machine.travel("2019-12-01 12:00Z"):
        responses = [
            post_assess_operation(create_api_client("integration"), key, body)
            for key in ("diabetes", "heart")
        ]
    used_values = get_used_values(responses[0]) | get_used_values(responses[1])
    names = ("age", "bmi", "systolic_bp", "diastolic_bp", "hba1c", "random_glucose", "cholesterol")
    assert (
        tuple(round(used_values[n], 0 if n.endswith("_bp") else 2) for n in names) == expected[:-2]
    )
    assert (used_values["ever_smoked"], used_values.get("hypertension")) == expected[-2:]
    assert not used_values.keys() & {"fasting_glucose", "known_diabetes", "diabetes"}
    assert get_band(responses[0]) == "intermediate"
    reported_sources = {
        e["source"] for kind in ("used", "ignored") for e in list_parameters(responses[0], kind)
    }
    assert len(reported_sources) == len(body["entry"])


def test_assess_with_repeated_measurement_stores_newest_with_unit_and_date(assess_resources):
    newest = build_observation("1558-6", 5.2, "mmol/l", days=40)
    response = assess_resources(
        build_bmi(), build_observation("1558-6", 120, "mg/dL", days=200), newest
    )
    [fasting] = [
        parameter
        for parameter in list_parameters(response, "used")
        if parameter["field"] == "fasting_glucose"
    ]
    assert (fasting["value"]["code"], fasting["daysOld"]) == ("mmol/L", 40)
    stored = Assessment.objects.get()
    assert stored.revision.answers["fasting_glucose"] == {"value": 5.2, "unit": "mmol/L"}
    assert "40 days ago" in stored.result["notes"][0]["text"]
    assert stored.visit.patient.record_number == "00731"


@pytest.mark.parametrize(
    ("resource", "reason"),
    [
        (build_bmi(days=400), "over 365 days old"),
        (build_bmi(days=-30), "future"),
        (build_bmi(effectiveDateTime=None), "no date"),
        (build_bmi(status="entered-in-error"), "entered-in-error"),
        (build_bmi(status="cancelled"), "cancelled"),
        (build_bmi(18, comparator="<"), "only a limit"),
        (build_bmi(None), "no result"),
        (build_bmi(focus=[{"reference": "Patient/baby"}]), "focus"),
        (build_bmi(modifierExtension=[{"url": "urn:not"}]), "modifier"),
        (build_observation("2951-2", 140, "mmol/L"), "No question"),
        (build_condition("44054006", verification="refuted"), "refuted"),
        (build_condition("44054006", verification="provisional"), "provisional"),
        (build_condition("44054006", clinical="resolved"), "resolved"),
        (build_condition("77386006", abatementDateTime="2020"), "over 90 days old"),
        (build_condition("72892002", onsetDateTime=format_days_ago(700)), "over 300 days old"),
        (build_condition("E11.9"), "not mapped"),
        ({"resourceType": "Encounter"}, "type of resource"),
    ],
)
def test_assess_with_unusable_resource_reports_ignored_reason(assess_resources, resource, reason):
    response = assess_resources(resource)
    assert get_used_values(response) == {"age": 58, "sex": "male"}
    assert reason in join_ignored_reasons(response)


@pytest.mark.parametrize(
    ("disease", "resources", "answer"),
    [
        ("diabetes", [build_condition("E11.9", ICD_10)], {"known_diabetes": True}),
        ("diabetes", [build_condition("I10", ICD_10, "resolved")], {"hypertension": True}),
        ("tb", [build_condition("154283005", clinical="resolved")], {"past_tb": True}),
        ("tb", [build_condition("49727002", recordedDate=format_days_ago(3))], {"cough": True}),
        ("tb", [build_condition("49727002", recordedDate=format_days_ago(90))], {}),
        (
            "tb",
            [build_observation("55277-8", valueCodeableConcept=build_concept("165815009"))],
            {"hiv": False},
        ),
        (
            "tb",
            [
                build_observation(
                    "55277-8", days=91, valueCodeableConcept=build_concept("165815009")
                )
            ],
            {},
        ),
        (
            "heart",
            [
                build_observation(
                    "72166-2", days=4000, valueCodeableConcept=build_concept("77176002")
                ),
                build_observation("72166-2", valueCodeableConcept=build_concept("266919005")),
            ],
            {"ever_smoked": True},
        ),
    ],
)
def test_assess_with_diagnosis_or_coded_result_extracts_answer(
    assess_resources, disease, resources, answer
):
    assert (
        get_used_values(assess_resources(*resources, disease=disease))
        == {"age": 58, "sex": "male"} | answer
    )


@pytest.mark.parametrize("gender", ["other", "unknown"])
def test_assess_with_other_gender_requires_birth_sex(assess_resources, gender):
    response = assess_resources(build_bmi(), patient=build_patient(gender=gender))
    assert "sex" not in get_used_values(response)
    assert "probabilityDecimal" not in get_risk_assessment(response)["prediction"][0]
    url = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"
    patient = build_patient(gender=gender, extension=[{"url": url, "valueCode": "F"}])
    assert get_used_values(assess_resources(patient=patient))["sex"] == "female"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (build_glucose(450, days=2), "urgent"),
        (build_glucose(600, comparator=">"), "urgent"),
        (build_glucose(10, comparator="<"), "urgent"),
        (build_glucose(3.0, "mmol/L", comparator="<"), "urgent"),
        (build_observation("4548-4", 14, "%", comparator=">"), "high"),
        (build_glucose(400, comparator="<"), None),
        (build_glucose(40, comparator=">"), None),
    ],
)
def test_assess_with_comparator_uses_value_only_if_whole_range_is_abnormal(
    assess_resources, result, expected
):
    assert get_band(assess_resources(result, patient=build_patient(age=30))) == expected


def test_assess_with_years_old_high_glucose_is_preliminary_not_urgent(assess_resources):
    risk_assessment = get_risk_assessment(
        response := assess_resources(build_bmi(), build_glucose(450, days=1200))
    )
    assert "random_glucose" not in get_used_values(response)
    assert (risk_assessment["status"], get_band(response) != "urgent") == ("preliminary", True)
    assert "450 mg/dL" in risk_assessment["note"][0]["text"]
    assert "3 years ago" in risk_assessment["note"][0]["text"]


def test_assess_with_month_old_critical_glucose_returns_422(assess_resources):
    [issue] = assess_resources(
        build_bmi(21), build_glucose(450, days=30), patient=build_patient(age=25), status=422
    )["issue"]
    assert "Send a new measurement" in issue["details"]["text"]
    assert not Assessment.objects.exists()


def test_assess_with_newer_weight_ignores_older_bmi(assess_resources):
    height, weight = (
        build_observation("8302-2", 180, "cm", days=900),
        build_observation("29463-7", 70, "kg"),
    )
    response = assess_resources(build_bmi(35, days=200), height, weight)
    assert get_used_values(response).keys() == {"age", "sex", "height", "weight"}
    assert "does not fit a newer value" in join_ignored_reasons(response)


def test_assess_with_questionnaire_answer_overrides_recorded_value(assess_resources):
    questionnaire_response = build_response(get_disease("diabetes"), bmi=24, hypertension=False)
    used_values = get_used_values(
        assess_resources(build_bmi(35), build_condition("38341003"), questionnaire_response)
    )
    assert (used_values["bmi"], used_values["hypertension"]) == (24, False)


def test_assess_with_identifiers_links_patient_only_by_record_number(assess_resources, settings):
    numbers = [{"system": "urn:ssn", "value": "1"}, {"system": "urn:here", "value": "2"}]
    assert "no record number" in join_ignored_reasons(
        assess_resources(patient=build_patient(identifier=numbers))
    )
    settings.RECORD_NUMBER_SYSTEM = "urn:here"
    assess_resources(patient=build_patient(identifier=numbers))
    record_numbers = Assessment.objects.order_by("id").values_list("visit__patient__record_number")
    assert list(record_numbers) == [(None,), ("2",)]


@pytest.mark.parametrize(
    ("resource", "code"),
    [
        (build_patient(id="q"), "two_patients"),
        (build_bmi(subject={"reference": "Patient/q"}), "other_patient"),
        (build_bmi(subject={"identifier": {"value": "999"}}), "other_patient"),
    ],
)
def test_assess_with_second_patient_returns_error_code(assess_resources, resource, code):
    assert [issue["diagnostics"] for issue in assess_resources(resource, status=400)["issue"]] == [
        code
    ]
    assert not Assessment.objects.exists()


def test_assess_with_invalid_record_lists_red_flag_first(assess_resources):
    first, error_issue = assess_resources(
        build_glucose(450), patient=build_patient(birthDate="March"), status=400
    )["issue"]
    assert first["details"]["text"].startswith("Urgent.")
    assert "entry[0].resource.birthDate" in error_issue["details"]["text"]
