"""The `update` method, through training runs."""

import numpy as np
import pytest
from scipy.special import expit, logit

from diagnosis_site.exceptions import ServiceError
from diseases import get_disease
from diseases.validation import validate_answers
from models_registry.estimation import estimate_with_predictor
from models_registry.reports.checks import run_activation_checks
from models_registry.reports.label import build_label
from models_registry.selectors import get_active_version
from models_registry.services.activation import record_activation
from models_registry.services.erasure import erase_revisions
from models_registry.services.training import refit_version
from models_registry.serving import get_active_model_and_policy, get_served_model
from patients.models import Revision
from patients.services.custom_fields import create_custom_field
from tests.support.patients import BASELINE_ANSWERS, score_patients
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]


def store_rows(disease_key="tb", row_count=150, seed=0):
    entered, y, _ = generate_training_rows(disease_key, row_count, seed)
    store_training_rows(disease_key, entered, y)
    return validate_answers(get_disease(disease_key), entered)[0], y


def update_active_model(disease_key="tb", **options):
    return train_best_version(disease_key, methods=["update"], folds=2, **options)


@pytest.mark.parametrize("key", ["tb", "diabetes", "heart"])
def test_update_starter_matches_local_rate_and_is_served(admin, admin_client, key):
    disease, starter = get_disease(key), get_active_version(key)
    answers, y = store_rows(key, 300)
    version = update_active_model(key)
    assert (version.method, version.parent, version.format) == ("update", starter, "json")
    assert set(version.input_names) >= set(starter.input_names)
    assert admin_client.get(version.get_absolute_url()).status_code == 200
    assert build_label(version)["sections"]

    record_activation(version, "Local records", user=admin)
    model, policy = get_active_model_and_policy(key)
    assert model.card.has_local_prevalence
    rows = disease.find_estimable_rows(answers)
    log_odds = estimate_with_predictor(disease, answers.take(rows), model.predictor).total
    assert expit(log_odds).mean() == pytest.approx(y[rows].mean(), abs=0.025)
    [result] = score_patients(key, [BASELINE_ANSWERS[key]], model, policy)
    assert (result["interval"] is None) == (key == "heart")


def test_update_through_api_learns_custom_field(admin, create_api_client):
    create_custom_field(
        user=admin, disease=get_disease("tb"), name="miner", label="Miner", kind="yes_no"
    )
    entered, y, _ = generate_training_rows()
    is_flipped = np.random.default_rng(0).random(len(y)) < 0.2
    entered[:, get_disease("tb").fields.column["miner"]] = y ^ is_flipped
    store_training_rows("tb", entered, y)
    client = create_api_client("admin")
    body = {"disease": "tb", "methods": ["update"], "folds": 2, "repeats": 1}
    response = call_and_run_jobs(lambda: client.post("/api/v1/training-runs", body))
    [version_id] = client.get(response["Location"]).json()["models"]
    patients = [BASELINE_ANSWERS["tb"] | {"miner": answer} for answer in (False, True)]
    no, yes = (
        r["probability"] for r in score_patients("tb", patients, get_served_model(version_id))
    )
    assert logit(yes) - logit(no) > 1.5


def test_update_ten_cases_passes_sample_size_check():
    entered, y, _ = generate_training_rows()
    rows = np.append(np.flatnonzero(y == 1)[:10], np.flatnonzero(y == 0)[:30])
    store_training_rows("tb", entered[rows], y[rows])
    checks = run_activation_checks(train_best_version(methods=["update"], folds=10))
    assert {check.id for check in checks if check.passed} >= {"sample_size", "population"}


def test_second_update_excludes_previous_training_records(admin):
    store_rows()
    first = update_active_model()
    record_activation(first, "Local records", user=admin)
    with pytest.raises(ServiceError) as raised:
        update_active_model()
    assert [error.code for error in raised.value.errors] == ["too_few_cases"]
    store_rows(row_count=120, seed=1)
    second = update_active_model()
    assert second.parent == first
    assert 100 < second.card["patients"] <= 120


def test_update_case_control_records_needs_prevalence():
    store_rows()
    version = update_active_model(sampling="case_control")
    assert get_served_model(version.id).card.needs_prevalence


def test_update_model_without_equation_is_rejected(admin):
    store_rows()
    record_activation(train_best_version(methods=["naive_bayes"], folds=2), "Trial", user=admin)
    with pytest.raises(ServiceError) as raised:
        update_active_model()
    assert [error.code for error in raised.value.errors] == ["not_updatable"]


def test_refit_update_after_erasure_starts_from_same_parent(admin):
    store_rows()
    version = update_active_model()
    record_activation(version, "Local records", user=admin)
    erase_revisions(user=admin, revision_ids=Revision.objects.values_list("id", flat=True)[:5])
    refit = call_and_run_jobs(lambda: refit_version(user=admin, version=version)).versions.get()
    assert (refit.method, refit.parent) == ("update", version.parent)
    assert refit.card["patients"] == version.card["patients"] - 5
