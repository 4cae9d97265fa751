"""After an erasure, no table or file holds the patient's record numbers or name."""

import sqlite3
import zlib
from contextlib import closing
from datetime import timedelta
from uuid import UUID

import numpy as np
import pytest
from django.conf import settings as site_settings
from django.contrib.sessions.models import Session
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone

from assessments.clinic.services.patients import erase_patient
from assessments.file_scoring.services import start_scoring
from assessments.integrations.models import Prefill
from diagnosis_site.api.models import IdempotencyRecord
from diagnosis_site.inventory import delete_expired_data
from diagnosis_site.jobs.runner import run_jobs_inline
from diagnosis_site.operations.backups.writer import iter_stored_files, write_backup
from diseases import get_disease
from models_registry.datasets.members import MEMBER_DTYPE, pack_ids
from models_registry.models import Dataset
from patients import export
from patients.imports.purging import start_purge
from patients.imports.services import start_import
from patients.imports.withdrawal import withdraw_import
from patients.imports.writer import ImportWriter
from patients.models import Patient, Revision
from patients.models.imports import Import
from patients.services.patients import add_patient, merge_patients
from tests.support.inventory import find_unregistered_files

pytestmark = [
    pytest.mark.usefixtures("transactional_db"),
    pytest.mark.filterwarnings("ignore:The ``noload`` loader"),  # kombu's use of SQLAlchemy
]
API, TB = "/api/v1", get_disease("tb")
NAME, NUMBER, DUPLICATE, OPINION = "Halina Brzozowska", "VX-70318", "VX-70381", "Lives at Ash Row"
IDENTIFIERS = (NAME, NUMBER, DUPLICATE, OPINION)


@pytest.fixture(params=["directory", "s3"])
def file_store(request, settings):
    if request.param == "s3":
        request.getfixturevalue("s3_bucket")
        options = {"bucket_name": "files", "location": "pretest", "file_overwrite": False}
        backend = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
        settings.STORAGES = settings.STORAGES | {"default": backend}


def list_home_files():
    return {path for path in site_settings.HOME.rglob("*") if path.is_file()}


def find_identifiers():
    """Return the names of the tables and files that hold any of `IDENTIFIERS`."""
    contents = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            contents[table] = repr(cursor.fetchall())
    idempotency_records = IdempotencyRecord.objects.exclude(body=None)
    contents["responses"] = repr([zlib.decompress(record.body) for record in idempotency_records])
    contents["sessions"] = repr([session.get_decoded() for session in Session.objects.all()])
    for name in iter_stored_files():
        with default_storage.open(name) as file:
            contents[name] = file.read().decode("latin-1")
    for path in list_home_files():
        contents[path.name] = path.read_bytes().decode("latin-1")
    return {
        name
        for name, content in contents.items()
        if any(identifier.casefold() in content.casefold() for identifier in IDENTIFIERS)
    }


def make_file(*numbers, days_ago=0, name="visits.csv"):
    """Return a CSV file with a valid row and an invalid row for each of `numbers`."""
    date = timezone.localdate() - timedelta(days_ago)
    cells = (f"{date},60", f"{date - timedelta(100)},-6")
    rows = [f"{number},{row_cells},female,yes,yes" for number in numbers for row_cells in cells]
    return ContentFile("\n".join(["patient,date,age,sex,cough,fever", *rows]).encode(), name)


def import_file(user, file, **options):
    with run_jobs_inline():
        data_import = start_import(user=user, disease=TB, file=file, **options)
    data_import.refresh_from_db()
    return data_import


