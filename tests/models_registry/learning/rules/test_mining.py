import numpy as np
import pytest
from scipy.special import expit

from diseases import get_disease, list_disease_keys
from models_registry.learning.features import Feature
from models_registry.learning.rules.conditions import Condition, Rule
from models_registry.learning.rules.mining import count_rules, mine_rules, split_patients
from tests.models_registry.synthetic_data import (
    build_disease_features,
    generate_answers,
    generate_cohort,
    generate_outcomes,
)

SYMPTOMS = tuple(Feature(name, "binary", 1, levels=2) for name in "abc")
A, B, C = (Condition(column, "==", 1) for column in range(3))


def get_ratios_by_rule(rulebook, prevalence):
    return dict(
        zip(
            (rule.conditions for rule in rulebook.rules),
            rulebook.compute_risk_ratios(prevalence),
            strict=True,
        )
    )


@pytest.mark.parametrize("key", list_disease_keys())
def test_mine_rules_any_disease_gives_short_consistent_held_out_rules(key):
    features = build_disease_features(key, get_disease(key).predictors)
    X, y = generate_cohort(features, 3000, np.random.default_rng(0), unknown=0.05, untested=0.3)
    rulebook, (_, holdout_rows) = mine_rules(X, y, features), split_patients(y)
    assert (rulebook.cases, rulebook.controls) == (
        y[holdout_rows].sum(),
        (1 - y[holdout_rows]).sum(),
    )
    assert len(rulebook.rules) > 5
    for rule, ratio in zip(rulebook.rules, rulebook.compute_risk_ratios(0.1).tolist(), strict=True):
        matched_y = y[holdout_rows][Rule(rule.conditions).evaluate(X[holdout_rows])]
        assert (rule.cases, rule.patient_count) == (matched_y.sum(), len(matched_y))
        assert rule.patient_count >= 20
        assert 1 <= len(rule.conditions) <= 3
        for condition in rule.conditions:
            feature = features[condition.column]
            if feature.kind == "choice":
                dominated_options = [pair[ratio < 1] for pair in feature.order]
                dominating_options = [pair[ratio > 1] for pair in feature.order]
                assert (
                    condition.value in dominating_options
                    or condition.value not in dominated_options
                )
            else:
                is_increasing = condition.op == ">=" or (
                    condition.op == "==" and condition.value == 1
                )
                assert feature.direction in (0, 1 if is_increasing == (ratio > 1) else -1)
                assert feature.kind == "binary" or condition.value in feature.cuts


def test_mine_rules_planted_interaction_is_recovered_without_noise_feature():
    rng = np.random.default_rng(0)
    X = generate_answers(SYMPTOMS, 20_000, rng)
    y = (rng.random(len(X)) < np.where(X[:, 0] * X[:, 1], 0.5, 0.1)).astype(int)
    ratios = get_ratios_by_rule(mine_rules(X, y, SYMPTOMS), 0.2)
    assert ratios[A, B] == pytest.approx(2.5, abs=0.1)
    assert not any(condition.column == 2 for rule in ratios for condition in rule)


@pytest.mark.slow
def test_mine_rules_random_labels_gives_few_rules():
    features, rng = build_disease_features("heart"), np.random.default_rng(0)
    rulebooks = [
        mine_rules(generate_answers(features, 600, rng), rng.integers(2, size=600), features)
        for _ in range(20)
    ]
    assert sum(len(rulebook.rules) for rulebook in rulebooks) <= 5


def test_mine_rules_selective_testing_gives_no_rule_for_test():
    rng = np.random.default_rng(0)
    X, is_tested = generate_answers(SYMPTOMS, 8000, rng), rng.random(8000) < 0.4
    y = generate_outcomes(X[:, 0] - 2 + 3 * is_tested, rng)
    X[~is_tested, 2] = np.nan
    ratios = get_ratios_by_rule(mine_rules(X, y, SYMPTOMS), y.mean())
    assert (A,) in ratios
    assert (C,) not in ratios


@pytest.mark.parametrize("as_labels", [True, False])
def test_mine_rules_with_target_counts_on_true_outcomes(as_labels):
    rng = np.random.default_rng(0)
    X = generate_answers(SYMPTOMS, 4000, rng)
    y = generate_outcomes(X[:, 0] + 2 * X[:, 1] - 1.5, rng)
    rulebook = mine_rules(X, y, SYMPTOMS, target=X[:, 0] if as_labels else expit(3 * X[:, 0] - 4))
    assert {condition.column for condition in rulebook.rules[0].conditions} == {0}
    assert 1 in {condition.column for condition in mine_rules(X, y, SYMPTOMS).rules[0].conditions}
    assert get_ratios_by_rule(rulebook, 0.5)[A,] == pytest.approx(1.2, abs=0.05)


def test_split_patients_repeated_rows_gives_disjoint_stratified_halves():
    patient = np.repeat(np.arange(100), 3)
    mining_rows, holdout_rows = split_patients(patient % 10 == 0, groups=patient)
    assert sorted([*patient[mining_rows], *patient[holdout_rows]]) == list(range(100))
    assert (patient[holdout_rows] % 10 == 0).sum() == 5


def test_count_rules_invalid_rules_are_omitted():
    rng = np.random.default_rng(0)
    X = generate_answers(SYMPTOMS, 2000, rng)
    y = generate_outcomes(2 * X[:, 0] + X[:, 1] - 2 * X[:, 2], rng)
    contradicting_rule, unsatisfiable_rule = Rule((C,), outcome=0), Rule((A, Condition(0, "==", 0)))
    rulebook = count_rules(
        [Rule((B,)), Rule((B, A)), contradicting_rule, unsatisfiable_rule], X, y, SYMPTOMS
    )
    assert [rule.conditions for rule in rulebook.rules] == [(A, B), (B,)]
    assert rulebook.rules[1].cases == y[X[:, 1] == 1].sum()


def test_mine_rules_feature_without_cuts_uses_rounded_quantiles():
    rng = np.random.default_rng(0)
    X = rng.normal(500, 100, (1000, 1))
    rulebook = mine_rules(X, generate_outcomes(X[:, 0] / 100 - 5, rng), None)
    assert {condition.value % 10 for rule in rulebook.rules for condition in rule.conditions} == {0}
