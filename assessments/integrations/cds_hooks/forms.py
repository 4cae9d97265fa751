from typing import Any

from django import forms

from diagnosis_site.accounts.forms import ClinicAssignmentForm


class KeySetField(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        """Render no value as an empty input, where `JSONField` renders `null`."""
        return "" if value is None else super().prepare_value(value)


class CdsClientForm(ClinicAssignmentForm):
    field_order = ["name", "issuer", "key_set"]

    name = forms.CharField(max_length=100, help_text="As the audit trail will show it")
    issuer = forms.CharField(max_length=300, help_text="The iss claim of its JWTs, exactly")
    key_set = KeySetField(
        label="Public keys",
        help_text="A JSON Web Key Set of ES384 or RS384 keys. To rotate, list the old and the new",
        widget=forms.Textarea({"rows": 8, "spellcheck": "false"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if clinics_field := self.fields.get("clinics"):
            clinics_field.help_text = "With several, each call must name one."


class CdsClientUpdateForm(CdsClientForm):
    is_active = forms.BooleanField(label="Accept its calls", required=False)
