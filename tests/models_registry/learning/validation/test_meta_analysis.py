import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.stats.meta_analysis import combine_effects

from models_registry.learning.validation.meta_analysis import pool_estimates
from models_registry.learning.validation.metrics import UNDEFINED_ESTIMATE, IntervalEstimate

EFFECTS, ERRORS = np.array([0.4, 1.3, 0.9, 1.8, 0.7]), np.array([0.1, 0.25, 0.15, 0.4, 0.2])
ESTIMATES = list(map(IntervalEstimate.from_standard_error, EFFECTS, ERRORS, strict=True))


@pytest.mark.parametrize("use_logit", [False, True])
def test_pool_estimates_heterogeneous_sites_matches_statsmodels(use_logit):
    transform = expit if use_logit else np.asarray
    expected = combine_effects(EFFECTS, ERRORS**2, method_re="pm", use_t=True, atol=1e-10)
    pooled = pool_estimates(transform(ESTIMATES), use_logit=use_logit)
    hartung_knapp_interval = expected.conf_int(use_t=True)[3]
    assert pooled[:3] == pytest.approx(
        transform([expected.mean_effect_re, *hartung_knapp_interval]), rel=1e-5
    )
    assert (pooled.tau_squared, pooled.i_squared, pooled.p) == pytest.approx(
        (expected.tau2, expected.i2, expected.test_homogeneity().pvalue), rel=1e-5
    )
    scale = math.sqrt(expected.tau2 + expected.sd_eff_w_re**2)
    assert (pooled.prediction_low, pooled.prediction_high) == pytest.approx(
        transform(stats.t.interval(0.95, 3, expected.mean_effect_re, scale)), rel=1e-5
    )


def test_pool_estimates_identical_sites_keeps_sampling_error():
    pooled = pool_estimates([ESTIMATES[0]] * 2)
    assert (pooled.tau_squared, pooled.i_squared) == (0, 0)
    assert pooled.high - pooled.value == pytest.approx(stats.t.ppf(0.975, 1) * 0.1 / math.sqrt(2))
    assert math.isnan(pooled.prediction_low)


def test_pool_estimates_one_usable_site_returns_none():
    estimates = [IntervalEstimate(0.7, 0.6, 0.8), IntervalEstimate(1, 0.8, 1), UNDEFINED_ESTIMATE]
    assert pool_estimates(estimates, use_logit=True) is None
    assert pool_estimates([]) is None
