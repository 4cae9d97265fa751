"""The `Predictor` implementation for every method except the additive model."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from biostatistics import Z_95
from models_registry.learning.distinct_rows import apply_to_distinct_rows
from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.encoding import average_over_imputations
from models_registry.learning.predictor import Explanation, check_calibration_line
from models_registry.learning.rules.rulebook import CountedRule, RuleBook

PREDICTION_CHUNK_SIZE = 4096
EXPLANATION_CHUNK_SIZE = 96  # so that the perturbed rows of one patient share a prediction chunk
# Rows × features × `prediction_cost` that take about 12 s to score on one core.
MAX_BATCH_COST = 60_000_000


class NativeRule(NamedTuple):
    """A rule learned by a tree or rule method, with held-out counts and its predicted class."""

    counted_rule: CountedRule
    outcome: int


@dataclass(frozen=True, eq=False)
class MarginalizingEstimator:
    """Averages the predictions of `estimator` over imputations of unknown values.

    The estimator never receives NaN at prediction time, so missingness cannot act as evidence.
    `background` holds independently shuffled quantiles of each column, so it contains no patient's
    row.
    """

    estimator: Any
    background: Floats

    def predict_probability(self, X: Floats) -> Floats:
        """Return the probability of the positive class for each row of `X`."""
        return apply_to_distinct_rows(self._predict_in_chunks, X)

    def _predict_in_chunks(self, X: Floats) -> Floats:
        chunks = (
            X[start : start + PREDICTION_CHUNK_SIZE]
            for start in range(0, len(X), PREDICTION_CHUNK_SIZE)
        )
        return np.concatenate([np.empty(0), *map(self._predict_chunk, chunks)])

    def _predict_chunk(self, X: Floats) -> Floats:
        return average_over_imputations(self._predict_complete_rows, X, self.background)

    def _predict_complete_rows(self, X: Floats) -> Floats:
        # Rows that differ only in which values are unknown share many of their imputations.
        return apply_to_distinct_rows(self.estimator.predict_proba, X)[:, 1]


def compute_smoothed_logit(probabilities: Floats, margin: float) -> Floats:
    """Return `logit(margin + (1 - 2 * margin) * probabilities)`.

    The result is monotonic in `probabilities`, and finite at 0 and 1.
    """
    smoothed = margin + (1 - 2 * margin) * probabilities
    return np.log(smoothed / (1 - smoothed))


@dataclass(frozen=True, eq=False)
class CalibratedModel:
    """Platt scaling of the smoothed logit of `model`, with the covariance of the line."""

    model: MarginalizingEstimator
    margin: float
    intercept: float
    slope: float
    covariance: Floats

    def predict_log_odds(self, X: Floats) -> Floats:
        score = compute_smoothed_logit(self.model.predict_probability(X), self.margin)
        return self.intercept + self.slope * score

    def compute_variance(self, log_odds: Floats) -> Floats:
        """Return the variance of `log_odds` due to the uncertainty of the calibration line."""
        score = (log_odds - self.intercept) / self.slope
        (intercept_variance, cross_covariance), (_, slope_variance) = self.covariance
        return intercept_variance + 2 * cross_covariance * score + slope_variance * score**2


@dataclass(frozen=True, eq=False)
class CalibratedPredictor:
    """A calibrated classifier with approximate explanations. Implements `Predictor`.

    `refit_variance` is the variance of a row's log-odds between fits to disjoint training sets.
    `native_rules` holds all rules of a tree or rule method, followed by their simplified forms.
    `rules` starts with those simplified forms.
    """

    features: Features
    calibrated_model: CalibratedModel
    refit_variance: float
    ranges: Floats
    rules: RuleBook
    native_rules: tuple[NativeRule, ...] = ()

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def max_batch_rows(self) -> int | None:
        """The row count that costs `MAX_BATCH_COST`, rounded down to one significant digit."""
        if not (cost := getattr(self.calibrated_model.model.estimator, "prediction_cost", 0)):
            return None
        row_count = max(MAX_BATCH_COST // (cost * len(self.features)), 1)
        return row_count - row_count % 10 ** (len(str(row_count)) - 1)

    def predict_log_odds(self, X: Floats) -> Floats:
        return self.calibrated_model.predict_log_odds(np.asarray(X, dtype=float))

    def explain(self, X: Floats) -> Explanation:
        """Return the log-odds of `X` with perturbation-based contributions and 95% intervals."""
        X = np.asarray(X, dtype=float)
        log_odds, baseline = np.empty((2, len(X)))
        contributions, swings = np.zeros(X.shape), np.zeros(X.shape)
        for start in range(0, len(X), EXPLANATION_CHUNK_SIZE):
            rows = slice(start, start + EXPLANATION_CHUNK_SIZE)
            log_odds[rows], baseline[rows] = self._fill_explanation(
                X[rows], contributions[rows], swings[rows]
            )
        # Distribute the interaction residual in proportion to the absolute contributions.
        magnitudes = np.abs(contributions)
        total = magnitudes.sum(axis=1)
        residual = log_odds - baseline - contributions.sum(axis=1)
        contributions += magnitudes * (residual / np.where(total > 1e-9, total, np.inf))[:, None]
        margin = Z_95 * np.sqrt(
            self.calibrated_model.compute_variance(log_odds) + self.refit_variance
        )
        baseline = log_odds - contributions.sum(axis=1)
        return Explanation(
            log_odds, log_odds - margin, log_odds + margin, baseline, contributions, swings
        )

    def recalibrate(
        self, intercept: float, slope: float, covariance: Floats
    ) -> CalibratedPredictor:
        """Return a copy with the calibration line composed with a new one; see `Predictor`."""
        check_calibration_line(intercept, slope)
        current = self.calibrated_model
        # The new line corrects the previous line's error, so only its own covariance remains.
        jacobian = np.array([[1, current.intercept], [0, current.slope]])
        updated = replace(
            current,
            intercept=intercept + slope * current.intercept,
            slope=slope * current.slope,
            covariance=jacobian @ covariance @ jacobian.T,
        )
        return replace(
            self, calibrated_model=updated, refit_variance=slope**2 * self.refit_variance
        )

    def _fill_explanation(
        self, X: Floats, contributions: Floats, swings: Floats
    ) -> tuple[Floats, float]:
        """Write into `contributions` and `swings`, and return the log-odds and the baseline.

        A feature's contribution is the mean of its marginal effects when added first and last.
        """
        known_cells, unknown_cells = np.nonzero(~np.isnan(X)), np.nonzero(np.isnan(X))
        all_unknown, background = np.full(X.shape, np.nan), self.calibrated_model.model.background
        probes = [
            X,
            all_unknown[:1],
            _perturb_cells(X, known_cells, np.nan),
            _perturb_cells(all_unknown, known_cells, X[known_cells]),
            _perturb_cells(
                X, unknown_cells, self._get_bounds(background.min(axis=0), 0)[unknown_cells[1]]
            ),
            _perturb_cells(
                X, unknown_cells, self._get_bounds(background.max(axis=0), 1)[unknown_cells[1]]
            ),
        ]
        split_indices = np.cumsum([len(probe) for probe in probes[:-1]])
        predictions = np.split(self.predict_log_odds(np.concatenate(probes)), split_indices)
        log_odds, (baseline,), without_feature, only_feature, at_minimum, at_maximum = predictions
        contributions[known_cells] = (
            log_odds[known_cells[0]] - without_feature + only_feature - baseline
        ) / 2
        swings[unknown_cells] = np.abs(at_maximum - at_minimum)
        return log_odds, baseline

    def _get_bounds(self, numeric_bounds: Floats, bound_index: int) -> Floats:
        """Return `numeric_bounds` for numeric features and `ranges[bound_index]` for the others."""
        return np.where(
            [feature.kind == "number" for feature in self.features],
            numeric_bounds,
            self.ranges[bound_index],
        )


def _perturb_cells(X: Floats, cells: tuple[Any, ...], values: Floats | float) -> Floats:
    """Return one row of `X` per (row, column) pair in `cells`, with that cell set from `values`."""
    rows, columns = cells
    perturbed = X[rows]
    perturbed[np.arange(len(rows)), columns] = values
    return perturbed
