import csv
import io
from datetime import timedelta

import pytest
import time_machine
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from diagnosis_site.jobs.services import capture_enqueued_jobs
from patients.imports import transactions
from patients.models import Patient, Revision, Visit
from patients.models.imports import Import
from tests.support.login import list_audit_actions

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]

IMPORTS_URL = "/api/v1/imports"
AMBIGUOUS_CSV = "patient,age,sex,FBS,outcome\n1,50,F,7.8,yes\n2,60,M,5.1,no\n3,400,M,,\n"
VALID_CSV = "patient,age,sex,bmi\n1,50,F,30\n2,60,M,\n3,70,M,25\n"


@pytest.fixture
def client(create_api_client):
    return create_api_client("admin")


def post_file(client, content):
    body = {"disease": "diabetes", "file": ContentFile(content.encode(), "clinic.csv")}
    return client.post(IMPORTS_URL, body, format="multipart")


def upload_file(client, content):
    with run_jobs_inline():
        response = post_file(client, content)
    assert (response.status_code, response.json()["status"]) == (202, "checking")
    return response["Location"]


def list_import_files():
    file_import = Import.objects.get()
    return [
        name
        for name in (file_import.upload_name, file_import.problems_name)
        if default_storage.exists(name)
    ]


def test_import_api_upload_to_withdrawal_follows_statuses(client):
    url = upload_file(client, AMBIGUOUS_CSV)
    body = client.get(url).json()
    assert body["status"] == "needs_input"
    [question] = body["questions"]
    assert (question["id"], question["options"]) == ("unit:fasting_glucose", ["mg/dL", "mmol/L"])
    assert client.post(f"{url}/commit", {}).status_code == 409
    assert client.patch(url, {"answers": {question["id"]: "g/L"}}).status_code == 400

    with run_jobs_inline():
        assert client.patch(url, {"answers": {question["id"]: "mmol/L"}}).status_code == 202
    body = client.get(url).json()
    preview = body["preview"]
    assert (body["status"], preview["bad_rows"], preview["outcome_share"]) == ("ready", 1, 0.5)
    glucose = next(item for item in preview["fields"] if item["field"] == "fasting_glucose")
    assert (glucose["missing_share"], glucose["highest"]) == (pytest.approx(1 / 3), 140.52)
    [problem] = csv.DictReader(
        io.StringIO(client.get(f"{url}/problems").getvalue().decode("utf-8-sig"))
    )
    assert (problem["row"], problem["column"], problem["value"]) == ("4", "age", "400")
    assert "Enter 0 to 120" in problem["remedy"]

    assert client.post(f"{url}/commit", {}).json()["errors"][0]["field"] == "skip_bad_rows"
    with run_jobs_inline():
        assert client.post(f"{url}/commit", {"skip_bad_rows": True}).status_code == 202
        assert client.post(f"{url}/commit", {"skip_bad_rows": True}).status_code == 409
    assert client.get(url).json()["status"] == "committed"
    assert Revision.objects.earliest("id").answers["fasting_glucose"] == {
        "value": 7.8,
        "unit": "mmol/L",
    }
    assert Patient.objects.visible().count() == 2
    assert not list_import_files()

    assert client.post(f"{url}/withdraw").json()["status"] == "withdrawn"
    assert not Visit.objects.visible().exists()
    assert not Patient.objects.visible().exists()
    actions = [action for action in list_audit_actions() if action.startswith("import.")]
    assert actions == [
        f"import.{item}" for item in ("uploaded", "answered", "committed", "withdrawn")
    ]


def test_answer_unasked_column_and_missing_marker_applies_both(client):
    url = upload_file(client, "age,sex,bmi,Girth\n50,F,99,105\n")
    with run_jobs_inline():
        client.patch(url, {"answers": {"column:Girth": "waist", "missing:bmi": "99"}})
    with run_jobs_inline():
        client.post(f"{url}/commit", {})
    assert Revision.objects.get().answers == {"age": 50, "sex": "female", "waist": 105}


def test_upload_nul_character_in_late_row_gives_bad_row(client):
    body = client.get(upload_file(client, "age,bmi\n" + "50,30\n" * 200 + "50,3\x000\n")).json()
    assert (body["status"], body["preview"]["bad_rows"]) == ("ready", 1)


def test_upload_unreadable_file_fails_and_is_deleted(client):
    assert "is empty" in post_file(client, "").json()["errors"][0]["detail"]
    body = client.get(upload_file(client, "%PDF-1.7")).json()
    assert body["status"] == "failed"
    assert "a PDF" in body["message"]
    assert not list_import_files()


def test_import_past_retention_period_is_abandoned(client):
    url = upload_file(client, AMBIGUOUS_CSV)
    assert len(list_import_files()) == 2
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        assert client.get(url).json()["status"] == "abandoned"
    assert not list_import_files()


def test_abandon_during_commit_leaves_no_row(client, monkeypatch):
    url, captured_job_ids = upload_file(client, VALID_CSV), []
    execute = transactions.ThrottledTransactions.execute

    def execute_then_cancel(self, write, **options):
        execute(self, write, **options)
        if not captured_job_ids:
            assert (Visit.objects.count(), Visit.objects.visible().count()) == (1, 0)
            with capture_enqueued_jobs(captured_job_ids.extend):
                assert client.delete(url).json()["status"] == "abandoned"

    monkeypatch.setattr(transactions, "CHUNK_ROWS", 1)
    monkeypatch.setattr(transactions.ThrottledTransactions, "execute", execute_then_cancel)
    with capture_enqueued_jobs(lambda jobs: run_job(*jobs)):
        client.post(f"{url}/commit", {})
    run_job(*captured_job_ids)
    assert (Visit.objects.count(), Patient.objects.count(), list_import_files()) == (0, 0, [])


def test_commit_same_file_twice_stores_rows_once(client):
    for url in [upload_file(client, VALID_CSV), upload_file(client, VALID_CSV)]:
        with run_jobs_inline():
            client.post(f"{url}/commit", {})
    assert client.get(url).json()["preview"]["unchanged_records"] == 3
    assert Visit.objects.count() == 3


@pytest.mark.parametrize("role", ["doctor", "integration"])
def test_upload_non_admin_role_is_forbidden(create_api_client, role):
    assert post_file(create_api_client(role), VALID_CSV).status_code == 403
