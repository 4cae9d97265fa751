"""The merged questionnaire, and the rules by which one disease's answers inform another's."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assessments.scoring import find_red_flags
from diseases import get_disease, list_diseases, set_custom_fields
from diseases.custom_fields import CustomFieldSpec
from diseases.fields import Section, YesNo
from diseases.parsing import parse_answers
from diseases.screening.questionnaire import (
    build_questionnaire,
    get_question_signature,
    get_questionnaire,
)
from diseases.screening.questions import CHECKLIST_FIELDS, is_answer_stable
from tests.support.patients import build_answer_strategy


def split_answers(answers, questionnaire=None):
    questionnaire = questionnaire or get_questionnaire()
    parsed, errors = parse_answers(questionnaire.definition, [answers])
    assert not errors
    return {key: part.answers for key, part in questionnaire.split_answers(parsed).items()}


def test_built_in_fields_with_one_name_ask_one_question():
    fields = [field for disease in list_diseases() for field in disease.fields]
    assert len({(f.name, get_question_signature(f)) for f in fields}) == len(
        get_questionnaire().definition.fields
    )


def test_checklists_hold_only_yes_no_fields_whose_no_is_normal():
    fields = get_questionnaire().definition.fields
    assert all(isinstance(fields[n], YesNo) and fields[n].direction >= 0 for n in CHECKLIST_FIELDS)
    assert CHECKLIST_FIELDS.isdisjoint({"hiv", "pregnant"})


def test_split_without_answers_derives_nothing():
    assert split_answers({}) == {"tb": {}, "diabetes": {}, "heart": {}}


@pytest.mark.parametrize(
    ("answers", "key", "expected"),
    [
        ({"known_diabetes": True}, "tb", {"diabetes": True}),
        ({"diabetes": True}, "diabetes", {"known_diabetes": True}),
        ({"known_diabetes": False, "hba1c": 6.5}, "heart", {"diabetes": True}),
        ({"known_diabetes": False, "hba1c": 6.4}, "tb", {"diabetes": False}),
        ({"hba1c": 5}, "tb", {}),
        ({"hba1c": 9}, "diabetes", {"hba1c": 9}),
        ({"random_glucose": {"value": 11.1, "unit": "mmol/L"}}, "tb", {"diabetes": True}),
        ({"fasting_glucose": 120}, "heart", {"fasting_sugar_high": False}),
        ({"fasting_glucose": 126}, "heart", {"fasting_sugar_high": True, "diabetes": True}),
        ({"known_cad": True}, "diabetes", {"cardiovascular_disease": True}),
        ({"cardiovascular_disease": True}, "heart", {}),
        ({"dyspnoea": True}, "tb", {"breathlessness": True}),
        ({"dyspnoea": False}, "tb", {}),
        ({"chest_pain_type": "typical"}, "tb", {"chest_pain": True}),
        ({"chest_pain": False, "breathlessness": True}, "heart", {}),
        (
            {"chest_pain": False, "breathlessness": False},
            "heart",
            {"chest_pain_type": "asymptomatic", "dyspnoea": False},
        ),
    ],
)
def test_split_informs_other_disease(answers, key, expected):
    assert split_answers(answers)[key] == expected


@pytest.mark.parametrize(
    ("answers", "field"),
    [
        ({"diabetes": True, "known_diabetes": False}, "known_diabetes"),
        ({"fasting_glucose": 140, "fasting_sugar_high": False}, "fasting_sugar_high"),
        ({"known_cad": True, "cardiovascular_disease": False}, "known_cad"),
        ({"dyspnoea": True, "breathlessness": False}, "dyspnoea"),
        ({"chest_pain": False, "chest_pain_type": "typical"}, "chest_pain_type"),
        ({"chest_pain": True, "chest_pain_type": "asymptomatic"}, "chest_pain_type"),
        ({"sex": "male", "pregnant": True}, "pregnant"),
    ],
)
def test_contradictory_answers_give_one_error(answers, field):
    _, errors = parse_answers(get_questionnaire().definition, [answers])
    assert [(error.field, error.code) for error in errors] == [(field, "contradiction")]


@st.composite
def draw_answers(draw):
    fields = list(get_questionnaire().definition.fields)
    chosen = draw(st.lists(st.sampled_from(fields), max_size=30, unique_by=lambda f: f.name))
    return {field.name: draw(build_answer_strategy(field)) for field in chosen}


@settings(max_examples=60)
@given(draw_answers())
def test_split_of_valid_answers_is_valid_and_has_the_same_red_flags(answers):
    definition = get_questionnaire().definition
    parsed, errors = parse_answers(definition, [answers])
    if errors:
        return
    actions = set()
    for key, disease_answers in split_answers(answers).items():
        disease_parsed, disease_errors = parse_answers(get_disease(key), [disease_answers])
        assert not disease_errors
        actions |= {flag.action for flag in find_red_flags(get_disease(key), disease_parsed)}
    assert actions == {flag.action for flag in find_red_flags(definition, parsed)}


def test_custom_fields_are_shared_only_if_equal():
    miner = CustomFieldSpec(name="miner", label="Miner", kind="yes_no")
    score = CustomFieldSpec(name="score", label="Score", kind="number")
    set_custom_fields({"tb": [miner, score], "heart": [miner, replace(score, unit="points")]})
    answers = split_answers({"miner": True, "tb.score": 1, "heart.score": 2})
    assert answers["tb"] == {"miner": True, "score": 1}
    assert answers["heart"] == {"miner": True, "score": 2}


def test_new_disease_gets_a_section_and_shared_answers():
    heart = get_disease("heart")
    sections = (*heart.sections, Section("Signs", (YesNo("pallor", "Pallor"),)))
    anaemia = replace(heart, key="anaemia", name="Anaemia", sections=sections)
    questionnaire = build_questionnaire((*list_diseases(), anaemia))
    assert "Anaemia" in [section.title for section in questionnaire.definition.sections]
    answers = {"age": 40, "pallor": True}
    assert split_answers(answers, questionnaire)["anaemia"] == answers


@pytest.mark.parametrize(
    ("name", "answer", "elapsed_days", "age_then", "expected"),
    [
        ("hiv", True, 4000, None, True),
        ("hiv", False, 1, 40, False),
        ("known_diabetes", False, 1, 40, False),
        ("ever_smoked", False, 365, 40, True),
        ("ever_smoked", False, 366, 40, False),
        ("ever_smoked", False, None, 40, False),
        ("height", 170, 400, 40, True),
        ("height", 140, 30, 12, False),
        ("height", 170, 30, None, False),
        ("weight", 70, 0, 40, False),
        ("cough", True, 0, 40, False),
        ("pregnant", True, 0, 30, False),
    ],
)
def test_is_answer_stable(name, answer, elapsed_days, age_then, expected):
    assert is_answer_stable(name, answer, elapsed_days, age_then) is expected
