import numpy as np
import pytest

from models_registry.learning.features import Feature
from models_registry.learning.profile import build_profile, count_values_by_bin
from models_registry.learning.validation import splits
from models_registry.learning.validation.grouping import assign_groups, find_duplicate_rows
from models_registry.learning.validation.membership import build_bloom_filter, query_bloom_filter
from models_registry.learning.validation.monotonicity import compute_violation_rates

RNG = np.random.default_rng(0)
GROUPS = RNG.integers(150, size=400)
Y = (RNG.random(150) < 0.2).astype(int)[GROUPS]
DATES = np.datetime64("2024-01-01") + RNG.integers(300, size=400).astype("timedelta64[D]")
NUMERIC_FEATURES = tuple(Feature(name) for name in "abcd")
MEASUREMENTS = RNG.integers(100, size=(600, 4)).astype(float)
ANONYMOUS_PATIENTS = np.full(900, -1)


@pytest.mark.parametrize(
    "folds",
    [
        splits.make_stratified_folds(Y, GROUPS, n_repeats=2),
        splits.make_bootstrap_folds(Y, GROUPS, n_resamples=5),
        splits.make_site_folds(np.arange(400) % 3, GROUPS),
        [splits.make_temporal_fold(DATES, GROUPS)],
    ],
)
def test_folds_any_scheme_keeps_groups_disjoint(folds):
    for train, test in folds:
        assert min(len(train), len(test)) > 0
        assert not set(GROUPS[train]) & set(GROUPS[test])


def test_make_stratified_folds_each_repeat_covers_all_rows_and_balances_cases():
    folds = splits.make_stratified_folds(Y, GROUPS, n_repeats=2)
    for repeat in (folds[:10], folds[10:]):
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(400))
        assert np.ptp([len(set(GROUPS[test[Y[test] == 1]])) for _, test in repeat]) <= 1
    assert set(folds[0].test) != set(folds[10].test)


def test_make_temporal_fold_excludes_future_and_undated_training_rows():
    dates = np.where(np.arange(400) < 20, np.datetime64("NaT", "D"), DATES)
    train, test = splits.make_temporal_fold(dates)
    assert dates[train].max() < dates[test].min()
    assert len(train) + len(test) == 380


def test_find_duplicate_rows_repeated_rows_marks_all_but_first():
    rows = np.tile(np.arange(300), 3)
    mask = find_duplicate_rows(MEASUREMENTS[rows], rows % 2, ANONYMOUS_PATIENTS)
    assert mask.tolist() == [False] * 300 + [True] * 600


def test_find_duplicate_rows_chance_matches_are_not_marked():
    rng = np.random.default_rng(1)
    X = rng.integers(2, size=(900, 9)).astype(float)
    y = (rng.random(900) < 0.1 + 0.8 * X[:, 0]).astype(int)
    assert not find_duplicate_rows(X, y, ANONYMOUS_PATIENTS).any()


def test_assign_groups_identical_signature_joins_rows():
    X = np.column_stack([MEASUREMENTS, np.ones(600)])
    X[1], X[3] = X[0], [*X[2, :4], np.nan]
    patients = np.array([0, 1, 2, 3, 4, 4, *range(5, 599)])
    groups = assign_groups(X, patients, (*NUMERIC_FEATURES, Feature("e", "binary")))
    assert groups[:7].tolist() == [0, 0, 1, 1, 2, 2, 3]


def test_assign_groups_duplicate_of_visit_joins_patient():
    X = np.vstack([MEASUREMENTS, MEASUREMENTS[:1]])
    groups = assign_groups(X, np.arange(601) // 2, NUMERIC_FEATURES)
    assert np.flatnonzero(groups == groups[0]).tolist() == [0, 1, 600]


def test_assign_groups_chance_matches_do_not_connect_patients():
    X = np.random.default_rng(1).integers(2, size=(900, 9)).astype(float)
    features, patients = tuple(Feature(str(n), "binary") for n in range(9)), np.arange(900) // 3
    assert assign_groups(X, patients, features).tolist() == patients.tolist()


def test_query_bloom_filter_matches_only_inserted_rows():
    bloom_filter = build_bloom_filter(MEASUREMENTS[:300], NUMERIC_FEATURES)
    mask = query_bloom_filter(bloom_filter, MEASUREMENTS, NUMERIC_FEATURES)
    assert mask[:300].all()
    assert mask[300:].sum() <= 2
    assert not query_bloom_filter(bloom_filter, MEASUREMENTS[300:], NUMERIC_FEATURES).any()


def test_compute_violation_rates_reversed_feature_is_reported():
    features = (Feature("a", direction=1), Feature("b", direction=-1), Feature("c", direction=1))
    rates = compute_violation_rates(
        lambda X: X @ [0.01, -0.01, -0.01], MEASUREMENTS[:, :3], features, random_state=0
    )
    assert rates == {"a": 0, "b": 0, "c": 1}


def test_build_profile_counts_all_rows_and_uses_band_edges():
    X = np.column_stack(
        [MEASUREMENTS[:, 0], np.where(MEASUREMENTS[:, 1] < 50, 20, 40), np.ones(600)]
    )
    X[:7] = np.nan
    features = (Feature("a"), Feature("age", cuts=(25, 35)), Feature("c", "choice", levels=3))
    profile = build_profile(X, features)
    assert {(sum(histogram["counts"]), histogram["unknown"]) for histogram in profile.values()} == {
        (593, 7)
    }
    assert (len(profile["a"]["edges"]), profile["c"]["counts"]) == (9, [0, 593, 0])
    assert count_values_by_bin(profile["age"], np.array([21.0, 35, 70]))["counts"] == [1, 2]
