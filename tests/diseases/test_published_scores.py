import pytest
from scipy.special import expit

from tests.support.patients import score_baseline_patient


def get_published_score(disease_key, **answers):
    return score_baseline_patient(disease_key, **answers)["published_score"]


@pytest.mark.parametrize(
    ("answers", "points"),
    [
        ({}, 1),
        ({"age": 25}, 2),
        ({"age": 44.9}, 2),
        ({"age": 45}, 1),
        ({"symptom_days": 14}, 1),
        ({"symptom_days": 15, "sex": "male", "hiv": True, "diabetes": True}, 6),
        ({"fever": True, "weight_loss": True, "night_sweats": True}, 4),
        ({"hiv": None, "diabetes": None}, [1, 4]),
    ],
)
def test_baik_score_sums_expected_points(answers, points):
    assert (
        get_published_score("tb", **{"diabetes": False, "symptom_days": 3} | answers)["points"]
        == points
    )


@pytest.mark.parametrize(
    ("answers", "points"),
    [
        ({}, 0),
        ({"age": 40, "bmi": 25}, 2),
        ({"age": 59, "bmi": 39.9}, 4),
        ({"age": 60, "bmi": 40, "gestational_diabetes": True, "physically_active": False}, 8),
        ({"family_history": True, "hypertension": True}, 2),
        ({"sex": "male", "gestational_diabetes": None}, 1),
        ({"bmi": None, "physically_active": None}, [0, 4]),
    ],
)
def test_ada_score_sums_expected_points(answers, points):
    negatives = dict.fromkeys(("gestational_diabetes", "family_history", "hypertension"), False)
    score = get_published_score("diabetes", **negatives | {"physically_active": True} | answers)
    assert score["points"] == points


def test_ada_score_in_pregnancy_is_none():
    assert get_published_score("diabetes", pregnant=True) is None


def test_cad_consortium_is_basic_until_all_four_risk_factors_are_known():
    score = get_published_score(
        "heart", age=60, sex="male", chest_pain_type="atypical", diabetes=True
    )
    assert "basic" in score["name"]
    assert score["probability"] == pytest.approx(expit(-6.917 + 0.063 * 60 + 1.358 + 0.658))


@pytest.mark.parametrize(
    ("factor", "term"),
    [
        ("diabetes", 0.828 - 0.402),
        ("hypertension", 0.338),
        ("dyslipidaemia", 0.422),
        ("ever_smoked", 0.461),
    ],
)
def test_cad_consortium_clinical_model_adds_risk_factor_term(factor, term):
    factors = dict.fromkeys(("diabetes", "hypertension", "dyslipidaemia", "ever_smoked"), False)
    score = get_published_score(
        "heart", age=55, chest_pain_type="typical", **factors | {factor: True}
    )
    assert "clinical" in score["name"]
    assert score["probability"] == pytest.approx(expit(-7.539 + 0.062 * 55 + 1.998 + term))
