"""The scikit-learn estimator of the additive model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from models_registry.learning.additive.fitting import fit_additive_model
from models_registry.learning.additive.predictor import AdditivePredictor
from models_registry.learning.features import EvidencePrior, Features, Floats, resolve_features
from models_registry.learning.rules.mining import mine_rules

VALIDATION_OPTIONS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class AdditiveClassifier(ClassifierMixin, BaseEstimator):
    """Additive logistic regression with a monotonicity constraint per feature.

    NaN is unknown and contributes 0 to the log-odds. Fitting is deterministic.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    random_state : int, default=0
        Seed of the split into rule mining and rule counting halves. It does not affect predictions.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The class labels.
    model_ : AdditiveModel
        The fitted equations.
    """

    def __init__(self, features: Features | None = None, *, random_state: int = 0) -> None:
        self.features = features
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        strata: ArrayLike | None = None,
        evidence: Sequence[EvidencePrior] = (),
        round_knots: bool = True,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Answers, with NaN for unknown.
        y : array-like of shape (n_samples,)
            Binary outcomes.
        groups : array-like of shape (n_samples,), optional
            Patient identifiers. A patient's rows have a total weight of 1.
        strata : array-like of shape (n_samples,), optional
            The study of each row. Each gets its own intercept, and the model keeps their mean.
        evidence : sequence of Evidence
            Published terms. The prior of their columns is centred on them instead of on 0.
        round_knots : bool, default=True
            Whether to round a knot that is a patient's extreme value. Public data do not need it.
        """
        answers, labels = validate_data(self, X, y, **VALIDATION_OPTIONS)
        check_classification_targets(labels)
        if type_of_target(labels) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_, outcome = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y must contain 2 classes, but it has one class.")
        features = resolve_features(self.features, answers.shape[1])
        _check_levels(answers, features)
        sample_weight = np.ones(len(answers))
        if groups is not None:
            check_consistent_length(answers, groups)
            _, group_indices, group_sizes = np.unique(
                groups, return_inverse=True, return_counts=True
            )
            sample_weight /= group_sizes[group_indices]
        stratum_indices = np.zeros(len(answers), dtype=np.intp)
        if strata is not None:
            check_consistent_length(answers, strata)
            stratum_indices = np.unique(strata, return_inverse=True)[1]
        self.model_ = fit_additive_model(
            answers,
            outcome.astype(float),
            sample_weight,
            features,
            strata=stratum_indices,
            evidence=evidence,
            round_knots=round_knots,
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the log-odds of the positive class for each row of `X`."""
        check_is_fitted(self)
        return self.model_.predict_log_odds(
            validate_data(self, X, reset=False, **VALIDATION_OPTIONS)
        )

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class probabilities for `X`, of shape (n_samples, 2)."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the more probable class label for each row of `X`."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(np.intp)]

    def build_predictor(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> AdditivePredictor:
        """Return the fitted model as a `Predictor`, with rules mined from `X` and `y`.

        `X`, `y` and `groups` must be the arguments that were passed to `fit`.
        """
        check_is_fitted(self)
        answers, labels = validate_data(self, X, y, reset=False, **VALIDATION_OPTIONS)
        rules = mine_rules(
            answers,
            labels == self.classes_[1],
            self.model_.features,
            groups=groups,
            random_state=self.random_state,
        )
        return AdditivePredictor(self.model_, rules)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags


def _check_levels(X: Floats, features: Features) -> None:
    """Raise `ValueError` if a categorical column of `X` has a value outside its levels."""
    for feature, values in zip(features, X.T, strict=True):
        level_count = 2 if feature.kind == "binary" else feature.levels
        if (
            feature.kind != "number"
            and not np.isin(values[~np.isnan(values)], range(level_count)).all()
        ):
            raise ValueError(
                f"Feature {feature.name!r} must be an integer from 0 to {level_count - 1}, or NaN."
            )
