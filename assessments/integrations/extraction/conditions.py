"""Extract values from a Condition or a Procedure. An absent or refuted diagnosis is unknown."""

import datetime
from dataclasses import dataclass

from django.utils import timezone

from assessments.integrations.extraction.alerts import add_alert
from assessments.integrations.extraction.concepts import ConceptMatcher
from assessments.integrations.extraction.elements import Element
from assessments.integrations.extraction.values import (
    ExtractedAnswers,
    ExtractedValue,
    ValueOrigin,
    count_days_since,
)
from diseases.fields import YesNo
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import CONDITION_ROLES, Code, Concept, ConceptRole
from diseases.value_sets.loader import get_policy

UNUSED_CODE = _("No question on this form uses its code, or it has no result for one.")
UNMAPPED = _("The record has an entry that may be this, under a code that is not mapped.")
PERSISTENT_MAX_AGE_DAYS = 365
UNDATED_ABATEMENTS = ("abatementAge", "abatementPeriod", "abatementRange", "abatementString")
# The roles that mean yes, by clinical status.
POSITIVE_ROLES = {
    "active": {
        ConceptRole.DIAGNOSIS,
        ConceptRole.EPISODE,
        ConceptRole.CHRONIC,
        ConceptRole.HISTORY,
    },
    "inactive": {ConceptRole.CHRONIC, ConceptRole.HISTORY, ConceptRole.RESOLVED},
    "resolved": {ConceptRole.HISTORY, ConceptRole.RESOLVED},
}


@dataclass(frozen=True)
class _ConditionState:
    """The status and dates of a Condition. `status` is a key of `POSITIVE_ROLES`."""

    status: str
    is_confirmed: bool
    onset_at: datetime.datetime | None
    recorded_at: datetime.datetime | None
    abated_at: datetime.datetime | None


def extract_condition(
    extracted: ExtractedAnswers, matcher: ConceptMatcher, condition: Element
) -> None:
    """Add the values that `condition` states to `extracted.candidates`."""
    code, source = condition.get_child("code"), condition.source
    verifications = _list_statuses(condition, "verificationStatus")
    if rejections := verifications & {"refuted", "entered-in-error"}:
        return extracted.ignore_resource(
            source, _("Its verification status is {status}.", status=min(rejections))
        )
    concepts, uncertainty = matcher.find_concepts(code, CONDITION_ROLES), ""
    if not matcher.is_mapped(code):
        extracted.unmapped_codes |= {
            ("condition", unmapped) for unmapped in matcher.list_codes(code)
        }
        fields = [
            field
            for field in matcher.guess_fields(code, is_diagnosis=True)
            if isinstance(field, YesNo)
        ]
        concepts = [Concept(field.name, Code("", ""), ConceptRole.DIAGNOSIS) for field in fields]
        uncertainty = UNMAPPED
    alerts = matcher.find_concepts(code, {ConceptRole.ALERT})
    if not (concepts or alerts):
        return extracted.ignore_resource(source, UNUSED_CODE)
    if "modifierExtension" in condition:
        uncertainty = _("It has a modifier extension, which may change its meaning.")

    state, candidate_count = _parse_state(condition, verifications), len(extracted.candidates)
    if alerts and state.status == "active":
        add_alert(extracted, matcher, alerts, state.recorded_at)
    for concept in concepts:
        _apply_concept(extracted, matcher, condition, concept, state, uncertainty)
    if len(extracted.candidates) == candidate_count:
        reason = _("It answers no question.") if state.status == "active" else _("It has resolved.")
        extracted.ignore_resource(source, reason)
    return None


def extract_procedure(
    extracted: ExtractedAnswers, matcher: ConceptMatcher, procedure: Element
) -> None:
    """Add the history that a completed `procedure`, such as a bypass graft, establishes."""
    concepts = matcher.find_concepts(procedure.get_child("code"), {ConceptRole.HISTORY})
    if (
        procedure.get_string("status") != "completed"
        or "modifierExtension" in procedure
        or not concepts
    ):
        return extracted.ignore_resource(procedure.source, UNUSED_CODE)
    extracted.candidates += [
        ExtractedValue(matcher.fields[c.field_name], True, procedure.source, ValueOrigin.CONDITION)
        for c in concepts
    ]
    return None


