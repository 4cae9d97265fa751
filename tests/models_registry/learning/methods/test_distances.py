"""Tests of nearest neighbours, clustering and the cluster hybrids."""

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2
from sklearn.cluster import KMeans
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import StandardScaler

from models_registry.learning.features import Feature
from models_registry.learning.methods.clustering import (
    EntropyMeanClustering,
    KMeansClassifier,
    sort_candidates_by_entropy,
)
from models_registry.learning.methods.hybrids import BASE_METHODS, ClusterHybrid
from models_registry.learning.methods.kmeans_1d import INITIALIZERS, KMeans1D
from models_registry.learning.methods.neighbours import NearestNeighbours
from tests.models_registry.learning.methods.examples import (
    CLINIC_FEATURES,
    WEATHER_FEATURES,
    WEATHER_X,
    WEATHER_Y,
    generate_clinic_data,
)


def compute_vote_probability(distances, y, n_neighbors):
    is_neighbour = distances <= np.sort(distances)[n_neighbors - 1] + 1e-9
    return (y[is_neighbour].sum() + 0.5) / (is_neighbour.sum() + 1)


def test_nearest_neighbours_mixed_metric_matches_expected_distance():
    X, y = generate_clinic_data(60, unknown_fraction=0.15)
    X_test, _ = generate_clinic_data(15, seed=1, unknown_fraction=0.15)

    def compute_expected_distance(column, a, b):
        known = X[~np.isnan(X[:, column]), column]
        a, b = np.meshgrid(*(known if np.isnan(value) else value for value in (a, b)))
        return np.mean(((a - b) / np.ptp(known)) ** 2 if column < 2 else a != b)

    distances = [
        [
            sum(map(compute_expected_distance, range(4), test_row, train_row, strict=True))
            for train_row in X
        ]
        for test_row in X_test
    ]
    probabilities = (
        NearestNeighbours(CLINIC_FEATURES, n_neighbors=7).fit(X, y).predict_proba(X_test)
    )
    np.testing.assert_allclose(
        probabilities[:, 1], [compute_vote_probability(np.array(row), y, 7) for row in distances]
    )


def test_nearest_neighbours_hamming_metric_weights_by_information_and_includes_ties():
    weights = [mutual_info_score(column, WEATHER_Y) for column in WEATHER_X.T.astype(int)]
    X_test = np.array(list(np.ndindex(3, 3, 2, 2)))
    model = NearestNeighbours(WEATHER_FEATURES, n_neighbors=3, metric="hamming").fit(
        WEATHER_X, WEATHER_Y
    )
    expected = [
        compute_vote_probability((row != WEATHER_X) @ weights, WEATHER_Y, 3) for row in X_test
    ]
    np.testing.assert_allclose(model.predict_proba(X_test)[:, 1], expected)


def test_fixed_initializers_match_published_formulas():
    ages = np.array([29.0, 50, 77])
    initial_centres = {
        name: INITIALIZERS[name](ages, 3, None).tolist() for name in ("inlier", "outlier", "range")
    }
    assert initial_centres == {
        "inlier": [29, 28, 27],
        "outlier": [77, 76, 75],
        "range": [16, 32, 48],
    }


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
@pytest.mark.parametrize("init", INITIALIZERS)
def test_run_lloyd_any_initializer_matches_scipy(init):
    rng = np.random.default_rng(0)
    values = rng.normal(55, 9, 300)
    for n_clusters in range(2, 7):
        initial_centres = INITIALIZERS[init](values, n_clusters, rng).astype(float)
        centres, labels = kmeans2(
            values[:, None], initial_centres[:, None], iter=100, minit="matrix"
        )
        expected = np.sort(centres[np.unique(labels), 0])
        np.testing.assert_allclose(
            KMeans1D.from_column(values).run_lloyd(initial_centres), expected
        )


@pytest.mark.parametrize("base_method", BASE_METHODS)
def test_cluster_hybrid_empty_and_single_class_clusters_still_predicts(base_method):
    X = np.column_stack([np.tile([0, 1], 30), np.repeat([20.0, 70], 30)])
    y = np.where(X[:, 1] > 50, X[:, 0], 0)
    features = Feature("cough", "binary", levels=2), Feature("age")
    model = ClusterHybrid(features, base_method, n_clusters=6, init="outlier").fit(X, y)
    assert model.edges_.tolist() == [45]
    assert model.predict([[1, 25], [0, 65], [0, np.nan]]).tolist() == [0, 0, 0]
    assert model.predict_proba([[1, 65]])[0, 1] > 0.49


def test_cluster_hybrid_knn_uses_only_own_cluster():
    X = np.column_stack([np.repeat([20.0, 70], [3, 40]), np.zeros(43)])
    model = ClusterHybrid(base_method="knn", init="outlier").fit(X, X[:, 0] < 50)
    assert model.predict([[22, 0], [np.nan, 0]]).tolist() == [True, False]


def test_kmeans_classifier_predicts_cluster_class_distribution():
    X, y = generate_clinic_data(300)
    points = StandardScaler().fit_transform(X[:, :2])
    cluster = KMeans(8, n_init=3, random_state=0).fit_predict(points)
    positive_rates = (np.bincount(cluster, y) + 1) / (np.bincount(cluster) + 2)
    probabilities = KMeansClassifier().fit(X[:, :2], y).predict_proba(X[:, :2])
    np.testing.assert_allclose(probabilities[:, 1], positive_rates[cluster])


def test_entropy_clustering_published_example_orders_and_deduplicates_candidates():
    points = np.repeat([1.0, 2, 3, 4, 5], [10, 5, 9, 6, 1])[:, None]
    assert sort_candidates_by_entropy(points)[:, 0].tolist() == [1, 3, 4, 2, 5]
    model = EntropyMeanClustering(n_clusters=2).fit(points, points[:, 0] > 2)
    np.testing.assert_allclose(model.cluster_centers_ * points.std() + points.mean(), [[1.5], [4]])


@pytest.mark.parametrize("method", [KMeansClassifier, EntropyMeanClustering])
def test_clustering_outlier_is_not_stored_as_centre(method):
    X, y = generate_clinic_data(200)
    X[0, 1] = 1000
    model = method().fit(X, y)
    assert not np.isclose(model.cluster_centers_, model.encoder_(X[:1])).all(axis=1).any()
