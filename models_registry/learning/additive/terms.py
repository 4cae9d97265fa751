"""Construct each feature's term in the additive model: basis, sign constraints and prior."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr

from models_registry.learning.additive.basis import PiecewiseLinearBasis
from models_registry.learning.disclosure import round_extreme_knots
from models_registry.learning.features import Feature, Floats, Mask

# Knots are placed at these normal scores, so equal increments give a linear function of a normally
# distributed feature and an approximately logarithmic function of a skewed one.
KNOT_SCORES = np.linspace(-2, 2, 7)
# Cumulative balanced weights often equal exactly 0.5. Subtracting 1e-9 breaks that tie
# independently of rounding error.
KNOT_QUANTILES = ndtr(KNOT_SCORES) - 1e-9
# Prior SDs relative to a binary feature's, which is 1: two SDs of a numeric feature correspond to
# one binary step.
TREND_PRIOR_SD = 0.5
CURVATURE_PRIOR_SD = 0.5
# With fewer rows per value, the values may be in distinct bands by chance.
MIN_ROWS_PER_BAND = 5
STEP_WIDTH = 1e-10  # below the precision of validated answers


@dataclass(frozen=True)
class AdditiveTerm:
    """One feature's basis functions and the prior of its parameters.

    `transform` maps the parameters to the basis weights. Parameters are constrained to be positive
    where `is_bounded`, and their prior covariance is proportional to `prior_covariance`.
    """

    starts: Floats
    widths: Floats
    transform: Floats
    is_bounded: Mask
    prior_covariance: Floats
    has_tails: bool = False
    value_range: tuple[float, float] | None = None  # overrides the observed range


EMPTY_TERM = AdditiveTerm(
    np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0, bool), np.empty((0, 0))
)


def build_term(
    feature: Feature, values: Floats, sample_weight: Floats, *, patient_weights: Floats | None
) -> AdditiveTerm:
    """Return the term for the known `values` of `feature`, or `EMPTY_TERM` if they are constant.

    Extreme knots are rounded, counting patients by `patient_weights`, unless that is None.
    """
    distinct_values = np.unique(values)
    if len(distinct_values) < 2:
        return EMPTY_TERM
    if feature.kind == "choice":
        return _build_choice_term(feature, distinct_values)
    if feature.kind == "binary":
        return _build_monotone_term(feature, np.zeros(1), np.ones(1), np.eye(1))
    if len(values) >= MIN_ROWS_PER_BAND * len(distinct_values) and _is_banded(
        feature, distinct_values
    ):
        return _build_step_term(feature, distinct_values)
    return _build_spline_term(feature, values, sample_weight, patient_weights)


def restore_term(feature: Feature, basis: PiecewiseLinearBasis, column: int) -> AdditiveTerm:
    """Return the term of `feature` that has the functions of `column` in the fitted `basis`."""
    if feature.kind == "choice":
        return _build_choice_term(feature, np.arange(feature.levels, dtype=float))
    indices = np.flatnonzero(basis.columns == column)
    increments = np.full(len(indices), np.ptp(KNOT_SCORES) / len(indices))
    return _build_monotone_term(
        feature,
        basis.starts[indices],
        basis.widths[indices],
        np.eye(1) if feature.kind == "binary" else _build_smoothness_prior(increments),
        has_tails=indices[0] in basis.lower_tail_indices,
    )


def build_basis(terms: list[AdditiveTerm]) -> PiecewiseLinearBasis:
    """Concatenate the basis functions of `terms`, which are in column order."""
    sizes = np.array([len(term.starts) for term in terms])
    has_tails = np.array([term.has_tails for term in terms])
    return PiecewiseLinearBasis(
        n_features=len(terms),
        columns=np.repeat(np.arange(len(terms)), sizes),
        starts=np.concatenate([term.starts for term in terms]),
        widths=np.concatenate([term.widths for term in terms]),
        lower_tail_indices=(sizes.cumsum() - sizes)[has_tails],
        upper_tail_indices=sizes.cumsum()[has_tails] - 1,
    )


def build_block_diagonal(blocks: list[Floats]) -> Floats:
    """Return the block-diagonal matrix of `blocks`, which is 0 x 0 for an empty list."""
    return block_diag(np.empty((0, 0)), *blocks)


def _build_monotone_term(
    feature: Feature,
    starts: Floats,
    widths: Floats,
    prior_covariance: Floats,
    *,
    has_tails: bool = False,
    value_range: tuple[float, float] | None = None,
) -> AdditiveTerm:
    """Return a term with one parameter per basis function, constrained by `feature.direction`."""
    transform = np.eye(len(starts)) * (feature.direction or 1)
    is_bounded = np.full(len(starts), feature.direction != 0)
    return AdditiveTerm(
        starts, widths, transform, is_bounded, prior_covariance, has_tails, value_range
    )


def _build_smoothness_prior(increments: Floats) -> Floats:
    """Return the covariance of a linear trend plus a random walk with these `increments`."""
    trend_covariance = TREND_PRIOR_SD**2 * np.outer(increments, increments)
    return trend_covariance + CURVATURE_PRIOR_SD**2 * np.diag(increments)


def _build_spline_term(
    feature: Feature, values: Floats, sample_weight: Floats, patient_weights: Floats | None
) -> AdditiveTerm:
    """Return a linear spline with knots at the weighted `KNOT_QUANTILES` of `values`."""
    quantiles = np.quantile(values, KNOT_QUANTILES, weights=sample_weight, method="inverted_cdf")
    if quantiles[0] == quantiles[-1]:
        quantiles[[0, -1]] = values.min(), values.max()
    if patient_weights is not None:
        quantiles = round_extreme_knots(quantiles, values, patient_weights)
    knots, knot_indices = np.unique(quantiles, return_inverse=True)
    scores = np.bincount(knot_indices, KNOT_SCORES) / np.bincount(knot_indices)
    prior_covariance = _build_smoothness_prior(np.diff(scores))
    return _build_monotone_term(
        feature, knots[:-1], np.diff(knots), prior_covariance, has_tails=feature.direction != 0
    )


def _is_banded(feature: Feature, distinct_values: Floats) -> bool:
    """Return whether each value lies strictly inside a different interval of `feature.cuts`."""
    bands = np.searchsorted(feature.cuts, distinct_values)
    return bool(np.diff(bands).all()) and not np.isin(distinct_values, feature.cuts).any()


def _build_step_term(feature: Feature, distinct_values: Floats) -> AdditiveTerm:
    """Return a step function at `feature.cuts`, treating each value as its band's midpoint."""
    cuts = np.array(feature.cuts, dtype=float)
    band_indices = np.searchsorted(cuts, distinct_values)
    step_positions = cuts[band_indices[1:] - 1]
    value_range = (
        2 * distinct_values[0] - cuts[band_indices[0]],
        2 * distinct_values[-1] - step_positions[-1],
    )
    widths = np.full(len(step_positions), STEP_WIDTH)
    prior_covariance = _build_smoothness_prior(
        np.full(len(step_positions), 3 / len(step_positions))
    )
    # Each step ends just below its cut, so a value equal to the cut is in the upper band despite
    # rounding error.
    return _build_monotone_term(
        feature, step_positions - 2 * widths, widths, prior_covariance, value_range=value_range
    )


def _build_choice_term(feature: Feature, distinct_values: Floats) -> AdditiveTerm:
    """Return one parameter per option, which is also added to all higher options in the order."""
    incidence = np.eye(feature.levels, dtype=bool)  # [option, parameter]
    for _ in range(feature.levels):
        for lower, higher in feature.order:
            incidence[higher] |= incidence[lower]
    is_bounded = incidence.sum(axis=1) > 1
    observed_incidence = incidence[distinct_values.astype(int)]
    is_varying = observed_incidence.any(axis=0) & ~observed_incidence.all(axis=0)
    starts = np.arange(feature.levels - 1, dtype=float)
    transform = np.diff(incidence[:, is_varying].astype(float), axis=0)
    return AdditiveTerm(
        starts, np.ones(len(starts)), transform, is_bounded[is_varying], np.eye(is_varying.sum())
    )
