"""Each clinic's policy in scoring, training, validation and monitoring."""

import pytest
from django.core.management import call_command

from assessments.forms import build_form_data
from assessments.models import Assessment, Review
from assessments.monitoring import samples
from assessments.monitoring.selectors import list_active_notices
from assessments.monitoring.services import enqueue_review
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.jobs.runner import run_job
from models_registry.models import TrainingRun
from models_registry.reports.checks import run_activation_checks
from models_registry.services.activation import activate_version
from models_registry.serving import get_active_model_and_policy, resolve_prevalence
from patients.models import Import, ImportStatus
from tests.assessments.monitoring.simulation import simulate_clinic
from tests.diagnosis_site.clinics.support import get_error, post_assessment
from tests.support.patients import BASELINE_ANSWERS
from tests.support.training import (
    FAST_TRAINING_OPTIONS,
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
    train_best_version,
)

TB_BODY = {"disease": "tb", "answers": BASELINE_ANSWERS["tb"] | {"fever": True, "fever_days": 9}}


def patch_policy(api, disease="tb", **changes):
    return api.patch(f"/api/v1/policies/{disease}", {"reason": "Audit"} | changes)


def get_prevalence(clinic):
    with use_clinic(clinic.id):
        return resolve_prevalence(*get_active_model_and_policy("tb"))


def start_and_fetch(api, path, **body):
    response = call_and_run_jobs(lambda: api.post(f"/api/v1/{path}", {"disease": "tb"} | body))
    assert response.status_code == 202, response.json()
    return api.get(response["Location"]).json()


@pytest.fixture
def stored_records(starter_models, first_clinic, second_clinic, monkeypatch):
    """Store 300 records in the first clinic and 200 in the second, with no site labels."""
    monkeypatch.setattr("models_registry.training.report_builder.render_charts", lambda _: {})
    monkeypatch.setattr("models_registry.validations.jobs.render_charts", lambda _: {})
    for clinic, row_count in ((first_clinic, 300), (second_clinic, 200)):
        with use_clinic(clinic.id):
            store_training_rows("tb", *generate_training_rows(rows=row_count, seed=clinic.id)[:2])


def test_new_clinic_policy_is_the_default_not_a_copy(create_api_client):
    api = create_api_client("admin")
    default = api.get("/api/v1/policies/tb").json()
    assert "clinic" not in default
    patch_policy(api, prevalence=0.4, high_from=0.5, unavailable_tests=["xray"])
    api.post("/api/v1/clinics", {"key": "east", "name": "East"})
    policy = api.get("/api/v1/policies/tb?clinic=east").json()
    assert policy == default | {"clinic": "east", "created_at": policy["created_at"]}


def test_policy_of_one_clinic_changes_only_its_results(
    create_clinic_api, log_in_member, first_clinic, second_clinic
):
    api = create_clinic_api("admin")
    before = post_assessment(api, clinic="north", **TB_BODY).json()
    assert get_error(patch_policy(api, prevalence=0.4)) == (400, "clinic", "required")
    assert patch_policy(api, prevalence=0.4, clinic="north").json()["clinic"] == "north"
    main, north = (post_assessment(api, clinic=key, **TB_BODY).json() for key in ("main", "north"))
    assert before["probability"] == main["probability"] < north["probability"]
    for result in (before, north):
        replay = api.get(f"/api/v1/assessments/{result['id']}/replay").json()
        assert "same" in replay.values()

    form_data = build_form_data(TB_BODY["answers"])
    for clinic, expected in ((first_clinic, main), (second_clinic, north)):
        preview = log_in_member("doctor", clinic).post("/assess/tb/preview", form_data)
        assert preview.context["presenter"].result["probability"] == expected["probability"]
    api.patch("/api/v1/clinics/north", {"shares_numbering_with": "main"})
    what_if = log_in_member("doctor", first_clinic).get(f"/assessments/{north['id']}/what-if")
    assert what_if.context["after"].result["probability"] == north["probability"]


@pytest.mark.slow
@pytest.mark.usefixtures("stored_records")
def test_model_of_one_clinic_is_shifted_only_at_others(
    admin, create_clinic_api, first_clinic, second_clinic
):
    api, version = create_clinic_api("admin"), train_best_version(clinics=["main"])
    assert (version.run.dataset.summary["clinics"], version.card["patients"]) == (["main"], 300)

    def is_population_check_passed():
        return {check.id: check.passed for check in run_activation_checks(version)}["population"]

    patch_policy(api, prevalence=0.3, clinic="main")
    assert not is_population_check_passed()
    patch_policy(api, prevalence=0.02, clinic="north")
    assert is_population_check_passed()
    activate_version(user=admin, version=version, reason="Pilot", override=True)
    assert get_prevalence(first_clinic).origin == "model"
    assert get_prevalence(second_clinic).value == 0.02
    assert get_prevalence(second_clinic).offset < 0
    assert get_error(patch_policy(api, prevalence=0.2, clinic="main"))[2] == "local_model"
    assert patch_policy(api, prevalence=0.2, clinic="north").status_code == 200


