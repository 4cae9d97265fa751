"""Synthetic feature matrices and outcomes for any disease."""

import numpy as np
from scipy.special import expit

from diseases import get_disease
from models_registry.features import build_features


def build_disease_features(disease_key, names=None):
    disease = get_disease(disease_key)
    return build_features(disease, names or disease.starter_inputs)


def generate_answers(features, size, rng, unknown=0.0, untested=0.0):
    X = np.empty((size, len(features)))
    for column, feature in enumerate(features):
        if feature.kind == "number":
            median = np.median(feature.cuts or [50])
            X[:, column] = (median * rng.lognormal(0, 0.3, size)).round(1)
        else:
            X[:, column] = rng.integers(feature.levels, size=size)
    X[rng.random(X.shape) < unknown] = np.nan
    for test in sorted({feature.test for feature in features} - {""}):
        X[np.ix_(rng.random(size) < untested, [feature.test == test for feature in features])] = (
            np.nan
        )
    return X


def generate_outcomes(log_odds, rng):
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def generate_cohort(features, size, rng, **missing_rates):
    """Return `X` and `y`, where each feature has a coefficient of random sign."""
    X = generate_answers(features, size, rng, **missing_rates)
    filled = np.nan_to_num(X)
    scaled = (filled - filled.mean(axis=0)) / (filled.std(axis=0) + 1e-9)
    y = generate_outcomes(scaled @ rng.normal(0, 0.7, len(features)), rng)
    y[:2] = 0, 1
    return X, y
