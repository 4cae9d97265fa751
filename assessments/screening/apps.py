from django.apps import AppConfig


class ScreeningConfig(AppConfig):
    name = "assessments.screening"