@pytest.mark.slow
@pytest.mark.usefixtures("stored_records")
def test_run_of_all_clinics_leaves_each_out_and_is_hidden_from_an_analyst(
    create_clinic_api, log_in_member, second_clinic
):
    api, analyst = create_clinic_api("admin"), create_clinic_api("analyst", "north")
    run = start_and_fetch(api, "training-runs", validation="site")
    summary, [version_id] = run["dataset"]["summary"], run["models"]
    assert (summary["clinics"], summary["sites"], summary["records"]) == (["main", "north"], 2, 500)
    label = api.get(f"/api/v1/models/{version_id}/label").text
    assert "Main clinic and North clinic" in label
    assert "Clinic main" in label

    label = analyst.get(f"/api/v1/models/{version_id}/label").text
    assert "North clinic and 1 other clinic" in label
    assert not any(name in label for name in ("Main clinic", "Clinic main"))
    assert analyst.get("/api/v1/training-runs").json()["results"] == []
    for path in ("report", "publication", "publication/bundle"):
        assert analyst.get(f"/api/v1/models/{version_id}/{path}").status_code == 404
    for path in (f"models/{version_id}/refit", f"training-runs/{run['id']}/repeat"):
        assert analyst.post(f"/api/v1/{path}").status_code == 404
    assert api.get(f"/api/v1/models/{version_id}/publication?clinic=north").status_code == 200

    rejected = analyst.post("/api/v1/training-runs", {"disease": "tb", "clinics": ["main"]})
    assert get_error(rejected) == (400, "clinics", "unknown_clinic")
    own_run = start_and_fetch(analyst, "training-runs", **FAST_TRAINING_OPTIONS)
    assert own_run["dataset"]["summary"]["records"] == 200
    page = log_in_member("analyst", second_clinic).get(f"/training/{own_run['id']}")
    assert page.status_code == 200


@pytest.mark.usefixtures("stored_records")
def test_training_page_without_a_choice_covers_all_clinics_not_the_current_one(log_in_member):
    client = log_in_member("admin")
    for clinics, expected in (([], ["main", "north"]), (["north"], ["north"])):
        client.post("/training/tb/update", {"source": "hospital", "clinics": clinics})
        assert TrainingRun.objects.latest("id").settings["clinics"] == expected


@pytest.mark.slow
@pytest.mark.usefixtures("stored_records")
@pytest.mark.django_db(transaction=True)
def test_validation_of_two_clinics_scores_each_at_its_own_prevalence(create_clinic_api, capsys):
    api = create_clinic_api("admin")
    patch_policy(api, prevalence=0.4, clinic="north")
    pooled, main, north = (
        start_and_fetch(api, "validations", clinics=keys)["report"]
        for keys in ([], ["main"], ["north"])
    )
    assert (main["served_prevalence"], north["served_prevalence"]) == (0.1, 0.4)
    for site, report in zip(pooled["metrics"]["sites"], (main, north), strict=True):
        assert site["brier"]["value"] == pytest.approx(report["metrics"]["brier"]["value"])
    visible = create_clinic_api("analyst", "north").get("/api/v1/validations").json()["results"]
    assert [row["settings"]["clinics"] for row in visible] == [["north"]]
    call_command("validate", "tb", "--clinic", "north")
    assert f"{north['cases']} with the outcome" in capsys.readouterr().out


@pytest.mark.slow
def test_dashboard_compares_clinics_and_flags_the_miscalibrated_one(
    admin, admin_client, create_clinic_api, first_clinic, second_clinic, monkeypatch
):
    small_clinic = Clinic.objects.create(key="small", name="Small clinic")
    Clinic.objects.create(key="unused", name="Unused clinic")
    for clinic, count, odds_ratio in (
        (first_clinic, 400, 1),
        (second_clinic, 400, 5),
        (small_clinic, 9, 1),
    ):
        with use_clinic(clinic.id):
            simulate_clinic(admin, "tb", count, seed=clinic.id, odds_ratio=odds_ratio)
    monkeypatch.setattr(samples, "MAX_RECENT_OUTCOMES", 300)
    monkeypatch.setattr(samples, "SAMPLE_PAGE_SIZE", 70)
    run_job(enqueue_review().id)
    figures = dict(Review.objects.values_list("clinic__key", "figures"))
    counts = {key: value["assessments"] for key, value in figures.items()}
    assert counts == {None: 809, "main": 400, "north": 400, "small": 9}
    newest = Assessment.objects.filter(visit__outcomes__isnull=False).order_by("-id")
    for key, rows in ((None, newest), ("main", newest.filter(clinic=first_clinic))):
        expected = sum(rows.values_list("visit__outcomes__result", flat=True)[:300])
        assert figures[key]["sources"][0]["performance"]["positives"] == expected

    def list_miscalibrated_clinics():
        notices = list_active_notices(admin)
        return [n.clinic.key for n in notices if n.clinic and n.kind == "calibration"]

    assert list_miscalibrated_clinics() == ["north"]
    assert "poorly calibrated at <bdi>North clinic" in admin_client.get("/").text
    page = admin_client.get("/monitoring/tb").text
    assert page.count('data-code="too_few_outcomes"') == page.count('"no_assessments"') == 1
    narrowed = admin_client.get("/monitoring/tb?clinic=north")
    assert narrowed.context["review"].clinic == second_clinic
    assert "/models/tb/policy?clinic=north" in narrowed.text
    patch_policy(create_clinic_api("admin"), prevalence=0.2, clinic="main")
    assert list_miscalibrated_clinics() == ["north"]
    patch_policy(create_clinic_api("admin"), prevalence=0.35, clinic="north")
    assert list_miscalibrated_clinics() == []


