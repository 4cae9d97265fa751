"""The site as real processes. Startup is slow, so each test covers a whole scenario."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.launcher.address import create_listener
from tests.diagnosis_site.jobs import tasks
from tests.support.site import ROOT, create_http_session, have_exited, wait_until


@pytest.fixture
def site(site, tmp_path):
    """A site whose processes register the test tasks as they start."""
    lines = ["from diagnosis_site.jobs.registry import register_task"]
    for name in ("wait_for_file", "sleep_ignoring_signals"):
        lines.append(f"register_task('tests.{name}', '{tasks.__name__}.{name}')")
    (tmp_path / "sitecustomize.py").write_text("\n".join(lines))
    site.env["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
    return site


class RemoteJobClient:
    """Enqueues and queries the jobs of `site` from a subprocess with its settings."""

    def __init__(self, site):
        script = (
            "import django, json, sys; django.setup()\n"
            "from diagnosis_site.jobs.services import Job, enqueue_job\n"
            "for line in sys.stdin: print(json.dumps(eval(line), default=str), flush=True)"
        )
        env = site.env | {"DJANGO_SETTINGS_MODULE": "diagnosis_site.settings"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-c", script], env=env, text=True, **pipes)

    def evaluate(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def enqueue_job(self, task, **options):
        return self.evaluate(f"enqueue_job({tasks.get_task_name(task)!r}, **{options!r}).id")

    def wait_for_state(self, job_id, **state):
        wait_until(
            lambda: self.evaluate(f"Job.objects.filter(id={job_id!r}, **{state!r}).exists()")
        )


def test_up_killed_processes_recover_and_exit_with_launcher(site, tmp_path):
    site.start()
    admin = site.create_first_admin()
    assert f"Pretest is running at {site.url}\n" in site.log_path.read_text()
    jobs = RemoteJobClient(site)
    with jobs.process:
        uninterruptible_id = jobs.enqueue_job(tasks.sleep_ignoring_signals, time_limit=0)
        blocked_id = jobs.enqueue_job(tasks.wait_for_file, arguments={"file": str(tmp_path / "go")})
        jobs.wait_for_state(blocked_id, status="running")
        assert len(site.log_path.read_text().splitlines()) == 3  # only the startup message
        assert all(
            process.nice() > psutil.Process().nice() for process in site.list_processes("worker")
        )

        for service in ("web", "beat"):
            (leader, *_) = killed = site.list_processes(service)
            leader.kill()
            wait_until(lambda killed=killed: have_exited(killed))
        admin.close()  # its connection can outlive the main thread of the killed server
        assert admin.get(f"{site.url}/status").ok  # it waits for the new server
        jobs.wait_for_state(uninterruptible_id, status="failed")
        # The pool logs the exit of that job's process.
        wait_until(lambda: '"multiprocessing"' in site.log_path.read_text())

        site.kill("worker")
        jobs.wait_for_state(blocked_id, status="running", attempt=2, crashes=1)
        wait_until(lambda: "Everything is working" in admin.get(f"{site.url}/status").text)

        processes = site.list_processes()
        site.stop()
        assert site.launcher.returncode == 0
        wait_until(lambda: have_exited(processes), timeout=5)
        jobs.wait_for_state(blocked_id, status="queued", crashes=1)

        (tmp_path / "go").touch()
        site.start()
        jobs.wait_for_state(blocked_id, status="succeeded")

    for _ in range(20):  # a connection each, so that they reach every web process
        with create_http_session() as session:
            session.get(f"{site.url}/readyz")
    metrics = site.create_client("admin").get(f"{site.url}/metrics").text
    assert 'seconds_count{route="/readyz",status="2xx"} 20.0' in metrics

    processes = site.list_processes()
    site.launcher.kill()
    site.launcher.wait()
    wait_until(lambda: have_exited(processes))
    assert not [path for path in [site.home, *site.home.rglob("*")] if path.stat().st_mode & 0o077]
    lines = [
        line for line in site.log_path.read_text().splitlines()[3:] if "running at" not in line
    ]
    assert "multiprocessing" in {json.loads(line)["logger"] for line in lines}


def test_up_port_in_use_fails_before_creating_database(site):
    with socket.create_server(("127.0.0.1", site.port)):
        process = site.run("up", "--port", site.port, check=False)
    assert process.returncode == 1
    assert f"Port {site.port} is already in use" in process.stderr
    assert not (site.home / "pretest.sqlite3").exists()


def test_create_listener_port_in_use_raises():
    with create_listener("127.0.0.1", 0, allow_plain_http=False) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(ServiceError, match="already in use"):
            create_listener("127.0.0.1", port, allow_plain_http=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_create_listener_public_host_without_tls_raises(host):
    with pytest.raises(ServiceError, match="without TLS"):
        create_listener(host, 0, allow_plain_http=False)


@pytest.mark.parametrize(("behind_tls", "allow_plain_http"), [(True, False), (False, True)])
def test_create_listener_public_host_with_tls_or_override_listens(
    settings, monkeypatch, behind_tls, allow_plain_http
):
    settings.BEHIND_TLS = behind_tls
    monkeypatch.setattr(socket, "create_server", lambda address, family: address)
    assert create_listener("0.0.0.0", 80, allow_plain_http=allow_plain_http) == ("0.0.0.0", 80)


@pytest.mark.slow
def test_help_does_not_import_django():
    command = [sys.executable, "-X", "importtime", "-m", "diagnosis_site", "--help"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "backup" in process.stdout
    assert "django" not in process.stderr


def test_command_invalid_setting_is_reported_without_its_value(site):
    site.env["DATABASE_URL"] = "mysql://pretest:hunter2@127.0.0.1/pretest"
    process = site.run("status", check=False)
    assert "DATABASE_URL must start with" in process.stderr
    assert "hunter2" not in process.stderr


def test_worker_after_redis_stall_consumes_new_jobs(site, redis_server, tmp_path):
    site.env |= {"REDIS_URL": redis_server.url, "PRETEST_WORKER_PROCESSES": "1"}
    site.start()
    jobs, arguments = RemoteJobClient(site), {"file": str(tmp_path / "go")}
    with jobs.process:
        blocked_id = jobs.enqueue_job(tasks.wait_for_file, arguments=arguments)
        jobs.wait_for_state(blocked_id, status="running")
        time.sleep(1.5)  # until the worker's last wait for a message has ended
        redis_server.process.send_signal(signal.SIGSTOP)
        (tmp_path / "go").touch()
        jobs.wait_for_state(blocked_id, status="succeeded")
        time.sleep(6)  # longer than the worker waits for any reply
        redis_server.process.send_signal(signal.SIGCONT)
        jobs.wait_for_state(
            jobs.enqueue_job(tasks.wait_for_file, arguments=arguments), status="succeeded"
        )
