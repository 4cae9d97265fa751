"""Keeps the diseases for which a screening found nothing off the recall list."""

from collections.abc import Mapping
from typing import Any

from diseases.recall import RecallInterval

# The model does not cover the patient only because of their age, or for lack of symptoms.
OUT_OF_SCOPE_REASON_CODES = frozenset({"no_symptom", "heart_no_symptom", "child", "young"})
# Advice that a patient with no finding gets.
ROUTINE_ADVICE_CODES = frozenset(
    {
        "judge_tb_clinically",
        "offer_hiv_test",
        "judge_diabetes_clinically",
        "treat_risk_factors",
        "judge_child_risk_factors",
    }
)


def compute_screening_interval(
    result: Mapping[str, Any], interval: RecallInterval
) -> RecallInterval:
    """Return `interval`, or no recall if `result` has no band, no finding and only routine advice.

    A screening scores every disease, so unlike a single assessment it implies no suspicion.
    """
    is_routine = (
        result["band"] is None
        and result["reason_code"] in OUT_OF_SCOPE_REASON_CODES
        and all(advice["code"] in ROUTINE_ADVICE_CODES for advice in result["advice"])
    )
    return RecallInterval(None, False) if is_routine else interval
