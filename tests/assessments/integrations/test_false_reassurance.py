"""A critical, incomplete, unreadable or outdated record never produces a reassuring result."""

import fhirkit
import pytest

from assessments.integrations.models import Feedback
from assessments.models import Assessment
from diseases import get_disease, list_disease_keys
from tests.assessments.integrations.builders import (
    ICD_10,
    LOINC,
    build_bmi,
    build_bundle,
    build_concept,
    build_condition,
    build_diagnosis,
    build_glucose,
    build_hook_request,
    build_observation,
    build_patient,
    build_pressure,
    build_response,
    build_result,
    format_days_ago,
    get_band,
    get_risk_assessment,
    get_used_values,
    list_parameters,
    post_assess_operation,
)

pytestmark = pytest.mark.one_database

WOMAN = build_patient(age=24, gender="female")
HEALTHY = (build_bmi(21), build_glucose(85, days=200))
INDICATORS = {"urgent": "critical", "high": "warning"}
OUTCOME = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
PREGNANT_STATUS = build_result("82810-3", "LA15173-0", LOINC)


@pytest.mark.parametrize(
    ("disease", "resources", "expected"),
    [
        ("diabetes", [build_pressure(168, 112), build_diagnosis("O14.03")], "urgent"),
        ("diabetes", [build_pressure(168, 112), build_condition("Z3A.32", ICD_10)], "urgent"),
        ("diabetes", [build_pressure(168, 112), PREGNANT_STATUS], "urgent"),
        ("diabetes", [build_observation("41653-7", 450, "mg/dL")], "urgent"),
        ("diabetes", [build_observation("17856-6", 11, "%")], "high"),
        ("diabetes", [build_glucose(None, valueString=">600")], "urgent"),
        (
            "diabetes",
            [build_glucose(450, days=1), build_glucose(None, valueString="clotted")],
            "urgent",
        ),
        ("diabetes", [build_glucose(450), build_observation("29463-7", 70, "bananas")], "urgent"),
        ("diabetes", [build_glucose(450), build_pressure(80, 110)], "urgent"),
        (
            "diabetes",
            [build_observation("4548-4", 11, "%"), build_observation("8280-0", "x", "cm")],
            "high",
        ),
        ("heart", [build_diagnosis("I20.0")], "urgent"),
        ("heart", [build_diagnosis("I21.4", verification="provisional")], "urgent"),
        ("tb", [build_diagnosis(code) for code in ("B20", "R05.3", "R50.9", "R63.4")], "high"),
        ("tb", [build_condition("68154008", onsetDateTime=format_days_ago(90))], "high"),
        ("heart", [build_pressure(168, 112), build_diagnosis("O14.03")], "urgent"),
        ("tb", [build_observation("9279-1", 36, "/min")], "urgent"),
        ("tb", [build_result("85362-2", "260373001")], "high"),
    ],
)
def test_red_flag_record_returns_expected_band_from_fhir_and_hook(
    integration_client, get_cards, disease, resources, expected
):
    parameters = post_assess_operation(
        integration_client, disease, build_bundle(WOMAN, *HEALTHY, *resources)
    )
    [card] = get_cards(disease, *HEALTHY, *resources)
    assert (get_band(parameters), card["extension"]["pretest"]["band"]) == (expected, expected)
    assert card["indicator"] == INDICATORS[expected]


@pytest.mark.parametrize(
    ("disease", "resource", "expected_finding"),
    [
        ("tb", build_diagnosis("A15.0"), "The patient has known TB"),
        ("tb", build_result("38379-4", "260373001"), "The patient has known TB"),
        (
            "heart",
            build_condition("I25.10", "urn:oid:2.16.840.1.113883.6.90"),
            "Known coronary disease",
        ),
    ],
)
def test_record_with_existing_diagnosis_returns_no_probability(
    integration_client, disease, resource, expected_finding
):
    answers = {
        "tb": dict.fromkeys(get_disease("tb").required[2:], True),
        "heart": {"chest_pain_type": "atypical"},
    }
    form = build_response(get_disease(disease), **answers[disease])
    assessment = get_risk_assessment(
        post_assess_operation(integration_client, disease, build_bundle(WOMAN, resource, form))
    )
    assert "probabilityDecimal" not in assessment["prediction"][0]
    assert any(note["text"].startswith(expected_finding) for note in assessment["note"])


