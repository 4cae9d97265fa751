"""Detection of an outage of the database or file store, and per-view fallbacks for one."""

import errno
from collections.abc import Callable
from typing import Any

from django.db import InterfaceError, OperationalError
from django.template.response import TemplateResponse

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def use_outage_view[View: Callable[..., Any]](
    fallback_view: Callable[..., TemplateResponse],
) -> Callable[[View], View]:
    """Handle the decorated view's POST with `fallback_view` during an outage.

    `fallback_view` takes the same arguments and must not use the database or `request.user`.
    Without one, the posted fields are listed on a page that can send them again.
    """

    def decorator(view: View) -> View:
        view.outage_view = fallback_view  # type: ignore[attr-defined]
        return view

    return decorator


def is_outage(error: BaseException | None) -> bool:
    """Return whether `error` was caused by a database or file store that is down or full."""
    while error:
        if isinstance(error, OperationalError | InterfaceError | ConnectionError | TimeoutError):
            return True
        if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
            return True
        error = error.__cause__ or error.__context__
    return False
