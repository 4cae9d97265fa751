"""Export and import of model versions. Pages, the API and the command all call these."""

import hashlib
from dataclasses import asdict
from typing import Any, NamedTuple

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diseases import get_disease, list_disease_keys
from models_registry.models import ModelVersion
from models_registry.numbering import save_with_next_number
from models_registry.serialization import SerializedModel, encode_model_json, serialize_model
from models_registry.sharing.exceptions import InvalidPackageError
from models_registry.sharing.export import build_package
from models_registry.sharing.fields import reconcile_fields
from models_registry.sharing.package import parse_package
from models_registry.sharing.validators import validate_model
from patients.custom_field_loading import refresh_custom_fields


class PackageFile(NamedTuple):
    filename: str
    content: bytes


def export_model(*, user: User, version: ModelVersion) -> PackageFile:
    """Return the package of `version`. Raises `ConflictError` if it cannot be shared."""
    content = encode_model_json(build_package(version))
    parse_package(content)  # never write a package that exceeds the importer's limits
    record_audit_entry(user, "model.exported", subject=version.id)
    return PackageFile(f"pretest-{version.disease}-v{version.number}.json", content)


def import_model(*, user: User, content: bytes) -> ModelVersion:
    """Store the package `content` as an inactive version, and create its custom fields.

    Raises `ServiceError`, and stores nothing, if the package is rejected.
    """
    package = parse_package(content)
    if package["disease"] not in list_disease_keys():
        raise InvalidPackageError("disease", "unknown_disease", "This site has no such disease.")
    try:
        return _store_package(user, package)
    finally:
        refresh_custom_fields()  # discards the definitions of fields that were rolled back


@transaction.atomic
def _store_package(user: User, package: dict[str, Any]) -> ModelVersion:
    disease = reconcile_fields(user, get_disease(package["disease"]), package["fields"])
    content = encode_model_json(package["model"])
    checksum = hashlib.sha256(content).hexdigest()
    stored = SerializedModel("json", content, checksum, package["reference"])
    predictor = validate_model(disease, package, stored)
    # A model that returns to a site was fitted to its records, which validation must know.
    ancestors = ModelVersion.objects.defer_content().filter(
        disease=disease.key, id__in=package["lineage"]
    )
    version = ModelVersion(
        disease=disease.key,
        method=package["method"],
        card=package["card"],
        validation=package["validation"],
        profile=package["profile"],
        parent=ancestors.order_by("-number").first(),
        import_provenance={key: package[key] for key in ("sha256", "lineage", "label")},
        **asdict(serialize_model(predictor)),
    )
    save_with_next_number(version)
    record_audit_entry(user, "model.imported", subject=version.id)
    return version
