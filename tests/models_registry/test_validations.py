from io import StringIO
from uuid import uuid4

import numpy as np
import pytest
from django.core.management import call_command
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from diseases import get_disease
from diseases.validation import validate_answers
from models_registry.estimation import estimate_with_predictor, find_answered_rows
from models_registry.models import ModelVersion, TrainingRun, Validation
from models_registry.services.policy import set_policy
from models_registry.serving import get_active_model_and_policy, resolve_prevalence
from models_registry.training.settings import TrainingSettings
from models_registry.validations.services import start_validation
from patients.imports.cohorts import import_synthetic_cohort
from patients.models import Patient, Visit
from patients.models.imports import Import
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stub_charts")]


def store_simulated_rows(key="tb", row_count=600, *, shift=0.0, slope=1.0):
    """Store rows whose outcomes follow the served log-odds, times `slope`, plus `shift`.

    Returns the served probabilities and the outcomes.
    """
    disease, (model, policy) = get_disease(key), get_active_model_and_policy(key)
    entered = generate_training_rows(key, row_count)[0]
    answers = validate_answers(disease, entered)[0]
    rows = find_answered_rows(disease, answers, model.card.required)
    offset = resolve_prevalence(model, policy).offset
    log_odds = estimate_with_predictor(disease, answers, model.predictor, offset).total[rows]
    y = np.random.default_rng(0).random(len(log_odds)) < expit(slope * log_odds + shift)
    store_training_rows(key, entered[rows], y, [f"<b>{index % 3}" for index in range(len(y))])
    return expit(log_odds), y


def run_validation(user, key="tb", version_id=None, **options):
    settings = TrainingSettings.from_input(options)
    validation = call_and_run_jobs(
        lambda: start_validation(
            user=user, disease=get_disease(key), settings=settings, version_id=version_id
        )
    )
    validation = Validation.objects.get(id=validation.id)
    assert validation.status == "succeeded", validation.message
    return validation


def count_exclusions(report):
    return {row["code"]: row["records"] for row in report["left_out"]}


def test_validation_site_policy_reproduces_served_estimates(admin):
    changes = {"prevalence": 0.3, "intermediate_from": 0.125, "high_from": 0.405}
    set_policy(user=admin, disease=get_disease("tb"), reason="Local audit", **changes)
    probabilities, y = store_simulated_rows()
    version_count = ModelVersion.objects.count()
    report = run_validation(admin).report
    metrics = report["metrics"]
    assert (report["records"], report["served_prevalence"]) == (len(y), 0.3)
    assert metrics["auroc"]["value"] == pytest.approx(roc_auc_score(y, probabilities))
    assert metrics["brier"]["value"] == pytest.approx(brier_score_loss(y, probabilities))
    expected_counts = [(y & (probabilities >= threshold)).sum() for threshold in (0.125, 0.405)]
    assert [band["true_positives"] for band in metrics["bands"]] == expected_counts
    assert metrics["pooled"]["auroc"]["sites"] == 3
    assert report["verdict"]["code"] == "works"
    assert ModelVersion.objects.count() == version_count
    case_control = run_validation(admin, sampling="case_control").report["metrics"]
    assert [band["true_positives"] for band in case_control["bands"]] == expected_counts


@pytest.mark.parametrize(
    ("options", "expected_code", "has_metrics"),
    [
        ({"shift": 1.5}, "miscalibrated", True),
        ({"slope": 0}, "poor_discrimination", True),
        ({"row_count": 150}, "too_few_cases", True),
        ({"row_count": 15}, "too_few_cases", False),
    ],
)
def test_validation_simulated_outcomes_gives_verdict(
    admin, admin_client, options, expected_code, has_metrics
):
    store_simulated_rows(**options)
    validation = run_validation(admin)
    assert validation.report["verdict"]["code"] == expected_code
    assert bool(validation.report["metrics"]) == has_metrics
    page = admin_client.get(validation.get_absolute_url()).text
    assert ("/training/tb/update" in page) == has_metrics
    assert "<b>" not in page


