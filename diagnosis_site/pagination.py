"""Pagination of HTML pages. `partials/pagination.html` renders the links of either kind of page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from diagnosis_site.ids import UUIDModel


@dataclass(frozen=True)
class CursorPage[Row]:
    """A page that starts after a row's id, so that query time is independent of position.

    Attributes:
        rows: The rows of this page.
        cursor: The `after` query parameter of this page, or None on the first page.
        next_cursor: The `after` query parameter of the next page, or None on the last page.
    """

    rows: list[Row]
    cursor: UUID | None
    next_cursor: UUID | None

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def get_numbered_page(request: HttpRequest, rows: Any, page_size: int) -> Page[Any]:
    """Return the page of `rows` that the `page` query parameter names, or the nearest one."""
    return Paginator(rows, page_size).get_page(request.GET.get("page"))


def get_cursor_page[Row: UUIDModel](
    request: HttpRequest, rows: QuerySet[Row], page_size: int
) -> CursorPage[Row]:
    """Return the page of `rows`, newest first, that follows the `after` query parameter."""
    if cursor := get_uuid_parameter(request, "after"):
        rows = rows.filter(id__lt=cursor)
    return build_cursor_page(rows.order_by("-id")[: page_size + 1], page_size, cursor)


def build_cursor_page[Row: UUIDModel](
    rows: Iterable[Row], page_size: int, cursor: UUID | None
) -> CursorPage[Row]:
    """Build a page from the `page_size + 1` `rows` that follow `cursor`, in any ordering."""
    fetched_rows = list(rows)
    next_cursor = fetched_rows[page_size - 1].id if len(fetched_rows) > page_size else None
    return CursorPage(fetched_rows[:page_size], cursor, next_cursor)


def get_uuid_parameter(request: HttpRequest, name: str) -> UUID | None:
    """Return the query parameter `name`, or None if it is empty. Raise `Http404` if malformed."""
    try:
        return UUID(value) if (value := request.GET.get(name)) else None
    except ValueError:
        raise Http404 from None
