"""Evaluate every hybrid of Shouman et al. (2013) on one fold.

A one-dimensional cluster is an interval, and most initializations converge to the same few
intervals. The models of each interval are therefore fitted once and cached.
"""

from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from models_registry.learning.features import Floats, Ints
from models_registry.learning.methods.base import TrainingSet
from models_registry.learning.methods.discretization import get_distinct_values
from models_registry.learning.methods.hybrids import (
    BASE_METHODS,
    build_base_estimator,
    compute_cluster_edges,
)
from models_registry.learning.methods.kmeans_1d import INITIALIZERS, RANDOM_INITIALIZERS, KMeans1D
from models_registry.learning.validation.splits import Fold
from models_registry.papers.protocol import SEED, ExperimentData

CLUSTER_FEATURES = ("age", "systolic_bp", "cholesterol")
CLUSTER_COUNTS = range(2, 7)
RANDOM_RUN_COUNT = 10


class GridPoint(NamedTuple):
    """One hybrid configuration. `run` distinguishes repeats of a random initialization."""

    cluster_feature: str
    init: str
    n_clusters: int
    run: int


GRID = [
    GridPoint(cluster_feature, init, n_clusters, run)
    for cluster_feature, init, n_clusters in product(CLUSTER_FEATURES, INITIALIZERS, CLUSTER_COUNTS)
    for run in range(RANDOM_RUN_COUNT if init in RANDOM_INITIALIZERS else 1)
]


def predict_grid(dataset: ExperimentData, fold: Fold, rng: np.random.Generator) -> Ints:
    """Return test predictions for `fold`, of shape (len(GRID), len(BASE_METHODS), n_test_rows).

    `dataset` must contain no unknown values.
    """
    train_data, test_X = dataset.take(fold.train), dataset.X[fold.test]
    data = TrainingSet(
        train_data.X, train_data.y, train_data.features, np.ones(2), np.arange(len(train_data.y))
    )
    fitters = [
        build_base_estimator(name, False, SEED).prepare_fitter(data) for name in BASE_METHODS
    ]
    column_by_name = {feature.name: column for column, feature in enumerate(data.features)}
    columns = [column_by_name[name] for name in CLUSTER_FEATURES]
    clusterers = {column: KMeans1D.from_column(data.X[:, column]) for column in columns}
    distinct_values = {column: get_distinct_values(data.X[:, column]) for column in columns}
    sort_orders = {column: data.X[:, column].argsort() for column in columns}

    @cache
    def predict_interval(column: int, start_index: int, stop_index: int) -> Floats:
        rows = np.sort(sort_orders[column][start_index:stop_index])
        return np.array(
            [fit_subset(rows).predict_proba(test_X).argmax(axis=1) for fit_subset in fitters]
        )

    predicted = np.empty((len(GRID), len(BASE_METHODS), len(test_X)), dtype=np.intp)
    for grid_index, (cluster_feature, init, n_clusters, _) in enumerate(GRID):
        column = column_by_name[cluster_feature]
        midpoints = clusterers[column].find_boundaries(init, n_clusters, rng)
        edges = compute_cluster_edges(data.features[column], distinct_values[column], midpoints)
        boundaries = [
            0,
            *clusterers[column].values.searchsorted(edges, "right").tolist(),
            len(data),
        ]
        cluster_predictions = [
            predict_interval(column, start_index, stop_index)
            for start_index, stop_index in pairwise(boundaries)
        ]
        predicted[grid_index] = np.choose(
            edges.searchsorted(test_X[:, column]), cluster_predictions
        )
    return predicted
