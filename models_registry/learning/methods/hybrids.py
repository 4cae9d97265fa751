"""Hybrid classifiers: k-means on one feature, then one model per cluster."""

from dataclasses import replace

import numpy as np

from models_registry.learning.features import Feature, Features, Floats, Ints
from models_registry.learning.methods.base import BaseClassifier, BaseSubsetClassifier, TrainingSet
from models_registry.learning.methods.discretization import (
    choose_edge,
    get_bin_conditions,
    get_distinct_values,
    is_numeric,
)
from models_registry.learning.methods.kmeans_1d import INITIALIZERS, KMeans1D
from models_registry.learning.methods.naive_bayes import NaiveBayes
from models_registry.learning.methods.neighbours import (
    NearestNeighbours,
    count_neighbour_candidates,
)
from models_registry.learning.methods.rule_lists import RuleList
from models_registry.learning.methods.tree.gain_ratio import GainRatioTree
from models_registry.learning.rules.conditions import Rule, remove_implied_conditions

BASE_METHODS = ("tree", "naive_bayes", "knn")


def build_base_estimator(name: str, balanced: bool, random_state: int) -> BaseSubsetClassifier:
    """Return the unfitted estimator for `name`, one of `BASE_METHODS`."""
    estimators = (
        GainRatioTree(balanced=balanced, random_state=random_state),
        NaiveBayes(),
        NearestNeighbours(),
    )
    return dict(zip(BASE_METHODS, estimators, strict=True))[name]


def compute_cluster_edges(feature: Feature, distinct_values: Floats, midpoints: Floats) -> Floats:
    """Return `midpoints`, each moved to a cut of `feature` if no value changes cluster."""
    edges = np.array([choose_edge(feature, distinct_values, midpoint) for midpoint in midpoints])
    return np.where(edges == distinct_values[distinct_values.searchsorted(edges)], midpoints, edges)


class ClusterHybrid(BaseClassifier):
    """Clusters the rows on one feature and fits a separate model to each cluster.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    base_method : str, default="knn"
        The per-cluster model: "tree", "naive_bayes" or "knn".
    cluster_feature : str, default="age"
        Name of the feature to cluster on. If it is absent, the first numeric feature is used.
    n_clusters : int, default=2
        Maximum number of clusters. Empty clusters are dropped.
    init : str, default="inlier"
        Centre initialization, a key of `INITIALIZERS`.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.
    random_state : int, default=0
        Seed of the random number generator.

    Attributes
    ----------
    edges_ : ndarray
        The boundaries between clusters.
    fallback_model_ : ProbabilityModel
        Fitted to all rows, and used where the cluster feature is unknown.
    rules_ : tuple of Rule
        Each cluster's rules with its bounds added. Only set if `base_method` is "tree".
    """

    def __init__(
        self,
        features: Features | None = None,
        base_method: str = "knn",
        cluster_feature: str = "age",
        n_clusters: int = 2,
        init: str = "inlier",
        balanced: bool = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.base_method = base_method
        self.cluster_feature = cluster_feature
        self.n_clusters = n_clusters
        self.init = init
        self.balanced = balanced
        self.random_state = random_state

    @property
    def prediction_cost(self) -> int:
        return max(map(count_neighbour_candidates, self.models_))

    def _fit(self, data: TrainingSet) -> None:
        if self.base_method not in BASE_METHODS or self.init not in INITIALIZERS:
            raise ValueError(
                f"base_method must be in {BASE_METHODS} and init in {tuple(INITIALIZERS)}, not "
                f"{self.base_method!r} and {self.init!r}."
            )
        priorities = [
            (feature.name == self.cluster_feature, is_numeric(feature)) for feature in data.features
        ]
        self.column_ = priorities.index(max(priorities))
        values = data.X[:, self.column_]
        rng = np.random.default_rng(self.random_state)
        midpoints = KMeans1D.from_column(values).find_boundaries(self.init, self.n_clusters, rng)
        self.edges_ = compute_cluster_edges(
            data.features[self.column_], get_distinct_values(values), midpoints
        )
        estimator = build_base_estimator(self.base_method, self.balanced, self.random_state)
        fit_subset = estimator.prepare_fitter(data)
        cluster_indices = self._assign_clusters(data.X)
        self.fallback_model_ = fit_subset(np.arange(len(data)))
        cluster_rows = (
            np.flatnonzero(cluster_indices == cluster_index)
            for cluster_index in range(len(self.edges_) + 1)
        )
        self.models_ = [
            fit_subset(rows) if len(rows) else self.fallback_model_ for rows in cluster_rows
        ]
        if self.base_method == "tree":
            self.rules_ = self._collect_rules(data)

    def _assign_clusters(self, X: Floats) -> Ints:
        """Return the cluster index of each row of `X`, or -1 if the cluster feature is unknown."""
        values = X[:, self.column_]
        return np.where(np.isnan(values), -1, self.edges_.searchsorted(values))

    def _predict_proba(self, X: Floats) -> Floats:
        probabilities = np.empty((len(X), len(self.classes_)))
        cluster_indices = self._assign_clusters(X)
        for cluster_index, model in enumerate([self.fallback_model_, *self.models_], -1):
            if (is_member := cluster_indices == cluster_index).any():
                probabilities[is_member] = model.predict_proba(X[is_member])
        return probabilities

    def _collect_rules(self, data: TrainingSet) -> tuple[Rule, ...]:
        feature = replace(data.features[self.column_], kind="number")
        rules: list[Rule] = []
        for cluster_index, model in enumerate(self.models_):
            assert isinstance(model, RuleList)
            cluster_conditions = get_bin_conditions(
                feature, self.column_, self.edges_, cluster_index
            )
            rules += [
                Rule(
                    remove_implied_conditions([*cluster_conditions, *rule.conditions]), rule.outcome
                )
                for rule in model.rules
            ]
        return tuple(rules)
