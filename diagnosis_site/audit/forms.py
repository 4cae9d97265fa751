"""The audit trail's filter form, shared by the page, the CSV export and the API."""

import re
from dataclasses import fields
from datetime import date
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator

from diagnosis_site.audit.selectors import AuditSearch, find_ids_by_suffix

SHORT_ID_PATTERN = re.compile(r"(?:…|\.\.\.)?([0-9a-f]{8})", re.IGNORECASE)


class EntryIdField(forms.UUIDField):
    """A UUID in the audit `column`, given in full or as its last 8 hexadecimal digits."""

    default_error_messages = {
        "invalid": "Enter an id as the audit trail shows it, not a record number.",
        "ambiguous": "Several ids end like this. Enter the whole id, or follow its history link.",
    }

    def __init__(self, column: str) -> None:
        super().__init__(label=f"{column.capitalize()} id", required=False)
        self.column = column

    def to_python(self, value: Any) -> Any:
        if not (match := SHORT_ID_PATTERN.fullmatch((value or "").strip())):
            return super().to_python(value)
        ids = find_ids_by_suffix(self.column, match[1].lower(), limit=2)
        if len(ids) != 1:
            code = "ambiguous" if ids else "invalid"
            raise forms.ValidationError(self.error_messages[code], code)
        return ids[0]


def _build_date_field(label: str) -> forms.DateField:
    validators = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(label=label, required=False, validators=validators, widget=widget)


class AuditFilterForm(forms.Form):
    user = forms.CharField(required=False, widget=forms.Select)
    action = forms.CharField(required=False, widget=forms.Select)
    since = _build_date_field("From")
    until = _build_date_field("To")
    patient = EntryIdField("patient")
    subject = EntryIdField("subject")
    cursor = forms.IntegerField(
        required=False, min_value=0, max_value=2**63 - 1, widget=forms.HiddenInput
    )

    field_order = ["user", "since", "until", "action"]

    def clean(self) -> dict[str, Any]:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", forms.ValidationError("This is before the first day.", "order"))
        return self.cleaned_data

    def build_search(self) -> AuditSearch:
        return AuditSearch(
            **{field.name: self.cleaned_data[field.name] for field in fields(AuditSearch)}
        )
