"""Linear discriminant analysis: class-independent, class-dependent and on PLS scores."""

import warnings

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax
from sklearn.covariance import shrunk_covariance
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.methods.base import BaseClassifier, TrainingSet
from models_registry.learning.methods.encoding import FeatureEncoder


class _RegularizedCovariance:
    """A covariance estimator that stays invertible with constant columns or a single row."""

    def __init__(self, shrinkage: float) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Floats) -> _RegularizedCovariance:
        centred = X - X.mean(axis=0)
        shrunk = shrunk_covariance(centred.T @ centred / len(X), self.shrinkage)
        self.covariance_ = shrunk + 1e-6 * np.eye(X.shape[1])
        return self


def _fit_pooled_lda(X: Floats, y: Ints) -> LinearDiscriminantAnalysis:
    return LinearDiscriminantAnalysis(
        solver="lsqr", covariance_estimator=_RegularizedCovariance(0)
    ).fit(X, y)


class ClassIndependentLDA(BaseClassifier):
    """LDA with one transform, computed from the pooled within-class covariance.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    """

    def __init__(self, features: Features | None = None) -> None:
        self.features = features

    def _fit(self, data: TrainingSet) -> None:
        self.encoder_ = FeatureEncoder.fit(data.X, data.features)
        self.model_ = _fit_pooled_lda(self.encoder_(data.X), data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(self.encoder_(X))


class ClassDependentLDA(BaseClassifier):
    """LDA with one transform per class, which maximizes between-class over within-class scatter.

    The distance from a row to each class mean is measured in that class's transformed space.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    shrinkage : float, default=0.1
        Shrinkage of each class covariance towards a scaled identity matrix, from 0 to 1.
    """

    def __init__(self, features: Features | None = None, shrinkage: float = 0.1) -> None:
        self.features = features
        self.shrinkage = shrinkage

    def _fit(self, data: TrainingSet) -> None:
        self.encoder_ = FeatureEncoder.fit(data.X, data.features)
        X = self.encoder_(data.X)
        class_rows = [X[data.y == label] for label in range(data.n_classes)]
        self.priors_ = np.bincount(data.y) / len(data)
        self.means_ = np.array([rows.mean(axis=0) for rows in class_rows])
        offsets = self.means_ - X.mean(axis=0)
        between_scatter = (offsets.T * self.priors_) @ offsets
        n_components = min(data.n_classes - 1, X.shape[1])
        within_scatters = (
            _RegularizedCovariance(self.shrinkage).fit(rows).covariance_ for rows in class_rows
        )
        self.transforms_ = np.array(
            [eigh(between_scatter, scatter)[1][:, -n_components:] for scatter in within_scatters]
        )

    def _predict_proba(self, X: Floats) -> Floats:
        offsets = (self.encoder_(X) - self.means_[:, None]) @ self.transforms_
        return softmax(np.log(self.priors_) - (offsets**2).sum(axis=2).T / 2, axis=1)


class PLSDA(BaseClassifier):
    """Partial least squares projection followed by LDA on the scores.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_components : int, default=3
        Maximum number of PLS components. At least one is kept.
    min_redundancy : float, default=0.025
        Components are kept until one explains less than this fraction of the variance of the class
        indicators.

    Attributes
    ----------
    redundancy_ : ndarray
        The fraction of variance explained by each computed component.
    """

    def __init__(
        self, features: Features | None = None, n_components: int = 3, min_redundancy: float = 0.025
    ) -> None:
        self.features = features
        self.n_components = n_components
        self.min_redundancy = min_redundancy

    def _fit(self, data: TrainingSet) -> None:
        self.encoder_ = FeatureEncoder.fit(data.X, data.features)
        X, Y = self.encoder_(data.X), np.eye(data.n_classes)[data.y]
        Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
        rotations = _compute_pls_rotations(X, Y, self.n_components)
        scores = X @ rotations
        variance = np.maximum(scores.var(axis=0), 1e-12)
        self.redundancy_ = ((Y.T @ scores / len(X)) ** 2).mean(axis=0) / variance
        component_count = max(int(np.cumprod(self.redundancy_ >= self.min_redundancy).sum()), 1)
        self.rotations_ = rotations[:, :component_count].copy()
        self.model_ = _fit_pooled_lda(scores[:, :component_count], data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(self.encoder_(X) @ self.rotations_)


def _compute_pls_rotations(X: Floats, Y: Floats, n_components: int) -> Floats:
    """Return up to `n_components` PLS rotations of `X` for the targets `Y`, as columns."""
    # The number of PLS components is limited by the rank of the Krylov subspace.
    scatter, krylov_blocks = X.T @ X / len(X), [X.T @ Y / len(X)]
    for _ in range(n_components - 1):
        krylov_blocks.append(scatter @ krylov_blocks[-1])
    n_components = min(n_components, np.linalg.matrix_rank(np.hstack(krylov_blocks), tol=1e-8))
    if not n_components:
        return np.zeros((X.shape[1], 1))
    with warnings.catch_warnings():
        # Y is fully explained
        warnings.filterwarnings("ignore", "y residual is constant")
        return PLSRegression(n_components, scale=False).fit(X, Y).x_rotations_
