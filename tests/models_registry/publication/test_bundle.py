import csv
import io
import json
from zipfile import ZipFile

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from diagnosis_site.audit.models import AuditEntry
from models_registry.learning.validation.metrics import compute_auroc
from models_registry.models import Publication
from models_registry.publication import selectors
from models_registry.publication.disclosure import find_suppressed_rows
from models_registry.selectors import get_active_version
from models_registry.services.erasure import erase_revisions
from patients.models import Revision
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
    train_best_version,
)

POPULATION = "<script>alert(1)</script> adults"
SITE_NAMES = ["Northgate", "Southgate"]


def train_version(**options):
    entered, y, _ = generate_training_rows("tb", 300)
    store_training_rows("tb", entered, y, SITE_NAMES * 150)
    return train_best_version("tb", population=POPULATION, folds=2, **options)


def read_archive(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name).decode("utf-8-sig") for name in archive.namelist()}


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([[50], [30], [0]], [False, False, False]),
        ([[50], [30], [3]], [False, True, True]),
        ([[50], [8], [7]], [False, True, True]),
        ([[90, 90], [40, 0], [30, 2]], [True, True, True]),
    ],
)
def test_find_suppressed_rows_small_count_is_not_recoverable(counts, expected):
    assert find_suppressed_rows(np.array(counts)).tolist() == expected


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([[50], [30], [3]], [True, False, True]),
        ([[50], [3], [0]], [True, True, False]),
        ([[0], [30], [3]], [False, True, True]),
    ],
)
def test_find_suppressed_rows_preserved_row_is_suppressed_last(counts, expected):
    assert find_suppressed_rows(np.array(counts), preserved_row=1).tolist() == expected


@pytest.mark.slow
def test_api_trained_version_exports_bundle_and_predictions_until_erasure(create_api_client, admin):
    version, client = train_version(), create_api_client("admin")
    url = reverse("api:model-publication", args=[version.id])
    assert client.get(url).json()["status"] == "not_started"
    assert client.get(f"{url}/predictions").status_code == 409

    assert call_and_run_jobs(lambda: client.post(url)).status_code == 202

    body, files = client.get(url).json(), read_archive(client.get(f"{url}/bundle").content)
    assert (body["status"], body["omissions"]) == ("ready", [])
    assert json.loads(files["equation.json"]) == body["equation"]
    assert {"charts/learning.svg", "charts/roc.svg", "learning_curve.csv"} <= files.keys()
    assert len(list(csv.DictReader(io.StringIO(files["tripod_ai.csv"])))) == 52
    assert "<script" not in files["report.html"]
    assert "&lt;script&gt;" in files["report.html"]
    assert not any(name in text for name in SITE_NAMES for text in files.values())
    participants = list(csv.reader(io.StringIO(files["participants.csv"])))[1:]
    assert participants[0][2] == str(version.card["patients"])
    counts = [int(cell.split()[0]) for row in participants for cell in row[2:] if "%" in cell]
    assert min(filter(None, counts)) >= 11

    header, *rows = client.get(f"{url}/predictions").getvalue().decode("utf-8-sig").split()
    predictions = [tuple(map(float, row.split(","))) for row in rows]
    probabilities, outcomes = zip(*predictions, strict=True)
    assert (header, predictions) == ("probability,outcome", sorted(predictions))
    assert len(predictions) == version.validation[0]["patients"]
    expected_auroc = version.validation[0]["auroc"]
    assert compute_auroc(outcomes, probabilities) == pytest.approx(expected_auroc, abs=0.01)
    assert AuditEntry.objects.filter(action="predictions.exported", subject=version.id).count() == 1
    assert create_api_client("doctor", "doctor").get(f"{url}/predictions").status_code == 403

    erase_revisions(user=admin, revision_ids=Revision.objects.values_list("id", flat=True)[:5])

    assert Publication.objects.get().predictions is None
    assert client.get(f"{url}/predictions").status_code == 409
    assert client.post(url).status_code == 409
    assert client.get(url).json()["omissions"] == [selectors.ERASED_MESSAGE]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["update", "recalibration", "naive_bayes"])
def test_page_each_method_completes_bundle(admin_client, stub_charts, monkeypatch, method):
    monkeypatch.setattr("models_registry.publication.jobs.TRAINING_FRACTIONS", (1.0,))
    version = train_version(methods=[method])
    url = reverse("model-publication", args=[version.id])

    call_and_run_jobs(lambda: admin_client.post(url))

    response = admin_client.get(url)
    expected = [selectors.NO_CLOSED_FORM_MESSAGE] if method == "naive_bayes" else []
    assert response.context["publication"]["omissions"] == expected
    assert POPULATION not in response.text
    files = read_archive(admin_client.get(f"{url}/export").content)
    assert ("equation.json" in files) == (not expected)
    assert ("No sample size was calculated" in files["tripod_ai.csv"]) == (method == "update")
    assert admin_client.get(f"{url}/predictions.csv").status_code == 200


@pytest.mark.slow
def test_publish_command_starter_writes_equation_and_refuses_predictions(starter_models, tmp_path):
    version, output, stdout = get_active_version("heart"), tmp_path / "bundle.zip", io.StringIO()
    with pytest.raises(CommandError):
        call_command("publish", version.id, output, predictions=tmp_path / "predictions.csv")
    assert not list(tmp_path.iterdir())

    call_command("publish", version.id, output, stdout=stdout)

    assert {"equation.json", "report.html"} <= read_archive(output.read_bytes()).keys()
    assert selectors.NO_RECORDS_MESSAGE in stdout.getvalue()
