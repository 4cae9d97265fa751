import csv
import io
from pathlib import Path

import pytest

from diagnosis_site.jobs import broker
from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from diseases import list_disease_keys
from patients.models import Revision, Visit
from tests.patients.imports.support import get_records
from tests.support.browser import assert_accessible

pytestmark = pytest.mark.slow

CLINIC_CSV = b"""MRN,Name,Age,Sex,FBS,Girth,<b>Notes</b>,Diabetes
001,Ada Example,50,1,7.8,101,,yes
002,Bo Example,60,2,5.1,108,,no
003,Cy Example,400,2,,110,,
"""


@pytest.fixture
def run_pending_job(monkeypatch):
    """Return a function that runs the job that `page` is polling, and waits for the reload."""
    queued_job_ids = []
    monkeypatch.setattr(broker, "send_jobs", lambda job_ids, lane: queued_job_ids.extend(job_ids))

    def run_job_and_wait(page):
        page.get_by_role("progressbar").wait_for()
        with page.expect_navigation():
            run_job(queued_job_ids.pop())

    return run_job_and_wait


def test_import_pages_upload_to_withdrawal_store_then_hide_rows(open_page, admin, run_pending_job):
    page = open_page(admin)
    page.goto("/imports")
    assert_accessible(page)
    page.get_by_role("radio", name="Diabetes").check()
    page.locator("[type=file]").set_input_files(
        {"name": "clinic.csv", "mimeType": "text/csv", "buffer": CLINIC_CSV}
    )
    page.get_by_role("button", name="Check the file").click()
    run_pending_job(page)

    page.get_by_role("heading", name="3 questions about this file").wait_for()
    assert_accessible(page)
    page.get_by_label("What does “1” mean").select_option("female")
    page.get_by_label("What does “2” mean").select_option("male")
    page.get_by_label("Which unit").select_option("mmol/L")
    page.get_by_role("button", name="Save and check again").click()
    run_pending_job(page)

    page.get_by_role("link", name="Change the mapping").click()
    assert_accessible(page)
    page.get_by_role("group", name="Girth").get_by_label("Holds").select_option("waist")
    page.get_by_role("button", name="Save and check again").click()
    run_pending_job(page)

    page.get_by_text("not kept: Name, <b>Notes</b>").wait_for()
    page.get_by_role("row", name="4 Age 400").wait_for()
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download every problem").click()
    assert "4,Age,400,out_of_range" in Path(download.value.path()).read_text()
    page.get_by_role("button", name="Commit").click()
    page.get_by_text("This file has 1 bad row").wait_for()
    page.get_by_label("Leave out the 1 bad row").check()
    page.get_by_role("button", name="Commit").click()
    run_pending_job(page)

    page.get_by_text("2 new records stored").wait_for()
    assert Revision.objects.earliest("id").answers == (
        {"age": 50, "sex": "female", "waist": 101}
        | {"fasting_glucose": {"value": 7.8, "unit": "mmol/L"}}
    )
    page.get_by_role("link", name="Withdraw").click()
    page.get_by_role("button", name="Withdraw the import").click()
    page.get_by_text("Its records are hidden").wait_for()
    assert not Visit.objects.visible().exists()


@pytest.mark.parametrize("key", list_disease_keys())
def test_template_download_parses_without_questions(file_commands, doctor_client, key):
    template, dictionary = (
        doctor_client.get(f"/records/{key}/{name}.csv").getvalue().decode("utf-8-sig")
        for name in ("template", "dictionary")
    )
    header = template.strip().split(",")
    assert [row["column"] for row in csv.DictReader(io.StringIO(dictionary))][
        : len(header)
    ] == header
    row = {"patient": "007", "age": "50", "sex": "male", "outcome": "no"}
    output = file_commands.check(key, template + ",".join(row.get(name, "") for name in header))
    assert output.rows == [row]
    assert "not kept" not in output.stderr


def test_synthetic_button_submitted_commits_cohort(transactional_db, admin_client):
    with run_jobs_inline():
        url = admin_client.post("/imports/synthetic", {"disease": "heart"}).url
    assert "2,000 new records stored" in admin_client.get(url).text
    assert Visit.objects.visible().filter(source="synthetic").count() == 2000


def test_review_pages_conflicts_decided_by_row_and_in_bulk(
    open_page, admin, importer, run_pending_job
):
    header = "patient,date,age,sex,cough,fever,outcome\n"
    rows = "".join(f"P{index},2024-03-01,30,F,yes,no,\n" for index in range(60))
    first = importer.import_file(header + rows + "Q1,2024-04-01,50,F,yes,no,no\n")
    rows = rows.replace("yes,no,", "yes,yes,no") + "Q1,2024-02-01,80,M,no,no,no\n"
    file_import = importer.upload(header + rows)
    page = open_page(admin)
    page.goto(f"/imports/{file_import['id']}")
    for title in ("Patient mismatches 1", "Conflicts 60", "Late results 60"):
        page.get_by_role("heading", name=title).wait_for()
    assert_accessible(page)
    page.get_by_role("link", name="Decide one by one (conflicts)").click()
    page.get_by_role("link", name="Next page").click()
    page.get_by_role("row", name="P57").get_by_label("Use the file").check()
    assert_accessible(page)
    page.get_by_role("button", name="Save and check again").click()
    run_pending_job(page)
    page.get_by_role("button", name="Save and check again").click()  # with the suggestions
    run_pending_job(page)
    page.get_by_role("button", name="Commit").click()
    run_pending_job(page)
    records = get_records()
    assert [number for number, record in records.items() if record["fever"]] == ["P57"]
    assert records["P0"]["outcome"] is False

    page.goto(f"/imports/{first['id']}/withdraw")
    page.get_by_text("1 record that only this file holds").wait_for()
    page.get_by_role("button", name="Withdraw the import").click()
    page.get_by_role("link", name="Purge").click()
    assert_accessible(page)
    page.get_by_role("button", name="Purge the import").click()
    run_pending_job(page)
    page.get_by_text("hidden records were deleted").wait_for()
    assert Visit.objects.count() == 60