def test_validation_trained_version_excludes_its_patients(admin):
    store_training_rows("tb", *generate_training_rows())
    version = train_best_version(folds=2)
    report = run_validation(admin, version_id=version.id).report
    assert (report["records"], report["verdict"]["code"]) == (0, "too_few_cases")
    trained_count = count_exclusions(report)["trained_on"]
    assert trained_count >= version.run.dataset.summary["records"]
    store_training_rows("tb", *generate_training_rows(seed=1))
    report = run_validation(admin, version_id=version.id).report
    assert report["records"] + sum(count_exclusions(report).values()) == 600
    assert 200 < report["records"] <= 300
    assert report["metrics"]["against_live"]["version"] == 1


def test_validation_reference_test_changes_no_metric(admin):
    entered, y, _ = generate_training_rows()
    column = [field.name for field in get_disease("tb").fields].index("sputum_test_positive")
    for site, values in (("without", np.nan), ("with", y)):
        entered[:, column] = values
        store_training_rows("tb", entered, y, [site] * len(y))
    first, second = (run_validation(admin, sites=[site]).report for site in ("without", "with"))
    assert first["records"] == second["records"]
    assert first["metrics"]["brier"] == second["metrics"]["brier"]


def test_validation_api_rf_cl_returns_report_without_record_ids(create_api_client):
    client = create_api_client("admin")
    assert (
        client.post("/api/v1/validations", {"disease": "heart"}).json()["errors"][0]["code"]
        == "no_records"
    )
    store_simulated_rows("heart", 300)
    body = {"disease": "heart", "model": str(uuid4())}
    assert client.post("/api/v1/validations", body).json()["errors"][0]["code"] == "not_found"
    response = call_and_run_jobs(lambda: client.post("/api/v1/validations", {"disease": "heart"}))
    assert (response.status_code, response.json()["status"]) == (202, "queued")
    detail = client.get(response["Location"]).json()
    assert ModelVersion.objects.get(id=detail["model"]).method == "rf_cl"
    assert detail["report"]["metrics"]["auroc"]["value"] > 0.6
    assert not any(str(id) in str(detail) for id in Visit.objects.values_list("id", flat=True))
    assert client.get("/api/v1/validations").json()["results"][0]["verdict"] == detail["verdict"]
    assert AuditEntry.objects.filter(action="validation.started", subject=detail["id"]).exists()
    assert create_api_client("doctor", "other").get(response["Location"]).status_code == 403


def test_validate_command_prints_pooled_metrics(transactional_db, starter_models):
    store_simulated_rows("diabetes", 500)
    output = StringIO()
    call_command("validate", "diabetes", stdout=output)
    pooled = Validation.objects.get().report["metrics"]["pooled"]["auroc"]
    assert f"AUROC {pooled['value']:.2f} ({pooled['low']:.2f}" in output.getvalue()


def test_import_page_one_click_shows_verdict(admin, open_page):
    with run_jobs_inline():
        import_synthetic_cohort(user=admin, disease=get_disease("tb"), row_count=600)
    page = open_page(admin)
    page.goto(f"/imports/{Import.objects.get().id}")
    page.get_by_role("button", name="Does the model work").click()
    page.get_by_role("heading", name="In progress").wait_for()
    run_job(Validation.objects.get().job_id)
    verdict = Validation.objects.get().report["verdict"]
    assert verdict["code"] == "unreliable_records"  # the records are synthetic
    page.get_by_role("heading", name=verdict["headline"]).wait_for()
    page.get_by_label("Flag patients").fill("42")
    page.get_by_text("Flagging from 42%").wait_for()


def test_update_page_starts_update_run(admin_client):
    store_training_rows("tb", *generate_training_rows())
    call_and_run_jobs(
        lambda: admin_client.post("/training/tb/update", {"source": "hospital"}), max_jobs=0
    )
    assert TrainingRun.objects.get().settings["methods"] == ["update"]


def test_validation_with_repeat_visits_states_the_record_count(admin):
    entered_values, y, *_ = generate_training_rows("tb", 200)
    patient_ids = [Patient.objects.create(record_number=str(n)).id for n in range(100)]
    store_training_rows("tb", entered_values, y, patients=patient_ids * 2)
    report = run_validation(admin).report
    assert report["records"] > report["cases"] + report["controls"]
    assert f"{report['records']} records" in report["verdict"]["text"][0]
