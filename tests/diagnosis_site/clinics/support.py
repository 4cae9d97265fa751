"""Requests that the tests of clinics share."""

from django.core.files.base import ContentFile

from diagnosis_site.audit.models import AuditEntry
from tests.support.patients import BASELINE_ANSWERS
from tests.support.training import call_and_run_jobs

ANSWERS = BASELINE_ANSWERS["diabetes"]


def post_assessment(api, patient=None, headers=None, **body):
    body = {"disease": "diabetes", "answers": ANSWERS, "patient": patient} | body
    return api.post("/api/v1/assessments", body, headers=headers)


def add_patient(api, record_number="0001", **body):
    response = api.post("/api/v1/patients", {"record_number": record_number} | body)
    assert response.status_code == 201, response.json()
    return response.json()


def upload_import(api, text, name="register.csv", disease="diabetes", **fields):
    """Upload `text`, run its check, and return the serialized import."""
    body = {"disease": disease, "file": ContentFile(text.encode(), name), **fields}
    response = call_and_run_jobs(lambda: api.post("/api/v1/imports", body, format="multipart"))
    assert response.status_code == 202, response.json()
    return api.get(response["Location"]).json()


def run_import_action(api, file_import, action):
    url = f"/api/v1/imports/{file_import['id']}"
    response = call_and_run_jobs(lambda: api.post(f"{url}/{action}", {}))
    assert response.status_code < 300, response.json()
    return api.get(url).json()


def import_file(api, text, **options):
    file_import = run_import_action(api, upload_import(api, text, **options), "commit")
    assert file_import["status"] == "committed"
    return file_import


def get_error(response):
    """Return the status of `response`, and the field and code of its only error."""
    [error] = response.json()["errors"]
    return response.status_code, error["field"], error["code"]


def count_access_denials():
    return AuditEntry.objects.filter(action="clinic.refused").count()
