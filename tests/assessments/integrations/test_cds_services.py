import json
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from assessments.integrations.cds_hooks.selectors import count_feedback
from assessments.integrations.models import Feedback, Prefill
from assessments.integrations.retention import delete_expired_cds_rows
from assessments.models import Assessment
from diagnosis_site.audit.models import AuditEntry
from diseases import get_disease, list_disease_keys
from patients.models import Patient, Visit
from tests.assessments.integrations.builders import (
    build_bmi,
    build_bundle,
    build_condition,
    build_glucose,
    build_hook_request,
    build_observation,
    build_patient,
    build_response,
    get_risk_assessment,
    post_assess_operation,
)
from tests.support.browser import assert_accessible

YOUNG_WOMAN = {"age": 24, "gender": "female"}


@pytest.fixture
def post_hook(create_api_client):
    client = create_api_client("integration")
    return lambda disease, body: client.post(f"/cds-services/{disease}", body)


@pytest.fixture
def fetch_cards(post_hook):
    return lambda disease, *resources: post_hook(disease, build_hook_request(*resources)).json()[
        "cards"
    ]


def test_discovery_without_token_lists_prefetch_templates(client, db):
    response = client.get("/cds-services", headers={"Authorization": "Bearer of.some.client"})
    services = {service["id"]: service for service in response.json()["services"]}
    assert list(services) == list_disease_keys()
    prefetch = services["diabetes"]["prefetch"]
    assert prefetch["pressures"].startswith("Observation?patient={{context.patientId}}&code=")
    expected_keys = {"85354-9": "pressures", "55284-4": "pressures", "39156-5": "observations"}
    expected_keys |= dict.fromkeys(("4548-4", "17856-6", "41653-7"), "laboratory")
    for code, key in expected_keys.items():
        assert [k for k, query in prefetch.items() if f"loinc.org|{code}" in query] == [key]
    assert all("&_count=" in query for key, query in prefetch.items() if key != "patient")
    preflight_headers = {"Access-Control-Request-Method": "POST"}
    assert (
        client.options("/cds-services/tb", headers=preflight_headers)["Access-Control-Allow-Origin"]
        == "*"
    )
    assert client.post("/cds-services/tb").status_code == 401


def test_hook_for_low_risk_or_excluded_patient_returns_no_card(fetch_cards):
    assert fetch_cards("diabetes", build_patient(**YOUNG_WOMAN), build_bmi(21)) == []
    assert fetch_cards("diabetes", build_patient(), build_condition("44054006")) == []
    assert fetch_cards("tb", build_patient(age=6)) == []
    assert fetch_cards("diabetes", build_patient(deceasedBoolean=True), build_bmi(45)) == []


@pytest.mark.parametrize(
    ("resources", "indicator", "expected_summary"),
    [
        ([build_glucose(450)], "critical", "Urgent. Glucose is 300"),
        (
            [build_glucose(450), build_observation("1558-6", 1, "g/L")],
            "critical",
            "Urgent. Glucose is 300",
        ),
        ([build_bmi(21), build_glucose(450, days=30)], "warning", "Measure random glucose again"),
        ([build_bmi(21), build_glucose(450, days=1200)], "warning", "Measure random glucose again"),
        (
            [build_observation("4548-4", 7.1, "%", days=100)],
            "warning",
            "One test is in the diabetic",
        ),
        ([build_observation("4548-4", 42, "mmol/mol")], "info", "prediabetes"),
        ([build_bmi(21, days=900)], "info", "needs BMI"),
    ],
)
def test_card_indicator_matches_band(fetch_cards, resources, indicator, expected_summary):
    [card] = fetch_cards("diabetes", build_patient(**YOUNG_WOMAN), *resources)
    assert (card["indicator"], card["source"]) == (indicator, {"label": "Pretest"})
    assert expected_summary in card["summary"]
    assert len(card["summary"]) < 140
    assert all(card.values())


def test_card_with_small_probability_shows_upper_bound(fetch_cards):
    [card] = fetch_cards(
        "diabetes",
        build_patient(**YOUNG_WOMAN),
        build_bmi(21),
        build_observation("1558-6", 100, "mg/dL"),
    )
    assert card["extension"]["pretest"]["probability"] < 0.01
    assert " is <1% (95% interval under 1%), among " in card["detail"]


def test_hook_when_repeated_stores_no_visit(fetch_cards):
    for _ in range(3):
        assert fetch_cards("diabetes", build_patient(), build_bmi(44))
    assert not any(model.objects.exists() for model in (Assessment, Visit, Patient))
    assert AuditEntry.objects.filter(action="cds.advised").count() == 3


