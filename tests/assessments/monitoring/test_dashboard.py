from datetime import timedelta
from importlib import import_module

import pytest
import time_machine
from django.apps import apps
from django.db import transaction
from django.utils import timezone
from sklearn.metrics import roc_auc_score

from assessments.clinic.services.visits import correct_visit, create_opinion, record_outcome
from assessments.inputs import AssessmentInput
from assessments.models import Assessment, Review
from assessments.monitoring.selectors import list_active_notices
from assessments.monitoring.services import enqueue_review, enqueue_review_if_due
from assessments.monitoring.tasks import RECALL_INDEX_TASK
from assessments.services import create_assessment
from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from diagnosis_site.jobs.services import enqueue_job
from diseases import get_disease, list_disease_keys
from models_registry.features import build_features
from models_registry.learning.profile import build_profile
from models_registry.models import ModelVersion, SitePolicy
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.models import Source, Visit
from patients.services.visits import OutcomeInput
from tests.assessments.monitoring.simulation import simulate_clinic
from tests.support.patients import BASELINE_ANSWERS

TB = get_disease("tb")


@pytest.fixture(autouse=True)
def synthetic_training_profile(starter_models):
    X = generate_synthetic_cohort(TB, 2000, seed=0).answers.get_matrix(TB.starter_inputs)
    profile = build_profile(X, build_features(TB, TB.starter_inputs))
    ModelVersion.objects.filter(disease="tb").update(profile=profile)


def run_review(disease="tb"):
    run_job(enqueue_review().id)
    return Review.objects.get(disease=disease).figures


def store_assessment(user, disease="tb", **changes):
    assessment_input = AssessmentInput(BASELINE_ANSWERS[disease] | changes)
    return Assessment.objects.get(
        id=create_assessment(
            user=user, disease=get_disease(disease), assessment_input=assessment_input
        )["id"]
    )


@pytest.mark.slow
def test_review_without_shift_has_metrics_and_no_notice(admin, admin_client):
    simulate_clinic(admin, "tb", 600, seed=1)
    assert Assessment.objects.filter(probability=None).exists()  # withheld by a reference test
    [source] = run_review()["sources"]
    probabilities, outcomes = zip(
        *Assessment.objects.values_list("result__monitored_probability", "visit__outcomes__result"),
        strict=True,
    )
    assert source["performance"]["auroc"]["value"] == pytest.approx(
        roc_auc_score(outcomes, probabilities)
    )
    assert list_active_notices(admin) == []
    assert "Calibration slope" in admin_client.get("/monitoring").text


@pytest.mark.slow
def test_review_with_prevalence_shift_has_notice_until_policy_changes(
    admin, admin_client, doctor_client
):
    simulate_clinic(admin, "tb", 600, seed=1, odds_ratio=3)
    run_review()
    assert [notice.kind for notice in list_active_notices(admin)] == ["calibration"]
    for page in ("/", "/monitoring/tb"):
        page_text = admin_client.get(page).text
        assert "estimates are too low" in page_text
        assert "recalibrate" in page_text
        assert "?disease=tb" in page_text
        assert "/models/tb/policy" in page_text
    assert "too low" not in doctor_client.get("/").text

    SitePolicy.objects.create(disease="tb", prevalence=0.25, intermediate_from=0.05, high_from=0.1)
    assert list_active_notices(admin) == []
    run_job(enqueue_review_if_due().id)
    assert Review.objects.get().figures["sources"][0]["performance"]["prevalence"] == 0.25
    assert list_active_notices(admin) == []


@pytest.mark.slow
def test_review_with_input_shift_has_drift_notice(admin):
    simulate_clinic(admin, "tb", 300, seed=1, transform=lambda row: row | {"age": row["age"] + 12})
    run_review()
    [notice] = list_active_notices(admin)
    assert (notice.kind, notice.text[-7:]) == ("drift", "in age.")


