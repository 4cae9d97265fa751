import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.test import Client

from diagnosis_site.accounts.models import FormSubmission, Token, User
from diagnosis_site.accounts.services.users import reset_password
from diagnosis_site.accounts.submissions import Submission, delete_expired_submissions
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.jobs.models import Job
from patients.models import Patient
from tests.support.login import extract_secret
from tests.support.site import parse_hidden_fields
from tests.support.users import PASSWORD

TOKEN_FIELDS = {"name": "Laboratory", "role": "doctor", "days": "30"}


def get_form_data(client, url, **fields):
    return parse_hidden_fields(client.get(url).text) | fields


def clone_client(client):
    """Copy the cookies of `client`, to simulate a double click that discards the first response."""
    clone = Client(enforce_csrf_checks=True)
    clone.cookies = deepcopy(client.cookies)
    return clone


@pytest.mark.parametrize(
    ("url", "fields", "action"),
    [
        ("/tokens", TOKEN_FIELDS, "token.issued"),
        ("/users", {"username": "new", "role": "doctor"}, "user.added_as_doctor"),
        ("/users/{}/reset-password", {}, "password.reset"),
    ],
)
def test_post_repeated_executes_once_and_returns_same_secret(
    logged_in_admin, doctor_user, url, fields, action
):
    data = get_form_data(logged_in_admin, "/users", **fields)
    first, second = (logged_in_admin.post(url.format(doctor_user.id), data) for _ in range(2))
    secret = extract_secret(first)
    assert extract_secret(second) == secret
    assert second["Cache-Control"] == "no-store"
    assert "Content-Security-Policy" in second
    assert AuditEntry.objects.filter(action=action).count() == 1
    sessions = [session.get_decoded() for session in Session.objects.all()]
    stored_text = str([*FormSubmission.objects.values(), *sessions])
    assert secret not in stored_text
    assert data["form_token"] not in stored_text


@pytest.mark.slow
def test_post_concurrent_duplicates_execute_once(transactional_db, logged_in_admin):
    data = get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS)

    def post_form(client):
        try:
            return extract_secret(client.post("/tokens", data))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        secrets = set(pool.map(post_form, [clone_client(logged_in_admin) for _ in range(4)]))
    assert len(secrets) == Token.objects.count() == 1


def test_post_with_changed_fields_or_new_token_executes_again(logged_in_admin):
    data = get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS)
    for variant in (
        data,
        data | {"days": "31"},
        get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS),
    ):
        logged_in_admin.post("/tokens", variant)
    assert Token.objects.count() == 3


def test_post_upload_is_identified_by_content(doctor_client):
    data = get_form_data(doctor_client, "/score", disease="tb")
    first, repeated, other = (
        doctor_client.post("/score", data | {"file": SimpleUploadedFile("a.csv", content)})
        for content in (b"age\n40\n", b"age\n40\n", b"age\n41\n")
    )
    assert first["Location"] == repeated["Location"] != other["Location"]
    assert Job.objects.count() == 2


def test_post_without_action_stores_nothing(doctor_client):
    for url, fields in (("/patients", {"text": "Asha"}), ("/patients/new", {"name": "Asha"})):
        response = doctor_client.post(url, get_form_data(doctor_client, url, **fields))
        assert response.status_code == 200
    assert not FormSubmission.objects.exists()


def test_password_link_double_click_logs_in(admin_user, doctor_user):
    url, first = (
        reset_password(user=admin_user, account=doctor_user),
        Client(enforce_csrf_checks=True),
    )
    data = get_form_data(first, url, password1=PASSWORD, password2=PASSWORD)
    second = clone_client(first)
    first.post(url, data)
    assert second.post(url, data).status_code == 302
    assert second.get("/account").status_code == 200


def test_password_change_double_click_keeps_session(logged_in_admin):
    new_password = "four more unrelated words"
    fields = {"password": PASSWORD, "password1": new_password, "password2": new_password}
    data = get_form_data(logged_in_admin, "/account", **fields)
    second = clone_client(logged_in_admin)
    logged_in_admin.post("/account", data)
    assert second.post("/account", data)["Location"] == "/account"
    assert second.cookies["sessionid"].value == logged_in_admin.cookies["sessionid"].value
    assert second.get("/account").status_code == 200


@pytest.mark.parametrize("end_cause", ["logout", "idle", "other user"])
def test_replay_after_session_ends_hides_secret(logged_in_admin, doctor_user, end_cause):
    data = get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS)
    secret = extract_secret(logged_in_admin.post("/tokens", data))
    if end_cause == "logout":
        logged_in_admin.post("/sign-out")
    if end_cause == "other user":
        logged_in_admin.force_login(doctor_user)
    with time_machine.travel(time.time() + 3600 * (end_cause == "idle")):
        response = logged_in_admin.post("/tokens", data)
    assert response.status_code == 409
    assert secret not in response.text
    assert Token.objects.count() == 1


def test_post_rejected_as_unauthenticated_can_be_retried(logged_in_admin, admin_user):
    data = get_form_data(logged_in_admin, "/users", username="new", role="doctor")
    Session.objects.all().delete()
    assert logged_in_admin.post("/users", data)["Location"].startswith("/sign-in")
    logged_in_admin.force_login(admin_user)
    logged_in_admin.post("/users", data)
    assert User.objects.filter(username="new").exists()


def test_post_interrupted_after_action_is_not_repeated(logged_in_admin, monkeypatch):
    def raise_operational_error(*_):
        raise OperationalError

    data = get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS)
    monkeypatch.setattr(Submission, "finish", raise_operational_error)
    assert extract_secret(logged_in_admin.post("/tokens", data))
    with time_machine.travel(time.time() + 60):
        response = logged_in_admin.post("/tokens", data)
    assert response.status_code == 409
    assert parse_hidden_fields(response.text)["name"] == "Laboratory"
    assert Token.objects.count() == 1


def test_delete_expired_submissions_keeps_recent_rows(logged_in_admin):
    logged_in_admin.post("/tokens", get_form_data(logged_in_admin, "/tokens", **TOKEN_FIELDS))
    for hours, expected_count in ((11, 1), (13, 0)):
        with time_machine.travel(time.time() + hours * 3600):
            delete_expired_submissions()
        assert FormSubmission.objects.count() == expected_count


def test_erase_repeated_shows_result_without_patient_data(admin_client):
    patient = Patient.objects.create(record_number="D-58", name="Asha Rao")
    url = f"/patients/{patient.id}/erase"
    page = admin_client.get(url)
    data = parse_hidden_fields(page.text) | dict.fromkeys(page.context["form"].fields, "D-58")
    first, second = (admin_client.post(url, data) for _ in range(2))
    assert (second.status_code, second.text) == (200, first.text)
    assert "Asha" not in second.text
    assert "D-58" not in second.text
    assert AuditEntry.objects.filter(action="patient.erased").count() == 1
