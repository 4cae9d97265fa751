"""The types that the value set files are loaded into."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple


class Code(NamedTuple):
    """A normalized coding. `system` is a key of systems.toml, or else the sender's own URI."""

    system: str
    code: str


class ConceptRole(StrEnum):
    """The relation of a code to its field. README.md defines each role."""

    OBSERVATION = auto()
    POSITIVE = auto()
    CODED = auto()
    THRESHOLD = auto()
    PANEL = auto()
    RESULT = auto()
    UNKNOWN = auto()
    ASSERTION = auto()
    DIAGNOSIS = auto()
    EPISODE = auto()
    CHRONIC = auto()
    HISTORY = auto()
    RESOLVED = auto()
    ABSENT = auto()
    INDICATION = auto()
    ALERT = auto()
    ALERT_TEST = auto()
    DUE_DATE = auto()
    EXCLUDED = auto()
    ORDER = auto()


OBSERVATION_ROLES = frozenset(
    {
        ConceptRole.OBSERVATION,
        ConceptRole.POSITIVE,
        ConceptRole.CODED,
        ConceptRole.THRESHOLD,
        ConceptRole.PANEL,
        ConceptRole.DUE_DATE,
    }
)
PRESENT_ROLES = frozenset(
    {ConceptRole.DIAGNOSIS, ConceptRole.EPISODE, ConceptRole.CHRONIC, ConceptRole.HISTORY}
)
CONDITION_ROLES = PRESENT_ROLES | {ConceptRole.RESOLVED, ConceptRole.ABSENT, ConceptRole.INDICATION}


@dataclass(frozen=True, slots=True)
class Concept:
    """One row of a value set file. `field_name` is empty for a code that all fields share."""

    field_name: str
    code: Code
    role: ConceptRole
    value: str = ""
    max_age_days: int | None = None
    min_duration_days: int | None = None
    display: str = ""
    source: str = ""


@dataclass(frozen=True, kw_only=True)
class FieldPolicy:
    """How the entries of one field are selected.

    Attributes:
        search: The CDS Hooks prefetch key that requests the field's observations.
        max_age_days: The validity period of a measurement or a negative answer.
        positive_max_age_days: The validity period of a positive answer; None is unlimited.
        is_positive_dominant: A valid positive answer overrides a newer negative one.
        persists_from_onset: An active Condition with an onset date is valid for a year.
        accepts_unconfirmed: A provisional or differential Condition means yes.
        resolution_means_no: A resolved `episode` is a negative answer at its abatement date.
        resolved_by: The field whose resolved `episode` supersedes earlier observations.
        peak_explained_by: The field without whose yes a superseded `high` result is a gap.
        qualifies: The field whose selected Observation is this field's only source.
        duration_of: The fields whose earliest onset gives this duration.
        threshold_min_patient_age: The age in years from which `threshold` codes apply.
        is_indication: A value is a reason to offer the assessment in a card.
        same_as: The field whose codes and policy this field uses.
        includes: Fields whose codes also belong to this one.
        includes_resolved: Fields whose resolved `episode` codes mean yes for this one.
        positive_text: A regular expression for further free-text results that mean yes.
        keywords: A regular expression for the text of unmapped entries that may be this field.
        excluded_keywords: A regular expression that cancels a match of `keywords`.
    """

    search: str = "observations"
    max_age_days: int = 365
    positive_max_age_days: int | None = None
    is_positive_dominant: bool = False
    persists_from_onset: bool = False
    accepts_unconfirmed: bool = False
    resolution_means_no: bool = False
    resolved_by: str = ""
    peak_explained_by: str = ""
    qualifies: str = ""
    duration_of: tuple[str, ...] = ()
    threshold_min_patient_age: int = 0
    is_indication: bool = False
    same_as: str = ""
    includes: tuple[str, ...] = ()
    includes_resolved: tuple[str, ...] = ()
    positive_text: str = ""
    keywords: str = ""
    excluded_keywords: str = ""
