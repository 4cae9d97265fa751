"""Dates and decimal numbers in the conventions of the active language."""

import datetime
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.formats import date_format, get_format
from django.utils.translation import get_language

if TYPE_CHECKING:
    from django_stubs_ext import StrPromise

type StrOrPromise = str | StrPromise


def is_english_active() -> bool:
    return get_language() in (settings.LANGUAGE_CODE, None)


def format_long_date(date: datetime.date) -> str:
    """Return `date` with its month in full. Only English abbreviates it in `DATE_FORMAT`."""
    return date_format(date, "j F Y" if is_english_active() else None)


def format_date_time(moment: datetime.datetime) -> str:
    return f"{date_format(moment)}, {moment:%H:%M}"


def localize_decimal(number_text: str) -> str:
    """Return `number_text`, which has no grouping, with the active language's decimal mark."""
    return number_text.replace(".", get_format("DECIMAL_SEPARATOR"))
