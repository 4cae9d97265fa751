"""Prediction and explanation for a fitted additive model. Depends only on NumPy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from biostatistics import Z_95
from models_registry.learning.additive.basis import PiecewiseLinearBasis
from models_registry.learning.features import Features, Floats, Ints, Mask
from models_registry.learning.predictor import Explanation, check_calibration_line

TestMasks = NDArray[np.uint8]

CHUNK_SIZE = 1024  # rows per batch, sized to fit the CPU cache


@dataclass(frozen=True, eq=False)
class Equation:
    """A linear predictor: `intercept + weights @ centred_basis_values`.

    `cholesky_factor @ cholesky_factor.T` is the covariance of the intercept and the weights.
    """

    intercept: float
    weights: Floats
    cholesky_factor: Floats


@dataclass(frozen=True, eq=False)
class _CompiledEquation:
    """An `Equation` rearranged to multiply the uncentred design matrix of `basis` directly.

    `basis` omits the tests that the equation's rows lack. The factor is triangular, so
    `intercept_error` adds only to the first row of its product.
    """

    basis: PiecewiseLinearBasis
    baseline: float
    coefficients: Floats
    term_coefficients: Floats
    intercept_error: float
    cholesky_factor: Floats


def compute_test_masks(is_unknown: Mask, test_bits: Ints) -> TestMasks:
    """Return each row's bit mask of available tests. One known feature makes a test available."""
    columns = test_bits.nonzero()[0]
    return np.bitwise_or.reduce(
        ~is_unknown.T[columns] * test_bits[columns, None].astype(np.uint8), axis=0
    )


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """Fitted equations, indexed by the bit mask of available tests.

    `test_bits` is the bit of each feature's test, or 0. `centre` is the training mean of each basis
    function.
    """

    features: Features
    basis: PiecewiseLinearBasis
    centre: Floats
    test_bits: Ints
    equations: tuple[Equation, ...]
    ranges: Floats

    def predict_log_odds(self, X: Floats) -> Floats:
        """Return the log-odds of each row of `X`."""
        log_odds = np.empty(len(X))
        test_masks = compute_test_masks(self._compute_nan_mask(X), self.test_bits)
        for compiled, rows, design in self._iter_batches(X, test_masks):
            log_odds[rows] = compiled.baseline + compiled.coefficients @ design
        return log_odds

    def explain(self, X: Floats) -> Explanation:
        """Return the log-odds of `X` with exact contributions and 95% intervals."""
        is_unknown = self._compute_nan_mask(X)
        test_masks = compute_test_masks(is_unknown, self.test_bits)
        log_odds, variance, baseline = np.empty((3, len(X)))
        contributions = np.empty(X.shape)
        for compiled, rows, design in self._iter_batches(X, test_masks):
            log_odds[rows] = compiled.baseline + compiled.coefficients @ design
            baseline[rows] = compiled.baseline
            contributions[rows] = design.T @ compiled.term_coefficients
            error = compiled.cholesky_factor @ design
            error[0] += compiled.intercept_error
            variance[rows] = np.einsum("ij,ij->j", error, error)
        margin = Z_95 * np.sqrt(variance)
        swings = self._swings.take(test_masks, axis=0)
        swings *= is_unknown
        return Explanation(
            log_odds, log_odds - margin, log_odds + margin, baseline, contributions, swings
        )

    def recalibrate(self, intercept: float, slope: float, covariance: Floats) -> AdditiveModel:
        """Return a copy with the calibration line applied to each equation; see `Predictor`."""
        check_calibration_line(intercept, slope)
        equations = []
        for equation in self.equations:
            jacobian = np.column_stack(
                [
                    np.append(1, 0 * equation.weights),
                    np.append(equation.intercept, equation.weights),
                ]
            )
            errors = np.hstack(
                [slope * equation.cholesky_factor, jacobian @ np.linalg.cholesky(covariance)]
            )
            # QR restores the triangular form.
            cholesky_factor = np.linalg.qr(errors.T).R.T.astype(float).round(5)
            equations.append(
                Equation(
                    intercept + slope * equation.intercept,
                    slope * equation.weights,
                    cholesky_factor,
                )
            )
        return replace(self, equations=tuple(equations))

    def _compute_nan_mask(self, X: Floats) -> Mask:
        """Return the NaN mask of `X`. Raises `ValueError` if `X` has the wrong shape."""
        if X.ndim != 2 or X.shape[1] != len(self.features):
            raise ValueError(f"X must have shape (n, {len(self.features)}), not {X.shape}.")
        return np.isnan(X)

    def _iter_batches(
        self, X: Floats, test_masks: TestMasks
    ) -> Iterator[tuple[_CompiledEquation, slice | Ints, Floats]]:
        """Yield the equation, row indices and design matrix of each chunk with one test mask."""
        distinct_masks = np.bincount(test_masks).nonzero()[0].tolist()
        X = np.ascontiguousarray(X)  # avoids a full copy in each `take`
        for test_mask in distinct_masks:
            compiled = self._compiled_equations[test_mask]
            mask_rows = (test_masks == test_mask).nonzero()[0]
            for start in range(0, len(mask_rows), CHUNK_SIZE):
                chunk = slice(start, start + CHUNK_SIZE)
                if len(distinct_masks) == 1:
                    yield compiled, chunk, compiled.basis.build_design_matrix(X[chunk])
                else:
                    rows = mask_rows[chunk]
                    yield compiled, rows, compiled.basis.build_design_matrix(X.take(rows, axis=0))

    @cached_property
    def _compiled_equations(self) -> list[_CompiledEquation]:
        membership = self.basis.membership
        centring = np.hstack([np.eye(len(self.basis)), -(membership * self.centre).T])
        compiled_equations = []
        for test_mask, equation in enumerate(self.equations):
            shifts = self._intercept_shifts[test_mask]
            term_coefficients = membership * equation.weights @ centring
            term_coefficients[:, len(self.basis) :] += np.diag(shifts)
            cholesky_factor = equation.cholesky_factor[1:].T @ centring
            is_available = (self.test_bits & ~test_mask == 0)[self.basis.columns]
            design_rows = np.append(is_available, np.ones(len(self.features), dtype=bool))
            error_rows = np.append(True, cholesky_factor[1:].any(axis=1))
            compiled_equations.append(
                _CompiledEquation(
                    self.basis.select_functions(is_available),
                    equation.intercept - shifts.sum(),
                    term_coefficients.sum(axis=0)[design_rows],
                    term_coefficients.T[design_rows],
                    equation.cholesky_factor[0, 0],
                    cholesky_factor[np.ix_(error_rows, design_rows)],
                )
            )
        return compiled_equations

    @cached_property
    def _term_bounds(self) -> tuple[Floats, Floats]:
        """Minimum and maximum of each term within its knots, each (n_equations, n_features)."""
        weights = np.array(
            [(self.basis.membership * equation.weights).T for equation in self.equations]
        )
        initial_values, increases = -(self.centre @ weights), weights.cumsum(axis=1)
        minima = initial_values + increases.min(axis=1, initial=0)
        return minima, initial_values + increases.max(axis=1, initial=0)

    @cached_property
    def _swings(self) -> Floats:
        """Range of each term in the equation that would apply if its feature became known."""
        minima, maxima = self._term_bounds
        next_masks = np.arange(len(self.equations))[:, None] | self.test_bits
        return np.take_along_axis(maxima - minima, next_masks, axis=0)

    @cached_property
    def _intercept_shifts(self) -> Floats:
        """The part of each equation's intercept that is attributed to each test feature.

        This keeps the baseline equal across equations, so a contribution shows the full effect of a
        test result. Only single-feature tests receive a shift, because that feature is known in
        every row that uses the equation.
        """
        minima, maxima = self._term_bounds
        is_same_test = self.test_bits[:, None] == self.test_bits
        feature_counts = is_same_test.sum(axis=1)
        is_single_feature_test = (self.test_bits > 0) & (feature_counts == 1)
        intercepts = np.array([equation.intercept for equation in self.equations])
        excess = (intercepts - intercepts[0])[:, None]
        # Limit the shift so that a test's minimum contribution stays <= 0 and its maximum >= 0.
        limits = np.where(excess > 0, -minima, maxima)
        capacity = np.maximum(limits, 0) * is_single_feature_test
        total = capacity.sum(axis=1, keepdims=True)
        magnitude = np.abs(excess)
        divisor = np.maximum(total, magnitude)
        return capacity * excess / np.maximum(divisor, 1e-12)
