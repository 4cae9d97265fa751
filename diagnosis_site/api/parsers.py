"""Strict JSON parser.

Rejects duplicate keys, NUL characters and non-finite numbers, and reports the JSON path of each.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import gettext, gettext_noop
from rest_framework.parsers import BaseParser

from diagnosis_site.api.requests import PayloadTooLargeError
from diagnosis_site.exceptions import ErrorDetail, ServiceError

MAX_DEPTH = 64
MAX_VALUE_COUNT = 1_500_000  # bounds the memory used by a parsed body of many small values
MAX_DEPTH_MESSAGE = gettext_noop("The JSON is nested more than %(depth)s levels deep.")
ALWAYS_VALID_TYPES: frozenset[type] = frozenset({type(None), bool, int})
INVALID_CHARACTER_PATTERN = re.compile("[\x00\ud800-\udfff]")
ERROR_MESSAGES = {
    "duplicate_key": gettext_noop("This key is given twice. Give it once."),
    "invalid_text": gettext_noop("Text cannot hold a NUL character or half of a surrogate pair."),
    "not_finite": gettext_noop("Give an ordinary number, or null for unknown."),
}

JsonPath = tuple[str | int, ...]


class JsonErrorDetail(NamedTuple):
    """The `path` and error `code` of a value that is valid JSON but ambiguous or unstorable."""

    path: JsonPath
    code: str

    def to_error_detail(self) -> ErrorDetail:
        """Return an `ErrorDetail` whose field is the dotted `path`."""
        return ErrorDetail(
            ".".join(map(str, self.path)) or None, self.code, gettext(ERROR_MESSAGES[self.code])
        )


class _DuplicateKeyDict(dict[str, Any]):
    """A JSON object with duplicate keys. A `true` value wins, so that a red flag is detected."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        self.duplicate_keys: dict[str, None] = {}
        for key, value in pairs:
            if key in self:
                self.duplicate_keys[key] = None
            if self.get(key) is not True:
                self[key] = value


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _DuplicateKeyDict(pairs)


def _parse_integer(digits: str) -> float:
    return int(digits) if len(digits) < 19 else math.inf  # 18 digits fit any database


def parse_json(content: bytes) -> tuple[Any, list[JsonErrorDetail]]:
    """Parse `content`, and return the sanitized value with an error for each replaced part."""
    if (
        len(content) > MAX_VALUE_COUNT
        and sum(map(content.count, (b",", b"[", b"{"))) > MAX_VALUE_COUNT
    ):
        raise PayloadTooLargeError(
            gettext("The body holds more than %(count)s values.")
            % {"count": intcomma(MAX_VALUE_COUNT)}
        )
    try:
        value = json.loads(
            content.decode("utf-8-sig"), object_pairs_hook=_build_object, parse_int=_parse_integer
        )
    except UnicodeDecodeError:
        raise ServiceError(gettext("The body is not UTF-8 text.")) from None
    except json.JSONDecodeError as error:
        raise ServiceError(
            gettext("The body is not valid JSON. %(reason)s.") % {"reason": error}
        ) from None
    except RecursionError:
        raise ServiceError(gettext(MAX_DEPTH_MESSAGE) % {"depth": MAX_DEPTH}) from None
    errors: list[JsonErrorDetail] = []
    # UTF-8 and JSON reject the invalid characters unless they are escaped.
    valid_types = ALWAYS_VALID_TYPES if rb"\u" in content else ALWAYS_VALID_TYPES | {str}
    return _sanitize_value(value, (), errors, valid_types), errors


def _sanitize_value(
    value: Any, path: JsonPath, errors: list[JsonErrorDetail], valid_types: frozenset[type]
) -> Any:
    """Return `value` with its invalid parts replaced. Members of `valid_types` are not examined."""
    if isinstance(value, (dict, list)):
        if len(path) >= MAX_DEPTH:
            raise ServiceError(gettext(MAX_DEPTH_MESSAGE) % {"depth": MAX_DEPTH})
        if type(value) is _DuplicateKeyDict or (type(value) is dict and str not in valid_types):
            value = _sanitize_keys(value, path, errors)
        members: Iterable[tuple[Any, Any]] = (
            value.items() if isinstance(value, dict) else enumerate(value)
        )
        for key, member in members:
            if type(member) not in valid_types:
                value[key] = _sanitize_value(member, (*path, key), errors, valid_types)
    elif isinstance(value, str) and INVALID_CHARACTER_PATTERN.search(value):
        errors.append(JsonErrorDetail(path, "invalid_text"))
        return _replace_invalid_characters(value)
    elif isinstance(value, float) and not math.isfinite(value):
        errors.append(JsonErrorDetail(path, "not_finite"))
        return None
    return value


def _sanitize_keys(
    members: dict[str, Any], path: JsonPath, errors: list[JsonErrorDetail]
) -> dict[str, Any]:
    if isinstance(members, _DuplicateKeyDict):
        errors += [
            JsonErrorDetail((*path, _replace_invalid_characters(key)), "duplicate_key")
            for key in members.duplicate_keys
        ]
    if not INVALID_CHARACTER_PATTERN.search("".join(members)):
        return members
    errors.append(JsonErrorDetail(path, "invalid_text"))
    return {_replace_invalid_characters(key): member for key, member in members.items()}


def _replace_invalid_characters(text: str) -> str:
    return INVALID_CHARACTER_PATTERN.sub("\N{REPLACEMENT CHARACTER}", text)


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        assert parser_context
        value, errors = parse_json(stream.read())
        if errors:
            parser_context["view"].handle_json_errors(errors)
        return value
