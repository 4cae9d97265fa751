"""OpenAPI types of a screening's request and response."""

from typing import Annotated, TypedDict

from assessments.api.schemas import CLINIC_PROPERTIES, PATIENT_PROPERTIES, build_answers_schema
from assessments.scoring.types import BandWord, StoredResult
from diagnosis_site.api.components import (
    build_array_schema,
    build_enum_schema,
    build_object_schema,
    create_component,
    create_dynamic_component,
    make_nullable,
    with_description,
)
from diagnosis_site.api.schema_types import get_component, schema_component
from diseases import list_disease_keys
from diseases.screening.questionnaire import get_questionnaire


@schema_component("Screening")
class ScreeningBody(TypedDict):
    id: Annotated[str, {"format": "uuid"}]
    band: Annotated[BandWord, "That of the most urgent result."]
    next_step: Annotated[str, "That of the most urgent result, or every red flag's action."]
    results: Annotated[dict[str, StoredResult], "By disease key, the most urgent first."]
    outdated: Annotated[
        list[str], "Keys of results that a later correction or test has made inconsistent."
    ]


DISEASES_SCHEMA = with_description(
    "By default, all. Another disease is added if the answers hold one of its red flags.",
    make_nullable(build_array_schema(build_enum_schema(*list_disease_keys()), minItems=1)),
)
SCREENING_REQUEST = create_component(
    "ScreeningRequest",
    build_object_schema(
        {
            "answers": create_dynamic_component(
                "ScreeningAnswers", lambda: build_answers_schema(get_questionnaire().definition)
            )
        },
        PATIENT_PROPERTIES | CLINIC_PROPERTIES | {"diseases": DISEASES_SCHEMA},
        additionalProperties=False,
    ),
)
SCREENING_RESPONSE = get_component(ScreeningBody)
