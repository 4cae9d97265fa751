"""Paired comparison of candidates with the baseline model and the published score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models_registry.datasets.overlap import find_lineage_overlap
from models_registry.datasets.training_data import TrainingData
from models_registry.estimation import (
    estimate_with_predictor,
    estimate_with_row_offsets,
    find_answered_rows,
)
from models_registry.learning.features import Floats, Mask
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.learning.validation import metrics, performance
from models_registry.learning.validation.comparison import MetricDifference
from models_registry.learning.validation.model_comparison import PairedModelComparison
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.prevalence import solve_offset
from models_registry.reports.encoding import to_json_compatible
from models_registry.reports.types import DefinedInterval, ModelComparison
from models_registry.serving import ServedModel

BASELINE, PUBLISHED = "live", "published"
SIGNIFICANCE_LEVEL = 0.05
MIN_AUROC_DIFFERENCE = 0.005
MIN_RELATIVE_BRIER_DIFFERENCE = 0.01  # relative to the Brier score of predicting the prevalence
MIN_COMPARISON_CLASS_COUNT = 10


@dataclass(frozen=True, eq=False)
class BaselineScores:
    """The active model's `log_odds`, and the masks of rows that would bias a comparison with it.

    `is_overlap` marks its own training rows, and `is_unscored` rows that get no probability in use.
    """

    model: ServedModel
    log_odds: Floats
    is_overlap: Mask
    is_unscored: Mask

    @classmethod
    def compute(
        cls,
        model: ServedModel,
        offset: float | Floats,
        data: TrainingData,
        sample_prevalence: float | None,
    ) -> BaselineScores:
        """Score `data` with `model`, shifted to `sample_prevalence` or else by `offset`."""
        answers, card = data.answers, model.card
        if sample_prevalence and card.prevalence:
            offset = compute_prevalence_offset(card.prevalence, sample_prevalence)
        elif sample_prevalence:
            pretest = estimate_with_predictor(data.disease, answers, model.predictor).pretest
            offset = solve_offset(pretest, sample_prevalence)
        return cls(
            model,
            estimate_with_row_offsets(data.disease, answers, model.predictor, offset),
            find_lineage_overlap(model.id, data),
            ~find_answered_rows(data.disease, answers, card.required),
        )


@dataclass(frozen=True, eq=False)
class ModelComparator:
    """Compares models on shared test rows. A subset of rows is None if a class is too small.

    Attributes:
        all_rows: Every test row.
        covered_rows: The rows that the published score applies to.
        scored_rows: The rows that get a probability from the baseline.
        unbiased_rows: The scored rows that the baseline was not trained on.
    """

    candidate_count: int
    baseline: BaselineScores | None
    all_rows: PairedModelComparison
    covered_rows: PairedModelComparison | None
    scored_rows: PairedModelComparison | None
    unbiased_rows: PairedModelComparison | None

    @classmethod
    def from_scores(
        cls,
        data: TrainingData,
        out_of_fold_index: OutOfFoldPredictions,
        candidate_scores: dict[str, Floats],
        baseline: BaselineScores | None,
        test_train_ratio: float | None,
    ) -> ModelComparator:
        """Build a comparator from each method's log-odds for the rows of `out_of_fold_index`."""
        published = data.disease.published_score(data.records.answers).ranking[
            out_of_fold_index.row
        ]
        scores = candidate_scores | {PUBLISHED: published}

        def select_rows(mask: Mask) -> PairedModelComparison | None:
            subset = out_of_fold_index.take(mask)
            if min(subset.class_counts) < MIN_COMPARISON_CLASS_COUNT:
                return None
            subset_scores = {name: values[mask] for name, values in scores.items()}
            return PairedModelComparison(subset, subset_scores, test_train_ratio)

        scored_rows = unbiased_rows = None
        if baseline:
            scores[BASELINE] = baseline.log_odds[out_of_fold_index.row]
            scored_rows = select_rows(~baseline.is_unscored[out_of_fold_index.row])
            unbiased_rows = select_rows(
                ~(baseline.is_overlap | baseline.is_unscored)[out_of_fold_index.row]
            )
        all_rows = PairedModelComparison(out_of_fold_index, scores, test_train_ratio)
        covered_rows = select_rows(~np.isnan(published))
        return cls(
            len(candidate_scores), baseline, all_rows, covered_rows, scored_rows, unbiased_rows
        )

    def compare_methods(self, method: str, other_method: str) -> ModelComparison:
        return _compare_models(self.all_rows, method, other_method)

    def compare_with_baseline(self, method: str) -> ModelComparison | None:
        """Compare `method` with the baseline on the least biased subset that is large enough."""
        if not self.baseline:
            return None
        subset = self.unbiased_rows or self.scored_rows or self.all_rows
        rows = np.unique(self.all_rows.predictions.row)
        overlap_count = int(self.baseline.is_overlap[rows].sum())
        return {
            **_compare_models(subset, method, BASELINE, test_count=self.candidate_count),
            "model": str(self.baseline.model.id),
            "version": self.baseline.model.number,
            "seen": overlap_count,
            "is_flattered": bool(overlap_count) and not self.unbiased_rows,
            "unanswered": int(self.baseline.is_unscored[rows].sum()),
            "is_handicapped": not self.scored_rows,
        }

    def compare_with_published_score(self, method: str) -> ModelComparison | None:
        """Compare `method` with the published score, by AUROC only, as it is uncalibrated."""
        if not self.covered_rows:
            return None
        return _compare_models(self.covered_rows, method, PUBLISHED, include_brier=False)

    def estimate_covered_auroc(self, name: str) -> DefinedInterval | None:
        """Return the AUROC of the model `name` on the rows that the published score applies to."""
        if not self.covered_rows:
            return None
        index, scores = self.covered_rows.predictions, self.covered_rows.scores[name]
        return to_json_compatible(metrics.estimate_auroc(index.y, scores, index.group))

    def summarize_model(self, name: str) -> dict[str, Any]:
        """Return the summary metrics of the model `name` on all test rows."""
        predictions = replace(self.all_rows.predictions, log_odds=self.all_rows.scores[name])
        return performance.summarize_performance(predictions)


