"""Activation checks of a model version, computed from its stored metrics."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from diseases import get_disease
from diseases.fields import lowercase_label
from diseases.formatting import join_phrases
from models_registry.learning.prevalence import compute_prevalence_offset
from models_registry.model_card import HOSPITAL_SOURCE, ModelCard
from models_registry.models import Dataset, ModelVersion, Report
from models_registry.reports.formatting import format_interval, format_metric
from models_registry.reports.types import (
    ActivationCheckJson,
    AnyInterval,
    DefinedInterval,
    NullableInterval,
    SampleSize,
    ValidationMetrics,
)
from models_registry.selectors import get_policies_by_clinic
from models_registry.serving import (
    Policy,
    ServedModel,
    get_active_model,
    load_prevalence_clinic_ids,
    resolve_card_prevalence,
    resolve_prevalence,
)
from patients.models.imports import Import, ImportStatus

# The ideal value, strict limits, and the lenient limits for an interval that contains the ideal.
SLOPE_LIMITS = (1, (0.8, 1.25), (0.6, 1.6))
INTERCEPT_LIMITS = (0, (-0.2, 0.2), (-0.5, 0.5))
MAX_METRIC_LOSS = 0.02  # in AUROC or Brier score, even if not significant
MAX_PREVALENCE_ODDS_RATIO = 5  # between the prevalences of two cohorts of one population
MAX_MONOTONICITY_VIOLATION_RATE = 0.05  # of patients, for any one field
# Not 0.5: the null spread of a cross-validated AUROC is about 25% wider than its interval.
MIN_AUROC_LOWER_BOUND = 0.55
LEAKAGE_AUROC = 0.995
BASELINE_CHECK_IDS = ("no_loss", "population")


class ActivationCheck(NamedTuple):
    """The result of one check. `id` is its public error code."""

    id: str
    title: str
    passed: bool
    detail: str

    def to_json(self) -> ActivationCheckJson:
        return {"id": self.id, "title": self.title, "passed": self.passed, "detail": self.detail}


def run_activation_checks(version: ModelVersion) -> list[ActivationCheck]:
    """Return the checks of `version`. A previously active version skips `BASELINE_CHECK_IDS`."""
    if version.destroyed_at:
        return []
    checks = _run_all_checks(version)
    if version.activations.exists():
        return [check for check in checks if check.id not in BASELINE_CHECK_IDS]
    return checks


def _run_all_checks(version: ModelVersion) -> list[ActivationCheck]:
    active = get_active_model(version.disease)
    if version.is_imported:
        return [_check_population(version, active), *_check_validation(version, active)]
    card = ModelCard(**version.card)
    report = Report.objects.defer("charts").filter(version=version).first()
    if report is None:
        detail = "It has not been validated on this site's records, nor against the live model."
        return [
            _check_population(version, active),
            ActivationCheck("no_loss", "No loss", not active, detail),
        ]
    metrics: ValidationMetrics = report.figures
    dataset = Dataset.objects.defer("members").get(runs=version.run_id)
    return [
        check_discrimination(metrics),
        check_calibration(metrics),
        _check_sample_size(metrics["sample_size"]),
        _check_noninferiority(metrics, active),
        _check_population(version, active),
        _check_monotonicity(version.disease, metrics["directions"]),
        _check_training_records(card, dataset, metrics),
    ]


def _check_validation(version: ModelVersion, active: ServedModel | None) -> list[ActivationCheck]:
    """Check the latest validation of the imported `version` on this site's hospital records."""
    validations = version.validations.exclude(succeeded_at=None).defer("charts").order_by("-id")
    validation = next(
        (row for row in validations if row.settings["sources"] == [HOSPITAL_SOURCE]), None
    )
    report = validation.report if validation else None
    if not (validation and report and report["metrics"]):
        detail = "It has not been validated on enough of this site's hospital records."
        return [ActivationCheck("local_validation", "Validated at this site", False, detail)]
    metrics = report["metrics"] | {"against_versions": {}}
    is_large_enough = report["verdict"]["code"] != "too_few_cases"
    size = f"It was validated on {report['cases']:,} cases and {report['controls']:,} controls."
    errors = [
        *report["warnings"],
        *_list_record_errors(ModelCard(**version.card), metrics, validation.settings["imports"]),
    ]
    return [
        check_discrimination(metrics),
        check_calibration(metrics),
        ActivationCheck("sample_size", "Sample size", is_large_enough, size),
        _check_noninferiority(metrics, active, retry_verb="Validate"),
        _check_monotonicity(version.disease, metrics["directions"]),
        _build_records_check(errors),
    ]


