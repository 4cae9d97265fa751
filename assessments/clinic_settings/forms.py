"""Forms of a clinic's settings. They parse input, and the services validate it."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict

from assessments.clinic_settings.selectors import list_numbering_partners
from assessments.clinic_settings.services import NUMBERING_KEY
from assessments.clinic_settings.units import list_unit_groups
from assessments.clinic_settings.validators import KEY_RULE, MAX_NAME_LENGTH, list_time_zones
from diagnosis_site.clinics.access import has_multiple_clinics, list_permitted_clinics
from diagnosis_site.clinics.models import Clinic
from diseases.fields import lowercase_label
from diseases.formatting import join_phrases


class SettingsForm(forms.Form):
    """The settings of `clinic`. Its name and numbering are omitted while it is the only one."""

    name = forms.CharField(max_length=MAX_NAME_LENGTH)
    time_zone = forms.ChoiceField(
        required=False, help_text="It decides the date of a visit, and the times on pages."
    )
    language = forms.ChoiceField(
        required=False, help_text="For those who have not chosen a language of their own."
    )
    shares_numbering_with = forms.ChoiceField(
        label="Record numbers",
        required=False,
        help_text="Clinics that share record numbers see each other’s patients and their history. "
        "They cannot separate once a patient has records in both.",
    )

    def __init__(self, data: QueryDict | None, *, clinic: Clinic) -> None:
        partners = list_numbering_partners(clinic) if clinic.id else []
        initial = {name: getattr(clinic, name) for name in ("name", "time_zone", "language")}
        super().__init__(
            data, initial=initial | {NUMBERING_KEY: partners[0].key if partners else ""}
        )
        others = [other for other in list_permitted_clinics() if other.id != clinic.id]
        choices = {
            "time_zone": [
                ("", f"The server’s ({settings.TIME_ZONE})"),
                *((name, name.replace("_", " ")) for name in list_time_zones()),
            ],
            "language": [("", "The browser’s"), *settings.LANGUAGES],
            NUMBERING_KEY: [("", "Its own"), *((c.key, f"Shared with {c.name}") for c in others)],
        }
        for name, options in choices.items():
            field = self.fields[name]
            assert isinstance(field, forms.ChoiceField)
            field.choices = options
        if not others:
            del self.fields["name"], self.fields[NUMBERING_KEY]
        self._unit_groups = {f"{group.fields[0].name}_unit": group for group in list_unit_groups()}
        for name, group in self._unit_groups.items():
            first, *rest = group.fields
            self.fields[name] = forms.ChoiceField(
                label=join_phrases([first.label, *(lowercase_label(f.label) for f in rest)]),
                choices=[(unit_name, unit_name) for unit_name in group.unit_names],
                initial=clinic.default_units.get(first.name, first.unit.name),
                widget=forms.RadioSelect,
            )

    @property
    def general_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self._unit_groups]

    @property
    def unit_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self._unit_groups]

    def get_changes(self) -> dict[str, Any]:
        """Return the keyword arguments for `update_clinic` or `create_clinic`."""
        changes = dict(self.cleaned_data)
        unit_names = {name: changes.pop(name) for name in self._unit_groups}
        return changes | {
            "default_units": {
                field.name: unit_names[name]
                for name, group in self._unit_groups.items()
                for field in group.fields
            }
        }


class NewClinicForm(SettingsForm):
    """A new clinic. With the second, it also asks for a name for the first."""

    key = forms.CharField(
        help_text=f"Programs name the clinic by it, so it cannot change. {KEY_RULE}"
    )
    first_clinic_name = forms.CharField(
        label="Name of the clinic that you already have",
        max_length=MAX_NAME_LENGTH,
        help_text="It keeps all of today’s patients, users, tokens and settings.",
    )
    field_order = ["first_clinic_name", "name", "key"]

    def __init__(self, data: QueryDict | None, *, template: Clinic) -> None:
        """Propose the time zone, language and units of the existing clinic `template`."""
        names = ("time_zone", "language", "default_units")
        super().__init__(data, clinic=Clinic(**{name: getattr(template, name) for name in names}))
        self.fields["name"].label = "Name of the new clinic"
        self.initial["first_clinic_name"] = template.name
        if has_multiple_clinics():
            del self.fields["first_clinic_name"]
