import io
import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import psycopg
import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.models import Job
from diagnosis_site.operations.backups import writer
from diagnosis_site.operations.backups.tables import EXCLUDED_TABLES, read_table, write_table
from diagnosis_site.operations.services import create_backup, restore_backup
from diagnosis_site.paths import IN_USE_LOCK_FILENAME, lock_file
from diagnosis_site.patient_data import UPGRADE_BACKUP_PATTERN
from patients.models import Patient
from tests.support.site import ROOT, Site

STORED_SITE = ROOT / "tests/stored_sites/0.1.0.zip"
# The second clinic repeats a record number of the first, and the third shares the second's.
ADD_CLINICS_SCRIPT = """
north = Clinic.objects.create(key="north", name="North", time_zone="Africa/Lagos")
Clinic.objects.create(key="south", name="South", numbering_clinic=north)
number = Patient.objects.earliest("id").record_number
patient = Patient.objects.create(record_number=number, clinic=north, numbering_group=north.id)
Visit.objects.create(disease="tb", patient=patient, clinic=north)
User.objects.create(username="northerner", role="doctor").clinics.add(north)
"""


def run_manage_command(site, *arguments):
    command = [sys.executable, ROOT / "manage.py", *arguments]
    return subprocess.run(command, env=site.env, capture_output=True, check=True).stdout


def dump_site(site):
    """Return the rows, files and key of `site`, without backup and restore audit entries."""
    rows = json.loads(run_manage_command(site, "dumpdata", "--all"))
    compared_rows = [row for row in rows if not row["fields"].get("action", "").startswith("site.")]
    files = {
        path.name: path.read_bytes() for path in site.home.glob("files/**/*") if path.is_file()
    }
    return compared_rows, files, (site.home / "secret_key").read_text()


def copy_with_changed_member(backup_path, copy, name, transform):
    with ZipFile(backup_path) as source, ZipFile(copy, "w") as target:
        for member in source.namelist():
            target.writestr(
                member, transform(source.read(member)) if member == name else source.read(member)
            )
    return copy


