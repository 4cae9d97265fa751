"""The centred basis values of a training sample, and the default prior of their parameters."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from models_registry.learning.additive.basis import PiecewiseLinearBasis
from models_registry.learning.additive.model import AdditiveModel
from models_registry.learning.additive.solver import CHUNK_SIZE, Prior
from models_registry.learning.additive.terms import (
    build_basis,
    build_block_diagonal,
    build_term,
    restore_term,
)
from models_registry.learning.features import EvidencePrior, Features, Floats, Ints, Mask


class TermDesign:
    """One term per feature of `X`. A term that `base` has keeps its knots and its centre."""

    def __init__(
        self,
        X: Floats,
        y: Floats,
        sample_weight: Floats,
        features: Features,
        evidence: Sequence[EvidencePrior],
        base: AdditiveModel | None = None,
        *,
        round_knots: bool = True,
    ) -> None:
        is_known = ~np.isnan(X)
        # Knots and centres use class-balanced weights. Knots are then placed where the risk changes
        # even if the outcome is rare, and the centre of a term favours neither class.
        balanced_weights = [_balance_weights(y[rows], sample_weight[rows]) for rows in is_known.T]
        terms = [
            restore_term(feature, base.basis, column)
            if base and column in base.basis.columns
            else build_term(
                feature,
                X[is_known[:, column], column],
                balanced_weights[column],
                patient_weights=sample_weight[is_known[:, column]] if round_knots else None,
            )
            for column, feature in enumerate(features)
        ]
        self.basis = build_basis(terms)
        self.basis_values = _compute_basis_values(self.basis, X)
        self.centre = np.zeros(len(self.basis))
        is_inherited = np.isin(self.basis.columns, base.basis.columns if base else ())
        if base:
            self.centre[is_inherited] = base.centre
        for function_index, column in enumerate(self.basis.columns):
            values, rows = self.basis_values[:, function_index], is_known[:, column]
            if not is_inherited[function_index]:
                weights = balanced_weights[column]
                self.centre[function_index] = np.average(values[rows], weights=weights)
            values[:] = np.where(rows, values - self.centre[function_index], 0)
        self.transform = build_block_diagonal([term.transform for term in terms])
        term_indices = np.repeat(np.arange(len(terms)), [len(term.is_bounded) for term in terms])
        is_bounded = np.concatenate([term.is_bounded for term in terms])
        self.prior = Prior(
            self._project_evidence(evidence, is_known, term_indices, is_bounded),
            build_block_diagonal(
                [np.linalg.inv(term.prior_covariance).astype(float) for term in terms]
            ),
            term_indices,
            is_bounded,
        )
        self.ranges = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
        for column, term in enumerate(terms):
            self.ranges[:, column] = term.value_range or self.ranges[:, column]

    def _project_evidence(
        self,
        evidence: Sequence[EvidencePrior],
        is_known: Mask,
        term_indices: Ints,
        is_bounded: Mask,
    ) -> Floats:
        """Return the parameters that best reproduce each published term, and 0 for the others."""
        mean = np.zeros(len(term_indices))
        for columns, log_ratios in evidence:
            parameters, rows = np.isin(term_indices, columns), is_known[:, columns].any(axis=1)
            if not parameters.any():
                continue
            design = np.hstack(
                [
                    (self.basis_values @ self.transform[:, parameters])[rows],
                    is_known[np.ix_(rows, columns)],
                ]
            )
            lower = np.where(np.pad(is_bounded[parameters], (0, len(columns))), 0, -np.inf)
            solution = lsq_linear(design, log_ratios[rows], bounds=(lower, np.inf), method="bvls")
            mean[parameters] += solution.x[: parameters.sum()]
        return mean


def _compute_basis_values(basis: PiecewiseLinearBasis, X: Floats) -> Floats:
    """Return the column-major values of `basis` for `X`. Chunks bound the temporary arrays."""
    values = np.empty((len(X), len(basis)), order="F")
    for start in range(0, len(X), CHUNK_SIZE):
        rows = slice(start, start + CHUNK_SIZE)
        values[rows] = basis.build_design_matrix(X[rows])[: len(basis)].T
    return values


def _balance_weights(y: Floats, sample_weight: Floats) -> Floats:
    """Rescale `sample_weight` so that it sums to 1 within each class of `y`."""
    outcome = y.astype(np.intp)
    return sample_weight / np.bincount(outcome, sample_weight)[outcome]
