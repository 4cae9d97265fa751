"""Tests of the rows that `pretest import` stores."""

import csv
import io

import pytest
from django.core.files.storage import default_storage
from django.db import connection

from diseases import list_disease_keys
from patients.imports.withdrawal import withdraw_import
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import Import
from tests.support.files import run_command
from tests.support.workload import generate_csv

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.slow]

HEADER = "MRN,Name,date,age,sex,cough,Xpert result\n"
MARCH = (
    HEADER + "007,Ada Example,2024-03-01,30,F,yes,pending\n008,Bo Example,2024-03-02,40,M,no,neg\n"
)
APRIL = MARCH.replace("pending", "pos") + "007,Ada Example,2024-04-01,30,F,no,neg\n"


def list_visits():
    """Return the record number, month, cough and outcome of each visible visit."""
    results = dict(Outcome.objects.current().values_list("visit", "result"))
    return sorted(
        (
            revision.visit.patient.record_number,
            revision.visit.date.month,
            revision.answers["cough"],
            results.get(revision.visit_id),
        )
        for revision in Revision.objects.current().filter(visit__in=Visit.objects.visible())
    )


def test_commit_new_rows_updates_planner_statistics(file_commands):
    file_commands.commit("heart", generate_csv("heart", 137, seed=0))
    expected = {"postgresql": "rows=137 ", "sqlite": "visit_disease_source"}[connection.vendor]
    assert expected in Visit.objects.filter(disease="heart", source="hospital").explain()


def test_commit_file_with_names_stores_no_name_or_file(file_commands):
    assert file_commands.check("tb", MARCH).ok
    assert not Import.objects.exists()
    output = file_commands.commit("tb", MARCH)
    assert output.stdout == "Imported 2 new records, 0 revised, 0 already stored.\n"
    assert "not kept: Name" in output.stderr
    assert list_visits() == [("007", 3, True, None), ("008", 3, False, False)]
    stored_rows = [list(model.objects.values()) for model in (Import, Patient, Visit, Revision)]
    assert "Example" not in str(stored_rows)
    assert not default_storage.exists(Import.objects.get().upload_name)


def test_commit_bad_row_stores_nothing_unless_skipped(file_commands):
    text = MARCH + "009,Cy Example,2024-03-03,400,M,no,neg\n"
    output = file_commands.commit("tb", text)
    assert not output.ok
    assert "Row 4: age “400”" in output.stderr
    assert not Visit.objects.exists()
    assert not default_storage.exists(Import.objects.get().upload_name)
    assert "1 bad row left out" in file_commands.commit("tb", text, None, "--skip-bad-rows").stdout
    assert len(list_visits()) == 2


def test_withdraw_overlapping_import_reverts_revisions(file_commands, admin):
    file_commands.commit("tb", MARCH)
    march = list_visits()
    assert "0 new records, 0 revised, 2 already stored" in file_commands.commit("tb", MARCH).stdout
    assert (
        "Row 2 revises a stored record: outcome from unknown to yes"
        in file_commands.check("tb", APRIL).stderr
    )
    assert "1 new record, 1 revised, 1 already stored" in file_commands.commit("tb", APRIL).stdout
    april = [("007", 3, True, True), ("007", 4, False, False), ("008", 3, False, False)]
    assert list_visits() == april
    withdraw_import(user=admin, file_import=Import.objects.latest("id"))
    assert list_visits() == march
    assert file_commands.commit("tb", APRIL).ok
    assert list_visits() == april


def test_commit_blank_cell_keeps_stored_value(file_commands):
    file_commands.commit("tb", "patient,date,age,cough,fever\n7,2024-03-01,30,yes,no\n")
    file_commands.commit("tb", "patient,date,cough,fever\n7,2024-03-01,,yes\n")
    assert [revision.answers for revision in Revision.objects.order_by("number")] == [
        {"age": 30, "cough": True, "fever": False},
        {"age": 30, "cough": True, "fever": True},
    ]