@pytest.fixture
def backup_path(transactional_db, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "files"
    return tmp_path / "backup.zip"


def test_restore_to_postgresql_and_back_preserves_site(tmp_path, database_url):
    sqlite_site, postgres_site = (
        Site(tmp_path / "a"),
        Site(tmp_path / "b", DATABASE_URL=database_url),
    )
    sqlite_site.run("restore", STORED_SITE)
    run_manage_command(sqlite_site, "shell", "--command", ADD_CLINICS_SCRIPT)
    original = dump_site(sqlite_site)
    count = sqlite_site.run_query("SELECT COUNT(*) FROM assessments_assessment")[0][0]
    first_backup = tmp_path / "a.zip"
    assert f" {count} assessments" in sqlite_site.run("backup", first_backup).stdout
    postgres_site.run("restore", first_backup)

    visits = "tables/patients_visit.jsonl"
    truncated_backup = copy_with_changed_member(
        first_backup, tmp_path / "bad.zip", visits, lambda text: text.splitlines()[0]
    )
    assert (
        "lacks rows"
        in postgres_site.run("restore", truncated_backup, "--replace", check=False).stderr
    )

    postgres_site.run("backup", tmp_path / "b.zip")
    (sqlite_site.home / "pretest.sqlite3").write_text("damaged")
    (sqlite_site.home / "secret_key").write_text("another")
    (sqlite_site.home / "files/stray").touch()
    sqlite_site.run("restore", tmp_path / "b.zip", "--replace")
    assert dump_site(sqlite_site) == original


def test_upgrade_writes_restorable_backup_and_rejects_newer_schema(tmp_path, database_url):
    site = Site(tmp_path / "home")
    site.run("token", "lab", "--role=doctor")
    assert not (site.home / "backups").exists()
    run_manage_command(site, "migrate", "otp_totp", "0001", "--skip-checks")
    assert "Upgrading" in site.run("token", "ward", "--role=doctor").stderr
    (upgrade_backup,) = (site.home / "backups").iterdir()

    with closing(sqlite3.connect(site.home / "pretest.sqlite3")) as database, database:
        database.execute("UPDATE django_migrations SET name = '9999_later' WHERE app = 'sessions'")
    assert "A later release" in site.run("status", check=False).stderr
    for target_site in (site, Site(tmp_path / "hospital", DATABASE_URL=database_url)):
        target_site.run("restore", upgrade_backup, "--replace")
        assert target_site.run_query("SELECT MAX(created_at) FROM otp_totp_totpdevice") == [(None,)]
        assert target_site.run_query("SELECT COUNT(*) FROM accounts_token") == [(1,)]


@pytest.mark.slow
def test_restore_after_erasure_erases_patient_again(site, tmp_path):
    empty_backup, full_backup = tmp_path / "empty.zip", tmp_path / "full.zip"
    site.run("backup", empty_backup)
    run_manage_command(
        site, "shell", "-c", "for n in 'AB': Patient.objects.create(record_number=n)"
    )
    site.run("backup", full_backup)
    erase = (
        "from assessments.clinic.services.patients import erase_patient; erase_patient("
        "user=User.objects.get_command_line_user(), "
        "patient_id=Patient.objects.get(record_number='A').id)"
    )
    run_manage_command(site, "shell", "-c", erase)
    for path in (empty_backup, full_backup):
        site.run("restore", path, "--replace")
    assert site.run_query("SELECT record_number FROM patients_patient") == [("B",)]


@pytest.mark.slow
def test_restore_into_postgresql_moves_sqlite_file_to_expiring_backups(tmp_path, database_url):
    home = tmp_path / "home"
    Site(home).run("backup", tmp_path / "site.zip")
    Site(home, DATABASE_URL=database_url).run("restore", tmp_path / "site.zip")
    assert not list(home.glob("pretest.sqlite3*"))
    assert [path.suffix for path in home.glob(UPGRADE_BACKUP_PATTERN)] == [".sqlite3"]


def test_restore_foreign_database_is_rejected(tmp_path, database_url):
    with psycopg.connect(database_url) as database:
        database.execute("CREATE TABLE django_migrations AS SELECT 'theirs'")
    site = Site(tmp_path / "home", DATABASE_URL=database_url)
    assert "already holds data" in site.run("restore", STORED_SITE, check=False).stderr
    assert site.run_query("SELECT * FROM django_migrations") == [("theirs",)]


@pytest.mark.slow
def test_write_backup_concurrent_writes_are_neither_blocked_nor_included(backup_path, monkeypatch):
    def add_patient(number):
        Patient.objects.create(record_number=number)
        connection.close()

    def write_table_during_insert(model, destination):
        executor.submit(add_patient, model._meta.db_table).result(timeout=20)
        return write_table(model, destination)

    add_patient("before")
    monkeypatch.setattr(writer, "write_table", write_table_during_insert)
    with ThreadPoolExecutor(1) as executor:
        writer.write_backup(backup_path)
    with ZipFile(backup_path) as archive:
        rows = json.loads(archive.read("pretest.json"))["rows"]
    assert rows["patients_patient"] == 1
    installed = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    assert rows.keys() == installed - set(EXCLUDED_TABLES)
    assert backup_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_write_backup_file_deleted_during_copy_retries(backup_path, monkeypatch):
    for name in ("imports/going", "imports/staying"):
        default_storage.save(name, ContentFile(b"x"))
    copy = writer._copy_stored_file

    def delete_then_copy(name, archive):
        default_storage.delete("imports/going")
        copy(name, archive)

    monkeypatch.setattr(writer, "_copy_stored_file", delete_then_copy)
    writer.write_backup(backup_path)
    with ZipFile(backup_path) as archive:
        assert [name for name in archive.namelist() if "/imports/" in name] == [
            "files/imports/staying"
        ]
    assert not list(backup_path.parent.glob("*.part"))


def test_write_table_edge_case_values_round_trip(db):
    arguments = {"big": 2**70, "fine": 0.1 + 0.2, "text": 'é\n"\\\u2028', "none": None}
    Job.objects.create(arguments=arguments, progress=float("inf"), message="a\r\nb\tc\\N")
    original, lines = list(Job.objects.values()), io.BytesIO()
    write_table(Job, lines)
    Job.objects.all().delete()
    lines.seek(0)
    read_table(Job, lines)
    assert list(Job.objects.values()) == original


@pytest.mark.slow
def test_backup_and_restore_unsafe_input_raises(backup_path, admin, settings, tmp_path):
    def assert_restore_fails(path, message_pattern, replace=True):
        with pytest.raises(ServiceError, match=message_pattern):
            restore_backup(path, replace=replace)

    create_backup(backup_path, replace=False)
    with pytest.raises(ServiceError, match="exists"):
        create_backup(backup_path, replace=False)
    with pytest.raises(ServiceError, match="Cannot write"):
        create_backup(tmp_path / "absent/backup.zip", replace=False)

    assert_restore_fails(backup_path, "already holds data", replace=False)
    assert_restore_fails(tmp_path / "absent.zip", "No such file")
    with lock_file(settings.HOME / IN_USE_LOCK_FILENAME):
        assert_restore_fails(backup_path, "in use")
    content, damaged_path = backup_path.read_bytes(), tmp_path / "bad.zip"
    middle = len(content) // 2
    for damaged in (
        b"",
        b"age,sex\n",
        content[:middle],
        content[:middle] + bytes(99) + content[middle + 99 :],
    ):
        damaged_path.write_bytes(damaged)
        assert_restore_fails(damaged_path, "is damaged")
    assert_restore_fails(
        copy_with_changed_member(
            backup_path, damaged_path, "pretest.json", lambda b: b.replace(b"0001_", b"9999_")
        ),
        "later",
    )
    settings.SECRET_KEY, settings.IS_SECRET_KEY_CONFIGURED = "another", True
    assert_restore_fails(backup_path, "not the key")
    admin.refresh_from_db()
