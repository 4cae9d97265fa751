import json
from pathlib import Path
from uuid import UUID
from zipfile import ZipFile

import pytest

from diseases import list_disease_keys
from models_registry.models import Activation, ModelVersion, SitePolicy
from models_registry.selectors import get_active_version
from models_registry.services.activation import activate_version
from models_registry.services.starters import SUPERSEDED_CHECKSUMS, install_starters
from tests.support.patients import load_starter

pytestmark = pytest.mark.django_db
RELEASED_BACKUP = Path(__file__).parents[2] / "stored_sites" / "0.1.0.zip"


def read_released_starter_checksums():
    with ZipFile(RELEASED_BACKUP) as archive:
        lines = archive.read("tables/models_registry_modelversion.jsonl").splitlines()
    columns, *rows = map(json.loads, lines)
    versions = [dict(zip(columns, row, strict=True)) for row in rows]
    return {version["disease"]: version["sha256"] for version in versions if version["is_starter"]}


def create_active_version(disease_key, *, sha256, is_starter):
    version = ModelVersion.objects.create(
        disease=disease_key,
        number=1,
        method="additive",
        is_starter=is_starter,
        card={},
        validation=[],
        format="json",
        content=b"",
        sha256=sha256,
        reference={},
    )
    Activation.objects.create(disease=disease_key, version=version, reason="Earlier release")
    return version


def count_rows():
    return [model.objects.count() for model in (ModelVersion, Activation, SitePolicy)]


def test_install_starters_new_site_activates_rf_cl_and_registers_uci_model():
    install_starters()
    versions = ModelVersion.objects.filter(disease="heart").order_by("number")
    assert [version.method for version in versions] == ["rf_cl", "additive"]
    assert get_active_version("heart") == versions[0]
    assert not versions[1].activations.exists()


def test_install_starters_released_starter_active_replaces_it_in_history():
    checksums = read_released_starter_checksums()
    assert set(checksums.values()) == SUPERSEDED_CHECKSUMS
    for key, sha256 in checksums.items():
        create_active_version(key, sha256=sha256, is_starter=True)
    install_starters()
    for key in list_disease_keys():
        history = Activation.objects.filter(disease=key).order_by("id")
        expected = [checksums[key], load_starter(key).package.sha256]
        assert [activation.version.sha256 for activation in history] == expected


def test_install_starters_site_model_active_keeps_it():
    version = create_active_version("tb", sha256=str(UUID(int=1)), is_starter=False)
    install_starters()
    assert get_active_version("tb") == version
    assert ModelVersion.objects.filter(disease="tb", is_starter=True).count() == 1


def test_install_starters_repeated_keeps_chosen_starter_and_writes_nothing(admin):
    uci_model = ModelVersion.objects.get(disease="heart", method="additive")
    activate_version(user=admin, version=uci_model, reason="Referral centre", override=True)
    expected = count_rows()
    install_starters()
    assert (get_active_version("heart"), count_rows()) == (uci_model, expected)
