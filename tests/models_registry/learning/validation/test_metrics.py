"""Tests of each metric against an independent implementation or a published example."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dcurves import dca
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

from models_registry.learning.validation import comparison, metrics, performance
from models_registry.learning.validation.model_comparison import PairedModelComparison
from models_registry.learning.validation.sample_size import compute_riley_sample_size
from models_registry.learning.validation.splits import make_stratified_folds

RNG = np.random.default_rng(0)
SCORE = RNG.normal(-1, 1.5, 400).round(1) + 0.01  # with ties
Y = (RNG.random(400) < expit(0.3 + 0.8 * SCORE)).astype(int)
ROWS = np.arange(400)
PREDICTIONS = performance.OutOfFoldPredictions(ROWS, ROWS % 10, ROWS, Y, SCORE)


def test_ranking_metrics_and_brier_score_match_sklearn():
    assert metrics.compute_auroc(Y, SCORE) == pytest.approx(sk.roc_auc_score(Y, SCORE))
    assert metrics.estimate_auroc(Y, SCORE).value == pytest.approx(sk.roc_auc_score(Y, SCORE))
    assert metrics.estimate_brier_score(Y, expit(SCORE))[0] == pytest.approx(
        sk.brier_score_loss(Y, expit(SCORE))
    )
    average = performance.compute_ranking_curves(PREDICTIONS, Y.mean())["average_precision"].value
    assert average == pytest.approx(sk.average_precision_score(Y, SCORE))


def test_calibration_estimates_match_statsmodels():
    slope_model = sm.GLM(Y, sm.add_constant(SCORE), sm.families.Binomial())
    intercept_model = sm.GLM(Y, np.ones(400), sm.families.Binomial(), offset=SCORE)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": ROWS // 4, "use_correction": False}}
    for estimate, model in (
        (metrics.estimate_calibration_slope, slope_model),
        (metrics.estimate_calibration_intercept, intercept_model),
    ):
        for groups, options in ((None, {}), (ROWS // 4, clustered)):
            fit = model.fit(tol=1e-12, **options)
            expected = (fit.params[-1], *fit.conf_int()[-1])
            assert estimate(Y, SCORE, groups) == pytest.approx(expected, abs=1e-5)


def test_compute_threshold_metrics_matches_sklearn_statsmodels_and_dcurves():
    thresholds = np.array([0.05, 0.2, 0.5])
    table = performance.compute_threshold_metrics(PREDICTIONS, thresholds, Y.mean())
    frame = pd.DataFrame({"y": Y, "risk": expit(SCORE)})
    curve = dca(frame, outcome="y", modelnames=["risk"], thresholds=thresholds.tolist())
    benefit = curve.pivot_table(index="threshold", columns="model", values="net_benefit")
    for row in table:
        tn, fp, fn, tp = sk.confusion_matrix(Y, expit(SCORE) >= row["threshold"]).ravel()
        assert [row["true_positives"], row["false_positives"]] == [tp, fp]
        assert [row["true_negatives"], row["false_negatives"]] == [tn, fn]
        count_pairs = {
            "sensitivity": (tp, fn),
            "specificity": (tn, fp),
            "ppv": (tp, fp),
            "npv": (tn, fn),
        }
        for name, (correct, incorrect) in count_pairs.items():
            wilson = proportion_confint(correct, correct + incorrect, method="wilson")
            assert row[name] == pytest.approx((correct / (correct + incorrect), *wilson))
        expected_benefit = benefit.loc[row["threshold"]]
        assert row["net_benefit"].value == pytest.approx(expected_benefit["risk"])
        row_benefits = (
            (expit(SCORE) >= row["threshold"]) * (Y - row["threshold"]) / (1 - row["threshold"])
        )
        margin = 1.959964 * stats.sem(row_benefits, ddof=0)
        assert row["net_benefit"].high == pytest.approx(expected_benefit["risk"] + margin)
        assert row["net_benefit_of_all"] == pytest.approx(expected_benefit["all"])


def test_compute_threshold_metrics_case_control_uses_given_prevalence():
    [row] = performance.compute_threshold_metrics(PREDICTIONS, np.array([0.1]), 0.05)
    true_positive_fraction = 0.05 * row["sensitivity"].value
    false_positive_fraction = 0.95 * (1 - row["specificity"].value)
    assert row["ppv"].value == pytest.approx(
        true_positive_fraction / (true_positive_fraction + false_positive_fraction)
    )
    assert row["npv"].value == pytest.approx(
        (0.95 - false_positive_fraction) / (1 - true_positive_fraction - false_positive_fraction)
    )


def test_run_delong_test_matches_pairwise_definition():
    other = SCORE + np.random.default_rng(1).normal(size=400)
    wins = [(1 + np.sign(s[Y == 1, None] - s[Y == 0])) / 2 for s in (SCORE, other)]
    win_differences = wins[0] - wins[1]
    error = np.hypot(
        stats.sem(win_differences.mean(axis=0)), stats.sem(win_differences.mean(axis=1))
    )
    result = comparison.run_delong_test(Y, SCORE, other)
    assert (result.value, result.p) == pytest.approx(
        (win_differences.mean(), 2 * stats.norm.sf(abs(win_differences.mean()) / error))
    )


def test_summarize_performance_repeated_rows_keeps_interval_width():
    repeated_rows = np.tile(ROWS, 3)
    expected = performance.summarize_performance(PREDICTIONS)
    for name, metric in performance.summarize_performance(PREDICTIONS.take(repeated_rows)).items():
        assert metric == pytest.approx(expected[name], abs=1e-3)


def test_proportion_interval_discounts_only_correlated_rows():
    def get_interval_width(predictions):
        result = performance.compute_threshold_metrics(predictions, np.array([0.3]), Y.mean())[0][
            "sensitivity"
        ]
        return result.high - result.low

    copied = replace(PREDICTIONS.take(np.tile(ROWS, 3)), row=np.arange(1200))
    assert get_interval_width(copied) == pytest.approx(get_interval_width(PREDICTIONS))
    assert get_interval_width(replace(PREDICTIONS, group=ROWS // 4)) == pytest.approx(
        get_interval_width(PREDICTIONS), rel=0.1
    )


@pytest.mark.parametrize(("folds", "repeats"), [(10, 3), (2, 5)])
@pytest.mark.slow
def test_compare_equivalent_models_has_nominal_false_positive_rate(folds, repeats):
    """Measure the false positive rate of the comparison between two equivalent models.

    Each model is fitted to its own, equally informative feature and three noise features.
    """
    rng, rows, trials, rejection_count = np.random.default_rng(3), np.arange(200), 100, 0
    y = rows % 2
    for seed in range(trials):
        splits = make_stratified_folds(y, n_splits=folds, n_repeats=repeats, random_state=seed)
        scores = {}
        for name in "ab":
            X = rng.normal(size=(200, 4)) + np.outer(y - 0.5, [1, 0, 0, 0])
            scores[name] = np.concatenate(
                [X[test] @ np.linalg.lstsq(X[train], 4 * y[train] - 2)[0] for train, test in splits]
            )
        row = np.concatenate([test for _, test in splits])
        fold = np.repeat(np.arange(len(splits)), 200 // folds)
        predictions = performance.OutOfFoldPredictions(row, fold, row, y[row], scores["a"])
        rejection_count += (
            PairedModelComparison(predictions, scores, 1 / (folds - 1)).compare_pair("a", "b")[0].p
            < 0.05
        )
    assert rejection_count <= stats.binom.ppf(0.99, trials, 0.05)


@pytest.mark.slow
def test_estimate_selection_bias_is_positive_only_among_equivalent_models():
    noise = np.random.default_rng(4).normal(size=(20, 400))
    scores = {str(n): row_benefits for n, row_benefits in enumerate(noise)} | {"real": SCORE}
    model_comparison = PairedModelComparison(PREDICTIONS, scores, None)
    noise_models = list(scores)[:-1]
    best = max(noise_models, key=lambda name: metrics.compute_auroc(Y, scores[name]))
    assert model_comparison.estimate_selection_bias(best, noise_models, random_state=0) > 0.02
    assert model_comparison.estimate_selection_bias("real", list(scores), random_state=0) == 0


def test_run_corrected_t_test_inflates_standard_error_by_overlap():
    differences = np.random.default_rng(2).normal(0.01, 0.02, 30)
    plain = stats.ttest_1samp(differences, 0)
    assert comparison.run_corrected_t_test(differences, test_train_ratio=0).p == pytest.approx(
        plain.pvalue
    )
    widened = 2 * stats.t.sf(abs(plain.statistic) / np.sqrt(1 + 30 / 9), 29)
    assert comparison.run_corrected_t_test(differences, test_train_ratio=1 / 9).p == pytest.approx(
        widened
    )
    assert comparison.run_corrected_t_test(np.zeros(10), test_train_ratio=1 / 9).p == 1


@pytest.mark.parametrize(
    ("apparent", "out_of_bag", "expected"),
    [(0, 0.5, 0.5), (0.2, 0.2, 0.2), (0.1, 0.3, 0.1 + 0.2 * 0.632 / (1 - 0.368 / 2))],
)
def test_estimate_632_plus_weights_out_of_bag_error_by_overfitting(apparent, out_of_bag, expected):
    result = comparison.estimate_632_plus(
        apparent=apparent, out_of_bag=out_of_bag, no_information=0.5
    )
    assert result == pytest.approx(expected)


def test_compute_riley_sample_size_matches_pmsampsize_example():
    assert compute_riley_sample_size(parameter_count=24, prevalence=0.174, r_squared=0.288) == 662


def test_metrics_perfect_separation_gives_nan_slope_and_nonzero_interval():
    assert np.isnan(metrics.estimate_calibration_slope(SCORE > 0, SCORE).value)
    assert metrics.estimate_auroc(SCORE > 0, SCORE).low < 1
