"""Naive Bayes on discretized features, with or without rough-set feature selection."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from models_registry.learning.features import Features, Floats, Ints
from models_registry.learning.methods.base import (
    BaseClassifier,
    BaseSubsetClassifier,
    SubsetFitter,
    TrainingSet,
)
from models_registry.learning.methods.class_counts import (
    apply_laplace_smoothing,
    compute_information_gain,
)
from models_registry.learning.methods.discretization import Discretizer
from models_registry.learning.methods.rough_sets import Reduct, find_smallest_reduct


@dataclass(frozen=True)
class NaiveBayesModel:
    """A fitted naive Bayes model. Unknown features are omitted from the likelihood."""

    discretizer: Discretizer
    log_prior: Floats
    # (n_columns, n_bins + 1, n_classes); the last bin is for unknown
    log_likelihood: Floats

    @classmethod
    def from_likelihood(
        cls, discretizer: Discretizer, class_counts: Ints, likelihood: Floats
    ) -> NaiveBayesModel:
        """Build a model from `likelihood`, of shape (n_columns, n_bins, n_classes)."""
        log_likelihood = np.zeros(
            (len(likelihood), discretizer.unknown_code + 1, len(class_counts))
        )
        log_likelihood[:, :-1] = np.log(likelihood)
        return cls(
            discretizer, np.log(apply_laplace_smoothing(class_counts.astype(float))), log_likelihood
        )

    def predict_proba(self, X: Floats) -> Floats:
        by_column = self.log_likelihood[np.arange(X.shape[1]), self.discretizer(X)]
        return softmax(self.log_prior + by_column.sum(axis=1), axis=1)


class NaiveBayes(BaseSubsetClassifier):
    """Categorical naive Bayes with Laplace smoothing of the prior and the likelihoods.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_bins : int, default=5
        Maximum number of equal-frequency bins per numeric feature.
    """

    def __init__(self, features: Features | None = None, n_bins: int = 5) -> None:
        self.features = features
        self.n_bins = n_bins

    def prepare_fitter(self, data: TrainingSet) -> SubsetFitter:
        discretizer = Discretizer.fit(data.X, data.features, self.n_bins)
        codes, bin_counts = discretizer(data.X), discretizer.bin_counts[:, None, None]

        def fit_subset(rows: Ints) -> NaiveBayesModel:
            table = discretizer.count_by_class(codes[rows], data.y[rows], data.n_classes)
            likelihood = (table + 1) / (table.sum(axis=1, keepdims=True) + bin_counts)
            return NaiveBayesModel.from_likelihood(
                discretizer, np.bincount(data.y[rows], minlength=data.n_classes), likelihood
            )

        return fit_subset


class RoughSetBayes(BaseClassifier):
    """Naive Bayes with Jelinek-Mercer smoothing, on the smallest rough-set reduct.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    n_bins : int, default=5
        Maximum number of equal-frequency bins per numeric feature.
    smoothing : float, default=0.1
        Interpolation weight of the marginal distribution in each likelihood, in (0, 1].
    use_reduct : bool, default=True
        Use only the features in the reduct. If False, use all features.

    Attributes
    ----------
    reduct_ : Reduct
        The columns that the model uses.
    """

    def __init__(
        self,
        features: Features | None = None,
        n_bins: int = 5,
        smoothing: float = 0.1,
        use_reduct: bool = True,
    ) -> None:
        self.features = features
        self.n_bins = n_bins
        self.smoothing = smoothing
        self.use_reduct = use_reduct

    def _fit(self, data: TrainingSet) -> None:
        if not 0 < self.smoothing <= 1:
            raise ValueError(f"smoothing must be above 0 and at most 1, not {self.smoothing}.")
        discretizer = Discretizer.fit(data.X, data.features, self.n_bins)
        codes = discretizer(data.X)
        table = discretizer.count_by_class(codes, data.y, data.n_classes)
        all_columns = Reduct(tuple(range(len(table))), is_exact=False)
        reduct = (
            find_smallest_reduct(codes, data.y, compute_information_gain(table))
            if self.use_reduct
            else all_columns
        )
        # An empty positive region has the empty reduct, which is uninformative, so use all columns.
        self.reduct_ = reduct if reduct.columns else all_columns
        likelihood = _smooth_jelinek_mercer(table, self.smoothing)
        likelihood[~np.isin(all_columns.columns, self.reduct_.columns)] = 1
        self.model_ = NaiveBayesModel.from_likelihood(discretizer, np.bincount(data.y), likelihood)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)


def _smooth_jelinek_mercer(table: Floats, smoothing: float) -> Floats:
    """Return per-class likelihoods from `table`, interpolated with the marginal by `smoothing`."""
    pooled = table.sum(axis=2, keepdims=True)
    marginal = pooled / np.maximum(pooled.sum(axis=1, keepdims=True), 1)
    class_totals = table.sum(axis=1, keepdims=True)
    conditional = np.where(class_totals > 0, table / np.maximum(class_totals, 1), marginal)
    # A bin without training rows has the same likelihood in every class.
    return np.where(pooled > 0, (1 - smoothing) * conditional + smoothing * marginal, 1)
