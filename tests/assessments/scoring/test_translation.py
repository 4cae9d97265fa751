"""Results in the pseudo-locale, where an ASCII word is text that was never marked."""

import json
from dataclasses import replace

import pytest
from django.utils import translation

from assessments.scoring.translation import translate_result, translate_stored_text
from diseases import get_disease, list_disease_keys, set_custom_fields
from diseases.custom_fields import CustomFieldSpec
from models_registry.rule_formatting import serialize_rule
from tests.support.patients import build_default_policy, score_patients
from tests.support.pseudo_locale import (
    find_untranslated_texts,
    find_untranslated_words,
    pseudo_translate,
    use_pseudo_locale,
)
from tests.support.random_patients import generate_patients, train_local_model
from tests.support.released_results import read_released_table

PATIENT = {"age": 41, "sex": "male", "cough": True, "fever": True}
PATIENT |= {"weight_loss": True, "night_sweats": False, "crp": 7.5}


@pytest.fixture(autouse=True)
def pseudo_locale():
    with use_pseudo_locale():
        yield


def load_stored(result):
    return json.loads(json.dumps(result))


def find_english_in_results(results):
    texts = set()
    for result in map(load_stored, results):
        original = load_stored(result)
        texts |= find_untranslated_texts(result, translate_result(result))
        assert result == original
    return texts


@pytest.mark.slow
@pytest.mark.parametrize("disease_key", list_disease_keys())
def test_translate_result_with_varied_patients_translates_only_and_all_text(disease_key):
    patients, tests = generate_patients(disease_key, 300), list(get_disease(disease_key).tests)
    policy = build_default_policy(disease_key)
    referring_policy = replace(
        policy, unavailable_tests=frozenset(tests), prevalence=0.125, is_prevalence_assumed=False
    )
    partial_policy = replace(policy, unavailable_tests=frozenset(tests[::2]))
    results = [
        *score_patients(disease_key, patients),
        *score_patients(disease_key, patients, policy=referring_policy),
        *score_patients(disease_key, patients[:100], policy=partial_policy),
        *score_patients(disease_key, patients[:100], train_local_model(disease_key)),
    ]
    assert find_english_in_results(results) == set()


def test_translate_result_of_first_release_leaves_only_range_notes_in_english():
    rows = read_released_table("assessments_assessment")
    results = [json.loads(row["result"]) for row in rows]
    notes = [note for result in results for note in result["notes"]]
    range_notes = {note["text"] for note in notes if note["code"] == "beyond_training_range"}
    assert find_english_in_results(results) == range_notes


def test_score_with_active_language_serializes_english():
    translated_run = json.dumps(score_patients("tb", [PATIENT]))
    with translation.override("en-gb"):
        [result] = score_patients("tb", [PATIENT])
        assert translate_result(result) is result
    assert translated_run == json.dumps([result])


def test_translate_result_with_other_wording_keeps_stored_english():
    [result] = map(load_stored, score_patients("tb", [PATIENT]))
    result["next_step"] = result["advice"][0]["text"] = "Send {sputum} tomorrow."
    result["rules"][0]["text"] = "IF cough THEN test"
    result["rules"][1]["conditions"][0]["field"] = "removed_field"
    result["notes"] = [{"code": "removed_code", "parameters": {}, "text": "An old note."}]
    translated = translate_result(result)
    assert translated["next_step"] == translated["advice"][0]["text"] == "Send {sputum} tomorrow."
    assert translated["rules"][:2] == result["rules"][:2]
    assert translated["notes"] == result["notes"]


def test_translate_result_uses_decimal_comma_in_text_only():
    [result] = map(load_stored, score_patients("tb", [PATIENT]))
    [entry] = translate_result(result)["path"]
    assert (entry["result"], entry["quantity"]["value"]) == ("7,5 mg/L", 7.5)


def test_translate_result_with_custom_field_keeps_typed_label_and_choice():
    # Both are also built-in messages, which must not be substituted.
    spec = CustomFieldSpec(name="local", label="Fever", kind="choice", choices=("Cough", "Other"))
    set_custom_fields({"tb": [spec]})
    [result] = map(load_stored, score_patients("tb", [PATIENT]))
    rule = serialize_rule(get_disease("tb"), [("local", "==", 0)], ratio=2.5, patients=1200)
    [translated] = translate_result(result | {"rules": [load_stored(rule)]})["rules"]
    assert find_untranslated_words(translated["text"]) == ["fever", "cough"]
    assert "2,5" in translated["text"]


def test_translate_stored_text_with_composed_advice_translates_its_tests():
    translated = translate_stored_text(get_disease("tb"), "Offer an HIV test.")
    expected = pseudo_translate("Offer {tests}.").format(tests=pseudo_translate("an HIV test"))
    assert translated == expected
