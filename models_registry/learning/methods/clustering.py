"""Classifiers that predict the class distribution of the nearest cluster."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from models_registry.learning.features import Features, Floats, Ints, resolve_features
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.class_counts import apply_laplace_smoothing
from models_registry.learning.methods.discretization import Discretizer
from models_registry.learning.methods.encoding import FeatureEncoder, HotDeckImputer

# The centre of a smaller cluster would approximately disclose an individual's record.
MIN_CLUSTER_SIZE = 5


class KMeansClassifier(BaseClassifier):
    """Predicts the smoothed class distribution of the nearest k-means cluster.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_clusters : int, default=8
        Maximum number of clusters. Clusters with fewer than `MIN_CLUSTER_SIZE` rows are dropped.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.
    random_state : int, default=0
        Seed of the random number generator.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_encoded_columns)
        Cluster centres in the encoded space.
    """

    def __init__(
        self,
        features: Features | None = None,
        n_clusters: int = 8,
        balanced: bool = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.n_clusters = n_clusters
        self.balanced = balanced
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        _, imputed = HotDeckImputer.fit(data.X, np.random.default_rng(self.random_state))
        self.encoder_ = FeatureEncoder.fit(imputed, data.features)
        points = self.encoder_(imputed)
        centres = self._fit_centres(points)
        cluster_sizes = np.bincount(_assign_clusters(points, centres), minlength=len(centres))
        self.cluster_centers_ = centres[
            cluster_sizes >= min(MIN_CLUSTER_SIZE, int(cluster_sizes.max()))
        ]
        counts = np.zeros((len(self.cluster_centers_), data.n_classes))
        np.add.at(
            counts, (_assign_clusters(points, self.cluster_centers_), data.y), data.sample_weight
        )
        self.cluster_probabilities_ = apply_laplace_smoothing(counts)

    def _fit_centres(self, points: Floats) -> Floats:
        n_clusters = min(self.n_clusters, len(np.unique(points, axis=0)))
        return (
            KMeans(n_clusters, n_init=3, random_state=self.random_state)
            .fit(points)
            .cluster_centers_
        )

    def _predict_proba(self, X: Floats) -> Floats:
        return self.cluster_probabilities_[
            _assign_clusters(self.encoder_(X), self.cluster_centers_)
        ]


class EntropyMeanClustering(KMeansClassifier):
    """k-means on the distinct rows, initialized with those of lowest surprisal.

    The parameters and attributes are those of `KMeansClassifier`.
    """

    def _fit_centres(self, points: Floats) -> Floats:
        candidates = sort_candidates_by_entropy(points)
        initial_centres = candidates[: self.n_clusters]
        return (
            KMeans(len(initial_centres), init=initial_centres, n_init=1)
            .fit(candidates)
            .cluster_centers_
        )


def sort_candidates_by_entropy(points: Floats) -> Floats:
    """Return the distinct `points` by descending frequency, then by ascending surprisal."""
    candidates, duplicate_counts = np.unique(points, axis=0, return_counts=True)
    discretizer = Discretizer.fit(points, resolve_features(None, points.shape[1]), 5)
    frequency = discretizer.count_by_class(
        discretizer(points), np.zeros(len(points), dtype=np.intp), 1
    )[:, :, 0]
    surprisal = -np.log(frequency[np.arange(points.shape[1]), discretizer(candidates)]).sum(axis=1)
    return candidates[np.lexsort((surprisal, -duplicate_counts))]


def _assign_clusters(points: Floats, centres: Floats) -> Ints:
    return cdist(points, centres, "sqeuclidean").argmin(axis=1)
