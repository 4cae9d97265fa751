"""Visits and patients that a user adds while an import is being committed."""

import datetime

import pytest

from patients.imports import tasks
from patients.services.patients import add_patient, merge_patients
from tests.patients.imports.support import list_question_ids, list_records

pytestmark = pytest.mark.slow

REGISTER = "patient,date,age,sex,cough,fever,outcome\nA1,2025-03-04,30,female,yes,no,yes\n"
ANSWERS = {"age": 30, "sex": "female", "cough": True}
IMPORTED_RECORD = ANSWERS | {"fever": False, "outcome": True}


def test_commit_concurrent_same_day_visit_is_merged(importer, clinician, during_commit):
    during_commit(lambda: clinician.add_visit("A1", "2025-03-04", **ANSWERS))
    importer.import_file(REGISTER)
    assert list_records() == [("A1", IMPORTED_RECORD)]


def test_commit_concurrent_conflicting_visit_requires_resolution(
    importer, clinician, during_commit
):
    during_commit(lambda: clinician.add_visit("A1", "2025-03-04", **ANSWERS, fever=True))
    assert list_question_ids(importer.commit(importer.upload(REGISTER))) == ["conflicts"]
    assert list_records() == [("A1", ANSWERS | {"fever": True})]


def test_commit_concurrent_visit_with_other_demographics_requires_resolution(
    importer, clinician, during_commit
):
    during_commit(lambda: clinician.add_visit("A1", "2025-04-01", age=70, sex="male"))
    assert list_question_ids(importer.commit(importer.upload(REGISTER))) == ["mismatches"]
    assert list_records() == [("A1", {"age": 70, "sex": "male"})]


def test_commit_concurrent_patient_with_other_age_requires_resolution(
    importer, doctor, during_commit
):
    birth_date = datetime.date(1950, 1, 1)
    during_commit(lambda: add_patient(user=doctor, record_number="A1", birth_date=birth_date))
    assert list_question_ids(importer.commit(importer.upload(REGISTER))) == ["mismatches"]
    assert list_records() == []


def test_commit_concurrent_patient_merge_matches_visit(importer, clinician, doctor, during_commit):
    duplicate, kept = (add_patient(user=doctor, record_number=number) for number in ("A1", "B2"))
    clinician.add_visit("B2", "2025-03-04", age=30, sex="female")
    during_commit(lambda: merge_patients(user=doctor, keep_id=kept.id, duplicate_id=duplicate.id))
    importer.import_file(REGISTER)
    assert list_records() == [("B2", IMPORTED_RECORD)]


def test_commit_concurrent_anonymous_equal_visit_requires_resolution(
    importer, clinician, during_commit
):
    during_commit(lambda: clinician.add_visit("", "2025-03-04", **ANSWERS, fever=False))
    assert list_question_ids(importer.commit(importer.upload(REGISTER))) == ["overlap"]
    assert len(list_records()) == 1


def test_commit_concurrent_unrelated_visits_need_one_attempt(
    importer, clinician, during_commit, monkeypatch
):
    def add_visits():
        clinician.add_visit("A1", "2025-04-01", **ANSWERS)
        clinician.add_visit("B2", "2025-03-04", **ANSWERS, fever=False)
        clinician.add_visit("", "2025-03-04", age=55, sex="male")

    monkeypatch.setattr(tasks, "MAX_WRITE_ATTEMPTS", 1)
    during_commit(add_visits)
    importer.import_file(REGISTER)
    assert len(list_records()) == 4
