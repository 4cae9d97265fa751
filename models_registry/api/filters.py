"""Query parameters of the registry's list endpoints."""

from typing import Any

from rest_framework import serializers

from diseases import list_disease_keys


class DiseaseFilterSerializer(serializers.Serializer[Any]):
    disease = serializers.ChoiceField(list_disease_keys(), required=False)
