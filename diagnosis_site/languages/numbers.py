"""Typed numbers, which read the same in every language.

A comma or a point is the decimal mark, and the digits may be of any script. A mark before exactly
three digits may instead group thousands, so the field's plausible range decides.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, cast

from django import forms
from django.utils.translation import gettext

from diagnosis_site.languages.formats import localize_decimal

NUMBER_PATTERN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)")
THOUSANDS_PATTERN = re.compile(r"[-+]?(\d{1,3})[.,]\d{3}")


def parse_number(text: str, is_plausible: Callable[[float], bool]) -> float:
    """Return the number in `text`.

    Raises `ValidationError` with code `invalid_type` if it is not one, or `ambiguous_number` if
    `is_plausible` accepts both of its readings.
    """
    if not NUMBER_PATTERN.fullmatch(text):
        raise forms.ValidationError(gettext("Enter a number, like 7 or 7.8."), "invalid_type")
    decimal_reading = float(text.replace(",", "."))
    if not _may_group_thousands(text):
        return decimal_reading
    grouped_reading = int(re.sub("[.,]", "", text))
    if not is_plausible(grouped_reading):
        return decimal_reading
    if not is_plausible(decimal_reading):
        return float(grouped_reading)
    message = gettext(
        "In %(text)s, the mark could separate decimals or thousands. "
        "Enter %(decimal)s or %(whole)s."
    )
    decimal_text = localize_decimal(format_input_number(decimal_reading).removesuffix(".0"))
    parameters = {"text": text, "decimal": decimal_text, "whole": grouped_reading}
    raise forms.ValidationError(message, "ambiguous_number", parameters)


def format_input_number(value: float) -> str:
    """Return text that `parse_number` reads as `value`, whatever the plausible range."""
    text = format(Decimal(str(value)), "f")
    return f"{text}0" if _may_group_thousands(text) else text


def _may_group_thousands(text: str) -> bool:
    match = THOUSANDS_PATTERN.fullmatch(text)
    return match is not None and int(match[1][0]) != 0


class NumberField(forms.FloatField):
    """A number in a text input, since a browser's number input may discard a decimal comma."""

    widget = forms.TextInput

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        # A phone's decimal keypad may have no minus key.
        return {} if self.is_plausible(-1) else {"inputmode": "decimal"}

    def prepare_value(self, value: Any) -> Any:
        return format_input_number(value) if isinstance(value, float) else value

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str):
            return super().to_python(value)
        return parse_number(text, self.is_plausible) if (text := value.strip()) else None

    def is_plausible(self, value: float) -> bool:
        low, high = cast(tuple[float | None, float | None], (self.min_value, self.max_value))
        return (low is None or value >= low) and (high is None or value <= high)
