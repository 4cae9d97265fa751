from datetime import timedelta

import pytest
import time_machine
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.utils import timezone

from assessments.file_scoring import services
from assessments.file_scoring.selectors import get_storage_name
from assessments.file_scoring.services import delete_expired_uploads
from assessments.models import Assessment
from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease, list_disease_keys
from patients.models import Patient, Visit
from tests.support.workload import generate_csv, generate_labelled_answers

pytestmark = [pytest.mark.usefixtures("starter_models"), pytest.mark.slow]


@pytest.mark.parametrize("key", list_disease_keys())
def test_score_file_matches_api_and_stores_nothing(file_commands, create_api_client, key):
    output = file_commands.score(key, generate_csv(key, 40, seed=2))
    assert output.ok, output.stderr
    assert not any(model.objects.exists() for model in (Patient, Visit, Assessment))
    body = {
        "disease": key,
        "rows": [{"answers": item} for item, _ in generate_labelled_answers(key, 40, seed=2)],
    }
    results = create_api_client("doctor").post("/api/v1/assessments/batch", body).json()["results"]
    probabilities = [float(item) if item else None for item in output.get_column("probability")]
    assert any(probabilities)
    assert probabilities == pytest.approx([item["probability"] for item in results], abs=1e-6)
    assert output.get_column("band") == [item["band"] or "" for item in results]
    assert output.get_column("next_step") == [item["next_step"] for item in results]
    pretest_probabilities = [
        cell and float(cell) for cell in output.get_column("pretest_probability")
    ]
    assert [value or None for value in pretest_probabilities] == pytest.approx(
        [result["pretest_probability"] for result in results], abs=1e-6
    )


def test_score_bad_row_has_red_flag_and_no_probability(file_commands):
    text = "Clinic list\n\nage,sex,bmi,FBS\n50,F,30,90\n50,F,300,90\n50,F,300,400\n50,F,,\n"
    output = file_commands.score("diabetes", text)
    assert output.get_column("row") == ["4", "5", "6", "7"]
    assert [bool(item) for item in output.get_column("probability")] == [True, False, False, False]
    assert output.get_column("band")[1:3] == ["", "urgent"]
    assert "bmi “300”" in output.rows[1]["problem"]
    assert "bmi" in output.rows[3]["problem"]


def test_score_limit_value_with_open_question_has_red_flag(file_commands):
    output = file_commands.score("diabetes", "age,sex,bmi,FBS\n50,F,30,>500\n50,F,30,90\n")
    assert (output.ok, output.questions) == (False, ["limits:fasting_glucose"])
    assert [bool(item) for item in output.get_column("probability")] == [False, True]
    assert output.rows[0]["band"] == "urgent"


def test_score_recoded_rows_have_no_probability(file_commands, reference_dir):
    output = file_commands.score("heart", reference_dir / "uploads/heart-recoded-inverted.csv")
    assert output.get_column("probability") == [""] * 303
    assert all(output.get_column("problem"))


def test_score_formula_and_control_characters_are_escaped(file_commands):
    output = file_commands.score("diabetes", "patient,age,sex,bmi\n=1+1,50,F,\x1b[2J\n")
    assert output.rows[0]["patient"] == "'=1+1"
    assert "\x1b" not in output.stdout + output.stderr


def test_score_page_answered_upload_gives_results_then_expires(
    transactional_db, file_commands, doctor_client, admin_client
):
    text = b"patient,age,sex,bmi,FBS\n007,50,F,30,5.1\n008,60,M,28,19\n"
    with run_jobs_inline():
        body = {"disease": "diabetes", "file": ContentFile(text, "today.csv")}
        url = doctor_client.post("/score", body).url
    [question] = doctor_client.get(url).context["form"].list_questions()
    with run_jobs_inline():
        doctor_client.post(url, {question.name: "mmol/L"})
        assert doctor_client.get(f"{url}/results.csv").status_code == 404  # the job is queued
    assert "Urgent: 1 patient needs care now" in doctor_client.get(url).text
    results = doctor_client.get(f"{url}/results.csv").getvalue().decode("utf-8-sig")
    command_output = file_commands.score(
        "diabetes", text, {"unit:fasting_glucose": "mmol/L"}
    ).stdout
    assert results.splitlines() == command_output.splitlines()
    assert admin_client.get(f"{url}/results.csv").status_code == 404

    names = [get_storage_name(url.removeprefix("/score/"), part) for part in ("upload", "results")]
    assert all(map(default_storage.exists, names))
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        delete_expired_uploads()
    assert not any(map(default_storage.exists, names))
    assert doctor_client.get(url).status_code == 404


def test_start_scoring_transaction_fails_deletes_upload(db, doctor, monkeypatch):
    uploads = []

    def raise_database_error(*arguments, subject):
        uploads.append(get_storage_name(subject, "upload"))
        assert default_storage.exists(uploads[0])
        raise OperationalError

    monkeypatch.setattr(services, "record_audit_entry", raise_database_error)
    with pytest.raises(OperationalError):
        services.start_scoring(
            user=doctor, disease=get_disease("tb"), file=ContentFile(b"age\n30\n")
        )
    assert not default_storage.exists(uploads[0])


def test_score_row_with_two_findings_has_further_advice(file_commands):
    output = file_commands.score("diabetes", "age,sex,bmi,random_glucose,bp\n50,F,30,420,205/125\n")
    assert output.rows[0]["band"] == "urgent"
    assert output.rows[0]["further_advice"] not in output.rows[0]["next_step"]
