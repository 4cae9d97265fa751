import pytest
from django.conf import settings
from django.test import Client
from django.utils import translation

from assessments.models import Assessment
from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.models import Clinic
from tests.support.outages import fail_queries
from tests.support.patients import BASELINE_ANSWERS
from tests.support.users import PASSWORD, create_logged_in_client, create_user


def get_page_language(client, url="/account", accept_language=""):
    response = client.get(url, headers={"Accept-Language": accept_language})
    language = response["Content-Language"]
    assert f'<html lang="{language}">' in response.text
    assert {"Accept-Language", "Cookie"} <= set(response["Vary"].split(", "))
    assert ("unreviewed_translation" in response.text) == (language != "en-gb")
    assert translation.get_language() == settings.LANGUAGE_CODE
    return language


@pytest.fixture
def user_client(db):
    return create_logged_in_client(create_user("dev", "doctor"))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("", "en-gb"),
        ("*", "en-gb"),
        ("pt-BR,en;q=0.8", "pt"),
        ("en-US,fr;q=0.9", "en-gb"),
        ("de, es;q=0.2, HI-in;q=0.5", "hi"),
        ("fr;q=0", "en-gb"),
        ("../fr;;", "en-gb"),
    ],
)
def test_anonymous_page_follows_accept_language(db, header, expected):
    assert get_page_language(Client(), "/sign-in", header) == expected


def test_user_choice_precedes_clinic_and_clinic_precedes_browser(user_client):
    assert get_page_language(user_client, accept_language="es") == "es"
    Clinic.objects.update(language="pt")
    assert get_page_language(user_client, accept_language="es") == "pt"
    assert get_page_language(user_client, "/no-such-page", "es") == "pt"
    user_client.post("/language", {"language": "hi"})
    assert get_page_language(create_logged_in_client(User.objects.get(username="dev"))) == "hi"
    user_client.post("/language", {"language": ""})
    assert get_page_language(user_client, accept_language="es") == "pt"


def test_choice_on_sign_in_page_survives_sign_in(db):
    client, credentials = Client(), {"username": "dev", "password": PASSWORD}
    create_user("dev", "doctor")
    referrer = {"Referer": "http://testserver/sign-in?language=es&next=%2Faccount"}
    response = client.post("/language", {"language": "fr"}, headers=referrer)
    assert response.url == "/sign-in?next=%2Faccount"
    assert get_page_language(client, response.url) == "fr"
    client.post("/sign-in", credentials)
    assert get_page_language(client) == "fr"


def test_next_user_of_browser_does_not_inherit_choice(user_client):
    user_client.post("/language", {"language": "fr"})
    assert get_page_language(user_client) == "fr"
    user_client.force_login(create_user("ada", "doctor"))
    assert get_page_language(user_client) == "en-gb"


def test_choice_with_foreign_referrer_or_unknown_language_is_contained(user_client):
    referrer = {"Referer": "https://elsewhere.example/account"}
    assert user_client.post("/language", {"language": "fr"}, headers=referrer).url == "/"
    assert user_client.post("/language", {"language": "de"}).status_code == 400
    assert User.objects.get(username="dev").language == "fr"


@pytest.mark.parametrize("url", ["/users", "/no-such-page"])
def test_error_page_is_in_user_language(user_client, url):
    User.objects.update(language="es")
    assert get_page_language(user_client, url) == "es"


def test_outage_page_is_in_last_language(transactional_db, user_client):
    User.objects.update(language="es")
    user_client.get("/account")
    user_client.raise_request_exception = False
    with fail_queries():
        assert get_page_language(user_client, accept_language="fr") == "es"


def test_admin_page_is_english_and_clinical_page_is_not(db):
    client = create_logged_in_client(create_user("ada", "admin"))
    User.objects.update(language="fr")
    assert get_page_language(client, "/users") == "en-gb"
    assert get_page_language(client, "/patients") == "fr"


def test_query_parameters_change_one_page_or_its_handout(doctor_client, create_api_client):
    body = {"disease": "tb", "answers": BASELINE_ANSWERS["tb"]}
    create_api_client("doctor").post("/api/v1/assessments", body)
    url = Assessment.objects.get().get_absolute_url()
    User.objects.update(language="fr")
    assert 'href="?language=en-gb"' in doctor_client.get(url).text
    assert get_page_language(doctor_client, f"{url}?language=en-gb") == "en-gb"
    assert get_page_language(doctor_client, url) == "fr"

    page = doctor_client.get(f"{url}/handout?language=en-gb&handout_language=es")
    assert page["Content-Language"] == "en-gb"
    _, handout = page.text.split('<article class="card handout" lang="es">')
    assert "unreviewed_translation" in handout.partition("</article>")[0]


@pytest.mark.parametrize(
    ("url", "headers", "expected"),
    [
        ("/api/v1/assessments", {}, "en-gb"),
        ("/api/v1/assessments", {"Accept-Language": "de"}, "en-gb"),
        ("/api/v1/assessments", {"Accept-Language": "fr-CA"}, "fr"),
        ("/api/v1/audit", {"Accept-Language": "fr"}, "en-gb"),
    ],
)
def test_api_follows_accept_language_only(create_api_client, url, headers, expected):
    Clinic.objects.update(language="pt")
    response = create_api_client("admin").get(url, headers=headers)
    assert (response.status_code, response["Content-Language"]) == (200, expected)
    assert "Accept-Language" in response["Vary"]
    assert translation.get_language() == settings.LANGUAGE_CODE
