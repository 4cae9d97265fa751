"""Errors that services raise. Pages, the API and commands each render them in their own format."""

from collections.abc import Iterable
from typing import Any, NamedTuple

RETRY_AFTER_SECONDS = 10


class ErrorDetail(NamedTuple):
    """One validation error: its `field`, if any, a stable `code`, and text for the user."""

    field: str | None
    code: str
    detail: str


class ServiceError(Exception):
    """A service rejected its input and changed nothing.

    `detail` is a summary for the user, `errors` lists each validation error, and `extra` is merged
    into the API's problem details.
    """

    status = 400

    def __init__(self, detail: str, errors: Iterable[ErrorDetail] = (), **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.errors = list(errors)
        self.extra = extra

    @classmethod
    def for_field(cls, field: str, code: str, detail: str) -> ServiceError:
        """Return an error with a single `ErrorDetail`, of `field`, `code` and `detail`."""
        return cls(detail, [ErrorDetail(field, code, detail)])


class ConflictError(ServiceError):
    """The request conflicts with the current state of the resource."""

    status = 409


class ServiceUnavailableError(ServiceError):
    """The database or file store is down or full."""

    status = 503

    def __init__(self) -> None:
        from django.utils.translation import gettext  # `pretest --help` loads this module

        super().__init__(
            gettext("The database or file store is unavailable. Send the request again soon.")
        )
