"""Classification of estimates into bands, before guidelines are applied."""

import numpy as np

from assessments.scoring.estimates import Estimates
from diseases.answers import Floats
from diseases.definition import Disease
from diseases.estimation import remove_tests, to_probability
from diseases.guidelines import Band
from models_registry.learning.features import Ints
from models_registry.serving import Policy


def classify_probability(policy: Policy, probability: Floats) -> Ints:
    """Return the band of each probability under `policy`, and `Band.NONE` for NaN."""
    is_known = (~np.isnan(probability)).astype(np.intp)
    return is_known + (probability >= policy.intermediate_from) + (probability >= policy.high_from)


def compute_estimate_bands(disease: Disease, policy: Policy, estimates: Estimates) -> Ints:
    """Return each estimate's band, raised by any `DiagnosticTest.band_floor` that applies.

    A patient who lacks only required yes/no answers keeps a band above `low` that holds for all
    values of those answers, so that changing a no to unknown never removes a warning.
    """
    estimator, answers = estimates.estimator, estimates.assumed_answers
    if not (estimator and estimates.log_odds):
        return np.zeros(len(answers), dtype=np.intp)
    bands = classify_probability(policy, to_probability(estimates.log_odds.total))
    for test in disease.diagnostic_tests:
        if test.band_floor and np.count_nonzero(is_entered := test.find_entered_rows(answers)):
            rows = (is_entered & (test.classify_results(answers) <= 0)).nonzero()[0]
            if len(rows):
                untested = estimator.estimate(remove_tests(disease, answers.take(rows), [test.key]))
                floors = classify_probability(policy, to_probability(untested.total))
                bands[rows] = np.maximum(bands[rows], floors.clip(max=test.band_floor))
    is_shown = ~np.isnan(estimates.probability) | (bands > Band.LOW)
    return np.where(estimates.has_lower_bound & is_shown, bands, Band.NONE)
