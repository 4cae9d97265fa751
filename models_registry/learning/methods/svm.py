"""A support vector machine with a Gaussian kernel."""

import numpy as np
from scipy.special import softmax
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.encoding import FeatureEncoder, HotDeckImputer

MAX_KERNEL_CELLS = 130_000  # size limit of one kernel matrix, to fit the CPU cache


class SupportVectorMachine(BaseClassifier):
    """An RBF-kernel SVM. Margins are treated as log-odds, so calibration is Platt scaling.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    C : float, default=1.0
        Inverse regularization strength.
    balanced : bool, default=False
        Weight the classes so that each has the total weight of the rarest class.
    random_state : int, default=0
        Seed of the random number generator.
    """

    def __init__(
        self,
        features: Features | None = None,
        C: float = 1.0,
        balanced: bool = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.C = C
        self.balanced = balanced
        self.random_state = random_state

    @property
    def prediction_cost(self) -> int:
        return len(self.model_.support_vectors_)

    def _fit(self, data: TrainingSet) -> None:
        self.imputer_, X = HotDeckImputer.fit(data.X, np.random.default_rng(self.random_state))
        self.encoder_ = FeatureEncoder.fit(X, data.features)
        self.model_ = SVC(
            C=self.C,
            gamma=1 / len(self.encoder_.source_columns),
            class_weight=dict(enumerate(data.class_weights)),
        )
        self.model_.fit(self.encoder_(X), data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return softmax(self.imputer_.average_predictions(self._compute_margins, X), axis=1)

    def _compute_margins(self, X: Floats) -> Floats:
        """Return the decision values for complete `X`, of shape (n_samples, n_classes)."""
        points, svm = self.encoder_(X), self.model_
        if len(self.classes_) > 2:
            return svm.decision_function(points)
        # Equivalent to `decision_function`, but several times faster as a matrix product.
        # -|p - v|² is the product of [2p, -|p|², -1] and [v, 1, |v|²].
        vectors = svm.support_vectors_
        left = svm.gamma * np.column_stack(
            [2 * points, -np.square(points).sum(axis=1), -np.ones(len(points))]
        )
        right = np.vstack([vectors.T, np.ones(len(vectors)), np.square(vectors).sum(axis=1)])
        margins = np.zeros((len(X), 2))
        for batch in gen_batches(len(X), max(MAX_KERNEL_CELLS // len(vectors), 1)):
            kernel = left[batch] @ right
            margins[batch, 1] = np.exp(kernel, out=kernel) @ svm.dual_coef_[0] + svm.intercept_[0]
        return margins
