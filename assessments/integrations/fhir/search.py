"""Search the Questionnaires."""

from django.http import QueryDict
from django.utils.http import urlencode

from assessments.integrations.fhir.questionnaire import Json
from diagnosis_site.exceptions import ServiceError

PARAMETER_TYPES = {
    "_id": "token",
    "url": "uri",
    "name": "string",
    "title": "string",
    "status": "token",
}


def search_questionnaires(forms: list[Json], query: QueryDict, base_url: str) -> Json:
    """Return the searchset of the `forms` that match `query`.

    Repeated parameters must all match, and comma-separated values are alternatives. As FHIR
    specifies, an unknown parameter is ignored and left out of the `self` link, and an unknown
    modifier is an error.
    """
    for key in query:
        if ":" in key and (name := key.partition(":")[0]) in PARAMETER_TYPES:
            raise ServiceError.for_field(
                name, "invalid", "This server supports no search modifier."
            )
    criteria = [(name, text) for name in PARAMETER_TYPES for text in query.getlist(name) if text]
    matches = [
        form
        for form in forms
        if all(
            any(_matches_parameter(form, name, v) for v in text.split(","))
            for name, text in criteria
        )
    ]
    url = f"{base_url}/Questionnaire?{urlencode(criteria)}".removesuffix("?")
    entries = [{"fullUrl": f["url"], "resource": f, "search": {"mode": "match"}} for f in matches]
    return {
        "resourceType": "Bundle",
        "type": "searchset",
        "total": len(matches),
        "link": [{"relation": "self", "url": url}],
    } | ({"entry": entries} if entries else {})


def _matches_parameter(form: Json, name: str, value: str) -> bool:
    actual: str = form[name.removeprefix("_")]
    if PARAMETER_TYPES[name] == "string":
        return actual.casefold().startswith(value.casefold())
    return actual == value
