"""The three-way merge of overlapping files with users' entries."""

import pytest

from patients.models import Patient, Visit
from patients.services.patients import edit_patient
from tests.patients.imports.support import get_counts, get_records, list_question_ids, list_records

pytestmark = pytest.mark.slow

HEADER = "patient,date,age,sex,cough,fever,outcome\n"
MARCH = HEADER + "A1,2024-03-01,30,F,yes,no,\nA2,2024-03-02,40,M,no,no,no\n"
A1 = {"age": 30, "sex": "female", "cough": True, "fever": False}
APRIL_ROW = "A3,2024-04-01,50,F,yes,yes,yes\n"


def summarize_changes(changes):
    names = ("kind", "patient", "field", "stored_value", "file_value", "reason")
    return [tuple(change[name] for name in names) for change in changes]


def test_merge_row_unchanged_since_last_import_keeps_user_entries(importer, clinician):
    importer.import_file(MARCH)
    clinician.correct_visit("A1", age=31, fever=None)
    clinician.record_outcome("A2", True)
    expected = get_records()
    assert get_counts(importer.import_file(MARCH + APRIL_ROW)) == [1, 0, 2]
    assert get_records().items() >= expected.items()


def test_merge_applies_only_changed_cells(importer, clinician):
    importer.import_file(MARCH)
    clinician.correct_visit("A1", age=31)
    file_import = importer.upload(MARCH.replace("yes,no,\n", "yes,yes,yes\n"))
    assert summarize_changes(importer.list_changes(file_import)) == [
        ("revision", "A1", "fever", "no", "yes", ""),
        ("late_result", "A1", "outcome", "unknown", "yes", ""),
    ]
    importer.commit(file_import)
    assert get_records()["A1"] == A1 | {"age": 31, "fever": True, "outcome": True}


@pytest.mark.parametrize(("option", "expected_age"), [("keep_stored", 31), ("use_file", 32)])
def test_merge_conflicting_changes_requires_one_resolution(
    importer, clinician, option, expected_age
):
    importer.import_file(MARCH)
    clinician.correct_visit("A1", age=31)
    text = MARCH.replace(",30,", ",32,")
    file_import = importer.upload(text)
    [question] = file_import["questions"]
    assert (question["id"], question["suggestion"]) == ("conflicts", "keep_stored")
    assert question["samples"][0].startswith("A1")
    assert summarize_changes(importer.list_changes(file_import)) == [
        ("conflict", "A1", "age", "31", "32", "user_entry")
    ]
    assert importer.client.post(importer.get_url(file_import, "/commit"), {}).status_code == 409
    importer.commit(importer.answer(file_import, {"conflicts": option}))
    assert get_counts(importer.import_file(text)) == [0, 0, 2]
    assert get_records()["A1"]["age"] == expected_age


def test_merge_result_conflicting_with_user_outcome_requires_resolution(importer, clinician):
    importer.import_file(MARCH)
    clinician.record_outcome("A1", False)
    file_import = importer.upload(MARCH.replace("yes,no,\n", "yes,no,yes\n"))
    assert summarize_changes(importer.list_changes(file_import)) == [
        ("conflict", "A1", "outcome", "no", "yes", "user_entry")
    ]


@pytest.mark.parametrize("is_reupload", [True, False])
@pytest.mark.parametrize("edit", [("yes,no,\n", "yes,yes,\n"), ("no,no,no\n", "no,no,yes\n")])
def test_merge_older_file_requires_resolution(importer, is_reupload, edit):
    if is_reupload:
        importer.import_file(MARCH)
    importer.import_file(MARCH.replace(*edit) + ("" if is_reupload else APRIL_ROW))
    [change] = importer.list_changes(importer.upload(MARCH))
    assert (change["kind"], change["reason"]) == ("conflict", "older_file")


