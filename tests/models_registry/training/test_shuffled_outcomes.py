"""With permuted labels, every validation scheme must report an AUROC of about 0.5."""

import datetime

import numpy as np
import pandas as pd
import pytest

from diseases.heart import HEART
from models_registry.models import Report
from tests.support.training import generate_training_rows, run_training, store_training_rows

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("starter_models", "stub_charts"),
    pytest.mark.one_database,
]
SCHEMES = [
    {"validation": "kfold"},
    {"validation": "5x2"},
    {"validation": "bootstrap", "repeats": 5},
    {"validation": "site"},
    {"validation": "date"},
    {"validation": "separate", "test_source": "synthetic"},
]
HEADERS = {"age": "age", "sex": "sex", "systolic_bp": "trestbps", "cholesterol": "chol"}
HEADERS |= {"chest_pain_type": "cp", "max_heart_rate": "thalach", "st_depression": "oldpeak"}
SITES, START = ("North", "South", "East"), datetime.date(2024, 1, 1)


def assert_chance_auroc(disease_key, scheme):
    """Assert an AUROC near 0.5, including for kNN, which would memorize any leaked label."""
    run = run_training(disease_key, methods=["additive", "knn"], **scheme)
    reports = Report.objects.filter(version__run=run)
    assert len(reports) == 2
    for metrics in (report.figures for report in reports):
        cases, controls = metrics["cases"], metrics["patients"] - metrics["cases"]
        # Under cross-validation each pair of patients counts twice, which can double the variance.
        error = np.sqrt(2 * (1 / cases + 1 / controls) / 12)
        assert metrics["auroc"]["value"] == pytest.approx(0.5, abs=3 * error), scheme
    return run


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme["validation"])
def test_validation_scheme_permuted_labels_reports_chance_auroc(scheme):
    entered, _, sites = generate_training_rows(rows=700)
    y = np.random.default_rng(0).permutation(700) % 2
    dates = [START + datetime.timedelta(days=day) for day in range(500)]
    store_training_rows("tb", entered[:500], y[:500], sites[:500], dates=dates)
    store_training_rows("tb", entered[500:], y[500:], source="synthetic")
    assert_chance_auroc("tb", scheme)


def test_validation_scheme_duplicate_rows_reports_chance_auroc(reference_dir):
    rows, fields = pd.read_csv(reference_dir / "uploads/heart-repeated-rows.csv"), HEART.fields
    entered = np.full((len(rows), len(fields)), np.nan)
    entered[:, [fields.column[name] for name in HEADERS]] = rows[list(HEADERS.values())]
    patient = rows.groupby(list(rows)).ngroup().to_numpy()
    rng = np.random.default_rng(0)
    y = (rng.permutation(patient.max() + 1) % 2)[patient]
    # Copies of one row get different sites, dates and sources, so that any scheme could leak.
    sites = rng.choice(SITES, len(y), p=[0.5, 0.3, 0.2]).tolist()
    dates = [START + datetime.timedelta(days=int(day)) for day in rng.integers(500, size=len(y))]
    store_training_rows("heart", entered[100:], y[100:], sites[100:], dates=dates[100:])
    store_training_rows("heart", entered[:100], y[:100], source="synthetic")
    for scheme in SCHEMES:
        run = assert_chance_auroc("heart", scheme)
    assert run.dataset.summary["records"] <= 302
