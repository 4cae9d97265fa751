"""Tree ensembles from scikit-learn, with imputation and monotonicity constraints."""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from models_registry.learning.features import Feature, Features, Floats
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.encoding import FeatureEncoder, HotDeckImputer

MAX_ROWS_PER_TREE = 20_000
# These two limits bound a forest's size and fitting time for any number of rows.
MAX_LEAVES = 400
LEVELS_PER_COST_UNIT = 3  # tree levels descended in one unit of `prediction_cost`


class RandomForest(BaseClassifier):
    """A random forest on hot-deck imputed features.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_estimators : int, default=300
        Number of trees.
    random_state : int, default=0
        Seed of the random number generator.
    """

    def __init__(
        self, features: Features | None = None, n_estimators: int = 300, random_state: int = 0
    ) -> None:
        self.features = features
        self.n_estimators = n_estimators
        self.random_state = random_state

    @property
    def prediction_cost(self) -> int:
        return sum(tree.get_depth() for tree in self.model_.estimators_) // LEVELS_PER_COST_UNIT

    def _fit(self, data: TrainingSet) -> None:
        self.imputer_, X = HotDeckImputer.fit(data.X, np.random.default_rng(self.random_state))
        self.encoder_ = FeatureEncoder.fit(X, data.features)
        sample_count = min(len(data), MAX_ROWS_PER_TREE)
        self.model_ = RandomForestClassifier(
            self.n_estimators,
            min_samples_leaf=max(5, sample_count // MAX_LEAVES),
            max_samples=sample_count,
            random_state=self.random_state,
        ).fit(self.encoder_(X), data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.imputer_.average_predictions(self._average_trees, X)

    def _average_trees(self, X: Floats) -> Floats:
        """Equivalent to the forest's `predict_proba`, which spends 30 ms dispatching its trees."""
        points = np.ascontiguousarray(self.encoder_(X), dtype=np.float32)
        total = np.zeros((len(X), len(self.classes_)))
        for tree in self.model_.estimators_:
            total += tree.tree_.predict(points)
        return total / len(self.model_.estimators_)


class MonotoneBoosting(BaseClassifier):
    """Histogram gradient boosting constrained by each feature's direction and option order.

    The constraints apply only to binary classification.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_estimators : int, default=100
        Number of boosting iterations.
    random_state : int, default=0
        Seed of the random number generator.
    """

    def __init__(
        self, features: Features | None = None, n_estimators: int = 100, random_state: int = 0
    ) -> None:
        self.features = features
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        self.imputer_, X = HotDeckImputer.fit(data.X, np.random.default_rng(self.random_state))
        self.order_encodings_ = [
            _build_order_encoding(feature) if feature.kind == "choice" else None
            for feature in data.features
        ]
        constraints = [
            direction
            for feature in data.features
            for direction in _get_monotonic_constraints(feature)
        ]
        self.model_ = HistGradientBoostingClassifier(
            learning_rate=0.06,
            max_iter=self.n_estimators,
            max_depth=3,
            l2_regularization=1,
            monotonic_cst=constraints if data.n_classes == 2 else None,
            early_stopping=False,  # its validation split would ignore groups
            random_state=self.random_state,
        ).fit(self._encode_choices(X), data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.imputer_.average_predictions(
            lambda imputed: self.model_.predict_proba(self._encode_choices(imputed)), X
        )

    def _encode_choices(self, X: Floats) -> Floats:
        pairs = zip(X.T, self.order_encodings_, strict=True)
        return np.column_stack(
            [
                values if encoding is None else encoding[values.astype(int)]
                for values, encoding in pairs
            ]
        )


def _build_order_encoding(feature: Feature) -> Floats:
    """Return the transitive closure of `feature.order`: [i, j] is 1 if risk(i) >= risk(j).

    A model that is non-decreasing in these columns satisfies exactly the declared partial order.
    """
    adjacency = np.zeros((feature.levels, feature.levels))
    for lower, higher in feature.order:
        adjacency[higher, lower] = 1
    return np.isfinite(shortest_path(adjacency)).astype(float)


def _get_monotonic_constraints(feature: Feature) -> list[int]:
    """Return the `monotonic_cst` entries for the encoded columns of `feature`."""
    if feature.kind != "choice":
        return [feature.direction]
    ordered_options = {option for pair in feature.order for option in pair}
    return [int(option in ordered_options) for option in range(feature.levels)]
