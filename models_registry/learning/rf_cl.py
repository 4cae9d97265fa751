"""The risk-factor-weighted clinical likelihood (RF-CL) of obstructive coronary disease.

The equation is from Winther et al., JACC 2020;76:2421. Scoring needs only NumPy.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from models_registry.learning.features import Feature, Features, Floats, Ints, Mask
from models_registry.learning.predictor import Explanation, check_calibration_line
from models_registry.learning.risk_factor_tables import (
    DIGIT_VALUES,
    get_effect_tables,
    get_group_weights,
)
from models_registry.learning.rules.rulebook import RuleBook

METHOD = "rf_cl"
TITLE = "RF-CL"
SUMMARY = (
    "The risk-factor-weighted clinical likelihood: a published logistic equation of age, sex, "
    "symptoms and the number of risk factors."
)
FORMAT = "rf_cl/1"
RISK_FACTORS = ("family_history_cad", "ever_smoked", "dyslipidaemia", "hypertension", "diabetes")
PRESENTATION = ("age", "sex", "chest_pain_type", "dyspnoea")
INPUTS = (*PRESENTATION, *RISK_FACTORS, "cholesterol", "systolic_bp")
DYSPNOEA = INPUTS.index("dyspnoea")
RISK_FACTOR_COLUMNS = slice(len(PRESENTATION), len(PRESENTATION) + len(RISK_FACTORS))
# The equation's groups are 0-1, 2-3 and 4-5 risk factors.
GROUPS = np.array([1.0, 2.0, 3.0])
IS_REVEALED_BY_STEP = np.tri(len(PRESENTATION) + 2, len(PRESENTATION), -1, dtype=bool)
# Sex, chest pain and dyspnoea form an option code, with a digit each: 0 for unknown, or index + 1.
OPTION_BASE = 8
OPTION_DIGIT_VALUES = OPTION_BASE ** np.arange(3.0)
PRESENTATION_DIGIT_VALUES = np.append(1, 256 * OPTION_DIGIT_VALUES)
CHUNK_SIZE = 16_384


@dataclass(frozen=True)
class Coefficients:
    """The published coefficients. `group` is the risk factor group, from 1 to 3."""

    intercept: float = -9.5260
    male: float = 1.6128
    age: float = 0.0844
    typical: float = 2.7112
    non_anginal: float = -0.4675
    group: float = 1.4940
    age_typical: float = -0.0187
    age_group: float = -0.0131
    typical_group: float = -0.2799
    male_group: float = -0.2091


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """How the input matrix maps to the equation's variables.

    The `_index` fields are option indices. A measurement at or above its threshold counts as
    dyslipidaemia or hypertension. Contributions of age are relative to `reference_age`.
    """

    male_index: int
    typical_index: int
    atypical_index: int
    cholesterol_threshold: float = 240
    systolic_threshold: float = 160
    reference_age: float = 55
    max_age: float = 80


@dataclass(frozen=True, eq=False)
class RfClPredictor:
    """RF-CL as a `Predictor`. The columns of `X` are `INPUTS`.

    The probability is averaged over unknown risk factors, each as likely present as absent.
    Unknown dyspnoea scores as absent. `intercept` and `slope` are the recalibration line.
    """

    features: Features
    ranges: Floats
    encoding: Encoding
    coefficients: Coefficients
    intercept: float = 0.0
    slope: float = 1.0

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def rules(self) -> RuleBook:
        return RuleBook()

    def predict_log_odds(self, X: Floats) -> Floats:
        X = np.asarray(X, dtype=float)
        weights = get_group_weights().take(self._encode_risk_factors(X), axis=0)
        return self._to_log_odds((self._compute_group_probabilities(X) * weights).sum(axis=1))

    def explain(self, X: Floats) -> Explanation:
        """Return exact contributions and no interval, because none is published."""
        X = np.asarray(X, dtype=float)
        contributions, swings = np.zeros(X.shape), np.zeros(X.shape)
        log_odds, baseline, no_bound = np.full((3, len(X)), np.nan)
        for start in range(0, len(X), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            log_odds[rows], baseline[rows] = self._fill_explanation(
                X[rows], contributions[rows], swings[rows]
            )
        return Explanation(log_odds, no_bound, no_bound, baseline, contributions, swings)

    def recalibrate(self, intercept: float, slope: float, covariance: Floats) -> RfClPredictor:
        check_calibration_line(intercept, slope)
        return replace(self, intercept=intercept + slope * self.intercept, slope=slope * self.slope)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "features": [asdict(feature) for feature in self.features],
            "ranges": self.ranges.tolist(),
            "encoding": asdict(self.encoding),
            "coefficients": asdict(self.coefficients),
            "intercept": self.intercept,
            "slope": self.slope,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RfClPredictor:
        return cls(
            features=tuple(map(Feature.from_json, data["features"])),
            ranges=np.array(data["ranges"], dtype=float),
            encoding=Encoding(**data["encoding"]),
            coefficients=Coefficients(**data["coefficients"]),
            intercept=data["intercept"],
            slope=data["slope"],
        )

    def _compute_group_probabilities(self, X: Floats) -> Floats:
        """Return each row's probability in each risk factor group, as (rows, 3).

        The running maximum prevents additional risk factors from lowering it at high ages.
        """
        age, (intercepts, age_slopes) = X[:, :1], self._age_lines
        age = np.where(np.isnan(age), self.encoding.reference_age, age)
        option_codes = (np.fmax(X[:, 1 : len(PRESENTATION)] + 1, 0) @ OPTION_DIGIT_VALUES).astype(
            int
        )
        log_odds = age_slopes.take(option_codes, axis=0) * np.minimum(age, self.encoding.max_age)
        log_odds += intercepts.take(option_codes, axis=0)
        return 1 / (1 + np.exp(-np.maximum.accumulate(log_odds, axis=1)))

    @cached_property
    def _age_lines(self) -> tuple[Floats, Floats]:
        """The intercept and the slope in age of the log-odds, by option code and group."""
        encoding, beta = self.encoding, self.coefficients
        digits = np.arange(OPTION_BASE**3)[:, None] // OPTION_DIGIT_VALUES % OPTION_BASE
        sex, pain, dyspnoea = np.where(digits > 0, digits - 1, np.nan).T[:, :, None]
        male = np.where(np.isnan(sex), 0.5, sex == encoding.male_index)
        typical = pain == encoding.typical_index
        is_angina = typical | (pain == encoding.atypical_index)
        non_anginal = ~(is_angina | np.isnan(pain) | (dyspnoea == 1))
        intercepts = (
            beta.intercept
            + beta.male * male
            + beta.typical * typical
            + beta.non_anginal * non_anginal
            + GROUPS * (beta.group + beta.typical_group * typical + beta.male_group * male)
        )
        return intercepts, beta.age + beta.age_typical * typical + GROUPS * beta.age_group

    def _find_high_measurements(self, X: Floats) -> list[tuple[int, int, Mask]]:
        """Return each measurement's column, its risk factor's index, and the rows that reach it."""
        thresholds = (
            ("cholesterol", "dyslipidaemia", self.encoding.cholesterol_threshold),
            ("systolic_bp", "hypertension", self.encoding.systolic_threshold),
        )
        return [
            (INPUTS.index(name), RISK_FACTORS.index(factor), X[:, INPUTS.index(name)] >= threshold)
            for name, factor, threshold in thresholds
        ]

    def _encode_risk_factors(self, X: Floats) -> Ints:
        """Return each row's risk factors as a base-3 code."""
        answers = X[:, RISK_FACTOR_COLUMNS]
        digits = np.fmax(answers + 1, 0)
        for _, factor, is_high in self._find_high_measurements(X):
            column, measured_digits = digits[:, factor], 2 * is_high
            np.maximum(column, measured_digits, out=column)
        return (digits @ DIGIT_VALUES).astype(np.intp)

    def _to_log_odds(self, probability: Floats) -> Floats:
        """Return the log-odds of `probability` on the recalibration line."""
        return self.intercept + self.slope * np.log(probability / (1 - probability))

    def _fill_explanation(
        self, X: Floats, contributions: Floats, swings: Floats
    ) -> tuple[Floats, float]:
        """Write into `contributions` and `swings`, and return the log-odds and the baseline.

        The presenting features are added one at a time. The remainder is attributed to the risk
        factors by their Shapley values. The equation is monotone, so each step has its clinical
        sign. It is evaluated once per distinct presentation.
        """
        step_count, factor_count = len(PRESENTATION), len(RISK_FACTORS)
        presentations, presentation_indices = _factorize_presentations(X)
        # The last step also assumes dyspnoea where it is unknown.
        steps = np.where(IS_REVEALED_BY_STEP[:, None], presentations, np.nan)
        steps[-1, np.isnan(presentations[:, DYSPNOEA]), DYSPNOEA] = 1
        by_step = self._compute_group_probabilities(steps.reshape(-1, step_count))
        by_step = by_step.reshape(len(steps), len(presentations), -1)
        step_log_odds = self._to_log_odds(by_step[:-1] @ get_group_weights()[0])
        contributions[:, :step_count] = np.diff(step_log_odds.T).take(presentation_indices, axis=0)

        tables, codes = get_effect_tables(), self._encode_risk_factors(X)
        log_odds, log_odds_with_dyspnoea = self._to_log_odds(by_step[-2:] @ tables.group_weights.T)
        cells = presentation_indices * log_odds.shape[1] + tables.weight_indices.take(codes)
        swings[:, DYSPNOEA] = (log_odds_with_dyspnoea - log_odds).take(cells)
        # Rounding removes the residue of cancelling terms, which could have either sign.
        effects = (log_odds @ tables.effect_weights).round(12)
        offsets = presentation_indices[:, None] * effects.shape[1]
        row_effects = effects.take(tables.effect_indices.take(codes, axis=0) + offsets)
        contributions[:, RISK_FACTOR_COLUMNS] = row_effects[:, :factor_count]
        swings[:, RISK_FACTOR_COLUMNS] = row_effects[:, factor_count:]
        for column, factor, is_high in self._find_high_measurements(X):
            factor_column = RISK_FACTOR_COLUMNS.start + factor
            implied_rows = (is_high & (X[:, factor_column] != 1)).nonzero()[0]
            contributions[implied_rows, column] = contributions[implied_rows, factor_column]
            contributions[implied_rows, factor_column] = 0
        return log_odds.take(cells), step_log_odds[0, 0]


def _factorize_presentations(X: Floats) -> tuple[Floats, Ints]:
    """Return the distinct rows of the `PRESENTATION` columns of `X`, and each row's index."""
    presentations = X[:, : len(PRESENTATION)]
    # Each option is a digit, with 0 for unknown. Age fills the digits below them.
    keys = np.fmax(presentations + 1, 0) @ PRESENTATION_DIGIT_VALUES
    distinct_keys, indices = np.unique(keys, return_inverse=True)
    representatives = np.empty(len(distinct_keys), dtype=np.intp)
    representatives[indices] = np.arange(len(X))
    return presentations[representatives], indices
