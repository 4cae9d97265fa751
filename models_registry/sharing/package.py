"""The format name, size limit, checksum and parsing of a model package."""

import hashlib
import json
from typing import Any

from diagnosis_site.api.parsers import parse_json
from diagnosis_site.api.requests import MEGABYTE, PayloadTooLargeError
from diagnosis_site.exceptions import ServiceError
from models_registry.sharing.exceptions import InvalidPackageError

PACKAGE_FORMAT = "pretest-model/1"
MAX_PACKAGE_BYTES = 5 * MEGABYTE


def compute_checksum(package: dict[str, Any]) -> str:
    """Return the SHA-256 of every member but `sha256`, independent of key order and formatting."""
    members = json.loads(
        json.dumps({key: value for key, value in package.items() if key != "sha256"}),
        parse_int=float,
        parse_float=lambda digits: float(digits) + 0.0,  # converts -0.0 to 0.0
    )
    return hashlib.sha256(json.dumps(members, sort_keys=True).encode()).hexdigest()


def parse_package(content: bytes) -> dict[str, Any]:
    """Return the package in `content`, after checking its size, syntax, schema and checksum."""
    if len(content) > MAX_PACKAGE_BYTES:
        raise PayloadTooLargeError(f"A package can be up to {MAX_PACKAGE_BYTES // MEGABYTE} MB.")
    try:
        package, json_errors = parse_json(content)
    except ServiceError as error:
        raise InvalidPackageError(None, "malformed", error.detail) from error
    if json_errors:
        raise InvalidPackageError(*json_errors[0].to_error_detail())
    if not isinstance(package, dict) or package.get("format") != PACKAGE_FORMAT:
        cause = f"This release reads only JSON objects of the format {PACKAGE_FORMAT}."
        raise InvalidPackageError("format", "unknown_format", cause)
    # Imported on demand, because Pydantic would add 10 MB to every web process.
    from models_registry.sharing.schema import validate_package

    validate_package(package)
    if package["sha256"] != compute_checksum(package):
        cause = "The content does not match the checksum, so it was changed after export."
        raise InvalidPackageError("sha256", "checksum_mismatch", cause)
    return package
