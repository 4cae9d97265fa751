"""Answers stored per heading apply to a register's later files, and are suggestions elsewhere."""

import pytest

from patients.parsing.heading_mappings import collect_heading_mappings

HEADER = "Ref,Date,Age,Sex,BMI,Sugar"
ANSWERS = {"field:patient": "Ref", "column:Sugar": "fasting_glucose"}
ANSWERS |= {"unit:fasting_glucose": "mmol/L", "code:sex:1": "female", "code:sex:2": "male"}


@pytest.fixture
def heading_mappings(parse):
    text = f"{HEADER} // K-1,25/11/2026,50,1,30,5 // K-2,26/11/2026,60,2,30,6"
    parsed = parse("diabetes", text, ANSWERS)
    assert not parsed.questions
    return collect_heading_mappings(parsed.checked.parsed_table)


def test_saved_mapping_with_extra_column_applies_answers_and_date_order(parse, heading_mappings):
    parsed = parse(
        "diabetes",
        f"{HEADER},Note // K-3,01/12/2026,50,1,30,10,x",
        mappings=heading_mappings,
    )
    assert not parsed.questions
    names = ("patient", "date", "sex", "fasting_glucose")
    assert [parsed.get_column(name)[0] for name in names] == ["K-3", "2026-12-01", "female", 180.16]


def test_saved_mapping_in_other_register_only_suggests_codes(parse, heading_mappings):
    text = "MRN,Sex,Height,Waist // A1,1,170,90 // A2,2,160,80"
    questions = parse("diabetes", text, mappings=heading_mappings).questions
    assert questions == {"code:sex:1": "female", "code:sex:2": "male"}


def test_saved_mapping_with_new_candidate_column_returns_question(parse, heading_mappings):
    parsed = parse(
        "diabetes",
        f"{HEADER},FBS // K-3,13/12/2026,50,1,30,10,90",
        mappings=heading_mappings,
    )
    assert list(parsed.questions) == ["column:FBS"]
