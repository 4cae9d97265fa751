"""FHIR resources and CDS Hooks cards in the pseudo-locale, where ASCII words are unmarked."""

import json
from urllib.parse import urlsplit

import pytest
from django.utils import translation

from assessments.integrations.models import Prefill
from assessments.models import Assessment
from diagnosis_site.clinics.models import Clinic
from diseases import list_disease_keys
from tests.assessments.integrations.builders import (
    build_bmi,
    build_bundle,
    build_concept,
    build_glucose,
    build_hook_request,
    build_observation,
    build_patient,
    build_pressure,
    get_risk_assessment,
    validate_response,
)
from tests.assessments.views.support import HIV_TERMS, extract_handout
from tests.support.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_words, use_pseudo_locale

HEADERS = {"Accept-Language": PSEUDO_LANGUAGE}
TEXT_KEYS = {
    *("text", "title", "description", "display", "mitigation", "rationale"),
    *("summary", "detail", "label"),
}
RECORDS = [
    [build_bmi(36, days=40), build_glucose(130, days=1), build_pressure(150, 95, days=2000)],
    [build_bmi(36), build_glucose(None, valueString=">600")],
    [build_bmi(21), build_glucose(None, interpretation=[build_concept("HH")])],
    [build_bmi(21), build_glucose(450, days=30)],
    [build_bmi(21), build_glucose(250, unit=None), build_observation("8280-0", 9000, "cm")],
    [build_glucose(450), build_pressure(80, 110)],
    [build_bmi(36, days=3000)],
]


@pytest.fixture(autouse=True)
def pseudo_locale():
    with use_pseudo_locale(is_active=False):
        yield


def collect_untranslated_words(value, key=None):
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        return set().union(*(collect_untranslated_words(child, name) for name, child in children))
    return set(find_untranslated_words(value)) if key in TEXT_KEYS else set()


def post_hook(client, resources, headers=None):
    body = build_hook_request(build_patient(), *resources)
    return client.post("/cds-services/diabetes", body, headers=headers)


def post_record(client, disease_key, resources):
    body = build_bundle(build_patient(), *resources)
    return client.post(f"/fhir/Questionnaire/{disease_key}/$assess", body, headers=HEADERS)


def test_hook_and_assess_with_language_have_no_unmarked_text(integration_client):
    words, statuses = set(), set()
    for resources in RECORDS:
        [card] = post_hook(integration_client, resources, HEADERS).json()["cards"]
        response = post_record(integration_client, "diabetes", resources)
        statuses.add(response.status_code)
        words |= collect_untranslated_words(
            [card, validate_response(response, response.status_code)]
        )
    assert {201, 422} <= statuses
    # The product's name, and the keys of a disease, a method and the fields with an error.
    assert words <= {"Pretest", "diabetes", "additive", "random", "glucose", "diastolic", "bp"}
    stored = [*Assessment.objects.values_list("result"), *Prefill.objects.values_list("notes")]
    assert "⟦" not in json.dumps(stored, ensure_ascii=False)


def test_questionnaire_with_language_has_no_unmarked_text(integration_client):
    for key in list_disease_keys():
        response = integration_client.get(f"/fhir/Questionnaire/{key}", headers=HEADERS)
        questionnaire = validate_response(response)
        assert questionnaire["language"] == PSEUDO_LANGUAGE
        assert collect_untranslated_words([questionnaire["item"], questionnaire["title"]]) == set()


@pytest.mark.parametrize(("header", "expected"), [(None, "fr"), ("*", "fr"), ("en-US", "en-gb")])
def test_hook_without_supported_language_uses_the_clinics(integration_client, header, expected):
    Clinic.objects.update(language=PSEUDO_LANGUAGE)
    response = post_hook(integration_client, RECORDS[0], header and {"Accept-Language": header})
    assert response["Content-Language"] == expected
    assert ("⟦" in response.json()["cards"][0]["summary"]) == (expected == PSEUDO_LANGUAGE)
    assert translation.get_language() == "en-gb"


def test_card_link_shows_record_notes_in_the_readers_language(integration_client, doctor_client):
    [card] = post_hook(integration_client, RECORDS[0]).json()["cards"]
    page = doctor_client.get(urlsplit(card["links"][0]["url"]).path, headers=HEADERS)
    notes = [str(message) for message in page.context["messages"]]
    assert notes
    assert not find_untranslated_words(" ".join(notes))


@pytest.mark.parametrize("has_parameters", [True, False], ids=["current", "first_release"])
def test_handout_of_record_omits_notes_that_name_hiv(
    integration_client, doctor_client, has_parameters
):
    response = post_record(
        integration_client, "tb", [build_observation("24467-3", 150, "/uL", days=40)]
    )
    assessment = Assessment.objects.get(id=get_risk_assessment(response.json())["id"])
    assert any(HIV_TERMS.search(note["text"]) for note in assessment.result["notes"])
    if not has_parameters:
        del assessment.result["notes"][0]["parameters"]
        assessment.save(update_fields=["result"])
    handout = doctor_client.get(f"{assessment.get_absolute_url()}/handout")
    assert not HIV_TERMS.search(extract_handout(handout))
