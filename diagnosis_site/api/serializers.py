"""Rejection of unknown keys in request bodies and query strings."""

from collections.abc import Collection, Iterable
from typing import Any

from django.utils.translation import gettext
from rest_framework import serializers

from diagnosis_site.exceptions import ErrorDetail

UNKNOWN_KEY_CODE = "unknown_field"


def find_unknown_key_errors(
    received_keys: Iterable[str], known_keys: Collection[str]
) -> list[ErrorDetail]:
    """Return an error for each of `received_keys` that is not in `known_keys`.

    An ignored misspelled key would silently apply a default value, or drop a filter.
    """
    return [
        ErrorDetail(
            key,
            UNKNOWN_KEY_CODE,
            gettext("There is no such key. The keys are: %(keys)s.")
            % {"keys": ", ".join(known_keys)},
        )
        for key in received_keys
        if key not in known_keys
    ]


# Rejects keys that are not fields. It has no docstring, which subclasses would publish in OpenAPI.
class StrictSerializer(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (errors := find_unknown_key_errors(data, self.fields)):
            details = {str(error.field): error.detail for error in errors}
            raise serializers.ValidationError(details, UNKNOWN_KEY_CODE)
        return super().to_internal_value(data)
