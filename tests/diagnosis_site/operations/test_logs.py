import io
import json
import logging
import subprocess
import sys

import pytest
from django.db import IntegrityError, transaction
from django.test import Client

from diagnosis_site.operations.logs import JsonFormatter
from patients.models import Patient
from tests.support.site import ROOT

NAME = "Lovelace"


@pytest.fixture
def read_log_lines(caplog):
    """Return a function that parses the log, and asserts that it does not contain `NAME`."""
    caplog.set_level(logging.INFO, "diagnosis_site")
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)

    def read_lines():
        assert NAME not in handler.stream.getvalue()
        return [json.loads(line) for line in handler.stream.getvalue().splitlines()]

    yield read_lines
    logging.root.removeHandler(handler)


def test_formatter_database_error_logs_code_and_stack_without_row(db, read_log_lines):
    Patient.objects.create(record_number=NAME)
    with pytest.raises(IntegrityError) as caught, transaction.atomic():
        Patient.objects.create(record_number=NAME)
    logging.getLogger("patients").error("Job %d: %s", 7, ValueError(NAME), exc_info=caught.value)
    (line,) = read_log_lines()
    assert line["message"] == "Job 7: ValueError"
    wrapped, cause = line["errors"]
    assert __name__ in wrapped["stack"][0]
    assert cause["code"] in ("23505", "SQLITE_CONSTRAINT_UNIQUE")


def test_formatter_third_party_record_keeps_only_template(read_log_lines):
    library = logging.getLogger("library")
    library.warning("Bad request: %s", NAME)
    library.warning("Task raised %(error)r", {"error": NAME})
    library.warning(f"Bad request: {NAME}")
    library.warning(ValueError(NAME))
    assert [line["message"] for line in read_log_lines()] == [
        "Bad request: …",
        "Task raised …",
        "…",
        "…",
    ]


def test_request_log_contains_route_without_path(db, read_log_lines, monkeypatch):
    monkeypatch.setattr(
        "diagnosis_site.accounts.services.first_admin._compute_secret", lambda: int(NAME)
    )
    client = Client(raise_request_exception=False)
    client.get(f"/first-admin/{NAME}?name={NAME}")
    client.generic(NAME, f"/{NAME}", headers={"Host": NAME})
    error, request, *_ = read_log_lines()
    assert error["route"] == request["route"] == "/first-admin/<str:secret>"
    assert (error["errors"][0]["type"], request["status"]) == ("builtins.ValueError", 500)


def test_logging_hooks_redact_warnings_and_uncaught_exceptions():
    script = f"""
import logging, threading, warnings
from diagnosis_site.operations.logs import JsonFormatter, install_logging_hooks
logging.basicConfig()
logging.root.handlers[0].setFormatter(JsonFormatter())
install_logging_hooks()
warnings.warn({NAME!r})
thread = threading.Thread(target=int, args=[{NAME!r}])
thread.start()
thread.join()
int({NAME!r})
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    levels = [json.loads(line)["level"] for line in process.stderr.splitlines()]
    assert levels == ["warning", "critical", "critical"]
    assert NAME not in process.stderr
