"""The base view of health-record systems' calls: CORS headers, and the language of the text."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import translation
from rest_framework.request import Request

from diagnosis_site.api.views import ApiView
from diagnosis_site.clinics.access.scopes import peek_scope
from diagnosis_site.languages.selection import find_accepted_language

PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, Prefer",
    "Access-Control-Max-Age": "7200",
}


class CrossOriginView(ApiView):
    """Allows any origin, which is safe because no cookie authenticates an API request."""

    _clinic_language: str | None = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Activate the clinic's language, unless `Accept-Language` names one of the site's.

        A health-record system seldom passes on its user's language, and clinicians read the text.
        """
        super().initial(request, *args, **kwargs)
        clinic = peek_scope().current_clinic
        if clinic and clinic.language and not find_accepted_language(request._request):
            self._clinic_language = clinic.language
            translation.activate(clinic.language)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response: HttpResponseBase
        if request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers:
            response = HttpResponse(status=204, headers=PREFLIGHT_HEADERS)
        else:
            try:
                response = super().dispatch(request, *args, **kwargs)
            finally:
                if self._clinic_language:
                    translation.deactivate()
            if self._clinic_language:
                response.headers.setdefault("Content-Language", self._clinic_language)
            response["Access-Control-Expose-Headers"] = "Location, Retry-After"
        response["Access-Control-Allow-Origin"] = "*"
        return response
