"""Encoding and imputation for methods that need complete, standardized numeric input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models_registry.learning.features import Features, Floats, Ints

IMPUTATION_COUNT = 12


@dataclass(frozen=True)
class FeatureEncoder:
    """One-hot encodes choices with more than two options, and standardizes every column.

    An unknown value is encoded as 0, the training mean, so it favours neither class.
    """

    source_columns: Ints  # the input column of each output column
    # The option that each output column indicates, or NaN if the column copies its input.
    option_values: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, X: Floats, features: Features) -> FeatureEncoder:
        """Return an encoder with the means and standard deviations of `X`."""
        options = [
            range(feature.levels) if feature.levels > 2 else [np.nan] for feature in features
        ]
        source_columns = np.repeat(
            np.arange(len(features)), [len(feature_options) for feature_options in options]
        )
        option_values = np.array(
            [value for feature_options in options for value in feature_options], dtype=float
        )
        columns = expand_one_hot(X, source_columns, option_values)
        mean = compute_nanmean(columns)
        standard_deviation = np.sqrt(compute_nanmean((columns - mean) ** 2))
        # An infinite scale makes a feature that is constant in training encode as 0 for any value.
        is_varying = np.fmax.reduce(columns) > np.fmin.reduce(columns)
        return cls(
            source_columns, option_values, mean, np.where(is_varying, standard_deviation, np.inf)
        )

    def __call__(self, X: Floats) -> Floats:
        columns = (
            expand_one_hot(X, self.source_columns, self.option_values) - self.mean
        ) / self.scale
        columns[np.isnan(columns)] = 0
        return columns


@dataclass(frozen=True)
class HotDeckImputer:
    """Random hot-deck imputation, for models that could detect a mean-imputed value.

    Missingness often identifies the hospital and therefore its prevalence. Training replaces each
    NaN with a random known value of the column. Prediction averages over the rows of `background`.
    """

    # Evenly spaced quantiles, shuffled per column, of shape (IMPUTATION_COUNT, n_features).
    background: Floats

    @classmethod
    def fit(cls, X: Floats, rng: np.random.Generator) -> tuple[HotDeckImputer, Floats]:
        """Return the fitted imputer and a copy of `X` without NaN."""
        imputed, background = X.copy(), np.zeros((IMPUTATION_COUNT, X.shape[1]))
        for column, values in enumerate(imputed.T):
            is_unknown = np.isnan(values)
            known_values = np.zeros(1) if is_unknown.all() else np.sort(values[~is_unknown])
            values[is_unknown] = rng.choice(known_values, is_unknown.sum())
            quantile_indices = (
                (np.arange(IMPUTATION_COUNT) + 0.5) / IMPUTATION_COUNT * len(known_values)
            )
            background[:, column] = rng.permutation(known_values[quantile_indices.astype(int)])
        return cls(background), imputed

    def average_predictions(self, predict: Callable[[Floats], Floats], X: Floats) -> Floats:
        """Return the mean of `predict` over the imputations of each row of `X`."""
        return average_over_imputations(predict, X, self.background)


def average_over_imputations(
    predict: Callable[[Floats], Floats], X: Floats, background: Floats
) -> Floats:
    """Return `predict` for each row of `X`, averaged over imputations of its unknown values.

    Each row of `background` supplies one imputation. `predict` is called once, without NaN.
    """
    is_incomplete = np.isnan(X).any(axis=1)
    incomplete_rows = X[is_incomplete, None]
    imputed_rows = np.where(np.isnan(incomplete_rows), background, incomplete_rows)
    predictions = predict(np.concatenate([X[~is_incomplete], imputed_rows.reshape(-1, X.shape[1])]))
    for_complete, for_imputed = np.split(predictions, [np.count_nonzero(~is_incomplete)])
    row_shape = predictions.shape[1:]
    means = np.empty((len(X), *row_shape))
    means[~is_incomplete] = for_complete
    means[is_incomplete] = for_imputed.reshape(-1, len(background), *row_shape).mean(axis=1)
    return means


def compute_nanmean(X: Floats) -> Floats:
    """Return the mean of the known values in each column of `X`, or 0 if there are none."""
    return np.nansum(X, axis=0) / np.maximum((~np.isnan(X)).sum(axis=0), 1)


def expand_one_hot(X: Floats, source_columns: Ints, option_values: Floats) -> Floats:
    """Return `X[:, source_columns]`, as an indicator wherever `option_values` is not NaN."""
    values = X[:, source_columns]
    return np.where(np.isnan(option_values) | np.isnan(values), values, values == option_values)
