"""k-nearest neighbours. All rows tied with the k-th vote, so row order has no effect."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.methods.base import (
    BaseSubsetClassifier,
    ProbabilityModel,
    SubsetFitter,
    TrainingSet,
)
from models_registry.learning.methods.class_counts import compute_information_gain
from models_registry.learning.methods.discretization import Discretizer, is_numeric
from models_registry.learning.methods.encoding import compute_nanmean, expand_one_hot

MAX_DISTANCE_CELLS = 130_000  # size limit of one distance matrix, to fit the CPU cache
MIN_BATCH_SIZE = 16  # with fewer rows, the matrix product is limited by memory bandwidth
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class DistanceEmbedding:
    """Maps rows to coordinates whose squared Euclidean distance equals the chosen metric.

    Categorical features are one-hot encoded. If `discretizer` is set, numeric features are binned
    and treated as categorical.
    """

    discretizer: Discretizer | None
    source_columns: Ints
    option_values: Floats
    scale: Floats

    @classmethod
    def fit_mixed_metric(cls, data: TrainingSet) -> DistanceEmbedding:
        """Scale numbers by their range in `data`, and give unequal categories distance 1."""
        options = [
            [np.nan] if is_numeric(feature) else range(max(feature.levels, 2))
            for feature in data.features
        ]
        source_columns = np.repeat(
            np.arange(len(options)), [len(feature_options) for feature_options in options]
        )
        option_values = np.concatenate(options, dtype=float)
        value_range = (np.fmax.reduce(data.X) - np.fmin.reduce(data.X))[source_columns]
        numeric_scale = 1 / np.where(value_range > 0, value_range, np.inf)
        return cls(
            None,
            source_columns,
            option_values,
            np.where(np.isnan(option_values), numeric_scale, np.sqrt(0.5)),
        )

    @classmethod
    def fit_hamming_metric(cls, data: TrainingSet, n_bins: int) -> DistanceEmbedding:
        """Weight each unequal discretized feature by its information gain in `data`."""
        discretizer = Discretizer.fit(data.X, data.features, n_bins)
        table = discretizer.count_by_class(discretizer(data.X), data.y, data.n_classes)
        weight = np.maximum(compute_information_gain(table), 0) / len(data)
        source_columns = np.repeat(np.arange(len(weight)), discretizer.bin_counts)
        option_values = np.concatenate(
            [np.arange(size) for size in discretizer.bin_counts], dtype=float
        )
        return cls(discretizer, source_columns, option_values, np.sqrt(weight / 2)[source_columns])

    def __call__(self, X: Floats) -> Floats:
        values = (
            X if self.discretizer is None else np.where(np.isnan(X), np.nan, self.discretizer(X))
        )
        return expand_one_hot(values, self.source_columns, self.option_values) * self.scale


@dataclass(frozen=True)
class NeighbourModel:
    """Embedded training rows. An unknown value has the mean training distance to any value."""

    embedding: DistanceEmbedding
    centre: Floats
    points: Floats  # relative to `centre`, and 0 for unknown values
    squared_norms: Floats  # expected squared distance from `centre`
    class_indicators: Floats  # one-hot class of each point
    n_neighbors: int

    def predict_proba(self, X: Floats) -> Floats:
        embedded = _centre_and_impute_embedding(self.embedding(X), self.centre)
        batch_size = max(MAX_DISTANCE_CELLS // len(self.points), MIN_BATCH_SIZE)
        votes = np.concatenate(
            [
                self._count_votes(embedded[start : start + batch_size])
                for start in range(0, len(X), batch_size)
            ]
        )
        # Add one vote, split equally among the classes, so that no probability is 0 or 1.
        return (votes + 1 / votes.shape[1]) / (votes.sum(axis=1, keepdims=True) + 1)

    def _count_votes(self, embedded: Floats) -> Floats:
        """Return the class counts among the nearest neighbours of each `embedded` row."""
        # The query's squared norm is omitted, because it is equal for all neighbours.
        distances = -2 * embedded @ self.points.T
        distances += self.squared_norms
        kth_index = min(self.n_neighbors, len(self.points)) - 1
        radii = np.partition(distances, kth_index, axis=1)[:, [kth_index]] + TIE_TOLERANCE
        rows, neighbours = np.divmod(np.flatnonzero(distances <= radii), len(self.points))
        first_indices = rows.searchsorted(np.arange(len(embedded)))
        return np.add.reduceat(self.class_indicators[neighbours], first_indices)


class NearestNeighbours(BaseSubsetClassifier):
    """k-nearest neighbours for mixed numeric and categorical features with unknown values.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_neighbors : int, default=19
        Number of neighbours that vote, excluding ties.
    metric : {"mixed", "hamming"}, default="mixed"
        Range-scaled Euclidean distance with 0/1 categories, or Hamming distance weighted by
        information gain.
    n_bins : int, default=5
        Maximum number of bins per numeric feature for the Hamming metric.
    """

    def __init__(
        self,
        features: Features | None = None,
        n_neighbors: int = 19,
        metric: Literal["mixed", "hamming"] = "mixed",
        n_bins: int = 5,
    ) -> None:
        self.features = features
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_bins = n_bins

    @property
    def prediction_cost(self) -> int:
        return count_neighbour_candidates(self.model_)

    def prepare_fitter(self, data: TrainingSet) -> SubsetFitter:
        if self.metric not in ("mixed", "hamming"):
            raise ValueError(f"metric must be 'mixed' or 'hamming', not {self.metric!r}.")
        embedding = (
            DistanceEmbedding.fit_mixed_metric(data)
            if self.metric == "mixed"
            else DistanceEmbedding.fit_hamming_metric(data, self.n_bins)
        )
        embedded = embedding(data.X)
        centre = compute_nanmean(embedded)
        points = _centre_and_impute_embedding(embedded, centre)
        variance = compute_nanmean((embedded - centre) ** 2)
        squared_norms = (points**2).sum(axis=1) + np.isnan(embedded) @ variance
        class_indicators = np.eye(data.n_classes)[data.y]

        def fit_subset(rows: Ints) -> NeighbourModel:
            return NeighbourModel(
                embedding,
                centre,
                points[rows],
                squared_norms[rows],
                class_indicators[rows],
                self.n_neighbors,
            )

        return fit_subset


def count_neighbour_candidates(model: ProbabilityModel) -> int:
    """Return the number of training rows that `model` compares each query with."""
    return len(model.points) if isinstance(model, NeighbourModel) else 0


def _centre_and_impute_embedding(embedded: Floats, centre: Floats) -> Floats:
    return np.where(np.isnan(embedded), 0, embedded - centre)
