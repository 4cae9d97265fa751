import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
import time_machine
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, connections
from django.utils import timezone
from rest_framework.test import APIClient

from assessments.api import views
from assessments.models import Assessment
from diagnosis_site.api.models import IdempotencyRecord
from diagnosis_site.api.services import delete_expired_api_rows
from patients.models import Patient
from patients.models.imports import Import

URL = "/api/v1/assessments"
ANSWERS = {"age": 61, "sex": "male", "chest_pain_type": "typical"}
BODY = {"disease": "heart", "answers": ANSWERS, "patient": "A1"}


def post_with_idempotency_key(client, body=BODY, idempotency_key="first", url=URL, **options):
    return client.post(url, body, headers={"Idempotency-Key": idempotency_key}, **options)


def test_idempotency_retry_with_reordered_keys_replays_response(create_api_client):
    client = create_api_client("integration")
    first_response, retry_response = (
        post_with_idempotency_key(client),
        post_with_idempotency_key(client, dict(reversed(BODY.items()))),
    )
    assert (first_response.status_code, retry_response.status_code) == (201, 201)
    assert (retry_response.content, retry_response["Location"]) == (
        first_response.content,
        first_response["Location"],
    )
    assert retry_response["Idempotent-Replayed"] == "true"
    assert "Idempotent-Replayed" not in first_response
    assert Assessment.objects.count() == 1


def test_idempotency_key_is_scoped_to_request_and_account(create_api_client):
    client = create_api_client("doctor")
    post_with_idempotency_key(client)
    for response in (
        post_with_idempotency_key(client, BODY | {"patient": "B2"}),
        post_with_idempotency_key(client, url=f"{URL}/batch"),
    ):
        assert response.status_code == 422
        assert response.json()["errors"][0]["code"] == "key_reused"
    assert "Idempotent-Replayed" not in post_with_idempotency_key(
        create_api_client("doctor", "another")
    )
    assert "Idempotent-Replayed" in post_with_idempotency_key(
        create_api_client("doctor")
    )  # a new token of the same account
    assert Assessment.objects.count() == 2


def test_idempotency_error_response_leaves_key_unused(create_api_client):
    client = create_api_client("doctor")
    assert post_with_idempotency_key(client, BODY | {"answers": {"age": 400}}).status_code == 400
    assert post_with_idempotency_key(client).status_code == 201


@pytest.mark.parametrize("key", ["", "k" * 256, "clé"])
def test_idempotency_invalid_key_returns_400(create_api_client, key):
    assert (
        post_with_idempotency_key(create_api_client("doctor"), idempotency_key=key).status_code
        == 400
    )


@pytest.mark.slow
def test_idempotency_concurrent_retries_create_one_assessment(create_api_client, transactional_db):
    defaults, barrier = create_api_client("integration").defaults, threading.Barrier(6)

    def post_retry(_):
        with closing(connections["default"]):
            barrier.wait()
            return post_with_idempotency_key(APIClient(**defaults), format="json")

    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(post_retry, range(6)))
    assert {(r.status_code, r.json()["id"]) for r in responses} == {
        (201, str(Assessment.objects.get().id))
    }


@pytest.mark.slow
def test_idempotency_crash_before_record_is_saved_rolls_back(
    create_api_client, transactional_db, monkeypatch
):
    client = create_api_client("doctor")
    with monkeypatch.context() as patch:
        patch.setattr(IdempotencyRecord, "save", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            post_with_idempotency_key(client)
    assert not Assessment.objects.exists()
    assert not Patient.objects.exists()
    assert post_with_idempotency_key(client).status_code == 201


@pytest.mark.slow
def test_idempotency_open_request_does_not_block_other_writers(
    create_api_client, transactional_db, monkeypatch
):
    client, assess = create_api_client("doctor"), views.create_assessment

    def write_on_other_connection():
        with closing(connections["default"]):
            if connection.vendor == "sqlite":
                connection.cursor().execute("PRAGMA busy_timeout=0")
            Patient.objects.create(record_number="other")

    def create_assessment_slowly(**arguments):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(write_on_other_connection).result()
        return assess(**arguments)

    monkeypatch.setattr(views, "create_assessment", create_assessment_slowly)
    assert post_with_idempotency_key(client).status_code == 201
    assert Patient.objects.count() == 2


def test_idempotency_records_expire_after_24_hours(create_api_client):
    client = create_api_client("doctor")
    post_with_idempotency_key(client), post_with_idempotency_key(client, idempotency_key="second")
    delete_expired_api_rows()
    assert IdempotencyRecord.objects.count() == 2
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert post_with_idempotency_key(client, BODY | {"patient": "B2"}).status_code == 201
        delete_expired_api_rows()
    assert IdempotencyRecord.objects.count() == 1


def test_idempotency_retry_after_erasure_returns_410(create_api_client):
    client, batch = (
        create_api_client("doctor"),
        {"disease": "heart", "rows": [{"answers": {}, "patient": "A1"}]},
    )
    (
        post_with_idempotency_key(client),
        post_with_idempotency_key(client, batch, "batch", f"{URL}/batch"),
    )
    post_with_idempotency_key(client, BODY | {"patient": "B2"}, "other")
    create_api_client("admin").delete(
        f"/api/v1/patients/{Patient.objects.get(record_number='A1').id}"
    )
    assert IdempotencyRecord.objects.filter(body=None).count() == 2
    assert post_with_idempotency_key(client).status_code == 410
    assert post_with_idempotency_key(client, BODY | {"patient": "B2"}, "other").status_code == 201
    assert [patient.record_number for patient in Patient.objects.all()] == ["B2"]


def test_idempotency_erasure_clears_assessment_assigned_to_patient_later(create_api_client):
    client, anonymous_body = create_api_client("admin"), BODY | {"patient": None}
    post_with_idempotency_key(client, anonymous_body)
    correction = {"answers": ANSWERS, "revises": 1, "patient": "A1"}
    client.post(f"/api/v1/records/{Assessment.objects.get().visit_id}/revisions", correction)
    assert client.delete(f"/api/v1/patients/{Patient.objects.get().id}").status_code == 200
    assert post_with_idempotency_key(client, anonymous_body).status_code == 410


def test_idempotency_upload_is_fingerprinted_by_content(create_api_client):
    def upload_file(text):
        form = {"disease": "heart", "file": SimpleUploadedFile("clinic.csv", text)}
        return post_with_idempotency_key(
            create_api_client("admin"), form, url="/api/v1/imports", format="multipart"
        )

    text = b"age,sex\n61,male\n"
    responses = [upload_file(text), upload_file(text), upload_file(text + b"40,male\n")]
    assert [response.status_code for response in responses] == [202, 202, 422]
    with default_storage.open(Import.objects.get().upload_name) as stored_file:
        assert stored_file.read() == text


@pytest.mark.slow
def test_idempotency_large_response_is_replayed_in_full(create_api_client):
    client = create_api_client("integration")
    rows = [
        {"answers": {"age": 20 + n % 70, "sex": "male", "bmi": 20 + n / 20}} for n in range(400)
    ]
    batch = {"disease": "diabetes", "rows": rows}
    first_response, retry_response = (
        post_with_idempotency_key(client, batch, url=f"{URL}/batch") for _ in range(2)
    )
    assert retry_response.streaming
    assert len(first_response.json()["results"]) == 400
    assert retry_response.json() == first_response.json()
