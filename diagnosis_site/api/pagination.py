from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request

from diagnosis_site.api.requests import build_public_url
from diagnosis_site.exceptions import ServiceError


class IdCursorPagination(CursorPagination):
    """Cursor pagination by descending id, which reports a bad `cursor` or `limit` as a 400."""

    ordering = "-id"
    page_size: int = 50
    max_page_size: int = 500
    page_size_query_param = "limit"
    cursor_query_description = "Where the page starts. Follow `next` rather than making one."

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            page: Any = super().paginate_queryset(queryset, request, view)
        except NotFound, ValidationError, ValueError:
            detail = gettext("This is not a cursor that this call gave. Start again without it.")
            raise ServiceError.for_field("cursor", "invalid", detail) from None
        self.base_url = build_public_url(request, request.get_full_path())
        return page

    def get_page_size(self, request: Request) -> int:
        limit = request.query_params.get("limit") or str(self.page_size)
        if not (limit.isdecimal() and len(limit) < 10 and int(limit)):
            raise ServiceError.for_field(
                "limit",
                "invalid",
                gettext("Give a whole number from 1 to %(maximum)s.")
                % {"maximum": self.max_page_size},
            )
        return min(int(limit), self.max_page_size)

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        cursor, limit = super().get_schema_operation_parameters(view)
        limit_schema = {"type": "integer", "minimum": 1, "default": self.page_size}
        return [
            cursor,
            limit
            | {"description": f"At most {self.max_page_size} are given.", "schema": limit_schema},
        ]
