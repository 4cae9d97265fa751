"""Export and import of model packages, through the services, pages and command."""

import json
from io import StringIO

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.urls import reverse

from diagnosis_site.exceptions import ServiceError
from diseases import get_disease
from models_registry.learning.disclosure import round_extreme_knots
from models_registry.model_card import ModelCard
from models_registry.models import ModelVersion
from models_registry.prevalence import takes_clinic_offset
from models_registry.reports.checks import run_activation_checks
from models_registry.reports.label import build_label
from models_registry.selectors import get_active_version
from models_registry.services.activation import activate_version
from models_registry.serving import get_served_model, load_model
from models_registry.sharing.package import MAX_PACKAGE_BYTES, compute_checksum
from models_registry.sharing.redaction import redact_histogram
from models_registry.sharing.services import export_model, import_model
from models_registry.training.settings import TrainingSettings
from models_registry.validations.services import start_validation
from patients.models import CustomField
from patients.services.custom_fields import create_custom_field
from tests.support.training import (
    call_and_run_jobs,
    generate_training_rows,
    store_training_rows,
    train_best_version,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("starter_models", "stub_charts")]
MARKUP = "<script>alert(1)</script>"


def export_package(user, version):
    return json.loads(export_model(user=user, version=version).content)


def encode_package(package):
    return json.dumps(package | {"sha256": compute_checksum(package)}).encode()


def assert_same_predictions(original, imported):
    X = np.array(original.reference["inputs"], dtype=float)
    expected, actual = (load_model(v.id).predictor.explain(X) for v in (original, imported))
    np.testing.assert_array_equal(actual.log_odds, expected.log_odds)
    np.testing.assert_array_equal(actual.low, expected.low)


def assert_rejected(user, content, code):
    counts = ModelVersion.objects.count(), CustomField.objects.count()
    with pytest.raises(ServiceError) as error:
        import_model(user=user, content=content)
    assert error.value.errors[0].code == code
    assert (ModelVersion.objects.count(), CustomField.objects.count()) == counts


def train_version(key="tb", method="additive", row_count=150):
    store_training_rows(key, *generate_training_rows(key, row_count))
    return train_best_version(key, methods=[method], folds=2)


def build_custom_package(user):
    """Return the TB starter's package, with its last field renamed to a custom one."""
    package = export_package(user, get_active_version("tb"))
    name, feature = "mine_work", package["model"]["features"][-1]
    package["profile"][name] = package["profile"].pop(feature["name"])
    package["fields"][-1] |= {
        "name": name,
        "custom": {"label": MARKUP, "minimum": None, "maximum": None, "direction": 1},
    }
    feature |= {"name": name, "direction": 1}
    return package


def test_import_model_each_starter_round_trips(admin):
    for starter in list(ModelVersion.objects.all()):
        package = export_package(admin, starter)
        imported = import_model(user=admin, content=json.dumps(package, indent=1).encode())
        assert_same_predictions(starter, imported)
        assert not imported.activations.exists()
        assert export_package(admin, imported) == package


@pytest.mark.parametrize(("key", "method"), [("diabetes", "additive"), ("heart", "update")])
def test_import_model_trained_version_is_external_and_redacted(admin, key, method):
    version = train_version(key, method, 250)
    package = export_package(admin, version)
    rules = package["model"].get("correction", package["model"])["rules"]["rules"]
    counts = [count for rule in rules for count in rule["met"]]
    for histogram in package["profile"].values():
        counts += [*histogram["counts"], histogram["unknown"]]
    assert not [count for count in counts if 0 < count < 11]

    imported = import_model(user=admin, content=encode_package(package))
    assert_same_predictions(version, imported)
    assert ModelCard(**version.card).has_local_prevalence
    assert takes_clinic_offset(get_served_model(imported.id))
    assert imported.parent == version
    assert build_label(imported)["warnings"]


def test_activate_version_imported_requires_override_and_can_be_updated(admin):
    package = export_package(admin, get_active_version("tb"))
    imported = import_model(user=admin, content=encode_package(package))
    with pytest.raises(ServiceError) as error:
        activate_version(user=admin, version=imported, reason="District model")
    assert "local_validation" in [detail.code for detail in error.value.errors]
    activate_version(user=admin, version=imported, reason="District model", override=True)
    updated = train_version(method="update")
    assert updated.parent == imported
    assert_same_predictions(
        updated, import_model(user=admin, content=encode_package(export_package(admin, updated)))
    )


def test_activation_checks_imported_version_reads_only_hospital_validation(admin, monkeypatch):
    monkeypatch.setattr("models_registry.validations.jobs.render_charts", lambda metrics: {})
    package = export_package(admin, get_active_version("tb"))
    imported = import_model(user=admin, content=encode_package(package))

    def validate_and_check(source):
        store_training_rows("tb", *generate_training_rows("tb", 400), source=source)
        settings = TrainingSettings.from_input({"source": [source]})
        call_and_run_jobs(
            lambda: start_validation(
                user=admin, disease=get_disease("tb"), settings=settings, version_id=imported.id
            )
        )
        return {check.id: check.passed for check in run_activation_checks(imported)}

    assert validate_and_check("synthetic") == {"population": True, "local_validation": False}
    checks = validate_and_check("hospital")
    assert checks.keys() > {"calibration", "discrimination"}
    assert all(checks[code] for code in ("sample_size", "no_loss", "directions", "records"))


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"method": "knn", "format": "joblib"}, "not_exportable"),
        ({"card": {"patients": 100, "cases": 10}}, "small_count"),
    ],
)
def test_export_model_unshareable_version_is_rejected(admin, changes, code):
    version = get_active_version("tb")
    vars(version).update(changes)
    with pytest.raises(ServiceError) as error:
        export_model(user=admin, version=version)
    assert error.value.errors[0].code == code


