"""Types of `Dataset.summary`. Their keys are stored and public."""

from typing import Annotated, NotRequired, TypedDict


class RecordExclusionCount(TypedDict):
    reason: str
    records: int


class FieldExclusion(TypedDict):
    """The reason to exclude a field. `used` is true if the run's settings included it anyway."""

    field: str
    label: str
    reason: str
    leaks: bool
    used: bool


class DatasetSummary(TypedDict):
    records: int
    patients: int
    cases: int
    separate_records: int
    sites: int
    clinics: NotRequired[
        Annotated[
            list[str], "Keys of the clinics of its hospital records, if the site has several."
        ]
    ]
    dates: list[str] | None
    imports: list[Annotated[str, {"format": "uuid"}]]
    tested_sources: list[str]
    tested_sampling: str
    left_out: list[RecordExclusionCount]
    objections: list[FieldExclusion]
