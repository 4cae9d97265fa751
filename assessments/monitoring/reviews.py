"""Computes the `Review`s of each model version that has assessments: overall, and by clinic."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import expit, logit

from assessments.models import Review
from assessments.monitoring import samples
from assessments.monitoring.calibration import compute_local_performance
from assessments.monitoring.drift import compute_input_drift
from assessments.monitoring.samples import (
    MODEL_ESTIMATOR,
    NO_ESTIMATOR,
    AssessmentGroup,
    OpinionGroup,
    SampleRow,
)
from assessments.monitoring.selectors import get_review_bases
from assessments.monitoring.totals import compute_totals, count_assessments_by_month
from diagnosis_site.clinics.models import Clinic
from diseases.answers import Floats
from diseases.definition import Disease
from diseases.fields import lowercase_label
from diseases.formatting import join_phrases
from diseases.parsing import parse_answers
from models_registry.learning.validation.performance import OutOfFoldPredictions
from models_registry.model_card import ModelCard
from models_registry.models import ModelVersion
from models_registry.reports.encoding import to_json_compatible
from models_registry.selectors import get_active_version, get_policies_by_clinic
from models_registry.serving import Prevalence, get_policy, resolve_card_prevalence

PROBABILITY_EPSILON = 1e-9  # keeps the log-odds of a stored 0 or 1 finite
MAX_NOTICE_FIELDS = 3


def build_reviews(disease: Disease, opinion_counts: Mapping[OpinionGroup, int]) -> Iterator[Review]:
    """Yield the unsaved reviews of `disease`, given the result of `samples.count_opinions`.

    A version has one without a clinic, which pools them all. On a site with several clinics, it
    also has one for each that used it.
    """
    bases, clinics = get_review_bases(), list(Clinic.objects.order_by("id"))
    for version in (*ModelVersion.objects.defer_content().filter(disease=disease.key), None):
        data = _VersionData(disease, version, clinics, opinion_counts)
        if not (clinic_ids := sorted({group.clinic_id for group in data.scan.group_counts})):
            continue
        for clinic_id in [None, *(clinic_ids if len(clinics) > 1 else ())]:
            builder = (
                _MetricsBuilder(data, [clinic_id], review_count=len(clinic_ids))
                if clinic_id
                else _MetricsBuilder(data, clinic_ids, review_count=1)
            )
            metrics = to_json_compatible(builder.compute_metrics())
            yield Review(
                disease=disease.key,
                model_version=version,
                clinic_id=clinic_id,
                figures=metrics | {"basis": bases.get((disease.key, clinic_id))},
                notices=list(_build_notices(metrics)),
            )


class _VersionData:
    """The data of `version` that all its reviews share."""

    def __init__(
        self,
        disease: Disease,
        version: ModelVersion | None,
        clinics: Sequence[Clinic],
        opinion_counts: Mapping[OpinionGroup, int],
    ) -> None:
        self.disease, self.version = disease, version
        version_id = version.id if version else None
        self.scan = samples.AssessmentScan(disease.key, version_id, clinics)
        self.opinion_counts = {
            group: count
            for group, count in opinion_counts.items()
            if (group.disease, group.version_id) == (disease.key, version_id)
        }

    @cached_property
    def current_policy_ids(self) -> dict[int, int]:
        """The current policy's id by clinic id. It is empty if the version is not active."""
        if get_active_version(self.disease.key) != self.version:
            return {}
        return {key: policy.id for key, policy in get_policies_by_clinic(self.disease.key).items()}


