"""Proposals of custom fields for the columns of a file that no field reads."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any, NotRequired, TypedDict

import numpy as np

from diseases.answers import Floats
from diseases.custom_fields import CustomFieldSpec
from diseases.definition import Disease
from patients.custom_field_validators import find_label_errors, find_name_errors, find_spec_errors
from patients.custom_fields import identifiers
from patients.custom_fields.definitions import describe_values
from patients.models.custom_fields import MAX_NAME_LENGTH
from patients.parsing.cells import MISSING_CODES, is_missing, normalize_digits
from patients.parsing.codebooks import NO_WORDS, YES_WORDS, make_value_key
from patients.parsing.headings import DETAILS, get_field, get_target, get_vocabulary, is_metadata
from patients.parsing.numeric import infer_decimal_mark
from patients.parsing.parsed_table import ParsedTable
from patients.parsing.preview import list_ignored_columns
from patients.parsing.table import TextColumn
from patients.parsing.words import split_words

MAX_PROPOSAL_COUNT = 50
MAX_PROPOSED_CHOICES = 12
MIN_ROWS_PER_CHOICE = 5  # on average: rarer values are free text
MIN_NUMERIC_FRACTION = 0.95
SENTINELS = (99, 999, 9999)
YES_NO_KEYS = {make_value_key(word) for word in (*YES_WORDS, *NO_WORDS, "0", "1")}
UNIT = r"%|°?[CF]|[kmµμunp]?(?:g|mol|I?U|m|L)|cm|mmHg|days|weeks|months|years|[^\W\d]+/\w+"
NUMBER_CELL = re.compile(rf"[<>≤≥]?=?\s*([-+]?(?:\d[\d.,]*|[.,]\d+))\s*({UNIT})?")
BRACKETED_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]=]{1,20})[)\]]")
SUFFIX_UNIT = re.compile(r"(?i)(.+?)[_ ](?:([munp]?g|[munp]mol|i?u)[_/]([dm]?l)|(cm|mm|kg|days))")


class FieldProposal(TypedDict):
    """The definition proposed for `column`. `values` describes the answers that it accepts."""

    column: str
    name: str
    label: str
    kind: str
    values: str
    unit: NotRequired[str]
    min: NotRequired[float]
    max: NotRequired[float]
    choices: NotRequired[list[str]]


def propose_fields(parsed_table: ParsedTable) -> list[FieldProposal]:
    """Return a proposal for each ignored column that is a number, yes or no, or a choice."""
    ignored_headings = set(list_ignored_columns(parsed_table))
    proposals: dict[str, FieldProposal] = {}
    for column in parsed_table.table.columns:
        if len(proposals) == MAX_PROPOSAL_COUNT:
            break
        if column.heading in ignored_headings and (
            proposal := propose_field(parsed_table.disease, column)
        ):
            proposals.setdefault(proposal["name"], proposal)
    return list(proposals.values())


def propose_field(disease: Disease, column: TextColumn) -> FieldProposal | None:
    """Return the proposal for `column`, or None if it is free text or may be identifying."""
    heading = column.heading
    if (
        is_metadata(heading)
        or identifiers.is_identifying_heading(heading)
        or get_target(disease, column) in DETAILS
        or find_custom_field_name(disease, heading)
    ):
        return None
    counts: Counter[str] = Counter()
    for text, count in column.count_values():
        if not is_missing(text):
            counts[normalize_digits(text)] += count
    stem, unit = _split_unit(heading)
    if not counts or not (attributes := _propose_attributes(column, counts, unit)):
        return None
    name, label = _propose_name_and_label(disease, stem if attributes.get("unit") else heading)
    spec = CustomFieldSpec(name=name, label=label, **attributes)
    if any(find_spec_errors(disease, spec)):
        return None
    choices = list(spec.choices)
    values = describe_values(spec.kind, spec.unit, spec.minimum, spec.maximum, choices)
    proposal = FieldProposal(column=heading, name=name, label=label, kind=spec.kind, values=values)
    if spec.minimum is not None and spec.maximum is not None:
        proposal.update({"unit": spec.unit, "min": spec.minimum, "max": spec.maximum})
    elif choices:
        proposal["choices"] = choices
    return proposal


def find_custom_field_name(disease: Disease, heading: str) -> str | None:
    """Return the name of the custom field that a column with `heading` belongs to, if any."""
    for text in (heading, f"{_split_unit(heading)[0]} (local)"):
        match = get_vocabulary(disease).match(text)
        if match and (field := get_field(disease, match.target)) and field.is_custom:
            return field.name
    return None


def _split_unit(heading: str) -> tuple[str, str]:
    """Return `heading` without its unit, and the unit or ""."""
    if match := BRACKETED_UNIT.fullmatch(heading):
        return match[1], match[2].strip()
    if match := SUFFIX_UNIT.fullmatch(heading):
        return match[1], match[4] or f"{match[2]}/{match[3][:-1]}L"
    return heading, ""


def _propose_attributes(
    column: TextColumn, counts: Counter[str], unit: str
) -> dict[str, Any] | None:
    """Return the kind and its attributes, from the row `counts` of the known cells of `column`."""
    if all(make_value_key(text) in YES_NO_KEYS for text in counts):
        return {"kind": "yes_no"}
    matches = {text: match for text in counts if (match := NUMBER_CELL.fullmatch(text))}
    if sum(counts[text] for text in matches) < MIN_NUMERIC_FRACTION * counts.total():
        return _propose_choice(counts)
    cell_units = {match[2] for match in matches.values() if match[2]}
    if len(cell_units) > 1:
        return None
    unit = next(iter(cell_units), unit)
    grouping_mark = "." if infer_decimal_mark([column]) == "," else ","
    texts = [match[1] for match in matches.values()]
    try:
        values = np.array([float(t.replace(grouping_mark, "").replace(",", ".")) for t in texts])
    except ValueError:  # several decimal marks, as in the date 1.2.2020
        return None
    values = values[~np.isin(values, MISSING_CODES)]
    is_unique = len(counts) == counts.total() >= identifiers.MIN_DISTINCT_COUNT
    if (
        not len(values)
        or not np.isfinite(values).all()
        or (is_unique and not unit and not (values % 1).any())
        or identifiers.has_identifying_numbers(texts, values, has_unit=bool(unit))
    ):
        return None
    minimum, maximum = _propose_range(values)
    if unit == "%" and values.max() <= 100:
        maximum = 100
    return {"kind": "number", "unit": unit, "minimum": minimum, "maximum": maximum}


def _propose_choice(counts: Counter[str]) -> dict[str, Any] | None:
    choices: dict[str, str] = {}
    for text, _ in counts.most_common():  # the commonest form of a value becomes its label
        choices.setdefault(make_value_key(text), " ".join(text.split()))
        if len(choices) > min(MAX_PROPOSED_CHOICES, counts.total() / MIN_ROWS_PER_CHOICE):
            return None
    if identifiers.has_identifying_texts(counts):
        return None
    return {"kind": "choice", "choices": tuple(sorted(choices.values(), key=str.casefold))}


def _propose_range(values: Floats) -> tuple[float, float]:
    """Return round limits at least twice as wide as `values`, which reveal no patient's value."""
    ordered = np.unique(values)
    while len(ordered) > 1 and ordered[-1] in SENTINELS and ordered[-1] > 3 * ordered[-2]:
        ordered = ordered[:-1]  # out of range, the import asks whether it means unknown
    low, high = float(ordered[0]), float(ordered[-1])
    return -_round_up_bound(-2 * low) if low < 0 else 0.0, _round_up_bound(
        2 * high
    ) if high > 0 else 1.0


def _round_up_bound(value: float) -> float:
    """Return the smallest number >= `value` that is 1, 2 or 5 times a power of 10."""
    exponent = math.floor(math.log10(value))
    candidates = (float(f"{mantissa}e{exponent}") for mantissa in (1, 2, 5, 10))
    return next(candidate for candidate in candidates if candidate >= value)


def _propose_name_and_label(disease: Disease, heading: str) -> tuple[str, str]:
    """Return a name and label for `heading`, marked as local where they are already in use."""
    ascii_text = unicodedata.normalize("NFKD", heading).encode("ascii", "ignore").decode()
    name = "_".join(split_words(ascii_text))
    name = name if name[:1].isalpha() else f"field_{name or len(disease.fields) + 1}"
    name = name[: MAX_NAME_LENGTH - len("_local")].rstrip("_")
    if any(find_name_errors(disease, name)):
        name += "_local"
    label = " ".join(heading.replace("_", " ").split())
    label = label.capitalize() if label.islower() else label
    return name, f"{label} (local)" if any(find_label_errors(disease, name, label)) else label
