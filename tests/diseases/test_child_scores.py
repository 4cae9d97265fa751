"""WHO's treatment decision algorithms for children under 10."""

import pytest

from tests.support.patients import score_baseline_patient

SIGNS = ("lethargy", "haemoptysis", "swollen_nodes", "tachycardia", "tachypnoea")
CHILD = {"age": 5, "cough_weeks": 3, **dict.fromkeys(SIGNS, False)}
XRAY_SIGNS = ("cavity", "enlarged_nodes", "opacities", "miliary", "effusion")
ABNORMAL_XRAY = {"xray_abnormal": True} | {f"xray_{sign}": False for sign in XRAY_SIGNS}
EVERY_SIGN = {"fever": True, "fever_days": 15, "weight_loss": True, "night_sweats": True}
EVERY_SIGN |= dict.fromkeys(SIGNS, True)


@pytest.mark.parametrize(
    ("answers", "algorithm", "points", "code"),
    [
        ({}, "B", 5, "test_and_review_child"),
        ({"weight_loss": True}, "B", 10, "test_and_review_child"),
        ({"night_sweats": True}, "B", 11, "test_and_treat_child"),
        (EVERY_SIGN, "B", 52, "test_and_treat_child"),
        (EVERY_SIGN | {"xray_abnormal": False}, "A", 24, "test_and_treat_child"),
        ({"xray_abnormal": False, "tachypnoea": True}, "A", 1, "test_and_review_child"),
        (ABNORMAL_XRAY | {"xray_effusion": True}, "A", 10, "test_and_review_child"),
        (ABNORMAL_XRAY | {"xray_enlarged_nodes": True}, "A", 19, "test_and_treat_child"),
        ({"tb_contact": True}, "B", 5, "test_and_treat_child"),
        # The 3 weeks belong to the cough, so the fever's own duration is unknown.
        ({"fever": True}, "B", [5, 15], "test_and_score_child"),
        (
            {"night_sweats": True, "sputum_test_positive": False, "sputum_test_type": "xpert"},
            "B",
            11,
            "treat_child",
        ),
    ],
)
def test_child_with_persistent_symptoms_returns_score_and_next_step(
    answers, algorithm, points, code
):
    result = score_baseline_patient("tb", **CHILD | answers)
    score = result["published_score"]
    assert (score["name"][-1], score["points"]) == (algorithm, points)
    assert (result["band"], result["probability"]) == ("high", None)
    assert result["advice"][0]["code"] == code


def test_child_with_short_symptom_duration_returns_review_for_any_score():
    answers = CHILD | {"cough_weeks": 1, "weight_loss": True, "night_sweats": True}
    result = score_baseline_patient("tb", **answers)
    assert result["published_score"]["points"] == 11
    assert (result["band"], result["advice"][0]["code"]) == ("intermediate", "review_child")