@dataclass(frozen=True)
class _MetricsBuilder:
    """Computes one review, of `clinic_ids`. `review_count` reviews share a false-alarm rate."""

    data: _VersionData
    clinic_ids: Sequence[int]
    review_count: int

    def compute_metrics(self) -> dict[str, Any]:
        """Return the totals and drift, and the totals and performance by estimator."""
        version = self.data.version
        group_counts = {
            group: count
            for group, count in self.data.scan.group_counts.items()
            if group.clinic_id in self.clinic_ids
        }
        sources = []
        for estimator in samples.ESTIMATORS:
            counts = {group: n for group, n in group_counts.items() if group.estimator == estimator}
            if not counts:
                continue
            source = self._compute_totals(counts, estimator)
            if version and source["confirmed"] and estimator != NO_ESTIMATOR:
                source["performance"] = self._compute_performance(version, estimator, counts)
            sources.append(source | {"led_by": estimator})
        overall = self._compute_totals(group_counts)
        return overall | {
            "months": count_assessments_by_month(group_counts, self.data.scan.months),
            "sources": sources,
            "drift": self._compute_drift(version, overall["assessments"]) if version else None,
        }

    def _compute_totals(
        self, group_counts: dict[AssessmentGroup, int], estimator: str | None = None
    ) -> dict[str, Any]:
        opinions = [
            (group.agrees, count)
            for group, count in self.data.opinion_counts.items()
            if group.clinic_id in self.clinic_ids and estimator in (None, group.estimator)
        ]
        return compute_totals(
            group_counts,
            agree_count=sum(count for agrees, count in opinions if agrees),
            disagree_count=sum(count for agrees, count in opinions if not agrees),
        )

    def _compute_performance(
        self, version: ModelVersion, estimator: str, group_counts: dict[AssessmentGroup, int]
    ) -> dict[str, Any]:
        """Return the performance of `estimator` on the newest confirmed of `group_counts`."""
        confirmed = {key: n for key, n in group_counts.items() if key.confirmed_result is not None}
        clinic_ids = {group.clinic_id for group in confirmed}
        rows = _merge_newest(
            (self.data.scan.recent_outcomes[clinic_id, estimator] for clinic_id in clinic_ids),
            samples.MAX_RECENT_OUTCOMES,
        )
        probabilities = _get_probabilities(rows).clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
        log_odds, site_prevalence = logit(probabilities), None
        if estimator == MODEL_ESTIMATOR:
            # Shift to the current prevalence, so that correcting the prevalence clears the notice.
            policy_ids = self._list_latest_policy_ids(rows)
            log_odds += _get_offsets(version, policy_ids)
            log_odds -= _get_offsets(version, [row.policy_id for row in rows])
            prevalence = _resolve_prevalence(version, policy_ids[0])
            if len(self.clinic_ids) == 1 and prevalence.origin != "model":
                site_prevalence = prevalence.value
        predictions = OutOfFoldPredictions(
            row=np.arange(len(rows)),
            fold=np.zeros(len(rows), dtype=np.intp),
            group=np.unique([row.person_id for row in rows], return_inverse=True)[1],
            y=np.array([row.confirmed_result for row in rows], dtype=np.intp),
            log_odds=log_odds,
        )
        metrics = compute_local_performance(
            predictions, total_count=sum(confirmed.values()), review_count=self.review_count
        )
        return metrics | {"prevalence": site_prevalence}

    def _list_latest_policy_ids(self, rows: Sequence[SampleRow]) -> list[int]:
        """Return each row's clinic's current policy or, for an inactive version, its last one."""
        policy_ids = self.data.current_policy_ids or dict(
            sorted({(row.clinic_id, row.policy_id) for row in rows})
        )
        return [policy_ids[row.clinic_id] for row in rows]

    def _compute_drift(self, version: ModelVersion, total_count: int) -> dict[str, Any] | None:
        """Return the drift of the newest of `total_count` assessments, or None if unprofiled."""
        if not version.profile:
            return None
        rows_by_person: dict[str, SampleRow] = {}
        recent_rows = (self.data.scan.recent_rows[clinic_id] for clinic_id in self.clinic_ids)
        for row in _merge_newest(recent_rows, samples.MAX_RECENT_PATIENTS):
            rows_by_person.setdefault(row.person_id, row)
        stored_answers = samples.read_answers(list(rows_by_person.values()))
        rows = [row for row in rows_by_person.values() if row.revision_id in stored_answers]
        disease, card = self.data.disease, ModelCard(**version.card)
        answers, _ = parse_answers(disease, [stored_answers[row.revision_id] for row in rows])
        # Compare only the rows that meet the training data's inclusion criteria.
        is_eligible: Any = ~np.isnan(answers.get_matrix(card.required)).any(axis=1)
        for exclusion in disease.exclusions:
            is_eligible &= ~exclusion.when(answers)
        weights = (
            _compute_case_weights(version, rows)[is_eligible] if card.needs_prevalence else None
        )
        answers = answers.take(is_eligible)
        return {
            "patients": len(answers),
            "is_case_control": weights is not None,
            "fields": compute_input_drift(
                version.profile,
                answers,
                total_count=total_count,
                case_weights=weights,
                review_count=self.review_count,
            ),
        }


def _merge_newest(row_lists: Iterable[list[SampleRow]], limit: int) -> list[SampleRow]:
    """Return the newest `limit` rows of `row_lists`, each of which is sorted newest first."""
    return list(islice(heapq.merge(*row_lists, key=attrgetter("id"), reverse=True), limit))


def _compute_case_weights(version: ModelVersion, rows: Sequence[SampleRow]) -> Floats:
    """Return the importance weights that shift `rows` to the training prevalence of `version`."""
    probabilities, training_rate = _get_probabilities(rows), version.card["prevalence"]
    assumed_rate = expit(
        logit(training_rate) + _get_offsets(version, [row.policy_id for row in rows])
    )
    weights = probabilities * training_rate / assumed_rate + (1 - probabilities) * (
        1 - training_rate
    ) / (1 - assumed_rate)
    return np.nan_to_num(weights, nan=1)


def _resolve_prevalence(version: ModelVersion, policy_id: int) -> Prevalence:
    """Return the prevalence of `version` under `policy_id`.

    A version without one produced no probability, so the fallback's offset is never used.
    """
    prevalence = resolve_card_prevalence(
        ModelCard(**version.card), version.id, get_policy(policy_id)
    )
    return prevalence or Prevalence(None, 0.0, "model")


def _get_offsets(version: ModelVersion, policy_ids: Sequence[int]) -> Floats:
    offsets = {
        policy_id: _resolve_prevalence(version, policy_id).offset for policy_id in set(policy_ids)
    }
    return np.array([offsets[policy_id] for policy_id in policy_ids])


def _get_probabilities(rows: Sequence[SampleRow]) -> Floats:
    return np.array([row.probability for row in rows], dtype=float)


def _build_notices(metrics: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the calibration and drift notices that `metrics` trigger."""
    for source in metrics["sources"]:
        performance = source.get("performance")
        if source["led_by"] == MODEL_ESTIMATOR and performance and performance["miscalibrations"]:
            yield {
                "kind": "calibration",
                "text": " ".join(item["text"] for item in performance["miscalibrations"]),
                "rests_on_prevalence": bool(performance["prevalence"]),
            }
    fields = metrics["drift"]["fields"] if metrics["drift"] else []
    if labels := [lowercase_label(field["label"]) for field in fields if field["drifted"]]:
        if len(labels) > MAX_NOTICE_FIELDS:
            labels[MAX_NOTICE_FIELDS:] = [f"{len(labels) - MAX_NOTICE_FIELDS} more"]
        yield {
            "kind": "drift",
            "text": f"Recent patients differ from its training data in {join_phrases(labels)}.",
        }
