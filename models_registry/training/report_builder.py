"""Conversion of a run's fits into model versions, reports and a leaderboard."""

from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np
from django.utils import timezone

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.ids import new_ids
from models_registry.datasets.training_data import TrainingData
from models_registry.learning.features import Floats
from models_registry.learning.methods.registry import METHODS
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.model_card import ModelCard
from models_registry.models import Fit, ModelVersion, Report, TrainingRun
from models_registry.numbering import save_with_next_number
from models_registry.prevalence import compute_mean_prevalence, get_row_offsets
from models_registry.reports.charts import render_charts
from models_registry.reports.encoding import to_json_compatible
from models_registry.reports.leaderboard import BASELINE, PUBLISHED, BaselineScores, ModelComparator
from models_registry.reports.metrics import assess_sample_size, compute_metrics
from models_registry.reports.types import (
    Leaderboard,
    LeaderboardEntry,
    ValidationMetrics,
    ValidationRow,
)
from models_registry.reports.verdicts import (
    build_verdict,
    describe_comparison_bias,
    describe_selection_bias,
)
from models_registry.selectors import get_policies_by_clinic
from models_registry.serving import MODEL_DESTROYED_MESSAGE, get_active_model
from models_registry.training.description import build_model_card
from models_registry.training.planning import ValidationPlan
from models_registry.training.settings import BASE_METHODS, METHOD_TITLES, RECALIBRATION, UPDATE


@dataclass(frozen=True)
class CandidateResult:
    """One method's final `fit` and validation, and the id of the version that it will become."""

    version_id: UUID
    fit: Fit
    metrics: ValidationMetrics
    charts: dict[str, str]


@dataclass(frozen=True)
class RunResults:
    """The input of `save_run_results`. `candidates` are in descending order of AUROC."""

    candidates: list[CandidateResult]
    leaderboard: Leaderboard


def build_run_results(
    run: TrainingRun, data: TrainingData, plan: ValidationPlan, failures: dict[str, str]
) -> RunResults:
    """Evaluate each method of `run` that is not in `failures`. Writes nothing to the database."""
    assert run.dataset
    methods = [method for method in run.settings["methods"] if method not in failures]
    fits = {method: list(run.fits.filter(method=method).order_by("fold")) for method in methods}
    index = _build_out_of_fold_index(data, plan)
    model, policies = get_active_model(run.disease), get_policies_by_clinic(run.disease)
    clinic_ids = data.records.clinic_ids
    site_prevalence = compute_mean_prevalence(
        {clinic_id: policy.prevalence for clinic_id, policy in policies.items()}, clinic_ids
    )

    # A case-control test set has an arbitrary prevalence, so every model is shifted to it.
    # On a cohort, models are scored as they would be served, without using its outcomes.
    is_case_control = run.dataset.summary["tested_sampling"] == "case_control"
    target_prevalence = sample_prevalence = float(index.y.mean()) if is_case_control else None
    if run.dataset.sampling == "case_control":
        target_prevalence = sample_prevalence or site_prevalence
    scores = {
        method: _read_log_odds(fits[method][1:], index, target_prevalence) for method in methods
    }
    baseline = None
    if model:
        # One offset for all rows: an offset per clinic would add discrimination to one side only.
        offset = float(get_row_offsets(model, policies, clinic_ids).mean())
        baseline = BaselineScores.compute(model, offset, data, sample_prevalence)
    comparator = ModelComparator.from_scores(data, index, scores, baseline, plan.test_train_ratio)

    def evaluate_method(method: str) -> ValidationMetrics:
        final_fit, *fold_fits = fits[method]
        details, is_recalibration = final_fit.details, method == RECALIBRATION
        predictions = replace(index, log_odds=scores[method])
        prevalence = site_prevalence if is_case_control else None
        return to_json_compatible(
            {
                "protocol": plan.name,
                "fitted_method": details["fitted_method"],
                "is_recalibration": is_recalibration,
                "is_case_control": is_case_control,
                **compute_metrics(data, predictions, details, prevalence=prevalence),
                "sample_size": assess_sample_size(
                    predictions,
                    details,
                    is_recalibration=is_recalibration,
                    is_update=method == UPDATE,
                ),
                "against_live": comparator.compare_with_baseline(method),
                "against_published": comparator.compare_with_published_score(method),
                "validation_seconds": sum(fit.seconds for fit in fold_fits),
                **{
                    key: details[key]
                    for key in ("training_seconds", "directions", "rules", "rule_fit")
                },
            }
        )

    metrics = {method: evaluate_method(method) for method in methods}
    ranking = sorted(methods, key=lambda method: -metrics[method]["auroc"]["value"])
    candidates = [
        CandidateResult(
            version_id, fits[method][0], metrics[method], render_charts(metrics[method])
        )
        for method, version_id in zip(ranking, new_ids(len(ranking)), strict=True)
    ]
    can_update = bool(model and ModelVersion.objects.filter(id=model.id, format="json").exists())
    _add_verdicts(candidates, comparator, run.settings["seed"], can_update=can_update)
    return RunResults(candidates, _build_leaderboard(data, candidates, comparator, failures))


