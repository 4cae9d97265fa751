"""The lifetime of a request's language, and the response headers that declare it."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.http import FileResponse, HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils import translation
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

from diagnosis_site.languages import selection
from diagnosis_site.middleware import GetResponse, PageOnlyMixin, is_api_request


def select_language(get_response: GetResponse) -> GetResponse:
    """Activate the language that a request's headers give. Makes no query.

    Authorization may replace it, in `ViewLanguageMiddleware` or the API's `RolePermission`.
    """
    english = settings.LANGUAGE_CODE

    def get_translated_response(request: HttpRequest) -> HttpResponseBase:
        try:
            response = get_response(request)
            language = translation.get_language() or english
        finally:
            translation.deactivate()
        if language != english and _is_generated_lazily(response):
            streaming_response: Any = response
            chunks = streaming_response.streaming_content
            streaming_response.streaming_content = _iter_in_language(chunks, language)
        response.headers.setdefault("Content-Language", language)
        patch_vary_headers(response, ["Accept-Language"])
        return response

    def get_page_response(request: HttpRequest) -> HttpResponseBase:
        browser_language = selection.get_browser_language(request)
        selection.activate_page_language(request, browser_language)
        response = get_translated_response(request)
        patch_vary_headers(response, ["Cookie"])
        user_language = getattr(request, "user_language", browser_language)
        if user_language != browser_language and selection.CACHE_COOKIE not in response.cookies:
            selection.set_language_cookie(response, selection.CACHE_COOKIE, user_language)
        return response

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not is_api_request(request):
            return get_page_response(request)
        # Activation costs several microseconds, so a request for English skips it.
        if (
            "HTTP_ACCEPT_LANGUAGE" in request.META
            and (language := selection.negotiate_language(request)) != english
        ):
            translation.activate(language)
            return get_translated_response(request)
        response = get_response(request)
        response.headers.setdefault("Content-Language", english)
        response["Vary"] = ", ".join(filter(None, [response.get("Vary"), "Accept-Language"]))
        return response

    return middleware


class ViewLanguageMiddleware(PageOnlyMixin, MiddlewareMixin):
    """Activates the user's language for a page, or English if no clinician may open it.

    It must follow `AccessMiddleware`, which selects the user's clinic.
    """

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> None:
        if is_api_request(request):
            return
        if settings.SESSION_COOKIE_NAME in request.COOKIES:
            selection.activate_user_language(request)
        if getattr(view, "is_english", False):
            translation.deactivate()
        elif not getattr(view, "is_public", False):
            selection.restrict_language(getattr(view, "roles", ()))


def _is_generated_lazily(response: HttpResponseBase) -> bool:
    return isinstance(response, StreamingHttpResponse) and not isinstance(response, FileResponse)


def _iter_in_language(chunks: Iterator[bytes], language: str) -> Iterator[bytes]:
    """Yield `chunks`, producing each in `language`. They are read after the middleware returns."""
    while True:
        with translation.override(language, deactivate=True):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk
