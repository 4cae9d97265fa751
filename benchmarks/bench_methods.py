"""Benchmark the heart paper's grid against scikit-learn, and each method at two sizes.

All work is single-threaded, so it is measured in CPU time.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Metric, get_cohort_directory
from diseases import get_disease
from models_registry.learning.features import Floats, Ints
from models_registry.learning.methods.hybrids import BASE_METHODS
from models_registry.learning.methods.kmeans_1d import INITIALIZERS
from models_registry.learning.methods.registry import METHODS, MethodSpec
from models_registry.learning.validation.splits import Fold
from models_registry.papers.hybrid_grid import GRID, predict_grid
from models_registry.papers.protocol import ExperimentData, select_cleveland
from patients.cohorts.public import read_cohort
from patients.cohorts.synthetic import generate_synthetic_cohort

TRAINING_ROW_COUNTS = (1_000, 100_000)
TEST_ROW_COUNT = 1_000


def collect_metrics() -> Iterator[Metric]:
    yield from _compare_grid()
    patients = ExperimentData.from_cohort(
        generate_synthetic_cohort(
            get_disease("heart"), max(TRAINING_ROW_COUNTS) + TEST_ROW_COUNT, seed=0
        )
    )
    for method in METHODS.values():
        _fit_and_predict_rows(method, patients, 100)  # warm-up, to exclude import time
        for size in TRAINING_ROW_COUNTS:
            rows = min(size, method.max_rows or size)
            suffix = " (its limit)" if rows < size else ""
            label = f"`{method.name}`: fit {rows:,} rows{suffix}"
            elapsed = _measure_cpu_seconds(partial(_fit_and_predict_rows, method, patients, rows))
            yield Metric(f"{label}, answer {TEST_ROW_COUNT:,}", elapsed, "s")


def _measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def _fit_and_predict_rows(method: MethodSpec, patients: ExperimentData, rows: int) -> None:
    model = method.build_estimator(patients.features, 0).fit(patients.X[:rows], patients.y[:rows])
    model.predict_proba(patients.X[-TEST_ROW_COUNT:])


def _compare_grid() -> Iterator[Metric]:
    patients = select_cleveland(read_cohort("heart", get_cohort_directory()))

    def measure_pass(predict: Callable[[ExperimentData, Fold, np.random.Generator], Ints]) -> float:
        rng = np.random.default_rng(0)
        return _measure_cpu_seconds(
            lambda: [predict(patients, fold, rng) for fold in patients.make_folds(1)]
        )

    label = f"Heart paper's {len(BASE_METHODS) * len(GRID):,} hybrids, one 10-fold pass"
    own_seconds, peer = measure_pass(predict_grid), measure_pass(_predict_sklearn_grid)
    yield Metric(label, own_seconds, "s", peer=peer, peer_name="scikit-learn")


def _predict_sklearn_grid(patients: ExperimentData, fold: Fold, rng: np.random.Generator) -> Ints:
    """Predict the grid for `fold` with scikit-learn.

    Like Pretest, it encodes once per fold and fits once per distinct cluster. Its tree is an
    unpruned CART, which is cheaper to fit.
    """
    codes, points = _encode_sklearn_features(patients, fold.train)
    names, y = [feature.name for feature in patients.features], patients.y
    fitted: dict[bytes, Ints] = {}

    def predict_cluster(rows: Ints) -> Ints:
        if rows.tobytes() not in fitted:
            models = (
                (DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2), codes),
                (CategoricalNB(min_categories=5), codes),
                (KNeighborsClassifier(min(19, len(rows)), algorithm="brute"), points),
            )
            predictions = [model.fit(X[rows], y[rows]).predict(X[fold.test]) for model, X in models]
            fitted[rows.tobytes()] = np.array(predictions)
        return fitted[rows.tobytes()]

    predicted = np.empty((len(GRID), 3, len(fold.test)), dtype=np.intp)
    for grid_index, (feature_name, initializer, n_clusters, _) in enumerate(GRID):
        values = patients.X[:, [names.index(feature_name)]]
        centroids = INITIALIZERS[initializer](values[fold.train, 0], n_clusters, rng)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kmeans = KMeans(n_clusters, init=centroids[:, None], n_init=1).fit(values[fold.train])
        test_labels = kmeans.predict(values[fold.test])
        for cluster in np.unique(test_labels):
            cluster_predictions = predict_cluster(fold.train[kmeans.labels_ == cluster])
            predicted[grid_index][:, test_labels == cluster] = cluster_predictions[
                :, test_labels == cluster
            ]
    return predicted


def _encode_sklearn_features(patients: ExperimentData, train: Ints) -> tuple[Floats, Floats]:
    is_number = np.array([feature.kind == "number" for feature in patients.features])
    numbers, options = patients.X[:, is_number], patients.X[:, ~is_number]
    binner = KBinsDiscretizer(5, encode="ordinal", quantile_method="inverted_cdf")
    with warnings.catch_warnings(action="ignore"):  # ST depression has fewer than five bins
        binned = binner.fit(numbers[train]).transform(numbers)
    scaled = MinMaxScaler().fit(numbers[train]).transform(numbers)
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(options) * np.sqrt(0.5)
    return np.hstack([binned, options]), np.hstack([scaled, one_hot])