def save_run_results(run: TrainingRun, results: RunResults) -> None:
    """Create a version and a report for each candidate, and mark `run` as succeeded."""
    for candidate in results.candidates:
        version = _build_version(run, candidate, results.leaderboard)
        save_with_next_number(version)
        Report.objects.create(version=version, figures=candidate.metrics, charts=candidate.charts)
    TrainingRun.objects.filter(id=run.id).update(
        leaderboard=results.leaderboard, succeeded_at=timezone.now()
    )


def _read_log_odds(
    fold_fits: list[Fit], out_of_fold_index: OutOfFoldPredictions, prevalence: float | None
) -> Floats:
    """Concatenate the predictions of `fold_fits`, shifted to `prevalence` unless it is None."""
    offsets = [
        compute_prevalence_offset(fit.details["prevalence"], prevalence) if prevalence else 0
        for fit in fold_fits
    ]
    log_odds = np.frombuffer(b"".join(fit.content for fit in fold_fits), dtype="<f8")
    return log_odds + np.array(offsets)[out_of_fold_index.fold]


def _add_verdicts(
    candidates: list[CandidateResult], comparator: ModelComparator, seed: int, *, can_update: bool
) -> None:
    """Add the pairwise comparisons, selection bias and verdict to the metrics of `candidates`."""
    if len(candidates) > 1:
        methods = [candidate.fit.method for candidate in candidates]
        bias = comparator.all_rows.estimate_selection_bias(methods[0], methods, random_state=seed)
        candidates[0].metrics["picked"] = describe_selection_bias(len(methods), bias)
    for candidate in candidates:
        candidate.metrics["against_versions"] = {
            str(other.version_id): comparator.compare_methods(
                candidate.fit.method, other.fit.method
            )
            for other in candidates
            if other is not candidate
        }
        candidate.metrics["verdict"] = build_verdict(candidate.metrics, can_update=can_update)


def _build_leaderboard(
    data: TrainingData,
    candidates: list[CandidateResult],
    comparator: ModelComparator,
    failures: dict[str, str],
) -> Leaderboard:
    best = candidates[0]
    entries = [
        _build_leaderboard_row(candidate, best.version_id, comparator) for candidate in candidates
    ]
    notes = [best.metrics["picked"]] if "picked" in best.metrics else []
    if comparison := best.metrics["against_live"]:
        baseline_entry = {
            "kind": BASELINE,
            "title": f"Version {comparison['version']}, live at the time",
            "model": comparison["model"],
            **comparator.summarize_model(BASELINE),
            "auroc_where_score_applies": comparator.estimate_covered_auroc(BASELINE),
        }
        entries.append(to_json_compatible(baseline_entry))
        notes += describe_comparison_bias(comparison)
    entries.append(
        {
            "kind": "published",
            "title": data.disease.published_score.name,
            "auroc_where_score_applies": comparator.estimate_covered_auroc(PUBLISHED),
        }
    )
    published_comparison = best.metrics["against_published"]
    return {
        "protocol": best.metrics["protocol"],
        "patients": best.metrics["patients"],
        "patients_where_score_applies": published_comparison["patients"]
        if published_comparison
        else 0,
        "verdict": best.metrics["verdict"],
        "entries": entries,
        "notes": notes,
        "failures": [
            {"method": method, "title": METHOD_TITLES[method], "detail": message}
            for method, message in failures.items()
        ],
    }


