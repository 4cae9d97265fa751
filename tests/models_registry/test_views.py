import re

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from diagnosis_site.jobs.models import Job
from diagnosis_site.jobs.runner import run_job, run_jobs_inline
from models_registry.models import ModelVersion, Schedule, SitePolicy
from tests.support.browser import assert_accessible
from tests.support.training import generate_training_rows, store_training_rows, train_best_version


def test_registry_pages_train_activate_and_roll_back_in_browser_succeeds(
    open_page, admin, monkeypatch
):
    monkeypatch.setattr(
        "diagnosis_site.jobs.broker.send_jobs", lambda *_: None
    )  # the test runs the jobs itself
    store_training_rows("tb", *generate_training_rows())
    page = open_page(admin)
    page.goto(reverse("training-new") + "?disease=tb")
    assert_accessible(page)
    page.get_by_label("5x2").check()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    with run_jobs_inline():
        run_job(Job.objects.get().id)
    expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible(timeout=20_000)
    assert_accessible(page)

    page.get_by_role("link", name="Read its report").click()
    page.wait_for_load_state()
    assert page.evaluate("[...document.querySelectorAll('.chart')].every(i => i.naturalWidth)")
    page.get_by_role("slider").fill("35")
    expect(page.get_by_text("Flagging from 35%")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Reason").fill("A pilot <b>ward</b>")
    page.get_by_role("button", name="Make version 2 live").click()
    expect(page.get_by_role("alert")).to_contain_text("Sample size")
    page.get_by_label("Go ahead despite").check()
    page.get_by_role("button", name="Make version 2 live").click()
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_role("status")).to_contain_text("version 1 is live again")
    page.goto(reverse("model-history", args=["tb"]))
    expect(page.get_by_role("article").nth(1)).to_contain_text(
        re.compile("admin.*<b>ward</b>", re.S)
    )


@pytest.mark.slow
def test_report_page_threshold_parameter_selects_metrics(admin_client, stub_charts):
    store_training_rows("tb", *generate_training_rows())
    url = train_best_version().get_absolute_url()
    assert "Flagging from 40%" in admin_client.get(url, {"threshold": 40}).text
    assert "Flagging from 10%" in admin_client.get(url, {"threshold": "x"}).text


def test_version_pages_doctor_can_read_only_label(doctor_client):
    for version in ModelVersion.objects.all():
        text = doctor_client.get(reverse("model-label", args=[version.id])).text
        assert text.count("not a certified medical device") == 1
        assert text.count("no clinician has reviewed") == 1
        assert version.card["outcome"] in text
        assert "Not assessed" in text
        assert doctor_client.get(version.get_absolute_url()).status_code == 403


@pytest.mark.parametrize("name", ["training-runs", "models", "recalibrate", "schedule", "policy"])
def test_registry_pages_new_site_return_200(admin_client, name):
    arguments = [] if name in ("training-runs", "models") else ["heart"]
    assert admin_client.get(reverse(name, args=arguments)).status_code == 200


@pytest.mark.parametrize("path", ["/training/new", "/training/tb/update"])
@pytest.mark.parametrize(
    ("query", "expected"), [({}, "hospital"), ({"source": "synthetic"}, "synthetic")]
)
def test_training_form_source_parameter_selects_checkbox(admin_client, path, query, expected):
    checkboxes = admin_client.get(path, query).context["form"]["source"]
    assert [box.data["value"] for box in checkboxes if box.data["selected"]] == [expected]


def test_recalibration_form_service_error_becomes_field_error(admin_client):
    page = admin_client.post(reverse("recalibrate", args=["heart"]), {"source": "hospital"})
    assert "There are 0 hospital records" in page.context["form"].errors["source"][0]


def test_policy_form_percentages_are_stored_as_probabilities(admin_client):
    form_data = {"intermediate_from": 4, "high_from": 12.5, "prevalence": 7, "reason": "Audit"}
    admin_client.post(reverse("policy", args=["tb"]), form_data)
    policy = SitePolicy.objects.latest("id")
    assert (policy.intermediate_from, policy.high_from, policy.prevalence) == (0.04, 0.125, 0.07)


def test_schedule_form_saved_values_become_initial_data(admin_client):
    url = reverse("schedule", args=["tb"])
    form_data = {"every_days": 14, "source": "hospital", "methods": "c45", "sites": "North, South"}
    admin_client.post(url, form_data)
    assert Schedule.objects.get().settings["sites"] == ["North", "South"]
    assert 'value="North, South"' in admin_client.get(url).text
    admin_client.post(reverse("unschedule", args=["tb"]))
    assert not Schedule.objects.exists()