def test_commit_equal_rows_of_different_patients_stores_each(file_commands):
    assert (
        "2 new"
        in file_commands.commit("tb", "patient,age,cough\n00123,30,yes\n123,30,yes\n").stdout
    )
    assert Patient.objects.count() == 2
    unnumbered_csv = "age,cough,outcome\n30,yes,no\n30,yes,no\n41,no,no\n"
    assert "3 new" in file_commands.commit("tb", unnumbered_csv).stdout
    assert (
        "0 new records, 0 revised, 3 already stored"
        in file_commands.commit("tb", unnumbered_csv).stdout
    )
    overlapping_csv = "age,cough,outcome\n30,yes,no\n55,no,yes\n"
    assert file_commands.commit("tb", overlapping_csv).questions == ["overlap"]
    assert (
        "2 new"
        in file_commands.commit("tb", overlapping_csv, {"overlap": "different_people"}).stdout
    )


def test_saved_unit_contradicted_by_file_is_not_applied(file_commands):
    text = "age,FBS\n50,7.8\n"
    assert file_commands.commit("diabetes", text, {"unit:fasting_glucose": "mmol/L"}).ok
    assert file_commands.check("diabetes", "FBS,age\n5,60\n").get_column("fasting_glucose") == [
        "90.08"
    ]
    assert file_commands.check("diabetes", "age,FBS\n60,110\n").get_column("fasting_glucose") == [
        "110"
    ]


def download_export(client, key, source="hospital"):
    return client.get(f"/records/{key}/export.csv?source={source}").getvalue()


def parse_export_without_ids(export):
    return [row | {"visit": ""} for row in csv.DictReader(io.StringIO(export.decode("utf-8-sig")))]


@pytest.mark.parametrize("key", list_disease_keys())
def test_export_reimported_is_unchanged(file_commands, admin, admin_client, key):
    assert file_commands.commit(key, generate_csv(key, 60, seed=1)).ok
    export = download_export(admin_client, key)
    assert "0 new records, 0 revised, 60 already stored" in file_commands.commit(key, export).stdout
    for file_import in Import.objects.all():
        withdraw_import(user=admin, file_import=file_import)
    assert "60 new" in file_commands.commit(key, export).stdout
    assert parse_export_without_ids(download_export(admin_client, key)) == parse_export_without_ids(
        export
    )


def test_export_formula_cells_are_escaped_and_units_kept(file_commands, admin_client):
    file_commands.commit("diabetes", "patient,site,age,FBS (mmol/L)\n=1+1,@SUM(A1),50,7.8\n")
    export = download_export(admin_client, "diabetes")
    [row] = parse_export_without_ids(export)
    assert (row["patient"], row["site"]) == ("'=1+1", "'@SUM(A1)")
    assert (row["fasting_glucose"], row["fasting_glucose_unit"]) == ("7.8", "mmol/L")
    assert (
        "0 new records, 0 revised, 1 already stored"
        in file_commands.commit("diabetes", export).stdout
    )


def test_synthetic_export_reimported_keeps_source(file_commands, admin_client):
    command = ("data", "synthetic", "--disease", "tb", "--rows", 150)
    assert "tb (synthetic): 150 new" in run_command(*command).stdout
    assert "0 new records, 0 revised, 150 already stored" in run_command(*command).stdout
    assert (
        "0 new"
        in file_commands.commit("tb", download_export(admin_client, "tb", "synthetic")).stdout
    )
    assert set(Visit.objects.values_list("source", flat=True)) == {"synthetic"}
    assert parse_export_without_ids(download_export(admin_client, "tb")) == []


def test_train_on_symptom_only_file_succeeds(file_commands, starter_models, reference_dir):
    assert (
        "520 new"
        in file_commands.commit("diabetes", reference_dir / "uploads/diabetes-symptoms.csv").stdout
    )
    output = run_command("train", "diabetes", "--folds", 3)
    assert output.ok, output.stderr
    assert "AUROC" in output.stdout
