"""The types of a result, as the API returns it and an assessment stores it."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from diagnosis_site.api.schema_types import ADDED_LATER, Probability, schema_component
from diseases import list_disease_keys
from diseases.advice import ActionParameters

type BandWord = Literal["low", "intermediate", "high", "urgent"] | None
PAIR = {"minItems": 2, "maxItems": 2}
PARAMETERS_DESCRIPTION = "The values from which `text` is made."


@schema_component("RuleCondition")
class RuleCondition(TypedDict):
    field: str
    op: Literal["==", ">=", ">", "<=", "<"]
    value: bool | float | str


@schema_component("AssessmentRule")
class ResultRule(TypedDict):
    text: str
    conditions: list[RuleCondition]
    ratio: Annotated[float, "How many times as likely the outcome is, where this holds."]
    patients: Annotated[int | None, "Null for a term of an equation, or an evidence term."]
    against_estimate: bool


@schema_component("Contribution")
class Contribution(TypedDict):
    field: str
    log_odds: float


@schema_component("Evidence")
class Evidence(TypedDict):
    field: str
    likelihood_ratio: float
    source: str


class PathQuantity(TypedDict):
    value: float
    unit: str


@schema_component("PathEntry")
class PathEntry(TypedDict):
    test: str
    label: str
    result: str
    quantity: Annotated[PathQuantity | None, "The measurement, where `result` states one."]
    probability: Probability


@schema_component("NextTest")
class NextTest(TypedDict):
    test: str
    label: str
    fields: list[str]
    if_positive: Probability
    if_negative: Probability
    positive_is_diagnostic: Annotated[bool, "The guideline would answer, with no probability."]
    negative_is_diagnostic: bool


@schema_component("Advice")
class Advice(TypedDict):
    code: str
    parameters: Annotated[ActionParameters, PARAMETERS_DESCRIPTION]
    text: str
    band: BandWord
    guideline: Annotated[str | None, "Null for the step of the disease's own work-up."]


@schema_component("Guideline")
class GuidelineFinding(TypedDict):
    id: str
    band: BandWord
    finding: Annotated[str, ADDED_LATER]
    text: str
    source: str


@schema_component("Note")
class ResultNote(TypedDict):
    code: str
    parameters: Annotated[dict[str, Any], PARAMETERS_DESCRIPTION, ADDED_LATER]
    text: str


class ScoreItem(TypedDict):
    field: str
    points: int


class PublishedScoreResult(TypedDict):
    name: str
    citation: str
    points: Annotated[
        int | Annotated[list[int], PAIR] | None,
        "A number, or `[least, most]` when some items are unknown.",
    ]
    probability: Probability | None
    items: list[ScoreItem]


class ModelReference(TypedDict):
    id: Annotated[str, {"format": "uuid"}]
    method: str
    version: int


class Result(TypedDict):
    disease: Annotated[str, {"enum": list_disease_keys()}]
    band: Annotated[BandWord, "Null if there is no probability and no guideline sets a band."]
    next_step: str
    advice: Annotated[list[Advice], "The next step, then all further advice.", ADDED_LATER]
    probability: Annotated[Probability | None, "Of `outcome`. When it is null, `reason` says why."]
    pretest_probability: Annotated[
        Probability | None, "The estimate without any test result.", ADDED_LATER
    ]
    monitored_probability: Annotated[
        Probability | None,
        "The estimate without reference tests, which monitoring compares with the outcome.",
        ADDED_LATER,
    ]
    frequency: Annotated[str | None, "The probability in words, as `about 18 in 100`."]
    interval: Annotated[
        list[Probability] | None, PAIR, "The 95% interval. Null if a term has no published error."
    ]
    reason: str | None
    reason_code: Annotated[str | None, ADDED_LATER]
    estimated_by: Annotated[
        Literal["model", "published_score"] | None, "Only 0.1.0 stored `published_score`."
    ]
    outcome: str
    population: Annotated[str | None, "Whom the estimate describes."]
    prevalence: Annotated[Probability | None, "The share of positives that the estimate assumes."]
    rules: list[ResultRule]
    baseline: Annotated[float | None, "Log-odds. With the contributions, it sums to the estimate."]
    contributions: list[Contribution]
    evidence: Annotated[list[Evidence], "The evidence terms applied.", ADDED_LATER]
    path: Annotated[
        list[PathEntry], "The probability after each entered test, in order.", ADDED_LATER
    ]
    next_tests: Annotated[
        list[NextTest], "Tests not yet done, the most decisive first.", ADDED_LATER
    ]
    guidelines: list[GuidelineFinding]
    raised_by: Annotated[str | None, "The guideline that put the band above the estimate's."]
    published_score: PublishedScoreResult | None
    missing: Annotated[list[str], "Inputs of the estimate that were not answered."]
    ask_next: Annotated[str | None, "The unanswered field that could move the estimate most."]
    unused: Annotated[list[str], "Answers that were recorded, but did not feed the estimate."]
    not_counted: Annotated[
        list[str], "Abnormal findings that the probability does not count.", ADDED_LATER
    ]
    model: ModelReference | None
    notes: Annotated[list[ResultNote], "What a reader must know before trusting the estimate."]


@schema_component("Assessment")
class StoredResult(Result):
    id: Annotated[str, {"format": "uuid"}]
    clinic: NotRequired[Annotated[str, "The clinic's key. Absent on a site with one clinic."]]