@pytest.mark.slow
def test_erase_patient_removes_identifiers_from_every_store(
    file_store, create_api_client, admin, admin_client, make_assessment
):
    files_before, client = list_home_files(), create_api_client("admin")
    details, key = {"record_number": NUMBER, "name": NAME}, {"Idempotency-Key": "add"}
    patient_id = UUID(client.post(f"{API}/patients", details, headers=key).json()["id"])
    assessment = make_assessment(DUPLICATE)
    admin_client.post(assessment.get_absolute_url(), {"agrees": "no", "reason": OPINION})
    client.post(f"{API}/assessments/{assessment.id}/outcome", {"outcome": True, "test": NAME})
    merge_patients(user=admin, keep_id=patient_id, duplicate_id=assessment.visit.patient_id)
    expires_at = timezone.now() + timedelta(hours=1)
    Prefill.objects.create(record_number=NUMBER, answers={}, notes=[], expires_at=expires_at)
    commit = {"commit": True, "skip_bad_rows": True}
    committed = import_file(admin, make_file(NUMBER, "B", days_ago=9, name=f"{NAME}.csv"), **commit)
    withdrawn = import_file(admin, make_file(DUPLICATE, days_ago=8), **commit)
    withdraw_import(user=admin, file_import=withdrawn)
    ended = import_file(admin, make_file(NUMBER, days_ago=6))
    with run_jobs_inline():
        client.post(
            f"{API}/imports/{ended.id}/commit",
            {"skip_bad_rows": True},
            headers={"Idempotency-Key": "commit"},
        )
    import_file(admin, make_file("B", DUPLICATE, days_ago=7))
    assert import_file(admin, make_file(NUMBER)).status == "needs_input"  # it conflicts
    unrelated = import_file(admin, make_file("B"))
    with run_jobs_inline():
        start_scoring(user=admin, disease=TB, file=make_file("B", NUMBER))
    (site_settings.HOME / "backups").mkdir(exist_ok=True)
    write_backup(backup := site_settings.HOME / "backups" / "before-0.2.0-schema-1.zip")

    holders = find_identifiers()
    assert holders >= {"patients_patient", "standards_prefill", "assessments_opinion", "responses"}
    assert {name.partition("/")[0] for name in holders if "/" in name} == {"imports", "scored"}
    new_files = {
        path for path in list_home_files() - files_before if "test.sqlite3" not in path.name
    }
    new_files.update(site_settings.MEDIA_ROOT / name for name in iter_stored_files())
    assert find_unregistered_files(site_settings.HOME, new_files) == []

    with run_jobs_inline():
        erased = client.delete(f"{API}/patients/{patient_id}").json()

    assert find_identifiers() == set()
    assert not backup.exists()
    assert (erased["scored_files"], erased["upgrade_backups"]) == (1, 1)
    assert Import.objects.get(id=unrelated.id).status == "ready"
    assert Import.objects.get(id=committed.id).status == "committed"
    assert Patient.objects.get().visits.count() == 1


@pytest.mark.parametrize("is_after_rows", [False, True])
@pytest.mark.slow
def test_erase_patient_during_commit_does_not_recreate_patient(admin, monkeypatch, is_after_rows):
    patient, write = add_patient(user=admin, record_number=NUMBER, name=NAME), ImportWriter.write

    def write_and_erase(*arguments):
        if is_after_rows:
            write(*arguments)
        erase_patient(user=admin, patient_id=patient.id)
        if not is_after_rows:
            write(*arguments)

    monkeypatch.setattr(ImportWriter, "write", write_and_erase)
    data_import = import_file(admin, make_file(NUMBER, "B"), commit=True, skip_bad_rows=True)
    assert data_import.status == "abandoned"
    assert find_identifiers() == set()


@pytest.mark.slow
def test_purge_withdrawn_import_removes_identifiers_and_dataset_members(admin):
    data_import = import_file(admin, make_file(NUMBER), commit=True, skip_bad_rows=True)
    members = np.zeros(1, MEMBER_DTYPE)
    members["revision"] = pack_ids([Revision.objects.get().id])
    dataset = Dataset.objects.create(sources=[], inputs=[], summary={}, members=members.tobytes())
    withdraw_import(user=admin, file_import=data_import)
    with run_jobs_inline():
        start_purge(user=admin, file_import=data_import)
    dataset.refresh_from_db()
    assert len(dataset.members) == 0
    assert find_identifiers() == set()


@pytest.mark.slow
def test_erase_patient_during_paused_export_removes_all_identifiers(
    admin, make_assessment, monkeypatch
):
    monkeypatch.setattr(export, "ROWS_PER_QUERY", 1)
    patient_id = [make_assessment(number) for number in ("A", NUMBER, "B")][1].visit.patient_id
    _, rows = export.export_visits(user=admin, disease=TB, source="hospital")
    assert next(rows)[0] == "A"
    with run_jobs_inline():
        erase_patient(user=admin, patient_id=patient_id)
    assert find_identifiers() == set()
    assert [row[0] for row in rows] == ["B"]


if connection.vendor == "sqlite":

    @pytest.mark.slow
    def test_erase_patient_during_backup_truncates_log_afterwards(admin, make_assessment):
        patient = add_patient(user=admin, record_number=NUMBER, name=NAME)
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT * FROM patients_patient").fetchall()
            erase_patient(user=admin, patient_id=patient.id)
            make_assessment("B")
            assert any(name.startswith("test.sqlite3") for name in find_identifiers())
        delete_expired_data()
        assert find_identifiers() == set()
