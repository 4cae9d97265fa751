"""The commands and settings of docker-compose.yml, as processes with separate home directories."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml
from redis import Redis

from tests.support.site import ROOT, Site, create_http_session, wait_until
from tests.support.workload import AdminApiClient, generate_csv

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def create_secrets(directory):
    command = [word.replace("$$", "$") for word in SERVICES["secrets"]["command"]]
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    subprocess.run(command, cwd=directory, env={"PATH": path}, check=True)
    return {file.name: file.read_text() for file in directory.iterdir()}


def test_compose_publishes_only_web_port_on_loopback():
    (port,) = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert port.startswith("127.0.0.1:")
    assert [port] == SERVICES["web"]["ports"]


def test_compose_services_share_only_database_redis_bucket_and_key(
    tmp_path, database_url, redis_server, s3_bucket
):
    (directory := tmp_path / "secrets").mkdir()
    secrets = create_secrets(directory)
    assert create_secrets(directory) == secrets
    assert secrets["database_password"] in secrets["database_url"]
    with Redis.from_url(redis_server.url) as redis:
        redis.config_set("requirepass", secrets["redis.conf"].split()[-1])
    redis_url = secrets["redis_url"].replace("redis:6379", f"127.0.0.1:{redis_server.port}")
    (directory / "redis_url").write_text(redis_url)
    (directory / "database_url").write_text(database_url)
    bucket, count_files = s3_bucket
    shared = bucket | {"PRETEST_SECRET_KEY": "the same on every machine " * 2}
    for name, value in SERVICES["web"]["environment"].items():
        if value:
            shared[name] = value.replace("/run/pretest", str(directory))

    with ExitStack() as stack:
        hosts = {}
        for service in ("worker", "beat", "web"):  # together, on a database that has no tables yet
            hosts[service] = stack.enter_context(Site(tmp_path / service, **shared))
            arguments = [
                word.replace("0.0.0.0", "127.0.0.1") for word in SERVICES[service]["command"]
            ]
            hosts[service].start(*arguments[1:])
        web = hosts["web"]
        browser, admin = web.create_first_admin(), AdminApiClient(web)

        upload = admin.upload("heart", generate_csv("heart", 30, seed=0))
        admin.wait_for_status(upload, "ready")
        assert count_files()
        hosts["beat"].run("backup", tmp_path / "backup.zip")
        assert b"files/" in (tmp_path / "backup.zip").read_bytes()
        admin.post(f"{upload}/commit")
        admin.wait_for_status(upload, "committed")
        assert len(admin.get("/patients")["results"]) == 30
        wait_until(lambda: not count_files())

        wait_until(lambda: "Everything is working" in browser.get(f"{web.url}/status").text)
        with create_http_session() as prometheus:
            prometheus.headers["Authorization"] = f"Bearer {secrets['metrics_token']}"
            assert "pretest_broker_up 1.0" in prometheus.get(f"{web.url}/metrics").text
        health_check = SERVICES["worker"]["healthcheck"]["test"][2:]
        assert hosts["worker"].run(*health_check).returncode == 0
        hosts["worker"].stop()
        assert hosts["worker"].run(*health_check, check=False).returncode == 1
        assert "No worker is alive" in browser.get(f"{web.url}/status").text
        assert (
            "in use"
            in Site(tmp_path / "new", **shared)
            .run("restore", tmp_path / "backup.zip", "--replace", check=False)
            .stderr
        )
    for host in hosts.values():
        assert not [path for path in host.home.rglob("*") if path.is_file() and path.stat().st_size]
    assert hosts["worker"].log_path.read_text() == hosts["beat"].log_path.read_text() == ""