def test_merge_same_value_in_another_unit_changes_nothing(importer, clinician):
    importer.import_file("patient,age,sex,weight (kg)\nD1,50,F,45.359237\n", disease="diabetes")
    clinician.correct_visit("D1", weight=60)
    file_import = importer.upload("patient,age,sex,weight (lb)\nD1,50,F,100\n", "diabetes")
    assert (file_import["status"], get_counts(file_import)) == ("ready", [0, 0, 1])


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("keep_stored", {"systolic_bp": 150, "diastolic_bp": 110}),
        ("use_file", {"systolic_bp": 100}),
    ],
)
def test_merge_row_contradicting_user_entry_requires_one_resolution(
    importer, clinician, option, expected
):
    importer.import_file("patient,age,sex,systolic_bp\nD1,50,F,150\n", disease="diabetes")
    clinician.correct_visit("D1", diastolic_bp=110)
    text = "patient,age,sex,systolic_bp\nD1,50,F,100\n"
    file_import = importer.upload(text, "diabetes")
    [conflict] = importer.list_changes(file_import, "kind=conflict")
    assert (conflict["field"], conflict["reason"]) == ("diastolic_bp", "contradiction")
    importer.commit(importer.answer(file_import, {"conflicts": option}))
    importer.import_file(text, disease="diabetes")
    assert get_records()["D1"] == {"age": 50, "sex": "female"} | expected


def test_changes_api_many_conflicts_pages_and_resolves_each(importer):
    rows = "".join(f"P{index},2024-03-01,30,F,yes,no,no\n" for index in range(70))
    importer.import_file(HEADER + rows + APRIL_ROW)
    file_import = importer.upload(HEADER + rows.replace("yes,no", "yes,yes"))
    conflicts = importer.list_changes(file_import, "kind=conflict&limit=30")
    assert [conflict["patient"] for conflict in conflicts] == [f"P{index}" for index in range(70)]
    for answers in ({"conflict:0": "use_file"}, {"conflicts": "yes"}):
        response = importer.client.patch(importer.get_url(file_import), {"answers": answers})
        assert response.status_code == 400
    file_import = importer.answer(file_import, {conflicts[65]["question_id"]: "use_file"})
    assert list_question_ids(file_import) == ["conflicts"]
    file_import = importer.commit(importer.answer(file_import, {"conflicts": "keep_stored"}))
    assert [number for number, record in get_records().items() if record["fever"]] == ["P65", "A3"]
    assert importer.list_changes(file_import) == []


def test_commit_user_entry_after_resolution_reopens_question(importer, clinician):
    importer.import_file(MARCH)
    clinician.correct_visit("A1", age=31)
    file_import = importer.upload(MARCH.replace(",30,", ",32,"))
    file_import = importer.answer(file_import, {"conflicts": "use_file"})
    clinician.correct_visit("A1", age=29)
    assert list_question_ids(importer.commit(file_import)) == ["conflicts"]
    assert get_records()["A1"]["age"] == 29


def test_commit_concurrent_entry_in_other_cell_keeps_both(importer, clinician, during_commit):
    importer.import_file(MARCH)
    during_commit(lambda: clinician.correct_visit("A1", age=31))
    file_import = importer.import_file(MARCH.replace("yes,no,\n", "yes,yes,\n"))
    assert get_records()["A1"] == A1 | {"age": 31, "fever": True}
    importer.withdraw_import(file_import)
    assert get_records()["A1"] == A1 | {"age": 31}


def test_commit_concurrent_entry_in_same_cell_stores_nothing(importer, clinician, during_commit):
    importer.import_file(MARCH)
    file_import = importer.upload(MARCH.replace("yes,no,\n", "yes,no,yes\n") + APRIL_ROW)
    during_commit(lambda: clinician.record_outcome("A1", False))
    assert list_question_ids(importer.commit(file_import)) == ["conflicts"]
    assert get_records()["A1"]["outcome"] is False
    assert Visit.objects.count() == 2


def test_command_use_file_does_not_cover_concurrent_entry(file_commands, clinician, during_commit):
    file_commands.commit("tb", MARCH)
    clinician.correct_visit("A1", age=31)
    text = MARCH.replace(",30,", ",32,")
    rejected = file_commands.commit("tb", text)
    assert rejected.questions == ["conflicts"]
    assert "A1" in rejected.stderr
    during_commit(lambda: clinician.correct_visit("A1", age=29))
    assert file_commands.commit("tb", text, None, "--conflicts", "use_file").questions == [
        "conflicts"
    ]
    assert get_records()["A1"]["age"] == 29
    assert file_commands.commit("tb", text, None, "--conflicts", "use_file").ok
    assert get_records()["A1"]["age"] == 32


def build_register(*, has_numbers, has_fever=True):
    header = "patient," * has_numbers + "date,age,sex,cough,outcome" + ",fever" * has_fever
    rows = [
        f"N{index}," * has_numbers
        + f"2024-03-{index + 1:02},{20 + index},F,yes,no"
        + ",yes" * has_fever
        for index in range(25)
    ]
    return "\n".join([header, *rows, ""])


