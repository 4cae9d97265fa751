"""Metrics of a served model on stored records. Only jobs import this module, which loads SciPy."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from diseases.definition import Disease
from diseases.fields import lowercase_label
from diseases.formatting import join_phrases
from models_registry.datasets.overlap import find_lineage_overlap
from models_registry.datasets.records import RecordTable
from models_registry.datasets.screening import find_exclusion_reason
from models_registry.datasets.training_data import (
    DUPLICATE_REASON,
    INVALID_ANSWER_REASON,
    MIN_CLASS_COUNT,
    TrainingData,
    drop_ineligible_records,
)
from models_registry.estimation import estimate_with_row_offsets
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.learning.validation import performance
from models_registry.learning.validation.meta_analysis import pool_estimates
from models_registry.learning.validation.monotonicity import compute_violation_rates
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.prevalence import compute_mean_prevalence, get_row_offsets
from models_registry.reports.encoding import to_json_compatible
from models_registry.reports.leaderboard import BaselineScores, ModelComparator
from models_registry.reports.metrics import compute_metrics
from models_registry.serving import Policy, Prevalence, ServedModel
from models_registry.validations.types import (
    POOLED_METRICS,
    PerformanceMetrics,
    RecordExclusion,
    ValidationFindings,
)
from patients.models import Source

OVERLAP_REASON = "This version learnt from the patient, which would flatter it."
NO_ESTIMATE_REASON = "Doctors are shown no probability for such a patient."
EXCLUSION_CODES = {
    INVALID_ANSWER_REASON: "invalid_answer",
    OVERLAP_REASON: "trained_on",
    NO_ESTIMATE_REASON: "no_estimate",
    DUPLICATE_REASON: "duplicate",
}


def evaluate_model(
    disease: Disease,
    model: ServedModel,
    records: RecordTable,
    *,
    policy: Policy,
    policies: Mapping[int, Policy],
    prevalences: Mapping[int, Prevalence],
    is_case_control: bool,
    active: ServedModel | None,
) -> ValidationFindings:
    """Return the findings for `model` on the eligible `records`, with the bands of `policy`.

    `policies` and `prevalences` are by clinic id. `model` is served at `prevalences`, and compared
    with `active` under `policies`, unless they are the same version.
    """
    data, exclusions = _select_records(disease, model, records)
    case_count, control_count = data.count_classes(data.y >= 0) if len(data.y) else (0, 0)
    has_enough = min(case_count, control_count) >= MIN_CLASS_COUNT
    return {
        "records": len(data.y),
        "cases": case_count,
        "controls": control_count,
        "left_out": exclusions,
        "warnings": _list_warnings(data) if has_enough else [],
        "served_prevalence": compute_mean_prevalence(
            {clinic_id: prevalence.value for clinic_id, prevalence in prevalences.items()},
            (data.records if len(data.y) else records).clinic_ids,
        ),
        "metrics": _compute_performance(
            data, model, policy, policies, prevalences, is_case_control, active
        )
        if has_enough
        else None,
    }


def _select_records(
    disease: Disease, model: ServedModel, records: RecordTable
) -> tuple[TrainingData, list[RecordExclusion]]:
    """Drop the `records` that `model` was fitted to or gives no estimate for, and count them."""
    data = TrainingData(disease, records, model.inputs)
    masks = {
        OVERLAP_REASON: find_lineage_overlap(model.id, data),
        NO_ESTIMATE_REASON: ~disease.find_estimable_rows(records.answers),
    }
    codes = dict(EXCLUSION_CODES)
    if required := model.card.required:
        is_incomplete = data.find_incomplete_rows(required)
        labels = [
            lowercase_label(disease.fields[name].label)
            for name in required
            if data.find_incomplete_rows([name]).any()
        ]
        if labels:
            reason = f"It lacks an answer that this version requires ({join_phrases(labels)})."
            masks[reason], codes[reason] = is_incomplete, "unanswered"
    eligible, _, excluded_counts = drop_ineligible_records(disease, records, masks)
    return TrainingData(disease, eligible, model.inputs), [
        {"code": codes.get(reason, "out_of_scope"), "reason": reason, "records": count}
        for reason, count in excluded_counts.items()
    ]


def _list_warnings(data: TrainingData) -> list[str]:
    """Describe synthetic records in `data`, and each model input that leaks the outcome."""
    warnings = [
        f"{data.disease.fields[feature.name].label} is used by the model, but {reason.text}."
        for feature, values in zip(data.features, data.X.T, strict=True)
        if (reason := find_exclusion_reason(feature, values, data.y)) and reason.is_leakage
    ]
    if (data.records.sources == Source.SYNTHETIC).any():
        warnings.append("Synthetic records are included, and say nothing about real patients.")
    return warnings


def _compute_performance(
    data: TrainingData,
    model: ServedModel,
    policy: Policy,
    policies: Mapping[int, Policy],
    prevalences: Mapping[int, Prevalence],
    is_case_control: bool,
    active: ServedModel | None,
) -> PerformanceMetrics:
    clinic_ids = data.records.clinic_ids
    offsets = np.array([prevalences[clinic_id].offset for clinic_id in clinic_ids.tolist()])
    log_odds = estimate_with_row_offsets(data.disease, data.answers, model.predictor, offsets)
    rows = np.arange(len(data.y))
    values = {clinic_id: prevalence.value for clinic_id, prevalence in prevalences.items()}
    site_prevalence = compute_mean_prevalence(values, clinic_ids) if is_case_control else None
    sample_prevalence = float(data.y.mean()) if is_case_control else None
    if site_prevalence and sample_prevalence:
        # Calibration is judged at the sample's prevalence. Threshold metrics undo this shift.
        shifts = {
            clinic_id: compute_prevalence_offset(value or site_prevalence, sample_prevalence)
            for clinic_id, value in values.items()
        }
        log_odds = log_odds + np.array([shifts[clinic_id] for clinic_id in clinic_ids.tolist()])
    predictions = OutOfFoldPredictions(rows, np.zeros_like(rows), data.groups, data.y, log_odds)
    metrics = compute_metrics(data, predictions, {}, prevalence=site_prevalence)
    baseline = None
    if active and active.id != model.id:
        active_offsets = get_row_offsets(active, policies, clinic_ids)
        baseline = BaselineScores.compute(active, active_offsets, data, sample_prevalence)
    comparator = ModelComparator.from_scores(data, predictions, {"model": log_odds}, baseline, None)
    sites = [
        {"name": name} | performance.summarize_performance(predictions.take(data.sites == name))
        for name in sorted(set(data.sites) - {""})
    ]
    band_thresholds = np.array([policy.intermediate_from, policy.high_from])
    return to_json_compatible(
        metrics
        | {
            "is_case_control": is_case_control,
            "mean_estimate": expit(log_odds).mean(),
            "directions": compute_violation_rates(
                model.predictor.predict_log_odds, data.X, model.predictor.features, random_state=0
            ),
            "against_live": comparator.compare_with_baseline("model"),
            "against_published": comparator.compare_with_published_score("model"),
            "bands": performance.compute_threshold_metrics(
                predictions, band_thresholds, metrics["prevalence"]
            ),
            "sites": sites,
            "pooled": {
                name: pool_estimates(
                    [site[name] for site in sites if name in site], use_logit=name == "auroc"
                )
                for name in POOLED_METRICS
            },
        }
    )
