from django.apps import AppConfig
from django.urls import register_converter


class PatientsConfig(AppConfig):
    name = "patients"

    def ready(self) -> None:
        from diagnosis_site.signals import work_started
        from patients.converters import DiseaseConverter
        from patients.custom_field_loading import refresh_custom_fields

        register_converter(DiseaseConverter, "disease")
        work_started.connect(refresh_custom_fields)
