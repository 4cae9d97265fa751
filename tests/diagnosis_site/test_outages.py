import pytest

from assessments.models import Assessment
from patients.models import Patient
from tests.support.outages import fail_queries
from tests.support.site import parse_hidden_fields


@pytest.fixture
def doctor_client(transactional_db, doctor_client):
    doctor_client.raise_request_exception = False
    doctor_client.handler.enforce_csrf_checks = True
    return doctor_client


@pytest.mark.parametrize("writes_only", [False, True])
def test_form_during_outage_returns_503_and_can_be_resent(doctor_client, writes_only):
    data = parse_hidden_fields(doctor_client.get("/patients/new").text)
    data |= {"record_number": "D-58", "name": "Asha Rao"}
    with fail_queries(writes_only=writes_only):
        response = doctor_client.post("/patients/new", data)
        assert response.status_code == 503
        response = doctor_client.post("/patients/new", parse_hidden_fields(response.text))
    assert response.status_code == 503
    assert response["Retry-After"]
    assert response["Cache-Control"] == "no-store"
    assert (
        doctor_client.post("/patients/new", parse_hidden_fields(response.text)).status_code == 302
    )
    assert Patient.objects.get().name == "Asha Rao"


def test_form_from_other_origin_during_outage_is_not_shown(doctor_client):
    data = parse_hidden_fields(doctor_client.get("/patients/new").text) | {"name": "Asha Rao"}
    with fail_queries():
        response = doctor_client.post(
            "/patients/new", data, headers={"Origin": "https://elsewhere.example"}
        )
    assert response.status_code == 503
    assert "Asha" not in response.text


def test_password_during_outage_is_not_shown(doctor_client):
    data = parse_hidden_fields(doctor_client.get("/account").text) | {"password": "my own phrase"}
    with fail_queries():
        response = doctor_client.post("/account", data)
    assert response.status_code == 503
    assert "my own phrase" not in response.text
    assert "<form" not in response.text


@pytest.mark.parametrize("url", ["/", "/sign-in", "/no-such-page"])
def test_page_during_outage_returns_503(doctor_client, url):
    with fail_queries():
        assert doctor_client.get(url).status_code == 503


@pytest.mark.parametrize(
    ("url", "content_type"),
    [
        ("/api/v1/assessments", "application/problem+json"),
        ("/fhir/Questionnaire/tb/$assess", "application/fhir+json"),
    ],
)
@pytest.mark.parametrize("body", ['{"disease": "tb"}', "{"])
def test_api_during_outage_returns_503(create_api_client, url, content_type, body):
    client = create_api_client("doctor")
    with fail_queries():
        response = client.post(url, body, content_type="application/json")
    assert (response.status_code, response["Content-Type"]) == (503, content_type)
    assert response["Retry-After"]


def test_intake_during_outage_keeps_answers_and_red_flag(doctor_client):
    answers = {"patient": "D-58", "age": "61", "acute_chest_pain": "yes"}
    data = parse_hidden_fields(doctor_client.get("/assess/heart").text) | answers
    with fail_queries():
        response = doctor_client.post("/assess/heart", data)
    assert response.status_code == 503
    assert 'data-code="outage"' in response.text
    assert "red-flag" in response.text
    assert 'value="D-58"' in response.text
    assert 'value="61"' in response.text
    doctor_client.post("/assess/heart", parse_hidden_fields(response.text) | answers)
    assert Assessment.objects.get().result["band"] == "urgent"


def test_api_assessment_during_outage_reports_red_flag(create_api_client):
    client = create_api_client("integration")
    body = {"disease": "heart", "answers": {"acute_chest_pain": True}}
    with fail_queries():
        response = client.post("/api/v1/assessments", body)
    assert (response.status_code, response.json()["band"]) == (503, "urgent")
