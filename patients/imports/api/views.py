"""API endpoints of imports."""

from uuid import UUID

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from diagnosis_site.accounts.decorators import allow_analysts
from diagnosis_site.api.pagination import IdCursorPagination
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.views import ApiView
from diseases import get_disease
from patients.imports import services
from patients.imports.api.serializers import (
    CommitSerializer,
    ImportAnswersSerializer,
    ImportChangeFilterSerializer,
    ImportChangeSerializer,
    ImportDetailSerializer,
    ImportSummarySerializer,
    KeepColumnsSerializer,
    UploadSerializer,
)
from patients.imports.kept_columns import keep_columns
from patients.imports.purging import start_purge
from patients.imports.redaction import build_problems_response
from patients.imports.selectors import get_import, select_imports, select_readable_changes
from patients.imports.withdrawal import withdraw_import
from patients.models.imports import Import


class ImportChangePagination(IdCursorPagination):
    ordering = "id"


def _load_import(request: ApiRequest, import_id: UUID) -> Import:
    """Return import `import_id`, after ending any import whose job failed or file expired."""
    services.clean_up_imports()
    return get_import(user=request.user, import_id=import_id)


def _build_import_response(request: ApiRequest, import_id: UUID, status: int = 200) -> Response:
    return Response(ImportDetailSerializer(_load_import(request, import_id)).data, status)


@extend_schema(tags=["imports"])
class ImportListView(ApiView):
    parser_classes = [MultiPartParser]
    takes_clinic = True

    @allow_analysts
    @extend_schema(
        operation_id="list_imports",
        summary="List imports, newest first",
        responses=ImportSummarySerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        services.clean_up_imports()
        file_imports = select_imports(user=request.user).defer("mapping", "preview")
        return self.build_paginated_response(
            file_imports, lambda page: ImportSummarySerializer(page, many=True).data
        )

    @allow_analysts
    @extend_schema(
        operation_id="start_import",
        summary="Upload a file, and start checking it",
        request=UploadSerializer,
        responses={202: ImportDetailSerializer},
    )
    def post(self, request: ApiRequest) -> Response:
        body = self.validate_body(UploadSerializer)
        disease = get_disease(body["disease"])
        file_import = services.start_import(user=request.user, disease=disease, file=body["file"])
        location = f"{request.path}/{file_import.id}"
        return Response(
            ImportDetailSerializer(file_import).data, 202, headers={"Location": location}
        )


@extend_schema(tags=["imports"])
class ImportDetailView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="get_import",
        summary="An import's status, questions and preview",
        responses=ImportDetailSerializer,
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        return _build_import_response(request, id)

    @allow_analysts
    @extend_schema(
        operation_id="answer_import",
        summary="Answer questions or change decisions, and check the file again",
        request=ImportAnswersSerializer,
        responses={202: ImportDetailSerializer, 409: None},
    )
    def patch(self, request: ApiRequest, id: UUID) -> Response:
        file_import, answers = (
            _load_import(request, id),
            self.validate_body(ImportAnswersSerializer)["answers"],
        )
        services.answer_import(user=request.user, file_import=file_import, answers=answers)
        return _build_import_response(request, id, 202)

    @allow_analysts
    @extend_schema(
        operation_id="abandon_import",
        summary="Abandon an import that is not committed, and delete its file",
        responses={200: ImportDetailSerializer, 409: None},
    )
    def delete(self, request: ApiRequest, id: UUID) -> Response:
        services.abandon_import(user=request.user, file_import=_load_import(request, id))
        return _build_import_response(request, id)


class ImportFieldsView(ApiView):
    @extend_schema(
        operation_id="keep_import_columns",
        summary="Keep proposed columns as new fields, and check the file again",
        description="The proposals are in the import's `preview.field_proposals`.",
        tags=["imports"],
        request=KeepColumnsSerializer,
        responses={202: ImportDetailSerializer, 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        file_import, body = _load_import(request, id), self.validate_body(KeepColumnsSerializer)
        keep_columns(user=request.user, file_import=file_import, requests=body["columns"])
        return _build_import_response(request, id, 202)


class ImportCommitView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="commit_import",
        summary="Store the records, all or none",
        description="409 while a question is open, or a row is bad and `skip_bad_rows` is not set.",
        tags=["imports"],
        request=CommitSerializer,
        responses={202: ImportDetailSerializer, 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        file_import = _load_import(request, id)
        services.commit_import(
            user=request.user, file_import=file_import, **self.validate_body(CommitSerializer)
        )
        return _build_import_response(request, id, 202)


class ImportWithdrawalView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="withdraw_import",
        summary="Hide the records that only this import holds, and revert its changes",
        tags=["imports"],
        request=None,
        responses={200: ImportDetailSerializer, 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        withdraw_import(user=request.user, file_import=_load_import(request, id))
        return _build_import_response(request, id)


class ImportPurgeView(ApiView):
    @extend_schema(
        operation_id="purge_import",
        summary="Delete a withdrawn import's hidden records for good",
        description="`purged_at` is set when it has finished.",
        tags=["imports"],
        request=None,
        responses={202: ImportDetailSerializer, 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        start_purge(user=request.user, file_import=_load_import(request, id))
        return _build_import_response(request, id, 202)


class ImportChangeListView(ApiView):
    pagination_class = ImportChangePagination
    filter_serializer_class = ImportChangeFilterSerializer

    @allow_analysts
    @extend_schema(
        operation_id="list_import_changes",
        summary="List an open import's differences from stored data",
        tags=["imports"],
        parameters=[ImportChangeFilterSerializer],
        responses=ImportChangeSerializer(many=True),
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        changes = select_readable_changes(
            request.user, _load_import(request, id), self.validate_filters().get("kind")
        )
        return self.build_paginated_response(
            changes, lambda page: ImportChangeSerializer(page, many=True).data
        )


class ImportProblemsView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="get_import_problems",
        summary="Every problem as CSV, until the import is committed or abandoned",
        tags=["imports"],
        responses={(200, "text/csv"): str},
    )
    def get(self, request: ApiRequest, id: UUID) -> HttpResponseBase:
        return build_problems_response(request.user, _load_import(request, id))
