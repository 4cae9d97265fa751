"""No page that a doctor or nurse can reach has unmarked English, or a localized attribute.

Each page is rendered in the pseudo-locale, where any ASCII word is unmarked. User data has no ASCII
letter. The source of each rendered template is checked too, which covers its other branches.
"""

import json
import re
import time

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.template import Template
from django.test import Client
from django.urls import reverse
from django.utils import timezone, translation

from assessments.forms import build_form_data
from assessments.models import Assessment
from assessments.screening.models import QueueEntry
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.passwords import get_password_reset_path
from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease, list_disease_keys
from diseases.fields import Choice
from patients.models import Patient, Visit
from tests.support.large_site import insert_assessed_visits
from tests.support.outages import fail_queries
from tests.support.page_text import ParsedPage, list_literal_texts
from tests.support.pages import list_pages
from tests.support.patients import BASELINE_ANSWERS
from tests.support.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_words, use_pseudo_locale
from tests.support.site import parse_hidden_fields
from tests.support.users import PASSWORD, create_logged_in_client, create_user

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

ENGLISH_PAGES = {"api-docs"}
# Names, a data credit, the search text of `list_pages`, digests and UUIDs.
PROPER_NAMES = re.compile(
    r"Pretest|Français|AUROC|Brier|UCI Heart Disease.*|щука xyz|[\da-f]{64}|[\da-f]{8}-[\da-f-]{27}"
)
# Tokens, nonces, the QR code, and labels in JSON.
VARYING_VALUE = re.compile(r'[\w:.-]{32,}|data:.*|"label": "[^"]*"')
LANGUAGE_ATTRIBUTES = ("lang", "aria-current")
TB_FORM = build_form_data(BASELINE_ANSWERS["tb"])
SCREENING_FORM = {
    name: value
    for answers in BASELINE_ANSWERS.values()
    for name, value in build_form_data(answers).items()
} | {"patient": "№500"}


class TranslationChecker:
    """Collects the unmarked texts of responses and of their templates."""

    def __init__(self):
        self.unmarked_texts, self._template_names = {}, set()

    def check_response(self, response, status=200, *, allow_english=False):
        path = response.request["PATH_INFO"]
        assert response.status_code == status, path
        assert response["Content-Language"] == PSEUDO_LANGUAGE, path
        page = ParsedPage(response.text, PSEUDO_LANGUAGE)
        assert page.texts or "<main" not in response.text, path
        self._collect_texts(path, page.texts)
        if not allow_english:
            english = {text for language, text in page.foreign_texts if language == "en-gb"}
            self._collect_texts(path, english - {"English"})
        for template in response.templates:
            is_file = isinstance(template, Template)  # a partial's source is in its file's
            if is_file and template.name not in self._template_names and not allow_english:
                self._template_names.add(template.name)
                self._collect_texts(template.name, list_literal_texts(template.source))
        return response

    def assert_all_marked(self):
        if lines := [f"{origin}: {text}" for text, origin in self.unmarked_texts.items()]:
            pytest.fail("\n".join(["Unmarked text:", *lines]))

    def _collect_texts(self, origin, texts):
        for text in texts:
            if words := find_untranslated_words(PROPER_NAMES.sub("", text)):
                self.unmarked_texts.setdefault(" ".join(words), f"{origin}, in {text[:60]!r}")


@pytest.fixture
def checker():
    with use_pseudo_locale():
        translation.deactivate()  # only a request selects it
        yield TranslationChecker()


def create_client(role, username="врач"):
    client = create_logged_in_client(create_user(username, role))
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = PSEUDO_LANGUAGE
    return client


@pytest.fixture
def client(starter_models):
    return create_client("doctor")


def post_form(client, url, data, **options):
    """Post `data` with the hidden fields of the page at `url`."""
    return client.post(url, parse_hidden_fields(client.get(url).text) | data, **options)


def create_assessment(client, **changes):
    assert post_form(client, "/assess/tb", TB_FORM | changes).status_code == 302
    return Assessment.objects.latest("id")


def list_attributes(response, language):
    return {
        (tag, name, VARYING_VALUE.sub("", value or ""))
        for tag, name, value in ParsedPage(response.text, language).attributes
        if name not in LANGUAGE_ATTRIBUTES and "language=" not in (value or "")
    }


