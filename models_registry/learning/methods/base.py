"""Base classes that implement scikit-learn's conventions for every method."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from models_registry.learning.features import Features, Floats, Ints, Mask, resolve_features
from models_registry.learning.rules.bitsets import RowBitsets


@dataclass(frozen=True)
class TrainingSet:
    """Validated training arrays. `y` and `groups` are indices from 0."""

    X: Floats
    y: Ints
    features: Features
    class_weights: Floats
    groups: Ints

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @cached_property
    def sample_weight(self) -> Floats:
        """The class weight of each row."""
        return self.class_weights[self.y]

    def take(self, rows: Ints | Mask) -> TrainingSet:
        """Return the subset selected by `rows`, an index array or a mask."""
        return replace(self, X=self.X[rows], y=self.y[rows], groups=self.groups[rows])

    def build_bitsets(self) -> RowBitsets:
        return RowBitsets(self.X, self.y, self.class_weights)


class BaseClassifier(ClassifierMixin, BaseEstimator):
    """Validates input and encodes labels. Subclasses implement `_fit` and `_predict_proba`.

    If a subclass has a `balanced` parameter that is True, each class gets the total weight of the
    rarest class. Its probabilities then assume equal prevalence, and its rules remain informative
    for a rare outcome.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    features: Features | None

    @property
    def prediction_cost(self) -> int:
        """The cost of predicting a row, in units of one neighbour's distance. 0 if negligible."""
        return 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, with NaN for unknown.
        y : array-like of shape (n_samples,)
            Class labels.
        groups : array-like of shape (n_samples,), optional
            Patient identifiers. Internal splits keep each group in one set.
        """
        X_validated, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        check_classification_targets(labels)
        check_consistent_length(X_validated, groups)
        self.classes_, class_indices, class_counts = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        if len(class_counts) < 2:
            raise ValueError("y must contain at least 2 classes, but it has one class.")
        if len(class_counts) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(class_counts)} classes."
            )
        class_weights = (
            class_counts.min() / class_counts
            if getattr(self, "balanced", False)
            else np.ones(len(class_counts))
        )
        group_keys = np.arange(len(X_validated)) if groups is None else np.asarray(groups)
        features = resolve_features(self.features, X_validated.shape[1])
        group_indices = np.unique(group_keys, return_inverse=True)[1]
        self._fit(TrainingSet(X_validated, class_indices, features, class_weights, group_indices))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class probabilities for `X`, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        X_validated = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False
        )
        return self._predict_proba(X_validated)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable class label for each row of `X`."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _fit(self, data: TrainingSet) -> None:
        """Fit to validated `data`, and store the result in attributes that end with `_`."""
        raise NotImplementedError

    def _predict_proba(self, X: Floats) -> Floats:
        """Return the class probabilities for validated `X`."""
        raise NotImplementedError


class BaseBinaryClassifier(BaseClassifier):
    """A classifier whose `fit` rejects more than two classes."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class ProbabilityModel(Protocol):
    """A fitted model that maps rows to class probabilities."""

    def predict_proba(self, X: Floats) -> Floats: ...


class SubsetFitter(Protocol):
    """Fits a model to the given row indices of a prepared training set."""

    def __call__(self, rows: Ints) -> ProbabilityModel: ...


class BaseSubsetClassifier(BaseClassifier):
    """A classifier that preprocesses all rows once and can then be fitted to any subset.

    `ClusterHybrid` uses this to fit one model per cluster.
    """

    def prepare_fitter(self, data: TrainingSet) -> SubsetFitter:
        """Preprocess `data` and return a function that fits a model to a subset of its rows."""
        raise NotImplementedError

    def _fit(self, data: TrainingSet) -> None:
        self.model_ = self.prepare_fitter(data)(np.arange(len(data)))

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)
