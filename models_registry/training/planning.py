"""Record selection, preflight checks and validation folds of a training run."""

from dataclasses import dataclass
from uuid import UUID

import numpy as np
from django.db.models import Count, Q

from diagnosis_site.exceptions import ServiceError
from diseases.definition import Disease
from models_registry.datasets.members import Partition
from models_registry.datasets.overlap import find_training_overlap
from models_registry.datasets.records import RecordTable, read_records
from models_registry.datasets.selection import count_records_by_source
from models_registry.datasets.training_data import (
    MIN_CLASS_COUNT,
    NO_ESTIMATE_REASON,
    TRAINING_OVERLAP_REASON,
    FilteredTrainingData,
    TrainingData,
    filter_training_records,
    require_both_classes,
)
from models_registry.learning.features import Ints
from models_registry.learning.methods.registry import METHODS
from models_registry.learning.validation import splits
from models_registry.learning.validation.splits import Fold
from models_registry.model_card import PUBLISHED_SOURCE
from models_registry.models import ModelVersion
from models_registry.training.settings import (
    BASE_METHODS,
    RECALIBRATION,
    VALIDATION_SCHEMES,
    TrainingSettings,
)

LARGE_DATASET_ROWS = 20_000  # from this size, further repeats do not reduce the variance
DEFAULT_REPEATS = {"kfold": (3, 2), "bootstrap": (50, 10)}  # below and from `LARGE_DATASET_ROWS`
MAX_FOLDS = 200
PREFLIGHT_CLASS_LIMIT = 2000  # records per class


@dataclass(frozen=True)
class ValidationPlan:
    """The `folds` of a validation scheme, and the `final_rows` that train the final model.

    `test_train_ratio` is set if the folds are resamples of one dataset.
    """

    name: str
    folds: list[Fold]
    final_rows: Ints
    test_train_ratio: float | None = None


def read_selected_records(
    disease: Disease, settings: TrainingSettings, *, class_limit: int | None = None
) -> RecordTable:
    """Read up to `class_limit` training records per class, followed by the test records."""
    test_keys = settings.test_selection.list_keys(disease.key) if settings.test_selection else []
    test_key_set = set(test_keys)
    training_keys = [
        key
        for key in settings.list_keys(disease.key, class_limit=class_limit)
        if key not in test_key_set
    ]
    if test_keys and not training_keys:
        raise _create_scheme_error(
            f"All {len(test_keys):,} records are in the separate dataset, so none can train."
        )
    if not training_keys:
        raise create_no_records_error(disease, settings)
    records = read_records(disease, training_keys + test_keys)
    records.members["part"][len(training_keys) :] = Partition.SEPARATE
    return records


def filter_run_records(
    disease: Disease,
    records: RecordTable,
    settings: TrainingSettings,
    base_id: UUID | None = None,
    *,
    ids_only: bool = False,
) -> FilteredTrainingData:
    """Apply the exclusions of `settings` to `records`.

    A run that only updates or recalibrates `base_id` also excludes that version's training records.
    Records that get no estimate are excluded from a recalibration, and for a published equation.
    """
    extra_exclusions = {}
    if base_id and BASE_METHODS.issuperset(settings.methods):
        extra_exclusions[TRAINING_OVERLAP_REASON] = find_training_overlap(
            base_id, TrainingData(disease, records, ()), ids_only=ids_only
        )
        base_sources = ModelVersion.objects.only("card").get(id=base_id).card["sources"]
        if RECALIBRATION in settings.methods or PUBLISHED_SOURCE in base_sources:
            extra_exclusions[NO_ESTIMATE_REASON] = ~disease.find_estimable_rows(records.answers)
    return filter_training_records(
        disease,
        records,
        fields=settings.inputs,
        min_class_count=settings.min_class_count,
        extra_exclusions=extra_exclusions,
    )


def run_preflight_checks(
    disease: Disease, settings: TrainingSettings, base_id: UUID | None
) -> TrainingData:
    """Raise the `ServiceError` that the run would raise, or return the data that was checked.

    A large selection is checked on a sample, and in full only if the sample fails.
    """
    if settings.validation == "site":
        outcomes = settings.filter_outcomes(disease.key)
        sites = outcomes.values_list("visit__site", "visit__clinic").distinct()
        if site_count := len({site or clinic_id for site, clinic_id in sites}):
            _check_site_count(site_count)
    records = read_selected_records(disease, settings, class_limit=PREFLIGHT_CLASS_LIMIT)
    is_sample = np.bincount(records.y).max() >= PREFLIGHT_CLASS_LIMIT
    if is_sample:
        aggregates = {"cases": Count("id", filter=Q(result=True)), "all": Count("id")}
        counts = settings.filter_outcomes(disease.key).aggregate(**aggregates)
        control_count = counts["all"] - counts["cases"]
        require_both_classes(counts["cases"], control_count, settings.min_class_count, {})
        require_eligible_method(settings, counts["all"])
    try:
        return _dry_run_planning(disease, records, settings, base_id)
    except ServiceError:
        if not is_sample:
            raise
        return _dry_run_planning(
            disease, read_selected_records(disease, settings), settings, base_id
        )


