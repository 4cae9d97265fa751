import json

import pytest

from assessments import batches
from assessments.models import Assessment
from diseases import get_disease
from models_registry.services.activation import activate_version
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.training import generate_training_rows, run_training, store_training_rows

URL = "/api/v1/assessments/batch"
VALID_ROW = {"answers": {"age": 61, "sex": "male", "chest_pain_type": "typical"}}


def list_error_codes(result):
    return [(error["field"], error["code"]) for error in result.get("errors", [])]


@pytest.mark.slow
def test_batch_with_invalid_rows_reports_each_and_stores_valid_rows(create_api_client):
    rows = [
        json.dumps(VALID_ROW),
        '{"answers": {"age": 400}}',
        "7",
        '{"answers": {"age": 50, "age": 60}}',
        r'{"answers": {}, "patient": "a\u0000"}',
        '{"answers": {"cholesterol": {"value": NaN, "unit": "mg/dL"}, "acute_chest_pain": true}}',
        json.dumps(VALID_ROW | {"patient": "007"}),
    ]
    body = f'{{"disease": "heart", "rows": [{", ".join(rows)}]}}'
    results = (
        create_api_client("integration")
        .post(URL, body, content_type="application/json")
        .json()["results"]
    )
    assert [list_error_codes(result) for result in results] == [
        [],
        [("age", "out_of_range")],
        [(None, "invalid_type")],
        [("age", "duplicate_key")],
        [("patient", "invalid_text")],
        [("cholesterol", "not_finite")],
        [],
    ]
    assert results[5]["band"] == "urgent"
    stored = Assessment.objects.order_by("id")
    assert [assessment.serialize_result() for assessment in stored] == [results[0], results[6]]
    assert stored[1].visit.patient.record_number == "007"


def test_batch_scored_in_chunks_matches_one_chunk(create_api_client, monkeypatch):
    answers = generate_synthetic_cohort(get_disease("heart"), 20, seed=3).answers
    body = {"disease": "heart", "rows": [{"answers": row} for row in answers.serialize_rows()]}
    client = create_api_client("integration")
    expected_results = client.post(URL, body).json()["results"]
    monkeypatch.setattr(batches, "SCORING_CHUNK_SIZE", 7)
    results = client.post(URL, body).json()["results"]
    for result, expected in zip(results, expected_results, strict=True):
        assert result["probability"] == pytest.approx(expected["probability"])
        assert (result["band"], result["advice"]) == (expected["band"], expected["advice"])
    assert len({result["probability"] for result in results}) > 7


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ({"rows": [VALID_ROW] * 10_001}, ("rows", "too_many")),
        ({"rows": VALID_ROW}, ("rows", "invalid_type")),
        ({"rows": [VALID_ROW], "patient": "7"}, ("patient", "unknown_field")),
    ],
)
def test_batch_with_invalid_structure_stores_nothing(create_api_client, body, expected_error):
    response = create_api_client("doctor").post(URL, {"disease": "heart", **body})
    assert (response.status_code, list_error_codes(response.json())) == (400, [expected_error])
    assert not Assessment.objects.exists()


@pytest.mark.slow
def test_batch_over_limit_of_slow_model_is_rejected_with_limit(create_api_client, monkeypatch):
    store_training_rows("heart", *generate_training_rows("heart", rows=300))
    run = run_training("heart", methods=["knn"], folds=2)
    version = run.versions.get()
    activate_version(user=run.created_by, version=version, reason="Trial", override=True)
    row_cost = version.card["patients"] * len(version.profile)
    monkeypatch.setattr(
        "models_registry.learning.calibration.predictor.MAX_BATCH_COST", 27 * row_cost
    )
    client = create_api_client("integration")

    response = client.post(URL, {"disease": "heart", "rows": [VALID_ROW] * 21})
    assert (response.status_code, response.json()["max_rows"]) == (400, 20)
    assert list_error_codes(response.json()) == [("rows", "too_many")]
    assert not Assessment.objects.exists()
    results = client.post(URL, {"disease": "heart", "rows": [VALID_ROW] * 20}).json()["results"]
    assert [result["model"]["method"] for result in results] == ["knn"] * 20


def test_batch_with_mismatched_patient_stores_each_other_rows_own_result(create_api_client):
    client = create_api_client("integration")
    client.post(URL, {"disease": "heart", "rows": [VALID_ROW | {"patient": "1"}]}).json()
    young_woman = {"age": 35, "sex": "female", "chest_pain_type": "non_anginal"}
    rows = [{"answers": young_woman, "patient": "1"}, VALID_ROW, {"answers": young_woman}]
    rejected, *results = client.post(URL, {"disease": "heart", "rows": rows}).json()["results"]
    assert rejected["errors"]
    assert results[0]["probability"] > 0.3 > 0.05 > results[1]["probability"]
    for result in results:
        stored = Assessment.objects.get(id=result["id"])
        assert (stored.probability, stored.serialize_result()) == (result["probability"], result)


def test_batch_without_rows_returns_empty_results(create_api_client):
    assert create_api_client("doctor").post(URL, {"disease": "tb", "rows": []}).json() == {
        "results": []
    }


@pytest.mark.slow
def test_batch_of_maximum_size_with_indented_json_is_accepted(create_api_client):
    answers = generate_synthetic_cohort(get_disease("tb"), 10_000, seed=1).answers.serialize_rows()
    rows = [{"answers": row_answers, "patient": f"P{n}"} for n, row_answers in enumerate(answers)]
    body = json.dumps({"disease": "tb", "rows": rows}, indent=4)
    response = create_api_client("integration").post(URL, body, content_type="application/json")
    assert response.status_code == 200
    assert Assessment.objects.count() == 10_000
