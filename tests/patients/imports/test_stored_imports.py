"""Imports that release 0.1.0 stored, which recorded no matched rows."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from patients.models.imports import Import, ImportStatus, MatchedRow, SavedMapping
from tests.patients.imports.support import get_counts, get_records, list_question_ids

pytestmark = pytest.mark.slow

HEADER = "patient,date,age,sex,cough,Col Q\n"
ROW = "A1,22/03/2024,30,F,yes,no\n"
MAPPING = {"column:Col Q": "fever"}
A1 = {"age": 30, "sex": "female", "cough": True, "fever": False}


@pytest.fixture
def run_upgrade():
    """Return a function that deletes what 0.1.0 did not store, and runs the data migration."""

    def run_migration():
        MatchedRow.objects.all().delete()
        SavedMapping.objects.all().delete()
        Import.objects.update(latest_date=None, heading_mappings={})
        migration = import_module("patients.migrations.0003_backfill_import_history")
        migration.backfill_imports(apps, None)

    return run_migration


def test_upgrade_keeps_mapping_date_order_and_merge_base(importer, clinician, run_upgrade):
    importer.import_file(HEADER + ROW, MAPPING)
    importer.import_file(HEADER + ROW.replace("yes,no", "yes,yes"))
    clinician.correct_visit("A1", age=31, fever=False)
    run_upgrade()
    assert get_counts(importer.import_file(HEADER + ROW.replace("yes,no", "yes,yes"))) == [0, 0, 1]
    assert get_records() == {"A1": A1 | {"age": 31}}
    file_import = importer.upload(
        HEADER.replace("\n", ",Remarks\n") + "A2,01/04/2024,40,M,no,yes,x\n"
    )
    assert list_question_ids(file_import) == []
    importer.commit(file_import)
    assert get_records()["A2"]["fever"] is True


def test_upgrade_withdrawal_keeps_record_that_later_import_revised(importer, run_upgrade):
    first = importer.import_file(HEADER + ROW, MAPPING)
    importer.import_file(HEADER + ROW.replace("yes,no", "yes,yes"))
    run_upgrade()
    importer.withdraw_import(first)
    assert get_records() == {"A1": A1 | {"fever": True}}


def test_upgrade_entry_after_earlier_withdrawal_is_protected(importer, clinician, run_upgrade):
    importer.import_file(HEADER + ROW, MAPPING)
    withdrawn = importer.import_file(HEADER + ROW.replace(",30,", ",31,"))
    Import.objects.filter(id=withdrawn["id"]).update(
        status=ImportStatus.WITHDRAWN, changed_at=timezone.now()
    )
    clinician.correct_visit("A1", age=31)
    run_upgrade()
    importer.import_file(HEADER + ROW)
    assert get_records() == {"A1": A1 | {"age": 31}}
