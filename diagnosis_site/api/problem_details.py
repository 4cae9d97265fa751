"""The RFC 9457 problem details body of API errors."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Annotated, Any, NotRequired, TypedDict

from diagnosis_site.api.schema_types import get_component, schema_component
from diagnosis_site.exceptions import ErrorDetail

PROBLEM_CONTENT_TYPE = "application/problem+json"


@schema_component("Fault")
class ErrorDetailBody(TypedDict):
    field: str | None
    code: str
    detail: str


class RedFlagBody(TypedDict, total=False):
    band: Annotated[str, "`urgent`, when the answers held a red flag despite their faults."]
    next_step: str
    finding: str


@schema_component("Problem")
class ProblemBody(RedFlagBody):
    type: str
    title: str
    status: int
    detail: str
    errors: list[ErrorDetailBody]
    max_rows: NotRequired[Annotated[int, "The row limit, when a batch exceeded it."]]


PROBLEM_COMPONENT = get_component(ProblemBody)


def build_problem(
    status: int, detail: str, errors: Iterable[ErrorDetail] = (), **extra: Any
) -> dict[str, Any]:
    """Return the problem details for `status`, with `extra` as extension members."""
    return {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "errors": [error._asdict() for error in errors],
        **extra,
    }