def test_normal_record_returns_low_band_and_no_card(integration_client, get_cards):
    routine = (
        *HEALTHY,
        build_pressure(112, 70),
        build_observation("8867-4", 72, "/min"),
        build_observation("25428-4", valueString="Negative"),
        build_condition("1", "urn:local") | {"code": {"text": "Family history of diabetes"}},
        build_observation("", code={"text": "HIV screen"}, valueString="Non-reactive"),
        build_glucose(None, status="cancelled"),
        build_glucose(None, dataAbsentReason=build_concept("not-performed")),
    )
    parameters = post_assess_operation(
        integration_client, "diabetes", build_bundle(WOMAN, *routine)
    )
    assert (get_band(parameters), get_risk_assessment(parameters)["status"]) == ("low", "final")
    assert [get_cards(key, *routine) for key in list_disease_keys()] == [[]] * len(
        list_disease_keys()
    )


@pytest.mark.parametrize(
    ("resource", "indicator", "code"),
    [
        (build_glucose(None, interpretation=[build_concept("HH")]), "critical", "unreadable_value"),
        (
            build_glucose(None, dataAbsentReason=build_concept("positive-infinity")),
            "critical",
            "unreadable_value",
        ),
        (build_glucose(None, valueString="HI"), "critical", "unreadable_value"),
        (build_glucose(None, valueString="see note"), "warning", "unreadable_value"),
        (
            build_glucose(None, dataAbsentReason=build_concept("error")),
            "warning",
            "unreadable_value",
        ),
        (build_glucose(25, "furlongs"), "warning", "unreadable_value"),
        (build_glucose(5.2), "warning", "unreadable_value"),
        (build_glucose(2500), "critical", "unreadable_value"),
        (build_observation("8480-6", 320, "mm[Hg]"), "critical", "unreadable_value"),
        (build_glucose("450"), "warning", "unreadable_value"),
        (build_glucose(150, comparator=">"), "warning", "unreadable_value"),
        (build_glucose(450, code={"text": "POC glucose"}), "warning", "unreadable_value"),
        (build_glucose(450, code=build_concept("2345-7", "LN")), "warning", "unreadable_value"),
        (
            build_observation("85354-9", component=[{"code": build_concept("S", "urn:local")}]),
            "warning",
            "unreadable_value",
        ),
        (build_pressure(80, 110), "warning", "unreadable_value"),
        (build_glucose(450, effectiveDateTime=None), "warning", "unconfirmed_value"),
        (build_glucose(450, effectiveDateTime="last week"), "warning", "unconfirmed_value"),
        (build_glucose(450, days=-30), "warning", "unconfirmed_value"),
        (build_glucose(450, status=None), "warning", "unconfirmed_value"),
        (build_glucose(450, modifierExtension=[{"url": "urn:x"}]), "warning", "unconfirmed_value"),
        (build_diagnosis("E11.9", verification="provisional"), "warning", "unconfirmed_value"),
        (
            build_condition("1") | {"code": {"text": "Pre-eclampsia"}},
            "warning",
            "unconfirmed_value",
        ),
        (build_glucose(450, days=30), "warning", "repeat_measurement"),
        (build_observation("4548-4", 11, "%", days=1200), "warning", "repeat_measurement"),
        (build_observation("4548-4", 6.2, "%", days=400), "info", "repeat_measurement"),
        (build_condition("44054006", verificationStatus="confirmed"), "info", "incomplete_record"),
    ],
)
def test_unusable_entry_prevents_low_band(integration_client, get_cards, resource, indicator, code):
    outcome = post_assess_operation(
        integration_client, "diabetes", build_bundle(WOMAN, *HEALTHY, resource), 422
    )
    [card] = get_cards("diabetes", *HEALTHY, resource)
    assert {issue["diagnostics"] for issue in outcome["issue"] if "diagnostics" in issue} == {code}
    is_urgent = outcome["issue"][0]["details"]["text"].startswith("Urgent.")
    assert (card["indicator"], is_urgent) == (indicator, indicator == "critical")
    assert "probability" not in card.get("extension", {}).get("pretest", {})
    assert not Assessment.objects.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"link": [{"relation": "next", "url": "https://ehr.example.org/page/2"}]},
        {"total": 80},
        {"meta": {"security": [{"code": "REDACTED"}]}},
        {"extra": {"resource": OUTCOME, "search": {"mode": "outcome"}}},
        {"extra": {"response": {"status": "403 Forbidden"}}},
        {"link": "page 2"},
    ],
)
def test_partial_bundle_prevents_low_band(integration_client, get_cards, change):
    def build_partial_bundle(*resources):
        partial = build_bundle(*resources) | change
        partial["entry"] += [partial.pop("extra")] if "extra" in partial else []
        return partial

    outcome = post_assess_operation(
        integration_client, "diabetes", build_partial_bundle(WOMAN, *HEALTHY), 422
    )
    [card] = get_cards("diabetes", prefetch={"observations": build_partial_bundle(*HEALTHY)})
    assert [issue["code"] for issue in outcome["issue"]] == ["incomplete"]
    assert "incomplete" in card["summary"]