def test_routed_pages_are_marked_and_keep_attributes(checker, client):
    insert_assessed_visits(create_user("админ", "admin"), patient_count=9, visit_count=36)
    Patient.objects.update(name="Олег Ткач")
    for number, patient in enumerate(Patient.objects.all()):
        Patient.objects.filter(id=patient.id).update(record_number=f"№{number}")
    Visit.objects.update(site="Львів")
    User.objects.update(name="Ольга")
    page_names, nurse_client = set(), create_client("nurse", "сестра")
    for role_client in (client, nurse_client):
        assert post_form(role_client, "/screen", SCREENING_FORM).status_code == 302
    for role_client in (client, nurse_client):
        for page in list_pages(role_client):
            if page.name in ENGLISH_PAGES:
                continue
            page_names.add(page.name)
            response = checker.check_response(page.send_request(role_client))
            role_client.defaults["HTTP_ACCEPT_LANGUAGE"] = "en"
            english_attributes = list_attributes(page.send_request(role_client), "en-gb")
            role_client.defaults["HTTP_ACCEPT_LANGUAGE"] = PSEUDO_LANGUAGE
            missing_attributes = english_attributes - list_attributes(response, PSEUDO_LANGUAGE)
            assert not missing_attributes, page.name
    for assessment in Assessment.objects.all():
        for name in ("assessment", "handout"):
            checker.check_response(client.get(reverse(name, args=[assessment.id])))
    assert page_names >= {
        "home",
        "assessment",
        "handout",
        "patient",
        "account",
        "model-label",
        "screening",
        "queue-entry",
    }
    checker.assert_all_marked()


@pytest.mark.parametrize("key", list_disease_keys())
def test_intake_states_are_marked(checker, client, key):
    url, disease = f"/assess/{key}", get_disease(key)
    valid_form = build_form_data(BASELINE_ANSWERS[key]) | {"patient": "№1"}
    every_finding = {f.name: "yes" for f in disease.fields if not isinstance(f, Choice)}
    checker.check_response(post_form(client, url, valid_form, follow=True))
    for form in (
        {},
        valid_form | every_finding,
        valid_form | {"age": "9" * 3, "patient": "№" * 99},
        valid_form | {"age": "90"},  # contradicts the patient's
    ):
        checker.check_response(post_form(client, url, form))
    for form in ({}, valid_form, {"age": "50"}, every_finding):
        checker.check_response(client.post(reverse("preview", args=[key]), form))
    for record_number in ("№1", "№2"):
        lookup = client.post(reverse("look-up", args=[key]), {"patient": record_number})
        checker.check_response(lookup)
    checker.assert_all_marked()


def test_screening_states_are_marked(checker, client):
    nurse_client = create_client("nurse", "сестра")
    emergency = SCREENING_FORM | {"danger_signs": "yes"}
    for role_client in (client, nurse_client):
        for form in ({}, emergency | {"age": "я", "phone": "я"}, emergency | {"fever": "yes"}):
            checker.check_response(post_form(role_client, "/screen", form, follow=True))
            checker.check_response(role_client.post(reverse("screen-preview"), form))
        checker.check_response(role_client.post(reverse("screen-look-up"), {"patient": "№500"}))
    entry_id = QueueEntry.objects.latest("id").id
    for form in ({}, {"reason": "я"}):
        url = reverse("queue-remove", args=[entry_id])
        checker.check_response(post_form(client, url, form, follow=True))
    checker.check_response(client.get(reverse("queue-entry", args=[entry_id]), follow=True))
    checker.assert_all_marked()


