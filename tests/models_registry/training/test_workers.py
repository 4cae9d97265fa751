"""Training with real workers, on the embedded broker or on Redis if `REDIS_URL` is set."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.site import wait_until

REPUBLISH_SCRIPT = """
import django
from diagnosis_site.paths import prepare_process
prepare_process()
django.setup()
from diagnosis_site.jobs import broker, models
input()
broker.send_jobs(list(models.Job.objects.values_list("id", flat=True)), models.QueueName.CHILDREN)
"""
FIT_COUNT_SQL = "SELECT COUNT(*) FROM models_registry_fit"


@pytest.fixture
def republisher(site):
    """Yield a preloaded process that republishes every job when it reads a line from stdin."""
    site.run("data", "synthetic", "--disease", "heart", "--rows", 200)
    command = [sys.executable, "-c", REPUBLISH_SCRIPT]
    with subprocess.Popen(command, env=site.env, stdin=subprocess.PIPE) as process:
        yield process


def test_training_worker_crash_message_loss_and_duplicates_succeeds_once(
    site, republisher, request
):
    site.start()
    client, api = site.create_client("admin"), f"{site.url}/api/v1"
    body = {"disease": "heart", "source": "synthetic", "repeats": 5}
    url = f"{api}/training-runs/{client.post(f'{api}/training-runs', json=body).json()['id']}"

    def wait_for_more_fits():
        before = site.run_query(FIT_COUNT_SQL)[0][0]
        assert (
            wait_until(
                lambda: (
                    (fit_count := site.run_query(FIT_COUNT_SQL)[0][0]) > before + 2 and fit_count
                ),
                180,
            )
            < 51
        )

    wait_for_more_fits()
    site.kill("worker")
    wait_for_more_fits()
    if os.environ.get("REDIS_URL"):
        redis = request.getfixturevalue("redis_server")
        redis.stop()
        redis.start()
    else:  # the embedded broker has no process, so delete its messages instead
        with closing(sqlite3.connect(site.home / "broker.sqlite3", timeout=30)) as broker, broker:
            assert broker.execute("DELETE FROM kombu_message WHERE visible").rowcount
    wait_for_more_fits()
    republisher.communicate(b"now\n")
    assert republisher.returncode == 0

    run = wait_until(
        lambda: (run := client.get(url).json())["status"] != "running" and run, 180, 0.5
    )
    assert (run["status"], run["leaderboard"]["failures"]) == ("succeeded", [])
    assert len(client.get(f"{api}/training-runs").json()["results"]) == 1
    version_ids = [
        version["id"] for version in client.get(f"{api}/models").json()["results"] if version["run"]
    ]
    assert version_ids == run["models"] == version_ids[:1]
