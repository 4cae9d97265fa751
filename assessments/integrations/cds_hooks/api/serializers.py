from typing import Any

from rest_framework import serializers


class OverrideCodingSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(required=False)


class OverrideReasonSerializer(serializers.Serializer[Any]):
    reason = OverrideCodingSerializer(required=False)


class CardOutcomeSerializer(serializers.Serializer[Any]):
    card = serializers.CharField(max_length=64)
    outcome = serializers.ChoiceField(["accepted", "overridden"])
    outcomeTimestamp = serializers.DateTimeField()
    overrideReason = OverrideReasonSerializer(required=False)


class CdsFeedbackSerializer(serializers.Serializer[Any]):
    feedback = serializers.ListField(child=CardOutcomeSerializer(), max_length=500)
