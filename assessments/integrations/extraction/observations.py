"""Extract values from an Observation and its components, or from a DiagnosticReport."""

import datetime
from dataclasses import replace

from django.utils import timezone

from assessments.integrations.extraction import results
from assessments.integrations.extraction.alerts import add_alert
from assessments.integrations.extraction.concepts import ConceptMatcher
from assessments.integrations.extraction.conditions import UNMAPPED, UNUSED_CODE
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue, ValueOrigin
from diagnosis_site.exceptions import ServiceError
from diseases.fields import Choice, Field, Number
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import (
    OBSERVATION_ROLES,
    PRESENT_ROLES,
    Code,
    Concept,
    ConceptRole,
)
from diseases.value_sets.loader import get_policy

# A preliminary result counts: a critical glucose is often phoned through before it is final.
RESULTED = ("final", "amended", "corrected", "appended", "partial", "preliminary", "unknown")
WITHOUT_RESULT = ("registered", "cancelled", "entered-in-error")
NOT_PERFORMED = {"not-performed", "not-asked", "not-applicable", "asked-declined"}
MAX_CLOCK_SKEW = datetime.timedelta(days=1)
MAX_OVERDUE_PERIOD = datetime.timedelta(weeks=2)


def extract_observation(
    extracted: ExtractedAnswers, matcher: ConceptMatcher, observation: Element
) -> None:
    """Add the values that `observation` states to `extracted.candidates`."""
    source = observation.source
    if (status := observation.get_string("status")) in WITHOUT_RESULT:
        return extracted.ignore_resource(source, _("Its status is {status}.", status=status))
    if "focus" in observation:
        return extracted.ignore_resource(source, _("It has a focus other than the patient."))
    components = observation.list_children("component")
    # A panel whose parts cannot be read is itself an unreadable result.
    is_container = any(matcher.is_mapped(part.get_child("code")) for part in components) or any(
        key in observation for key in ("hasMember", "result")
    )
    parts = [observation] if results.has_result(observation) or not is_container else []
    recorded_at, uncertainty = _get_effective_time(observation)
    if status not in RESULTED:
        uncertainty = _("Its status is missing or unknown.")
    if "modifierExtension" in observation:
        uncertainty = _("It has a modifier extension, which may change its meaning.")

    values = []
    for part in (*parts, *components):
        reader = _ObservationPartReader(extracted, matcher, observation, part, recorded_at)
        values += reader.extract_values()
    for value in values:
        # An answer that never expires needs no date.
        needs_date = not recorded_at and value.max_age_days is not None
        reason = uncertainty or (
            _("It has no date, so it may be out of date.") if needs_date else ""
        )
        extracted.candidates.append(replace(value, uncertainty=reason) if reason else value)
    if not values:
        extracted.ignore_resource(source, UNUSED_CODE)
    return None


def _get_effective_time(observation: Element) -> tuple[datetime.datetime | None, str]:
    """Return the effective time of `observation`, or None and the reason that it is unusable."""
    try:
        period = observation.get_child("effectivePeriod")
        effective_at = (
            observation.get_datetime("effectiveDateTime")
            or observation.get_datetime("effectiveInstant")
            or period.get_datetime("end")
            or period.get_datetime("start")
            or observation.get_datetime("issued")
        )
    except ServiceError:
        return None, _("Its date cannot be read.")
    if effective_at and effective_at > timezone.now() + MAX_CLOCK_SKEW:
        return None, _("It is dated in the future.")
    return effective_at, ""


