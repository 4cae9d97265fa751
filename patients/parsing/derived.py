"""Splitting and joining columns so that each field has exactly one."""

import math
import re
from datetime import date

from diseases.definition import Disease
from diseases.fields import Number
from patients.ages import compute_age
from patients.parsing.cells import ParsedColumn, is_missing
from patients.parsing.headings import UNIT_SUFFIX
from patients.parsing.mapping import ERROR, MappingDecisions
from patients.parsing.table import TextColumn, combine_columns
from patients.parsing.units import get_file_units, get_unit_indexes, get_unit_keys
from patients.parsing.words import make_key

PRESSURES = re.compile(r"(\d{1,3})\s*/\s*(\d{1,3})\s*(?i:mm ?hg)?")
MAX_UNIT_CODES = 6
MAX_AGE_DIFFERENCE = 2  # years, between a stated age and the difference of the calendar years


def join_unit(value: str, unit: str) -> str:
    """Return `value` with `unit` appended, unless it is no number or already ends with that."""
    if is_missing(unit) or not re.match(r"[<>≤≥=\s]*[-+.,]?\d", value) or value.endswith("+"):
        return value
    if value.casefold().endswith(unit.casefold()):
        return value
    return f"{value} unit {unit}" if unit[0].isdigit() else f"{value} {unit}"


def join_unit_columns(
    disease: Disease, columns: dict[str, TextColumn], decisions: MappingDecisions
) -> dict[str, TextColumn]:
    """Return `columns` with each unit column appended to its measurement, as in "7.8 mmol/L"."""
    joined = {
        target: column for target, column in columns.items() if not target.endswith(UNIT_SUFFIX)
    }
    for field in disease.fields:
        units = columns.get(field.name + UNIT_SUFFIX)
        if units and isinstance(field, Number) and field.name in columns:
            units = _decode_units(field, units, decisions)
            joined[field.name] = columns[field.name].combine_with(units, join_unit)
    return joined


def _decode_units(field: Number, units: TextColumn, decisions: MappingDecisions) -> TextColumn:
    """Ask what the codes in a unit column mean, if none of its cells is a known unit."""
    values = [(text, count) for text, count in units.count_values() if not is_missing(text)]
    indexes = get_unit_indexes(field)
    if len(values) > MAX_UNIT_CODES or any(make_key(text) in indexes for text, _ in values):
        return units
    names = [unit.name for unit in get_file_units(field) if get_unit_keys(unit)]
    answers = {
        text: decisions.resolve(
            f"code:{field.name}{UNIT_SUFFIX}:{text[:60]}",
            f"Which unit is “{text[:60]}” in the column “{units.heading}”?",
            (*names, ERROR),
            column=units.heading,
            rows=count,
            samples=units.get_samples(),
        )
        for text, count in values
    }
    return units.map_texts(lambda text: answer if (answer := answers.get(text)) in names else text)


def split_blood_pressure(disease: Disease, columns: dict[str, TextColumn]) -> dict[str, TextColumn]:
    """Return `columns` with cells such as "120/80" split into systolic and diastolic columns."""
    column = columns.get("systolic_bp")
    if column is None or not any(PRESSURES.fullmatch(text) for text, _ in column.count_values()):
        return columns
    split = {"systolic_bp": column.map_texts(lambda text: _get_pressure(text, 1) or text)}
    if "diastolic_bp" in disease.fields and "diastolic_bp" not in columns:
        split["diastolic_bp"] = column.map_texts(lambda text: _get_pressure(text, 2))
    return columns | split


def _get_pressure(text: str, part: int) -> str:
    return match[part] if (match := PRESSURES.fullmatch(text)) else ""


def compute_ages(birth_dates: ParsedColumn, visit_dates: ParsedColumn) -> TextColumn:
    """Return a column of completed years from `birth_dates` to `visit_dates`."""

    def format_age(birth: str, visit: str) -> str:
        if not (birth and visit):
            return ""
        return str(compute_age(date.fromisoformat(birth), date.fromisoformat(visit)))

    return format_iso_dates(birth_dates).combine_with(format_iso_dates(visit_dates), format_age)


def select_needed_birth_dates(
    columns: dict[str, TextColumn], decisions: MappingDecisions
) -> TextColumn:
    """Return the birth dates from which an age is derived. Other rows' are not validated.

    The age is derived where none is stated and, if the admin confirms it, where the stated age
    conflicts.
    """
    births, stated_ages = columns["birth_date"], columns["age"]
    years = [column.map_texts(_get_year) for column in (births, columns["date"])]
    states = combine_columns(births.heading, [stated_ages, *years], _compare_age)
    used_states = {"missing"}
    if conflict_count := sum(
        count for state, count in states.count_values() if state == "conflict"
    ):
        answer = decisions.resolve(
            "source:age",
            f"“{stated_ages.heading}” differs from the age that “{births.heading}” gives at the "
            "visit. Which is correct?",
            ("birth_date", "age"),
            column=stated_ages.heading,
            rows=conflict_count,
            suggestion="birth_date",
        )
        used_states |= {"conflict"} if answer == "birth_date" else set()
    return births.combine_with(states, lambda birth, state: birth if state in used_states else "")


def _get_year(text: str) -> str:
    return year[0] if (year := re.search(r"\b(19|20)\d\d\b", text)) else ""


def _compare_age(age: str, birth_year: str, visit_year: str) -> str:
    if is_missing(age):
        return "missing"
    if not (age.isdecimal() and len(age) < 4 and birth_year and visit_year):
        return ""
    difference = abs(int(visit_year) - int(birth_year) - int(age))
    return "conflict" if difference > MAX_AGE_DIFFERENCE else ""


def fill_missing_ages(stated_ages: TextColumn, computed_ages: TextColumn) -> TextColumn:
    return stated_ages.combine_with(
        computed_ages, lambda age, computed: f"{computed} years" if computed else age
    )


def format_iso_dates(cells: ParsedColumn) -> TextColumn:
    days = iter(cells.values.tolist())

    def format_next_date(_: str) -> str:
        day = next(days)
        return date.fromordinal(int(day)).isoformat() if not math.isnan(day) else ""

    return cells.column.map_texts(format_next_date)