def _compare_models(
    subset: PairedModelComparison,
    name: str,
    other_name: str,
    *,
    test_count: int = 1,
    include_brier: bool = True,
) -> ModelComparison:
    """Test whether the model `name` differs from `other_name` significantly and materially.

    An improvement is Bonferroni-corrected for `test_count` candidates. A degradation is not.
    """
    auroc, brier = subset.compare_pair(name, other_name)
    prevalence = subset.predictions.y.mean()
    gains: dict[str, tuple[float, MetricDifference]] = {
        "auroc": (auroc.value / MIN_AUROC_DIFFERENCE, auroc)
    }
    if include_brier:
        gains["brier"] = (
            -brier.value / (MIN_RELATIVE_BRIER_DIFFERENCE * prevalence * (1 - prevalence)),
            brier,
        )
    improved = [
        key
        for key, (gain, test) in gains.items()
        if gain >= 1 and test.p * test_count < SIGNIFICANCE_LEVEL
    ]
    degraded = [
        key for key, (gain, test) in gains.items() if gain <= -1 and test.p < SIGNIFICANCE_LEVEL
    ]
    result = {
        "patients": sum(subset.predictions.class_counts),
        "test": "corrected t-test" if subset.is_by_fold else "DeLong’s test",
        "auroc": auroc,
        "brier": brier if include_brier else None,
        "verdict": ("within_noise", "better", "worse", "mixed")[
            bool(improved) + 2 * bool(degraded)
        ],
        "decided_by": [key for key in gains if key in (*improved, *degraded)],
    }
    return to_json_compatible(result)