def test_hook_with_incomplete_prefetch_returns_card(integration_client, get_cards):
    assert get_cards("diabetes", *HEALTHY, prefetch={"pressures": None, "laboratory": None}) == []
    assert get_cards("diabetes", *HEALTHY, prefetch={"pressures": None})
    assert get_cards("diabetes", *HEALTHY, prefetch={"conditions": OUTCOME})
    body = build_hook_request(WOMAN)
    body["prefetch"] = {"patient": WOMAN}
    assert integration_client.post("/cds-services/tb", body).json()["cards"]


def test_unparsable_minor_value_returns_preliminary_status(integration_client, get_cards):
    waist = build_observation("8280-0", 70, "cubits")
    parameters = post_assess_operation(
        integration_client, "diabetes", build_bundle(WOMAN, *HEALTHY, waist)
    )
    assert (get_band(parameters), get_risk_assessment(parameters)["status"]) == (
        "low",
        "preliminary",
    )
    assert [entry["field"] for entry in list_parameters(parameters, "ignored")] == ["waist"]
    assert get_cards("diabetes", *HEALTHY, waist) == []


def test_questionnaire_answer_resolves_data_gap(integration_client):
    answer = build_response(get_disease("diabetes"), random_glucose=90)
    record = build_bundle(WOMAN, *HEALTHY, build_glucose(None, valueString="HI"), answer)
    assert get_band(post_assess_operation(integration_client, "diabetes", record)) == "low"


def test_old_response_does_not_override_a_newer_result(integration_client):
    answer = build_response(get_disease("diabetes"), random_glucose=90) | {
        "authored": format_days_ago(30)
    }
    record = build_bundle(WOMAN, build_bmi(21), build_glucose(450), answer)
    assert get_band(post_assess_operation(integration_client, "diabetes", record)) == "urgent"


def test_outdated_normal_result_does_not_override_current_symptoms(integration_client):
    symptoms = [build_diagnosis(code) for code in ("R35.8", "R63.1")]
    record = build_bundle(
        WOMAN, build_bmi(21), build_observation("4548-4", 5.2, "%", days=300), *symptoms
    )
    parameters = post_assess_operation(integration_client, "diabetes", record)
    assert (get_band(parameters), "hba1c" in get_used_values(parameters)) == ("high", False)


def test_contradictory_red_flag_input_preserves_red_flag(integration_client, get_cards):
    resources = (build_pressure(168, 112), PREGNANT_STATUS)
    outcome = post_assess_operation(
        integration_client, "diabetes", build_bundle(build_patient(), *resources), 400
    )
    assert outcome["issue"][0]["details"]["text"].startswith("Urgent.")
    assert get_cards("diabetes", *resources, patient=build_patient())[0]["indicator"] == "critical"


@pytest.mark.parametrize(("disease", "code"), [("tb", "R05.9"), ("heart", "R07.9")])
def test_hook_with_recorded_symptom_returns_card(get_cards, disease, code):
    assert get_cards(disease, patient=build_patient()) == []
    assert get_cards(disease, build_diagnosis(code), patient=build_patient())


def test_card_suggestion_is_valid_order_and_accepts_feedback(integration_client, get_cards):
    [card] = get_cards("diabetes", build_bmi(44), patient=build_patient())
    suggestion = card["suggestions"][0]
    order = suggestion["actions"][0]["resource"]
    assert order["code"]["coding"] == [{"system": LOINC, "code": "4548-4"}]
    assert (fhirkit.validate(order), order["subject"]) == ([], {"reference": "Patient/p"})
    feedback = {
        "card": card["uuid"],
        "outcome": "accepted",
        "acceptedSuggestions": [{"id": suggestion["uuid"]}],
        "outcomeTimestamp": format_days_ago(0),
    }
    integration_client.post("/cds-services/diabetes/feedback", {"feedback": [feedback]})
    assert Feedback.objects.get(card=card["uuid"]).is_accepted
