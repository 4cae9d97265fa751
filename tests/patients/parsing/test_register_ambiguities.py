"""A contradictory or ambiguous register gives a problem or a question, and is never guessed."""

import pytest

from patients.parsing.exceptions import UnreadableFileError


@pytest.mark.parametrize(
    ("disease_key", "text", "problems"),
    [
        ("tb", "age,Cough Yes,Cough No // 30,1,1 // 31,1,", [(2, "several_values")]),
        ("diabetes", "MRN,Test,Value // M1,HbA1c,6 // M1,HbA1c,7", [(2, "several_values")]),
        ("diabetes", "MRN,Test,Value // M1,HbA1c,6 // M1,FBS,90,5", [(2, "cell_count")]),
        ("diabetes", "age,Height // 50,5 ft 14 in", [(2, "unknown_unit")]),
        (
            "tb",
            "age,Xpert // 30,MTB not detected; Rif resistance detected",
            [(2, "invalid_choice")],
        ),
        (
            "diabetes",
            "age,FBS // 50,140 // 51,24.5 // 52,5.4 // 53,110 // 54,120",
            [(3, "ambiguous_unit"), (4, "wrong_unit")],
        ),
    ],
)
def test_read_contradictory_cells_reports_problem(parse, disease_key, text, problems):
    assert parse(disease_key, text).problems == problems


def test_read_outcome_with_ambiguous_letter_code_returns_question(parse):
    assert "code:outcome:f" in parse("tb", "age,outcome // 30,C // 31,F // 32,C // 33,D").questions


def test_read_coded_unit_column_returns_question_per_code(parse):
    text, answers = "Age,Age type,cough // 6,1,y // 6,2,y", {"column:Age type": "age_unit"}
    assert parse("tb", text).questions == answers
    codes = {"code:age_unit:1": "years", "code:age_unit:2": "months"}
    assert parse("tb", text, answers).questions.keys() == codes.keys()
    assert parse("tb", text, answers | codes).get_column("age") == [6, 0.5]


def test_read_unlisted_ancestry_returns_question(parse):
    parsed = parse("diabetes", "age,Ethnicity // 50,Yoruba // 51,White")
    assert (list(parsed.questions), parsed.problems) == (["code:ancestry:yoruba"], [])


def test_pivot_without_record_numbers_raises(parse):
    with pytest.raises(UnreadableFileError, match="one row per test"):
        parse("diabetes", "Age,Test,Value // 50,HbA1c,6 // 50,FBS,90")


def test_score_with_xpert_column_uses_result(parse):
    parsed = parse("tb", "age,Outcome,Xpert // 30,C,MTB detected low", to_score=True)
    assert parsed.get_column("sputum_test_positive") == ["yes"]


def test_notes_report_count_of_converted_cells(parse):
    assert "1 cell is converted" in parse("diabetes", "age,FBS // 50,5 mmol/L // 51,90").notes


@pytest.mark.parametrize(
    ("bad_rows", "is_asked"),
    [(["340,yes"] * 5, True), (["30,perhaps", "31,maybe"], True), (["340,no"], False)],
)
def test_skip_bad_rows_asks_only_if_outcome_proportion_shifts(parse, bad_rows, is_asked):
    text = " // ".join(["age,outcome", *["30,yes"] * 10, *["30,no"] * 30, *bad_rows])
    assert ("bad_rows" in parse("tb", text, skip=True).questions) == is_asked
    assert not parse("tb", text).questions
    assert not parse("tb", text, {"bad_rows": "skip"}, skip=True).questions


@pytest.mark.parametrize("template", ["{key} // {table}", "{table} // {key}"])
def test_read_codes_contradicted_by_caption_returns_question(parse, template):
    content = template.format(
        key="HIV: 0=positive 1=negative", table="age,sex,hiv // 30,f,0 // 9,m,1"
    )
    assert parse("tb", content).questions == {"code:hiv:0": None, "code:hiv:1": None}


def test_read_duplicate_heading_returns_question(parse):
    parsed = parse("tb", "age,Duration,fever,Duration // 30,3 weeks,y,2 days")
    assert "column:Duration [4]" in parsed.questions
