"""Convert problem details to an OperationOutcome."""

from typing import Any

from assessments.integrations.fhir.questionnaire import Json
from assessments.integrations.formatting import (
    format_urgent_text,
)

ISSUE_TYPE_BY_STATUS = {
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    409: "conflict",
    410: "deleted",
    413: "too-long",
    415: "not-supported",
    422: "business-rule",
    429: "throttled",
    503: "transient",
}
ISSUE_TYPE_BY_CODE = {
    "incomplete_record": "incomplete",
    "structure": "structure",
    "unknown_unit": "code-invalid",
    "too_many": "too-costly",
}


def build_operation_outcome(problem: dict[str, Any]) -> Json:
    """Return `problem` as an OperationOutcome.

    A red flag is the first issue, because many clients show only that one.
    """
    issue_type = ISSUE_TYPE_BY_STATUS.get(problem["status"], "invalid")
    issues = [_build_issue(error_detail, issue_type) for error_detail in problem["errors"]] or [
        {"severity": "error", "code": issue_type, "details": {"text": problem["detail"]}}
    ]
    if "band" in problem:
        text = format_urgent_text(problem["finding"], problem["next_step"])
        issues.insert(
            0, {"severity": "warning", "code": "business-rule", "details": {"text": text}}
        )
    return {"resourceType": "OperationOutcome", "issue": issues}


def _build_issue(error_detail: dict[str, Any], issue_type: str) -> Json:
    text = (
        f"{error_detail['field']}: {error_detail['detail']}"
        if error_detail["field"]
        else error_detail["detail"]
    )
    code = ISSUE_TYPE_BY_CODE.get(error_detail["code"], issue_type)
    return {
        "severity": "error",
        "code": code,
        "details": {"text": text},
        "diagnostics": error_detail["code"],
    }
