import shutil
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from diagnosis_site.accounts.services.tokens import issue_token
from diagnosis_site.jobs.models import Job, ProcessHeartbeat
from diagnosis_site.jobs.processes import compute_settings_fingerprint
from diagnosis_site.operations.health import collect_health_snapshot, run_health_checks
from models_registry.models import ModelVersion
from tests.support.browser import assert_accessible

TWO_HOURS_AGO = timezone.now() - timedelta(hours=2)


@pytest.fixture
def healthy_site(starter_models, monkeypatch):
    monkeypatch.setattr("diagnosis_site.operations.health.LOW_DISK_BYTES", 0)
    common_fields = {"fingerprint": compute_settings_fingerprint(), "seen_at": timezone.now()}
    ProcessHeartbeat.objects.create(process="a:1", part="worker", **common_fields)
    ProcessHeartbeat.objects.create(
        process="a:2", part="beat", reaches_broker=True, **common_fields
    )


def simulate_database_outage():
    def raise_operational_error(*_):
        raise OperationalError

    return connection.execute_wrapper(raise_operational_error)


def scrape_metrics(client, token):
    response = client.get("/metrics", headers={"Authorization": f"Bearer {token}"})
    families = text_string_to_metric_families(response.text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.parametrize(
    ("inject_failure", "expected_text"),
    [
        (
            lambda: ProcessHeartbeat.objects.filter(part="worker").update(seen_at=TWO_HOURS_AGO),
            "No worker is alive",
        ),
        (lambda: ProcessHeartbeat.objects.filter(part="beat").delete(), "scheduler is not running"),
        (lambda: ProcessHeartbeat.objects.update(reaches_broker=False), "is down"),
        (lambda: ProcessHeartbeat.objects.update(fingerprint="other"), "secret key differs"),
        (lambda: Job.objects.create(status="queued", created_at=TWO_HOURS_AGO), "queued for 2"),
    ],
)
def test_status_page_failed_check_is_reported(
    healthy_site, admin_client, inject_failure, expected_text
):
    assert "Everything is working" in admin_client.get("/status").text
    inject_failure()
    page = admin_client.get("/status").text
    assert expected_text in page
    assert "Everything is working" not in page


def test_status_page_damaged_model_and_full_disk_are_reported(
    healthy_site, admin_client, monkeypatch, settings
):
    ModelVersion.objects.filter(disease="tb").update(content=b"{}")
    total = shutil.disk_usage(settings.HOME).total
    monkeypatch.setattr("diagnosis_site.operations.health.LOW_DISK_BYTES", total + 1)
    page = admin_client.get("/status").text
    assert "No usable model for Tuberculosis<" in page
    assert "a full disk stops all saving" in page


def test_status_page_passes_axe(open_page, admin):
    page = open_page(admin)
    page.goto("/status")
    assert page.get_by_role("heading", name="No worker is alive").is_visible()
    assert_accessible(page)


def test_readiness_database_outage_returns_503(client, db):
    assert client.get("/readyz").status_code == 200
    with simulate_database_outage():
        assert client.get("/readyz").status_code == 503
        assert client.get("/healthz").status_code == 200


def test_metrics_without_metrics_or_admin_token_returns_401(client, admin, admin_client):
    doctor_token, admin_token = (
        issue_token(user=admin, name="t", role=role) for role in ("doctor", "admin")
    )
    for header in ("", "Bearer ", "Bearer wrong", f"Bearer {doctor_token}", admin_token):
        assert admin_client.get("/metrics", headers={"Authorization": header}).status_code == 401
    assert scrape_metrics(client, admin_token)["pretest_model_usable", "tb"] == 1


def test_metrics_during_database_outage_count_requests_by_route(healthy_site, client, settings):
    settings.METRICS_TOKEN = "sesame"
    name = ("pretest_request_duration_seconds_count", "other", "4xx")
    before = scrape_metrics(client, "sesame")
    client.get("/Lovelace?name=Ada")
    with simulate_database_outage():
        after = scrape_metrics(client, "sesame")
    assert after[name] == before.get(name, 0) + 1
    assert "Lovelace" not in str(after)
    assert (before["pretest_database_up",], after["pretest_database_up",]) == (1, 0)
    assert before["pretest_processes_alive", "worker"] == 1


@pytest.mark.parametrize(
    ("queued_seconds", "other_job", "is_frozen"),
    [
        (60, None, True),
        (5, None, False),
        (60, {"status": "running"}, False),
        (60, {"status": "succeeded", "finished_at": timezone.now() + timedelta(days=1)}, False),
    ],
)
def test_health_checks_idle_worker_with_old_queued_job_reports_worker(
    healthy_site, queued_seconds, other_job, is_frozen
):
    created_at = timezone.now() - timedelta(seconds=queued_seconds)
    Job.objects.create(status="queued", created_at=created_at)
    if other_job:
        Job.objects.create(**other_job)
    problems = [
        result.name for result in run_health_checks(collect_health_snapshot()) if result.advice
    ]
    assert problems == (["Workers"] if is_frozen else [])
