"""Finds red flags in request bodies that were rejected or could not be stored. Makes no query."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from assessments.inputs import describe_red_flag
from diagnosis_site.exceptions import ServiceError
from diseases import list_diseases
from diseases.definition import Disease
from diseases.fields import Field, Number, YesNo
from diseases.parsing import parse_answers


def add_red_flags(
    diseases: Iterable[Disease], rejected_rows: Sequence[tuple[Any, ServiceError]]
) -> None:
    """For each (body, error) in `rejected_rows`, default `error.extra` to the body's red flag.

    The bodies are parsed leniently, for each of `diseases`, and are never scored or stored.
    """
    for disease in diseases:
        unflagged = [(body, error) for body, error in rejected_rows if not error.extra]
        if not unflagged:
            return
        answers, _ = parse_answers(
            disease, [_extract_answers(disease, body) for body, _ in unflagged]
        )
        for row, (_, error) in enumerate(unflagged):
            error.extra = describe_red_flag(disease, answers, row)


def find_red_flag(diseases: Iterable[Disease], body: Any) -> dict[str, Any]:
    """Return the `band`, `finding` and `next_step` of a red flag in `body`, or {} if none."""
    error = ServiceError("")
    add_red_flags(diseases, [(body, error)])
    return error.extra


def find_red_flag_in_request(body: Any) -> dict[str, Any]:
    """Return the red flag in `body` for the disease that it names, or else for any disease."""
    key = body.get("disease") if isinstance(body, dict) else None
    named_diseases = [disease for disease in list_diseases() if disease.key == key]
    return find_red_flag(named_diseases or list_diseases(), body)


def coerce_answer(field: Field, answer: Any) -> Any:
    """Convert a mistyped `answer`, such as "yes" or "450", to the type of `field` if possible."""
    if isinstance(field, YesNo) and isinstance(answer, str | int):
        return str(answer).strip().lower() in ("yes", "y", "true", "1") or None
    if isinstance(field, Number) and isinstance(answer, str):
        with suppress(ValueError):
            return float(answer)
    return answer


def _extract_answers(disease: Disease, body: Any) -> dict[str, Any]:
    """Collect the fields of `disease` from `body` and from every object directly inside it."""
    if not isinstance(body, dict):
        return {}
    answers: dict[str, Any] = {}
    for container in (body, *(value for value in body.values() if isinstance(value, dict))):
        for name, answer in container.items():
            if name in disease.fields and answers.get(name) is not True:
                answers[name] = coerce_answer(disease.fields[name], answer)
    return answers
