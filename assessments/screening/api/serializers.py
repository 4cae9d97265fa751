"""Parses the `diseases` of a screening request, and serializes a screening."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.utils.translation import gettext

from assessments.scoring.translation import translate_result
from assessments.scoring.types import StoredResult
from assessments.screening.api.schemas import ScreeningBody
from assessments.screening.scoring import list_urgent_steps, sort_results
from diagnosis_site.exceptions import ServiceError
from diseases import list_disease_keys


def parse_disease_keys(body: Any) -> list[str] | None:
    """Return `body["diseases"]`, or None if it is absent. Raises an error if it is invalid."""
    keys, known_keys = body.get("diseases") if isinstance(body, dict) else None, list_disease_keys()
    if keys is None or (isinstance(keys, list) and keys and all(k in known_keys for k in keys)):
        return keys
    detail = gettext("Send a list of one or more of: %(keys)s.") % {"keys": ", ".join(known_keys)}
    raise ServiceError.for_field("diseases", "invalid_choice", detail)


def serialize_screening(
    screening_id: UUID, results: Iterable[StoredResult], outdated_keys: Iterable[str] = ()
) -> ScreeningBody:
    sorted_results = list(map(translate_result, sort_results(results)))
    return {
        "id": str(screening_id),
        "band": sorted_results[0]["band"],
        "next_step": " ".join(list_urgent_steps(sorted_results)) or sorted_results[0]["next_step"],
        "results": {result["disease"]: result for result in sorted_results},
        "outdated": list(outdated_keys),
    }
