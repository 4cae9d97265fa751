"""The view behind every page's language buttons."""

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from diagnosis_site.accounts.decorators import allow_anonymous
from diagnosis_site.accounts.form_recovery.storage import get_referring_path
from diagnosis_site.accounts.models import User
from diagnosis_site.languages import selection


@allow_anonymous
@require_POST
def choose_language(request: HttpRequest) -> HttpResponse:
    """Store the posted `language` and return to the referring page. Blank clears the choice.

    It is stored for the user, or for the browser if the request is anonymous.
    """
    language_tag = request.POST.get("language", "")
    language = selection.find_language(language_tag) or ""
    if language_tag and not language:
        raise BadRequest("`language` is not one of settings.LANGUAGES.")
    response = redirect(_get_return_url(request))
    response.delete_cookie(selection.CACHE_COOKIE)
    if request.user.is_authenticated:
        User.objects.filter(id=request.user.id).update(language=language)
    if language and not request.user.is_authenticated:
        selection.set_language_cookie(response, selection.CHOICE_COOKIE, language)
    else:
        response.delete_cookie(selection.CHOICE_COOKIE)
    return response


def _get_return_url(request: HttpRequest) -> str:
    """Return the referring page's path, without a parameter that would override the choice."""
    path, _, query_string = get_referring_path(request).partition("?")
    if path == request.path:
        return "/"
    parameters = QueryDict(query_string, mutable=True)
    parameters.pop(selection.LANGUAGE_PARAMETER, None)
    return f"{path}?{parameters.urlencode()}" if parameters else path
