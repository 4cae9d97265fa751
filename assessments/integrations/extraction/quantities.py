"""Convert a Quantity to a field's unit: by its stated unit, never by its code or magnitude."""

import re
import unicodedata
from functools import lru_cache

from assessments.integrations.extraction.elements import UCUM, Element
from diseases.fields import Number, Unit

# The size of each unit within its dimension, by normalized UCUM code or common spelling.
DIMENSIONS: tuple[dict[str, float], ...] = (
    {"kg": 1, "g": 0.001, "[lb_av]": 0.45359237, "[oz_av]": 0.028349523125, "oz": 0.028349523125}
    | {"[stone_av]": 6.35029318, "gram": 0.001, "grams": 0.001},
    {"cm": 1, "mm": 0.1, "m": 100, "[in_i]": 2.54, "[in_us]": 2.54, "[ft_i]": 30.48, "ft": 30.48},
    {"mg/dl": 1, "mg/100ml": 1, "mg/l": 0.1, "μg/ml": 0.1, "ug/ml": 0.1, "g/l": 100, "g/dl": 1000},
    {"mmol/l": 1, "umol/l": 0.001, "μmol/l": 0.001, "mol/m3": 1},
    {"/ul": 1, "/μl": 1, "/mm3": 1, "10*6/l": 1, "106/l": 1, "10*3/ul": 1000, "10*9/l": 1000}
    | {"109/l": 1000, "/nl": 1000, "/ml": 0.001},
    {"mm[hg]": 1, "mmhg": 1, "kpa": 7.50062, "cm[hg]": 10, "cmhg": 10},
    {"d": 1, "wk": 7, "weeks": 7, "mo": 30.4375, "months": 30.4375, "a": 365.25, "days": 1},
    {"kg/m2": 1, "kg.m-2": 1},
    {"/min": 1, "bpm": 1, "min-1": 1},
    {"cel": 1, "°c": 1, "c": 1, "degc": 1},
)
FAHRENHEIT = ("[degf]", "°f", "f", "degf")
# UCUM annotations, and the words that laboratories write in their place.
ANNOTATION = re.compile(
    r"\{[^}]*\}|(?<=%).*|(?<=mmol/mol).*|^(cells?|beats|breaths|copies|1)(?=/)|agatston.*|[\s^]"
)


def get_stated_unit(quantity: Element) -> str:
    """Return the UCUM code of `quantity` or, where there is none, the unit's text."""
    code = quantity.get_string("code")
    is_ucum = quantity.get_string("system") in ("", UCUM, "urn:oid:2.16.840.1.113883.6.8")
    return (is_ucum and code) or quantity.get_string("unit") or code


def convert_to_field_unit(field: Number, value: float, unit: str) -> tuple[float, Unit] | None:
    """Return `value` in a unit of `field`, or None if `unit` converts to none of them."""
    for target in field.units:
        aliases = (target.name, target.ucum or target.name, *target.synonyms)
        if _normalize_unit(unit) in map(_normalize_unit, aliases):
            return value, target
    for target in field.units:
        if (converted := convert_value(value, unit, target.ucum)) is not None:
            return converted, target
    return None


def convert_value(value: float, unit: str, target_unit: str) -> float | None:
    """Return `value` in `target_unit`, or None if `unit` is unknown or of another dimension."""
    source, target = _normalize_unit(unit), _normalize_unit(target_unit)
    if source in FAHRENHEIT:
        value, source = (value - 32) / 1.8, "cel"
    for sizes in DIMENSIONS:
        if source in sizes and target in sizes:
            return round(value * sizes[source] / sizes[target], 6)
    return None


@lru_cache(maxsize=512)
def _normalize_unit(unit: str) -> str:
    return ANNOTATION.sub("", unicodedata.normalize("NFKC", unit[:60]).casefold().strip())
