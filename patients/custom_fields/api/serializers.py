from datetime import datetime
from typing import Annotated, Any, TypedDict
from uuid import UUID

from rest_framework import serializers

from diagnosis_site.api.schema_types import schema_component
from diagnosis_site.api.serializers import StrictSerializer
from patients.custom_field_validators import MAX_CHOICE_COUNT
from patients.models.custom_fields import CustomField, FieldKind


class CustomFieldDefinitionSerializer(StrictSerializer):
    name = serializers.CharField(help_text="Lower-case letters, digits and underscores")
    label: Any = serializers.CharField()
    kind = serializers.ChoiceField(FieldKind.values)
    unit = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    min = serializers.FloatField(required=False, allow_null=True)
    max = serializers.FloatField(required=False, allow_null=True)
    choices = serializers.ListField(
        child=serializers.CharField(), required=False, allow_null=True, max_length=MAX_CHOICE_COUNT
    )
    direction = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=-1,
        max_value=1,
        help_text="1 if yes, a higher number or a later choice never lowers the risk, -1 if it "
        "never raises it, or 0 (the default) to let the records decide",
    )


class CustomFieldChangeSerializer(StrictSerializer):
    label: Any = serializers.CharField(required=False)
    retired = serializers.BooleanField(required=False, help_text="False reinstates the field")


@schema_component("CustomField")
class CustomFieldBody(TypedDict):
    id: UUID
    disease: str
    name: str
    label: str
    kind: Annotated[str, "number, yes_no or choice."]
    unit: str
    min: float | None
    max: float | None
    choices: list[str]
    direction: int
    retired: bool
    created_at: datetime


def serialize_custom_field(field: CustomField) -> CustomFieldBody:
    return {
        "id": field.id,
        "disease": field.disease,
        "name": field.name,
        "label": field.label,
        "kind": field.kind,
        "unit": field.unit,
        "min": field.minimum,
        "max": field.maximum,
        "choices": field.choices,
        "direction": field.direction,
        "retired": field.is_retired,
        "created_at": field.created_at,
    }