def test_card_with_missing_prefetch_reports_incomplete_record(post_hook):
    body = build_hook_request(build_patient(), build_bmi(44))
    del body["prefetch"]["conditions"]
    assert "no conditions were sent" in post_hook("diabetes", body).json()["cards"][0]["detail"]


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"hook": "order-sign"}, 400, "hook"),
        ({"hookInstance": None}, 400, "hookInstance"),
        ({"context": {"userId": "Practitioner/1", "patientId": "q"}}, 400, "prefetch.patient.id"),
        (
            {
                "prefetch": {
                    "a": build_patient(),
                    "b": build_bmi(subject={"reference": "Patient/q"}),
                }
            },
            400,
            "prefetch.b.subject",
        ),
        ({"prefetch": None}, 412, "prefetch.patient"),
        ({"prefetch": {"patient": {"resourceType": "OperationOutcome"}}}, 412, "prefetch.patient"),
    ],
)
def test_hook_with_invalid_request_reports_field(post_hook, change, status, field):
    response = post_hook("diabetes", build_hook_request(build_patient()) | change)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (status, field)


def test_hook_with_reference_requests_returns_expected_cards(post_hook, reference_dir):
    def load_request(name):
        return json.loads((reference_dir / f"fhir/cdshooks_{name}.request.json").read_text())

    assert post_hook("diabetes", load_request("patient_view")).json() == {
        "cards": []
    }  # already diagnosed
    heart_request = load_request("patient_view")
    heart_request["prefetch"]["pain"] = build_condition("29857009", subject=None)
    [card] = post_hook("heart", heart_request).json()["cards"]
    assert all(f"- {label}: Yes" in card["detail"] for label in ("Diabetes", "Ever smoked"))
    null_request = load_request("null_prefetch")
    assert post_hook("tb", null_request).json()["errors"][0]["code"] == "other_patient"
    null_request["context"]["patientId"] = "1"
    assert post_hook("tb", null_request).json() == {
        "cards": []
    }  # null is no data, not missing data
    assert [post_hook("tb/feedback", load_request("feedback")).status_code for _ in range(2)] == [
        200,
        200,
    ]
    assert Feedback.objects.get().is_accepted  # the later of the two


def test_feedback_with_comment_is_counted_without_storing_it(admin, post_hook):
    reason = {"reason": {"code": "already-known"}, "userComment": "Mr Okoro has a cardiologist"}
    outcome = {
        "outcome": "overridden",
        "outcomeTimestamp": timezone.now(),
        "overrideReason": reason,
    }
    post_hook("heart/feedback", {"feedback": [outcome | {"card": card} for card in "aab"]})
    [counts] = count_feedback(user=admin)
    assert (counts.overridden, counts.reasons[0][1]) == (2, 2)
    assert "Okoro" not in str(list(Feedback.objects.values()))
    problem = post_hook("heart/feedback", {"feedback": [outcome]}).json()
    assert problem["errors"][0]["field"] == "feedback.0.card"


def test_prefill_link_when_anonymous_or_expired_shows_no_answers(
    fetch_cards, client, doctor_client, settings
):
    settings.SITE_URL = "https://pretest.example.org"
    url = fetch_cards("tb", build_patient(), build_condition("49727002"))[0]["links"][0]["url"]
    assert url == f"{settings.SITE_URL}/assess/tb/prefilled/{Prefill.objects.get().id}"
    path = url.removeprefix(settings.SITE_URL)
    assert client.get(path).status_code == 302
    assert b"00731" in doctor_client.get(path).content
    Prefill.objects.update(expires_at=timezone.now())
    page = doctor_client.get(path, follow=True).content
    assert (b"has expired" in page, b"00731" in page) == (True, False)
    with time_machine.travel(timezone.now() + timedelta(seconds=1)):
        delete_expired_cds_rows()
    assert not Prefill.objects.exists()


def test_interfaces_with_same_patient_return_same_probability(
    create_api_client, fetch_cards, open_page, doctor
):
    client, answers = (
        create_api_client("doctor"),
        {"age": 58, "sex": "male", "bmi": 36.25, "hypertension": True},
    )
    fasting = build_observation("1558-6", 6.1, "mmol/L", days=20)
    record = (build_patient(), build_bmi(36.25), fasting, build_condition("38341003"))
    row = {"answers": answers | {"fasting_glucose": {"value": 6.1, "unit": "mmol/L"}}}
    form = build_response(get_disease("diabetes"), **answers, fasting_glucose=6.1 * 18.016)
    [card] = fetch_cards("diabetes", *record)

    page = open_page(doctor)
    page.goto(card["links"][0]["url"].removeprefix("http://testserver"))
    assert "20 days ago" in page.inner_text("main")
    assert_accessible(page)
    page.get_by_role("button", name="Get the result").click()
    page.wait_for_url("**/assessments/*")
    form_assessment = Assessment.objects.get(visit__patient__record_number="00731")

    single = client.post("/api/v1/assessments", {"disease": "diabetes", **row})
    batch = client.post("/api/v1/assessments/batch", {"disease": "diabetes", "rows": [row]})
    risk_assessments = [
        get_risk_assessment(post_assess_operation(client, "diabetes", body))
        for body in (form, build_bundle(*record))
    ]
    assert [
        single.json()["probability"],
        batch.json()["results"][0]["probability"],
        card["extension"]["pretest"]["probability"],
        *(resource["prediction"][0]["probabilityDecimal"] / 100 for resource in risk_assessments),
    ] == pytest.approx([form_assessment.probability] * 5, abs=1e-12)
