"""Columns and heading parts that qualify another column's values."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

from diseases.definition import Disease
from diseases.fields import Number, Unit
from patients.parsing.cells import VALUE_SEPARATOR, is_missing
from patients.parsing.codebooks import NO_WORDS, YES_WORDS
from patients.parsing.headings import (
    get_field,
    get_target,
    get_vocabulary,
    is_metadata,
    match_column,
)
from patients.parsing.table import TextColumn, TextTable, combine_columns
from patients.parsing.units import MINOR_UNITS, get_file_units
from patients.parsing.words import make_key

COMPARATORS = {"<", ">", "<=", ">=", "≤", "≥", "="}
GROUPED_NAME = re.compile(r"([A-Za-z]\w*)[-.]([A-Za-z][\w.-]*)")
PLAIN_NUMBER = re.compile(r"\d+(\.\d+)?")
GLUCOSE_HEADING = re.compile(r"(blood|plasma|serum)?(glucose|sugar)(level|value|result)?(m.*l)?")
FASTING_HEADING = re.compile(
    r"(was|is|patient)?(?P<yes_no>fast(ing|ed))(status|state|sample|yn)?"
    r"|(glucose|sugar|test|sample)(test)?(type|timing|context)|timing|type"
)
GLUCOSE_TYPES = {
    **dict.fromkeys(("fasting", "fasted", "fbs", "fbg", "fpg", "f"), "fasting_glucose"),
    **dict.fromkeys(("random", "rbs", "rbg", "r", "nonfasting", "notfasting"), "random_glucose"),
    **dict.fromkeys(("postprandial", "ppbs", "pp", "postmeal"), "random_glucose"),
    **dict.fromkeys(("ogtt", "2hogtt", "ogtt2h"), "ogtt_glucose"),
}
MAX_RELATIVE_DIFFERENCE = 0.03  # between one measurement's values in two units
MIN_CONSISTENT_PROPORTION = 0.9


def remove_group_prefixes(disease: Disease, columns: list[TextColumn]) -> list[TextColumn]:
    """Match ODK's "group-name" headings like Kobo's "group/name".

    A hyphen also occurs within words, so a prefix must recur or the file must have metadata.
    """
    grouped = {
        candidate: match
        for candidate in columns
        if (match := GROUPED_NAME.fullmatch(candidate.heading))
    }
    prefix_counts = Counter(match[1] for match in grouped.values())
    has_metadata = any(is_metadata(column.heading) for column in columns)
    return [
        replace(column, name=re.sub("[-.]", "/", column.heading))
        if column in grouped
        and (has_metadata or prefix_counts[grouped[column][1]] > 1)
        and not get_target(disease, column)
        else column
        for column in columns
    ]


def join_comparators(columns: list[TextColumn]) -> list[TextColumn]:
    """Merge a column of "<" and ">" comparators into the adjacent numeric column."""
    columns = list(columns)
    for column in list(columns):
        samples = set(column.get_samples(len(COMPARATORS) + 1))
        if not samples or not samples <= COMPARATORS:
            continue
        index = columns.index(column)
        for neighbor in (index + 1, index - 1):
            if 0 <= neighbor < len(columns) and _has_numbers(columns[neighbor]):
                columns[neighbor] = columns[neighbor].combine_with(
                    column, lambda value, sign: value and sign.replace("=", "") + value
                )
                del columns[index]
                break
    return columns


def _has_numbers(column: TextColumn) -> bool:
    return any(text[0].isdigit() for text in column.get_samples())


def merge_unit_parts(disease: Disease, table: TextTable) -> None:
    """Merge columns that hold one measurement in different units, such as years and months."""
    parts: defaultdict[str, dict[TextColumn, Unit | None]] = defaultdict(dict)
    previous = None
    for column in table.columns:
        match = match_column(disease, column)
        if not match and previous and make_key(column.heading) in ("months", "mths", "inches"):
            match = get_vocabulary(disease).match(f"{previous.target} {column.heading}")
        previous = match if match and match.target in ("age", "height") else None
        if match and isinstance(field := get_field(disease, match.target), Number):
            unit = None if match.unit is None else get_file_units(field)[match.unit]
            is_age = unit is None and field.name == "age"
            parts[field.name][column] = field.unit if is_age else unit
    for target, column_units in parts.items():
        units = {column: unit for column, unit in column_units.items() if unit}
        if len(set(units.values())) < max(2, len(column_units)):
            continue
        columns = sorted(units, key=lambda column: -units[column].factor)
        heading = " + ".join(column.heading for column in columns)
        merged = combine_columns(
            heading, columns, partial(_join_parts, [units[column] for column in columns])
        )
        conflict_count = sum(
            count for text, count in merged.count_values() if VALUE_SEPARATOR in text
        )
        if conflict_count <= (1 - MIN_CONSISTENT_PROPORTION) * len(table):
            table.replace_columns(columns, [replace(merged, name=target)])


def _join_parts(units: list[Unit], *cells: str) -> str:
    """Return one cell for the `cells`, which are in `units` of decreasing size."""
    parts = [(cell, unit) for cell, unit in zip(cells, units, strict=True) if not is_missing(cell)]
    if len(parts) > 1:
        parts = [(cell, unit) for cell, unit in parts if cell != "0"] or parts[:1]
    texts = [f"{cell} {unit.name}" for cell, unit in parts]
    numbers = [cell.replace(",", ".") for cell, _ in parts]
    if len(parts) < 2 or not all(map(PLAIN_NUMBER.fullmatch, numbers)):
        return VALUE_SEPARATOR.join(texts)
    values = [
        float(n) * unit.factor + unit.offset for n, (_, unit) in zip(numbers, parts, strict=True)
    ]
    major, minor = parts[0][1], parts[1][1]
    tolerance = MAX_RELATIVE_DIFFERENCE * values[0]
    if MINOR_UNITS.get(major.name) == minor.name:
        if values[1] < major.factor:
            return " ".join(texts)
        tolerance = major.factor
    return texts[-1] if max(values) - min(values) <= tolerance else VALUE_SEPARATOR.join(texts)


def split_glucose_by_fasting(disease: Disease, table: TextTable) -> None:
    """Split one glucose column into fasting and random columns by a fasting status column."""
    if "fasting_glucose" not in disease.fields:
        return
    glucose_columns = [
        column
        for column in table.columns
        if GLUCOSE_HEADING.fullmatch(make_key(column.heading))
        or get_target(disease, column) in GLUCOSE_TYPES.values()
    ]
    if len(glucose_columns) != 1:
        return
    glucose = glucose_columns[0]
    for column in table.columns:
        heading = FASTING_HEADING.fullmatch(make_key(column.heading))
        if not heading or column is glucose:
            continue
        types = dict(GLUCOSE_TYPES)
        if heading["yes_no"]:
            types = dict.fromkeys((*map(make_key, YES_WORDS), "1"), "fasting_glucose") | types
            types |= dict.fromkeys((*map(make_key, NO_WORDS), "0", "false"), "random_glucose")
            types |= GLUCOSE_TYPES if "t" not in map(make_key, column.get_samples()) else {}
        keys = {make_key(text) for text, _ in column.count_values() if not is_missing(text)}
        if not keys or not keys <= types.keys() - {""}:
            continue
        # With no stated type, a value is only known to be a random glucose.
        types[""] = get_target(disease, glucose) or "random_glucose"
        targets = sorted({types[""], *map(types.__getitem__, keys)})
        split = [
            replace(
                glucose.combine_with(column, partial(_select_glucose, types, target)),
                heading=f"{target.removesuffix('_glucose').capitalize()}: {glucose.heading}",
                name=target,
            )
            for target in targets
        ]
        table.replace_columns([glucose, column], split)
        table.notes.append(f"“{column.heading}” says which test each “{glucose.heading}” is.")
        return


def _select_glucose(types: dict[str, str], target: str, value: str, test_type: str) -> str:
    return value if types["" if is_missing(test_type) else make_key(test_type)] == target else ""
