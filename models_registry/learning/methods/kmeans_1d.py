"""One-dimensional k-means with the five initializations of Shouman et al. (2013).

scikit-learn relocates empty clusters, which would remove the differences between the
initializations. Here an empty cluster keeps its centre and can gain members later.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models_registry.learning.features import Floats

Initializer = Callable[[Floats, int, np.random.Generator], Floats]

FIXED_INITIALIZERS: dict[str, Initializer] = {
    "inlier": lambda values, n_clusters, _: values.min() - np.arange(n_clusters),
    "outlier": lambda values, n_clusters, _: values.max() - np.arange(n_clusters),
    "range": lambda values, n_clusters, _: (
        np.ptp(values) / n_clusters * np.arange(1, n_clusters + 1)
    ),
}
RANDOM_INITIALIZERS: dict[str, Initializer] = {
    "random_row": lambda values, n_clusters, rng: _sample_values(values, n_clusters, rng),
    "random_attribute": lambda values, n_clusters, rng: _sample_values(
        np.unique(values), n_clusters, rng
    ),
}
INITIALIZERS = FIXED_INITIALIZERS | RANDOM_INITIALIZERS
MAX_ITERATIONS = 1000


@dataclass(frozen=True)
class KMeans1D:
    """The sorted known values of a column and their cumulative sums."""

    values: Floats
    cumulative_sums: Floats

    @classmethod
    def from_column(cls, column: Floats) -> KMeans1D:
        values = np.sort(column[~np.isnan(column)])
        return cls(values, np.concatenate([[0], values.cumsum()]))

    def find_boundaries(self, init: str, n_clusters: int, rng: np.random.Generator) -> Floats:
        """Run k-means from the initializer `init`, and return the midpoints between its centres."""
        if not len(self.values):
            return np.empty(0)
        centres = self.run_lloyd(INITIALIZERS[init](self.values, n_clusters, rng))
        return (centres[:-1] + centres[1:]) / 2

    def run_lloyd(self, centres: Floats) -> Floats:
        """Run Lloyd's algorithm from `centres`, and return the centres of the non-empty clusters.

        In one dimension each cluster is a contiguous slice of the sorted values.
        """
        centres = np.sort(centres).astype(float)
        bounds = np.full(len(centres) + 1, len(self.values))
        bounds[0] = 0
        for _ in range(MAX_ITERATIONS):
            bounds[1:-1] = self.values.searchsorted((centres[:-1] + centres[1:]) / 2, "right")
            cluster_sizes, totals = bounds[1:] - bounds[:-1], self.cumulative_sums[bounds]
            sums, is_occupied = totals[1:] - totals[:-1], cluster_sizes > 0
            updated_centres = centres.copy()
            np.divide(sums, cluster_sizes, out=updated_centres, where=is_occupied)
            if (updated_centres == centres).all():
                break
            centres = np.sort(updated_centres)
        return centres[cluster_sizes > 0]


def _sample_values(values: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    return rng.choice(values, min(n_clusters, len(values)), replace=False)