def test_visit_states_are_marked(checker, client):
    assessment = create_assessment(client, patient="№1")
    result_url, visit_id = assessment.get_absolute_url(), assessment.visit_id
    for form in ({"reason": "я"}, {"agrees": "no"}, {"agrees": "no", "reason": "я"}):
        checker.check_response(post_form(client, result_url, form, follow=True))

    for name in ("record-correct", "record-add-test"):
        url = reverse(name, args=[visit_id])
        for changes in ({"age": "я"}, {"fever": "yes"}, {"weight": "61,5"}, {}):
            form = TB_FORM | changes | {"revises": "1"}
            checker.check_response(post_form(client, url, form, follow=True))
    move = TB_FORM | {"patient": "№2"}
    url = reverse("record-correct", args=[visit_id])
    checker.check_response(post_form(client, url, move, follow=True))

    outcome = {"outcome": "yes", "status": "confirmed", "test": get_disease("tb").outcome_tests[0]}
    for form in (
        {"date": "я"},
        {"status": "confirmed", "date": "2999-01-01"},
        outcome | {"status": "lost", "date": "2001-01-01"},
        outcome,
        outcome | {"outcome": "no", "revises": "0"},
        outcome | {"outcome": "no", "status": "clinical"},
    ):
        url = reverse("record-outcome", args=[visit_id])
        checker.check_response(post_form(client, url, form, follow=True))

    for url in (
        result_url,
        reverse("record", args=[visit_id]),
        *(reverse("patient", args=[patient.id]) for patient in Patient.objects.all()),
    ):
        checker.check_response(client.get(url))
    Assessment.objects.filter(id=assessment.id).update(result=assessment.result | {"band": None})
    checker.check_response(client.get(reverse("replay", args=[assessment.id])))
    checker.assert_all_marked()


def test_recall_states_are_marked(checker, client):
    url = reverse("recall", args=[create_assessment(client, patient="№1", xray_abnormal="yes").id])
    today = str(timezone.localdate())
    for form in ({}, {"due_date": "2001-01-01", "owner": "я"}, {"due_date": today, "note": "я"}):
        checker.check_response(post_form(client, url, form, follow=True))
    checker.check_response(client.get(url))
    checker.assert_all_marked()


def test_patient_form_states_are_marked(checker, client):
    for form in (
        {"birth_date": "1800-01-01", "record_number": "№1", "phone": "я"},
        {"record_number": "№1", "birth_date": "1980-06-01"},
        {"record_number": "№1"},
        {},
    ):
        checker.check_response(post_form(client, "/patients/new", form, follow=True))
    url = reverse("patient-edit", args=[Patient.objects.get().id])
    for name in ("Олег", "Ольга"):
        form = {"record_number": "№1", "name": name, "version": "1"}
        checker.check_response(post_form(client, url, form, follow=True))
    checker.assert_all_marked()


def test_account_states_are_marked(checker, client):
    new_password = {"password1": "1" * 12, "password2": "1" * 12}
    for form in (
        {"password": "я"} | new_password,
        {"password": PASSWORD} | new_password,
        {"password": PASSWORD, "password1": "врач", "password2": "врач"},
        {"password": PASSWORD, "password1": "я", "password2": "ю"},
        {"password": PASSWORD, "password1": PASSWORD, "password2": PASSWORD},
    ):
        checker.check_response(post_form(client, "/account", form, follow=True))
    checker.check_response(post_form(client, reverse("second-factor"), {"code": "0"}))

    anonymous = Client(HTTP_ACCEPT_LANGUAGE=PSEUDO_LANGUAGE)
    link = get_password_reset_path(User.objects.get(username="врач"))
    checker.check_response(anonymous.get(link))
    checker.check_response(anonymous.get(f"{link}0"), 404)
    for status in (200, 200, 200, 200, 429):
        form = {"username": "никто", "password": "я"}
        checker.check_response(post_form(anonymous, "/sign-in", form), status)
    checker.assert_all_marked()


def test_error_and_recovery_pages_are_marked(transactional_db, checker, client, monkeypatch):
    client.raise_request_exception = False
    checker.check_response(client.get("/users"), 403)
    checker.check_response(client.get("/no-such-page"), 404)
    checker.check_response(client.post(reverse("language"), {"language": "xx"}), 400)

    visit_id = create_assessment(client).visit_id
    emergency = TB_FORM | {
        "haemoptysis": "yes",
        "danger_signs": "yes",
        "weight": "60",
        "weight_unit": "kg",
    }
    for url, form in {
        "/assess/tb": emergency,
        "/screen": SCREENING_FORM | emergency,
        reverse("record-correct", args=[visit_id]): emergency,
        reverse("record-outcome", args=[visit_id]): {"outcome": "yes", "status": "lost"},
        "/patients/new": {"record_number": "№1", "name": "Олег"},
    }.items():
        data = parse_hidden_fields(client.get(url).text) | form
        with fail_queries():
            checker.check_response(client.post(url, data), 503)

    data = parse_hidden_fields(client.get("/assess/tb").text) | TB_FORM
    with time_machine.travel(time.time() + 3600):
        sign_in = checker.check_response(client.post("/assess/tb", data, follow=True))
        credentials = parse_hidden_fields(sign_in.text) | {"username": "врач", "password": PASSWORD}
        checker.check_response(client.post("/sign-in", credentials, follow=True))
        checker.check_response(client.get(reverse("held-form", args=[visit_id])))

        monkeypatch.setattr("assessments.views.home.render", lambda *_: 1 / 0)
        checker.check_response(client.get("/"), 500)
    client.handler.enforce_csrf_checks = True
    checker.check_response(client.post("/patients/new", {"name": "Олег"}, follow=True), 403)
    checker.assert_all_marked()


