"""Validation of a clinic's key, name and settings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from zoneinfo import available_timezones

from django.conf import settings

from assessments.clinic_settings.units import list_unit_fields
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ConflictError, ErrorDetail, ServiceError

KEY_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
KEY_RULE = "Use up to 40 lower-case letters, digits, hyphens and underscores."
MAX_NAME_LENGTH = 100
REJECTED_MESSAGE = "These settings are not valid."


@cache
def list_time_zones() -> list[str]:
    """Return the IANA names, without the files that only describe this machine."""
    return sorted(available_timezones() - {"localtime", "Factory"})


def validate_clinic(clinic: Clinic, other_clinics: Sequence[Clinic]) -> None:
    """Raise `ServiceError` if `clinic` is invalid, or `ConflictError` if it is a duplicate."""
    if errors := [*_find_value_errors(clinic), *_find_unit_errors(clinic.default_units)]:
        raise ServiceError(REJECTED_MESSAGE, errors)
    for name in ("key", "name"):
        value = getattr(clinic, name).casefold()
        if any(getattr(other, name).casefold() == value for other in other_clinics):
            raise ConflictError.for_field(name, "duplicate", f"Another clinic has this {name}.")


def _find_value_errors(clinic: Clinic) -> Iterator[ErrorDetail]:
    if not KEY_PATTERN.fullmatch(clinic.key):
        yield ErrorDetail("key", "invalid", KEY_RULE)
    if not 0 < len(clinic.name) <= MAX_NAME_LENGTH or re.search(r"[\0-\x1f]", clinic.name):
        yield ErrorDetail("name", "invalid", f"Use one line of 1 to {MAX_NAME_LENGTH} characters.")
    if clinic.time_zone and clinic.time_zone not in list_time_zones():
        detail = "Use the IANA name of a time zone, such as Africa/Nairobi."
        yield ErrorDetail("time_zone", "invalid_choice", detail)
    if clinic.language and clinic.language not in (languages := dict(settings.LANGUAGES)):
        yield ErrorDetail("language", "invalid_choice", f"Choose from: {', '.join(languages)}.")


def _find_unit_errors(default_units: Mapping[str, str]) -> Iterator[ErrorDetail]:
    fields = list_unit_fields()
    for name, unit_name in default_units.items():
        if name not in fields:
            detail = f"{name[:50]!r} has no choice of units. Choose from: {', '.join(fields)}."
            yield ErrorDetail("default_units", "unknown_field", detail)
        elif unit_name not in (unit_names := [unit.name for unit in fields[name].units]):
            detail = f"The unit of {name} must be one of: {', '.join(unit_names)}."
            yield ErrorDetail("default_units", "invalid_choice", detail)
