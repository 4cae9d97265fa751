import numpy as np
import pytest

from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.exceptions import ConflictError
from diseases import get_disease
from models_registry.datasets.training_data import TRAINING_OVERLAP_REASON
from models_registry.models import Fit, ModelVersion, TrainingRun
from models_registry.reports.checks import run_activation_checks
from models_registry.reports.label import build_label
from models_registry.selectors import get_active_version
from models_registry.serialization import ModelLoadError
from models_registry.services.activation import activate_version, roll_back_version
from models_registry.services.erasure import erase_revisions
from models_registry.services.policy import set_policy
from models_registry.services.training import refit_version
from models_registry.serving import get_active_model_and_policy, get_served_model
from models_registry.training.jobs import TRAINING_OVERLAP_MESSAGE
from patients.models import Visit
from tests.models_registry.assertions import raises_error_code
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    run_training,
    store_training_rows,
    train_best_version,
)
from tests.support.users import create_logged_in_client

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]
COLUMN = get_disease("tb").fields.column


def get_failed_check_ids(version):
    return {check.id for check in run_activation_checks(version) if not check.passed}


def force_activation(user, version):
    activate_version(user=user, version=version, reason="Pilot", override=True)
    return version


def test_activate_version_all_checks_pass_needs_no_override(admin):
    store_training_rows("tb", *generate_training_rows(rows=2500))
    version = train_best_version()
    assert version.report.figures["against_live"]["verdict"] == "better"
    activate_version(user=admin, version=version, reason="Better here")
    assert get_active_model_and_policy("tb")[0].id == version.id
    assert AuditEntry.objects.filter(action="model.activated", subject=version.id).exists()
    with pytest.raises(TypeError, match="immutable"):
        version.save()

    assert "no_loss" in get_failed_check_ids(train_best_version(inputs=["age", "cough"]))
    other = train_best_version(population="children", seed=1)
    assert get_failed_check_ids(other) == {"population"}
    comparison = other.report.figures["against_live"]
    assert (comparison["seen"], comparison["is_flattered"]) == (2500, True)
    store_training_rows("tb", *generate_training_rows(seed=1))
    comparison = train_best_version().report.figures["against_live"]
    assert (comparison["patients"], comparison["is_flattered"]) == (
        pytest.approx(300, abs=3),
        False,
    )


def test_activation_checks_defective_models_fail_matching_check():
    entered, y, _ = generate_training_rows()
    store_training_rows("tb", entered, np.random.default_rng(0).permutation(y), ["shuffled"] * 300)
    assert get_failed_check_ids(train_best_version(sites=["shuffled"])) >= {
        "discrimination",
        "calibration",
        "sample_size",
    }
    store_training_rows("tb", entered, 1 - y, ["inverted"] * 300)
    assert get_failed_check_ids(train_best_version(sites=["inverted"], methods=["logistic"])) >= {
        "directions",
        "population",
    }
    with pytest.raises(ModelVersion.DoesNotExist):
        train_best_version(sites=["inverted"], methods=["recalibration"])
    store_training_rows("tb", entered, y, source="synthetic")
    assert "records" in get_failed_check_ids(train_best_version(source="synthetic"))
    entered[:, COLUMN["wheeze"]] = np.where(np.arange(300) < 4, 1 - y, y)
    store_training_rows("tb", entered, y, ["leaky"] * 300)
    assert "records" in get_failed_check_ids(
        train_best_version(sites=["leaky"], inputs=["wheeze", "age"])
    )


def test_activation_checks_baseline_replaced_fail_noninferiority(admin):
    store_training_rows("tb", *generate_training_rows())
    first_version = train_best_version()
    best, sibling = run_training(methods=["additive", "naive_bayes"]).versions.order_by("number")
    assert best.report.figures["picked"] in best.report.figures["verdict"]["text"]
    force_activation(admin, sibling)
    assert (
        "no_loss" in get_failed_check_ids(first_version),
        "no_loss" in get_failed_check_ids(best),
    ) == (True, False)


def test_roll_back_version_repeated_skips_rolled_back_versions(admin):
    store_training_rows("tb", *generate_training_rows())
    starter, second, third = (
        get_active_version("tb"),
        force_activation(admin, train_best_version()),
        force_activation(admin, train_best_version()),
    )
    assert roll_back_version(user=admin, version=third) == second
    assert roll_back_version(user=admin, version=second) == starter
    with pytest.raises(ConflictError, match="No usable version"):
        roll_back_version(user=admin, version=starter)


def test_activate_version_previously_active_skips_only_baseline_checks(admin):
    store_training_rows("tb", *generate_training_rows())
    starter, small = get_active_version("tb"), force_activation(admin, train_best_version())
    activate_version(user=admin, version=starter, reason="The pilot is over")
    with pytest.raises(ConflictError) as error:
        activate_version(user=admin, version=small, reason="Again")
    assert "sample_size" in {detail.code for detail in error.value.errors}


