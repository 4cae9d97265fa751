import time
from uuid import uuid4

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.test import Client
from django.urls import reverse

from assessments.models import Assessment
from diagnosis_site.accounts.form_recovery.storage import KEY_COOKIE, TOKEN_FIELDS
from diagnosis_site.accounts.models import PendingForm, User
from diseases import get_disease
from tests.support.site import parse_hidden_fields
from tests.support.users import PASSWORD, create_user

FORM_URL = "/assess/tb"
RECORD_NUMBER = "MRN-4471"
SAME_ORIGIN_HEADERS = {"Origin": "http://testserver"}


def get_tokens(response):
    fields = parse_hidden_fields(response.text)
    return {name: fields[name] for name in TOKEN_FIELDS}


def log_in(csrf_client, username, url="/sign-in"):
    data = {"username": username, "password": PASSWORD}
    return csrf_client.post(url, data | get_tokens(csrf_client.get(url)), follow=True)


@pytest.fixture
def csrf_client(doctor):
    csrf_client = Client(enforce_csrf_checks=True)
    log_in(csrf_client, "doctor")
    return csrf_client


@pytest.fixture
def form_data(csrf_client):
    return get_tokens(csrf_client.get(FORM_URL)) | {"patient": RECORD_NUMBER, "age": "47"}


def has_answers(response):
    return f'value="{RECORD_NUMBER}"' in response.text and 'value="47"' in response.text


@pytest.mark.parametrize("expiry_cause", ["idle", "session purged", "cookies cleared"])
def test_recovery_expired_session_restores_once_without_saving(
    csrf_client, form_data, expiry_cause
):
    if expiry_cause == "session purged":
        Session.objects.all().delete()
    if expiry_cause == "cookies cleared":
        csrf_client.cookies.clear()
    with time_machine.travel(time.time() + 3600 * (expiry_cause == "idle")):
        final_response = log_in(
            csrf_client,
            "doctor",
            csrf_client.post(FORM_URL, form_data, headers=SAME_ORIGIN_HEADERS).url,
        )
        assert final_response.request["PATH_INFO"] == FORM_URL
        assert has_answers(final_response)
        assert RECORD_NUMBER not in csrf_client.get(FORM_URL).text
    assert not PendingForm.objects.exists()
    assert not Assessment.objects.exists()


def test_recovery_login_in_another_tab_restores_answers(csrf_client, form_data):
    log_in(csrf_client, "doctor")
    assert has_answers(csrf_client.post(FORM_URL, form_data, follow=True))


def test_pending_form_is_encrypted_and_omits_passwords(csrf_client, form_data):
    Session.objects.all().delete()
    response = csrf_client.post(FORM_URL, form_data | {"password": "my own phrase"})
    sessions = [session.get_decoded() for session in Session.objects.all()]
    assert RECORD_NUMBER not in str(
        [response.url, csrf_client.cookies, sessions, *PendingForm.objects.values()]
    )
    final_response = log_in(csrf_client, "doctor", response.url)
    assert has_answers(final_response)
    assert "my own phrase" not in final_response.text


def test_recovery_other_user_is_denied_and_owner_is_allowed(csrf_client, form_data):
    create_user("other", "admin")
    Session.objects.all().delete()
    final_response = log_in(csrf_client, "other", csrf_client.post(FORM_URL, form_data).url)
    assert "not here" in final_response.text
    assert RECORD_NUMBER not in final_response.text + csrf_client.get(FORM_URL).text
    assert (
        RECORD_NUMBER
        not in csrf_client.post(FORM_URL, form_data, headers=SAME_ORIGIN_HEADERS, follow=True).text
    )
    assert has_answers(log_in(csrf_client, "doctor"))


def test_recovery_other_browser_or_expired_form_is_not_found(csrf_client, form_data):
    Session.objects.all().delete()
    url = csrf_client.post(FORM_URL, form_data).url
    assert "not here" in log_in(Client(), "doctor", url).text
    with time_machine.travel(time.time() + 9 * 3600):
        assert "not here" in log_in(csrf_client, "doctor", url).text
    assert not PendingForm.objects.exists()