def test_match_unnumbered_rows_to_numbered_records(importer):
    importer.import_file(build_register(has_numbers=True))
    assert get_counts(importer.import_file(build_register(has_numbers=False))) == [0, 0, 25]


def test_match_numbered_rows_to_unnumbered_records_assigns_patients(importer):
    importer.import_file(build_register(has_numbers=False))
    file_import = importer.import_file(build_register(has_numbers=True))
    assert get_counts(file_import) == [0, 0, 25]
    assert get_records()["N7"]["age"] == 27
    importer.withdraw_import(file_import)
    assert [number for number, _ in list_records()] == [None] * 25
    assert not Patient.objects.visible().exists()


def test_match_unnumbered_rows_after_correction_and_new_column(importer, clinician):
    importer.import_file(build_register(has_numbers=False, has_fever=False))
    clinician.correct_visit(Visit.objects.earliest("date"), age=21)
    clinician.record_outcome(Visit.objects.latest("date"), True)
    assert get_counts(importer.import_file(build_register(has_numbers=False))) == [0, 25, 0]
    records = [record for _, record in list_records()]
    assert (records[0]["age"], records[0]["fever"], records[-1]["outcome"]) == (21, True, True)


@pytest.mark.parametrize("date", ["2024-03-01", "2024-05-01"])
@pytest.mark.parametrize("demographics", ["30,M", "70,F"])
def test_mismatch_with_stored_patient_requires_resolution_and_skips_row(
    importer, date, demographics
):
    importer.import_file(MARCH)
    file_import = importer.upload(f"{HEADER}A1,{date},{demographics},no,no,no\n{APRIL_ROW}")
    assert list_question_ids(file_import) == ["mismatches"]
    [change] = importer.list_changes(file_import)
    assert (change["kind"], change["patient"], change["row"]) == ("mismatch", "A1", 2)
    file_import = importer.commit(importer.answer(file_import, {"mismatches": "skip_row"}))
    assert (get_counts(file_import), file_import["preview"]["skipped_rows"]) == ([1, 0, 0], 1)
    assert get_records()["A1"] == A1


def test_mismatch_within_file_requires_one_resolution(importer):
    text = MARCH + "A1,2024-05-01,70,M,no,no,no\nA2,2026-03-02,42,M,no,no,no\n"
    file_import = importer.upload(text)
    [change] = importer.list_changes(file_import)
    assert (change["row"], change["reason"]) == (4, "earlier_row")
    file_import = importer.commit(
        importer.answer(file_import, {change["question_id"]: "same_patient"})
    )
    assert get_counts(file_import) == [4, 0, 0]
    assert get_counts(importer.import_file(text)) == [0, 0, 4]


def test_mismatch_with_patient_of_another_disease_requires_resolution(importer):
    importer.import_file(MARCH)
    file_import = importer.upload("patient,date,age,sex,bmi\nA1,2024-06-01,70,M,30\n", "diabetes")
    assert list_question_ids(file_import) == ["mismatches"]


@pytest.mark.parametrize(("option", "expected_count"), [("skip_row", 1), ("as_written", 3)])
def test_doubtful_outcomes_require_confirmation_before_commit(importer, option, expected_count):
    file_import = importer.upload(
        "patient,date,age,outcome,outcome_date,outcome_status\n"
        "A1,2024-03-01,30,yes,2014-03-01,\nA2,2024-03-01,40,yes,,lost\n"
        "A3,2024-03-01,50,no,2024-02-28,\n"
    )
    assert [change["reason"] for change in importer.list_changes(file_import)] == [
        "outcome_before_visit",
        "result_without_diagnosis",
    ]
    importer.commit(importer.answer(file_import, {"doubts": option}))
    assert len(get_records()) == expected_count


def test_match_rows_with_corrected_record_number_requires_resolution(importer, clinician):
    importer.import_file(MARCH)
    clinician.correct_visit("A1", record_number="B1")
    patient = Patient.objects.get(record_number="A2")
    edit_patient(user=clinician.user, patient_id=patient.id, changes={"record_number": "B2"})
    file_import = importer.upload(MARCH + APRIL_ROW)
    assert list_question_ids(file_import) == ["overlap"]
    importer.commit(importer.answer(file_import, {"overlap": "same_people"}))
    assert list(get_records()) == ["B1", "B2", "A3"]