class _ObservationPartReader:
    """Reads the code and result of `part`, which is `observation` or one of its components."""

    def __init__(
        self,
        extracted: ExtractedAnswers,
        matcher: ConceptMatcher,
        observation: Element,
        part: Element,
        recorded_at: datetime.datetime | None,
    ) -> None:
        self._extracted, self._matcher = extracted, matcher
        self._observation, self._part, self._recorded_at = observation, part, recorded_at

    def extract_values(self) -> list[ExtractedValue]:
        matcher, code = self._matcher, self._part.get_child("code")
        if NOT_PERFORMED.intersection(c for _, c in self._part.list_codings("dataAbsentReason")):
            return []
        if not matcher.is_mapped(code):
            return self._extract_unmapped_values()
        if matcher.find_concepts(code, {ConceptRole.ASSERTION}):
            return self._extract_asserted_values()
        alerts = matcher.find_concepts(code, {ConceptRole.ALERT_TEST})
        if alerts and results.is_abnormal(matcher, self._part):
            add_alert(self._extracted, matcher, alerts, self._recorded_at)
        concepts = matcher.find_concepts(code, OBSERVATION_ROLES | PRESENT_ROLES)
        values = []
        for concept in {concept.field_name: concept for concept in reversed(concepts)}.values():
            blank = self._build_empty_value(matcher.fields[concept.field_name])
            try:
                value = self._parse_result(blank, concept)
            except ServiceError as error:
                self._extracted.ignore_resource(blank.source, describe_validation_errors(error))
                value = replace(blank, error=_("It is malformed."))
            if value:
                values.append(_apply_concept(value, concept))
        return values

    def _extract_unmapped_values(self) -> list[ExtractedValue]:
        code = self._part.get_child("code")
        self._count_unmapped_concept("observation", code)
        fields = [
            field for field in self._matcher.guess_fields(code) if not self._is_negative(field)
        ]
        return [
            self._flag_critical_value(replace(self._build_empty_value(f), error=UNMAPPED))
            for f in fields
        ]

    def _is_negative(self, field: Field) -> bool:
        concept = Concept(field.name, Code("", ""), ConceptRole.OBSERVATION)
        answers = results.parse_coded_answers(self._matcher, self._part, concept)
        return answers == {"no"} and not isinstance(field, Number)

    def _count_unmapped_concept(self, usage: str, concept: Element) -> None:
        if not self._matcher.is_mapped(concept):
            codes = self._matcher.list_codes(concept)
            self._extracted.unmapped_codes.update((usage, code) for code in codes)

    def _extract_asserted_values(self) -> list[ExtractedValue]:
        finding = results.get_coded_result(self._part)
        if self._matcher.find_concepts(finding, {ConceptRole.INDICATION}):
            self._extracted.has_indication = True
        if alerts := self._matcher.find_concepts(finding, {ConceptRole.ALERT}):
            add_alert(self._extracted, self._matcher, alerts, self._recorded_at)
        self._count_unmapped_concept("condition", finding)
        return [
            _apply_concept(replace(blank, answer=concept.value or True), concept)
            for concept in self._matcher.find_concepts(finding, PRESENT_ROLES)
            for blank in [self._build_empty_value(self._matcher.fields[concept.field_name])]
        ]

    def _build_empty_value(self, field: Field) -> ExtractedValue:
        return ExtractedValue(
            field,
            None,
            self._observation.source,
            ValueOrigin.OBSERVATION,
            self._recorded_at,
            self._observation.path,
            get_policy(field.name).max_age_days,
        )

    def _flag_critical_value(self, value: ExtractedValue) -> ExtractedValue:
        is_inexact = value.error or value.other_bound
        if is_inexact and results.is_flagged_critical(self._part):
            return replace(value, is_critical=True)
        return value

    def _parse_result(self, empty_value: ExtractedValue, concept: Concept) -> ExtractedValue | None:
        if isinstance(empty_value.field, Number):
            return self._flag_critical_value(results.parse_number(empty_value, self._part, concept))
        if concept.role is ConceptRole.DUE_DATE:
            due_at = self._part.get_datetime("valueDateTime")
            is_ongoing = due_at and due_at + MAX_OVERDUE_PERIOD > timezone.now()
            return replace(empty_value, answer=True) if is_ongoing else None
        if concept.role is ConceptRole.THRESHOLD:
            value = results.parse_threshold(empty_value, self._part, concept)
            if not value.error or "valueQuantity" in self._part:
                return value
            return self._parse_coded_result(replace(value, error=""), concept)
        if isinstance(empty_value.field, Choice) and concept.value:
            return replace(empty_value, answer=concept.value)
        return self._parse_coded_result(empty_value, concept)

    def _parse_coded_result(
        self, empty_value: ExtractedValue, concept: Concept
    ) -> ExtractedValue | None:
        field = empty_value.field
        stated = results.parse_coded_answers(self._matcher, self._part, concept)
        options = (
            {word: word for word in field.words}
            if isinstance(field, Choice)
            else {"yes": True, "no": False}
        )
        answers = [answer for word, answer in options.items() if word in stated]
        if concept.role is ConceptRole.POSITIVE and answers != [True]:
            return None
        if len(answers) == 1:
            return replace(empty_value, answer=answers[0])
        if (concept.role is ConceptRole.CODED and not stated) or stated == {"unknown"}:
            return None
        self._count_unmapped_concept("result", results.get_coded_result(self._part))
        return replace(empty_value, error=results.NO_RESULT)


def _apply_concept(value: ExtractedValue, concept: Concept) -> ExtractedValue:
    """Apply the validity period and minimum duration of `concept` to a positive `value`."""
    if value.answer is not True:
        return value
    max_age_days = concept.max_age_days or get_policy(concept.field_name).positive_max_age_days
    return replace(value, max_age_days=max_age_days, duration_days=concept.min_duration_days)


def describe_validation_errors(error: ServiceError) -> str:
    return " ".join(f"{error_detail.field}: {error_detail.detail}" for error_detail in error.errors)
