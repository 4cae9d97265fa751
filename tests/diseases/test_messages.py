"""Disease texts and validation errors, in English and in the pseudo-locale."""

import copy
import json
import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from diagnosis_site.localization import translate_text
from diseases import get_disease, list_disease_keys
from diseases.fields import Choice, Number, lowercase_label
from diseases.formatting import (
    format_condition,
    format_interval,
    format_number,
    format_quantity,
    format_unit,
    join_phrases,
)
from diseases.messages import deserialize_message, serialize_message
from diseases.parsing import parse_answers
from diseases.validation import validate_answers
from tests.support.pseudo_locale import find_untranslated_words, use_pseudo_locale

TEXT_ATTRIBUTES = (
    *("label", "hint", "title", "phrase", "if_yes", "if_no", "noun", "repeat_noun", "summary"),
    *("finding", "source", "withholds", "reason", "detail", "text", "patient_text"),
    *("outcome", "population", "citation"),
)


@pytest.fixture(autouse=True)
def pseudo_locale():
    with use_pseudo_locale():
        yield


def list_texts(disease):
    scores = (disease.published_score, *disease.other_scores)
    for definition in (
        *(disease, *disease.sections, *disease.fields, *disease.guidelines, *scores),
        *(*disease.exclusions, *disease.contradictions, *disease.actions.values()),
        *(*disease.diagnostic_tests, *disease.evidence_terms),
        *(option for field in disease.fields for option in getattr(field, "options", ())),
    ):
        yield from (getattr(definition, name, "") for name in TEXT_ATTRIBUTES)
    yield from (disease.name, *disease.assumed_no.values(), *disease.outcome_types.values())
    yield from (*disease.outcome_tests, *(name for s in scores for name in (s.name, *s.names)))
    for field in disease.fields:
        yield from (hint for _, hint in field.conditional_hints)
        yield from (format_unit(unit.name) for unit in getattr(field, "units", ()))
        operators = ("==", "<", "<=", ">", ">=") if isinstance(field, Number) else ("==",)
        yield from (format_condition(field, op, value) for op in operators for value in (0, 1))


def list_invalid_answers(field):
    yield from ("?", [])
    if isinstance(field, Number):
        yield from (math.inf, {"value": 1}, {"value": 1, "unit": "?"})
        for unit in field.units:
            for value in (unit.low - 1.5, unit.low + 0.5, unit.high + 1):
                yield {"value": value, "unit": unit.name}


@pytest.mark.parametrize("disease_key", list_disease_keys())
def test_disease_definition_has_no_unmarked_text(disease_key):
    texts = (translate_text(text) for text in list_texts(get_disease(disease_key)))
    assert {text for text in texts if find_untranslated_words(text.replace("{tests}", ""))} == set()


def test_validation_errors_have_no_unmarked_text():
    codes = set()
    for disease in map(get_disease, list_disease_keys()):
        rows = [{f.name: answer} for f in disease.fields for answer in list_invalid_answers(f)]
        _, errors = parse_answers(disease, [*rows, {"agee": 1}, {"sex": "male", "pregnant": True}])
        errors += validate_answers(disease, np.full((1, len(disease.fields)), 9.0))[1]
        # A program's own vocabulary: choice words, unit names, field names and the disease key.
        keys = [word for f in disease.fields if isinstance(f, Choice) for word in f.words]
        keys += [unit.name for f in disease.fields if isinstance(f, Number) for unit in f.units]
        for error in errors:
            codes.add(error.code)
            has_keys = error.code in ("invalid_choice", "unknown_unit", "unknown_field")
            allowed = find_untranslated_words(" ".join([*keys, "age", disease.key]))
            translated = translate_text(error.detail)
            assert "⟦" in translated
            assert set(find_untranslated_words(translated)) <= set(allowed if has_keys else ())
    assert codes == {
        *("invalid_choice", "invalid_type", "not_finite", "not_whole", "out_of_range"),
        *("unknown_field", "unknown_unit", "wrong_unit", "contradiction"),
    }


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (1, "years", "1 year"),
        (1.004, "weeks", "1 week"),
        (1.5, "days", "1.5 days"),
        (0, "days", "0 days"),
    ],
)
def test_format_quantity_with_word_unit_agrees_in_number(value, unit, expected):
    assert format_quantity(value, unit) == expected


def test_format_number_in_french_uses_its_separators():
    assert translate_text(format_number(1234.5, ",.1f")) == "1\N{NO-BREAK SPACE}234,5"


@pytest.mark.parametrize(
    ("conjunction", "last", "expected"),
    [
        ("and", "fiebre", "tos y fiebre"),
        ("and", "hipertensión", "tos e hipertensión"),
        ("and", "hierro", "tos y hierro"),
        ("or", "otra", "tos u otra"),
    ],
)
def test_join_phrases_in_spanish_adapts_the_conjunction(conjunction, last, expected):
    catalog = SimpleNamespace(
        language="es", gettext=lambda text: text.replace(" and ", " y ").replace(" or ", " o ")
    )
    assert join_phrases(["tos", last], conjunction).render(catalog) == expected


def test_message_survives_copy_and_serialization_and_pickles_as_english():
    label = lowercase_label(get_disease("tb").fields["cough"].label)
    message = join_phrases([label, format_quantity(1.5, "days"), format_interval(0.1, 0.2), "{x}"])
    restored = deserialize_message(json.loads(json.dumps(serialize_message(message))))

    assert restored == message == "cough, 1.5 days, 10% to 20% and {x}"
    assert translate_text(restored) == translate_text(copy.deepcopy(message)) != message
    assert type(pickle.loads(pickle.dumps(message))) is str
