from django.apps import AppConfig
from django.db.models.signals import post_save


class ModelsRegistryConfig(AppConfig):
    name = "models_registry"

    def ready(self) -> None:
        from diagnosis_site.clinics.models import Clinic
        from models_registry.services.default_policies import create_new_clinic_policies

        post_save.connect(create_new_clinic_policies, Clinic)
