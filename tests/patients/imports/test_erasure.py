"""Erasing a patient who is in an open import, a commit in progress or a scored file."""

from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from assessments.clinic.services.patients import erase_patient
from assessments.file_scoring import tasks as scoring_tasks
from diagnosis_site.jobs.runner import run_jobs_inline
from patients.imports import tasks, transactions, writer
from patients.models import Visit
from patients.services.patients import add_patient
from tests.support.files import build_workbook

pytestmark = pytest.mark.slow

NUMBER, NAME = "ZQ-4471", "Zenobia Quillfeather"
HEADER = "patient,name,date,age,sex,cough\n"
ROW = f"{NUMBER},{NAME},2024-03-01,30,F,yes\n"
OTHER_ROW = "ZQ-44710,Bo Example,2024-03-02,45,M,no\n"


@pytest.fixture
def erase_patient_by_number(transactional_db, admin):
    patient = add_patient(user=admin, record_number=NUMBER, name=NAME)
    return lambda: erase_patient(user=admin, patient_id=patient.id)


@pytest.fixture
def find_traces():
    """Return a function that lists the tables and new files that mention the patient."""
    root = Path(default_storage.path(""))
    earlier_files = set(root.rglob("*"))

    def list_traces():
        contents = {model: str(list(model.objects.values())) for model in apps.get_models()}
        for path in set(root.rglob("*")) - earlier_files:
            contents[path] = path.read_text(errors="replace") if path.is_file() else ""
        contents = {key: text.replace("ZQ-44710", "") for key, text in contents.items()}
        return [key for key, text in contents.items() if NUMBER in text or "Quillfeather" in text]

    return list_traces


def test_erase_patient_in_open_import_abandons_only_that_import(
    importer, erase_patient_by_number, find_traces
):
    importer.commit(importer.upload(HEADER + ROW, name=f"{NAME}.csv"))
    holding = importer.upload(HEADER + ROW.replace("yes", "no") + OTHER_ROW)
    unrelated = importer.upload(HEADER + OTHER_ROW)
    assert len(find_traces()) > 2
    erase_patient_by_number()
    assert find_traces() == []
    assert importer.client.post(importer.get_url(holding, "/commit"), {}).status_code == 409
    assert importer.commit(unrelated)["status"] == "committed"


def test_erase_patient_named_on_another_sheet_abandons_import(importer, erase_patient_by_number):
    content = build_workbook(
        Register=[["age", "sex", "cough"], [30, "F", "yes"]], Calls=[["QUILLFEATHER, Zenobia"]]
    )
    file_import = importer.upload(content)
    erase_patient_by_number()
    assert importer.reload(file_import)["status"] == "abandoned"


def test_erase_short_record_number_matches_only_its_column(importer, admin):
    patient = add_patient(user=admin, record_number="45")
    entries = [importer.upload(f"patient,age,cough\n{row},yes\n") for row in ("45,30", "77,45")]
    erase_patient(user=admin, patient_id=patient.id)
    assert [importer.reload(file_import)["status"] for file_import in entries] == [
        "abandoned",
        "ready",
    ]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(tasks, "build_plan"), (writer.ImportWriter, "_add_visits"), (tasks, "serialize_mapping")],
)
def test_erase_during_commit_does_not_recreate_patient(
    importer, erase_patient_by_number, find_traces, monkeypatch, owner, name
):
    file_import = importer.upload(HEADER + OTHER_ROW + ROW)
    step = getattr(owner, name)

    def run_step_then_erase(*arguments):
        monkeypatch.setattr(owner, name, step)
        result = step(*arguments)
        erase_patient_by_number()
        return result

    monkeypatch.setattr(transactions, "CHUNK_ROWS", 1)
    monkeypatch.setattr(owner, name, run_step_then_erase)
    assert importer.commit(file_import)["status"] == "abandoned"
    assert find_traces() == []
    assert not Visit.objects.exists()


@pytest.mark.parametrize("is_running", [False, True])
def test_erase_patient_in_scored_file_deletes_it(
    erase_patient_by_number, find_traces, starter_models, doctor_client, monkeypatch, is_running
):
    def score_csv(rows):
        body = {"disease": "tb", "file": ContentFile((HEADER + rows).encode(), "today.csv")}
        with run_jobs_inline():
            return doctor_client.post("/score", body).url

    def erase_then_store(*arguments):
        monkeypatch.undo()
        erase_patient_by_number()
        scoring_tasks.replace_stored_file(*arguments)

    unrelated_url = score_csv(OTHER_ROW)
    if is_running:
        monkeypatch.setattr(scoring_tasks, "replace_stored_file", erase_then_store)
    url = score_csv(ROW + OTHER_ROW)
    if not is_running:
        erase_patient_by_number()
    assert find_traces() == []
    assert doctor_client.get(url).context["job"].status == "failed"
    assert doctor_client.get(f"{unrelated_url}/results.csv").getvalue()
