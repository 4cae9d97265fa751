"""The schema of a model package."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from models_registry.learning.rules.conditions import ComparisonOperator
from models_registry.sharing.exceptions import InvalidPackageError

MAX_FIELD_COUNT = 250
MAX_FUNCTION_COUNT = 1000


def _require_printable(text: str) -> str:
    if not text.replace("\N{NO-BREAK SPACE}", " ").isprintable():
        raise ValueError("text must not contain control or formatting characters")
    return text


type Text = Annotated[str, Field(max_length=2000), AfterValidator(_require_printable)]
type Number = Annotated[float, Field(ge=-1e12, le=1e12)]
type Coefficient = Annotated[float, Field(ge=-1000, le=1000)]
type Count = Annotated[int, Field(ge=0, le=10**9)]
type Direction = Annotated[int, Field(ge=-1, le=1)]
type Proportion = Annotated[float, Field(ge=0, le=1)]
type Pair[T] = Annotated[list[T], Field(min_length=2, max_length=2)]
type ShortList[T] = Annotated[list[T], Field(max_length=MAX_FIELD_COUNT)]
type LongList[T] = Annotated[list[T], Field(max_length=MAX_FUNCTION_COUNT + 1)]


class StrictSchema(BaseModel):
    """An object with no unknown key, no type coercion and no non-finite number."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class FeatureSchema(StrictSchema):
    name: Text
    kind: Literal["number", "binary", "choice"]
    direction: Direction
    levels: Count
    order: LongList[Pair[Count]]
    test: Text
    cuts: ShortList[Number]


class BasisSchema(StrictSchema):
    column: LongList[Count]
    start: LongList[Number]
    width: LongList[Annotated[float, Field(ge=1e-12, le=1e12)]]
    below: ShortList[Count]
    above: ShortList[Count]


class EquationSchema(StrictSchema):
    intercept: Coefficient
    weights: LongList[Coefficient]
    spread: LongList[LongList[Coefficient]]


class RuleSchema(StrictSchema):
    conditions: list[Annotated[tuple[Count, ComparisonOperator, Number], Field(strict=False)]] = (
        Field(alias="if", min_length=1, max_length=20)
    )
    met: Pair[Count]
    asked: Pair[Count] | None


class RuleBookSchema(StrictSchema):
    cases: Count
    controls: Count
    rules: LongList[RuleSchema]


class AdditiveSchema(StrictSchema):
    format: Literal[1]
    features: ShortList[FeatureSchema] = Field(min_length=1)
    ranges: Pair[ShortList[Number | None]]
    ramps: BasisSchema
    centre: LongList[Coefficient]
    bits: ShortList[Literal[0, 1, 2, 4]]
    equations: list[EquationSchema] = Field(max_length=8)
    rules: RuleBookSchema


class EncodingSchema(StrictSchema):
    male_index: Count
    typical_index: Count
    atypical_index: Count
    cholesterol_threshold: Number
    systolic_threshold: Number
    reference_age: Number
    max_age: Number


class RfClSchema(StrictSchema):
    format: Literal["rf_cl/1"]
    features: ShortList[FeatureSchema]
    ranges: Pair[ShortList[Number]]
    encoding: EncodingSchema
    coefficients: dict[str, Coefficient]
    intercept: Coefficient
    slope: float = Field(gt=0, le=1000)


class UpdatedRfClSchema(StrictSchema):
    format: Literal["updated_rf_cl/1"]
    equation: RfClSchema
    correction: AdditiveSchema


class CustomFieldSchema(StrictSchema):
    label: Text
    minimum: Number | None
    maximum: Number | None
    direction: Direction


class FieldSchema(StrictSchema):
    name: Text
    kind: Literal["number", "yes_no", "choice"]
    unit: Text
    choices: ShortList[Text]
    custom: CustomFieldSchema | None


class CardSchema(StrictSchema):
    outcome: Text
    population: Text
    sampling: Literal["cohort", "case_control"]
    prevalence: Annotated[float, Field(gt=0, lt=1)] | None
    patients: Count
    cases: Count | None
    required: ShortList[Text]
    # "hospital" is absent: it means the records of the site that stores the card.
    sources: ShortList[Literal["external", "public", "published", "synthetic"]] = Field(
        min_length=1
    )
    credits: ShortList[Text]
    recalibrated: bool


class ValidationRowSchema(StrictSchema):
    protocol: Text
    patients: Count
    cases: Count
    auroc: Proportion | None
    brier: Proportion | None
    calibration_slope: Number | None
    calibration_intercept: Number | None
    auroc_low: Proportion | None
    auroc_high: Proportion | None
    published_auroc: Proportion | None


class LabelItemSchema(StrictSchema):
    name: Text
    text: Text


class HistogramSchema(StrictSchema):
    kind: Literal["number", "binary", "choice"]
    edges: ShortList[Number] = []
    levels: ShortList[Count] = []
    counts: ShortList[Count]
    unknown: Count


class ReferenceSchema(StrictSchema):
    inputs: ShortList[ShortList[Number | None]] = Field(min_length=1)
    log_odds: ShortList[Number]


class PackageSchema(StrictSchema):
    format: Literal["pretest-model/1"]
    disease: Text
    method: Literal["additive", "update", "rf_cl"]
    lineage: LongList[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]]
    fields: ShortList[FieldSchema]
    card: CardSchema
    label: ShortList[LabelItemSchema]
    validation: ShortList[ValidationRowSchema]
    profile: dict[Text, HistogramSchema]
    model: AdditiveSchema | RfClSchema | UpdatedRfClSchema = Field(discriminator="format")
    reference: ReferenceSchema
    sha256: Text


def validate_package(package: dict[str, Any]) -> None:
    """Raise `InvalidPackageError` at the first member of `package` that breaks the schema."""
    try:
        PackageSchema.model_validate(package)
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[0]
        path = ".".join(ascii(part).strip("'")[:50] for part in first["loc"])
        raise InvalidPackageError(path, "malformed", f"{first['msg'][:200]}.") from error
