"""Bayesian logistic regression with sign constraints and per-term adaptive shrinkage."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from models_registry.learning.features import Floats, Ints, Mask

# Each term's variance has a heavy-tailed hyperprior centred on an estimated global variance.
# HYPERPRIOR_STRENGTH is the weight of both hyperpriors, in effective parameters.
TYPICAL_VARIANCE = 0.5**2
HYPERPRIOR_STRENGTH = 2.0
# Weight of the log barrier, divided among a term's bounded parameters. Like a posterior mean, it
# leaves a parameter of undetermined sign at half a standard error instead of at 0.
BARRIER_WEIGHT = 0.25
TOLERANCE = 1e-4
MAX_ITERATIONS = 60
CHUNK_SIZE = 4096


@dataclass(frozen=True)
class Prior:
    """Gaussian prior. The precision of a parameter whose term index is -1 is not re-estimated.

    `fixed_barrier` is the barrier weight of each such parameter, and 0 for the others.
    """

    mean: Floats
    precision: Floats
    term_indices: Ints
    is_bounded: Mask
    fixed_barrier: Floats | float = 0.0


@dataclass(frozen=True)
class Posterior:
    """Laplace approximation of the posterior distribution."""

    mode: Floats
    covariance: Floats


def fit_posterior(
    design: Floats,
    y: Floats,
    sample_weight: Floats,
    prior: Prior,
    initial: Floats,
    offset: Floats | float = 0.0,
) -> Posterior:
    """Return the posterior of the coefficients of `design`, by Newton's method from `initial`.

    Each iteration re-estimates the term variances of `prior` and applies a backtracking line
    search. `offset` is added to the log-odds of each row.
    """
    adaptive_prior = _AdaptivePrior(prior)
    mode = np.where(prior.is_bounded, np.maximum(initial, 0.01), initial)
    log_odds = design @ mode + offset
    for _ in range(MAX_ITERATIONS):
        probabilities = expit(log_odds)
        information = _compute_fisher_information(
            design, sample_weight * probabilities * (1 - probabilities)
        )
        linear_term = design.T @ (sample_weight * (y - probabilities)) + information @ mode
        target = mode
        for _ in range(2):
            adaptive_prior.update_variances(target, information)
            target = _maximize_barrier_objective(
                information + adaptive_prior.precision,
                linear_term + adaptive_prior.precision @ prior.mean,
                adaptive_prior.barrier,
                target,
            )
        step, log_odds_step = target - mode, design @ (target - mode)
        objective = _compute_log_loss(log_odds, y, sample_weight)
        objective += adaptive_prior.compute_penalty(mode)
        step_size = 1.0
        while step_size > 1e-3 and objective + 1e-6 < (
            _compute_log_loss(log_odds + step_size * log_odds_step, y, sample_weight)
            + adaptive_prior.compute_penalty(mode + step_size * step)
        ):
            step_size /= 2
        mode, log_odds = mode + step_size * step, log_odds + step_size * log_odds_step
        if np.abs(step).max() < TOLERANCE:
            break
    # The covariance excludes the barrier, which would understate the variance of a weight near its
    # bound.
    return Posterior(mode, np.linalg.inv(information + adaptive_prior.precision).astype(float))


def compute_barrier(term_indices: Ints, is_bounded: Mask) -> Floats:
    """Return the barrier weight of each parameter. It is 0 where the term index is -1."""
    bounded_counts = (term_indices[:, None] == term_indices) @ is_bounded.astype(float)
    return BARRIER_WEIGHT / np.maximum(bounded_counts, 1) * (is_bounded & (term_indices >= 0))


class _AdaptivePrior:
    """A prior whose term variances are re-estimated by MacKay's evidence updates."""

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        terms = np.unique(prior.term_indices[prior.term_indices >= 0])
        self.membership = (terms[:, None] == prior.term_indices).astype(float)
        self.barrier = compute_barrier(prior.term_indices, prior.is_bounded) + prior.fixed_barrier
        self.global_variance = TYPICAL_VARIANCE
        self.term_variances = np.full(len(terms), TYPICAL_VARIANCE)
        self._update_precision()

    def update_variances(self, mode: Floats, information: Floats) -> None:
        """Re-estimate the variances from the current `mode` and Fisher `information`."""
        effective_dof = np.linalg.solve(information + self.precision, information).diagonal()
        term_dof = self.membership @ (effective_dof + self.barrier)
        deviation = mode - self.prior.mean
        squared_norms = self.membership @ (deviation * (self.prior.precision @ deviation))
        self.term_variances = (HYPERPRIOR_STRENGTH * self.global_variance + squared_norms) / (
            HYPERPRIOR_STRENGTH + term_dof
        )
        self.global_variance = (
            HYPERPRIOR_STRENGTH * TYPICAL_VARIANCE
            + self.global_variance * (squared_norms / self.term_variances).sum()
        ) / (HYPERPRIOR_STRENGTH + term_dof.sum())
        self._update_precision()

    def compute_penalty(self, mode: Floats) -> float:
        """Return the negative log prior at `mode`, including the log barrier."""
        is_bounded, deviation = self.prior.is_bounded, mode - self.prior.mean
        barrier = self.barrier[is_bounded] @ np.log(mode[is_bounded])
        return deviation @ self.precision @ deviation / 2 - barrier

    def _update_precision(self) -> None:
        variance = np.where(self.prior.term_indices < 0, 1, self.term_variances @ self.membership)
        self.precision = self.prior.precision / variance[:, None]


def _compute_log_loss(log_odds: Floats, y: Floats, sample_weight: Floats) -> float:
    """Return the weighted sum of negative log-likelihoods of `y` given `log_odds`."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float(sample_weight @ (softplus - y * log_odds))


def _compute_fisher_information(design: Floats, sample_weight: Floats) -> Floats:
    """Return `design.T @ diag(sample_weight) @ design`, accumulated in chunks of rows."""
    information = np.zeros((design.shape[1],) * 2)
    for start in range(0, len(design), CHUNK_SIZE):
        rows = slice(start, start + CHUNK_SIZE)
        scaled = design[rows] * np.sqrt(sample_weight[rows, None])
        information += scaled.T @ scaled
    return information


def _maximize_barrier_objective(
    hessian: Floats, linear_term: Floats, barrier: Floats, initial: Floats
) -> Floats:
    """Return the w that maximizes `linear_term @ w - w @ hessian @ w / 2 + barrier @ log(w)`.

    Uses primal-dual Newton steps from `initial`.
    """
    bounded_indices = np.flatnonzero(barrier)
    barrier_weights, primal = barrier[bounded_indices], initial
    dual = barrier_weights / primal[bounded_indices]
    for _ in range(MAX_ITERATIONS):
        slack = primal[bounded_indices]
        system, gradient = hessian.copy(), linear_term - hessian @ primal
        system[bounded_indices, bounded_indices] += dual / slack
        gradient[bounded_indices] += barrier_weights / slack
        step = np.linalg.solve(system, gradient).astype(float)
        dual_step = (barrier_weights - dual * step[bounded_indices]) / slack - dual
        step_size = _get_feasible_step_size(slack, step[bounded_indices])
        primal = primal + step * step_size
        dual = dual + dual_step * _get_feasible_step_size(dual, dual_step)
        if np.abs(step[bounded_indices] / slack).max(initial=0) < 0.01:
            break
    return primal


def _get_feasible_step_size(values: Floats, step: Floats) -> float:
    """Return the largest fraction of `step`, at most 1, that keeps all `values` positive."""
    return 0.99 / max(0.99, -(step / values).min(initial=0))
