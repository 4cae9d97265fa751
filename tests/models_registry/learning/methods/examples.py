"""Small datasets and options shared by the tests of the methods."""

import numpy as np

from models_registry.learning.features import Feature, resolve_features
from models_registry.learning.methods.base import TrainingSet

# Options that reduce the fitting time of the slowest methods.
FAST_OPTIONS = {
    "random_forest": {"n_estimators": 10},
    "boosting": {"n_estimators": 15},
    "auto": {"challengers": ("naive_bayes",)},
}
RULE_METHODS = ["c45", "apriori", "madg", "sequential_covering", "gain_ratio_tree", "kmeans_tree"]

# Quinlan's weather dataset. Outlook is sunny, overcast or rainy; temperature is hot, mild or cool.
WEATHER_FEATURES = (
    Feature("outlook", "choice", levels=3),
    Feature("temperature", "choice", levels=3),
    Feature("humid", "binary", levels=2),
    Feature("windy", "binary", levels=2),
)
_DAYS = "00100 00110 10101 21101 22001 22010 12011 01100 02001 21001 01011 11111 10001 21110"
WEATHER = np.array([list(day) for day in _DAYS.split()], dtype=float)
WEATHER_X, WEATHER_Y = WEATHER[:, :4], WEATHER[:, 4].astype(int)

CLINIC_FEATURES = (
    Feature("age", direction=1, cuts=(40, 50, 60)),
    Feature("marker", direction=-1),
    Feature("cough", "binary", 1, levels=2),
    Feature("scan", "choice", levels=4, order=((2, 1), (1, 0))),
)


def generate_clinic_data(row_count, *, seed=0, unknown_fraction=0.0, intercept=0.0):
    rng = np.random.default_rng(seed)
    age, marker = rng.integers(20, 80, row_count), rng.normal(size=row_count).round(2)
    cough, scan = rng.integers(2, size=row_count), rng.integers(4, size=row_count)
    log_odds = (
        intercept
        + (age - 50) / 12
        - 1.5 * marker
        + 2 * (cough - 0.5)
        + np.take([1, 0, -1, 0], scan)
    )
    X = np.column_stack([age, marker, cough, scan])
    X[rng.random(X.shape) < unknown_fraction] = np.nan
    return X, (log_odds > rng.logistic(size=row_count)).astype(int)


def build_training_set(X, y, features=None):
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    return TrainingSet(
        X, y, resolve_features(features, X.shape[1]), np.ones(y.max() + 1), np.arange(len(y))
    )
