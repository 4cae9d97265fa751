"""Seeded concurrent workloads of all patient writes, on PostgreSQL with two web processes."""

import csv
import datetime
import io
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.utils import timezone

from assessments.clinic.views.patients import VISIT_PAGE_SIZE
from tests.support.inventory import find_unregistered_files
from tests.support.site import Site, create_http_session, wait_until

ROUND_COUNT, CLINICIAN_COUNT, OPERATIONS_PER_CLINICIAN = 5, 5, 7
RECORD_NUMBERS = ("P-1", "P-2", "P-3", "P-4")
PERMANENT_NUMBER = "NEVER-ERASED"
ANSWERS = {"age": 50, "sex": "male", "chest_pain_type": "typical", "acute_chest_pain": False}
OPERATION_WEIGHTS = {
    "assess_patient": 6,
    "correct_record": 4,
    "record_outcome": 4,
    "merge_patients": 2,
    "erase_patient": 2,
    "read_page": 4,
}
UUID_PATTERN = "[0-9a-f-]{36}"


class Workload:
    """Sends requests, and records each write that the site acknowledges."""

    def __init__(self, site):
        self.site = site
        self.headers = {"Authorization": site.create_client("admin").headers["Authorization"]}
        self.cookies = site.create_first_admin().cookies
        self.unique_numbers = count(1)
        self.acknowledged = []  # (operation, response body)
        self.import_dates = {}  # the date of each committed import's rows, by import id
        self.withdrawn_ids = set()

    def send_request(self, method, path, **options):
        """Send a `method` request to `path` and return the response. Races may give 404 or 409.

        A 5xx status fails the test.
        """
        with create_http_session() as session:
            response = session.request(
                method,
                self.site.url + path,
                headers=self.headers,
                cookies=self.cookies,
                timeout=60,
                **options,
            )
        assert response.status_code in (200, 201, 202, 204, 404, 409), (path, response.text)
        return response

    def send_write(self, operation, method, path, **body):
        response = self.send_request(method, f"/api/v1{path}", json=body or None)
        if response.ok:
            self.acknowledged.append((operation, response.json()))

    def list_rows(self, path):
        page = self.send_request("GET", f"/api/v1{path}", params={"limit": 500}).json()
        assert page["next"] is None
        return page["results"]

    def list_acknowledged_writes(self, operation):
        return [body for name, body in self.acknowledged if name == operation]

    def get_unique_answers(self):
        return ANSWERS | {"cholesterol": 150 + next(self.unique_numbers) / 10}

    def choose_patient_ids(self, generator, patient_count):
        ids = [p["id"] for p in self.list_rows("/patients") if p["record_number"] in RECORD_NUMBERS]
        return generator.sample(ids, patient_count) if len(ids) >= patient_count else []

    def choose_record(self, generator):
        return generator.choice(self.list_rows("/records")[:8])

    def assess_patient(self, generator):
        body = {"answers": self.get_unique_answers(), "patient": generator.choice(RECORD_NUMBERS)}
        self.send_write("assess_patient", "POST", "/assessments", disease="heart", **body)

    def correct_record(self, generator):
        record = self.choose_record(generator)
        body = {"answers": self.get_unique_answers(), "revises": record["revision"]}
        if record["patient"] != self.permanent_id and generator.random() < 0.3:
            body["patient"] = generator.choice(RECORD_NUMBERS)
        self.send_write("correct_record", "POST", f"/records/{record['id']}/revisions", **body)

    def record_outcome(self, generator):
        path = f"/records/{self.choose_record(generator)['id']}/outcome"
        test = f"Test {next(self.unique_numbers)}"
        self.send_write("record_outcome", "POST", path, outcome=True, test=test)

    def merge_patients(self, generator):
        if ids := self.choose_patient_ids(generator, 2):
            self.send_write("merge_patients", "POST", f"/patients/{ids[0]}/merge", duplicate=ids[1])

    def erase_patient(self, generator):
        for patient_id in self.choose_patient_ids(generator, 1):
            self.send_write("erase_patient", "DELETE", f"/patients/{patient_id}")

    def read_page(self, generator):
        record = self.choose_record(generator)
        paths = [
            "/worklist",
            "/api/v1/assessments",
            f"/records/{record['id']}",
            f"/patients/{record['patient']}",
            f"/api/v1/patients/{record['patient']}/export",
            *(f"/assessments/{assessment_id}" for assessment_id in record["assessments"][-1:]),
        ]
        self.send_request("GET", generator.choice(paths))

    def add_permanent_patient(self):
        body = {"disease": "heart", "answers": ANSWERS, "patient": PERMANENT_NUMBER}
        self.send_write("assess_patient", "POST", "/assessments", **body)
        self.permanent_id = self.list_rows("/patients")[0]["id"]

    def run_round(self, round_index):
        """Upload a file, then commit it and withdraw an earlier one during clinicians' writes."""
        date = (timezone.localdate() - datetime.timedelta(round_index + 2)).isoformat()
        others = random.Random(round_index).sample(RECORD_NUMBERS, round_index % 3)
        import_id = self.upload_file([PERMANENT_NUMBER, *others], date)
        with ThreadPoolExecutor(CLINICIAN_COUNT) as pool:
            seeds = (f"{round_index} {index}" for index in range(CLINICIAN_COUNT))
            futures = [pool.submit(self.run_clinician, seed) for seed in seeds]
            if round_index in (2, 3):
                self.withdraw_oldest_import()
            self.send_request("POST", f"/api/v1/imports/{import_id}/commit", json={})
        for future in futures:
            future.result()
        status = self.wait_until_idle(import_id)
        assert status in ("committed", "abandoned")  # the second if a patient in it was erased
        if status == "committed":
            self.import_dates[import_id] = date

    def run_clinician(self, seed):
        generator = random.Random(seed)
        names, weights = zip(*OPERATION_WEIGHTS.items(), strict=True)
        for name in generator.choices(names, weights, k=OPERATIONS_PER_CLINICIAN):
            getattr(self, name)(generator)

    def upload_file(self, numbers, date):
        rows = [f"{number},{date},50,male,typical" for number in numbers]
        content = "\n".join(["patient,date,age,sex,chest_pain_type", *rows])
        form = {"data": {"disease": "heart"}, "files": {"file": ("visits.csv", content)}}
        import_id = self.send_request("POST", "/api/v1/imports", **form).json()["id"]
        assert self.wait_until_idle(import_id) == "ready"
        return import_id

    def withdraw_oldest_import(self):
        for import_id in sorted(self.import_dates.keys() - self.withdrawn_ids)[:1]:
            assert self.send_request("POST", f"/api/v1/imports/{import_id}/withdraw").ok
            self.withdrawn_ids.add(import_id)

    def wait_until_idle(self, import_id):
        """Wait until import `import_id` has no running job, and return its status."""

        def get_idle_status():
            status = self.send_request("GET", f"/api/v1/imports/{import_id}").json()["status"]
            return status not in ("checking", "committing") and status

        return wait_until(get_idle_status, interval=0.2)


