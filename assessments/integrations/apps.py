from django.apps import AppConfig


class IntegrationsConfig(AppConfig):
    name = "assessments.integrations"
    label = "standards"  # stored in table names, migration records and backups
