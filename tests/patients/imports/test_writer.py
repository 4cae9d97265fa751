"""Imports that are large enough to be written on several PostgreSQL connections."""

import pytest

from diagnosis_site.exceptions import ServiceError
from patients.imports import writer
from patients.models import Outcome, Patient, Visit

ROW_COUNT = 40
# Each record number recurs in chunks that are written at the same time.
REGISTER = "patient,date,cough,outcome\n" + "".join(
    f"A{index % 7},{1980 + index}-03-04,yes,yes\n" for index in range(ROW_COUNT)
)


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(writer, "CONCURRENT_CHUNK_ROWS", 4)
    monkeypatch.setattr(writer.transactions, "CHUNK_ROWS", 4)


def test_write_many_chunks_stores_rows_in_file_order_and_patients_once(importer):
    importer.import_file(REGISTER)
    visits = Visit.objects.visible().order_by("id")
    assert list(visits.values_list("patient__record_number", "date__year")) == [
        (f"A{index % 7}", 1980 + index) for index in range(ROW_COUNT)
    ]
    assert (Patient.objects.count(), Outcome.objects.visible().count()) == (7, ROW_COUNT)


def test_write_failing_chunk_fails_import_and_shows_no_row(importer, monkeypatch):
    add_visits = writer.ImportWriter._add_visits

    def fail_third_chunk(self, batch, visit_ids):
        if batch.rows[0] == 8:
            raise ServiceError("The chunk failed.")
        add_visits(self, batch, visit_ids)

    monkeypatch.setattr(writer.ImportWriter, "_add_visits", fail_third_chunk)
    assert importer.commit(importer.upload(REGISTER))["status"] == "failed"
    assert not Visit.objects.visible().exists()
