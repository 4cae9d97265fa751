import os
import re
import runpy
import subprocess
import sys

import pytest
import yaml
from django.core.exceptions import ImproperlyConfigured

from tests.support.site import ROOT

SETTINGS = ROOT / "diagnosis_site/settings"


def load_settings(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return runpy.run_path(SETTINGS / "__init__.py")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PRETEST_WEB_PROCESSES", "0"),
        ("PRETEST_WORKER_PROCESSES", "1.5"),
        ("PRETEST_JOB_STALE_SECONDS", "nan"),
        ("PRETEST_JOB_STALE_SECONDS", "inf"),
        ("PRETEST_LOG_LEVEL", "loud"),
        ("PRETEST_SECRET_KEY", "changeme"),
        ("REDIS_URL", "redis.example.org"),
    ],
)
def test_settings_invalid_value_raises_with_variable_name(monkeypatch, name, value):
    with pytest.raises(ImproperlyConfigured, match=name):
        load_settings(monkeypatch, **{name: value})


def test_settings_empty_value_is_unset_and_secrets_are_literal(monkeypatch, tmp_path):
    (tmp_path / "token").write_text("from a file\n")
    settings = load_settings(
        monkeypatch,
        PRETEST_JOB_STALE_SECONDS="",
        PRETEST_SECRET_KEY="$" + "k" * 50,
        PRETEST_METRICS_TOKEN_FILE=tmp_path / "token",
    )
    assert settings["JOB_STALE_SECONDS"] == 20
    assert settings["SECRET_KEY"] == "$" + "k" * 50
    assert settings["METRICS_TOKEN"] == "from a file"


def test_settings_every_variable_is_documented_and_passed_by_compose():
    source = "".join(path.read_text() for path in SETTINGS.glob("*.py"))
    variable_names = set(re.findall(r'read_(?:string|number)\(\s*"(\w+)"', source))
    variable_names |= set(re.findall(r'"(PRETEST_OIDC_\w+)"', source))  # some are read in a loop
    guide = (ROOT / "docs/configuration.md").read_text()
    first_cells = " ".join(re.findall(r"^\|([^|]+)\|", guide, re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == variable_names | {"PRETEST_HOME"}
    compose_variables = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["x-pretest"][
        "environment"
    ]
    assert {name.removesuffix("_FILE") for name in compose_variables} - {
        "PGSSLMODE"
    } == variable_names - {"PRETEST_S3_BUCKET"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"TZ": "Asia/Kolkata"}, "Asia/Kolkata"),
        ({"TZ": "Asia/Kolkata", "PRETEST_TIME_ZONE": "Africa/Lagos"}, "Africa/Lagos"),
        ({"TZ": "IST-5:30"}, "ImproperlyConfigured"),
    ],
)
@pytest.mark.slow
def test_time_zone_unset_uses_machine_zone(variables, expected):
    command = [sys.executable, "-c", "from diagnosis_site import settings as s; print(s.TIME_ZONE)"]
    environment = os.environ | {"PRETEST_TIME_ZONE": ""} | variables
    process = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert expected in process.stdout + process.stderr


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("db.example.org/pretest", "verify-full"),
        ("db.example.org/pretest?sslmode=disable", "disable"),
        ("127.0.0.1/pretest", None),
        ("/pretest?host=/run/postgresql", None),
    ],
)
def test_database_url_remote_host_verifies_certificate(monkeypatch, address, expected):
    settings = load_settings(monkeypatch, DATABASE_URL=f"postgres://pretest@{address}")
    assert settings["DATABASES"]["default"]["OPTIONS"].get("sslmode") == expected
