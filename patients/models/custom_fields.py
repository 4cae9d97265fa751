from typing import cast

from django.db import models
from django.utils import timezone

from diagnosis_site.ids import UUIDModel
from diseases.custom_fields import CustomFieldSpec
from diseases.fields import Direction

MAX_NAME_LENGTH = 40
MAX_LABEL_LENGTH = 100
MAX_UNIT_LENGTH = 20


class FieldKind(models.TextChoices):
    NUMBER = "number"
    YES_NO = "yes_no", "Yes or no"
    CHOICE = "choice"


class FieldDirection(models.IntegerChoices):
    UNCONSTRAINED = 0, "Let the records decide"
    INCREASING = 1, "Yes, a higher number or a later choice never lowers the risk"
    DECREASING = -1, "Yes, a higher number or a later choice never raises the risk"


class CustomField(UUIDModel):
    """A field that this site added to a disease. Only `label` and `is_retired` ever change.

    A row is never deleted, because stored answers and models refer to its `name`.
    """

    disease = models.CharField(max_length=30)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    label = models.CharField(max_length=MAX_LABEL_LENGTH)
    kind = models.CharField(max_length=10, choices=FieldKind)
    unit = models.CharField(max_length=MAX_UNIT_LENGTH, blank=True)
    minimum = models.FloatField(null=True)
    maximum = models.FloatField(null=True)
    choices = models.JSONField(default=list)
    direction = models.SmallIntegerField(default=0)
    is_retired = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["disease", "name"], name="customfield_disease_name")
        ]

    def __str__(self) -> str:
        return f"{self.disease} field {self.name}"

    def to_spec(self) -> CustomFieldSpec:
        return CustomFieldSpec(
            name=self.name,
            label=self.label,
            kind=self.kind,
            unit=self.unit,
            minimum=self.minimum,
            maximum=self.maximum,
            choices=tuple(self.choices),
            direction=cast(Direction, self.direction),
            is_retired=self.is_retired,
        )
