"""Forms of the registry's pages. They parse input, and the services validate it."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from django.utils.text import capfirst

from diagnosis_site.accounts.models import User
from diagnosis_site.clinics.access import list_permitted_clinics, use_permitted_clinics
from diagnosis_site.languages.numbers import NumberField
from diseases import list_diseases
from diseases.definition import Disease
from models_registry.learning.methods.registry import DEFAULT_METHOD
from models_registry.models import ModelVersion, SitePolicy
from models_registry.prevalence import has_clinic_prevalence
from models_registry.services.policy import PROBABILITY_FIELDS
from models_registry.serving import ServedModel
from models_registry.training.settings import (
    METHOD_TITLES,
    SAMPLING_DESIGNS,
    VALIDATION_SCHEMES,
    TrainingSettings,
)
from patients.imports.selectors import select_imports
from patients.models import Source
from patients.models.imports import ImportStatus

MAX_IMPORT_CHOICES = 100


class CommaSeparatedField(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        return [name for part in super().clean(value).split(",") if (name := part.strip())]


class PercentageField(NumberField):
    def is_plausible(self, value: float) -> bool:
        return 0 <= value <= 100

    def clean(self, value: Any) -> float | None:
        percentage = super().clean(value)
        return None if percentage is None else round(percentage / 100, 10)


def _create_date_field(label: str) -> forms.DateField:
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    return forms.DateField(label=label, required=False, widget=widget)


def _create_radio_field(
    label: str, choices: dict[str, str], initial: str, help_text: str = ""
) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        choices=list(choices.items()),
        initial=initial,
        help_text=help_text,
        required=False,
        widget=forms.RadioSelect,
    )


class RecalibrationForm(forms.Form):
    source = forms.MultipleChoiceField(
        label="Source",
        choices=Source.choices,
        initial=[Source.HOSPITAL],
        help_text="Records with a confirmed outcome are used.",
        widget=forms.CheckboxSelectMultiple,
    )
    clinics = forms.MultipleChoiceField(
        required=False,
        help_text="With none ticked, all of them are used.",
        widget=forms.CheckboxSelectMultiple,
    )
    imports = forms.ChoiceField(label="Only this import", required=False)
    sites = CommaSeparatedField(
        label="Only these sites", required=False, help_text="Separate names with commas."
    )
    date_from = _create_date_field("From")
    date_to = _create_date_field("To")
    include_clinical = forms.BooleanField(
        label="Include clinical diagnoses that no test confirmed", required=False
    )
    population = forms.CharField(
        label="Who these patients are",
        required=False,
        help_text="Each result names them, as in “adults referred to the chest clinic”. "
        "Leave it blank to keep the live model’s description.",
    )

    def __init__(self, *args: Any, user: User, disease: str | None = None, **kwargs: Any) -> None:
        """Offer the clinics and imports that `user` may read."""
        super().__init__(*args, **kwargs)
        clinics, clinics_field = list_permitted_clinics(), self.fields["clinics"]
        assert isinstance(clinics_field, forms.MultipleChoiceField)
        clinics_field.choices = [(clinic.key, clinic.name) for clinic in clinics]
        with use_permitted_clinics():
            imports = select_imports(user=user).filter(status=ImportStatus.COMMITTED)
        imports = imports.filter(disease=disease) if disease else imports
        rows = imports.values_list("id", "disease", "file_name", "created_at", "clinic__name")
        choices = [
            (
                str(id),
                f"{key}: {name}, {timezone.localtime(created_at):%d %b %Y}"
                + (f", {clinic_name}" if len(clinics) > 1 else ""),
            )
            for id, key, name, created_at, clinic_name in rows[:MAX_IMPORT_CHOICES]
        ]
        for name, empty_label in (
            ("imports", "Every import and typed record"),
            ("test_import", "Any"),
        ):
            if isinstance(field := self.fields.get(name), forms.ChoiceField):
                field.choices = [("", empty_label), *choices]

    def build_settings(self) -> TrainingSettings:
        import_id = self.cleaned_data["imports"]
        return TrainingSettings.from_input(
            self.cleaned_data | {"imports": [import_id] if import_id else []}
        )


class UpdateForm(RecalibrationForm):
    sampling = _create_radio_field(
        "How the hospital’s records were collected", SAMPLING_DESIGNS, "cohort"
    )


class ValidationForm(UpdateForm):
    model = forms.TypedChoiceField(coerce=UUID, empty_value=None, required=False)

    def __init__(
        self, *args: Any, disease: str, versions: QuerySet[ModelVersion], **kwargs: Any
    ) -> None:
        """Offer those of `versions` that belong to `disease` and are not destroyed."""
        super().__init__(*args, disease=disease, **kwargs)
        del self.fields["population"]
        field = self.fields["model"]
        assert isinstance(field, forms.ChoiceField)
        versions = versions.filter(disease=disease, destroyed_at=None).order_by("-number")
        field.choices = [
            ("", "The live model"),
            *((str(row.id), f"Version {row.number}: {row.title}") for row in versions),
        ]


class TrainingSettingsForm(UpdateForm):
    methods = forms.MultipleChoiceField(
        label="Methods to compare",
        choices=list(METHOD_TITLES.items()),
        initial=[DEFAULT_METHOD],
        help_text="The additive model is the only one that is explained exactly. It is also quick.",
        widget=forms.CheckboxSelectMultiple,
    )
    validation = _create_radio_field("How patients are held out", VALIDATION_SCHEMES, "kfold")
    test_source = forms.ChoiceField(
        label="Separate dataset: source", choices=[("", "Any"), *Source.choices], required=False
    )
    test_import = forms.ChoiceField(label="Separate dataset: import", required=False)
    folds = forms.IntegerField(initial=TrainingSettings.folds, required=False)
    repeats = forms.IntegerField(
        required=False, help_text="Or bootstrap samples. Blank suits most."
    )
    inputs = CommaSeparatedField(
        label="Only these fields", required=False, help_text="As the API names them, with commas."
    )
    seed = forms.IntegerField(initial=TrainingSettings.seed, required=False)
    time_limit = forms.IntegerField(
        label="Time limit in seconds", initial=TrainingSettings.time_limit, required=False
    )


class TrainingForm(TrainingSettingsForm):
    disease = forms.ChoiceField(
        choices=[(disease.key, disease.name) for disease in list_diseases()],
        widget=forms.RadioSelect,
    )


class ScheduleForm(TrainingSettingsForm):
    every_days = forms.IntegerField(label="Days between runs", initial=30)
    first_at = forms.DateTimeField(
        label="Next run",
        required=False,
        help_text="Leave it blank to wait one period.",
        widget=forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M"),
    )


def _create_reason_field(help_text: str) -> forms.CharField:
    return forms.CharField(help_text=help_text, widget=forms.Textarea({"rows": 2}))


class ActivationForm(forms.Form):
    reason = _create_reason_field(
        "It is kept in the history, with your name. Do not name a patient."
    )
    override = forms.BooleanField(label="Go ahead despite the failed checks", required=False)


class PolicyForm(forms.Form):
    prevalence = PercentageField(
        label="Prevalence: the share of people tested here who are positive (%)",
        required=False,
        help_text="It shifts any model that was not fitted to your own records alone.",
    )
    intermediate_from = PercentageField(label="Intermediate risk starts at (%)")
    high_from = PercentageField(label="High risk starts at (%)")
    unavailable_tests = forms.MultipleChoiceField(
        label="Tests that cannot be ordered here",
        required=False,
        help_text="The next step will name another test, or a referral.",
        widget=forms.CheckboxSelectMultiple,
    )
    reason = _create_reason_field("It is kept in the history, with your name.")

    def __init__(
        self,
        data: QueryDict | None,
        *,
        disease: Disease,
        policy: SitePolicy,
        model: ServedModel | None,
    ) -> None:
        """Initialize from `policy` and the active `model`.

        An assumed prevalence is left blank, so it stays assumed.
        """
        values = {name: getattr(policy, name) for name in PROBABILITY_FIELDS}
        initial: dict[str, Any] = {
            name: f"{100 * value:g}" for name, value in values.items() if value
        }
        initial["unavailable_tests"] = policy.unavailable_tests
        super().__init__(data, initial=initial)
        self._assumed_prevalence = policy.prevalence if policy.is_prevalence_assumed else None
        self._fixed_prevalence: dict[str, float | None] = {}
        prevalence_field = self.fields["prevalence"]
        if self._assumed_prevalence:
            assumed = self.initial.pop("prevalence")
            if not model or model.card.needs_prevalence:
                prevalence_field.help_text += f" Leave it blank to go on assuming {assumed}%."
        if model and has_clinic_prevalence(model):
            prevalence_field.disabled = True
            prevalence_field.help_text = "It is not used while this model is live."
            self._fixed_prevalence = {"prevalence": policy.prevalence}
        tests = self.fields["unavailable_tests"]
        assert isinstance(tests, forms.MultipleChoiceField)
        tests.choices = [(key, capfirst(test.label)) for key, test in disease.tests.items()]

    def get_changes(self) -> dict[str, Any]:
        """Return the keyword arguments for `set_policy`."""
        if self._assumed_prevalence and self.cleaned_data["prevalence"] is None:
            carried_over = {"prevalence": self._assumed_prevalence, "is_prevalence_entered": False}
            return self.cleaned_data | carried_over
        return self.cleaned_data | self._fixed_prevalence


class ThresholdForm(forms.Form):
    threshold = forms.IntegerField(min_value=1, max_value=99)
