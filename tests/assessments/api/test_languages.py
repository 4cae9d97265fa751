"""`Accept-Language` on the REST API, in the pseudo-locale."""

import json

import pytest

from assessments.models import Assessment
from tests.support.pseudo_locale import (
    PSEUDO_LANGUAGE,
    find_untranslated_texts,
    find_untranslated_words,
    use_pseudo_locale,
)

URL = "/api/v1/assessments"
HEADERS = {"Accept-Language": f"{PSEUDO_LANGUAGE}-CA, en;q=0.5"}
ANSWERS = {"age": 41, "sex": "male", "cough": True, "fever": True, "crp": 7.5}
ANSWERS |= {"weight_loss": True, "night_sweats": False}
BODY = {"disease": "tb", "answers": ANSWERS}


@pytest.fixture
def api(create_api_client, starter_models):
    with use_pseudo_locale(is_active=False):
        yield create_api_client("doctor")


def test_assess_with_language_translates_every_response_and_stores_english(api):
    created = api.post(URL, BODY, headers=HEADERS).json()
    url = f"{URL}/{created['id']}"
    english = api.get(url).json()

    assert find_untranslated_texts(english, created) == set()
    assert Assessment.objects.get().serialize_result() == english
    assert "⟦" not in json.dumps(english, ensure_ascii=False)
    assert api.get(url, headers=HEADERS).json() == created
    [listed] = api.get(URL, headers=HEADERS).json()["results"]
    assert created.items() <= listed.items()
    replayed = api.get(f"{url}/replay", headers=HEADERS).json()["replayed"]
    assert replayed["advice"] == created["advice"]


def test_batch_with_language_translates_results_errors_and_red_flags(api):
    rows = [{"answers": ANSWERS}, {"answers": {"age": 400, "danger_signs": True}}]
    body = {"disease": "tb", "rows": rows}
    result, rejected = api.post(f"{URL}/batch", body, headers=HEADERS).json()["results"]

    assert find_untranslated_texts(api.get(f"{URL}/{result['id']}").json(), result) == set()
    [error] = rejected["errors"]
    assert (error["field"], error["code"], rejected["band"]) == ("age", "out_of_range", "urgent")
    assert not find_untranslated_words(
        error["detail"] + rejected["finding"] + rejected["next_step"]
    )


def test_get_disease_with_language_translates_labels_and_keeps_units(api):
    english = api.get("/api/v1/diseases/tb").json()
    translated = api.get("/api/v1/diseases/tb", headers=HEADERS).json()
    for description in (english, translated):
        description["fields"] = {field.pop("name"): field for field in description["fields"]}
    assert find_untranslated_texts(english, translated) == set()


def test_idempotent_retry_in_another_language_declares_the_stored_language(api):
    key = {"Idempotency-Key": "visit-1"}
    first = api.post(URL, BODY, headers=HEADERS | key)
    retry = api.post(URL, BODY, headers=key)

    assert retry.json() == first.json()
    assert retry["Content-Language"] == PSEUDO_LANGUAGE
    assert Assessment.objects.count() == 1
