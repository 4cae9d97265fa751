"""Typed access to FHIR JSON. A member of the wrong type raises `ServiceError`."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext

from diagnosis_site.exceptions import ServiceError
from diagnosis_site.localization import translate_text
from diseases.messages import mark_text as _

UCUM = "http://unitsofmeasure.org"
IDENTIFIER_TYPES = "http://terminology.hl7.org/CodeSystem/v2-0203"
DATE = re.compile(r"(19|2\d)\d\d(-\d\d(-\d\d(T.+)?)?)?")
TYPE_DESCRIPTIONS = {
    dict: "a JSON object",
    list: _("a list"),
    str: "text",
    bool: _("true or false"),
    float: _("a number"),
}


@dataclass(slots=True)  # a frozen one takes three times as long to create
class Element:
    """A JSON object, and its `path` in the request for error messages."""

    data: dict[str, Any]
    path: str

    @classmethod
    def from_json(cls, data: Any, path: str) -> Element:
        if not isinstance(data, dict):
            raise ServiceError.for_field(path, "structure", gettext("This must be a JSON object."))
        return cls(data, path)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __contains__(self, name: str) -> bool:
        return self.data.get(name) is not None

    @property
    def resource_type(self) -> str:
        return self.get_string("resourceType")

    @property
    def source(self) -> str:
        """The reference that identifies this resource in a response."""
        resource_id = self.get_string("id")
        return f"{self.resource_type}/{resource_id}"[:200] if resource_id else self.path

    def build_error(self, name: str, code: str, detail: str) -> ServiceError:
        """Return an error with `code` and `detail` for the member `name`."""
        return ServiceError.for_field(self._get_member_path(name), code, detail)

    def get_child(self, name: str) -> Element:
        return Element(self._get_typed_member(name, dict) or {}, self._get_member_path(name))

    def list_children(self, name: str) -> list[Element]:
        if not (items := self._get_typed_member(name, list)):
            return []
        path = self._get_member_path(name)
        return [Element.from_json(item, f"{path}[{index}]") for index, item in enumerate(items)]

    def get_string(self, name: str) -> str:
        return self._get_typed_member(name, str) or ""

    def get_boolean(self, name: str) -> bool | None:
        return self._get_typed_member(name, bool)

    def get_number(self, name: str) -> float | None:
        return self._get_typed_member(name, float)

    def get_datetime(self, name: str) -> datetime.datetime | None:
        """Return the member `name` as an aware datetime. A partial date gives its start."""
        if not (text := self.get_string(name)):
            return None
        try:
            if not DATE.fullmatch(text):
                raise ValueError
            parsed = datetime.datetime.fromisoformat(text + "-01-01"[len(text) - 4 :])
        except ValueError:
            raise self.build_error(
                name, "structure", gettext("Give a date like 2025-03-31.")
            ) from None
        return parsed if parsed.tzinfo else timezone.make_aware(parsed)

    def list_codings(self, name: str) -> list[tuple[str, str]]:
        """Return the `(system, code)` pairs of the CodeableConcept in the member `name`."""
        if name not in self:
            return []
        return [
            (c.get_string("system"), c.get_string("code"))
            for c in self.get_child(name).list_children("coding")
        ]

    def _get_typed_member(self, name: str, expected_type: type) -> Any:
        value = self.data.get(name)
        if (
            value is None
            or isinstance(value, expected_type)
            or (expected_type is float and type(value) is int)
        ):
            return value
        detail = _("This must be {type}.", type=TYPE_DESCRIPTIONS[expected_type])
        raise self.build_error(name, "structure", translate_text(detail))

    def _get_member_path(self, name: str) -> str:
        return f"{self.path}.{name}".strip(".")
