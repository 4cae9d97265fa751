"""Apply the examples of CONTRIBUTING.md to a copy of the source, and run the result."""

import csv
import re
import shutil

import pytest

from tests.support.site import ROOT, parse_hidden_fields

pytestmark = pytest.mark.one_database

CHANGE_PATTERN = re.compile(r"```(python|diff)\n# (\S+)\n(.*?)```", re.DOTALL)
ANSWERS = {"age": 30, "sex": "male", "fever": True, "exudate": True, "cough": False}


def extract_diff_side(diff, sign):
    return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in (" ", sign))


@pytest.fixture
def extended_site(site, tmp_path):
    source = tmp_path / "source"
    for package in ("diseases", "models_registry"):
        shutil.copytree(ROOT / package, source / package)
    changes = CHANGE_PATTERN.findall((ROOT / "CONTRIBUTING.md").read_text())
    assert len(changes) == 5
    for language, name, text in changes:
        if language == "diff":
            before = (source / name).read_text()
            assert before.count(extract_diff_side(text, "-")) == 1
            text = before.replace(extract_diff_side(text, "-"), extract_diff_side(text, "+"))
        (source / name).write_text(text)
    site.env["PYTHONPATH"] = f"{source}:{ROOT}"
    return site


def test_contributing_examples_when_applied_work_in_every_interface(extended_site, tmp_path):
    site = extended_site
    site.start("web")
    api_client, browser = site.create_client("admin"), site.create_first_admin()

    def post_json(path, **body):
        return api_client.post(f"{site.url}/api/v1/{path}", json=body).json()

    assert post_json("assessments", disease="strep", answers={"stridor": True})["band"] == "urgent"
    before = post_json("assessments", disease="strep", answers=ANSWERS)
    assert (before["probability"], before["published_score"]["points"]) == (None, [3, 4])

    site.run("data", "synthetic", "--disease=strep", "--rows=600")
    site.run("train", "strep", "--method=extra_trees", "--source=synthetic")
    [model] = api_client.get(f"{site.url}/api/v1/models?disease=strep").json()["results"]
    post_json(f"models/{model['id']}/activate", reason="To try the new disease", override=True)
    result = post_json("assessments", disease="strep", answers=ANSWERS)
    assert result["model"]["method"] == "extra_trees"
    assert result["rules"]

    form_data = ANSWERS | {"fever": "yes", "exudate": "yes", "cough": "no"}
    form_url = f"{site.url}/assess/strep"
    page = browser.post(form_url, parse_hidden_fields(browser.get(form_url).text) | form_data)
    assert result["frequency"] in page.text.lower()

    (tmp_path / "clinic.csv").write_text("Age,Gender,Pyrexia,Exudate,Cough\n30,M,Y,Y,N\n")
    [row] = csv.DictReader(site.run("score", "strep", tmp_path / "clinic.csv").stdout.splitlines())
    assert float(row["probability"]) == pytest.approx(result["probability"], abs=1e-4)

    assert (
        "StrepAnswers" in api_client.get(f"{site.url}/api/schema").json()["components"]["schemas"]
    )
    assert "tender_nodes" in api_client.get(f"{site.url}/fhir/Questionnaire/strep").text
    assert "strep" in [
        s["id"] for s in api_client.get(f"{site.url}/cds-services").json()["services"]
    ]