def test_validation_case_control_model_on_cohort_uses_site_prevalence(admin):
    store_training_rows("tb", *generate_training_rows(), source="public")
    store_training_rows("tb", *generate_training_rows(seed=1))

    def compute_intercept(prevalence):
        bands = {"intermediate_from": 0.05, "high_from": 0.1}
        set_policy(
            user=admin, disease=get_disease("tb"), prevalence=prevalence, reason="?", **bands
        )
        version = train_best_version(source="public", validation="separate", test_source="hospital")
        assert "On this site’s patients" not in str(build_label(version))
        return version.validation[0]["calibration_intercept"]

    assert compute_intercept(0.01) - compute_intercept(0.5) == pytest.approx(np.log(99))


def test_baseline_comparison_missing_required_inputs_excludes_records(admin):
    entered, y, _ = generate_training_rows()
    entered[:, [COLUMN["fever"], COLUMN["fever_days"]]] = np.nan
    store_training_rows("tb", entered, y)
    version = train_best_version()
    verdict = version.report.figures["verdict"]
    assert version.report.figures["against_live"]["is_handicapped"]
    assert verdict["tone"] == "neutral"
    assert ("no_loss" in get_failed_check_ids(version), verdict["recalibrate"]) == (True, False)
    with raises_error_code("unanswered"):
        run_training(methods=["recalibration"])
    store_training_rows("tb", *generate_training_rows(rows=200, seed=1))
    version = train_best_version()
    assert version.report.figures["against_live"]["patients"] == 200
    page = create_logged_in_client(admin).get(f"/training/{version.run_id}")
    assert f"include {len(y):,} records" in page.text


def test_recalibration_wrong_prevalence_corrects_intercept_on_cohort_only(admin):
    bands = {"intermediate_from": 0.05, "high_from": 0.1}
    set_policy(user=admin, disease=get_disease("tb"), prevalence=0.02, reason="Too low", **bands)
    store_training_rows("tb", *generate_training_rows(rows=800))
    metrics = train_best_version(methods=["recalibration"]).report.figures
    assert metrics["calibration_intercept"]["value"] == pytest.approx(0, abs=0.05)
    assert metrics["against_live"]["auroc"]["value"] == pytest.approx(0, abs=0.01)
    assert metrics["against_live"]["brier"]["high"] < 0
    with raises_error_code("case_control"):
        run_training(methods=["recalibration"], sampling="case_control")


def test_recalibration_training_overlap_is_excluded(admin):
    """Assert that recalibration excludes the model's training rows.

    The model overfits them, so recalibrating on them would add overconfidence.
    """
    store_training_rows("tb", *generate_training_rows())
    force_activation(admin, train_best_version())
    with raises_error_code("too_few_cases", match=TRAINING_OVERLAP_REASON):
        run_training(methods=["recalibration"])
    store_training_rows("tb", *generate_training_rows(rows=100, seed=1))
    assert run_training(methods=["recalibration"]).dataset.summary["records"] == 100
    [failure] = run_training(methods=["recalibration", "additive"]).leaderboard["failures"]
    assert failure["detail"] == TRAINING_OVERLAP_MESSAGE


@pytest.mark.parametrize("damage", ["content", "reference"])
def test_activate_version_corrupt_model_raises_conflict_until_refitted(admin, damage):
    store_training_rows("tb", *generate_training_rows())
    version = train_best_version(methods=["logistic"])
    get_served_model(version.id)  # activation must verify the stored model, not this cached one
    drifted = version.reference | {"log_odds": [0.0] * len(version.reference["log_odds"])}
    changes = {"content": bytes(version.content) + b" ", "reference": drifted}
    ModelVersion.objects.filter(id=version.id).update(**{damage: changes[damage]})
    with raises_error_code("unusable"):
        force_activation(admin, version)
    refitted = call_and_run_jobs(lambda: refit_version(user=admin, version=version)).versions.get()
    assert force_activation(admin, refitted).sha256 == version.sha256


def test_erase_revisions_embedded_patient_destroys_versions(admin):
    stored = store_training_rows("tb", *generate_training_rows())
    additive = force_activation(admin, train_best_version())
    neighbours = force_activation(admin, train_best_version(methods=["knn"]))
    store_training_rows("tb", *generate_training_rows(rows=100, seed=1), source="synthetic")
    recalibrated = force_activation(
        admin, train_best_version(methods=["recalibration"], source="synthetic")
    )
    unaffected = train_best_version(methods=["knn"], source="synthetic")
    unfinished = run_training(max_jobs=3)
    get_served_model(neighbours.id)

    destroyed = erase_revisions(user=admin, revision_ids=stored.revisions[:1])
    Visit.objects.filter(id=stored.visits[0]).delete()
    assert set(destroyed) == {neighbours, recalibrated}
    assert get_active_model_and_policy("tb")[0].id == additive.id
    assert get_served_model(unaffected.id).method == "knn"
    assert (TrainingRun.objects.get(id=unfinished.id).status, Fit.objects.count()) == (
        "cancelled",
        0,
    )
    for version in destroyed:
        assert not ModelVersion.objects.get(id=version.id).content
        with pytest.raises(ModelLoadError, match="destroyed"):
            get_served_model(version.id)
        with raises_error_code("unusable"):
            force_activation(admin, version)
    dataset = TrainingRun.objects.get(id=additive.run_id).dataset
    assert dataset.reduced_at
    assert stored.revisions[0].bytes not in bytes(dataset.members)
    assert (
        call_and_run_jobs(lambda: refit_version(user=admin, version=neighbours))
        .versions.get()
        .card["patients"]
        == 299
    )
