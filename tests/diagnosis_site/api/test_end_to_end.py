"""End-to-end API tests. They share one running site, and the documentation examples run first."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.servers import create_temporary_database
from tests.support.site import ROOT, Site

BIN_DIRECTORY = Path(sys.executable).parent
EXAMPLE_PATTERN = re.compile(r"```sh\n(.*?)```\n(?:\n```json\n(.*?)```)?", re.DOTALL)
EXAMPLE_PAGES = ("api.md", "api-assessments.md", "api-administration.md", "integration.md")
SEPARATOR = "-- next example --"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
CLIENT_SCRIPT = """
import sys
from client import AuthenticatedClient
from client.api.assessments import assess
from client.models import HeartAssessmentRequest

answers = {"age": 61, "sex": "male", "chest_pain_type": "atypical"}
answers["cholesterol"] = {"value": 6.2, "unit": "mmol/L"}
body = HeartAssessmentRequest.from_dict({"disease": "heart", "answers": answers})
with AuthenticatedClient(sys.argv[1], token=sys.argv[2]) as client:
    print(assess.sync(client=client, body=body, idempotency_key="generated").frequency)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        variables = {
            "NO_PROXY": "127.0.0.1",
            "PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        }
        if server := os.environ.get("DATABASE_URL"):
            variables["DATABASE_URL"] = stack.enter_context(create_temporary_database(server))
        site = stack.enter_context(Site(tmp_path_factory.mktemp("api") / "home", **variables))
        site.start()
        yield site


@pytest.fixture(scope="module")
def session(site):
    with site.create_client("admin") as session:
        yield session


@pytest.fixture
def run_command(site, tmp_path):
    def run_and_capture_output(*command):
        process = subprocess.run(
            command, cwd=tmp_path, env=site.env, capture_output=True, text=True, timeout=600
        )
        assert process.returncode == 0, process.stdout[-6000:] + process.stderr
        return process.stdout

    return run_and_capture_output


def select_documented_keys(actual, documented):
    if isinstance(actual, dict) and isinstance(documented, dict):
        return {
            key: select_documented_keys(actual[key], documented[key])
            for key in documented
            if key in actual
        }
    if isinstance(actual, list) and isinstance(documented, list) and len(actual) == len(documented):
        return list(map(select_documented_keys, actual, documented, strict=True))
    return round(actual, 3) if isinstance(actual, float) else actual


@pytest.mark.skipif(not all(map(shutil.which, ("curl", "jq"))), reason="curl or jq is missing")
@pytest.mark.usefixtures("session")  # its token must predate the clinic that an example adds
def test_documentation_examples_match_actual_responses(site, run_command):
    pages = "".join((ROOT / "docs" / name).read_text() for name in EXAMPLE_PAGES)
    commands, documented_responses = zip(*EXAMPLE_PATTERN.findall(pages), strict=True)
    preamble = f'SITE={site.url}\npretest() {{ {shlex.join(site.command)} "$@"; }}\n'
    script = preamble + f"echo '{SEPARATOR}'\n".join(commands)
    outputs = run_command("bash", "-euo", "pipefail", "-c", script).split(SEPARATOR)
    assert sum(map(bool, documented_responses)) == pages.count("```json") > 0
    for actual, documented in zip(outputs, documented_responses, strict=True):
        if documented:
            assert select_documented_keys(json.loads(actual), json.loads(documented)) == json.loads(
                documented
            ), actual


def test_generated_client_creates_assessment(site, session, run_command, tmp_path):
    (tmp_path / "config.yml").write_text("post_hooks: []")
    options = ["--meta=none", "--output-path=client", "--config=config.yml", "--fail-on-warning"]
    run_command("openapi-python-client", "generate", f"--url={site.url}/api/schema", *options)
    token = session.headers["Authorization"].split()[1]
    assert run_command(sys.executable, "-c", CLIENT_SCRIPT, site.url, token) == "about 15 in 100\n"


def test_chunked_body_is_accepted_up_to_size_limit(site, session):
    def post_body(data):
        headers = {"Content-Type": "application/json"}
        return session.post(f"{site.url}/api/v1/assessments", data, headers=headers)

    assert post_body(iter([b'{"disease": "tb",', b'"answers": {}}'])).status_code == 201
    assert post_body(iter([b" " * 2**19] * 3)).status_code == 413
    assert post_body(b" " * 40_000_000).status_code == 413


def test_schemathesis_finds_no_server_error_or_schema_violation(
    site, session, run_command, tmp_path
):
    """Run Schemathesis against the API of `site`.

    Set `PRETEST_FUZZ_EXAMPLES=100` to add the slow boundary-value and stateful phases.
    """
    example_count = int(os.environ.get("PRETEST_FUZZ_EXAMPLES", 0))
    phases = "examples,fuzzing" + (",coverage,stateful" if example_count else "")
    config = ""
    for resource in ("assessments", "imports", "models", "patients", "records", "training-runs"):
        # Existing ids exercise more than the 404 responses.
        for newest in session.get(f"{site.url}/api/v1/{resource}?limit=1").json()["results"]:
            paths = f"^/api/v1/{resource}/" + (
                "|RiskAssessment" if resource == "assessments" else ""
            )
            config += f'[[operations]]\ninclude-path-regex = "{paths}"\n'
            config += f'parameters = {{ "path.id" = "{newest["id"]}" }}\n'
    (tmp_path / "schemathesis.toml").write_text(config)
    report = run_command(
        *("schemathesis", "run", f"{site.url}/api/schema", f"--checks={CHECKS}", "--seed=1"),
        f"--header=Authorization: {session.headers['Authorization']}",
        *(f"--phases={phases}", f"--max-examples={example_count or 2}", "--max-redirects=0"),
        *("--generation-database=none", "--suppress-health-check=all", "--warnings=off"),
    )
    assert re.search(r"Selected: (\d+)/\1\s+Tested: \1\b", report), report


def test_log_contains_no_token_or_patient_data(site, session):
    body = {"disease": "heart", "patient": "ZX-90417", "answers": {"age": "Okoro"}}
    for path in ("api/v1/assessments", "fhir/Questionnaire/tb/$assess", "cds-services/tb", "api/x"):
        assert not session.post(f"{site.url}/{path}", json=body).ok
    assert not session.post(
        f"{site.url}/cds-services/tb", headers={"Authorization": "Bearer Ok.or.o"}
    ).ok
    log = site.log_path.read_text()
    assert "JWT was rejected" in log
    secrets = ("ZX-90417", "Okoro", "Ok.or.o", session.headers["Authorization"].split()[1])
    assert [secret for secret in secrets if secret in log] == []
