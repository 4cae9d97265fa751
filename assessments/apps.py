from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.apps import AppConfig


def remove_purged_revisions(*, user: Any, revision_ids: Iterable[UUID], **_: Any) -> None:
    """Erase `revision_ids` from the datasets and models that contain them."""
    from models_registry.services.erasure import (
        erase_revisions,  # loads NumPy, which most commands skip
    )

    erase_revisions(user=user, revision_ids=revision_ids)


class AssessmentsConfig(AppConfig):
    name = "assessments"

    def ready(self) -> None:
        from patients.imports.signals import revisions_purging

        revisions_purging.connect(remove_purged_revisions)
