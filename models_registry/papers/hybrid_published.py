"""The metrics published in tables 2 to 6 of Shouman, Turner and Stocker (2013)."""

from models_registry.papers.results import METRIC_NAMES, PublishedMetrics

_INITIALIZERS = ("inlier", "outlier", "range", "random_row", "random_attribute")
_CLUSTER_COUNTS = range(2, 6)
# (sensitivity, specificity, accuracy), with one row per initializer and one column per cluster
# count.
_AGE_CLUSTER_PERCENTAGES = {
    "tree": (
        ((75.9, 85.1, 81.2), (75.8, 83.4, 80.8), (71.5, 78.1, 77.5), (71.5, 78.1, 77.5)),
        ((76.0, 80.3, 78.7), (75.8, 83.4, 80.8), (73.2, 84.1, 79.7), (73.2, 84.1, 79.7)),
        ((76.0, 80.3, 78.7), (76.2, 76.0, 78.9), (71.9, 78.1, 77.8), (71.9, 78.1, 77.8)),
        ((76.1, 82.8, 80.1), (69.8, 77.0, 76.3), (73.2, 79.1, 78.4), (69.3, 79.5, 77.1)),
        ((74.3, 84.0, 80.1), (70.5, 81.7, 79.4), (68.1, 80.8, 77.0), (69.3, 79.5, 77.1)),
    ),
    "naive_bayes": (
        ((73.2, 83.3, 83.1), (75.9, 83.7, 83.6), (76.9, 81.7, 83.5), (76.9, 81.7, 83.5)),
        ((76.4, 82.3, 83.4), (75.9, 83.7, 83.6), (70.1, 83.1, 80.7), (70.1, 83.1, 80.7)),
        ((76.4, 82.3, 83.4), (78.0, 81.3, 84.1), (76.9, 81.7, 83.5), (76.9, 81.7, 83.5)),
        ((76.5, 82.0, 83.1), (76.6, 85.0, 84.8), (71.4, 83.0, 81.6), (71.1, 81.1, 80.4)),
        ((76.4, 83.8, 84.0), (74.3, 82.2, 82.3), (70.9, 83.5, 82.0), (71.1, 81.1, 80.4)),
    ),
    "knn": (
        ((77.8, 88.8, 85.7), (75.9, 84.2, 83.6), (77.8, 88.8, 85.7), (77.9, 86.0, 84.7)),
        ((79.8, 86.6, 85.7), (63.8, 78.1, 75.3), (61.3, 76.1, 72.8), (67.2, 79.0, 76.7)),
        ((61.9, 77.4, 74.2), (63.4, 79.2, 75.2), (50.5, 81.1, 70.0), (67.4, 71.6, 72.1)),
        ((67.2, 79.0, 76.7), (57.3, 82.9, 72.8), (57.5, 78.9, 74.1), (50.5, 81.8, 70.4)),
        ((66.5, 71.4, 70.7), (50.5, 80.7, 69.7), (56.0, 80.0, 70.1), (52.7, 75.6, 67.8)),
    ),
}


def _build_published_metrics(*percentages: float) -> PublishedMetrics:
    return {
        metric: round(value / 100, 3)
        for metric, value in zip(METRIC_NAMES, percentages, strict=False)
    }


def get_published_hybrid_metrics(base_method: str, init: str, n_clusters: int) -> PublishedMetrics:
    """Return the published metrics of a hybrid clustered on age, or {} if there are none."""
    if n_clusters not in _CLUSTER_COUNTS:
        return {}
    return _build_published_metrics(
        *_AGE_CLUSTER_PERCENTAGES[base_method][_INITIALIZERS.index(init)][
            _CLUSTER_COUNTS.index(n_clusters)
        ]
    )


PUBLISHED_BASE_METRICS = {
    "gain_ratio_tree": _build_published_metrics(75.6, 81.6, 79.1),
    "naive_bayes": _build_published_metrics(78, 80.8, 83.5),
    "knn": _build_published_metrics(76.7, 85.1, 83.2),
}
_TREE = "kmeans_tree, age, 2 inlier"
_BAYES = "kmeans_naive_bayes, age, 3 random_row mean"
_KNN = "kmeans_knn, age, 2 inlier"
# (method, baseline, accuracy gain, t statistic)
PUBLISHED_T_TESTS = (
    (_TREE, "gain_ratio_tree", 0.021, 4.28),
    (_BAYES, "naive_bayes", 0.013, 3.21),
    (_KNN, "knn", 0.025, 6.38),
    (_KNN, _BAYES, 0.009, 2.17),
    (_KNN, _TREE, 0.045, 9.48),
)