@pytest.mark.parametrize("has_token", [False, True])
def test_recovery_cross_origin_post_is_not_stored_or_shown(csrf_client, form_data, has_token):
    data = form_data if has_token else {"patient": RECORD_NUMBER}
    response = csrf_client.post(FORM_URL, data, headers={"Origin": "https://elsewhere.example"})
    assert response.status_code == 403
    assert "not saved" in response.text
    assert RECORD_NUMBER not in response.text
    assert not PendingForm.objects.exists()


def test_recovery_invalid_token_lists_answers_read_only(csrf_client, form_data):
    response = csrf_client.post(
        FORM_URL, form_data | dict.fromkeys(TOKEN_FIELDS, "x" * 64), headers=SAME_ORIGIN_HEADERS
    )
    assert response.status_code == 403
    assert RECORD_NUMBER in response.text
    assert not has_answers(response)
    assert KEY_COOKIE not in response.cookies


def test_recovery_with_missing_form_page_lists_answers(csrf_client, form_data):
    Session.objects.all().delete()
    url = f"/records/{uuid4()}/correct"
    final_response = log_in(
        csrf_client, "doctor", csrf_client.post(url, form_data | {"items": "gone"}).url
    )
    assert "Send these answers" in final_response.text
    assert has_answers(final_response)


def test_recovery_two_tabs_restore_latest_answers_of_each(csrf_client, form_data):
    other_tab_data = form_data | get_tokens(csrf_client.get(FORM_URL)) | {"age": "62"}
    Session.objects.all().delete()
    urls = [
        csrf_client.post(FORM_URL, data).url
        for data in (other_tab_data, form_data | {"age": "4"}, form_data)
    ]
    assert PendingForm.objects.count() == 2
    assert has_answers(log_in(csrf_client, "doctor", urls[2]))
    assert 'value="62"' in csrf_client.get(urls[0], follow=True).text


def test_recovery_htmx_post_restores_full_page(csrf_client, form_data):
    Session.objects.all().delete()
    headers = {"HX-Request": "true", "HX-Current-URL": f"http://testserver{FORM_URL}"}
    response = csrf_client.post(
        reverse("look-up", args=[get_disease("tb")]), form_data, headers=headers
    )
    assert response.status_code == 401
    final_response = log_in(csrf_client, "doctor", response["HX-Redirect"])
    assert has_answers(final_response)
    assert "Get the result" in final_response.text


@pytest.mark.slow
def test_pending_forms_per_user_are_limited(csrf_client, form_data):
    for _ in range(22):
        Client().post(FORM_URL, form_data)
    assert PendingForm.objects.count() == 20


def test_admin_form_after_expiry_is_restored_without_password(admin):
    csrf_client = Client(enforce_csrf_checks=True)
    log_in(csrf_client, "admin")
    data = get_tokens(csrf_client.get("/users")) | {"username": "new", "password1": "my own phrase"}
    Session.objects.all().delete()
    final_response = log_in(csrf_client, "admin", csrf_client.post("/users", data).url)
    assert final_response.context["form"]["username"].value() == "new"
    assert "my own phrase" not in final_response.text
    assert not User.objects.filter(username="new").exists()


def test_restored_correction_preserves_base_revision(csrf_client, form_data):
    csrf_client.post(FORM_URL, form_data)
    url = f"/records/{Assessment.objects.get().visit_id}/correct"
    stale_data = parse_hidden_fields(csrf_client.get(url).text) | {
        "patient": RECORD_NUMBER,
        "age": "48",
    }
    csrf_client.post(
        url,
        parse_hidden_fields(csrf_client.get(url).text) | {"patient": RECORD_NUMBER, "age": "49"},
    )
    Session.objects.all().delete()
    final_response = log_in(csrf_client, "doctor", csrf_client.post(url, stale_data).url)
    assert 'value="48"' in final_response.text
    assert parse_hidden_fields(final_response.text)["revises"] == stale_data["revises"]
    assert Assessment.objects.count() == 2
