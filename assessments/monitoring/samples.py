"""Loads the counts and recent rows from which a review is computed.

The database counts a version's assessments in one pass, and a second pass returns only the rows
that a sample needs. Both read the covering index `assessment_by_version` in id order, which keeps
the lookups of visits and outcomes sequential.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import product
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import orjson
from django.conf import settings
from django.db.models import (
    Case,
    Count,
    Exists,
    ExpressionWrapper,
    F,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Coalesce

from assessments.models import Assessment, Opinion
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.db.planner import disable_jit
from diagnosis_site.db.queries import fetch_raw_rows
from diseases.guidelines import Band
from patients.models import Outcome, OutcomeStatus, Revision, Source, Visit, build_disease_filter

# What produced a result's probability. Reviews store it under the key "led_by".
MODEL_ESTIMATOR, SCORE_ESTIMATOR, NO_ESTIMATOR = "model", "published_score", "none"
ESTIMATORS = (MODEL_ESTIMATOR, SCORE_ESTIMATOR, NO_ESTIMATOR)
MAX_RECENT_PATIENTS = 1000
MAX_RECENT_OUTCOMES = 2000
MONTH_COUNT = 12
SAMPLE_PAGE_SIZE = 5000


class AssessmentGroup(NamedTuple):
    """The key by which assessments are counted."""

    clinic_id: int
    estimator: str
    band: int
    month_index: int | None  # in `AssessmentScan.months`, or None if it is earlier
    confirmed_result: int | None  # None if there is no confirmed outcome


class OpinionGroup(NamedTuple):
    """The key by which opinions are counted."""

    disease: str
    version_id: UUID | None
    clinic_id: int
    estimator: str
    agrees: bool


class SampleRow(NamedTuple):
    """A sampled assessment. Ids are text, which is faster to read."""

    clinic_id: int
    estimator: str
    confirmed_result: int | None
    id: str
    patient_id: str | None
    revision_id: str
    policy_id: int
    probability: float | None

    @property
    def person_id(self) -> str:
        return self.patient_id or self.id


class AssessmentScan:
    """The counts and newest rows of a version's assessments, one for each hospital visit.

    Attributes:
        months: The first days of the `MONTH_COUNT` months up to the newest assessment.
        group_counts: The number of assessments in each group.
        recent_rows: Up to `MAX_RECENT_PATIENTS` rows by clinic id, newest first.
        recent_outcomes: Up to `MAX_RECENT_OUTCOMES` confirmed rows with a probability, by clinic
            id and estimator, newest first.
    """

    def __init__(
        self, disease_key: str, version_id: UUID | None, clinics: Collection[Clinic]
    ) -> None:
        self.recent_rows: defaultdict[int, list[SampleRow]] = defaultdict(list)
        self.recent_outcomes: defaultdict[tuple[int, str], list[SampleRow]] = defaultdict(list)
        with read_snapshot():  # in which the samples agree with the counts
            disable_jit()
            assessments = _select_latest_assessments(disease_key, version_id).alias(
                # An expression, so that the planner cannot prefer the index by clinic.
                clinic_number=F("clinic") + 0,
                estimator=_build_estimator_expression(),
            )
            self.months = _list_recent_months(assessments, clinics)
            self.group_counts = _count_groups(assessments, clinics, self.months)
            self._load_samples(assessments)

    def _load_samples(self, assessments: QuerySet[Any]) -> None:
        """Fill the samples page by page, from the clinics that have more rows to contribute."""
        row_counts: Counter[int] = Counter()
        outcome_counts: Counter[tuple[int, str]] = Counter()
        for group, count in self.group_counts.items():
            row_counts[group.clinic_id] += count
            if group.confirmed_result is not None and group.estimator != NO_ESTIMATOR:
                outcome_counts[group.clinic_id, group.estimator] += count
        older = assessments
        while condition := self._build_sample_filter(row_counts, outcome_counts):
            if not (rows := _fetch_sample_page(older.filter(condition))):
                return
            for row in rows:
                self._add_row(row)
            older = assessments.filter(id__lt=rows[-1].id)

    def _build_sample_filter(
        self, row_counts: Counter[int], outcome_counts: Counter[tuple[int, str]]
    ) -> Q:
        """Match the rows of the samples that are below both their limit and their count."""
        clinic_ids = [
            clinic_id
            for clinic_id, count in row_counts.items()
            if len(self.recent_rows[clinic_id]) < min(count, MAX_RECENT_PATIENTS)
        ]
        clinic_ids_by_estimator = defaultdict(list)
        for (clinic_id, estimator), count in outcome_counts.items():
            if len(self.recent_outcomes[clinic_id, estimator]) < min(count, MAX_RECENT_OUTCOMES):
                clinic_ids_by_estimator[estimator].append(clinic_id)
        condition = Q(clinic_number__in=clinic_ids) if clinic_ids else Q()
        for estimator, clinic_ids in clinic_ids_by_estimator.items():
            condition |= Q(clinic_number__in=clinic_ids, estimator=estimator)
        return condition

    def _add_row(self, row: SampleRow) -> None:
        if len(rows := self.recent_rows[row.clinic_id]) < MAX_RECENT_PATIENTS:
            rows.append(row)
        if row.confirmed_result is not None and row.estimator != NO_ESTIMATOR:
            rows = self.recent_outcomes[row.clinic_id, row.estimator]
            if len(rows) < MAX_RECENT_OUTCOMES:
                rows.append(row)


def _select_latest_assessments(disease_key: str, version_id: UUID | None) -> QuerySet[Any]:
    """Select each hospital visit's latest assessment, if `version_id` was active for it."""
    newer = Assessment.objects.filter(visit=OuterRef("visit"), id__gt=OuterRef("id"))
    # PostgreSQL would turn a bare EXISTS into a hash join, which loses the index's order.
    is_latest = Case(When(Exists(newer), False), default=True)
    assessments = Assessment.objects.filter(is_latest, model_version=version_id)
    if not version_id:  # a version implies its disease
        assessments = assessments.filter(build_disease_filter(disease_key))
    if not assessments.exists():
        return assessments.none()
    # Another source's visit is assessed only if a user corrects it, so listing these few is faster
    # than a lookup for each row.
    other_visits = Visit.objects.filter(
        Exists(Assessment.objects.filter(visit=OuterRef("id"))),
        disease=disease_key,
        source__in=[source for source in Source if source != Source.HOSPITAL],
    )
    return assessments.exclude(visit__in=list(other_visits.values_list("id", flat=True)))


