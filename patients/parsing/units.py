"""The units that a file may use: a field's own, and others that are converted on reading."""

import re
from dataclasses import replace
from functools import cache

from diseases import list_diseases
from diseases.definition import Disease
from diseases.fields import Number, Unit
from patients.parsing.words import make_key, split_words

DAYS_PER_UNIT = {"years": 365.25, "months": 30.4375, "weeks": 7, "days": 1, "hours": 1 / 24}
FEET, FEET_AND_INCHES = "ft", "ft.in"  # in the second, 5.7 is 5 feet 7 inches
# By stated unit: other units, with the factor that converts each to the stated unit.
CONVERSIONS: dict[str, dict[str, float]] = {
    **{
        stated: {name: days / stated_days for name, days in DAYS_PER_UNIT.items()}
        for stated, stated_days in DAYS_PER_UNIT.items()
    },
    "kg": {"lb": 0.45359237, "st": 6.35029318, "g": 0.001},
    "cm": {"m": 100, "in": 2.54, "mm": 0.1, FEET: 30.48, FEET_AND_INCHES: 30.48},
    "mg/dL": {"g/L": 100},
    "mg/L": {"mg/dL": 10},
    "mm": {"mV": 10},  # at an electrocardiograph's standard gain
    "cells/µL": {"10^9/L": 1000},
    "%": {"fraction": 100},
}
SYNONYMS = {
    "years": ("year", "yrs", "yr", "y", "yo", "years old", "ans"),
    "months": ("month", "mths", "mth", "mnths", "mos", "mo", "mon", "m", "months old", "mois"),
    "weeks": ("week", "wks", "wk", "w", "weeks old"),
    "days": ("day", "dys", "d", "days old", "jours"),
    "hours": ("hour", "hrs", "hr", "h"),
    "kg": ("kilogram", "kilos"),
    "lb": ("lbs", "pound", "pounds"),
    "st": ("stone", "stones"),
    "g": ("gm", "grams"),
    "cm": ("cms", "centimetres", "centimeters"),
    "m": ("metres", "meters"),
    "in": ("inch", "inches", "ins"),
    FEET: ("feet", "foot", "ft in", "feet inches", "feet and inches"),
    "mg/dL": ("mg/100mL", "mg per dL"),
    "mmol/L": ("mM",),
    "10^9/L": ("x10^9/L", "10*9/L", "10^3/uL", "x10^3/uL"),
    "mg/L": ("µg/mL", "ug/mL"),
    "cells/µL": ("cells/uL", "/uL", "/µL", "cells/mm3", "/mm3", "cells/cmm", "cells"),
}
# The unit of the second number in 5'7 or "1 m 70", and of a second column for one measurement.
MINOR_UNITS = {
    FEET: "in",
    "m": "cm",
    "st": "lb",
    "years": "months",
    "months": "days",
    "weeks": "days",
}


def get_file_units(field: Number) -> tuple[Unit, ...]:
    """Return `field.units`, in the same order, followed by the units converted on reading."""
    return _extend_units(field.units)


@cache
def _extend_units(units: tuple[Unit, ...]) -> tuple[Unit, ...]:
    stated, names = units[0], {unit.name for unit in units}
    converted = (
        Unit(name, stated.low / factor, stated.high / factor, factor)
        for name, factor in CONVERSIONS.get(stated.name, {}).items()
        if name not in names
    )
    return tuple(
        replace(unit, synonyms=unit.synonyms + SYNONYMS.get(unit.name, ()))
        for unit in (*units, *converted)
    )


@cache
def get_unit_keys(unit: Unit) -> frozenset[str]:
    """Return the `make_key` form of each way to write `unit`."""
    if unit.name == FEET_AND_INCHES:
        return frozenset()  # only ever the answer to a question
    ucum = unit.ucum if unit.ucum.isalpha() or "/" in unit.ucum else ""
    return frozenset(map(make_key, (unit.name, ucum, *unit.synonyms))) - {""}


def get_unit_indexes(field: Number) -> dict[str, int]:
    """Return the index in `get_file_units(field)` of each unit key."""
    units = list(enumerate(get_file_units(field)))
    return {unit_key: index for index, unit in reversed(units) for unit_key in get_unit_keys(unit)}


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit of any field, excluding ambiguous single letters."""
    return make_key(text) in _get_all_unit_keys(*list_diseases())


@cache
def _get_all_unit_keys(*diseases: Disease) -> set[str]:
    fields = (field for disease in diseases for field in disease.fields)
    numbers = (field for field in fields if isinstance(field, Number))
    return {key for field in numbers for key in get_unit_indexes(field) if len(key) > 1}


def find_heading_unit(heading: str, field: Number) -> int | None:
    """Return the index of the unit that `heading` ends with, or else contains as a word."""
    words, indexes = split_words(heading), get_unit_indexes(field)
    endings = ["".join(words[start:]) for start in range(1, len(words))]
    candidates = (*endings, *(word for word in words if len(word) > 2 or word in ("lb", "kg")))
    return next((indexes[candidate] for candidate in candidates if candidate in indexes), None)


def find_caption_unit(captions: list[str], field: Number, heading: str) -> str | None:
    """Return the unit that a caption such as "Ages in months" gives the column `heading`.

    The field's default unit gives None.
    """
    names = "|".join(map(re.escape, {field.name, heading}))
    pattern = re.compile(
        rf"(?i)\b(?:{names})s?\b(?:\W+(?:is|are|all|given|recorded|in)\b)*\W+([\w/]+)"
    )
    indexes = get_unit_indexes(field)
    for caption in captions:
        for word in pattern.findall(caption):
            if len(word) > 1 and (index := indexes.get(make_key(word))):
                return get_file_units(field)[index].name
    return None
