import numpy as np
import pytest
from scipy.special import logit

from diseases import get_disease
from models_registry.selectors import get_active_version
from models_registry.services.activation import activate_version, roll_back_version
from models_registry.serving import get_active_model_and_policy, resolve_prevalence
from patients.cohorts.synthetic import generate_synthetic_cohort
from tests.support.patients import BASELINE_ANSWERS
from tests.support.training import generate_training_rows, store_training_rows, train_best_version

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stub_charts")]


@pytest.fixture
def client(create_api_client):
    return create_api_client("admin")


def set_policy(client, key, **changes):
    return client.patch(f"/api/v1/policies/{key}", changes | {"reason": "Audit"})


def post_assessment(client, key, answers):
    return client.post("/api/v1/assessments", {"disease": key, "answers": answers}).json()


def assess_cohort(client, disease_key, row_count=150):
    """Assess the same synthetic patients each time, and return their mean pre-test probability."""
    rows = generate_synthetic_cohort(
        get_disease(disease_key), row_count, seed=5
    ).answers.serialize_rows()
    body = {"disease": disease_key, "rows": [{"answers": row} for row in rows]}
    results = client.post("/api/v1/assessments/batch", body).json()["results"]
    return np.mean(
        [result["pretest_probability"] for result in results if result["probability"] is not None]
    )


def get_error_codes(response):
    return [(error["field"], error["code"]) for error in response.json()["errors"]]


def get_prevalence(disease_key):
    return resolve_prevalence(*get_active_model_and_policy(disease_key))


def test_prevalence_with_few_assessments_shifts_from_training_prevalence(client):
    before = post_assessment(client, "diabetes", BASELINE_ANSWERS["diabetes"])
    assert set_policy(client, "diabetes", prevalence=0.15).status_code == 200
    after = post_assessment(client, "diabetes", BASELINE_ANSWERS["diabetes"])
    assert after["prevalence"] == 0.15
    assert logit(after["probability"]) - logit(before["probability"]) == pytest.approx(
        logit(0.15) - logit(before["prevalence"])
    )


@pytest.mark.parametrize("key", ["diabetes", "heart"])
def test_prevalence_with_enough_assessments_becomes_mean_pretest_probability(client, key):
    assert abs(assess_cohort(client, key) - 0.4) > 0.1
    assert set_policy(client, key, prevalence=0.4).status_code == 200
    assert assess_cohort(client, key) == pytest.approx(0.4, abs=0.02)


def test_prevalence_offset_after_more_assessments_and_other_changes_is_unchanged(client):
    set_policy(client, "diabetes", prevalence=0.15)
    first = post_assessment(client, "diabetes", BASELINE_ANSWERS["diabetes"])
    assess_cohort(client, "diabetes")
    set_policy(client, "diabetes", high_from=0.3)
    assert (
        post_assessment(client, "diabetes", BASELINE_ANSWERS["diabetes"])["probability"]
        == first["probability"]
    )
    set_policy(client, "diabetes", prevalence=None)
    assert get_prevalence("diabetes").origin == "model"
    replay = client.get(f"/api/v1/assessments/{first['id']}/replay").json()
    assert replay["result"] == "same"


def test_prevalence_for_equation_with_few_assessments_is_rejected(client):
    response = set_policy(client, "heart", prevalence=0.3)
    assert get_error_codes(response) == [("prevalence", "too_few_assessments")]
    assert (get_prevalence("heart").value, get_prevalence("heart").offset) == (None, 0)


def test_prevalence_after_activation_follows_each_model(client, admin):
    assess_cohort(client, "diabetes")
    set_policy(client, "diabetes", prevalence=0.4)
    store_training_rows("diabetes", *generate_training_rows("diabetes"), source="synthetic")
    store_training_rows("diabetes", *generate_training_rows("diabetes", seed=1))
    external, local = (
        train_best_version("diabetes", source="synthetic"),
        train_best_version("diabetes"),
    )

    activate_version(user=admin, version=external, reason="Pilot", override=True)
    assert assess_cohort(client, "diabetes") == pytest.approx(0.4, abs=0.01)

    activate_version(user=admin, version=local, reason="Pilot", override=True)
    assert (get_prevalence("diabetes").origin, get_prevalence("diabetes").offset) == ("model", 0)
    response = set_policy(client, "diabetes", prevalence=0.2)
    assert get_error_codes(response) == [("prevalence", "local_model")]
    assert set_policy(client, "diabetes", high_from=0.3).status_code == 200

    roll_back_version(user=admin, version=local)
    assert get_active_version("diabetes") == external
    assert assess_cohort(client, "diabetes") == pytest.approx(0.4, abs=0.01)


def test_default_prevalence_stays_assumed_until_entered(client, admin_client):
    set_policy(client, "tb", high_from=0.3)
    form = {"intermediate_from": 5, "high_from": 25, "prevalence": "", "reason": "Audit"}
    assert admin_client.post("/models/tb/policy", form).status_code == 302
    assert (get_prevalence("tb").value, get_prevalence("tb").origin) == (0.1, "assumed")
    set_policy(client, "tb", prevalence=0.1)
    assert (get_prevalence("tb").value, get_prevalence("tb").origin) == (0.1, "site")


def test_unavailable_tests_set_by_api_or_page_reach_policy(client, admin_client):
    first, second, *_ = get_disease("heart").tests
    assert set_policy(client, "heart", unavailable_tests=[first]).json()["unavailable_tests"] == [
        first
    ]
    set_policy(client, "heart", high_from=0.3)
    assert get_active_model_and_policy("heart")[1].unavailable_tests == {first}
    response = set_policy(client, "heart", unavailable_tests=["biopsy"])
    assert get_error_codes(response) == [("unavailable_tests", "invalid_choice")]
    form = {
        "intermediate_from": 5,
        "high_from": 25,
        "unavailable_tests": [second],
        "reason": "Down",
    }
    admin_client.post("/models/heart/policy", form)
    assert get_active_model_and_policy("heart")[1].unavailable_tests == {second}
