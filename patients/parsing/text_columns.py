"""Parsing text columns: record number, site, visit number, source and outcome qualifiers."""

import re
from collections.abc import Callable, Iterable

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.spreadsheet import unescape_formula
from diseases.definition import Disease
from patients.models import OutcomeStatus, Source
from patients.parsing.cells import ParsedColumn, is_missing
from patients.parsing.table import TextColumn
from patients.validators import clean_record_number

TEXT_DETAILS = (
    "patient",
    "site",
    "visit",
    "source",
    "outcome_status",
    "outcome_test",
    "outcome_type",
)
MAX_TEXT_LENGTH = 100
TEXT_ESCAPE = re.compile(r"=\"(.*)\"|'(\d.*)")  # spreadsheet escapes for leading zeros
SCIENTIFIC_NOTATION = re.compile(r"\d[.,]\d+[eE]\+\d+")
PLAIN_RECORD_NUMBER = re.compile(r"[A-Za-z]{0,9}\d[-/\w]{0,40}", re.ASCII)  # needs no normalization
JOINERS = dict.fromkeys(map(ord, "\u200c\u200d"))  # part of spelling in Persian and Indic scripts
CHUNK_SIZE = 50_000


def parse_text_column(disease: Disease, target: str, column: TextColumn) -> ParsedColumn:
    """Return `column` with each text normalized for storage. An invalid text is left unchanged."""
    normalize_text = _get_normalizer(disease, target, column)
    cells = ParsedColumn.create_empty(TextColumn(column.heading, column.texts.copy(), column.codes))
    texts = cells.column.texts
    for start in range(0, len(texts), CHUNK_SIZE):
        for index, text in enumerate(texts[start : start + CHUNK_SIZE].tolist(), start):
            if target == "patient" and PLAIN_RECORD_NUMBER.fullmatch(text):
                continue
            try:
                normalized = (
                    ""
                    if is_missing(text) or text == "None"
                    else normalize_text(_remove_escapes(text))
                )
            except ServiceError as error:
                cells.errors[index] = ("invalid", error.detail)
            else:
                if normalized != text:
                    texts[index] = normalized
    return cells


def _remove_escapes(text: str) -> str:
    if text[0] not in "='":
        return text
    match = TEXT_ESCAPE.fullmatch(text)
    return (match[1] or match[2] or "") if match else unescape_formula(text)


def _get_normalizer(disease: Disease, target: str, column: TextColumn) -> Callable[[str], str]:
    if target == "patient":
        # A data frame with one blank among its whole numbers writes all of them as 123.0.
        is_float_column = all(
            re.fullmatch(r"[1-9]\d*\.0", text) for text, _ in column.count_values(1000)
        )
        return (
            (lambda text: _normalize_record_number(text.removesuffix(".0")))
            if is_float_column
            else _normalize_record_number
        )
    allowed: dict[str, Iterable[tuple[str, object]]] = {
        "source": Source.choices,
        "outcome_status": OutcomeStatus.choices,
        "outcome_type": disease.outcome_types.items(),
    }
    return _build_choice_normalizer(dict(allowed[target])) if target in allowed else _normalize_line


def _normalize_record_number(text: str) -> str:
    if "+" in text and SCIENTIFIC_NOTATION.fullmatch(text):
        raise ServiceError(
            "A spreadsheet has rounded this record number, and its last digits are lost. "
            "Export the file again with the column formatted as text."
        )
    return clean_record_number(text)


def _normalize_line(text: str) -> str:
    line = " ".join(text.split())
    if len(line) > MAX_TEXT_LENGTH or not line.translate(JOINERS).isprintable():
        raise ServiceError(f"Use up to {MAX_TEXT_LENGTH} characters, all of them printable.")
    return line


def _build_choice_normalizer(labels: dict[str, object]) -> Callable[[str], str]:
    values_by_name = {
        str(name).casefold(): word for word, label in labels.items() for name in (word, label)
    }

    def normalize_text(text: str) -> str:
        if text.casefold() not in values_by_name:
            raise ServiceError(
                f"Use one of: {', '.join(labels)}." if labels else "Leave this blank."
            )
        return values_by_name[text.casefold()]

    return normalize_text
