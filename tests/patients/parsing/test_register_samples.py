"""Sample registers, which were written independently of the reader and of its other tests."""

import pytest

from tests.support.parsing import parse_file

Y, N = "yes", "no"
# By file: whether it needs answers, and the expected columns after the suggested ones.
SAMPLES = {
    "tb-tick-no-yes.xlsx": (False, {"hiv": [N, N, Y, N], "outcome": [Y, N, Y, N]}),
    "tb-age-unit.csv": (False, {"age": [45, 1.5, 0.05, 1]}),
    "dm-unit-beside-value.csv": (False, {"fasting_glucose": [162, 88, 441.39, 93]}),
    "dm-pounds-unlabelled.csv": (True, {"weight": [56.25, 49.9, 62.6, 53.52, 68.04]}),
    "dm-spss-99-888.csv": (True, {"bmi": [33.4, None, 31.7, None, None, 21.9, None, 27.2]}),
    "dm-redcap-repeating.csv": (False, {"age": [58, 41, 66], "bmi": [33.4, 23.1, 31.7]}),
    "dm-subtotal-mid.csv": (False, {"age": [58, 41, 66, 35]}),
    "tb-merged-down.xlsx": (False, {"site": ["North HC"] * 3 + ["Hill HC"] * 2}),
    "dm-dob-and-some-ages.csv": (False, {"age": [56, 41, 68]}),
    "tb-treatment-outcome.csv": (True, {"outcome": [Y, N, Y, N, Y, Y]}),
    "tb-kobo-id.csv": (False, {"patient": [None] * 3}),
    "dm-swapped-dates.xlsx": (True, {"date": [f"2025-03-{day:02}" for day in (4, 17, 11, 25)]}),
    "tb-xpert-words.csv": (True, {"outcome": [Y, N, Y, N, Y, None, N, None, None]}),
    "tb-xpert-codes.csv": (False, {"outcome": [Y, N, Y, N, Y, None, N, Y, N]}),
    "tb-age-months.csv": (False, {"age": [45, 0.5, 27, 1.5, 0.67, 2.25, 38]}),
    "dm-feet-inches.csv": (False, {"height": [170.18, 162.56, 157.48, 182.88]}),
    "dm-grams-per-litre.csv": (False, {"fasting_glucose": [162, 102, 271, 105]}),
    "dm-percent.xlsx": (False, {"hba1c": [7.9, 5.2, 8.4, 5.4]}),
    "dm-arabic-digits.csv": (False, {"bmi": [33.4, 23.1, 31.7]}),
    "dm-stata-missing.csv": (False, {"fasting_glucose": [162, None, None, 93]}),
    "tb-kobo-groups.csv": (False, {"fever": [Y, N, Y], "outcome": [Y, N, Y]}),
    "tb-symptom-list.csv": (True, {"cough": [Y, Y, N, N], "haemoptysis": [Y, N, N, N]}),
    "dm-long-lab-value.csv": (False, {"fasting_glucose": [162, 88], "hba1c": [7.9, 5.2]}),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_read_sample_register_gives_expected_columns(reference_dir, name):
    is_asked, expected = SAMPLES[name]
    path = reference_dir / "uploads/registers" / name
    disease_key = "tb" if name.startswith("tb") else "diabetes"
    parsed = parse_file(disease_key, path)
    assert bool(parsed.questions) == is_asked
    if is_asked:
        parsed = parse_file(disease_key, path, parsed.questions)
    assert (parsed.questions, parsed.problems) == ({}, [])
    assert {column: parsed.get_column(column) for column in expected} == expected


@pytest.mark.slow
def test_commit_monthly_files_reuses_mappings_and_date_order(
    transactional_db, file_commands, reference_dir
):
    directory = reference_dir / "uploads/registers"
    skipped = file_commands.commit("tb", directory / "tb-november.csv", None, "--skip-bad-rows")
    assert skipped.ok, skipped.stderr
    assert file_commands.commit("tb", directory / "tb-december.csv").ok
    assert (
        "0 new records" in file_commands.check("tb", directory / "tb-december-remarks.csv").stderr
    )
    week = file_commands.check("tb", directory / "tb-december-week.csv")
    assert (week.questions, week.get_column("date")[0]) == ([], "2026-12-01")