def test_scored_file_page_is_marked_except_for_parser_messages(checker, client):
    content = b"age,sex,bmi,FBS\n50,F,30,90\n50,F,31,400\n50,F,31,140\n12,F,20,80\n"
    with run_jobs_inline():
        form = {"disease": "diabetes", "file": SimpleUploadedFile("rows.csv", content)}
        url = post_form(client, reverse("score-file"), form).url
    checker.check_response(client.get(url), allow_english=True)
    checker.check_response(post_form(client, reverse("score-file"), {}))
    checker.assert_all_marked()


def test_api_errors_are_marked(checker, create_api_client):
    api_client, visit_id = create_api_client("doctor"), Visit().id
    api_client.defaults["HTTP_ACCEPT_LANGUAGE"] = PSEUDO_LANGUAGE
    responses = [
        api_client.get("/api/v1/audit"),
        api_client.get("/api/v1/no-such-call"),
        api_client.get(f"/api/v1/assessments/{visit_id}"),
        api_client.get("/api/v1/assessments?limit=0"),
        api_client.get("/api/v1/assessments?cursor=0"),
        api_client.post("/api/v1/patients", {"record_number": 1, "birth_date": "2999-01-01"}),
        api_client.post("/api/v1/patients", {"record_number": "1", "birth_date": "2999-01-01"}),
        api_client.post("/api/v1/assessments", []),
        api_client.post("/api/v1/assessments", {"disease": "tb", "answers": 1, "patient": 1}),
        api_client.post("/api/v1/assessments/batch", {"disease": "tb"}),
        api_client.post("/api/v1/assessments", b"\xff", content_type="application/json"),
        Client(HTTP_ACCEPT_LANGUAGE=PSEUDO_LANGUAGE).get("/api/v1/assessments"),
    ]
    for response in responses:
        problem = json.loads(response.getvalue())
        assert response.status_code >= 400
        details = [problem["detail"], *(error["detail"] for error in problem["errors"])]
        assert not find_untranslated_words(" ".join(details)), response.request["PATH_INFO"]


def test_checker_finds_unmarked_text_attribute_and_branch():
    markup = '<p title="One">⟦⟧ two</p><p lang="es">tres</p>'
    assert ParsedPage(markup, PSEUDO_LANGUAGE).texts == ["One", "⟦⟧ two"]
    source = '{% if a %}<b aria-label="One">{% translate "Two" %}{{ three }} four</b>{% endif %}'
    assert list_literal_texts(source) == ["One", "four"]


@pytest.mark.parametrize("form_url", ["/assess/tb", "/screen"])
def test_handout_in_other_language_is_translated_whole(checker, client, form_url):
    form = SCREENING_FORM | {"hiv": "no", "xray_abnormal": "yes"}
    url = f"{post_form(client, form_url, form).url}/handout"
    page = client.get(url, {"language": "en", "handout_language": PSEUDO_LANGUAGE})
    handout_texts = ParsedPage(page.text, PSEUDO_LANGUAGE).texts
    assert len(handout_texts) > 10
    assert not find_untranslated_words(PROPER_NAMES.sub("", " ".join(handout_texts)))
    page = client.get(url, {"handout_language": "en"})
    assert "⟦" not in page.text.partition("<article")[2].partition("</article>")[0]


def test_translated_page_stores_english(checker, client):
    translated_assessment = create_assessment(client, weight="61,5")
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = "en"
    english_assessment = create_assessment(client, weight="61.5")
    assert translated_assessment.id != english_assessment.id
    assert translated_assessment.result == english_assessment.result
    assert translated_assessment.revision.answers == english_assessment.revision.answers
