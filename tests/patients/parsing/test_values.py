"""Parsing of units, codes, dates and record numbers, and the questions for ambiguous ones."""

import pytest

from tests.support.files import run_command


def build_csv(heading, *cells):
    rows = (f'{30 + n},female,"{cell}"\n' for n, cell in enumerate(cells))
    return f'age,sex,"{heading}"\n' + "".join(rows)


UNAMBIGUOUS_CASES = [
    ("diabetes", "Fasting glucose (mmol/L)", ["5", "10"], "fasting_glucose", ["90.08", "180.16"]),
    ("diabetes", "FBS", ["5 mmol/L", "99mg/dl"], "fasting_glucose", ["90.08", "99"]),
    ("diabetes", "FBS", ["1,100", "99.5"], "fasting_glucose", ["1100", "99.5"]),
    ("diabetes", "FBS", ["1 100", "99"], "fasting_glucose", ["1100", "99"]),
    ("diabetes", "HbA1c", ["6.5%", "5.1 %"], "hba1c", ["6.5", "5.1"]),
    ("diabetes", "BMI", ["0", "", "-9", "27.125", "30"], "bmi", ["", "", "", "27.125", "30"]),
    ("diabetes", "BP", ["120/80", "135 / 90 mmHg"], "diastolic_bp", ["80", "90"]),
    ("diabetes", "BPXDI1", ["5.397605346934028e-79", "70.0"], "diastolic_bp", ["", "70"]),
    ("diabetes", "Height (in)", ["65"], "height", ["165.1"]),
    ("tb", "Duration of symptoms", ["3 wks", "10 days"], "symptom_days", ["21", "10"]),
    ("tb", "Cough", ["+", "-"], "cough", ["yes", "no"]),
    ("tb", "Cough (1=No, 2=Yes)", ["1", "2"], "cough", ["no", "yes"]),
    ("tb", "HIV status", ["Reactive", "non-reactive", "not done"], "hiv", ["yes", "no", ""]),
    ("tb", "Fever severity", ["None", "high"], "fever_grade", ["none", "high"]),
    ("tb", "Smoking", ["never", "former", "No Info"], "ever_smoked", ["no", "yes", ""]),
    ("tb", "MRN", ["00123", "123", "NA7"], "patient", ["00123", "123", "NA7"]),
    ("tb", "Clinic", ["می\u200cبد"], "site", ["می\u200cبد"]),
    ("tb", "Date (dd/mm/yyyy)", ["01/02/2024"], "date", ["2024-02-01"]),
]


@pytest.mark.parametrize(("disease", "heading", "cells", "field", "values"), UNAMBIGUOUS_CASES)
def test_import_unambiguous_column_gives_expected_values(
    file_commands, disease, heading, cells, field, values
):
    output = file_commands.check(disease, build_csv(heading, *cells))
    assert output.ok, output.stderr
    assert output.get_column(field) == values


AMBIGUOUS_CASES = [
    ("diabetes", "fasting_glucose", ["7.8"], {"unit:fasting_glucose": "mmol/L"}, ["140.5248"]),
    ("diabetes", "FBS (mg/dL)", ["7.8"], {"unit:fasting_glucose": "mmol/L"}, ["140.5248"]),
    ("diabetes", "FBS", ["1,100"], {"decimal_mark": "point"}, ["1100"]),
    ("diabetes", "FBS", ["<40", ">500"], {"limits:fasting_glucose": "at_limit"}, ["40", "500"]),
    ("diabetes", "FBS", ["<5", "90"], {"limits:fasting_glucose": "unknown"}, ["", "90"]),
    ("diabetes", "FBS", ["999", "90"], {"code:fasting_glucose:999": "unknown"}, ["", "90"]),
    ("diabetes", "Glucose", ["90"], {"column:Glucose": "fasting_glucose"}, ["90"]),
    ("diabetes", "height", ["65", "70"], {"unit:height": "in"}, ["165.1", "177.8"]),
    ("diabetes", "waist", ["50"], {"unit:waist": "in"}, ["127"]),
    ("diabetes", "weight", ["200"] * 3, {"unit:weight": "lb"}, ["90.718474"] * 3),
    ("tb", "Cough duration", ["14"], {"unit:cough_weeks": "days"}, ["2"]),
    ("tb", "cough", ["1", "2"], {"code:cough:1": "yes", "code:cough:2": "no"}, ["yes", "no"]),
    ("tb", "date", ["01/02/2024"], {"date_order:date": "month_first"}, ["2024-01-02"]),
    ("tb", "Sputum", ["Positive"], {"column:Sputum": "sputum_test_positive"}, ["yes"]),
    ("tb", "Patient", ["Ada Example"], {"column:Patient": "patient"}, ["Ada Example"]),
]


