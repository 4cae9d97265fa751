"""The disease key in an API path."""

from django.http import Http404
from django.utils.translation import gettext
from drf_spectacular.utils import OpenApiParameter

from diseases import get_disease, list_disease_keys
from diseases.definition import Disease

DISEASE_KEY_PARAMETER = OpenApiParameter("key", str, "path", enum=list_disease_keys())


def get_disease_or_404(disease_key: str) -> Disease:
    if disease_key not in (disease_keys := list_disease_keys()):
        raise Http404(gettext("The diseases are: %(keys)s.") % {"keys": ", ".join(disease_keys)})
    return get_disease(disease_key)