def is_better_than_chance(auroc: DefinedInterval) -> bool:
    return auroc["low"] > MIN_AUROC_LOWER_BOUND


def check_discrimination(metrics: ValidationMetrics) -> ActivationCheck:
    auroc = metrics["auroc"]
    passed = is_better_than_chance(auroc)
    detail = (
        f"Given one patient with the outcome and one without, it puts them in the right order "
        f"{auroc['value']:.0%} of the time (AUROC {_format_estimate(auroc)})."
    )
    return ActivationCheck(
        "discrimination",
        "Better than chance",
        passed,
        detail if passed else f"{detail} Chance gives 50%.",
    )


def check_calibration(metrics: ValidationMetrics) -> ActivationCheck:
    slope, intercept = metrics["calibration_slope"], metrics["calibration_intercept"]
    if slope["value"] is None or intercept["value"] is None:
        return ActivationCheck(
            "calibration", "Calibration", False, "Its calibration could not be measured."
        )
    errors = []
    if not _is_within_limits(slope, *SLOPE_LIMITS):
        errors.append("too extreme" if slope["value"] < 1 else "too timid")
    if not _is_within_limits(intercept, *INTERCEPT_LIMITS):
        errors.append("too low" if intercept["value"] > 0 else "too high")
    summary = f"are {join_phrases(errors)}" if errors else "match what happened"
    estimates = f"slope {_format_estimate(slope)}; intercept {_format_estimate(intercept)}"
    return ActivationCheck(
        "calibration", "Calibration", not errors, f"Its estimates {summary} ({estimates})."
    )


def _is_within_limits(
    estimate: NullableInterval,
    ideal: float,
    strict_limits: tuple[float, float],
    lenient_limits: tuple[float, float],
) -> bool:
    """Apply `lenient_limits` if the interval contains `ideal`, or else `strict_limits`."""
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    contains_ideal = low is not None and high is not None and low <= ideal <= high
    minimum, maximum = lenient_limits if contains_ideal else strict_limits
    return value is not None and minimum <= value <= maximum


def _format_estimate(estimate: AnyInterval) -> str:
    return f"{format_metric(estimate['value'], '.2f')}, {format_interval(estimate, '.2f')}"


def _check_sample_size(size: SampleSize) -> ActivationCheck:
    detail = (
        f"It has {size['patients']:,} patients, and by {size['rule']} it needs "
        f"{size['needed']:,} for its {size['parameters']} parameters."
    )
    return ActivationCheck("sample_size", "Sample size", size["enough"], detail)


def _check_noninferiority(
    metrics: ValidationMetrics, active: ServedModel | None, *, retry_verb: str = "Refit"
) -> ActivationCheck:
    """Check that the candidate's AUROC and Brier score are no worse than those of `active`."""
    id_and_title = ("no_loss", "No loss against the live model")
    if active is None:
        return ActivationCheck(*id_and_title, True, "No usable model is live.")
    comparison = metrics["against_versions"].get(str(active.id))
    if (baseline_comparison := metrics["against_live"]) and baseline_comparison["model"] == str(
        active.id
    ):
        comparison = baseline_comparison
    if not comparison:
        detail = (
            f"Version {active.number} went live after this run. "
            f"{retry_verb} this one to compare them."
        )
        return ActivationCheck(*id_and_title, False, detail)
    if comparison.get("is_handicapped"):
        detail = f"Version {active.number} cannot be tested: these records lack answers it needs."
        return ActivationCheck(*id_and_title, False, detail)
    assert comparison["brier"]
    auroc, brier = comparison["auroc"]["value"], comparison["brier"]["value"]
    # A baseline is optimistically biased on its training rows, so a small deficit is expected.
    is_acceptable = comparison["verdict"] in ("better", "within_noise") or comparison.get(
        "is_flattered"
    )
    passed = bool(is_acceptable) and auroc > -MAX_METRIC_LOSS and brier < MAX_METRIC_LOSS
    differences = (
        f"AUROC {format_metric(auroc, '+.3f')}, Brier score {format_metric(brier, '+.3f')}"
    )
    detail = f"Against version {active.number}: {differences}."
    if comparison.get("is_flattered"):
        detail += " That version was trained on these patients, which flatters it."
    return ActivationCheck(*id_and_title, passed, detail)


