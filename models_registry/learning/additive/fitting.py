"""Fit the additive model: one equation per combination of available diagnostic tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from models_registry.learning.additive.design import TermDesign
from models_registry.learning.additive.model import AdditiveModel, Equation, compute_test_masks
from models_registry.learning.additive.solver import Posterior, Prior, fit_posterior
from models_registry.learning.additive.terms import build_block_diagonal
from models_registry.learning.features import EvidencePrior, Features, Floats, Ints, Mask

# Each test doubles the number of equations. Further tests are treated as ordinary features.
MAX_TESTS = 4
INTERCEPT_PRECISION = 1 / 10**2
# Prior precision of the offset and the slope for rows that lack one of an equation's tests.
UNTESTED_PRECISION = (1 / 2**2, 1 / 0.5**2)
MIN_CLASS_COUNT_FOR_SLOPE = 20


def fit_additive_model(
    X: Floats,
    y: Floats,
    sample_weight: Floats,
    features: Features,
    *,
    strata: Ints,
    evidence: Sequence[EvidencePrior],
    round_knots: bool = True,
) -> AdditiveModel:
    """Fit all equations to `X` and `y`. `strata` holds stratum indices from 0.

    See `AdditiveClassifier.fit` for `strata`, `evidence` and `round_knots`.
    """
    fitter = _EquationFitter(X, y, sample_weight, features, strata, evidence, round_knots)
    equations = tuple(
        fitter.fit_equation(test_mask) for test_mask in range(2 * fitter.test_bits.max() or 1)
    )
    return AdditiveModel(
        features, fitter.basis, fitter.centre, fitter.test_bits, equations, fitter.ranges
    )


def build_equation(posterior: Posterior, transform: Floats) -> Equation:
    """Return the equation of `posterior`, which begins with the intercept and the parameters.

    `transform` maps the parameters to the basis weights. Further coefficients are discarded.
    """
    coefficient_count = transform.shape[1] + 1
    to_basis = build_block_diagonal([np.eye(1), transform])
    weights = to_basis @ posterior.mode[:coefficient_count]
    cholesky_factor = to_basis @ np.linalg.cholesky(
        posterior.covariance[:coefficient_count, :coefficient_count]
    )
    # Intervals need few digits, and the Cholesky factor dominates the size of the stored model.
    return Equation(float(weights[0]), weights[1:], cholesky_factor.round(5))


class _EquationFitter(TermDesign):
    """Fits one equation per test mask. Masks must be fitted in ascending order, subsets first."""

    def __init__(
        self,
        X: Floats,
        y: Floats,
        sample_weight: Floats,
        features: Features,
        strata: Ints,
        evidence: Sequence[EvidencePrior],
        round_knots: bool,
    ) -> None:
        super().__init__(X, y, sample_weight, features, evidence, round_knots=round_knots)
        self.y, self.sample_weight = y, sample_weight
        # Centred indicators make the model's intercept the weighted mean of the strata's.
        indicators = strata[:, None] == np.arange(1, strata.max() + 1)
        self.strata_design = indicators - sample_weight @ indicators / sample_weight.sum()
        is_known = ~np.isnan(X)
        self.test_bits = _assign_test_bits(features, is_known, self.prior.term_indices)
        self.test_masks = compute_test_masks(~is_known, self.test_bits)
        self.equations: list[Equation] = []
        self.parameters = np.zeros(len(self.prior.term_indices))

    def fit_equation(self, test_mask: int) -> Equation:
        """Fit and return the equation for `test_mask`, and append it to `equations`."""
        is_used = self.test_bits[self.prior.term_indices] & ~test_mask == 0
        posterior, coefficient_count = self._fit_posterior(test_mask, is_used), is_used.sum() + 1
        self.parameters[is_used] = posterior.mode[1:coefficient_count]
        equation = build_equation(posterior, self.transform[:, is_used])
        self.equations.append(
            self._correct_selection_bias(equation, test_mask) if test_mask else equation
        )
        return self.equations[-1]

    def _fit_posterior(self, test_mask: int, is_used: Mask) -> Posterior:
        """Return the posterior of the intercept and the `is_used` parameters for `test_mask`.

        All rows are used, so a rare combination of tests shares information with the common ones.
        Rows that lack some of the tests get a nuisance offset and slope, because the other features
        have larger coefficients when a test result is absent. The slope requires
        `MIN_CLASS_COUNT_FOR_SLOPE` rows of each class with more tests. Otherwise it would absorb
        the tests' coefficients, and two tests that never occur together would have no effect.
        """
        row_masks = self.test_masks & test_mask
        proper_subsets = [subset for subset in np.unique(row_masks) if subset != test_mask]
        coefficient_count = is_used.sum() + 1
        first_stratum = coefficient_count + 2 * len(proper_subsets)
        stratum_count = self.strata_design.shape[1]
        design = np.zeros((len(row_masks), first_stratum + stratum_count), order="F")
        design[:, 0] = 1
        design[:, first_stratum:] = self.strata_design
        np.matmul(
            self.transform[:, is_used].T, self.basis_values.T, out=design[:, 1:coefficient_count].T
        )
        for index, subset in enumerate(proper_subsets):
            rows, column = row_masks == subset, coefficient_count + 2 * index
            design[:, column] = rows
            has_more_tests = (row_masks & subset == subset) & ~rows
            # Round so that a patient's fractional weights sum to exactly 1.
            counts = np.bincount(self.y.astype(np.intp), self.sample_weight * has_more_tests)
            if counts.round(6).min() >= MIN_CLASS_COUNT_FOR_SLOPE:
                design[:, column + 1] = rows * (self.basis_values @ self.equations[subset].weights)
        padding = (1, 2 * len(proper_subsets) + stratum_count)
        blocks = [
            np.array([[INTERCEPT_PRECISION]]),
            self.prior.precision[np.ix_(is_used, is_used)],
            np.diag(np.tile(UNTESTED_PRECISION, len(proper_subsets))),
            INTERCEPT_PRECISION * np.eye(stratum_count),
        ]
        prior = Prior(
            np.pad(self.prior.mean[is_used], padding),
            build_block_diagonal(blocks),
            np.pad(self.prior.term_indices[is_used], padding, constant_values=-1),
            np.pad(self.prior.is_bounded[is_used], padding),
        )
        initial = np.pad(self.parameters[is_used], padding)
        initial[0] = logit(np.average(self.y, weights=self.sample_weight))
        return fit_posterior(design, self.y, self.sample_weight, prior, initial)

    def _correct_selection_bias(self, equation: Equation, test_mask: int) -> Equation:
        """Return `equation` with the effect of selection for testing removed from its intercept.

        Patients who received the rarest test in `test_mask` may have a higher risk than their other
        features predict. That excess is subtracted, as in the prior correction of a case-control
        sample.
        """
        rarest_bit = 1 << (test_mask.bit_length() - 1)
        reduced_equation = self.equations[test_mask - rarest_bit]
        rows = self.test_masks & test_mask == test_mask
        if not rows.any():
            test_offset = self.equations[rarest_bit].intercept - self.equations[0].intercept
            return replace(equation, intercept=reduced_equation.intercept + test_offset)
        sample_weight = self.sample_weight[rows]
        reduced_log_odds = self._predict_training_rows(reduced_equation)[rows]
        full_log_odds = self._predict_training_rows(equation)[rows]
        expected_cases = sample_weight @ expit(full_log_odds)
        search_radius = np.abs(full_log_odds - reduced_log_odds).max() + 1
        excess = brentq(
            lambda offset: sample_weight @ expit(reduced_log_odds + offset) - expected_cases,
            -search_radius,
            search_radius,
        )
        return replace(equation, intercept=equation.intercept - excess)

    def _predict_training_rows(self, equation: Equation) -> Floats:
        return equation.intercept + self.basis_values @ equation.weights


def _assign_test_bits(features: Features, is_known: Mask, used_columns: Ints) -> Ints:
    """Return the bit of each feature's test, or 0. More frequent tests get lower bits."""
    names = np.array([feature.test for feature in features])
    is_usable = np.isin(np.arange(len(features)), used_columns)
    test_names = sorted(set(names[is_usable].tolist()) - {""})
    test_names.sort(key=lambda test: -is_known[:, is_usable & (names == test)].any(axis=1).sum())
    test_bits = np.zeros(len(features), dtype=np.intp)
    for index, test in enumerate(test_names[:MAX_TESTS]):
        test_bits[is_usable & (names == test)] = 1 << index
    return test_bits