def _list_recent_months(
    assessments: QuerySet[Any], clinics: Collection[Clinic]
) -> list[datetime.date]:
    """Return the first days of the `MONTH_COUNT` months up to the newest of `assessments`."""
    if not (newest := assessments.order_by("-id").values_list("created_at", flat=True).first()):
        return []
    date = max(newest.astimezone(_get_time_zone(clinic)).date() for clinic in clinics)
    end = date.year * 12 + date.month
    return [datetime.date(n // 12, n % 12 + 1, 1) for n in range(end - MONTH_COUNT, end)]


def _count_groups(
    assessments: QuerySet[Any], clinics: Collection[Clinic], months: Sequence[datetime.date]
) -> dict[AssessmentGroup, int]:
    """Count `assessments`. Each clinic's `months` start in its own time zone."""
    if not months:
        return {}
    clinic_ids_by_zone = defaultdict(list)
    for clinic in clinics:
        clinic_ids_by_zone[_get_time_zone(clinic)].append(clinic.id)
    month_index = Case(
        *(
            When(clinic_number__in=clinic_ids, then=_build_month_expression(months, zone))
            for zone, clinic_ids in clinic_ids_by_zone.items()
        )
    )
    # Each field of `AssessmentGroup` after the clinic: its values, and the SQL for a value's index.
    dimensions: list[tuple[Sequence[Any], Combinable]] = [
        (ESTIMATORS, _build_estimator_expression(values=range(len(ESTIMATORS)))),
        (range(len(Band)), F("band")),
        ([*range(MONTH_COUNT), None], Coalesce(month_index, MONTH_COUNT)),
        ([0, 1, None], Coalesce(_select_result(), 2)),
    ]
    # Both databases sort to group, and one mixed-radix integer sorts faster than five columns.
    key: Combinable = F("clinic")
    for values, index in dimensions:
        key = ExpressionWrapper(key * len(values) + index, IntegerField())
    combinations = list(product(*(values for values, _ in dimensions)))
    group_counts = {}
    for number, count in assessments.values_list(key).annotate(count=Count("*")):
        clinic_id, combination_index = divmod(number, len(combinations))
        group_counts[AssessmentGroup(clinic_id, *combinations[combination_index])] = count
    return group_counts


def _fetch_sample_page(assessments: QuerySet[Any]) -> list[SampleRow]:
    """Return the newest `SAMPLE_PAGE_SIZE` of `assessments`."""
    patient_id = Subquery(Visit.objects.filter(id=OuterRef("visit")).values("patient"))
    rows = assessments.order_by("-id").values_list(
        *("clinic", _build_estimator_expression(), _select_result()),
        *(Cast(column, TextField()) for column in (F("id"), patient_id, F("revision"))),
        *("policy", "monitored_probability"),
    )
    return list(map(SampleRow._make, fetch_raw_rows(rows[:SAMPLE_PAGE_SIZE])))


def count_opinions() -> dict[OpinionGroup, int]:
    """Count each user's latest opinion of each result by group."""
    newer = Opinion.objects.filter(
        assessment=OuterRef("assessment"), created_by=OuterRef("created_by"), id__gt=OuterRef("id")
    )
    opinions = Opinion.objects.filter(~Exists(newer), assessment__visit__source=Source.HOSPITAL)
    columns = (f"assessment__{name}" for name in ("disease", "model_version", "clinic"))
    rows = opinions.values_list(*columns, _build_estimator_expression("assessment__"), "agrees")
    return {OpinionGroup(*key): count for key, count in Counter(rows.iterator()).items()}


def read_answers(rows: Sequence[SampleRow]) -> dict[str, dict[str, Any]]:
    """Return the answers of `rows` by revision id, without those erased since the scan."""
    revisions = Revision.objects.filter(id__in=[row.revision_id for row in rows])
    columns = revisions.values_list(Cast("id", TextField()), Cast("answers", TextField()))
    return {key: orjson.loads(text) for key, text in fetch_raw_rows(columns)}


def _get_time_zone(clinic: Clinic) -> ZoneInfo:
    return ZoneInfo(clinic.time_zone or settings.TIME_ZONE)


def _build_month_expression(months: Sequence[datetime.date], zone: ZoneInfo) -> Case:
    """Return an expression for the index in `months` of an assessment's month in `zone`.

    SQLite would call a Python function for each row to truncate its date.
    """
    starts = [datetime.datetime.combine(month, datetime.time.min, zone) for month in months]
    return Case(
        When(created_at__lt=starts[0], then=None),
        *(When(created_at__lt=start, then=index) for index, start in enumerate(starts[1:])),
        default=len(months) - 1,
        output_field=IntegerField(),
    )


def _select_result() -> Subquery:
    """Select the result of a visit's current outcome as 1 or 0, or null unless it is confirmed."""
    outcomes = Outcome.objects.visible().filter(visit=OuterRef("visit")).order_by("-number")
    result = Case(When(status=OutcomeStatus.CONFIRMED, then=Cast("result", IntegerField())))
    return Subquery(outcomes.values_list(result)[:1])


def _build_estimator_expression(prefix: str = "", values: Sequence[object] = ESTIMATORS) -> Case:
    """Return an expression for the estimator of the assessment at the lookup `prefix`.

    `values` represent `ESTIMATORS`, in the same order.
    `MODEL_ESTIMATOR` includes results whose probability a reference test withheld.
    """
    model, score, none = map(Value, values)
    return Case(
        When(**{f"{prefix}monitored_probability": None}, then=none),
        When(**{f"{prefix}is_led_by_score": True}, then=score),
        default=model,
    )
