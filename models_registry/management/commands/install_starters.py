from typing import Any

from diagnosis_site.management.base import PretestCommand
from models_registry.services.starters import install_starters
from patients.custom_field_loading import refresh_custom_fields


class Command(PretestCommand):
    help = "Register this release's starter models. A model that the site chose stays live."

    def handle(self, *args: Any, **options: Any) -> None:
        refresh_custom_fields()  # activating a starter can read stored answers
        install_starters()
