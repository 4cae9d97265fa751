"""`POST /screenings` and `GET /screenings/{id}`."""

from unittest.mock import Mock

import pytest
from django.db import OperationalError

from assessments.models import Assessment
from assessments.screening.models import Screening
from assessments.screening.services import screenings
from patients.models import Patient
from tests.support.screening import TYPICAL_ANSWERS

URL = "/api/v1/screenings"


@pytest.fixture
def api(create_api_client):
    return create_api_client("doctor")


def post_screening(api, changes=None, **body):
    return api.post(URL, {"answers": TYPICAL_ANSWERS | (changes or {}), **body})


def list_note_codes(result):
    return [note["code"] for note in result["notes"]]


def test_post_stores_replayable_assessments_most_urgent_first(api):
    response = post_screening(api, patient="7")
    body = response.json()
    assert response.status_code == 201
    assert api.get(response["Location"]).json() == body
    first = next(iter(body["results"].values()))
    assert (body["band"], body["next_step"]) == ("high", first["next_step"])
    assert body["results"].keys() == {"tb", "diabetes", "heart"}
    for result in body["results"].values():
        assert api.get(f"/api/v1/assessments/{result['id']}").json() == result
        assert api.get(f"/api/v1/assessments/{result['id']}/replay").json()["result"] == "same"
    assert Patient.objects.get().visits.count() == 3


def test_diabetic_hba1c_raises_other_estimates_and_says_so(api):
    base, known, tested = (
        post_screening(api, changes | {"hypertension": False}).json()["results"]
        for changes in ({}, {"known_diabetes": True}, {"hba1c": 8})
    )
    for key in ("tb", "heart"):
        assert tested[key]["probability"] == known[key]["probability"] > base[key]["probability"]
        assert {"field": "diabetes", "rule": "diabetic_test"} in [
            note["parameters"] for note in tested[key]["notes"]
        ]
    assert "derived_answer" not in list_note_codes(base["tb"])


def test_missing_answers_outrank_a_low_result(api):
    body = api.post(URL, {"answers": {"age": 25, "sex": "female", "bmi": 21}}).json()
    assert body["results"]["diabetes"]["band"] == "low"
    assert body["band"] is None
    assert body["results"]["tb"]["reason_code"] == "missing_answers"


def test_red_flags_lead_and_mark_the_other_results(api):
    body = post_screening(api, {"acute_chest_pain": True, "systolic_bp": 200}).json()
    assert (body["band"], list(body["results"])) == ("urgent", ["heart", "diabetes", "tb"])
    assert body["next_step"] == " ".join(
        body["results"][key]["next_step"] for key in ("heart", "diabetes")
    )
    assert "screening_red_flag" in list_note_codes(body["results"]["tb"])


@pytest.mark.parametrize(
    ("changes", "expected_keys"), [({}, {"tb"}), ({"acute_chest_pain": True}, {"tb", "heart"})]
)
def test_diseases_limits_results_except_for_a_red_flag(api, changes, expected_keys):
    assert post_screening(api, changes, diseases=["tb"]).json()["results"].keys() == expected_keys


@pytest.mark.parametrize(
    ("changes", "body", "field"),
    [
        ({"age": 400}, {}, "age"),
        ({"coug": True}, {}, "coug"),
        ({"chest_pain": False}, {}, "chest_pain_type"),
        ({}, {"diseases": []}, "diseases"),
        ({}, {"diseases": [{}]}, "diseases"),
        ({}, {"patient": 7}, "patient"),
        ({}, {"clinic": "nowhere"}, "clinic"),
    ],
)
def test_invalid_request_reports_red_flag_and_stores_nothing(api, changes, body, field):
    response = post_screening(api, changes | {"danger_signs": True}, **body)
    assert (response.status_code, response.json()["band"]) == (400, "urgent")
    assert [error["field"] for error in response.json()["errors"]] == [field]
    assert not Assessment.objects.exists()


def test_failure_after_the_first_result_stores_nothing_and_reports_red_flag(api, monkeypatch):
    store_assessments = screenings.store_assessments

    def store_once(*args, **kwargs):
        monkeypatch.setattr(screenings, "store_assessments", Mock(side_effect=OperationalError))
        return store_assessments(*args, **kwargs)

    monkeypatch.setattr(screenings, "store_assessments", store_once)
    response = post_screening(api, {"random_glucose": 450}, patient="7")
    assert (response.status_code, response.json()["band"]) == (503, "urgent")
    assert not any(model.objects.exists() for model in (Assessment, Screening, Patient))


def test_patient_mismatch_needs_confirmation(api):
    post_screening(api, patient="7")
    response = post_screening(api, {"age": 20, "danger_signs": True}, patient="7")
    assert (response.status_code, response.json()["band"]) == (409, "urgent")
    assert post_screening(api, {"age": 20}, patient="7", confirm_patient=True).status_code == 201


def test_repeated_idempotency_key_stores_once(api):
    first, second = (
        api.post(URL, {"answers": TYPICAL_ANSWERS}, HTTP_IDEMPOTENCY_KEY="k") for _ in range(2)
    )
    assert first.json() == second.json()
    assert Screening.objects.count() == 1


def test_integration_reads_only_its_own(api, create_api_client):
    integration = create_api_client("integration")
    assert integration.get(post_screening(integration)["Location"]).status_code == 200
    assert integration.get(post_screening(api)["Location"]).status_code == 404
