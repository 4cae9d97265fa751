"""Third-party copies of public datasets, compared row by row with the original UCI files."""

from collections import Counter

import pytest

from patients.cohorts.public import read_cohort
from patients.parsing.normalized import format_answer_columns

pytestmark = pytest.mark.slow

COLUMNS = {
    "age": None,
    "sex": {0: "female", 1: "male"},
    "chest_pain_type": {1: "typical", 2: "atypical", 3: "non_anginal", 4: "asymptomatic"},
    "systolic_bp": None,
    "cholesterol": None,
    "fasting_sugar_high": {0: "no", 1: "yes"},
    "resting_ecg": {0: "normal", 1: "st_t_abnormal", 2: "lv_hypertrophy"},
    "max_heart_rate": None,
    "exercise_angina": {0: "no", 1: "yes"},
    "st_depression": None,
    "st_slope": {1: "up", 2: "flat", 3: "down"},
    "vessels": None,
    "thallium": {3: "normal", 6: "fixed", 7: "reversible"},
    "outcome": {0: "no", 1: "yes", 2: "yes", 3: "yes", 4: "yes"},
}
HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
RECODED = {
    f"code:{field}:{code}": meaning
    for field, meanings in {
        "chest_pain_type": ("asymptomatic", "atypical", "non_anginal", "typical"),
        "resting_ecg": ("lv_hypertrophy", "normal", "st_t_abnormal"),
        "st_slope": ("down", "flat", "up"),
        "thallium": ("unknown", "fixed", "normal", "reversible"),
    }.items()
    for code, meaning in enumerate(meanings)
} | {"code:vessels:4": "unknown"}


@pytest.fixture
def uploads_directory(reference_dir):
    return reference_dir / "uploads"


@pytest.fixture
def load_uci_rows(reference_dir):
    """Return a function that loads UCI rows by hospital, independently of the parser."""

    def decode_line(line):
        for (name, words), cell in zip(COLUMNS.items(), line.split(","), strict=True):
            if cell != "?" and (float(cell) or name not in ("systolic_bp", "cholesterol")):
                yield name, words[int(float(cell))] if words else f"{float(cell):g}"

    def load_rows(*hospitals):
        paths = (reference_dir / f"data/heart/processed.{name}.data" for name in hospitals)
        return [dict(decode_line(line)) for path in paths for line in path.read_text().split()]

    return load_rows


def count_rows(rows, excluded=()):
    return Counter(
        tuple(row.get(column) for column in COLUMNS if column not in excluded) for row in rows
    )


def test_import_quoted_words_equals_uci_rows(file_commands, uploads_directory, load_uci_rows):
    output = file_commands.check("heart", uploads_directory / "heart-quoted-words.csv")
    assert output.ok
    assert output.rows == load_uci_rows("cleveland")
    assert "303 rows: 303 with an outcome, 139 with disease" in output.stderr


def test_import_four_sites_equals_uci_rows(file_commands, uploads_directory, load_uci_rows):
    output = file_commands.check("heart", uploads_directory / "heart-four-sites-words.csv")
    assert output.ok
    assert count_rows(output.rows) == count_rows(load_uci_rows(*HOSPITALS))
    assert set(output.get_column("site")) == {
        "Cleveland",
        "Hungary",
        "Switzerland",
        "VA Long Beach",
    }
    assert "920 with an outcome, 509 with disease" in output.stderr
    assert "“chol”, 0 is read as unknown in 172 rows" in output.stderr
    assert "“trestbps”, 0 is read as unknown in 1 row." in output.stderr


def test_import_decimals_converted_to_dates_are_invalid(
    file_commands, uploads_directory, load_uci_rows
):
    output = file_commands.check("heart", uploads_directory / "heart-excel-mangled.csv")
    assert not output.ok
    assert (
        "Row 2: oldpeak “02.мар”: A spreadsheet has turned this number into a date" in output.stderr
    )
    assert (len(output.rows), output.stderr.count("into a date")) == (735, 1)
    assert "184 more rows" in output.stderr
    assert not count_rows(output.rows) - count_rows(load_uci_rows(*HOSPITALS))


@pytest.mark.parametrize(
    ("path", "hospital"),
    [
        ("uploads/heart-minus-nine.data", "va"),
        *((f"data/heart/processed.{name}.data", name) for name in HOSPITALS),
    ],
)
def test_import_without_header_offers_uci_layout(
    file_commands, reference_dir, load_uci_rows, path, hospital
):
    unanswered = file_commands.check("heart", reference_dir / path)
    assert (unanswered.questions, unanswered.rows) == (["layout"], [])
    output = file_commands.check("heart", reference_dir / path, {"layout": "uci"})
    assert output.ok
    assert output.rows == load_uci_rows(hospital)


