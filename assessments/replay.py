"""Scores a stored assessment again, and compares the new result with the stored one."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from django.utils.translation import gettext, pgettext

from assessments.models import Assessment
from assessments.presenters.bands import get_band_name
from assessments.presenters.result import ResultPresenter
from assessments.scoring import score_answers
from assessments.scoring.results import build_results
from assessments.scoring.types import Result
from diagnosis_site.api.schema_types import schema_component
from diagnosis_site.localization import translate_text
from diseases import get_disease
from diseases.parsing import parse_stored_answers
from models_registry.serialization import ModelLoadError
from models_registry.serving import get_policy, get_served_model

# The keys that must agree, besides the advice, for a replay to be the same.
COMPARED_KEYS = ("probability", "interval", "band", "baseline", "contributions")


@schema_component("Replay")
class ReplayResult(TypedDict):
    result: Literal["same", "different", "unavailable"]
    reason: str
    replayed: Result | None


class ResultComparisonRow(NamedTuple):
    label: str
    stored: str
    replayed: str


def replay_assessment(assessment: Assessment) -> ReplayResult:
    """Score the answers of `assessment` with its own model version and policy. Stores nothing."""
    disease, version_id = get_disease(assessment.disease), assessment.model_version_id
    try:
        model = get_served_model(version_id) if version_id else None
    except ModelLoadError as error:
        return {"result": "unavailable", "reason": str(error), "replayed": None}
    answers, answer_errors = parse_stored_answers(disease, [assessment.revision.answers])
    if answer_errors:
        reason = gettext("This release refuses a stored answer: %(error)s") % {
            "error": translate_text(answer_errors[0].detail)
        }
        return {"result": "unavailable", "reason": reason, "replayed": None}
    [new_result] = build_results(
        score_answers(disease, model, get_policy(assessment.policy_id), answers)
    )
    if changes := _describe_changes(assessment.result, new_result):
        return {"result": "different", "reason": " ".join(changes), "replayed": new_result}
    reason = gettext("The same answers, model and policy give the same result.")
    return {"result": "same", "reason": reason, "replayed": new_result}


def compare_results(
    stored_result: Mapping[str, Any], replayed_result: Mapping[str, Any]
) -> list[ResultComparisonRow]:
    """Return a row for each displayed part of `stored_result` and `replayed_result`."""
    stored_parts, replayed_parts = _format_parts(stored_result), _format_parts(replayed_result)
    return [
        ResultComparisonRow(label, text, replayed_parts[label])
        for label, text in stored_parts.items()
    ]


def _format_parts(result: Mapping[str, Any]) -> dict[str, str]:
    presenter, none = ResultPresenter(result, {}), pgettext("no value", "none")
    parts = {
        gettext("Band"): get_band_name(result["band"]).lower() if result["band"] else none,
        gettext("Probability"): presenter.probability if presenter.has_probability else none,
        gettext("%(percent)s%% interval") % {"percent": 95}: presenter.interval or none,
        gettext("Next step"): presenter.result["next_step"],
    }
    if "advice" in result:  # absent from results of 0.1.0
        further_advice = " ".join(item.text for item in presenter.further_advice)
        parts[gettext("Further advice")] = further_advice or none
    return parts


def _describe_changes(
    stored_result: Mapping[str, Any], replayed_result: Mapping[str, Any]
) -> list[str]:
    """Return a sentence per difference, or [] if the results differ in wording at most."""
    if "advice" in stored_result:
        is_advice_equal = _list_advice_codes(stored_result) == _list_advice_codes(replayed_result)
    else:
        is_advice_equal = stored_result["next_step"] == replayed_result["next_step"]
    if is_advice_equal and all(
        _is_close(stored_result[key], replayed_result[key]) for key in COMPARED_KEYS
    ):
        return []
    return [
        gettext("%(label)s was “%(stored)s” and is now “%(replayed)s”.") % row._asdict()
        for row in compare_results(stored_result, replayed_result)
        if row.stored != row.replayed
    ] or [gettext("Only the unrounded figures or the contributions of single answers differ.")]


def _list_advice_codes(result: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(advice["code"], advice["parameters"]) for advice in result["advice"]]


def _is_close(stored_value: Any, replayed_value: Any) -> bool:
    """Return whether two values of a result are equal, within floating-point tolerance."""
    if isinstance(stored_value, list) and isinstance(replayed_value, list):
        if stored_value and isinstance(
            stored_value[0], dict
        ):  # contributions, whose order depends on ties
            old, new = (
                {c["field"]: c["log_odds"] for c in terms}
                for terms in (stored_value, replayed_value)
            )
            return old.keys() == new.keys() and all(_is_close(old[k], new[k]) for k in old)
        return len(stored_value) == len(replayed_value) and all(
            map(_is_close, stored_value, replayed_value, strict=True)
        )
    if isinstance(stored_value, float) and isinstance(replayed_value, float):
        return math.isclose(stored_value, replayed_value, abs_tol=1e-9)
    return stored_value == replayed_value
