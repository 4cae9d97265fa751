"""Withdrawing and purging imports."""

from itertools import permutations

import pytest

from patients.imports import withdrawal
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import Import, ImportStatus, MatchedRow
from tests.patients.imports.support import get_counts, get_records

pytestmark = pytest.mark.slow

HEADER = "patient,date,age,sex,cholesterol,outcome\n"
ROW = "H1,2024-03-01,60,M,200,no\n"
OTHER_ROW = "H2,2024-03-02,50,F,180,yes\n"
H1 = {"age": 60, "sex": "male", "cholesterol": 200, "outcome": False}


@pytest.fixture
def import_rows(importer):
    return lambda rows, answers=None: importer.import_file(HEADER + rows, answers, "heart")


def test_withdraw_after_user_correction_reverts_only_the_import(importer, import_rows, clinician):
    import_rows(ROW)
    file_import = import_rows(ROW.replace("200", "250") + OTHER_ROW)
    clinician.correct_visit("H1", age=61)
    counts = importer.withdraw_import(file_import)["preview"]["withdrawal"]
    assert counts == {"hidden_records": 1, "retained_records": 0, "reverted_records": 1}
    assert get_records() == {"H1": H1 | {"age": 61}}


def test_withdraw_import_that_replaced_user_entry_restores_it(importer, import_rows, clinician):
    import_rows(ROW)
    clinician.correct_visit("H1", cholesterol=210)
    clinician.record_outcome("H1", False)
    file_import = import_rows(ROW.replace("200,no", "250,yes"), {"conflicts": "use_file"})
    importer.purge_import(importer.withdraw_import(file_import))
    assert get_records() == {"H1": H1 | {"cholesterol": 210}}
    changed = importer.upload(HEADER + ROW.replace("200", "260"), "heart")
    assert changed["status"] == "needs_input"


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_withdraw_in_any_order_matches_remaining_imports(importer, import_rows, order):
    cells = ["200,no", "250,", ",yes"]
    values = [{"cholesterol": 200, "outcome": False}, {"cholesterol": 250}, {"outcome": True}]
    entries = {index: import_rows(ROW.replace("200,no", cells[index])) for index in range(3)}
    for index in order:
        file_import = importer.withdraw_import(entries.pop(index))
        if order[0] != 1:
            importer.purge_import(file_import)
        expected = {name: value for key in entries for name, value in values[key].items()}
        assert get_records() == ({"H1": {"age": 60, "sex": "male"} | expected} if entries else {})
        assert Patient.objects.visible().count() == bool(entries)


def test_withdraw_record_with_user_entry_keeps_it(importer, import_rows, clinician):
    file_import = import_rows(ROW + OTHER_ROW + "H3,2024-03-03,40,F,170,no\n")
    clinician.correct_visit("H1", age=61)
    clinician.record_outcome("H2", False)
    counts = importer.withdraw_import(file_import)["preview"]["withdrawal"]
    assert (counts["hidden_records"], counts["retained_records"]) == (1, 2)
    expected = {
        "H1": {"age": 61, "sex": "male", "cholesterol": 200},
        "H2": {"age": 50, "sex": "female", "cholesterol": 180, "outcome": False},
    }
    assert get_records() == expected
    importer.purge_import(file_import)
    importer.withdraw_import(import_rows(ROW.replace("60,M,200", "61,M,250")))
    assert get_records() == expected


def test_withdraw_user_entry_after_planning_is_included(
    importer, import_rows, clinician, monkeypatch
):
    import_rows(ROW)
    file_import = import_rows(ROW.replace("200", "250"))
    run_transaction = withdrawal.run_patient_transaction

    def correct_then_run(operation, **options):
        clinician.correct_visit("H1", age=61)
        run_transaction(operation, **options)

    monkeypatch.setattr(withdrawal, "run_patient_transaction", correct_then_run)
    importer.withdraw_import(file_import)
    assert get_records() == {"H1": H1 | {"age": 61}}


def test_withdraw_rejected_leaves_origins_unchanged(importer, import_rows):
    file_import = import_rows(ROW)
    later = import_rows(ROW + ROW.replace("03-01", "04-01"))
    Import.objects.filter(id=importer.upload(HEADER + OTHER_ROW, "heart")["id"]).update(
        status=ImportStatus.COMMITTING
    )
    assert importer.client.post(importer.get_url(file_import, "/withdraw")).status_code == 409
    assert str(Patient.objects.get().origin_id) == file_import["id"]
    origins = Visit.objects.order_by("date").values_list("origin", flat=True)
    assert list(map(str, origins)) == [file_import["id"], later["id"]]


def test_purge_deletes_hidden_rows_only(importer, import_rows):
    file_import = import_rows(ROW + OTHER_ROW)
    import_rows(ROW)
    assert importer.client.post(importer.get_url(file_import, "/purge")).status_code == 409
    assert importer.purge_import(importer.withdraw_import(file_import))["purged_at"]
    assert get_records() == {"H1": H1}
    for model in (Patient, Visit, Revision, Outcome, MatchedRow):
        assert model.objects.count() == 1, model
    assert get_counts(import_rows(ROW + OTHER_ROW)) == [1, 0, 1]
