"""Middleware that applies to pages only, and the response headers of the API.

API views authenticate by token and check roles themselves, so they use no session.
"""

import re
from collections.abc import Callable
from typing import Any

from django.contrib.auth import middleware as auth
from django.contrib.messages import middleware as messages
from django.contrib.sessions import middleware as sessions
from django.http import HttpRequest, HttpResponseBase
from django.middleware import csp
from django_htmx import middleware as htmx

API_PATH = re.compile(r"/(api/v1|cds-services|fhir)(/|$)")
API_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
}
type GetResponse = Callable[[HttpRequest], HttpResponseBase]


def is_api_request(request: HttpRequest) -> bool:
    return API_PATH.match(request.path_info) is not None


def add_api_headers(get_response: GetResponse) -> GetResponse:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if is_api_request(request):
            for name, value in API_HEADERS.items():
                response.setdefault(name, value)
        return response

    return middleware


class PageOnlyMixin:
    """Skips a middleware's request and response processing for API requests.

    Django calls `process_view` separately, so that hook must check `is_api_request` itself.
    """

    get_response: Any

    def __call__(self, request: HttpRequest) -> Any:
        if is_api_request(request):
            return self.get_response(request)
        return super().__call__(request)  # type: ignore[misc]


class PageCspMiddleware(PageOnlyMixin, csp.ContentSecurityPolicyMiddleware):
    pass


class PageSessionMiddleware(PageOnlyMixin, sessions.SessionMiddleware):
    pass


class PageAuthenticationMiddleware(PageOnlyMixin, auth.AuthenticationMiddleware):
    pass


class PageMessageMiddleware(PageOnlyMixin, messages.MessageMiddleware):
    pass


class PageHtmxMiddleware(PageOnlyMixin, htmx.HtmxMiddleware):
    pass
