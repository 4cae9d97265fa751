"""Types for the values extracted from a health record for the fields of one form."""

import datetime
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Any

from django.utils import timezone

from assessments.inputs import AssessmentInput
from assessments.scoring.types import ResultNote
from diagnosis_site.exceptions import ErrorDetail
from diseases.fields import Field
from diseases.formatting import (
    end_sentence,
    format_answer,
)
from diseases.messages import (
    format_message,
    join_messages,
    join_sentences,
    mark_plural,
    serialize_message,
)
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import Code


class ValueOrigin(Enum):
    """The type of resource that a value was extracted from."""

    RESPONSE = auto()
    PATIENT = auto()
    OBSERVATION = auto()
    CONDITION = auto()


@dataclass(frozen=True, eq=False)
class ExtractedValue:
    """One statement of one field's answer.

    Attributes:
        answer: The answer in the API's form, or None if the result is unreadable.
        source: The reference by which the sender knows the resource.
        resource_path: The resource's path in the request, which is unique where `source` is not.
        max_age_days: The validity period, or None if it is unlimited.
        other_bound: For a result such as ">600", the other end of the range that `answer` starts.
        rejected_answer: An implausible measurement, which can still raise a red flag.
        error: Why the result is unreadable. It contains none of the sender's text.
        uncertainty: Why the value cannot be relied on although it is readable.
        is_critical: The sender flagged the result as critical or off the scale.
        threshold: The comparison that turned a measurement into this yes/no answer.
        duration_days: A lower bound on how long a symptom has lasted.
    """

    field: Field
    answer: Any
    source: str
    origin: ValueOrigin
    recorded_at: datetime.datetime | None = None
    resource_path: str = ""
    max_age_days: int | None = None
    other_bound: Any = None
    rejected_answer: Any = None
    error: str = ""
    uncertainty: str = ""
    is_critical: bool = False
    threshold: str = ""
    duration_days: int | None = None
    remark: str = ""

    @cached_property
    def age_days(self) -> int | None:
        return count_days_since(self.recorded_at) if self.recorded_at else None

    @property
    def is_expired(self) -> bool:
        return self.max_age_days is not None and (self.age_days or 0) > self.max_age_days

    def describe(self) -> str:
        """Return the field's label and the answer, with any remark and date."""
        details = [self.remark] if self.remark else []
        if self.recorded_at:
            date = timezone.localdate(self.recorded_at).isoformat()
            details.append(join_messages(", ", (date, _format_age(self.age_days or 0))))
        answer = (
            _("not readable") if self.answer is None else format_answer(self.field, self.answer)
        )
        text = _("{question}: {answer}", question=self.field.label, answer=answer)
        if not details:
            return text
        return format_message("{text} ({details})", text=text, details=join_messages("; ", details))

    def format_sentence(self) -> str:
        return end_sentence(self.describe())


def count_days_since(timestamp: datetime.datetime) -> int:
    zone = timezone.get_current_timezone()
    return max(0, (timezone.localdate(timezone=zone) - timezone.localdate(timestamp, zone)).days)


def _format_age(days: int) -> str:
    if days >= 730:
        years = days // 365
        return mark_plural("{count} year ago", "{count} years ago", years, count=str(years))
    if days > 1:
        return mark_plural("{count} day ago", "{count} days ago", days, count=str(days))
    return _("yesterday") if days else _("today")


@dataclass(frozen=True)
class IgnoredEntry:
    source: str
    reason: str
    value: ExtractedValue | None = None
    is_superseded: bool = False  # then `reason` quotes the sender's id of another resource


class GapSeverity(IntEnum):
    """How much a gap could change the result."""

    MINOR = auto()  # reported beside the result
    INCOMPLETE = auto()  # rules out `low`
    UNCERTAIN = auto()  # rules out `low`, and could be `high` or `urgent`
    ALARMING = auto()  # a recent abnormal value: rules out any band under `high`
    CRITICAL = auto()  # a red flag that has no usable value: rules out any band but `urgent`


@dataclass(frozen=True)
class Gap:
    """A value that could change the result but was not used. `text` is for a clinician.

    A critical gap is a red flag, with `summary` as its finding and `action` as its next step.
    """

    code: str
    severity: GapSeverity
    summary: str
    text: str
    field: Field | None = None
    action: str = ""

    def rules_out(self, band: str | None) -> bool:
        """Return whether showing `band` despite this gap would be false reassurance."""
        if self.severity is GapSeverity.CRITICAL:
            return band != "urgent"
        if self.severity is GapSeverity.ALARMING:
            return band not in ("high", "urgent")
        return self.severity > GapSeverity.MINOR and band == "low"


@dataclass(frozen=True)
class Alert:
    """A finding that answers no field, and is a gap until one of `fields` is answered."""

    display: str
    fields: tuple[Field, ...]
    age_days: int
    is_critical: bool


GAP_CODES = ("repeat_measurement", "unreadable_value", "unconfirmed_value", "incomplete_record")


@dataclass
class ExtractedAnswers:
    """The extractors fill `candidates`; `select_values` moves each to `used` or `ignored`."""

    candidates: list[ExtractedValue] = field(default_factory=list)
    used: dict[str, ExtractedValue] = field(default_factory=dict)
    ignored: list[IgnoredEntry] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    errors: list[ErrorDetail] = field(default_factory=list)
    resolution_times: dict[str, datetime.datetime] = field(default_factory=dict)  # by field name
    has_indication: bool = False
    unmapped_codes: set[tuple[str, Code]] = field(default_factory=set)  # with where each was used
    record_number: str = ""
    subject: str = ""  # the sender's own reference to the patient
    is_deceased: bool = False

    def ignore_resource(self, source: str, reason: str) -> None:
        self.ignored.append(IgnoredEntry(source, reason))

    def ignore_value(self, value: ExtractedValue, reason: str) -> None:
        self.ignored.append(IgnoredEntry(value.source, reason, value))

    def supersede_value(self, value: ExtractedValue, selected_value: ExtractedValue) -> None:
        reason = _("{resource} is newer, or outweighs it.", resource=selected_value.source)
        self.ignored.append(IgnoredEntry(value.source, reason, value, is_superseded=True))

    def mark_incomplete(self, cause: str) -> None:
        text = _(
            "The record is incomplete: {cause}. What is missing could raise the risk.", cause=cause
        )
        gap = Gap("incomplete_record", GapSeverity.INCOMPLETE, _("The record is incomplete."), text)
        if gap not in self.gaps:
            self.gaps.append(gap)

    def get_answers(self) -> dict[str, Any]:
        return {name: value.answer for name, value in self.used.items()}

    def build_input(self) -> AssessmentInput:
        return AssessmentInput(self.get_answers(), self.record_number, self.errors)

    def build_notes(self) -> list[ResultNote]:
        """Return the caveats that accompany any result or form built from these answers."""
        notes = [
            _build_note(gap.code, gap.text, [gap.field] if gap.field else []) for gap in self.gaps
        ]
        if dated := [value for value in self.used.values() if value.age_days or value.remark]:
            sentences = (value.format_sentence() for value in dated)
            text = join_sentences(_("From the health record."), *sentences)
            notes.append(_build_note("health_record", text, [value.field for value in dated]))
        return notes


def _build_note(code: str, text: str, fields: list[Field]) -> ResultNote:
    """Return a note that can be translated later. A handout omits it if a field is confidential."""
    parameters = {"fields": [entry.name for entry in fields], "message": serialize_message(text)}
    return {"code": code, "parameters": parameters, "text": text}