def test_review_months_start_in_each_clinics_time_zone(create_clinic_api):
    api = create_clinic_api("admin")
    for key, zone in (("main", "America/Lima"), ("north", "Asia/Kolkata")):
        api.patch(f"/api/v1/clinics/{key}", {"time_zone": zone})
        post_assessment(api, clinic=key)
    Assessment.objects.update(created_at="2026-03-31T23:00Z")
    run_job(enqueue_review().id)
    assert {
        key: [row["month"] for row in months if any(count for _, count in row["bands"])]
        for key, months in Review.objects.values_list("clinic__key", "figures__months")
    } == {None: ["2026-03-01", "2026-04-01"], "main": ["2026-03-01"], "north": ["2026-04-01"]}


def list_assumed_prevalences(api, clinic_key):
    notes = post_assessment(api, clinic=clinic_key, **TB_BODY).json()["notes"]
    codes = ("prevalence", "other_clinics_prevalence")
    return [note["parameters"]["prevalence"] for note in notes if note["code"] in codes]


def list_prevalence_steps(client):
    return {
        (clinic.key, step.key)
        for clinic, steps in client.get("/").context["pending_setup"]
        for step in steps
        if "prevalence" in step.key
    }


@pytest.mark.slow
@pytest.mark.usefixtures("stored_records")
def test_local_model_at_a_later_clinic_is_marked_assumed_and_listed_in_setup(
    admin, admin_client, create_clinic_api
):
    api, version = create_clinic_api("admin"), train_best_version(clinics=["main"])
    admin_client.post("/settings/confirm?clinic=north", {"step": "prevalence"})
    activate_version(user=admin, version=version, reason="Pilot", override=True)
    api.post("/api/v1/clinics", {"key": "east", "name": "East"})
    assert list_assumed_prevalences(api, "main") == []
    assert list_assumed_prevalences(api, "east") == [version.card["prevalence"]]
    assert get_prevalence(Clinic.objects.get(key="east")).is_from_other_clinics
    assert list_prevalence_steps(admin_client) == {
        ("north", "tb_prevalence"),
        ("east", "tb_prevalence"),
    }

    patch_policy(api, prevalence=0.02, clinic="east")
    admin_client.post("/settings/confirm?clinic=north", {"step": "tb_prevalence"})
    assert list_prevalence_steps(admin_client) == set()
    assert list_assumed_prevalences(api, "east") == []
    assert list_assumed_prevalences(api, "north") == [version.card["prevalence"]]

    url = "/models/tb/policy?clinic=main"
    assert admin_client.get(url).context["form"].fields["prevalence"].disabled
    form_data = {"intermediate_from": 4, "high_from": 20, "reason": "Audit"}
    assert admin_client.post(url, form_data).status_code == 302


@pytest.mark.slow
@pytest.mark.usefixtures("stored_records")
def test_pooled_model_is_marked_assumed_at_each_training_clinic(admin, first_clinic, second_clinic):
    activate_version(user=admin, version=train_best_version(), reason="Pilot", override=True)
    for prevalence in map(get_prevalence, (first_clinic, second_clinic)):
        assert (prevalence.origin, prevalence.offset) == ("assumed", 0)
        assert not prevalence.is_from_other_clinics


def test_training_forms_offer_an_analyst_only_their_own_imports(log_in_member, second_clinic):
    analyst, admin = log_in_member("analyst", second_clinic), log_in_member("admin")
    for client, file_name in ((analyst, "own.csv"), (admin, "Okello family.csv")):
        Import.objects.create(
            disease="tb",
            file_name=file_name,
            status=ImportStatus.COMMITTED,
            created_by=client.user,
            clinic=second_clinic,
        )
    for path in ("new", "tb/update", "tb/recalibrate", "tb/validate"):
        page = analyst.get(f"/training/{path}").text
        assert ("own.csv" in page, "Okello" in page) == (True, False)
        assert "Okello" in admin.get(f"/training/{path}").text
