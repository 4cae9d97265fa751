"""Parsing of answers in the API's form into validated columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

import numpy as np

from diseases.answers import Answers
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from diseases.formatting import join_phrases
from diseases.messages import join_sentences
from diseases.messages import mark_text as _
from diseases.validation import AnswerError, validate_answers


class _AnswerParseError(Exception):
    """An answer of the wrong type or unit. `args` are the error code and detail."""


def parse_answers(
    disease: Disease, rows: Sequence[Mapping[str, Any]]
) -> tuple[Answers, list[AnswerError]]:
    """Parse and validate `rows`, one mapping per patient. A null or absent key is unknown."""
    parsers, field_count = _build_parsers(disease), len(disease.fields)
    entered = [[math.nan] * field_count for _row in rows]
    units = np.zeros((len(rows), field_count), dtype=np.int8)
    errors = []
    for row, (raw_answers, cells) in enumerate(zip(rows, entered, strict=True)):
        for name, answer in raw_answers.items():
            if name not in parsers:
                errors.append(
                    AnswerError(
                        row, name, "unknown_field", _format_unknown_field_error(disease, name)
                    )
                )
            elif answer is not None:
                column, field, parse_value = parsers[name]
                try:
                    if isinstance(answer, dict) and isinstance(field, Number):
                        cells[column], units[row, column] = _parse_quantity(field, answer)
                    else:
                        cells[column] = parse_value(answer)
                except _AnswerParseError as error:
                    errors.append(AnswerError(row, name, *error.args))
    matrix = np.array(entered, dtype=float).reshape(units.shape)
    answers, range_errors = validate_answers(disease, matrix, units)
    return answers, errors + range_errors


def parse_stored_answers(
    disease: Disease, rows: Sequence[Mapping[str, Any]]
) -> tuple[Answers, list[AnswerError]]:
    """Parse `rows` that were valid when stored. A contradiction defined since is not an error."""
    answers, errors = parse_answers(disease, rows)
    return answers, [error for error in errors if error.code != "contradiction"]


@lru_cache
def _build_parsers(disease: Disease) -> dict[str, tuple[int, Field, Callable[[Any], float]]]:
    return {f.name: (column, f, _get_parser(f)) for column, f in enumerate(disease.fields)}


def _get_parser(field: Field) -> Callable[[Any], float]:
    if isinstance(field, Choice):
        return partial(_parse_choice, field.words)
    return _parse_number if isinstance(field, Number) else _parse_boolean


def _parse_choice(words: tuple[str, ...], answer: Any) -> float:
    if answer not in words:
        raise _AnswerParseError(
            "invalid_choice", _("Choose one of: {choices}.", choices=", ".join(words))
        )
    return words.index(answer)


def _parse_boolean(answer: Any) -> float:
    if not isinstance(answer, bool):
        # Translators: true, false and null are JSON values. Keep them in English.
        raise _AnswerParseError("invalid_type", _("Answer true or false, or null for unknown."))
    return answer


def _parse_quantity(field: Number, answer: dict[str, Any]) -> tuple[float, int]:
    if answer.keys() != {"value", "unit"}:
        # Translators: "value" and "unit" are JSON keys. Keep them in English.
        detail = _('Give a number, or an object with "value" and "unit".')
        raise _AnswerParseError("invalid_type", detail)
    for index, unit in enumerate(field.units):
        if answer["unit"] in (unit.name, unit.ucum or unit.name):
            return math.nan if answer["value"] is None else _parse_number(answer["value"]), index
    names = join_phrases([unit.name for unit in field.units], "or")
    detail = _("Use {units}.", units=names) if names else _("This field has no unit.")
    raise _AnswerParseError("unknown_unit", detail)


def _parse_number(answer: Any) -> float:
    if isinstance(answer, bool) or not isinstance(answer, (int, float)):
        raise _AnswerParseError("invalid_type", _("Enter a number."))
    # The comparison also rejects NaN, and integers too large to become floats.
    if not -1e300 < answer < 1e300:
        raise _AnswerParseError("not_finite", _("Enter an ordinary number, or leave it unknown."))
    return answer


def _format_unknown_field_error(disease: Disease, name: str) -> str:
    matches = get_close_matches(name[:50].lower(), disease.fields.names, n=1)
    detail = _("The {disease} form has no such field.", disease=disease.key)
    if not matches:
        return detail
    return join_sentences(detail, _("Did you mean {name}?", name=matches[0]))