@pytest.mark.slow
def test_review_with_corrections_counts_visits_once_and_only_confirmed_outcomes(
    admin, doctor, admin_client
):
    first, second, third = (store_assessment(doctor, hiv=True) for _ in range(3))
    assessment_input = AssessmentInput(BASELINE_ANSWERS["tb"] | {"hiv": True, "age": 61})
    correct_visit(
        user=doctor, visit_id=first.visit_id, assessment_input=assessment_input, revises=1
    )
    for assessment, finding in [
        (first, OutcomeInput(result=False)),
        (first, OutcomeInput(result=True)),
        (second, OutcomeInput(result=True)),
        (second, OutcomeInput(result=True, status="clinical")),
    ]:
        record_outcome(user=doctor, visit_id=assessment.visit_id, finding=finding)
    for user, agrees in [(doctor, True), (doctor, False), (admin, True)]:
        create_opinion(user=user, assessment_id=third.id, agrees=agrees, reason="Because")

    metrics = run_review()
    [high] = metrics["bands"]
    assert (high["assessments"], high["confirmed"], high["positive"]["value"]) == (3, 1, 1)
    assert (metrics["opinions"], metrics["disagreement"]["value"]) == (2, 0.5)
    page = admin_client.get("/monitoring").text
    assert "Too few outcomes" in page
    assert "AUROC" not in page


def test_review_of_earlier_release_results_groups_them_by_estimator(doctor):
    for changes, estimated_by in [
        ({}, "published_score"),
        ({}, "published_score"),
        ({"thallium": "reversible"}, "model"),
        ({"acute_chest_pain": True}, None),
    ]:
        stored = store_assessment(doctor, "heart", **changes)
        if estimated_by:
            del stored.result["monitored_probability"]
            result = stored.result | {"estimated_by": estimated_by}
            Assessment.objects.filter(id=stored.id).update(
                result=result, monitored_probability=None
            )
        record_outcome(user=doctor, visit_id=stored.visit_id, finding=OutcomeInput(result=False))
    import_module("assessments.migrations.0003_monitoring_index").copy_monitored_columns(apps, None)
    sources = run_review("heart")["sources"]
    assert [(s["led_by"], s.get("performance", {}).get("outcomes")) for s in sources] == [
        ("model", 1),
        ("published_score", 2),
        ("none", None),
    ]


def test_review_enqueues_the_job_that_closes_resolved_assessments(doctor):
    assessment = store_assessment(doctor, hiv=True)
    run_review()
    assert not Assessment.objects.get(id=assessment.id).is_closed
    run_job(Job.objects.get(task=RECALL_INDEX_TASK).id)
    assert Assessment.objects.get(id=assessment.id).is_closed


def test_recall_job_after_a_successful_run_checks_only_later_changes(doctor, monkeypatch):
    monkeypatch.setattr("assessments.clinic.services.worklist.RECHECK_SAMPLE_SIZE", 0)
    with time_machine.travel(timezone.now() - timedelta(hours=1)):
        earlier = store_assessment(doctor, hiv=True)
    run_job(enqueue_job(RECALL_INDEX_TASK).id)
    assert Assessment.objects.filter(id=earlier.id, is_closed=True).update(is_closed=False)
    later = store_assessment(doctor, hiv=True)
    run_job(enqueue_job(RECALL_INDEX_TASK).id)
    assert list(Assessment.objects.filter(is_closed=True)) == [later]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_review_on_several_connections_equals_review_on_one(doctor):
    for key in list_disease_keys():
        store_assessment(doctor, key)
    reviews = Review.objects.order_by("id").values_list("disease", "figures")
    with run_jobs_inline(), transaction.atomic():  # which limits the job to one connection
        run_job(enqueue_review().id)
    expected = list(reviews.all())
    Review.objects.all().delete()
    with run_jobs_inline():
        enqueue_review()
    assert [key for key, _ in expected] == list(list_disease_keys())
    assert list(reviews.all()) == expected


def test_review_omits_assessments_of_visits_from_other_sources(doctor):
    _, synthetic = (store_assessment(doctor) for _ in range(2))
    Visit.objects.filter(id=synthetic.visit_id).update(source=Source.SYNTHETIC)
    metrics = run_review()
    assert (metrics["assessments"], metrics["drift"]["patients"]) == (1, 1)


def test_enqueue_review_if_due_without_data_change_returns_none(doctor):
    no_delay = timedelta(0)
    assert enqueue_review_if_due(no_delay) is None
    visit = store_assessment(doctor).visit_id
    job = enqueue_review_if_due(no_delay)
    assert enqueue_review_if_due(no_delay) is None
    assert enqueue_review() == job
    run_job(job.id)
    assert enqueue_review_if_due(no_delay) is None
    record_outcome(user=doctor, visit_id=visit, finding=OutcomeInput(result=True))
    assert enqueue_review_if_due() is None
    assert enqueue_review_if_due(no_delay)
