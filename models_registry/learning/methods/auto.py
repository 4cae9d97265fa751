"""Method selection by inner cross-validation, so that outer folds also evaluate the selection."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from models_registry.learning.features import Features, Floats
from models_registry.learning.methods.base import BaseBinaryClassifier, TrainingSet
from models_registry.learning.methods.registry import DEFAULT_METHOD, METHODS
from models_registry.learning.validation.comparison import run_corrected_t_test
from models_registry.learning.validation.metrics import compute_auroc
from models_registry.learning.validation.splits import Fold, make_stratified_folds

FOLD_COUNT = 5
# None of these methods embeds training rows or has a row limit, so the selected model has neither.
CHALLENGERS = ("logistic", "naive_bayes", "boosting", "random_forest")


class AutoClassifier(BaseBinaryClassifier):
    """Selects the default method unless a challenger has a significantly higher AUROC.

    Parameters
    ----------
    features : tuple of Feature, default=None
        Description of each column of `X`. None treats every column as a number without a direction.
    challengers : sequence of str, default=CHALLENGERS
        Names of the methods to compare with the default method.
    min_gain : float, default=0.01
        Minimum mean AUROC gain over the default method.
    significance : float, default=0.05
        One-sided significance level, with Bonferroni correction for the challengers.
    random_state : int, default=0
        Seed of the random number generator.

    Attributes
    ----------
    best_method_ : str
        Name of the selected method.
    best_estimator_ : classifier
        The selected method, fitted to all rows.
    mean_gains_ : dict of str to float
        Each challenger's mean AUROC gain over the folds that were evaluated.
    """

    def __init__(
        self,
        features: Features | None = None,
        challengers: Sequence[str] = CHALLENGERS,
        min_gain: float = 0.01,
        significance: float = 0.05,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.challengers = challengers
        self.min_gain = min_gain
        self.significance = significance
        self.random_state = random_state

    def _fit(self, data: TrainingSet) -> None:
        folds = make_stratified_folds(
            data.y, data.groups, n_splits=FOLD_COUNT, random_state=self.random_state
        )
        gains = {}
        if all(len(np.unique(data.y[fold.test])) == 2 for fold in folds):
            default_aurocs = list(self._iter_aurocs(DEFAULT_METHOD, data, folds))
            gains = {
                name: self._compute_gains(name, data, folds, default_aurocs)
                for name in self.challengers
            }
        self.mean_gains_ = {name: float(np.mean(fold_gains)) for name, fold_gains in gains.items()}
        better_methods = [
            name for name, fold_gains in gains.items() if self._is_significant_gain(fold_gains)
        ]
        self.best_method_ = max(
            better_methods, key=self.mean_gains_.__getitem__, default=DEFAULT_METHOD
        )
        self.best_estimator_ = self._fit_method(self.best_method_, data)

    def _predict_proba(self, X: Floats) -> Floats:
        return self.best_estimator_.predict_proba(X)

    def _compute_gains(
        self, name: str, data: TrainingSet, folds: list[Fold], default_aurocs: list[float]
    ) -> list[float]:
        """Return the AUROC gain of method `name` per fold, stopping at the first gain <= 0.

        With `FOLD_COUNT` folds, a challenger with one such fold cannot be significantly better.
        """
        gains = []
        for challenger_auroc, default_auroc in zip(
            self._iter_aurocs(name, data, folds), default_aurocs, strict=True
        ):
            gains.append(challenger_auroc - default_auroc)
            if gains[-1] <= 0:
                break
        return gains

    def _is_significant_gain(self, gains: list[float]) -> bool:
        if min(gains) <= 0:
            return False
        gain = run_corrected_t_test(gains, test_train_ratio=1 / (FOLD_COUNT - 1))
        return gain.value >= self.min_gain and gain.p / 2 < self.significance / len(
            self.challengers
        )

    def _iter_aurocs(self, name: str, data: TrainingSet, folds: list[Fold]) -> Iterator[float]:
        for train, test in folds:
            model = self._fit_method(name, data.take(train))
            yield compute_auroc(data.y[test], model.predict_proba(data.X[test])[:, 1])

    def _fit_method(self, name: str, data: TrainingSet) -> Any:
        return (
            METHODS[name]
            .build_estimator(data.features, self.random_state)
            .fit(data.X, data.y, data.groups)
        )
