import pytest
from django.utils import timezone

from diagnosis_site.audit.models import AuditEntry
from patients.models import Outcome
from tests.support.patients import BASELINE_ANSWERS

API = "/api/v1"


def list_error_codes(response):
    assert response.status_code == 400, response.content
    return [(error["field"], error["code"]) for error in response.json()["errors"]]


def test_record_outcome_as_integration_is_limited_to_own_assessments(
    create_api_client, make_assessment
):
    client, body = (
        create_api_client("integration"),
        {"disease": "tb", "answers": BASELINE_ANSWERS["tb"]},
    )
    own_id = client.post(f"{API}/assessments", body).json()["id"]
    today = timezone.localdate().isoformat()
    outcome = {"outcome": True, "test": "Culture", "date": today, "type": "pulmonary"}
    for _ in range(2):
        response = client.post(f"{API}/assessments/{own_id}/outcome", outcome)
    assert response.status_code == 201
    assert response.json().items() >= (outcome | {"status": "confirmed", "number": 1}).items()
    assert (
        client.post(f"{API}/assessments/{make_assessment().id}/outcome", outcome).status_code == 404
    )
    assert Outcome.objects.count() == 1


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ({}, ("outcome", "required")),
        ({"outcome": "no"}, ("outcome", "invalid_type")),
        ({"outcome": True, "staus": "clinical"}, ("staus", "unknown_field")),
        ({"outcome": True, "status": "sure"}, ("status", "invalid_choice")),
        ({"outcome": True, "date": "2999-01-01"}, ("date", "future_date")),
        ({"outcome": True, "type": "other"}, ("type", "invalid_choice")),
        ({"outcome": False, "type": "pulmonary"}, ("type", "contradiction")),
        ([], (None, "invalid")),
    ],
)
def test_record_outcome_with_invalid_body_returns_field_error(
    create_api_client, make_assessment, body, expected_error
):
    assert list_error_codes(
        create_api_client("doctor").post(f"{API}/assessments/{make_assessment().id}/outcome", body)
    ) == [expected_error]
    assert not Outcome.objects.exists()


def test_patient_endpoints_create_edit_search_and_paginate(create_api_client):
    client = create_api_client("doctor")
    responses = [client.post(f"{API}/patients", {"record_number": n}) for n in ("007", "7", "8")]
    url = responses[0]["Location"]
    assert client.patch(url, {"name": "Zoë", "version": 1}).json()["record_number"] == "007"
    assert client.patch(url, {"name": "Lost", "version": 1}).status_code == 409
    assert client.patch(url, {"record_number": "7"}).status_code == 409
    assert client.post(f"{API}/patients", {"record_number": "7"}).status_code == 409
    assert list_error_codes(client.patch(url, {"birth_date": "2999-01-01"})) == [
        ("birth_date", "future_date")
    ]
    matches = client.post(f"{API}/patients/search", {"text": "zoe"}).json()["results"]
    assert matches == [client.get(url).json()]

    first = client.get(f"{API}/patients?limit=2").json()
    second = client.get(first["next"]).json()
    assert [p["record_number"] for p in first["results"] + second["results"]] == ["8", "7", "007"]
    assert AuditEntry.objects.filter(action="patient.listed").count() == 3


def test_visit_endpoints_create_correct_and_record_outcome(create_api_client):
    client = create_api_client("doctor")
    body = {
        "disease": "tb",
        "answers": BASELINE_ANSWERS["tb"],
        "patient": "A1",
        "date": "2025-01-02",
    }
    assert list_error_codes(client.post(f"{API}/records", body | {"date": "2999-01-01"})) == [
        ("date", "future_date")
    ]
    url = client.post(f"{API}/records", body)["Location"]
    assert client.post(f"{url}/revisions", {"answers": {"age": 6}, "revises": 1}).status_code == 201
    assert client.post(f"{url}/revisions", {"answers": {"age": 7}, "revises": 1}).status_code == 409
    client.post(f"{url}/outcome", {"status": "lost"})
    record = client.get(url).json()
    assert [revision["answers"] for revision in record["revisions"]] == [
        BASELINE_ANSWERS["tb"],
        {"age": 6},
    ]
    assert (record["revision"], record["outcome"]["status"]) == (2, "lost")
    assert len(record["assessments"]) == 1


def test_list_endpoints_apply_known_filters_and_reject_unknown_ones(
    create_api_client, make_assessment
):
    client, tb, heart = (
        create_api_client("doctor"),
        make_assessment("A1"),
        make_assessment("B1", "heart"),
    )
    for outcome in (True, False):
        client.post(f"{API}/assessments/{tb.id}/outcome", {"outcome": outcome})

    def list_values(query, key="id"):
        return [row[key] for row in client.get(f"{API}/{query}").json()["results"]]

    assert list_values("patients?disease=heart", "record_number") == ["B1"]
    assert list_values("records?has_outcome=false") == [str(heart.visit_id)]
    assert list_values(f"records?patient={tb.visit.patient_id}") == [str(tb.visit_id)]
    assert list_values("records?date_to=2020-01-01") == []
    assert list_values("outcomes?disease=tb&outcome=false", "number") == [2]
    assert list_values("outcomes?outcome=true") == []
    assert list_error_codes(client.get(f"{API}/patients?name=x")) == [("name", "unknown_field")]
    assert list_error_codes(client.get(f"{API}/outcomes?outcome=ture")) == [
        ("outcome", "invalid_choice")
    ]
