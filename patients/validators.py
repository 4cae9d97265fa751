"""Validation of patient details, dates and outcomes."""

import datetime
import unicodedata
from collections.abc import Mapping
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext

from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.languages.formats import format_long_date
from patients.models import DIAGNOSTIC_STATUSES, OutcomeStatus
from patients.phones import build_phone_uri, normalize_phone

MIN_YEAR = 1900
MAX_RECORD_NUMBER_LENGTH = 64
# A test from the weeks before a visit can still describe it.
MAX_DAYS_BEFORE_VISIT = 30
MAX_NAME_LENGTH = 200


def find_date_errors(field: str, label: str, date: datetime.date | None) -> list[ErrorDetail]:
    """Return an error on `field` if `date` is in the future or before `MIN_YEAR`.

    `label` names the date in the message. The current date is taken in the clinic's time zone.
    """
    if date is None:
        return []
    if date > timezone.localdate():
        # Translators: label is "date of birth", "date of the visit" or "date of the test".
        detail = gettext("The %(label)s, %(date)s, is in the future.")
        return [
            ErrorDetail(
                field, "future_date", detail % {"label": label, "date": format_long_date(date)}
            )
        ]
    if date.year < MIN_YEAR:
        # Translators: label is "date of birth", "date of the visit" or "date of the test".
        detail = gettext("The %(label)s is before %(year)s.") % {"label": label, "year": MIN_YEAR}
        return [ErrorDetail(field, "out_of_range", detail)]
    return []


def clean_record_number(text: str) -> str:
    """Return `text` normalized for storage, where blank means no patient.

    Raises `ServiceError` if it is too long or has an unprintable character.
    """
    number = unicodedata.normalize("NFC", text).strip()
    if len(number) > MAX_RECORD_NUMBER_LENGTH or not number.isprintable():
        detail = gettext(
            "A record number has up to %(length)s characters, all of them printable."
        ) % {"length": MAX_RECORD_NUMBER_LENGTH}
        raise ServiceError.for_field("patient", "invalid", detail)
    return number


def find_outcome_warnings(
    result: bool | None,
    status: str,
    outcome_date: datetime.date | None,
    visit_date: datetime.date | None,
) -> list[ErrorDetail]:
    """Return warnings if `outcome_date` is long before `visit_date` or `status` voids `result`."""
    warnings = []
    if outcome_date and visit_date and (visit_date - outcome_date).days > MAX_DAYS_BEFORE_VISIT:
        detail = gettext(
            "The test is dated more than %(days)s days before the visit of %(date)s."
        ) % {"days": MAX_DAYS_BEFORE_VISIT, "date": format_long_date(visit_date)}
        warnings.append(ErrorDetail("date", "outcome_before_visit", detail))
    if result is not None and status not in DIAGNOSTIC_STATUSES:
        detail = (
            gettext(
                "The result is positive, but the status is %(status)s, "
                "so the result would not be counted."
            )
            if result
            else gettext(
                "The result is negative, but the status is %(status)s, "
                "so the result would not be counted."
            )
        ) % {"status": OutcomeStatus(status).label.lower()}
        warnings.append(ErrorDetail("status", "result_without_diagnosis", detail))
    return warnings


def clean_patient_details(raw_details: Mapping[str, Any]) -> dict[str, Any]:
    """Return `raw_details` normalized, or raise `ServiceError` with every invalid field."""
    details = dict(raw_details)
    errors = find_date_errors("birth_date", gettext("date of birth"), details.get("birth_date"))
    if "name" in details:
        name = details["name"] = " ".join(unicodedata.normalize("NFC", details["name"]).split())
        if len(name) > MAX_NAME_LENGTH or any(
            unicodedata.category(character) in ("Cc", "Cs") for character in name
        ):
            detail = gettext(
                "A name has up to %(length)s characters, and no control characters."
            ) % {"length": MAX_NAME_LENGTH}
            errors.append(ErrorDetail("name", "invalid", detail))
    if "phone" in details:
        phone = details["phone"] = normalize_phone(details["phone"])
        if phone and not build_phone_uri(phone):
            detail = gettext("Enter one phone number, like 0772 123456 or +256 772 123456.")
            errors.append(ErrorDetail("phone", "invalid", detail))
    if "record_number" in details:
        try:
            details["record_number"] = clean_record_number(details["record_number"])
        except ServiceError as error:
            errors.append(ErrorDetail("record_number", "invalid", error.detail))
        if not details["record_number"]:
            errors.append(
                ErrorDetail("record_number", "required", gettext("Enter a record number."))
            )
    if errors:
        raise ServiceError(gettext("Some details are not valid."), errors)
    return details
