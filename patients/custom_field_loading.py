"""Loading of the stored custom fields into the `diseases` registry."""

import logging
from collections import defaultdict
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase

from diagnosis_site.db.tuned_queries import fetch_custom_field_states
from diagnosis_site.middleware import GetResponse
from diagnosis_site.outages import is_outage
from diseases import set_custom_fields
from diseases.custom_fields import CustomFieldSpec
from patients.models import CustomField

logger = logging.getLogger(__name__)
PROBE_PATHS = ("/healthz", "/readyz")  # they read no field, and must not wait for the database


def refresh_custom_fields(**_: Any) -> None:
    """Make `get_disease` return the stored custom fields. Runs one query if none has changed."""
    set_custom_fields(_load_specs(tuple(fetch_custom_field_states())))


@lru_cache(maxsize=2)
def _load_specs(states: tuple[tuple[Any, str, Any], ...]) -> dict[str, list[CustomFieldSpec]]:
    """Return the specs by disease key. `states` holds each row's id and mutable columns."""
    rows, specs = CustomField.objects.in_bulk([state[0] for state in states]), defaultdict(list)
    for field_id, label, is_retired in states:
        row = rows[UUID(str(field_id))]
        row.label, row.is_retired = label, bool(is_retired)  # the result must match its cache key
        specs[row.disease].append(row.to_spec())
    return dict(specs)


def load_custom_fields(get_response: GetResponse) -> GetResponse:
    """Middleware that refreshes the custom fields before each request.

    In an outage the previous definitions remain, so that the view can still report red flags.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info not in PROBE_PATHS:
            try:
                refresh_custom_fields()
            except Exception as error:
                if not is_outage(error):
                    raise
                logger.warning("Custom fields were not refreshed: the database is unavailable")
        return get_response(request)

    return middleware
