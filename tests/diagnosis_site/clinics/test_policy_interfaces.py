"""Each clinic's policy and records through CDS Hooks, file scoring, schedules and publication."""

import csv
import io
import json
import math
from zipfile import ZipFile

import pytest
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.utils import timezone

from assessments.models import Assessment
from diagnosis_site.clinics.access import use_clinic
from models_registry.models import Schedule, TrainingRun
from models_registry.selectors import get_active_version
from models_registry.services.schedules import start_due_retraining
from tests.assessments.integrations.builders import (
    build_condition,
    build_hook_request,
    build_patient,
)
from tests.support.training import call_and_run_jobs, generate_training_rows, store_training_rows

SYMPTOM_CODES = ("49727002", "386661006", "89362005", "42984000")  # the four TB symptoms
CSV_TEXT = "age,sex,cough,fever,weight_loss,night_sweats,hiv\n40,male,y,y,n,n,n\n"


@pytest.fixture
def admin_api(create_clinic_api):
    """Return an admin's client. `north` has a TB policy of its own, and `main` the default."""
    api = create_clinic_api("admin")
    policy = {"prevalence": 0.4, "unavailable_tests": ["sputum"], "reason": "Audit"}
    assert api.patch("/api/v1/policies/tb?clinic=north", policy).status_code == 200
    return api


def compute_odds(probability):
    return probability / (1 - probability)


def assert_shifted_to_north(main_probability, north_probability):
    odds_ratio = compute_odds(north_probability) / compute_odds(main_probability)
    assert odds_ratio == pytest.approx(compute_odds(0.4) / compute_odds(0.1))


@pytest.mark.usefixtures("admin_api")
def test_hook_uses_the_policy_of_the_named_or_only_clinic(create_clinic_api):
    today = timezone.localdate().isoformat()
    conditions = [build_condition(code, recordedDate=today) for code in SYMPTOM_CODES]
    body = build_hook_request(build_patient(), *conditions)

    def fetch_result(api, **extra):
        return api.post("/cds-services/tb", body | extra).json()["cards"][0]["extension"]["pretest"]

    api = create_clinic_api("integration", "main", "north")
    main, north = (fetch_result(api, extension={"pretest.clinic": k}) for k in ("main", "north"))
    assert_shifted_to_north(main["probability"], north["probability"])
    assert main["advice"] != north["advice"]
    assert fetch_result(create_clinic_api("integration", "north")) == north


@pytest.mark.usefixtures("admin_api")
def test_scored_file_uses_its_clinics_policy_and_notes_an_assumed_prevalence(
    log_in_member, first_clinic, second_clinic, tmp_path
):
    (path := tmp_path / "today.csv").write_text(CSV_TEXT)

    def score_file(clinic):
        client, stdout, stderr = log_in_member("doctor", clinic), io.StringIO(), io.StringIO()
        data = {"disease": "tb", "file": ContentFile(CSV_TEXT, path.name)}
        url = call_and_run_jobs(lambda: client.post("/score", data)).url
        download = client.get(f"{url}/results.csv").getvalue().decode("utf-8-sig")
        [row] = csv.DictReader(io.StringIO(download))
        call_command("score", "tb", path, "--clinic", clinic.key, stdout=stdout, stderr=stderr)
        assert list(csv.DictReader(io.StringIO(stdout.getvalue()))) == [row]
        is_assumed = clinic == first_clinic
        assert ('data-code="model_note"' in client.get(url).text) == is_assumed
        assert ("10%" in stderr.getvalue()) == is_assumed
        return float(row["probability"])

    assert_shifted_to_north(score_file(first_clinic), score_file(second_clinic))
    assert not Assessment.objects.exists()


@pytest.mark.slow
def test_schedule_with_clinics_trains_on_their_records_only(admin_api, first_clinic, second_clinic):
    for clinic, row_count in ((first_clinic, 150), (second_clinic, 200)):
        with use_clinic(clinic.id):
            store_training_rows("tb", *generate_training_rows(rows=row_count, seed=clinic.id)[:2])
    body = {"every_days": 7, "folds": 2, "repeats": 1}
    assert admin_api.put("/api/v1/schedules/tb", body | {"clinics": ["east"]}).status_code == 400
    assert admin_api.put("/api/v1/schedules/tb", body | {"clinics": ["north"]}).status_code == 200
    Schedule.objects.update(next_at=timezone.now())
    call_and_run_jobs(start_due_retraining, max_jobs=1)
    summary = TrainingRun.objects.get(is_scheduled=True).dataset.summary
    assert (summary["clinics"], summary["records"]) == (["north"], 200)


@pytest.mark.slow
@pytest.mark.usefixtures("admin_api")
def test_publish_command_uses_the_prevalence_of_the_named_clinic(tmp_path):
    version_id, output = get_active_version("tb").id, tmp_path / "bundle.zip"
    with pytest.raises(CommandError):
        call_command("publish", version_id, output, "--clinic", "east")
    assert not output.exists()

    def publish_equation(*arguments):
        call_command("publish", version_id, output, *arguments, stdout=io.StringIO())
        with ZipFile(output) as archive:
            return json.loads(archive.read("equation.json"))

    main, north = publish_equation(), publish_equation("--clinic", "north")
    assert (main["prevalence_origin"], north["prevalence_origin"]) == ("assumed", "site")
    expected_shift = math.log(compute_odds(0.4) / compute_odds(0.1))
    assert north["prevalence_offset"] - main["prevalence_offset"] == pytest.approx(expected_shift)


def test_training_page_names_clinics_and_hides_a_schedule_problem_from_an_analyst(
    admin_api, log_in_member, first_clinic
):
    with use_clinic(first_clinic.id):
        store_training_rows("tb", *generate_training_rows(rows=100)[:2])
    for path in ("training-runs", "validations"):
        response = admin_api.post(f"/api/v1/{path}", {"disease": "tb", "clinics": ["main"]})
        assert response.status_code == 202
    admin_api.put("/api/v1/schedules/tb", {"every_days": 7, "clinics": ["north"]})
    Schedule.objects.update(problem="Only 17 records.")
    page = log_in_member("admin").get("/training").text
    assert page.count('data-code="clinics"><bdi>Main clinic') == 2
    assert all(text in page for text in ("records of <bdi>North clinic", "Only 17"))
    page = log_in_member("analyst", first_clinic).get("/training").text
    assert not any(text in page for text in ("North clinic", "Only 17"))