def test_import_recoded_inverted_file_asks_codes_and_direction(
    file_commands, uploads_directory, load_uci_rows
):
    path = uploads_directory / "heart-recoded-inverted.csv"
    assert set(file_commands.check("heart", path).questions) == {*RECODED, "outcome_direction"}
    blocked = file_commands.check("heart", path, RECODED)
    assert (blocked.questions, blocked.rows) == (["outcome_direction"], [])
    assert "runs against the known risk factors" in blocked.stderr
    output = file_commands.check("heart", path, RECODED | {"outcome_direction": "reversed"})
    assert output.ok
    assert len(output.rows) == 303
    assert count_rows(output.rows).keys() <= count_rows(load_uci_rows("cleveland")).keys()
    explicit_codes = RECODED | {"code:outcome:0": "yes", "code:outcome:1": "no"}
    assert file_commands.check("heart", path, explicit_codes).rows == output.rows


def test_reversing_correct_outcome_reopens_question(file_commands, uploads_directory):
    output = file_commands.check(
        "heart", uploads_directory / "heart-quoted-words.csv", {"outcome_direction": "reversed"}
    )
    assert output.questions == ["outcome_direction"]


def test_import_duplicate_rows_reuses_mapping_and_reports_count(
    transactional_db, file_commands, uploads_directory, load_uci_rows
):
    answers = RECODED | {"outcome_direction": "reversed"}
    assert file_commands.commit(
        "heart", uploads_directory / "heart-recoded-inverted.csv", answers
    ).ok
    path, overlap_answers = (
        uploads_directory / "heart-repeated-rows.csv",
        {"overlap": "different_people"},
    )
    output = file_commands.check("heart", path, overlap_answers)
    assert output.ok
    assert "Repeated rows: 723, which leaves 302 distinct" in output.stderr
    assert len(output.rows) == 1025
    assert count_rows(output.rows).keys() <= count_rows(load_uci_rows("cleveland")).keys()
    assert (
        len(file_commands.check("heart", path, overlap_answers | {"repeats": "keep_one"}).rows)
        == 302
    )


def test_import_letter_codes_equals_uci_rows(file_commands, uploads_directory, load_uci_rows):
    output = file_commands.check("heart", uploads_directory / "heart-letter-codes.csv")
    assert output.ok
    assert (len(output.rows), output.get_column("cholesterol").count("")) == (918, 172)
    # Its makers filled in blanks, so only the complete rows have an exact original.
    absent_columns = ("vessels", "thallium")
    complete = [
        row
        for row in load_uci_rows(*HOSPITALS)
        if COLUMNS.keys() - row.keys() <= set(absent_columns)
    ]
    assert (
        count_rows(complete, absent_columns).keys()
        <= count_rows(output.rows, absent_columns).keys()
    )


def test_import_symptom_only_file_gives_expected_rows(file_commands, uploads_directory):
    output = file_commands.check("diabetes", uploads_directory / "diabetes-symptoms.csv")
    assert output.ok
    assert (len(output.rows), output.get_column("outcome").count("yes")) == (520, 320)
    assert "leaves 251 distinct" in output.stderr
    assert "not kept: Genital thrush, Itching, Irritability, partial paresis" in output.stderr
    assert output.rows[0] == (
        {"age": "40", "sex": "male", "polyuria": "no", "polydipsia": "yes", "weight_loss": "no"}
        | {"weakness": "yes", "polyphagia": "no", "blurred_vision": "no", "slow_healing": "yes"}
        | {"outcome": "yes"}
    )


def test_direction_check_on_tb_cohort_asks_only_if_inverted(file_commands, reference_dir):
    cohort = read_cohort("tb", reference_dir / "data")

    def write_csv(outcome):
        rows = zip(*format_answer_columns(cohort.answers), outcome, strict=True)
        header = (*cohort.disease.fields.names, "outcome")
        return "\n".join(",".join(map(str, row)) for row in (header, *rows))

    assert file_commands.check("tb", write_csv(cohort.outcome)).ok
    assert file_commands.check("tb", write_csv(1 - cohort.outcome)).questions == [
        "outcome_direction"
    ]


@pytest.mark.parametrize(
    ("disease", "name", "expected_disease"),
    [
        ("tb", "heart-quoted-words.csv", "heart"),
        ("diabetes", "heart-letter-codes.csv", "heart"),
        ("heart", "diabetes-symptoms.csv", "diabetes"),
        ("tb", "diabetes-symptoms.csv", "diabetes"),
    ],
)
def test_import_other_disease_file_names_expected_disease(
    file_commands, uploads_directory, disease, name, expected_disease
):
    assert (
        f"Choose {expected_disease} as the disease"
        in file_commands.check(disease, uploads_directory / name).stderr
    )
