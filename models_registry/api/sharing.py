"""The API's view and published type of model packages."""

from typing import Annotated, Literal, TypedDict
from uuid import UUID

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema

from diagnosis_site.accounts.decorators import allow_analysts
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.schema_types import get_component, schema_component
from diagnosis_site.api.views import ApiView
from models_registry import selectors
from models_registry.model_card import ModelCardJson
from models_registry.reports.types import JsonObject, LabelItem, ValidationRow
from models_registry.sharing.responses import build_download_response
from models_registry.sharing.services import export_model


@schema_component("ModelPackage")
class ModelPackage(TypedDict):
    format: Literal["pretest-model/1"]
    disease: str
    method: str
    lineage: Annotated[list[str], "The ids of the versions that led to it, at any site."]
    fields: list[JsonObject]
    card: ModelCardJson
    label: list[LabelItem]
    validation: list[ValidationRow]
    profile: JsonObject
    model: JsonObject
    reference: JsonObject
    sha256: Annotated[str, "Of all other members. Send the package unchanged."]


class ModelExportView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="export_model", responses={200: get_component(ModelPackage), 409: None}
    )
    def get(self, request: ApiRequest, id: UUID) -> HttpResponse:
        """A default, updated or published-equation model as a package. Any other is 409."""
        version = selectors.get_version_or_404(request.user, id)
        return build_download_response(export_model(user=request.user, version=version))
