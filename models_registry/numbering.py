"""Insertion of a model version with the next number of its disease."""

from django.db import IntegrityError, transaction
from django.db.models import Max

from models_registry.models import ModelVersion


def save_with_next_number(version: ModelVersion) -> None:
    """Insert `version` with its disease's next number, retrying if a concurrent run takes it."""
    versions = ModelVersion.objects.filter(disease=version.disease)
    while True:
        version.number = (versions.aggregate(last=Max("number"))["last"] or 0) + 1
        try:
            with transaction.atomic():
                return version.save(force_insert=True)
        except IntegrityError:
            if not versions.filter(number=version.number).exists():
                raise