def _build_leaderboard_row(
    candidate: CandidateResult, best_id: UUID, comparator: ModelComparator
) -> LeaderboardEntry:
    method, metrics = candidate.fit.method, candidate.metrics
    return {
        "kind": "candidate",
        "method": method,
        "title": METHOD_TITLES[method],
        "model": str(candidate.version_id),
        "auroc_where_score_applies": comparator.estimate_covered_auroc(method),
        "against_best": metrics["against_versions"].get(str(best_id)),
        "auroc": metrics["auroc"],
        "brier": metrics["brier"],
        "calibration_slope": metrics["calibration_slope"],
        "calibration_intercept": metrics["calibration_intercept"],
        "against_live": metrics["against_live"],
        "against_published": metrics["against_published"],
        "training_seconds": metrics["training_seconds"],
    }


def _build_version(
    run: TrainingRun, candidate: CandidateResult, leaderboard: Leaderboard
) -> ModelVersion:
    """Return the unsaved version of `candidate`. Locks its parent, if it has one."""
    fit, parent = candidate.fit, None
    assert fit.fold == Fit.FINAL_FOLD
    assert run.dataset
    if fit.method in BASE_METHODS and run.base_id:
        parent = ModelVersion.objects.defer_content().select_for_update().get(id=run.base_id)
        if parent.destroyed_at:
            raise ServiceError(MODEL_DESTROYED_MESSAGE)
    base_card = ModelCard(**parent.card) if parent else None
    return ModelVersion(
        id=candidate.version_id,
        disease=run.disease,
        method=parent.method if parent and fit.method == RECALIBRATION else fit.method,
        card=build_model_card(run.dataset, fit.details, base_card).to_json(),
        validation=[_build_validation_row(candidate.metrics, leaderboard)],
        profile=fit.details["profile"],
        run=run,
        parent=parent,
        embeds_patients=(parent or METHODS[fit.method]).embeds_patients,
        content=fit.content,
        **fit.details["package"],
    )


def _build_validation_row(metrics: ValidationMetrics, leaderboard: Leaderboard) -> ValidationRow:
    """Summarize `metrics`, with the published score's AUROC if it covers every test row."""
    published = leaderboard["entries"][-1]["auroc_where_score_applies"]
    covers_all = leaderboard["patients_where_score_applies"] == metrics["patients"]
    return {
        "protocol": metrics["protocol"],
        "patients": metrics["patients"],
        "cases": metrics["cases"],
        "auroc": metrics["auroc"]["value"],
        "brier": metrics["brier"]["value"],
        "calibration_slope": metrics["calibration_slope"]["value"],
        "calibration_intercept": metrics["calibration_intercept"]["value"],
        "auroc_low": metrics["auroc"]["low"],
        "auroc_high": metrics["auroc"]["high"],
        "published_auroc": published["value"] if published and covers_all else None,
    }


def _build_out_of_fold_index(data: TrainingData, plan: ValidationPlan) -> OutOfFoldPredictions:
    """Return the concatenated test rows of `plan`, with placeholder log-odds."""
    test_rows = [fold.test for fold in plan.folds]
    row, fold = (
        np.concatenate(test_rows),
        np.repeat(np.arange(len(test_rows)), list(map(len, test_rows))),
    )
    return OutOfFoldPredictions(row, fold, data.groups[row], data.y[row], np.zeros(len(row)))
