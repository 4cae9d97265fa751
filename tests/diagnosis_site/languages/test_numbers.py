import pytest
from django import forms
from hypothesis import given
from hypothesis import strategies as st

from assessments.forms import IntakeForm
from diagnosis_site.languages.numbers import NumberField, format_input_number, parse_number
from diseases import get_disease
from models_registry.forms import PercentageField


def read_answer(name, text, unit=""):
    """Return the value that the TB form reads for field `name`, or its error code."""
    form_input = IntakeForm(get_disease("tb"), {name: text, f"{name}_unit": unit}).get_input()
    return form_input.errors[0].code if form_input.errors else form_input.answers[name]["value"]


@pytest.mark.parametrize(
    ("name", "text", "unit", "expected"),
    [
        ("weight", "61,5", "kg", 61.5),
        ("weight", "61.5", "kg", 61.5),
        ("weight", "६१,५", "kg", 61.5),
        ("weight", "61,250", "kg", 61.25),
        ("height", "1,750", "m", 1.75),
        ("crp", ",5", "", 0.5),
        ("crp", "0,125", "", 0.125),
        ("cd4", "1.250", "", "ambiguous_number"),
        ("cd4", "1,250", "", "ambiguous_number"),
        ("cd4", "1250", "", 1250),
        ("cd4", "१.२३४", "", "ambiguous_number"),
        ("weight", "6,1,5", "kg", "invalid_type"),
        ("weight", "6 1", "kg", "invalid_type"),
        ("weight", "nan", "kg", "invalid_type"),
    ],
)
def test_intake_number_is_read_by_plausible_range(name, text, unit, expected):
    assert read_answer(name, text, unit) == expected


@pytest.mark.parametrize("text", ["1,250", "1.250", "-12,125"])
def test_number_field_with_two_plausible_readings_names_both(text):
    with pytest.raises(forms.ValidationError) as raised:
        NumberField().clean(text)
    error = raised.value
    assert error.code == "ambiguous_number"
    suggestions = [NumberField().clean(str(error.params[key])) for key in ("decimal", "whole")]
    assert suggestions == [float(text.replace(",", ".")), int(text[:-4] + text[-3:])]


@pytest.mark.parametrize("text", ["1,250", "1.250"])
def test_number_field_with_only_thousands_plausible_reads_thousands(text):
    assert NumberField(min_value=100).clean(text) == 1250


def test_percentage_field_accepts_decimal_comma_in_text_input():
    field = PercentageField()
    assert field.clean("1,250") == 0.0125
    assert (field.widget.input_type, field.widget.attrs["inputmode"]) == ("text", "decimal")


@given(st.floats(-1e6, 1e6) | st.integers(-(10**6), 10**6).map(lambda number: number / 1000))
def test_formatted_input_is_read_back_whatever_is_plausible(value):
    assert parse_number(format_input_number(value), lambda _: True) == value
