import io
from itertools import pairwise

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from scipy.special import expit, logit

from models_registry.learning.rules.conditions import Rule
from models_registry.serialization import deserialize_model
from models_registry.starters import load_starters, protocols
from tests.models_registry.synthetic_data import generate_answers
from tests.support.patients import load_starter

# Each starter file, its disease, and for some protocols the best AUROC of logistic regression,
# forest, boosting and EBM.
DISEASE_KEYS = {"tb": "tb", "diabetes": "diabetes", "heart": "heart", "heart-uci": "heart"}
BEST_PEERS = [
    ("tb", protocols.STUDY_LEFT_OUT.format("Kharitode"), 0.777),
    ("tb", protocols.STUDY_LEFT_OUT.format("STOMP"), 0.783),
    ("diabetes", protocols.LATER_WITHOUT_TESTS, 0.838),
    ("diabetes", protocols.LATER_WITH_RANDOM_GLUCOSE, 0.903),
    ("diabetes", protocols.LATER_WITH_GLUCOSE, 0.951),
    ("heart-uci", protocols.CLEVELAND, 0.904),
    ("heart-uci", protocols.EACH_HOSPITAL, 0.798),
]
TRAINED = ("tb", "diabetes", "heart-uci")


def load_shipped_predictor(name):
    return deserialize_model(load_starter(name).package)


def get_inputs(predictor, cohort):
    return cohort.answers.get_matrix([feature.name for feature in predictor.features])


@pytest.fixture(scope="module")
def rebuilt_starters(reference_dir, tmp_path_factory):
    directory = tmp_path_factory.mktemp("starters")
    arguments = ("--from", reference_dir / "data", "--to", directory)
    call_command("build_starters", *arguments, stdout=io.StringIO())
    return {name: load_starter(name, directory) for name in DISEASE_KEYS}


@pytest.mark.slow
@pytest.mark.parametrize("name", DISEASE_KEYS)
def test_build_starters_reproduces_shipped_starter(rebuilt_starters, public_cohorts, name):
    old, new = load_shipped_predictor(name), deserialize_model(rebuilt_starters[name].package)
    X = get_inputs(old, public_cohorts[DISEASE_KEYS[name]])
    explanation = new.explain(X)
    for attribute, expected in vars(old.explain(X)).items():
        np.testing.assert_allclose(getattr(explanation, attribute), expected, atol=1e-4)
    assert (new.features, new.rules) == (old.features, old.rules)
    assert rebuilt_starters[name].card == load_starter(name).card
    for row, expected in zip(
        rebuilt_starters[name].validation, load_starter(name).validation, strict=True
    ):
        assert row == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(("name", "protocol", "peer_auroc"), BEST_PEERS)
def test_starter_external_validation_matches_best_peer(name, protocol, peer_auroc):
    (row,) = (row for row in load_starter(name).validation if row["protocol"] == protocol)
    assert row["auroc"] >= peer_auroc - 0.01
    assert row["auroc_low"] < row["auroc"] < row["auroc_high"]


@pytest.mark.parametrize(
    ("protocol", "min_auroc"),
    [
        (protocols.LATER_WITHOUT_TESTS, 0.83),
        (protocols.LATER_WITH_RANDOM_GLUCOSE, 0.90),
        (protocols.LATER_WITH_GLUCOSE, 0.95),
    ],
)
def test_diabetes_starter_on_later_survey_meets_target(protocol, min_auroc):
    (row,) = (row for row in load_starter("diabetes").validation if row["protocol"] == protocol)
    assert row["auroc"] >= min_auroc


@pytest.mark.parametrize("name", TRAINED)
def test_starter_pooled_validation_is_calibrated_and_beats_published_score(name):
    row = load_starter(name).validation[-1]
    assert 0.8 <= row["calibration_slope"] <= 1.25
    assert row["auroc"] > (row["published_auroc"] or 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAINED)
def test_starter_optional_field_blanked_keeps_mean(public_cohorts, name):
    cohort, predictor = public_cohorts[DISEASE_KEYS[name]], load_shipped_predictor(name)
    disease, y, X = cohort.disease, cohort.outcome, get_inputs(predictor, cohort)
    prevalence = disease.assumed_prevalence or y.mean()
    weight = np.where(y, prevalence / y.mean(), (1 - prevalence) / (1 - y.mean()))

    def compute_mean(rows):
        risk = expit(predictor.predict_log_odds(rows) + logit(prevalence) - logit(y.mean()))
        return np.average(risk, weights=weight)

    assert compute_mean(X) == pytest.approx(prevalence, abs=0.01)
    for column, feature in enumerate(predictor.features):
        if feature.name not in disease.required:
            blanked = np.where(np.arange(X.shape[1]) == column, np.nan, X)
            assert compute_mean(blanked) == pytest.approx(compute_mean(X), abs=0.02), feature.name


@pytest.mark.parametrize("untested", [0, 0.5, 1])
@pytest.mark.parametrize("key", TRAINED)
def test_starter_complete_answers_select_matching_rules(key, untested):
    predictor = load_shipped_predictor(key)
    X = generate_answers(predictor.features, 1000, np.random.default_rng(0), untested=untested)
    selected_rules = predictor.rules.select_rules(X, predictor.explain(X).contributions)
    assert (selected_rules[:, 0] >= 0).mean() >= 0.95
    for index, rule in enumerate(predictor.rules.rules):
        assert Rule(rule.conditions).evaluate(X[(selected_rules == index).any(axis=1)]).all()


@pytest.mark.parametrize("key", TRAINED)
def test_starter_directed_feature_is_strictly_monotonic(key):
    predictor = load_shipped_predictor(key)
    X = generate_answers(predictor.features, 50, np.random.default_rng(0))
    for column, feature in enumerate(predictor.features):
        chain = (0, 1) if feature.kind == "binary" else (0, *feature.cuts, 600, 2000)
        risks = [
            predictor.predict_log_odds(np.where(np.arange(X.shape[1]) == column, value, X))
            for value in chain
        ]
        if feature.direction:
            assert all(
                (feature.direction * (upper - lower) > 0).all() for lower, upper in pairwise(risks)
            )


def test_tb_starter_age_effect_has_five_steps():
    predictor = load_shipped_predictor("tb")
    assert predictor.features[0].name == "age"
    X = np.ones((85, len(predictor.features)))
    X[:, 0] = np.arange(15, 100)
    assert X[1:, 0][np.abs(np.diff(predictor.predict_log_odds(X))) > 1e-12].tolist() == [
        25,
        35,
        45,
        55,
    ]
    assert predictor.ranges[:, 0].tolist() == [15, 99]


def test_load_starters_unknown_disease_returns_empty_list():
    assert load_starters("gout") == []


def test_build_starters_missing_cohort_file_raises_and_writes_nothing(tmp_path):
    with pytest.raises(CommandError, match=r"Kharitodestudy\.csv is missing"):
        call_command("build_starters", "--from", tmp_path, "--to", tmp_path)
    assert not list(tmp_path.iterdir())
