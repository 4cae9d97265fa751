"""Each release's stored site must load without data loss, by restore and by in-place upgrade."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import UUID
from zipfile import ZipFile

import pytest

from tests.support.site import Site, wait_until
from tests.support.workload import AdminApiClient

pytestmark = pytest.mark.slow
DIRECTORY = Path(__file__).parent
SITE_NAMES = sorted(path.stem for path in DIRECTORY.glob("*.zip"))
# Rows with a retention period. Their timestamps are reset, as if the site had just stopped.
EXPIRING_COLUMNS = {
    "api_reply": ("finished_at",),
    "jobs_job": ("created_at",),
    "models_registry_trainingrun": ("started_at",),
}


def read_backup_table(backup, table):
    with ZipFile(backup) as archive:
        columns, *rows = map(json.loads, archive.read(f"tables/{table}.jsonl").splitlines())
    return [dict(zip(columns, row, strict=True)) for row in rows]


def reset_expiring_timestamps(home):
    with closing(sqlite3.connect(home / "pretest.sqlite3")) as database, database:
        for table, columns in EXPIRING_COLUMNS.items():
            for column in columns:
                database.execute(f"UPDATE {table} SET {column} = datetime() WHERE {column} NOTNULL")


def assert_rows_are_kept(site, backup):
    with ZipFile(backup) as archive:
        row_counts = json.loads(archive.read("pretest.json"))["rows"]
        assert (site.home / "secret_key").read_bytes() == archive.read("secret_key")
        files = [name for name in archive.namelist() if name.startswith("files/")]
        assert files
        assert all((site.home / name).read_bytes() == archive.read(name) for name in files)
    for table, row_count in row_counts.items():
        if row_count:
            assert site.run_query(f"SELECT COUNT(*) FROM {table}")[0][0] >= row_count, table
    if "clinics_clinic" not in row_counts:
        assert_rows_belong_to_one_clinic(site)
    policies = site.run_query(
        "SELECT id, disease, reason, high_from FROM models_registry_sitepolicy"
    )
    for row in read_backup_table(backup, "models_registry_sitepolicy"):
        assert (row["id"], row["disease"], row["reason"], float(row["high_from"])) in policies


def assert_rows_belong_to_one_clinic(site):
    assert site.run_query("SELECT id, key FROM clinics_clinic") == [(1, "main")]
    for table in (
        "models_registry_sitepolicy",
        "patients_patient",
        "patients_visit",
        "patients_import",
        "assessments_assessment",
    ):
        assert site.run_query(f"SELECT DISTINCT clinic_id FROM {table}") == [(1,)], table


def assert_results_have_due_dates(site):
    """Assert a due date on exactly the results outside the low band, and no foreign owner."""
    table = "assessments_assessment"
    assert site.run_query(f"SELECT id FROM {table} WHERE (due_date IS NULL) != (band = 1)") == []
    assert site.run_query(f"SELECT id FROM {table} WHERE due_date IS NOT NULL")
    assert site.run_query(f"SELECT id FROM {table} WHERE owner_id != created_by_id") == []


def assert_results_and_models_are_kept(site, backup):
    if backup.name.startswith("0.1.0"):
        assert_results_have_due_dates(site)
    assert "first-admin" not in site.log_path.read_text()
    admin = AdminApiClient(site)
    for row in read_backup_table(backup, "assessments_assessment"):
        assessment_id, stored = UUID(row["id"]), json.loads(row["result"])
        assessment = admin.get(f"/assessments/{assessment_id}")
        assert {key: assessment[key] for key in stored} == stored
        # Loading a model checks it against the reference predictions stored with it.
        assert admin.replay_assessment(assessment_id) in ("same", "different")
    for row in read_backup_table(backup, "models_registry_report"):
        assert admin.get(f"/models/{UUID(row['version_id'])}/report")
    if (expected_path := backup.with_suffix(".json")).exists():
        for path, expected in json.loads(expected_path.read_text()).get("responses", {}).items():
            assert_contains(admin.get(path), expected, path)


def assert_contains(actual, expected, path):
    """Assert that the JSON `actual` equals `expected`, apart from keys added since."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path} {key}")
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item, path)
    else:
        assert actual == expected, path


@pytest.mark.parametrize("name", SITE_NAMES)
def test_stored_site_restored_from_backup_is_complete(site, name):
    backup = DIRECTORY / f"{name}.zip"
    site.run("restore", backup)
    assert_rows_are_kept(site, backup)
    site.start("web")
    assert_results_and_models_are_kept(site, backup)


@pytest.mark.parametrize("name", SITE_NAMES)
def test_stored_site_upgraded_in_place_is_complete(tmp_path, name):
    backup = DIRECTORY / f"{name}.zip"
    with Site(tmp_path / "home") as site:
        shutil.unpack_archive(DIRECTORY / f"{name}-home.tar.xz", site.home)
        site.start("web")
        assert_rows_are_kept(site, backup)
        assert_results_and_models_are_kept(site, backup)


@pytest.mark.parametrize(("name", "task_count"), [("0.1.0-full", 8), ("0.2.0-full", 11)])
def test_stored_site_keeps_token_idempotency_key_schedule_and_queued_jobs(
    tmp_path, name, task_count
):
    expected = json.loads((DIRECTORY / f"{name}.json").read_text())
    jobs = read_backup_table(DIRECTORY / f"{name}.zip", "jobs_job")
    pending_jobs = [job for job in jobs if job["status"] in ("queued", "waiting")]
    assert len({job["task"] for job in pending_jobs}) == task_count
    pending_ids = ", ".join(f"'{UUID(job['id']).hex}'" for job in pending_jobs)
    with Site(tmp_path / "home", PRETEST_JOB_STALE_SECONDS="6") as site:
        shutil.unpack_archive(DIRECTORY / f"{name}-home.tar.xz", site.home)
        reset_expiring_timestamps(site.home)
        site.start()
        admin, request = AdminApiClient(site), expected["idempotency"]
        admin.session.headers["Authorization"] = expected["authorization"]
        response = admin.session.post(
            f"{admin.url}/assessments", json=request["body"], headers=request["headers"]
        )
        assert response.json()["id"] == request["id"]
        schedule = admin.get("/schedules/heart")
        assert [schedule[key] for key in ("every_days", "next_at")] == [
            expected["schedule"][key] for key in ("every_days", "next_at")
        ]
        query = f"SELECT task, status, message FROM jobs_job WHERE id IN ({pending_ids})"
        wait_until(lambda: not site.run_query(f"{query} AND finished_at IS NULL"), 180)
        assert len(site.run_query(query)) == len(pending_jobs)
        assert site.run_query(f"{query} AND status != 'succeeded'") == []
        admin.post("/clinics", key="south", name="South")
        response = admin.session.post(f"{admin.url}/assessments", json=request["body"])
        assert response.json()["clinic"] == "main"
