"""The set-up steps that each clinic has yet to complete."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.urls import reverse

from diagnosis_site.accounts.models import Role, User
from diagnosis_site.clinics.access import has_multiple_clinics, list_permitted_clinics
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.templatetags.pages import format_percent
from diseases import list_disease_keys, list_diseases
from diseases.definition import Disease
from diseases.formatting import join_phrases
from models_registry.models import SitePolicy
from models_registry.selectors import select_current_policies
from models_registry.serving import Prevalence, get_active_model, get_policy, resolve_prevalence

# One step per disease, so that confirming one does not hide a model that is activated later.
MODEL_PREVALENCE_STEPS = {key: f"{key}_prevalence" for key in list_disease_keys()}
SETUP_STEPS = ("prevalence", *MODEL_PREVALENCE_STEPS.values(), "units", "tests", "users")


@dataclass(frozen=True)
class SetupStep:
    """A step, with `links` as (label, URL). `confirmation` labels the button for its default."""

    key: str
    title: str
    description: str
    links: list[tuple[str, str]]
    confirmation: str


def list_pending_setup(user: User) -> list[tuple[Clinic, list[SetupStep]]]:
    """Return each clinic that has steps left, with those steps. Only an admin has any."""
    if not user.is_admin:
        return []
    state = _SetupState.load()
    pending = (
        (c, [step for step in state.iter_steps(c) if step.key not in c.confirmed_setup])
        for c in list_permitted_clinics()
    )
    return [(clinic, steps) for clinic, steps in pending if steps]


@dataclass(frozen=True)
class _SetupState:
    """What admins have set up. Policies are identified by clinic id and disease key."""

    assumed_prevalences: dict[tuple[int, str], Prevalence]
    cohort_disease_keys: set[str]  # those whose active model has a prevalence of its own
    saved_policies: set[tuple[int, str]]
    staffed_clinic_ids: set[int | None]

    @classmethod
    def load(cls) -> _SetupState:
        models = {key: model for key in list_disease_keys() if (model := get_active_model(key))}
        policies = select_current_policies().filter(disease__in=models)
        prevalences = {
            (clinic_id, key): resolve_prevalence(models[key], get_policy(policy_id))
            for policy_id, clinic_id, key in policies.values_list("id", "clinic", "disease")
        }
        saved = SitePolicy.objects.exclude(created_by=None)
        staff = User.objects.filter(
            is_active=True, is_service=False, role__in=(Role.DOCTOR, Role.NURSE)
        )
        return cls(
            {key: row for key, row in prevalences.items() if row and row.origin == "assumed"},
            {key for key, model in models.items() if not model.card.needs_prevalence},
            set(saved.values_list("clinic", "disease").distinct()),
            set(staff.values_list("clinics", flat=True).distinct()),
        )

    def iter_steps(self, clinic: Clinic) -> Iterator[SetupStep]:
        """Yield the steps of `clinic` for which nothing has been entered."""
        diseases, is_multiple = list_diseases(), has_multiple_clinics()
        query = f"?setup&clinic={clinic.key}" if is_multiple else "?setup"

        def list_policy_links(selected: list[Disease]) -> list[tuple[str, str]]:
            return [(d.name, reverse("policy", args=[d.key]) + query) for d in selected]

        percents = {
            d.key: format_percent(prevalence.value)
            for d in diseases
            if (prevalence := self.assumed_prevalences.get((clinic.id, d.key)))
        }
        assumed = [d for d in diseases if d.key in percents]
        if defaulted := [d for d in assumed if d.key not in self.cohort_disease_keys]:
            values = join_phrases([percents[d.key] for d in defaulted])
            yield SetupStep(
                "prevalence",
                "Enter the prevalence",
                "The share of people tested here who prove to have the disease. It moves every "
                f"estimate, and until you enter it, {values} is assumed.",
                list_policy_links(defaulted),
                f"Keep assuming {values}",
            )
        for disease in (d for d in assumed if d.key in self.cohort_disease_keys):
            percent = percents[disease.key]
            is_absent = self.assumed_prevalences[clinic.id, disease.key].is_from_other_clinics
            yield SetupStep(
                MODEL_PREVALENCE_STEPS[disease.key],
                f"Enter the prevalence of {disease.name.lower()}",
                f"The live model was fitted to {'other' if is_absent else 'several'} clinics’ "
                f"records, of which {percent} were positive. Until you enter this clinic’s own "
                "share, every estimate assumes theirs.",
                list_policy_links([disease]),
                f"Keep assuming {percent}",
            )
        if not clinic.default_units:
            yield SetupStep(
                "units",
                "Choose the units",
                "Forms start with cm, kg, mg/dL for glucose and cholesterol, and % for HbA1c.",
                [("Units, language and time zone", reverse("clinic-settings") + query)],
                "Keep these units",
            )
        if unsaved := [d for d in diseases if (clinic.id, d.key) not in self.saved_policies]:
            yield SetupStep(
                "tests",
                "Say which tests cannot be ordered",
                "Until then, a result’s next step may name any test.",
                list_policy_links(unsaved),
                "All tests are available",
            )
        if not (clinic.id in self.staffed_clinic_ids if is_multiple else self.staffed_clinic_ids):
            yield SetupStep(
                "users",
                "Add doctors and nurses",
                "Give each person an account of their own.",
                [("Users", reverse("users"))],
                "Nobody to add",
            )