def _check_population(version: ModelVersion, active_model: ServedModel | None) -> ActivationCheck:
    """Check that `version` has the population and approximate prevalence of `active_model`.

    The outcome is not compared: it is determined by the disease, which both share. Messages name
    no clinic, because an overridden check is shown on the label at every clinic.
    """
    card, errors = ModelCard(**version.card), []
    policies = get_policies_by_clinic(version.disease)
    if any(resolve_card_prevalence(card, version.id, row) is None for row in policies.values()):
        subject = "this site's" if len(policies) == 1 else "some clinics'"
        errors.append(f"It is a case-control model, and {subject} prevalence is not set.")
    if uncovered_count := _count_uncovered_clinics(version, policies):
        errors.append(
            f"At {uncovered_count} of {len(policies)} clinics it would apply other clinics' level "
            "of risk: they gave it no records, and have entered no prevalence."
        )
    if active_model and card.population.casefold() != active_model.card.population.casefold():
        errors.append(f"It describes {card.population}, not {active_model.card.population}.")
    if active_model and not (card.needs_prevalence or card.recalibrated or version.parent_id):
        errors += _compare_prevalences(card, active_model, policies.values())
    detail = " ".join(errors) or f"It estimates {card.outcome} among {card.population}."
    return ActivationCheck("population", "Same population and outcome", not errors, detail)


def _count_uncovered_clinics(version: ModelVersion, policies: dict[int, Policy]) -> int:
    """Count the clinics that would be served the unshifted prevalence of other clinics' records."""
    if len(policies) == 1 or not ModelCard(**version.card).has_local_prevalence:
        return 0
    training_ids = load_prevalence_clinic_ids(version)
    return sum(
        policy.prevalence is None or policy.is_prevalence_assumed
        for clinic_id, policy in policies.items()
        if clinic_id not in training_ids
    )


def _compare_prevalences(
    card: ModelCard, active_model: ServedModel, policies: Iterable[Policy]
) -> Iterator[str]:
    """Yield an error if the prevalence in `card` is far from that of `active_model` everywhere."""
    served = (resolve_prevalence(active_model, policy) for policy in policies)
    distances = [
        (abs(compute_prevalence_offset(prevalence.value, card.prevalence)), prevalence.value)
        for prevalence in served
        if prevalence and prevalence.value and card.prevalence
    ]
    if distances and math.exp(min(distances)[0]) > MAX_PREVALENCE_ODDS_RATIO:
        yield (
            f"{card.prevalence:.0%} of its patients have the outcome, against the live model's "
            f"{min(distances)[1]:.0%}. That suggests other patients, or a case-control sample."
        )


def _check_monotonicity(disease: str, violation_rates: dict[str, float]) -> ActivationCheck:
    fields = get_disease(disease).fields
    errors = [
        f"{lowercase_label(fields[name].label)} ({rate:.0%} of patients)"
        for name, rate in violation_rates.items()
        if rate > MAX_MONOTONICITY_VIOLATION_RATE
    ]
    detail = f"All {len(violation_rates)} fields that have a clinical direction keep to it."
    if errors:
        detail = f"A worse answer can lower the estimate for {join_phrases(errors)}."
    return ActivationCheck("directions", "Clinical directions", not errors, detail)


def _check_training_records(
    card: ModelCard, dataset: Dataset, metrics: ValidationMetrics
) -> ActivationCheck:
    """Check for target leakage, synthetic records and withdrawn imports."""
    leaking_fields = [field for field in dataset.summary["objections"] if field["used"]]
    errors = [f"{field['label']} was used, though {field['reason']}." for field in leaking_fields]
    return _build_records_check(
        errors + _list_record_errors(card, metrics, dataset.summary["imports"])
    )


def _list_record_errors(
    card: ModelCard, metrics: ValidationMetrics, import_ids: list[str]
) -> list[str]:
    errors = []
    if "synthetic" in card.sources:
        errors.append("It was trained on synthetic patients.")
    if metrics["auroc"]["value"] >= LEAKAGE_AUROC:
        errors.append("It is almost never wrong, which suggests that answers give outcomes away.")
    imports = Import._base_manager.filter(id__in=import_ids)
    if imports.exclude(status=ImportStatus.COMMITTED).exists():
        errors.append("Some of its records come from an import that has been withdrawn.")
    return errors


def _build_records_check(errors: list[str]) -> ActivationCheck:
    detail = " ".join(errors) or "Its records still stand, and no field gives the outcome away."
    return ActivationCheck("records", "Sound records", not errors, detail)
