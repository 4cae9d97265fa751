"""The database rejects dangling keys, whether a constraint or a trigger checks them."""

from contextlib import contextmanager

import pytest
from django.db import IntegrityError, connection, transaction

from diagnosis_site.db.batch_writes import delete_without_cascade
from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.ids import new_id, new_ids
from patients.models import Outcome, Patient, Revision, Visit
from patients.models.imports import Import

KEYS = [
    *((model, "origin_id") for model in (Patient, Visit, Revision, Outcome)),
    *((model, "clinic_id") for model in (Patient, Visit)),
    *((model, "created_by_id") for model in (Revision, Outcome)),
]
MISSING_IDS = {"origin_id": new_id(), "created_by_id": new_id(), "clinic_id": 999}


@pytest.fixture
def file_import(db, doctor):
    """Return an import with one row in each table of `KEYS`."""
    origin = Import.objects.create(disease="tb", created_by=doctor)
    patient = Patient.objects.create(record_number="A1", origin=origin)
    visit = Visit.objects.create(disease="tb", patient=patient, origin=origin)
    Revision.objects.create(visit=visit, answers={}, created_by=doctor, origin=origin)
    Outcome.objects.create(visit=visit, created_by=doctor, origin=origin)
    connection.check_constraints()
    return origin


@contextmanager
def check_constraints_on_exit():
    with transaction.atomic():
        yield
        connection.check_constraints()


@contextmanager
def expect_violation():
    with (
        pytest.raises(IntegrityError, match=r"foreign key|must be in"),
        check_constraints_on_exit(),
    ):
        yield


@pytest.mark.parametrize(("model", "column"), KEYS)
def test_insert_one_dangling_key_among_valid_rows_is_rejected(file_import, model, column):
    [row] = model.objects.values()
    columns = {name: [value] * 3 for name, value in row.items()} | {"id": new_ids(3)}
    unique_columns = {"record_number": ["A2", "A3", "A4"], "number": [2, 3, 4]}
    columns |= {name: unique_columns[name] for name in unique_columns.keys() & row.keys()}
    columns[column][1] = MISSING_IDS[column]
    with expect_violation():
        insert_rows(model, columns)
    columns[column][1] = row[column]
    insert_rows(model, columns)
    connection.check_constraints()


@pytest.mark.parametrize(("model", "column"), KEYS)
def test_update_to_dangling_key_is_rejected(file_import, model, column):
    with expect_violation():
        model.objects.update(**{column: MISSING_IDS[column]})


def test_delete_or_rekey_referenced_row_is_rejected(file_import):
    with expect_violation():
        delete_without_cascade(Import.objects.all())
    with expect_violation():
        Import.objects.update(id=new_id())