def test_export_model_unrounded_extreme_knot_is_rejected(admin, monkeypatch):
    monkeypatch.setattr(
        "models_registry.learning.additive.terms.round_extreme_knots", lambda knots, *_: knots
    )
    with pytest.raises(ServiceError) as error:
        export_model(user=admin, version=train_version("heart", row_count=100))
    assert error.value.errors[0].code == "extreme_value"


def test_import_model_invalid_package_stores_nothing(admin):
    valid = json.dumps(build_custom_package(admin))
    for path, value, code in [
        ("format", "pickle", "unknown_format"),
        ("sketch", "AAAA", "malformed"),
        ("disease", "gout", "unknown_disease"),
        ("card.outcome", "death", "outcome_conflict"),
        ("card.sources", ["hospital"], "malformed"),
        ("card.population", "adults\n# Heading", "malformed"),
        ("card.required", ["shoe_size"], "malformed"),
        ("card.prevalence", None, "malformed"),
        ("fields.0.unit", "months", "field_conflict"),
        ("fields.0.name", "shoe_size", "unknown_field"),
        ("fields.1.choices", ["male", "female"], "field_conflict"),
        ("model.features.2.direction", -1, "field_conflict"),
        ("model.centre", [0.5], "malformed"),
        ("model.bits.0", 4, "malformed"),
        ("model.ramps.width.0", 0, "malformed"),
        ("model.ramps.column.19", 99, "malformed"),
        ("model.rules.rules.0.if.0.0", 99, "malformed"),
        ("model.equations.0.spread", [[1.0]], "malformed"),
        ("model.equations.0.intercept", "1", "malformed"),
        ("model.equations.0.intercept", float("nan"), "not_finite"),
        ("model.equations.0.intercept", 3.0, "reference_mismatch"),
        ("model.equations.0.weights.19", -1.0, "wrong_direction"),
        ("profile.age.counts", [20], "malformed"),
    ]:
        package = node = json.loads(valid)
        *keys, last_key = (int(key) if key.isdigit() else key for key in path.split("."))
        for key in keys:
            node = node[key]
        node[last_key] = value
        assert_rejected(admin, encode_package(package), code)
    assert_rejected(admin, valid.encode(), "checksum_mismatch")
    assert_rejected(admin, b"\x80\x04K\x01.", "malformed")
    assert "mine_work" not in get_disease("tb").fields
    with pytest.raises(ServiceError) as error:
        import_model(user=admin, content=b" " * (MAX_PACKAGE_BYTES + 1))
    assert error.value.status == 413


def test_import_model_conflicting_custom_field_is_rejected(admin):
    create_custom_field(
        user=admin, disease=get_disease("tb"), name="mine_work", label="Mine work", kind="number"
    )
    assert_rejected(admin, encode_package(build_custom_package(admin)), "field_conflict")


def test_upload_package_custom_field_is_created_and_text_is_escaped(admin, admin_client):
    package = build_custom_package(admin)
    package["card"]["population"] = package["label"][0]["text"] = MARKUP
    upload = SimpleUploadedFile("model.json", encode_package(package))
    response = admin_client.post(reverse("model-import"), {"file": upload}, follow=True)
    imported = ModelVersion.objects.latest("id")
    assert get_disease("tb").fields["mine_work"].label == MARKUP
    for page in (response, admin_client.get(reverse("model-label", args=[imported.id]))):
        assert "&lt;script&gt;" in page.text
        assert MARKUP not in page.text
    download = admin_client.get(reverse("model-export", args=[imported.id]))
    assert download.json()["fields"] == package["fields"]


def test_model_api_export_then_import_returns_inactive_version(create_api_client):
    client = create_api_client("admin")
    package = client.get(f"/api/v1/models/{get_active_version('tb').id}/export").json()
    response = client.post("/api/v1/models", package)
    assert response.status_code == 201
    version = client.get(response["Location"]).json()
    assert (version["is_imported"], version["is_live"]) == (True, False)
    assert client.post("/api/v1/models", package | {"method": "update"}).status_code == 400
    assert create_api_client("doctor").post("/api/v1/models", package).status_code == 403


def test_model_command_export_then_import_creates_version(tmp_path):
    path = tmp_path / "heart.json"
    call_command("model", "export", "heart", "--output", str(path), stdout=StringIO())
    call_command("model", "import", str(path), stdout=StringIO())
    assert ModelVersion.objects.latest("id").is_imported


@pytest.mark.parametrize(
    ("histogram", "expected"),
    [
        ({"edges": [1, 2], "counts": [3, 20, 30], "unknown": 0}, ([23, 30], 0)),
        ({"levels": [0, 1], "counts": [97, 3], "unknown": 20}, ([0, 0], 0)),
        ({"levels": [0, 1], "counts": [48, 48], "unknown": 4}, ([50, 50], 0)),
    ],
)
def test_redact_histogram_small_count_is_not_recoverable(histogram, expected):
    redacted = redact_histogram(histogram)
    assert (redacted["counts"], redacted["unknown"]) == expected


def test_round_extreme_knots_small_sample_rounds_only_outer_knots():
    values = np.linspace(17.3, 88.7, 35)
    assert round_extreme_knots(values[[0, 17, 34]], values).tolist() == [15, values[17], 90]
