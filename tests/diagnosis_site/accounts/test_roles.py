"""What nurses and analysts see on the pages that they may open."""

import re

import pytest
from django.core.files.base import ContentFile

from diagnosis_site.jobs.runner import run_jobs_inline
from models_registry.models import Activation, ModelVersion
from patients.imports.redaction import mask_letters
from patients.models import Patient
from patients.models.imports import Import
from tests.patients.imports.support import Importer
from tests.support.large_site import populate_site
from tests.support.users import create_logged_in_client, create_user

pytestmark = pytest.mark.slow
NAME = "Okonkwo"
VALID_ROWS = "".join(f"P{row},2026-01-05,{30 + row},male,yes,{NAME}\n" for row in range(30))
HEADER = "patient,date,age,sex,outcome,surname\n"
FILES_WITH_NAMES = {
    "shifted cells": f"{HEADER}{VALID_ROWS}Q1,2026-01-05,{NAME},Ada {NAME},no,\n",
    "unknown headings": f"aa,bb\n{NAME},31\nBello,45\nMensah,52\n",
    "named record number": f"{HEADER}{VALID_ROWS}{NAME},2026-01-05,30,male,no,\n"
    f"{NAME},2026-02-05,70,female,no,\n",
}


def crawl_links(client):
    """Follow the links from `/`, one per URL shape, and return each response by path."""
    responses, pending_paths, seen_shapes = {}, ["/"], set()
    while pending_paths:
        path = pending_paths.pop()
        if (shape := re.sub(r"[\da-f-]{36}|\?.*", "", path)) not in seen_shapes:
            seen_shapes.add(shape)
            responses[path] = response = client.get(path, follow=True)
            if response["Content-Type"].startswith("text/html"):
                pending_paths += re.findall(r'<a [^>]*href="(/(?!api/)[^"#]*)', response.text)
    return responses


@pytest.mark.parametrize(
    ("role", "expected_path"), [("nurse", "/patients"), ("analyst", "/models")]
)
def test_links_of_role_are_all_allowed(transactional_db, starter_models, role, expected_path):
    populate_site(patient_count=4, visit_count=60)
    Patient.objects.update(name=NAME)
    user = create_user(role, role)
    Import.objects.update(created_by=user)
    responses = crawl_links(create_logged_in_client(user))
    assert expected_path in responses
    assert not [path for path, response in responses.items() if response.status_code != 200]
    content = b"".join(response.getvalue() for response in responses.values())
    assert (NAME.encode() in content) == (role == "nurse")
    patient_pages = [page for path, page in responses.items() if path.startswith("/patients")]
    assert not [page for page in patient_pages if 'class="band' in page.text]


@pytest.mark.parametrize("case", FILES_WITH_NAMES)
def test_import_for_analyst_quotes_no_name(transactional_db, create_api_client, admin_client, case):
    api_client = create_api_client("analyst")
    file_import = Importer(api_client).upload(FILES_WITH_NAMES[case])
    client = create_logged_in_client(create_user("analyst", "analyst"))
    with run_jobs_inline():
        data = {"disease": "tb", "file": ContentFile(FILES_WITH_NAMES[case].encode(), "a.csv")}
        page_url = client.post("/imports", data)["Location"]
    api_url = f"/api/v1/imports/{file_import['id']}"
    api_paths = [api_url + suffix for suffix in ("", "/changes", "/problems")]
    page_paths = [page_url + suffix for suffix in ("", "/mapping", "/problems.csv")]

    def contains_name(browser, paths):
        responses = [browser.get(path) for path in paths]
        assert {response.status_code for response in responses} == {200}
        return NAME.lower().encode() in b"".join(item.getvalue() for item in responses).lower()

    assert contains_name(admin_client, page_paths)
    assert contains_name(create_api_client("admin"), api_paths)
    assert not contains_name(client, [*page_paths, f"{page_url}/changes/mismatch"])
    assert not contains_name(api_client, api_paths)
    assert client.get(f"/imports/{file_import['id']}").status_code == 404


def test_analyst_commits_and_withdraws_own_import(transactional_db, create_api_client):
    importer = Importer(create_api_client("analyst"))
    file_import = importer.import_file(HEADER + VALID_ROWS)
    assert file_import["preview"]["new_records"] == 30
    assert importer.withdraw_import(file_import)["status"] == "withdrawn"


def test_version_page_post_by_analyst_activates_nothing(starter_models):
    client = create_logged_in_client(create_user("analyst", "analyst"))
    path, activation_count = (
        ModelVersion.objects.first().get_absolute_url(),
        Activation.objects.count(),
    )
    assert client.get(path).status_code == 200
    assert client.post(path, {"reason": "Better", "override": "on"}).status_code == 403
    assert Activation.objects.count() == activation_count


def test_mask_letters_any_script_keeps_only_format():
    assert mask_letters("12-Jan, 3.5 é आशा") == "12-•••, 3.5 • •••"
