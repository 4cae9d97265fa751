from dataclasses import replace

import pytest

from diseases import get_disease
from models_registry.learning.methods.registry import METHODS
from models_registry.models import ModelVersion
from models_registry.reports.formatting import describe_differences
from models_registry.reports.label import build_label
from models_registry.reports.verdicts import build_verdict
from models_registry.services.activation import activate_version
from tests.models_registry.learning.methods.examples import FAST_OPTIONS
from tests.support.training import (
    generate_training_rows,
    run_training,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]


def get_label_items(version, title):
    sections = {section["title"]: section["items"] for section in build_label(version)["sections"]}
    return {item["name"]: item["text"] for item in sections.get(title, ())}


def test_label_starter_lists_evidence_terms_with_source_and_grade(doctor_client):
    for version in ModelVersion.objects.all():
        terms = get_disease(version.disease).evidence_terms
        texts = get_label_items(version, "Evidence terms").values()
        for term, text in zip(terms, texts, strict=True):
            assert term.source.removesuffix(".") in text
            assert f"Grade: {term.grade}" in text
        assert doctor_client.get(f"/models/{version.id}/label").status_code == 200


def test_label_recalibrated_auto_model_lists_selected_method_and_both_counts(admin, monkeypatch):
    monkeypatch.setitem(METHODS, "auto", replace(METHODS["auto"], options=FAST_OPTIONS["auto"]))
    store_training_rows("tb", *generate_training_rows())
    original = train_best_version(
        methods=["auto"], folds=2, inputs=["age", "fever", "hiv", "weight_loss"]
    )
    activate_version(user=admin, version=original, reason="Pilot", override=True)
    store_training_rows("tb", *generate_training_rows(rows=200, seed=1))
    version = train_best_version(methods=["recalibration"])
    expected_title = METHODS[original.report.figures["fitted_method"]].title
    assert get_label_items(version, "Method")["Its choice"] == expected_title
    data = get_label_items(version, "Data")
    assert (data["Trained on"][:3], data["Recalibrated on"][:3]) == ("300", "200")
    assert version.patient_count == version.card["patients"] == 200


def test_verdict_decided_by_brier_score_expires_with_baseline(
    admin, create_api_client, admin_client
):
    create_api_client("admin").patch(
        "/api/v1/policies/tb", {"prevalence": 0.01, "reason": "Far too low"}
    )
    store_training_rows("tb", *generate_training_rows(rows=400))
    run = run_training(methods=["recalibration"])
    version, client = run.versions.get(), create_api_client("admin", "reader")
    comparison = run.leaderboard["entries"][0]["against_live"]
    assert (comparison["verdict"], comparison["decided_by"]) == ("better", ["brier"])
    [(difference, _)] = describe_differences(comparison)
    assert difference.startswith("Brier")

    pages = (run.get_absolute_url(), version.get_absolute_url(), "/training")
    endpoints = (f"/api/v1/training-runs/{run.id}", f"/api/v1/models/{version.id}/report")

    def find_headlines():
        texts = [admin_client.get(page).text for page in pages]
        texts += [client.get(endpoint).text for endpoint in endpoints]
        return ["Better than the live model" in text for text in texts]

    assert all(find_headlines())
    activate_version(user=admin, version=version, reason="Better calibrated", override=True)
    assert not any(find_headlines())


def test_verdict_with_too_few_records_recommends_update_or_else_recalibration(admin_client):
    store_training_rows("tb", *generate_training_rows())
    version = train_best_version()
    metrics = version.report.figures
    assert (metrics["verdict"]["update"], metrics["verdict"]["recalibrate"]) == (True, False)
    page = admin_client.get(version.get_absolute_url()).text
    assert "/training/tb/update" in page
    assert "/training/tb/recalibrate" not in page
    assert build_verdict(metrics, can_update=False)["recalibrate"]
    metrics["sample_size"]["cases"] = 29
    assert not build_verdict(metrics, can_update=False)["recalibrate"]
