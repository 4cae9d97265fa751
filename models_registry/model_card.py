"""The model card: a version's outcome, population and training sample."""

from dataclasses import dataclass
from typing import Literal, TypedDict

HOSPITAL_SOURCE = "hospital"
EXTERNAL_SOURCE = "external"  # another site's hospital records, in an imported model
PUBLISHED_SOURCE = "published"  # a published equation, with no training records


class ModelCardJson(TypedDict):
    """The content of `ModelVersion.card`. Its keys are stored and public."""

    outcome: str
    population: str
    sampling: str
    prevalence: float | None
    patients: int
    cases: int | None
    required: list[str]
    sources: list[str]
    credits: list[str]
    recalibrated: bool


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """Metadata of a model version, stored as `ModelCardJson`.

    `prevalence` and `cases` are None for a published equation. In a recalibrated version, they and
    `patients` describe the records of the recalibration.
    """

    outcome: str
    population: str  # a noun phrase that follows "among"
    sampling: Literal["cohort", "case_control"]
    prevalence: float | None  # the proportion of cases at which its raw probabilities hold
    patients: int
    cases: int | None
    required: list[str]
    sources: list[str]  # of its records: hospital, external, public, synthetic or published
    credits: list[str]
    recalibrated: bool = False

    @property
    def needs_prevalence(self) -> bool:
        """Whether it was fitted to a case-control sample, and not recalibrated on a cohort."""
        return self.sampling == "case_control" and not self.recalibrated

    @property
    def has_local_prevalence(self) -> bool:
        """Whether it was fitted to, or recalibrated on, a cohort of this site's records."""
        return not self.needs_prevalence and HOSPITAL_SOURCE in self.sources

    def to_json(self) -> ModelCardJson:
        return {
            "outcome": self.outcome,
            "population": self.population,
            "sampling": self.sampling,
            "prevalence": self.prevalence,
            "patients": self.patients,
            "cases": self.cases,
            "required": self.required,
            "sources": self.sources,
            "credits": self.credits,
            "recalibrated": self.recalibrated,
        }
