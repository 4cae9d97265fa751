"""The job that refits a version's validation folds for its learning curve and predictions."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from diagnosis_site import __version__
from diagnosis_site.exceptions import ServiceError
from diagnosis_site.jobs.context import JobContext
from models_registry.datasets.snapshots import DATASET_CHANGED_MESSAGE, load_dataset
from models_registry.datasets.training_data import MIN_CLASS_COUNT, TrainingData
from models_registry.learning.features import Floats, Ints
from models_registry.learning.validation.metrics import estimate_auroc, estimate_brier_score
from models_registry.learning.validation.splits import Fold
from models_registry.models import Dataset, ModelVersion, Publication
from models_registry.publication.participants import build_participant_rows
from models_registry.publication.types import LearningCurvePoint, RecordAnalysis
from models_registry.reports import charts
from models_registry.serialization import ModelLoadError
from models_registry.serving import get_served_model
from models_registry.training.candidates import Candidate
from models_registry.training.planning import build_validation_plan
from models_registry.training.settings import RECALIBRATION, TrainingSettings

TRAINING_FRACTIONS = (0.125, 0.25, 0.5, 0.75, 1.0)
PROBABILITY_DECIMALS = 3


def analyze_records(job: JobContext) -> None:
    """Store the participants, learning curve and held-out predictions of the job's version."""
    assert job.job.subject
    version = ModelVersion.objects.defer_content().get(id=job.job.subject)
    assert version.run
    assert version.run.dataset
    dataset, settings = version.run.dataset, TrainingSettings.from_json(version.run.settings)
    data = load_dataset(dataset)
    plan = build_validation_plan(data, settings)
    try:
        base = get_served_model(version.parent_id) if version.parent_id else None
    except ModelLoadError as error:
        raise ServiceError(str(error)) from error
    method = RECALIBRATION if version.card["recalibrated"] else version.method
    candidate = Candidate(data, method, settings.seed, base, dataset.sampling == "case_control")
    folds = _drop_repeated_test_rows(plan.folds)
    test_rows = np.concatenate([fold.test for fold in folds])
    curve = []
    for index, fraction in enumerate(TRAINING_FRACTIONS):
        samples = [
            Fold(_sample_rows(data, fold.train, fraction, settings.seed), fold.test)
            for fold in folds
        ]
        smallest_class = min(min(data.count_classes(sample.train)) for sample in samples)
        if smallest_class < MIN_CLASS_COUNT // 2:
            continue
        try:
            log_odds = _predict_folds(job, candidate, samples, index)
        except ServiceError, ArithmeticError, ValueError:
            if fraction == 1:
                raise
            continue  # the method cannot be fitted to this subsample
        curve.append(_build_point(data, samples, test_rows, log_odds))
    analysis: RecordAnalysis = {
        "participants": build_participant_rows(data, plan.final_rows, candidate.inputs),
        "learning_curve": curve,
        "learning_curve_chart": _render_learning_curve(curve) if len(curve) > 1 else "",
        "release": __version__,
    }
    probabilities = expit(log_odds).round(PROBABILITY_DECIMALS)
    # Sorting makes the order a function of the published values alone.
    predictions = sorted(zip(probabilities.tolist(), data.y[test_rows].tolist(), strict=True))
    with job.finish_in_transaction():
        # With this lock, a concurrent erasure either commits first or deletes the predictions.
        if Dataset.objects.select_for_update().only("reduced_at").get(id=dataset.id).reduced_at:
            raise ServiceError(DATASET_CHANGED_MESSAGE)
        Publication.objects.filter(version=version).update(
            analysis=analysis, predictions=predictions
        )


def _drop_repeated_test_rows(folds: Sequence[Fold]) -> list[Fold]:
    """Return the `folds` that test a row for the first time, with only those test rows."""
    first_folds, tested_rows = [], np.empty(0, dtype=np.intp)
    for train, test in folds:
        if len(new_rows := np.setdiff1d(test, tested_rows)):
            first_folds.append(Fold(train, new_rows))
            tested_rows = np.append(tested_rows, new_rows)
    return first_folds


def _sample_rows(data: TrainingData, rows: Ints, fraction: float, seed: int) -> Ints:
    """Return the `rows` of `fraction` of each class's groups. One `seed` gives nested samples."""
    generator, groups = np.random.default_rng(seed), data.groups[rows]
    positive_groups = np.unique(groups[data.y[rows] == 1])
    selected_groups = [
        generator.permutation(stratum)[: math.ceil(fraction * len(stratum))]
        for stratum in (positive_groups, np.setdiff1d(groups, positive_groups))
    ]
    return rows[np.isin(groups, np.concatenate(selected_groups))]


def _predict_folds(
    job: JobContext, candidate: Candidate, folds: Sequence[Fold], fraction_index: int
) -> Floats:
    log_odds = []
    for index, (train, test) in enumerate(folds):
        job.report_progress((fraction_index + index / len(folds)) / len(TRAINING_FRACTIONS))
        log_odds.append(candidate.predict_fold(train, test))
    return np.concatenate(log_odds)


def _build_point(
    data: TrainingData, folds: Sequence[Fold], test_rows: Ints, log_odds: Floats
) -> LearningCurvePoint:
    y = data.y[test_rows]
    auroc = estimate_auroc(y, log_odds, data.groups[test_rows])
    return {
        "training_records": round(sum(len(np.unique(fold.train)) for fold in folds) / len(folds)),
        "auroc": float(auroc.value),
        "auroc_low": float(auroc.low),
        "auroc_high": float(auroc.high),
        "brier": float(estimate_brier_score(y, expit(log_odds)).value),
    }


def _render_learning_curve(curve: list[LearningCurvePoint]) -> str:
    sizes = [point["training_records"] for point in curve]
    low, high = [point["auroc_low"] for point in curve], [point["auroc_high"] for point in curve]
    with charts.create_axes("Training records", "Held-out AUROC, 95% interval") as axes:
        axes.fill_between(sizes, low, high, color=charts.INTERVAL_COLOR, linewidth=0)
        axes.plot(sizes, [point["auroc"] for point in curve], "o-", color=charts.PRIMARY_COLOR)
        axes.set_xlim(left=0)
        return charts.render_data_url(axes)
