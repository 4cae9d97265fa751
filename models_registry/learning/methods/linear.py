"""Logistic regression, binary and multinomial."""

from sklearn.linear_model import LogisticRegression

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseBinaryClassifier, BaseClassifier, TrainingSet
from models_registry.learning.methods.encoding import FeatureEncoder


class MultinomialLogistic(BaseClassifier):
    """Softmax regression on standardized features.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    alpha : float, default=1.0
        Strength of the L2 penalty, which keeps the coefficients finite for separable data.
    """

    def __init__(self, features: Features | None = None, alpha: float = 1.0) -> None:
        self.features = features
        self.alpha = alpha

    def _fit(self, data: TrainingSet) -> None:
        self.encoder_ = FeatureEncoder.fit(data.X, data.features)
        self.model_ = LogisticRegression(alpha=self.alpha, max_iter=1000)
        self.model_.fit(self.encoder_(data.X), data.y)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.model_.predict_proba(self.encoder_(X))


class BinaryLogistic(BaseBinaryClassifier, MultinomialLogistic):
    """Logistic regression for two classes. The parameters are those of `MultinomialLogistic`."""
