"""CDS Hooks request and response bodies."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict
from uuid import UUID

from diagnosis_site.api.schema_types import schema_component

MAX_SUMMARY_LENGTH = 139

type Indicator = Literal["info", "warning", "critical"]


@schema_component("CdsService")
class CdsServiceBody(TypedDict):
    hook: str
    id: str
    title: str
    description: str
    prefetch: dict[str, str]


@schema_component("CdsDiscovery")
class CdsDiscoveryBody(TypedDict):
    services: list[CdsServiceBody]


class CdsContext(TypedDict):
    userId: str
    patientId: str


class CdsRequestBody(TypedDict):
    hook: Literal["patient-view"]
    hookInstance: str
    context: CdsContext
    prefetch: dict[str, dict[str, Any] | None]
    extension: NotRequired[
        Annotated[dict[str, Any], "`pretest.clinic` is a clinic's key, for a client with several."]
    ]


class CdsSource(TypedDict):
    label: str


class CdsSuggestion(TypedDict):
    label: str
    uuid: UUID
    actions: list[dict[str, Any]]


class CdsCoding(TypedDict):
    system: str
    code: str
    display: str


class CdsLink(TypedDict):
    label: str
    url: str
    type: str


@schema_component("CdsCard")
class CdsCardBody(TypedDict):
    uuid: UUID
    summary: Annotated[str, {"maxLength": MAX_SUMMARY_LENGTH}]
    indicator: Indicator
    detail: Annotated[str, "Markdown."]
    source: CdsSource
    suggestions: list[CdsSuggestion]
    selectionBehavior: Literal["at-most-one"]
    overrideReasons: list[CdsCoding]
    links: list[CdsLink]
    extension: NotRequired[
        Annotated[dict[str, Any], "`pretest` holds the main keys of the REST result."]
    ]


@schema_component("CdsCards")
class CdsResponseBody(TypedDict):
    cards: list[CdsCardBody]
