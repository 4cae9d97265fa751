"""The policy that a clinic has until an admin sets one."""

from typing import Any

from diagnosis_site.clinics.models import Clinic
from diseases import list_diseases
from models_registry.models import SitePolicy


def create_default_policies() -> None:
    """Give each clinic the default policy of each disease for which it has none. Idempotent.

    Nothing is copied from another clinic, whose prevalence and tests say nothing about this one.
    """
    existing = set(SitePolicy.objects.values_list("clinic", "disease").distinct())
    SitePolicy.objects.bulk_create(
        SitePolicy(
            clinic_id=clinic_id,
            disease=disease.key,
            prevalence=disease.assumed_prevalence,
            is_prevalence_assumed=disease.assumed_prevalence is not None,
            intermediate_from=disease.thresholds[0],
            high_from=disease.thresholds[1],
            reason="Defaults",
        )
        for clinic_id in Clinic.objects.order_by("id").values_list("id", flat=True)
        for disease in list_diseases()
        if (clinic_id, disease.key) not in existing
    )


def create_new_clinic_policies(created: bool, **_: Any) -> None:
    """Receive `post_save` of `Clinic`. The first clinic gets its policies with the starters."""
    if created and SitePolicy.objects.exists():
        create_default_policies()
