"""Forms of the account pages. They parse input; the services enforce the rules."""

from typing import Any, cast

from django import forms
from django.utils.translation import gettext_lazy, pgettext_lazy

from diagnosis_site.accounts.models import INTERACTIVE_ROLES, MAX_SUBJECT_LENGTH, Role
from diagnosis_site.accounts.services.tokens import DEFAULT_LIFETIME_DAYS
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.languages.formats import StrOrPromise

PASSWORD_HELP_TEXT = gettext_lazy("At least 12 characters. A few unrelated words work well.")

ROLE_CHOICES = [(role.value, role.label) for role in INTERACTIVE_ROLES]


def build_username_field(
    autocomplete: str = "username", *, autofocus: bool = True
) -> forms.CharField:
    attrs = {"autocomplete": autocomplete, "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(
        label=gettext_lazy("Username"),
        max_length=150,
        widget=forms.TextInput(attrs | {"autofocus": autofocus}),
    )


def build_password_field(label: StrOrPromise, autocomplete: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, **options)


class LoginForm(forms.Form):
    username = build_username_field()
    password = build_password_field(gettext_lazy("Password"), "current-password")


class TotpCodeForm(forms.Form):
    code = forms.CharField(
        label=pgettext_lazy("one-time code", "Code"),
        help_text=gettext_lazy("The 6 digits that your authenticator app shows for Pretest"),
        max_length=20,
        widget=forms.TextInput(
            {"autocomplete": "one-time-code", "inputmode": "numeric", "autofocus": True}
        ),
    )


class NewPasswordForm(forms.Form):
    password1 = build_password_field(
        gettext_lazy("Password"), "new-password", help_text=PASSWORD_HELP_TEXT
    )
    password2 = build_password_field(gettext_lazy("Password again"), "new-password")

    def clean_password2(self) -> str:
        confirmation = self.cleaned_data["password2"]
        if self.cleaned_data.get("password1", confirmation) != confirmation:
            raise forms.ValidationError(gettext_lazy("The two passwords differ."), "mismatch")
        return confirmation


class FirstAdminForm(NewPasswordForm):
    username = build_username_field()
    field_order = ["username"]


class CurrentPasswordForm(forms.Form):
    password = build_password_field(gettext_lazy("Current password"), "current-password")


class ChangePasswordForm(CurrentPasswordForm, NewPasswordForm):
    password1 = build_password_field(
        gettext_lazy("New password"), "new-password", help_text=PASSWORD_HELP_TEXT
    )
    password2 = build_password_field(gettext_lazy("New password again"), "new-password")
    field_order = ["password"]


class ClinicKeysField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return True  # the service rejects an unknown key, so that it is audited


class ClinicAssignmentForm(forms.Form):
    """A form whose `clinics` field is removed on a site with one clinic."""

    clinics = ClinicKeysField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="An admin has every clinic, and needs none ticked.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field = cast(ClinicKeysField, self.fields["clinics"])
        field.choices = choices = list(Clinic.objects.order_by("name").values_list("key", "name"))
        if len(choices) == 1:
            del self.fields["clinics"]


class UserForm(ClinicAssignmentForm):
    name = forms.CharField(label="Full name", max_length=150, required=False)
    role = forms.ChoiceField(choices=[*ROLE_CHOICES, ("", "No role")], required=False)
    field_order = ["name", "role"]

    def clean_role(self) -> str:
        if "role" not in self.data:  # only an explicit empty value removes the role
            raise forms.ValidationError(self.fields["role"].error_messages["required"], "required")
        return self.cleaned_data["role"]


class NewUserForm(UserForm, NewPasswordForm):
    username = build_username_field("off", autofocus=False)
    role = forms.ChoiceField(choices=ROLE_CHOICES)
    password1 = build_password_field(
        gettext_lazy("Password"),
        "new-password",
        required=False,
        help_text="Leave it blank to get a one-time link with which they choose their own.",
    )
    password2 = build_password_field(gettext_lazy("Password again"), "new-password", required=False)
    field_order = ["username", "name", "role", "clinics"]


class IdentityForm(forms.Form):
    subject = forms.CharField(
        max_length=MAX_SUBJECT_LENGTH,
        help_text="The sub claim of their ID token, exactly. It is rarely a username or an email.",
        widget=forms.TextInput({"autocapitalize": "none", "spellcheck": "false"}),
    )


class TokenForm(ClinicAssignmentForm):
    name = forms.CharField(help_text="Who or what will use it, as the audit trail will show it")
    role = forms.ChoiceField(choices=Role.choices, initial=Role.INTEGRATION)
    days = forms.IntegerField(label="Days until it expires", initial=DEFAULT_LIFETIME_DAYS)
    field_order = ["name", "role"]
