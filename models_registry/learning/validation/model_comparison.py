"""Compare several models on the same out-of-fold rows."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from models_registry.learning.features import Floats
from models_registry.learning.validation.comparison import (
    MetricDifference,
    run_corrected_t_test,
    run_delong_test,
    run_paired_mean_test,
)
from models_registry.learning.validation.metrics import compute_auroc
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.learning.validation.splits import make_bootstrap_folds

MIN_FOLDS = 5
SELECTION_RESAMPLES = 30


class PairedModelComparison:
    """Paired tests between models. `scores` maps model names to log-odds for `predictions`.

    If `test_train_ratio` is given, the folds are resamples of one dataset and the corrected t-test
    is applied to per-fold metrics. Otherwise, or if fewer than `MIN_FOLDS` folds have both classes,
    per-row tests are used.
    """

    def __init__(
        self,
        predictions: OutOfFoldPredictions,
        scores: Mapping[str, Floats],
        test_train_ratio: float | None,
    ) -> None:
        self.predictions = predictions
        self.scores = scores
        self._test_train_ratio = test_train_ratio
        folds = (np.flatnonzero(predictions.fold == fold) for fold in np.unique(predictions.fold))
        self._fold_rows = [rows for rows in folds if 0 < predictions.y[rows].sum() < len(rows)]
        self._fold_metrics: dict[str, Floats] = {}
        self.is_by_fold = test_train_ratio is not None and len(self._fold_rows) >= MIN_FOLDS

    def compare_pair(self, first: str, second: str) -> tuple[MetricDifference, MetricDifference]:
        """Return the AUROC and Brier score of model `first` minus those of model `second`."""
        if self._test_train_ratio and self.is_by_fold:
            aurocs, losses = self._get_fold_metrics(first) - self._get_fold_metrics(second)
            return (
                run_corrected_t_test(aurocs, test_train_ratio=self._test_train_ratio),
                run_corrected_t_test(losses, test_train_ratio=self._test_train_ratio),
            )
        y, group = self.predictions.y, self.predictions.group
        return (
            run_delong_test(y, self.scores[first], self.scores[second], group),
            run_paired_mean_test(
                self._compute_brier_losses(first) - self._compute_brier_losses(second), group
            ),
        )

    def estimate_selection_bias(
        self, selected_model: str, candidates: list[str], *, random_state: int
    ) -> float:
        """Return the AUROC optimism from selecting `selected_model` among `candidates`.

        Selection is repeated on bootstrap resamples and evaluated out of bag, as in Tsamardinos et
        al., Mach Learn 2018;107:1895.
        """
        _, first_rows, row = np.unique(self.predictions.row, return_index=True, return_inverse=True)
        y, group = self.predictions.y[first_rows], self.predictions.group[first_rows]
        mean_scores = {
            name: np.bincount(row, self.scores[name]) / np.bincount(row) for name in candidates
        }
        differences = []
        for in_bag, out_of_bag in make_bootstrap_folds(
            y, group, n_resamples=SELECTION_RESAMPLES, random_state=random_state
        ):
            aurocs = [compute_auroc(y[in_bag], mean_scores[name][in_bag]) for name in candidates]
            resampled_choice = candidates[int(np.argmax(aurocs))]
            differences.append(
                compute_auroc(y[out_of_bag], mean_scores[selected_model][out_of_bag])
                - compute_auroc(y[out_of_bag], mean_scores[resampled_choice][out_of_bag])
            )
        return max(float(np.nan_to_num(differences).mean()), 0.0)

    def _compute_brier_losses(self, name: str) -> Floats:
        return (expit(self.scores[name]) - self.predictions.y) ** 2

    def _get_fold_metrics(self, name: str) -> Floats:
        """Return the cached AUROC and Brier score of model `name`, of shape (2, n_folds)."""
        if name not in self._fold_metrics:
            y = self.predictions.y
            score = self.scores[name]
            losses = self._compute_brier_losses(name)
            fold_metrics = [
                (compute_auroc(y[rows], score[rows]), losses[rows].mean())
                for rows in self._fold_rows
            ]
            self._fold_metrics[name] = np.array(fold_metrics).T
        return self._fold_metrics[name]
