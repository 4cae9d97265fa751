"""The choice of a request's language.

A signed-in user's page is in the first of: their own choice, the choice made in this browser while
signed out, their clinic's language, and `Accept-Language`. A cookie caches the result for pages
that cannot query, such as the outage page.
"""

from collections.abc import Callable, Collection
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils import translation
from django.utils.translation.trans_real import parse_accept_lang_header

from diagnosis_site.clinics.access.scopes import peek_scope
from diagnosis_site.middleware import is_api_request

CHOICE_COOKIE = "language"
CACHE_COOKIE = "page_language"
COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600
LANGUAGE_PARAMETER = "language"  # overrides the language of one page
HANDOUT_LANGUAGE_PARAMETER = "handout_language"
TRANSLATED_ROLES = frozenset({"doctor", "nurse"})
LANGUAGE_BY_SUBTAG = {code.partition("-")[0]: code for code, _ in settings.LANGUAGES}


def find_language(*language_tags: str | None) -> str | None:
    """Return the site's language for the first supported one of `language_tags`, such as pt-BR."""
    subtags = (tag.lower().partition("-")[0] for tag in language_tags if tag)
    return next(filter(None, map(LANGUAGE_BY_SUBTAG.get, subtags)), None)


def negotiate_language(request: HttpRequest) -> str:
    return find_accepted_language(request) or settings.LANGUAGE_CODE


def find_accepted_language(request: HttpRequest) -> str | None:
    """Return the site's best language for the `Accept-Language` header of `request`, or None."""
    preferences = parse_accept_lang_header(request.META.get("HTTP_ACCEPT_LANGUAGE", ""))
    acceptable_tags = (tag for tag, quality in preferences if quality)
    return find_language(*acceptable_tags)


def get_browser_language(request: HttpRequest) -> str:
    """Return the language of a page whose user is unknown. Makes no query."""
    cookies = request.COOKIES
    cookie_language = find_language(cookies.get(CACHE_COOKIE), cookies.get(CHOICE_COOKIE))
    return cookie_language or negotiate_language(request)


def activate_page_language(request: HttpRequest, language: str) -> None:
    """Activate `language`, unless the query string of `request` names another."""
    translation.activate(find_language(request.GET.get(LANGUAGE_PARAMETER)) or language)


def activate_user_language(request: HttpRequest) -> None:
    """Activate the language of the user who is signed in to the page `request`, if anyone is."""
    user: Any = None if is_api_request(request) else getattr(request, "user", None)
    if not (user and user.is_authenticated):
        return
    # No clinic is selected for a URL that matches no view.
    clinic = peek_scope().current_clinic
    clinic_language = clinic.language if clinic else request.COOKIES.get(CACHE_COOKIE)
    language = find_language(user.language, request.COOKIES.get(CHOICE_COOKIE), clinic_language)
    request.user_language = language or negotiate_language(request)  # type: ignore[attr-defined]
    activate_page_language(request, request.user_language)  # type: ignore[attr-defined]


def use_english[View: Callable[..., Any]](view: View) -> View:
    """Run the page `view` in English whoever calls it, as a file that programs read must be."""
    view.is_english = True  # type: ignore[attr-defined]
    return view


def restrict_language(roles: Collection[str]) -> None:
    """Switch to English unless `roles`, those allowed by a view, include a clinical one."""
    if TRANSLATED_ROLES.isdisjoint(roles):
        translation.deactivate()


def get_handout_language(request: HttpRequest) -> str:
    """Return the language chosen for the hand-out in `request`, or else that of the page."""
    requested_language = request.GET.get(HANDOUT_LANGUAGE_PARAMETER)
    return find_language(requested_language, translation.get_language()) or settings.LANGUAGE_CODE


def set_language_cookie(response: HttpResponseBase, name: str, language: str) -> None:
    response.set_cookie(
        name,
        language,
        max_age=COOKIE_MAX_AGE_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
