"""Comparing, combining and formatting answers and outcomes in their stored JSON form."""

from collections.abc import Iterable, Mapping
from typing import Any

from diseases.definition import Disease
from diseases.fields import Number
from diseases.parsing import parse_answers
from patients.models import DIAGNOSTIC_STATUSES, OutcomeStatus
from patients.parsing.hashing import RowIndexes
from patients.parsing.parsed_table import ParsedTable

AnswerValues = dict[str, Any]
OutcomeValues = dict[str, Any]  # keyed by `OUTCOME_PARTS`; the date is in ISO format
EQUALITY_TOLERANCE = 1e-4


def are_answers_equal(
    disease: Disease, field_name: str, first_answer: Any, second_answer: Any
) -> bool:
    """Compare two answers to `field_name`. A measurement equals its conversion to another unit."""
    if first_answer == second_answer or first_answer is None or second_answer is None:
        return bool(first_answer == second_answer)
    field = disease.fields[field_name]
    if not isinstance(field, Number):
        return False
    difference = _convert_to_stated_unit(field, first_answer) - _convert_to_stated_unit(
        field, second_answer
    )
    return abs(difference) <= EQUALITY_TOLERANCE


def _convert_to_stated_unit(field: Number, answer: Any) -> float:
    if not isinstance(answer, dict):
        return float(answer)
    unit = next(unit for unit in field.units if unit.name == answer["unit"])
    return float(answer["value"] * unit.factor + unit.offset)


def diff_answers(disease: Disease, before: AnswerValues, after: AnswerValues) -> AnswerValues:
    """Return the values of `after` that differ from `before`, with None for a removed answer."""
    if not before:
        return dict(after)
    return {
        name: after.get(name)
        for name in after | before
        if not are_answers_equal(disease, name, before.get(name), after.get(name))
    }


def overlay_answers(answers: AnswerValues, changes: AnswerValues) -> AnswerValues:
    """Return `answers` updated with `changes`, in which None removes an answer."""
    return {name: value for name, value in (answers | changes).items() if value is not None}


def find_invalid_indexes(disease: Disease, answer_sets: list[AnswerValues]) -> set[int]:
    return {problem.row for problem in parse_answers(disease, answer_sets)[1]}


def drop_contradictions(
    disease: Disease, answers: AnswerValues, priority: Iterable[str]
) -> AnswerValues:
    """Return a valid subset of `answers` that favours the fields listed first in `priority`."""
    valid_answers: AnswerValues = {}
    # The second pass admits an answer that is valid only together with a later one.
    for name in 2 * [name for name in dict.fromkeys([*priority, *answers]) if name in answers]:
        candidate = valid_answers | {name: answers[name]}
        if not find_invalid_indexes(disease, [candidate]):
            valid_answers = candidate
    return valid_answers


def read_outcome_columns(parsed_table: ParsedTable, rows: RowIndexes) -> dict[str, list[Any]]:
    """Return a column per outcome part. A row has no outcome where its status is blank."""
    results = parsed_table.get_results(rows)
    statuses = [
        (status or OutcomeStatus.CONFIRMED.value)
        if result is not None
        else ("" if status in DIAGNOSTIC_STATUSES else status)
        for result, status in zip(
            results, parsed_table.get_texts("outcome_status", rows), strict=True
        )
    ]
    return {
        "result": results,
        "status": statuses,
        "test": parsed_table.get_texts("outcome_test", rows),
        "date": parsed_table.get_dates("outcome_date", rows),
        "type": parsed_table.get_texts("outcome_type", rows),
    }


def read_stated_outcomes(parsed_table: ParsedTable, rows: RowIndexes) -> list[OutcomeValues | None]:
    """Return each row's outcome, or None. A status that the file does not state stays blank."""
    columns = read_outcome_columns(parsed_table, rows)
    stated_statuses = parsed_table.get_texts("outcome_status", rows)
    return [
        serialize_outcome({part: column[index] for part, column in columns.items()})
        | {"status": stated_statuses[index]}
        if status
        else None
        for index, status in enumerate(columns["status"])
    ]


def serialize_outcome(parts: Mapping[str, Any]) -> OutcomeValues:
    return {**parts, "date": parts["date"] and parts["date"].isoformat()}


def overlay_outcome(
    current_outcome: OutcomeValues | None, stated_outcome: OutcomeValues
) -> OutcomeValues:
    """Apply `stated_outcome` to `current_outcome`. A different result replaces all its parts."""
    if current_outcome is None or current_outcome["result"] != stated_outcome["result"]:
        return stated_outcome | {
            "status": stated_outcome["status"] or OutcomeStatus.CONFIRMED.value
        }
    return current_outcome | {part: value for part, value in stated_outcome.items() if value}


def preserves_outcome(old_outcome: OutcomeValues | None, new_outcome: OutcomeValues) -> bool:
    """Whether `new_outcome` only fills in the blank parts of `old_outcome`."""
    return all(
        value in (None, "", new_outcome[part]) for part, value in (old_outcome or {}).items()
    )


def format_answer(answer: Any) -> str:
    if isinstance(answer, dict):
        return f"{answer['value']} {answer['unit']}"
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return "unknown" if answer in (None, "") else str(answer)


def format_outcome(outcome: OutcomeValues | None) -> str:
    """Return text such as "yes" or "yes (clinical, Xpert, 2025-03-04)"."""
    if outcome is None:
        return format_answer(None)
    details = [outcome[part] for part in ("status", "type", "test", "date")]
    detail_text = ", ".join(
        detail for detail in details if detail and detail != OutcomeStatus.CONFIRMED
    )
    return format_answer(outcome["result"]) + (detail_text and f" ({detail_text})")