def _list_statuses(condition: Element, name: str) -> set[str]:
    statuses = {code for _, code in condition.list_codings(name)} or {
        condition.get_child(name).get_string("text")
    }
    return {status.casefold() for status in statuses if status}


def _parse_state(condition: Element, verifications: set[str]) -> _ConditionState:
    now, statuses = timezone.now(), _list_statuses(condition, "clinicalStatus")
    abatement = condition.get_child("abatementPeriod")
    abated_at = (
        condition.get_datetime("abatementDateTime")
        or abatement.get_datetime("end")
        or abatement.get_datetime("start")
    )
    # An abatement date in the future is an estimate, such as a due date.
    has_abated = abated_at <= now if abated_at else any(k in condition for k in UNDATED_ABATEMENTS)
    if statuses & {"recurrence", "relapse"}:
        status = "active"
    elif statuses & {"inactive", "remission"}:
        status = "inactive"
    else:
        status = "resolved" if "resolved" in statuses or has_abated else "active"
    onset_at = condition.get_datetime("onsetDateTime") or condition.get_child(
        "onsetPeriod"
    ).get_datetime("start")
    recorded_at = max(
        filter(None, [onset_at, condition.get_datetime("recordedDate")]), default=None
    )
    return _ConditionState(
        status,
        not verifications or "confirmed" in verifications,
        onset_at,
        recorded_at and min(recorded_at, now),
        abated_at if has_abated else None,
    )


def _apply_concept(
    extracted: ExtractedAnswers,
    matcher: ConceptMatcher,
    condition: Element,
    concept: Concept,
    state: _ConditionState,
    uncertainty: str,
) -> None:
    field, policy = matcher.fields[concept.field_name], get_policy(concept.field_name)
    if not (state.is_confirmed or policy.accepts_unconfirmed):
        uncertainty = uncertainty or _("It is provisional or unconfirmed.")

    def add_value(
        answer: object,
        recorded_at: datetime.datetime | None,
        max_age_days: int | None,
        duration_days: int | None = None,
    ) -> None:
        value = ExtractedValue(
            field,
            answer,
            condition.source,
            ValueOrigin.CONDITION,
            recorded_at if max_age_days else None,
            max_age_days=max_age_days,
            uncertainty=uncertainty,
            duration_days=duration_days,
            remark=_("undated") if max_age_days and not recorded_at else "",
        )
        extracted.candidates.append(value)

    if concept.role in POSITIVE_ROLES[state.status]:
        max_age_days = concept.max_age_days or policy.positive_max_age_days
        duration_days = concept.min_duration_days
        if policy.persists_from_onset and state.onset_at:
            max_age_days = PERSISTENT_MAX_AGE_DAYS
            duration_days = max(duration_days or 0, count_days_since(state.onset_at))
        add_value(concept.value or True, state.recorded_at, max_age_days, duration_days)
    elif concept.role is ConceptRole.INDICATION and state.status == "active":
        age_days = count_days_since(state.recorded_at) if state.recorded_at else 0
        extracted.has_indication |= age_days <= PERSISTENT_MAX_AGE_DAYS
    elif concept.role is ConceptRole.ABSENT and state.recorded_at:
        add_value(False, state.onset_at or state.recorded_at, policy.max_age_days)
    # Without an abatement date, the onset is the only time that is certainly not after it.
    elif concept.role is ConceptRole.EPISODE and (resolved_at := state.abated_at or state.onset_at):
        previous = extracted.resolution_times.get(field.name, resolved_at)
        extracted.resolution_times[field.name] = max(previous, resolved_at)
        if policy.resolution_means_no:
            add_value(False, resolved_at, policy.max_age_days)
