import json
import math

import pytest

from diseases import get_disease, list_disease_keys, list_diseases
from diseases.fields import Number
from diseases.parsing import parse_answers, parse_stored_answers


def list_errors(disease_key, **answers):
    return [(p.field, p.code) for p in parse_answers(get_disease(disease_key), [answers])[1]]


def parse_valid_answers(disease_key, **answers):
    parsed, errors = parse_answers(get_disease(disease_key), [answers])
    assert not errors
    return parsed


@pytest.mark.parametrize(
    ("key", "field", "answer", "code"),
    [
        ("tb", "age", -1, "out_of_range"),
        ("tb", "age", 121, "out_of_range"),
        ("tb", "age", "40", "invalid_type"),
        ("tb", "age", True, "invalid_type"),
        ("tb", "age", [40], "invalid_type"),
        ("tb", "age", math.nan, "not_finite"),
        ("tb", "age", math.inf, "not_finite"),
        ("tb", "age", 10**400, "not_finite"),
        ("tb", "cough", 1, "invalid_type"),
        ("tb", "cough", "no", "invalid_type"),
        ("tb", "sex", "m", "invalid_choice"),
        ("tb", "sex", {"value": "male"}, "invalid_choice"),
        ("tb", "couhg", True, "unknown_field"),
        ("tb", "couhg", None, "unknown_field"),
        ("diabetes", "bmi", 0, "out_of_range"),
        ("diabetes", "systolic_bp", 0, "out_of_range"),
        ("diabetes", "height", 1.7, "wrong_unit"),
        ("diabetes", "fasting_glucose", 7.8, "wrong_unit"),
        ("diabetes", "fasting_glucose", {"value": 95, "unit": "mmol/L"}, "wrong_unit"),
        ("diabetes", "fasting_glucose", {"value": 95, "unit": "g/L"}, "unknown_unit"),
        ("diabetes", "fasting_glucose", {"value": 95}, "invalid_type"),
        ("diabetes", "hba1c", 48, "wrong_unit"),
        ("diabetes", "hba1c", {"value": 6.5, "unit": "mmol/mol"}, "wrong_unit"),
        ("heart", "cholesterol", 5.2, "wrong_unit"),
        ("heart", "vessels", 1.5, "not_whole"),
        ("heart", "vessels", 4, "out_of_range"),
    ],
)
def test_parse_answers_invalid_value_is_reported_and_unknown(key, field, answer, code):
    parsed, errors = parse_answers(get_disease(key), [{field: answer}])
    assert [(p.field, p.code) for p in errors] == [(field, code)]
    assert parsed.serialize_rows() == [{}]


@pytest.mark.parametrize(
    ("answers", "field"),
    [
        ({"systolic_bp": 80, "diastolic_bp": 120}, "diastolic_bp"),
        ({"height": 60, "weight": 90}, "height"),
        ({"height": 170, "weight": 60, "bmi": 35}, "bmi"),
        ({"sex": "male", "pregnant": True}, "pregnant"),
        ({"sex": "male", "gestational_diabetes": True}, "gestational_diabetes"),
    ],
)
def test_parse_answers_contradiction_is_reported_on_its_field(answers, field):
    assert list_errors("diabetes", **answers) == [(field, "contradiction")]


def test_parse_stored_answers_accepts_a_contradiction():
    answers, errors = parse_stored_answers(get_disease("tb"), [{"cough": False, "cough_weeks": 3}])
    assert (errors, answers["symptom_days"][0]) == ([], 21)


def test_parse_answers_many_rows_report_each_error_row():
    rows = [{"age": 30}, {"age": 300, "sex": "x"}, {"cough": "y"}]
    locations = {(p.row, p.field) for p in parse_answers(get_disease("tb"), rows)[1]}
    assert locations == {(1, "age"), (1, "sex"), (2, "cough")}


def test_parse_answers_misspelt_field_suggests_a_name():
    [error] = parse_answers(get_disease("tb"), [{"Night_Sweat": True}])[1]
    assert "night_sweats" in error.detail


@pytest.mark.parametrize(
    ("key", "field", "value", "unit", "stated"),
    [
        ("diabetes", "fasting_glucose", 5, "mmol/L", 90.08),
        ("diabetes", "hba1c", 48, "mmol/mol", 6.543),
        ("diabetes", "waist", 40, "in", 101.6),
        ("heart", "cholesterol", 5, "mmol/L", 193.35),
        ("tb", "cough_weeks", 14, "days", 2),
        ("tb", "weight", 110, "[lb_av]", 49.895),
    ],
)
def test_parse_answers_other_unit_is_converted(key, field, value, unit, stated):
    parsed = parse_valid_answers(key, **{field: {"value": value, "unit": unit}})
    assert parsed[field][0] == pytest.approx(stated, abs=1e-3)


def test_bmi_from_height_and_weight_is_derived_but_not_serialized():
    parsed = parse_valid_answers("diabetes", height=200, weight=100)
    assert parsed["bmi"][0] == 25
    assert parsed.serialize_rows() == [{"height": 200, "weight": 100}]


def test_serialize_rows_keeps_entered_units():
    entered = {"sex": "male", "polyuria": False, "hba1c": {"value": 41, "unit": "mmol/mol"}}
    assert parse_valid_answers("diabetes", **entered, age=None).serialize_rows() == [entered]


def test_serialize_json_rows_mixed_units_and_unknowns_equal_the_input():
    rows = [
        {"sex": "male", "polyuria": False, "weight": 110},
        {"weight": {"value": 110, "unit": "lb"}, "hba1c": 6.5},
        {},
        {"polyuria": True, "weight": 110, "hba1c": {"value": 41, "unit": "mmol/mol"}},
    ]
    parsed, _ = parse_answers(get_disease("diabetes"), rows)
    assert list(map(json.loads, parsed.serialize_json_rows())) == rows


@pytest.mark.parametrize("disease", list_diseases(), ids=list_disease_keys())
def test_plausible_range_includes_both_bounds(disease):
    numbers = [field for field in disease.fields if isinstance(field, Number)]
    rows = [
        {field.name: {"value": end, "unit": unit.name}}
        for field in numbers
        for unit in field.units
        for end in (unit.low, unit.high)
    ]
    assert parse_answers(disease, rows)[1] == []