def assert_only_erasure_removed_writes(workload):
    """Assert that each acknowledged write is stored, or counted by an acknowledged erasure."""
    erased_counts = Counter()
    for erasure in workload.list_acknowledged_writes("erase_patient"):
        erased_counts.update({name: erasure[name] for name in ("assessments", "outcomes")})
    assessment_ids = {body["id"] for body in workload.list_acknowledged_writes("assess_patient")}
    for record in workload.list_acknowledged_writes("correct_record"):
        assessment_ids.update(record["assessments"])
    outcome_ids = {body["id"] for body in workload.list_acknowledged_writes("record_outcome")}
    records = [
        workload.send_request("GET", f"/api/v1/records/{record['id']}").json()
        for record in workload.list_rows("/records")
    ]
    stored_assessment_ids = {id for record in records for id in record["assessments"]}
    stored_outcome_ids = {outcome["id"] for record in records for outcome in record["outcomes"]}
    # A correction that is erased before its response is read gives 404, so it counts here only.
    unacknowledged_count = len(
        workload.site.run_query(
            "SELECT 1 FROM audit_auditentry WHERE action = 'assessment.created'"
        )
    ) - len(assessment_ids)
    missing_count = len(assessment_ids - stored_assessment_ids)
    assert missing_count + unacknowledged_count == erased_counts["assessments"]
    assert len(outcome_ids - stored_outcome_ids) == erased_counts["outcomes"]
    assert not workload.site.run_query(
        "SELECT 1 FROM audit_auditentry JOIN patients_patient ON patients_patient.id = patient "
        "WHERE action = 'patient.erased'"
    )
    records_by_date = {r["date"]: r for r in records if r["patient"] == workload.permanent_id}
    for import_id, date in workload.import_dates.items():
        record = records_by_date.get(date)
        if import_id in workload.withdrawn_ids:
            assert not record or record["assessments"] or record["outcomes"]
        else:
            assert record


def assert_endpoints_are_consistent(workload):
    """Assert that the patient's page, the API, the export and the CSV have the same records."""
    committed_ids = {None, *workload.import_dates} - workload.withdrawn_ids
    numbers_by_record = {}
    for patient in workload.list_rows("/patients"):
        patient_id = patient["id"]
        records = workload.list_rows(f"/records?patient={patient_id}")
        numbers_by_record |= {record["id"]: patient["record_number"] for record in records}
        page_numbers = range(1, len(records) // VISIT_PAGE_SIZE + 2)
        pages = [
            workload.send_request("GET", f"/patients/{patient_id}?page={n}").text
            for n in page_numbers
        ]
        export = workload.send_request("GET", f"/api/v1/patients/{patient_id}/export").json()
        assert (
            {record["id"] for record in records}
            == set(re.findall(f'href="/records/({UUID_PATTERN})/outcome"', "".join(pages)))
            == {row["id"] for row in export["records"] if row["origin"] in committed_ids}
        )
        assert (
            {id for record in records for id in record["assessments"]}
            == {row["id"] for row in workload.list_rows(f"/assessments?patient={patient_id}")}
            == {row["id"] for row in export["assessments"]}
        )
    download = workload.send_request("GET", "/records/heart/export.csv").content.decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(download))
    assert {row["visit"]: row["patient"] for row in rows} == numbers_by_record


@pytest.mark.slow
def test_site_under_concurrent_writes_stays_consistent(tmp_path, database_url):
    variables = {"PRETEST_WEB_PROCESSES": "2", "PRETEST_WORKER_PROCESSES": "1"}
    with Site(tmp_path / "home", DATABASE_URL=database_url, **variables) as site:
        site.start()
        workload = Workload(site)
        workload.add_permanent_patient()
        for round_index in range(ROUND_COUNT):
            workload.run_round(round_index)

        assert {name for name, _ in workload.acknowledged} == OPERATION_WEIGHTS.keys() - {
            "read_page"
        }
        assert set() < workload.withdrawn_ids < workload.import_dates.keys()
        assert_only_erasure_removed_writes(workload)
        assert_endpoints_are_consistent(workload)
        assert '"ERROR"' not in site.log_path.read_text().upper()
        files = [path for path in site.home.rglob("*") if path.is_file()]
        assert find_unregistered_files(site.home, files) == []
        statistics = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
        assert site.run_query(statistics) == [(0,)]
