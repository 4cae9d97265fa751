import csv
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from diseases import get_disease
from models_registry.learning.rf_cl import INPUTS, RISK_FACTORS
from models_registry.serialization import deserialize_model, serialize_model
from tests.support.patients import load_starter

FIELDS = get_disease("heart").fields
PAIN_BY_SYMPTOM_SCORE = {"0": "non_anginal", "1": "non_anginal", "2": "atypical", "3": "typical"}


@pytest.fixture(scope="module")
def predictor():
    return deserialize_model(load_starter("heart").package)


def encode_answers(**answers):
    values = {
        name: FIELDS[name].words.index(value) if isinstance(value, str) else value
        for name, value in answers.items()
    }
    return np.array([[values.get(name, np.nan) for name in INPUTS]], dtype=float)


def encode_published_row(row, age):
    """Return the encoded answers for `row` of the published table, at `age`.

    `symptom_score` and `risk_factors` may be ranges, of which the first value is used.
    """
    count = int(row["risk_factors"][0])
    return encode_answers(
        age=age,
        sex=row["sex"],
        chest_pain_type=PAIN_BY_SYMPTOM_SCORE[row["symptom_score"][0]],
        **{name: index < count for index, name in enumerate(RISK_FACTORS)},
    )


def read_evidence(reference_dir, name):
    with (reference_dir / "evidence" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def generate_patients(row_count):
    """Return `row_count` random patients, with ages across the form's whole range.

    A third of the other answers are unknown.
    """
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(row_count, len(INPUTS))).astype(float)
    for name, (low, high) in {
        "age": (18, 110),
        "chest_pain_type": (0, 4),
        "cholesterol": (150, 300),
        "systolic_bp": (100, 200),
    }.items():
        X[:, INPUTS.index(name)] = rng.integers(low, high, size=row_count)
    X[:, 3:][rng.random((row_count, len(INPUTS) - 3)) < 1 / 3] = np.nan
    return X


def replace_column(X, name, value):
    return np.where(np.array(INPUTS) == name, value, X)


def test_rf_cl_worked_values_match(predictor, reference_dir):
    rows = [
        r for r in read_evidence(reference_dir, "winther_worked_values.csv") if not r["calcium"]
    ]
    X = np.vstack([encode_published_row(row, int(row["age"])) for row in rows])
    assert len(rows) == 60
    expected = [float(row["expected"]) for row in rows]
    assert expit(predictor.predict_log_odds(X)) == pytest.approx(expected, rel=1e-5)


def test_rf_cl_esc_cells_at_mid_decade_within_one_point(predictor, reference_dir):
    rows = read_evidence(reference_dir, "esc2024_figure4.csv")
    X = np.vstack([encode_published_row(row, int(row["age"][:2]) + 5) for row in rows])
    assert len(rows) == 90
    expected = [float(row["percent"]) for row in rows]
    assert 100 * expit(predictor.predict_log_odds(X)) == pytest.approx(expected, abs=1)


def test_rf_cl_unknown_risk_factors_average_every_completion(predictor):
    known = {"age": 52, "sex": "female", "chest_pain_type": "atypical", "diabetes": 1}
    completions = [
        encode_answers(**known, **dict(zip(RISK_FACTORS[:4], values, strict=True)))
        for values in product((0, 1), repeat=4)
    ]
    expected = expit(predictor.predict_log_odds(np.vstack(completions))).mean()
    assert expit(predictor.predict_log_odds(encode_answers(**known))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, (0, np.nan, 1)) for name in ("sex", "dyspnoea", *RISK_FACTORS)),
        ("age", range(18, 111)),
        ("chest_pain_type", (2, 1, 0)),
        ("cholesterol", (150, np.nan, 240)),
        ("systolic_bp", (100, np.nan, 160)),
    ],
)
def test_rf_cl_worse_answer_never_lowers_estimate(predictor, name, values):
    X = generate_patients(1000)
    changes = np.diff(
        [predictor.predict_log_odds(replace_column(X, name, v)) for v in values], axis=0
    )
    assert changes.min() >= -1e-12
    assert changes.max() > 0


@pytest.mark.parametrize(
    ("given", "equivalent"),
    [
        ({"cholesterol": 240, "dyslipidaemia": 0}, {"dyslipidaemia": 1}),
        ({"systolic_bp": 160}, {"hypertension": 1}),
        ({"cholesterol": 239, "systolic_bp": 159}, {}),
        ({"age": 97}, {"age": 80}),
        ({"dyspnoea": 0}, {}),
        ({"dyspnoea": 1}, {"chest_pain_type": "atypical"}),
        ({"dyspnoea": 1, "chest_pain_type": "asymptomatic"}, {"chest_pain_type": "atypical"}),
    ],
)
def test_rf_cl_equivalent_answers_give_same_estimate(predictor, given, equivalent):
    patient = {"age": 60, "sex": "male", "chest_pain_type": "non_anginal"}
    X = np.vstack([encode_answers(**patient | given), encode_answers(**patient | equivalent)])
    first, second = predictor.predict_log_odds(X)
    assert first == second


def test_rf_cl_contributions_sum_to_log_odds_with_expected_signs(predictor):
    X = generate_patients(5000)
    explanation = predictor.explain(X)
    contributions = explanation.contributions
    assert explanation.baseline + contributions.sum(axis=1) == pytest.approx(
        predictor.predict_log_odds(X), abs=1e-10
    )
    assert not contributions[np.isnan(X)].any()
    assert not explanation.swings[~np.isnan(X)].any()
    for name in ("sex", "dyspnoea", *RISK_FACTORS):
        column = INPUTS.index(name)
        assert (contributions[X[:, column] == 1, column] >= 0).all()
        assert (contributions[X[:, column] == 0, column] <= 0).all()
    assert (contributions[:, -2:] >= 0).all()
    assert np.isnan([explanation.low, explanation.high]).all()


def test_rf_cl_recalibrated_twice_round_trips_through_serialization(predictor):
    X = generate_patients(50)
    recalibrated = predictor.recalibrate(1, 0.5, np.eye(2)).recalibrate(-0.2, 3, np.eye(2))
    package = serialize_model(recalibrated)
    assert package.format == "json"
    expected = -0.2 + 3 * (1 + 0.5 * predictor.predict_log_odds(X))
    assert deserialize_model(package).explain(X).log_odds == pytest.approx(expected)
