"""Fit a classifier, its calibration and its rules, using only the given training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from models_registry.learning.calibration.predictor import (
    CalibratedModel,
    CalibratedPredictor,
    MarginalizingEstimator,
    NativeRule,
    compute_smoothed_logit,
)
from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.rules.conditions import Rule
from models_registry.learning.rules.counting import RuleCounter
from models_registry.learning.rules.mining import count_rules, mine_rules
from models_registry.learning.rules.rulebook import CountedRule, RuleBook
from models_registry.learning.rules.simplification import simplify_rules_for_display
from models_registry.learning.validation.metrics import fit_calibration_line
from models_registry.learning.validation.splits import make_stratified_folds

IMPUTATION_COUNT = 8
INNER_FOLD_COUNT = 3
# Minority class count at which no further inner folds are fitted.
SUFFICIENT_CLASS_COUNT = 1000
# Candidate smoothing margins. Scores near 0 or 1 need a large margin to be linear in log-odds, and
# calibrated probabilities need almost none.
SMOOTHING_MARGINS = (1e-4, 0.01, 0.05, 0.25)
MIN_SLOPE = 0.01
MAX_VARIANCE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class CalibratedPredictorBuilder:
    """Fits the classifier returned by `build_estimator` to `X` and `y`, and calibrates it.

    `patients` is the patient index of each row. Rows with equal `groups` are never split across
    folds.
    """

    build_estimator: Callable[[], Any]
    features: Features
    X: Floats
    y: Ints
    patients: Ints
    groups: Ints
    random_state: int

    def fit_calibrated_model(self) -> CalibratedModel:
        """Return the calibrated model without rules or intervals, for cross-validation."""
        return self._fit_and_calibrate_estimator()[0]

    def build_predictor(self) -> CalibratedPredictor:
        """Return the complete predictor, with rules and the variance for its intervals."""
        calibrated_model, holdout_rows = self._fit_and_calibrate_estimator()
        rulebook = mine_rules(
            self.X,
            self.y,
            self.features,
            target=expit(calibrated_model.predict_log_odds(self.X)),
            groups=self.patients,
            random_state=self.random_state,
        )
        native_rules: tuple[NativeRule, ...] = ()
        if holdout_rows is not None:
            native_rules, rulebook = self._merge_native_rules(
                _get_native_rules(calibrated_model.model) or (), holdout_rows, rulebook
            )
        ranges = np.array([np.fmin.reduce(self.X), np.fmax.reduce(self.X)])
        refit_variance = self._estimate_refit_variance(calibrated_model)
        return CalibratedPredictor(
            self.features, calibrated_model, refit_variance, ranges, rulebook, native_rules
        )

    def _fit_and_calibrate_estimator(self) -> tuple[CalibratedModel, Ints | None]:
        """Return the calibrated model, and the held-out rows if it has native rules.

        A rule method is fitted to one inner training fold so that its rules can be counted on the
        remaining rows. Other methods are calibrated on out-of-fold predictions and refitted to all
        rows.
        """
        probabilities, rows = np.empty(0), np.empty(0, dtype=np.intp)
        for train, test in make_stratified_folds(
            self.y, self.groups, n_splits=INNER_FOLD_COUNT, random_state=self.random_state
        ):
            model = self._fit_estimator(train)
            if _get_native_rules(model) is not None:
                return _fit_platt_scaling(
                    model, model.predict_probability(self.X[test]), self.y[test]
                ), test
            probabilities = np.append(probabilities, model.predict_probability(self.X[test]))
            rows = np.append(rows, test)
            if np.bincount(self.y[rows], minlength=2).min() >= SUFFICIENT_CLASS_COUNT:
                break
        return _fit_platt_scaling(
            self._fit_estimator(np.arange(len(self.y))), probabilities, self.y[rows]
        ), None

    def _fit_estimator(self, rows: Ints) -> MarginalizingEstimator:
        X = self.X[rows]
        estimator = self.build_estimator().fit(X, self.y[rows], self.patients[rows])
        return MarginalizingEstimator(estimator, _build_background_rows(X, self.random_state))

    def _merge_native_rules(
        self, rules: tuple[Rule, ...], rows: Ints, mined_rulebook: RuleBook
    ) -> tuple[tuple[NativeRule, ...], RuleBook]:
        """Count `rules` on the held-out `rows`, and return them with the combined rule book.

        The book has the simplified native rules first, then `mined_rulebook` for rows that match
        none of them.
        """
        X, y = self.X[rows], self.y[rows]
        simplified_rules = simplify_rules_for_display(
            rules, np.delete(self.X, rows, 0), np.delete(self.y, rows), self.features
        )
        validated = count_rules(simplified_rules, X, y, self.features, groups=self.patients[rows])
        new_condition_sets = {frozenset(rule.conditions) for rule in validated.rules}
        new_condition_sets -= {frozenset(rule.conditions) for rule in rules}
        rules += tuple(
            rule for rule in simplified_rules if frozenset(rule.conditions) in new_condition_sets
        )
        first_rows = np.unique(self.patients[rows], return_index=True)[1]
        counter = RuleCounter(X[first_rows], y[first_rows] == 1)
        tables = ((rule, counter.build_table(rule.conditions)) for rule in rules if rule.conditions)
        native_rules = tuple(
            NativeRule(
                CountedRule(rule.conditions, table.cases, table.controls, table[2:]), rule.outcome
            )
            for rule, table in tables
        )
        used_conditions = {rule.conditions for rule in validated.rules}
        other_rules = (
            rule for rule in mined_rulebook.rules if rule.conditions not in used_conditions
        )
        return native_rules, RuleBook(
            (*validated.rules, *other_rules), validated.cases, validated.controls
        )

    def _estimate_refit_variance(self, calibrated_model: CalibratedModel) -> float:
        """Return the variance of the log-odds between two fits to disjoint 40% subsets.

        The estimate is conservative, because each fit has fewer rows than the final model.
        """
        partitions = [
            test
            for _, test in make_stratified_folds(
                self.y, self.groups, n_splits=5, random_state=self.random_state
            )
        ]
        test_X = self.X[partitions[4][:MAX_VARIANCE_ROWS]]
        first, second = (
            compute_smoothed_logit(
                self._fit_estimator(np.concatenate(pair)).predict_probability(test_X),
                calibrated_model.margin,
            )
            for pair in (partitions[:2], partitions[2:4])
        )
        return float(calibrated_model.slope**2 * np.mean((first - second) ** 2) / 2)


def _get_native_rules(model: MarginalizingEstimator) -> tuple[Rule, ...] | None:
    return getattr(model.estimator, "rules_", None)


def _build_background_rows(X: Floats, random_state: int) -> Floats:
    """Return `IMPUTATION_COUNT` rows of quantiles of `X`, shuffled independently per column."""
    rng = np.random.default_rng(random_state)
    quantile_levels = (np.arange(IMPUTATION_COUNT) + 0.5) / IMPUTATION_COUNT
    background = np.zeros((IMPUTATION_COUNT, X.shape[1]))
    for column, values in enumerate(X.T):
        if len(known_values := values[~np.isnan(values)]):
            background[:, column] = np.quantile(
                known_values, rng.permutation(quantile_levels), method="nearest"
            )
    return background


def _fit_platt_scaling(
    model: MarginalizingEstimator, probabilities: Floats, y: Ints
) -> CalibratedModel:
    """Calibrate `model` on held-out `probabilities`, with the margin of minimum log loss."""
    candidates = []
    for margin in SMOOTHING_MARGINS:
        score = compute_smoothed_logit(probabilities, margin)
        intercept, slope, covariance = fit_calibration_line(y, score, slope_prior_sd=3)
        # No discrimination: predict approximately the prevalence for every row.
        if slope < MIN_SLOPE:
            intercept, slope = float(logit(y.mean()) - MIN_SLOPE * score.mean()), MIN_SLOPE
        log_odds = intercept + slope * score
        loss = np.logaddexp(0, log_odds).sum() - y @ log_odds
        candidates.append((loss, CalibratedModel(model, margin, intercept, slope, covariance)))
    return min(candidates, key=lambda candidate: candidate[0])[1]