@pytest.mark.parametrize(("disease", "heading", "cells", "answers", "values"), AMBIGUOUS_CASES)
def test_import_ambiguous_column_asks_then_applies_answer(
    file_commands, disease, heading, cells, answers, values
):
    text = build_csv(heading, *cells)
    unanswered = file_commands.check(disease, text)
    assert (unanswered.ok, unanswered.questions) == (False, list(answers))
    assert len(unanswered.rows) < len(cells)
    output = file_commands.check(disease, text, answers)
    assert output.ok, output.stderr
    [field] = {name for row in output.rows for name in row} - {"age", "sex"}
    assert output.get_column(field) == values


INVALID_CASES = [
    ("diabetes", "BMI", "310", "310 kg/m² is not plausible"),
    ("diabetes", "BMI", "#DIV/0!", "This is not a number"),
    ("diabetes", "BMI", "2024-05-27", "A spreadsheet has turned this number into a date"),
    ("diabetes", "FBS", "1.1 mEq/L", "Give a number in mg/dL or mmol/L"),
    ("tb", "cough", "perhaps", "This is not one of: no, yes"),
    ("tb", "date", "31/02/2024", "This is not a whole date"),
    ("tb", "date", "2999-01-01", "This is not a whole date"),
    ("tb", "date", "23400", "As a spreadsheet counts days this is 1964-01-24"),
    ("tb", "MRN", "1.23457E+11", "A spreadsheet has rounded this record number"),
]


@pytest.mark.parametrize(("disease", "heading", "cell", "remedy"), INVALID_CASES)
def test_import_invalid_cell_reports_remedy(file_commands, disease, heading, cell, remedy):
    output = file_commands.check(disease, build_csv(heading, "", cell))
    assert (output.ok, output.get_column("age")) == (False, ["30"])
    assert f"Row 3: {heading} “{cell}”: {remedy}" in output.stderr


def test_unit_conversion_of_normalized_output_is_idempotent(file_commands):
    first_output = file_commands.check(
        "diabetes", build_csv("Fasting glucose (mmol/L)", "7.8", "1.5")
    )
    assert first_output.get_column("fasting_glucose") == ["140.5248", "27.024"]
    assert file_commands.check("diabetes", first_output.stdout).stdout == first_output.stdout


@pytest.mark.slow
def test_zero_bmi_is_unknown_in_file_and_invalid_in_api(file_commands, create_api_client):
    assert (
        "0 is read as unknown in 2 rows"
        in file_commands.check("diabetes", build_csv("bmi", 0, 0)).stderr
    )
    body = {"disease": "diabetes", "answers": {"age": 50, "sex": "male", "bmi": 0}}
    assert (
        create_api_client("doctor").post("/api/v1/assessments", body).json()["errors"][0]["field"]
        == "bmi"
    )


def test_numeric_sex_codes_outside_heart_files_return_questions(file_commands):
    text = "age,sex\n50,1\n60,0\n"
    assert file_commands.check("heart", text).get_column("sex") == ["male", "female"]
    assert file_commands.check("tb", text).questions == ["code:sex:0", "code:sex:1"]