def _dry_run_planning(
    disease: Disease, records: RecordTable, settings: TrainingSettings, base_id: UUID | None
) -> TrainingData:
    data = filter_run_records(disease, records, settings, base_id, ids_only=True).data
    require_eligible_method(settings, len(build_validation_plan(data, settings).final_rows))
    return data


def get_row_limit_error(method: str, row_count: int) -> str | None:
    """Return an error message if `row_count` exceeds the limit of `method`, or else None."""
    max_rows = METHODS[method].max_rows if method in METHODS else None
    if max_rows is None or row_count <= max_rows:
        return None
    return (
        f"It takes at most {max_rows:,} records, not {row_count:,}. "
        "Choose fewer, or another method."
    )


def require_eligible_method(settings: TrainingSettings, row_count: int) -> None:
    """Raise `ServiceError` if `row_count` exceeds the limit of every method in `settings`."""
    reasons = [get_row_limit_error(method, row_count) for method in settings.methods]
    if all(reasons):
        raise ServiceError.for_field(
            "methods", "too_many_records", f"{settings.methods[0]}: {reasons[0]}"
        )


def build_validation_plan(data: TrainingData, settings: TrainingSettings) -> ValidationPlan:
    """Return the folds of `data` for `settings`. Raises `ServiceError` if a class is too small."""
    plan = _build_plan(data, settings)
    if len(plan.folds) > MAX_FOLDS:
        raise _create_scheme_error(
            f"That makes {len(plan.folds):,} folds, and the most is {MAX_FOLDS}."
        )
    test_rows = np.concatenate([fold.test for fold in plan.folds])
    _require_class_counts(data, test_rows, MIN_CLASS_COUNT, "The records to test on have")
    for fold in plan.folds:
        _require_class_counts(data, fold.train, MIN_CLASS_COUNT // 2, "One fold would train on")
    return plan


def _build_plan(data: TrainingData, settings: TrainingSettings) -> ValidationPlan:
    y, groups, seed, scheme = data.y, data.groups, settings.seed, settings.validation
    all_rows = np.arange(len(y))
    if scheme == "separate":
        fold = splits.make_holdout_fold(data.is_separate, groups)
        return ValidationPlan("Tested on a separate dataset", [fold], fold.train)
    if scheme == "site":
        return ValidationPlan(VALIDATION_SCHEMES[scheme], _build_site_folds(data), all_rows)
    if scheme == "date":
        if np.isnat(data.records.dates).all():
            raise _create_scheme_error(f"None of these {len(y):,} records has a date.")
        return ValidationPlan(
            VALIDATION_SCHEMES[scheme],
            [splits.make_temporal_fold(data.records.dates, groups)],
            all_rows,
        )
    _require_class_counts(data, all_rows, settings.min_class_count, "These records have")
    if scheme == "5x2":
        folds = splits.make_stratified_folds(y, groups, n_splits=2, n_repeats=5, random_state=seed)
        return ValidationPlan(VALIDATION_SCHEMES[scheme], folds, all_rows, 1)
    repeats = settings.repeats or DEFAULT_REPEATS[scheme][len(y) >= LARGE_DATASET_ROWS]
    if scheme == "bootstrap":
        samples = splits.make_bootstrap_folds(y, groups, n_resamples=repeats, random_state=seed)
        return ValidationPlan(
            f"{VALIDATION_SCHEMES[scheme]}, {repeats} samples", samples, all_rows, 0.368 / 0.632
        )
    folds = splits.make_stratified_folds(
        y, groups, n_splits=settings.folds, n_repeats=repeats, random_state=seed
    )
    name = f"{settings.folds}-fold cross-validation"
    if repeats > 1:
        name += f", {repeats} repeats"
    return ValidationPlan(name, folds, all_rows, 1 / (settings.folds - 1))


def _check_site_count(site_count: int) -> None:
    if not 2 <= site_count <= MAX_FOLDS:
        raise _create_scheme_error(
            f"Leaving a site out needs 2 to {MAX_FOLDS} sites. These records have {site_count}."
        )


def _build_site_folds(data: TrainingData) -> list[Fold]:
    _check_site_count(len(set(data.sites)))
    return splits.make_site_folds(data.sites, data.groups)


def _require_class_counts(
    data: TrainingData, rows: Ints, min_class_count: int, subject: str
) -> None:
    case_count, control_count = data.count_classes(rows)
    if min(case_count, control_count) < min_class_count:
        raise ServiceError.for_field(
            "validation",
            "too_few_cases",
            f"{subject} {case_count:,} separate patients with the outcome "
            f"and {control_count:,} without, but at least {min_class_count} of each are needed. "
            "Add records, or validate in another way.",
        )


def _create_scheme_error(detail: str) -> ServiceError:
    return ServiceError.for_field("validation", "unsuitable", f"{detail} Validate in another way.")


def create_no_records_error(
    disease: Disease, settings: TrainingSettings, *, purpose: str = "train on"
) -> ServiceError:
    stored = ", ".join(
        f"{count:,} {source}"
        for source, count in count_records_by_source(disease.key, settings.clinics).items()
    )
    advice = f"Stored: {stored}. Change the source or filters." if stored else "Import some first."
    detail = f"There are 0 {' or '.join(settings.sources)} records of {disease.key} to {purpose}"
    return ServiceError.for_field(
        "source", "no_records", f"{detail} with a confirmed outcome. {advice}"
    )
