"""The syntax of a measurement cell: number, unit, laboratory flag, and compounds such as 5'7"."""

import re

from diseases.fields import Number
from patients.parsing.units import (
    DAYS_PER_UNIT,
    FEET,
    MINOR_UNITS,
    get_file_units,
    get_unit_indexes,
)
from patients.parsing.words import make_key

QUANTITY = re.compile(
    r"(?P<number>[-+−–]?(?:\d{1,3}(?:[ '’\xa0\u202f]\d{3})+[\d.,]*|[.,]?\d[\d.,]*)"
    r"(?:[eE][-+]?\d{1,2})?)\s*(?P<unit>(?:[^\W\d]|[%/]).{0,15})?"
)
LIMIT = re.compile(r"(?:[<>]=?|[≤≥])\s*(.+)")
# What glucose meters display beyond their range, and the least extreme limit that it can mean.
METER_LIMITS = {
    **dict.fromkeys(("hi", "high"), "500 mg/dL"),
    **dict.fromkeys(("lo", "low"), "20 mg/dL"),
}
FLAG = re.compile(
    r"(?i)(?:(?<=[\d%])|^|\s)[(\[]?(?:hh?|ll?|hi|lo|high|low|n|normal|a|abnormal|critical)[)\]]?"
    r"(?=\s|$|[*!])|[*!↑↓▲▼]+"
)
TIME_FRACTION = re.compile(r"(\d{1,3})\s*/\s*(12|52|7)")  # clinical shorthand: 8/12 is 8 months
TIME_FRACTION_UNITS = {"12": "months", "52": "weeks", "7": "days"}
COMPOUND_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([^\W\d]*)\.?[\s,]*(?:and\s+)?")
INCH_MARK, FOOT_MARK = re.compile("[\"”]|['’\u2032]{2}"), re.compile("['’\u2032]-?")


def remove_flags(text: str) -> str:
    """Return `text` without a laboratory's abnormal flags: "140 H" gives "140"."""
    return FLAG.sub(" ", text).strip()


def parse_compound(text: str, field: Number) -> tuple[float, int] | None:
    """Return the value and file unit index of "2y 3m", 5'7" or "8/12", or None.

    The value is in the last unit written, so that 5'7" is exactly 67 inches.
    """
    units, indexes = get_file_units(field), get_unit_indexes(field)
    if field.unit.name in DAYS_PER_UNIT and (fraction := TIME_FRACTION.fullmatch(text)):
        return float(fraction[1]), indexes[TIME_FRACTION_UNITS[fraction[2]]]
    text = FOOT_MARK.sub(f" {FEET} ", INCH_MARK.sub(" in ", text)).strip()
    if len(text) > 40 or COMPOUND_PART.sub("", text):
        return None
    total, previous = 0.0, None
    for number, unit_name in COMPOUND_PART.findall(text):
        if not unit_name and previous is not None:
            unit_name = MINOR_UNITS.get(units[previous].name, "")
        index = indexes.get(make_key(unit_name))
        if index is None:
            return None
        if previous is not None:
            ratio = round(units[previous].factor / units[index].factor, 9)
            if units[previous].name not in MINOR_UNITS or not 1 < ratio > float(number):
                return None
            total *= ratio
        total, previous = total + float(number), index
    return None if previous is None else (total, previous)


def is_quantity(text: str, field: Number) -> bool:
    """Return whether `text` has the syntax of a measurement of `field`."""
    limit = LIMIT.fullmatch(text)
    return bool(QUANTITY.fullmatch(limit[1] if limit else text) or parse_compound(text, field))