@pytest.mark.parametrize(
    ("heading", "field"), [("sex_female", "sex"), ("Non-smoker", "ever_smoked")]
)
def test_negated_heading_with_numeric_codes_returns_question_per_code(
    file_commands, heading, field
):
    output = file_commands.check(
        "heart", f"age,{heading}\n50,1\n60,0\n", {f"column:{heading}": field}
    )
    assert output.questions == [f"code:{field}:0", f"code:{field}:1"]


def test_age_is_computed_from_birth_date_and_age_groups_return_questions(file_commands):
    text = "DOB,date,sex\n1970-06-02,2024-06-01,f\n1970-06-01,2024-06-01,m\n"
    assert file_commands.check("tb", text).get_column("age") == ["53", "54"]
    survey = "Age,BMI,HighBP\n" + "".join(f"{group}.0,28.0,1.0\n" for group in range(1, 14))
    assert file_commands.check("diabetes", survey).questions == ["column:Age"]


def test_matching_ambiguous_headings_asks_for_field(file_commands):
    text = (
        "Pregnancies,Glucose,BloodPressure,SkinThickness,BMI,DiabetesPedigreeFunction,Age,Outcome\n"
        "2,141,0,30,31.2,0.51,44,1\n0,92,66,22,24.1,0.2,27,0\n"
    )
    answers = {"column:Glucose": "ogtt_glucose", "column:BloodPressure": "diastolic_bp"}
    assert file_commands.check("diabetes", text).questions == list(answers)
    output = file_commands.check("diabetes", text, answers)
    assert output.rows[0] == {"age": "44", "bmi": "31.2", "ogtt_glucose": "141", "outcome": "yes"}
    assert "not kept: Pregnancies, SkinThickness, DiabetesPedigreeFunction." in output.stderr


def test_import_nhanes_variables_matches_headings_and_asks_codes(file_commands):
    text = "SEQN,RIAGENDR,RIDAGEYR,BMXHT,BPQ020\n9001.0,1.0,61.0,170,2.0\n9005.0,2.0,41.0,160,1.0\n"
    answers = {"code:sex:1": "male", "code:sex:2": "female"}
    answers |= {"code:hypertension:1": "yes", "code:hypertension:2": "no"}
    assert file_commands.check("diabetes", text).questions == list(answers)
    assert file_commands.check("diabetes", text, answers).rows[0] == (
        {"patient": "9001", "age": "61", "sex": "male", "height": "170", "hypertension": "no"}
    )


def test_repeated_record_number_without_date_is_conflict(file_commands):
    dated_csv = "patient,date,age,cough\n7,2024-01-15,30,yes\n7,2024-02-15,30,no\n"
    assert file_commands.check("tb", dated_csv).get_column("cough") == ["yes", "no"]
    output = file_commands.check("tb", "patient,age,cough\n7,30,yes\n8,40,no\n7,30,no\n")
    assert (output.ok, output.get_column("patient")) == (False, ["8"])
    assert "Row 2: patient “7”: This conflicts with row 4" in output.stderr


def test_import_leaking_column_warns(file_commands):
    rows = (f"{20 + n},{n % 3 > 0},{n % 2},{n % 2}\n" for n in range(40))
    output = file_commands.check("tb", "age,cough,fever,outcome\n" + "".join(rows))
    assert "“fever” gives the outcome away" in output.stderr
    assert "“cough” gives" not in output.stderr


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"colum:age": "age"}, "No question about this file has the id colum:age"),
        ({"column:age": "years"}, "must be one of"),
        ({"column:age": 3}, "A mapping looks like"),
    ],
)
def test_import_invalid_mapping_is_rejected(file_commands, answers, cause):
    assert cause in file_commands.check("tb", "age,cough\n30,yes\n", answers).stderr


def test_import_missing_file_reports_path(db):
    assert "nowhere.csv does not exist" in run_command("import", "tb", "nowhere.csv").stderr
