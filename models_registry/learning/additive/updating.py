"""Fit the additive model with its prior centred on an existing additive model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from models_registry.learning.additive.design import TermDesign
from models_registry.learning.additive.fitting import build_equation
from models_registry.learning.additive.model import AdditiveModel, Equation, compute_test_masks
from models_registry.learning.additive.solver import (
    HYPERPRIOR_STRENGTH,
    Posterior,
    Prior,
    compute_barrier,
    fit_posterior,
)
from models_registry.learning.additive.terms import EMPTY_TERM, build_basis, build_block_diagonal
from models_registry.learning.features import Features, Floats, Ints, Mask

# Prior SDs of the differences between two sites, in log-odds. They are not fitted to any cohort.
EFFECT_SD = 0.2  # of one binary effect: 95% of odds ratios are within a factor of 1.5
SLOPE_SD = 0.2  # of a factor common to all effects: 95% of calibration slopes are 0.6 to 1.4
LEVEL_SD = 0.5  # of the intercept; see `_estimate_level_variance`
UNKNOWN_LEVEL_SD = 10.0  # of the intercept, if either sample is case-control
TESTED_SD = 0.5  # of the offset of the patients who had a test
# Relative to the default model's prior SD, because the base explains part of a new field's effect.
NEW_TERM_SCALE = 0.5
MAX_REWEIGHTING_STEPS = 5
REWEIGHTING_TOLERANCE = 0.1
MIN_BOUNDED_PARAMETER = 1e-3  # the log barrier is undefined at 0
# Caps the barrier's gradient, which would otherwise fix a parameter near 0 whatever the records.
MAX_BARRIER_GRADIENT = 5.0


@dataclass(frozen=True, kw_only=True)
class UpdateSample:
    """The local rows. `offset` is added to each row's log-odds, and is not fitted.

    `published_log_odds` is also added, times a fitted slope. `is_level_comparable` is false if the
    base or these rows are a case-control sample, whose intercept is arbitrary.
    """

    X: Floats
    y: Floats
    sample_weight: Floats
    offset: Floats
    is_level_comparable: bool
    published_log_odds: Floats | None = None


class UpdateResult(NamedTuple):
    """The updated `model`, and the slope of `UpdateSample.published_log_odds`."""

    model: AdditiveModel
    published_slope: float


def create_empty_model(features: Features) -> AdditiveModel:
    """Return a model of `features` that has no terms, and predicts log-odds of 0."""
    return AdditiveModel(
        features,
        build_basis([EMPTY_TERM] * len(features)),
        centre=np.empty(0),
        test_bits=np.zeros(len(features), dtype=np.intp),
        equations=(Equation(0.0, np.empty(0), np.zeros((1, 1))),),
        ranges=np.full((2, len(features)), np.nan),
    )


def update_additive_model(
    base: AdditiveModel, sample: UpdateSample, features: Features, design: TermDesign
) -> UpdateResult:
    """Return the posterior of `base` given `sample`. `features` must begin with `base.features`.

    The prior of an inherited term is its posterior in `base`, widened by the differences between
    sites. A new term has the default model's prior, centred on its evidence if it has any.
    `design` is built from `base` and the rows of `sample`, and is independent of the offset.
    """
    updater = _EquationUpdater(base, sample, design)
    equations, slopes = zip(*map(updater.update_equation, range(len(base.equations))), strict=True)
    ranges, inherited = design.ranges.copy(), slice(len(base.features))
    (low, high), (base_low, base_high) = ranges[:, inherited], base.ranges
    ranges[:, inherited] = np.fmin(low, base_low), np.fmax(high, base_high)
    model = AdditiveModel(
        features,
        design.basis,
        design.centre,
        updater.test_bits,
        updater.correct_selection_bias(equations),
        ranges,
    )
    return UpdateResult(model, slopes[0])


class _EquationUpdater:
    """Updates each equation of `base` from all rows. A new test is an ordinary feature."""

    def __init__(self, base: AdditiveModel, sample: UpdateSample, design: TermDesign) -> None:
        self.base, self.sample, self.design = base, sample, design
        self.test_bits = np.pad(base.test_bits, (0, sample.X.shape[1] - len(base.features)))
        self.test_masks = compute_test_masks(np.isnan(sample.X), self.test_bits)
        self.is_inherited_function = np.isin(design.basis.columns, base.basis.columns)
        self.is_inherited = np.isin(design.prior.term_indices, base.basis.columns)

    def update_equation(self, test_mask: int) -> tuple[Equation, float]:
        """Return the updated equation for `test_mask`, and the slope of the published log-odds.

        A row that lacks some of the tests is predicted by the base equation for the tests that it
        has, plus the change in this equation. A site without a test therefore still shifts the
        intercept of that test's equation to the site's level.
        """
        design, sample = self.design, self.sample
        is_used = self.test_bits[design.prior.term_indices] & ~test_mask == 0
        equation = self.base.equations[test_mask]
        base_log_odds = self._predict_base_model(test_mask)
        inherited_values = design.basis_values[:, self.is_inherited_function]
        offset = sample.offset + base_log_odds
        offset -= equation.intercept + inherited_values @ equation.weights
        columns = [np.ones(len(offset)), design.basis_values @ design.transform[:, is_used]]
        published = sample.published_log_odds
        if published is not None:
            base_log_odds = base_log_odds + published
        level_variance = _estimate_level_variance(sample, base_log_odds + sample.offset)
        nuisance_priors, tested_rows = [], self._list_tested_rows(test_mask)
        for is_tested in tested_rows:
            columns.append(is_tested - np.average(is_tested, weights=sample.sample_weight))
            nuisance_priors.append(_create_scalar_prior(0, TESTED_SD, is_bounded=False))
        if published is not None:
            columns.append(published)
            nuisance_priors.append(_create_scalar_prior(1, SLOPE_SD, is_bounded=True))
        matrix = np.column_stack(columns)
        variances = np.full(sample.X.shape[1], EFFECT_SD**2)
        for _ in range(MAX_REWEIGHTING_STEPS):
            term_prior = self._build_prior(equation, is_used, level_variance, variances)
            prior, initial = _concatenate_priors([term_prior, *nuisance_priors])
            posterior = fit_posterior(
                matrix, sample.y, sample.sample_weight, prior, initial, offset
            )
            previous, variances = (
                variances,
                self._reweight_posterior(term_prior, posterior, is_used, variances),
            )
            if np.allclose(variances, previous, rtol=REWEIGHTING_TOLERANCE, atol=0):
                break
        slope = 1.0 if published is None else float(posterior.mode[-1])
        # The equation applies to tested patients, so its intercept takes their offsets.
        to_tested = np.eye(len(initial))
        tested_columns = len(term_prior.mean) + np.arange(len(tested_rows))
        to_tested[0, tested_columns] = matrix[:, tested_columns].max(axis=0)
        posterior = Posterior(
            to_tested @ posterior.mode, to_tested @ posterior.covariance @ to_tested.T
        )
        return build_equation(posterior, design.transform[:, is_used]), slope

    def correct_selection_bias(self, equations: Sequence[Equation]) -> tuple[Equation, ...]:
        """Subtract from each intercept the tested patients' excess risk over `equations[0]`.

        Selection for a test is not evidence, as in the default model.
        """
        sample = self.sample
        log_odds = equations[0].intercept + self.design.basis_values @ equations[0].weights
        log_odds += sample.offset
        corrected = []
        for test_mask, equation in enumerate(equations):
            excess = sum(
                _fit_offset(sample, log_odds, TESTED_SD, rows)
                for rows in self._list_tested_rows(test_mask)
            )
            corrected.append(replace(equation, intercept=equation.intercept - excess))
        return tuple(corrected)

    def _list_tested_rows(self, test_mask: int) -> list[Mask]:
        """Return the rows that have each test in `test_mask`, omitting a test that none has."""
        bits = np.unique(self.test_bits[self.test_bits & test_mask > 0])
        return [rows for bit in bits if (rows := self.test_masks & bit > 0).any()]

    def _reweight_posterior(
        self, prior: Prior, posterior: Posterior, is_used: Mask, variances: Floats
    ) -> Floats:
        """Return each feature's between-site variance, increased by its difference in `posterior`.

        This gives the prior heavy tails, so an effect that clearly differs at this site is not
        shrunk.
        """
        default, is_inherited = self.design.prior, self.is_inherited & is_used
        change = posterior.mode[: len(prior.mean)] - prior.mean
        gradient = (prior.precision @ change)[1:][is_inherited[is_used]]
        columns = default.term_indices[is_inherited]
        scaled = variances[columns] * gradient
        difference = np.linalg.solve(default.precision[np.ix_(is_inherited, is_inherited)], scaled)
        squared_norms = np.bincount(columns, scaled * difference, minlength=len(variances))
        return EFFECT_SD**2 + squared_norms / HYPERPRIOR_STRENGTH

    def _predict_base_model(self, test_mask: int) -> Floats:
        """Return the log-odds of the base for each row, without the tests outside `test_mask`."""
        X = self.sample.X[:, : len(self.base.features)]
        return self.base.predict_log_odds(np.where(self.base.test_bits & ~test_mask, np.nan, X))

    def _build_prior(
        self, equation: Equation, is_used: Mask, level_variance: float, variances: Floats
    ) -> Prior:
        """Return the prior of the intercept and the `is_used` parameters, centred on `equation`.

        `variances` is the between-site variance of each feature's effect.
        """
        default, is_inherited = self.design.prior, self.is_inherited & is_used
        transform = self.design.transform[np.ix_(self.is_inherited_function, is_inherited)]
        parameters = _recover_parameters(
            equation.weights, transform, default.is_bounded[is_inherited]
        )
        to_parameters = build_block_diagonal([np.eye(1), np.linalg.pinv(transform)])
        factor = to_parameters @ equation.cholesky_factor
        effect_covariance = np.linalg.inv(default.precision[np.ix_(is_inherited, is_inherited)])
        site_covariance = variances[default.term_indices[is_inherited]] * effect_covariance
        site_covariance += SLOPE_SD**2 * np.outer(parameters, parameters)
        covariance = factor @ factor.T
        covariance += build_block_diagonal([np.array([[level_variance]]), site_covariance])

        is_fixed = np.append(True, is_inherited[is_used])
        mean = np.append(0, default.mean[is_used])
        mean[is_fixed] = np.append(equation.intercept, parameters)
        precision = np.pad(default.precision[np.ix_(is_used, is_used)], (1, 0)) / NEW_TERM_SCALE**2
        precision[np.ix_(is_fixed, is_fixed)] = np.linalg.inv(covariance)
        term_indices: Ints = np.append(-1, default.term_indices[is_used])
        is_bounded = np.append(False, default.is_bounded[is_used])
        barrier = compute_barrier(term_indices, is_bounded) * is_fixed
        return Prior(mean, precision, np.where(is_fixed, -1, term_indices), is_bounded, barrier)


def _recover_parameters(weights: Floats, transform: Floats, is_bounded: Mask) -> Floats:
    """Return parameters that `transform` maps to `weights`, and are positive where `is_bounded`."""
    if not len(is_bounded):
        return np.empty(0)
    lower = np.where(is_bounded, 0, -np.inf)
    parameters = lsq_linear(transform, weights, bounds=(lower, np.inf), method="bvls").x
    return np.where(is_bounded, np.maximum(parameters, MIN_BOUNDED_PARAMETER), parameters)


def _estimate_level_variance(sample: UpdateSample, base_log_odds: Floats) -> float:
    """Return the prior variance of the change in the intercept.

    Adding the square of the observed change gives the prior heavy tails: a small change is shrunk,
    and a large one, such as that from a clinic to a referral centre, is accepted.
    """
    if not sample.is_level_comparable:
        return UNKNOWN_LEVEL_SD**2
    all_rows = np.ones(len(sample.y), dtype=bool)
    return LEVEL_SD**2 + _fit_offset(sample, base_log_odds, UNKNOWN_LEVEL_SD, all_rows) ** 2


def _fit_offset(sample: UpdateSample, log_odds: Floats, prior_sd: float, rows: Mask) -> float:
    """Return the posterior mode of a constant that is added to the `log_odds` of `rows`."""
    prior = _create_scalar_prior(0, prior_sd, is_bounded=False)
    design = rows[:, None].astype(float)
    posterior = fit_posterior(design, sample.y, sample.sample_weight, prior, prior.mean, log_odds)
    return float(posterior.mode[0])


def _create_scalar_prior(mean: float, sd: float, *, is_bounded: bool) -> Prior:
    bounds = np.array([is_bounded])
    barrier = compute_barrier(np.zeros(1, dtype=np.intp), bounds)
    return Prior(np.array([float(mean)]), np.array([[sd**-2]]), np.array([-1]), bounds, barrier)


def _concatenate_priors(priors: Sequence[Prior]) -> tuple[Prior, Floats]:
    """Return the joint prior of independent `priors`, and their concatenated means.

    An inherited parameter already includes the effect of its barrier. The Gaussian's mean is moved
    to cancel that effect, so that repeated updates without information do not increase it.
    """
    mode = np.concatenate([prior.mean for prior in priors])
    barrier = np.concatenate([np.broadcast_to(p.fixed_barrier, p.mean.shape) for p in priors])
    barrier = np.minimum(barrier, MAX_BARRIER_GRADIENT * np.abs(mode))
    joint = Prior(
        mode,
        build_block_diagonal([prior.precision for prior in priors]),
        np.concatenate([prior.term_indices for prior in priors]),
        np.concatenate([prior.is_bounded for prior in priors]),
        barrier,
    )
    gradient = np.divide(barrier, mode, out=np.zeros(len(mode)), where=barrier > 0)
    return replace(joint, mean=mode - np.linalg.solve(joint.precision, gradient)), mode
